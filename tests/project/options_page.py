"""Write docs/options.md from `--help`. `make docs` runs this."""

from click.testing import CliRunner

from appusage_cli.cli.main import COMMANDS, appusage
from tests.project import ROOT

PAGE = ROOT / "docs" / "options.md"
CALLS = [[], *([command] for command in COMMANDS)]
INTRODUCTION = """\
# Options

This is what `--help-all` prints. To change it, edit the help texts and run `make docs`.
"""


def section(call):
    result = CliRunner().invoke(
        appusage,
        [*call, "--help-all" if call else "--help"],
        prog_name="appusage",
        terminal_width=78,
        catch_exceptions=False,
    )
    return f"## {' '.join(['appusage', *call])}\n\n```text\n{result.stdout}```\n"


def current_text():
    return "\n".join([INTRODUCTION, *map(section, CALLS)])


if __name__ == "__main__":
    PAGE.write_text(current_text(), encoding="utf-8")
