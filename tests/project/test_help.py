import re
import shlex
import subprocess
import sys

import click
import pytest

from appusage_cli.cli.main import COMMANDS, appusage
from tests.project.options_page import CALLS, PAGE, current_text

HEAVY = {"dask", "distributed", "duckdb", "matplotlib", "numba", "numpy", "pandas", "pyarrow"}
HEAVY |= {"rapidfuzz", "rich", "scipy"}

every_help = pytest.mark.parametrize("call", CALLS, ids=lambda call: "".join(call) or "appusage")


@every_help
def test_help_ends_in_examples_that_use_real_options(cli, call):
    _, heading, examples = cli(*call, "--help").stdout.rpartition("Examples:\n")
    calls = re.findall(r"\bappusage (\w+) ([^|>\n]*)", examples.replace("\\\n", ""))
    assert heading and calls
    assert all(line.startswith("   ") for line in examples.splitlines() if line)
    for command, arguments in calls:
        offered = re.findall(r"(?m)(?:^  |, )(--[\w-]+)", cli(command, "--help-all").stdout)
        used = {word.partition("=")[0] for word in shlex.split(arguments) if word.startswith("--")}
        assert used <= set(offered)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_the_main_options_and_help_all_every_one(cli, command):
    def listed(flag):
        return set(re.findall(r"(?m)^  (?:-\w, )?(--?[\w-]+)", cli(command, flag).stdout))

    parameters = appusage.get_command(None, command).params
    flags = {max(p.opts, key=len) for p in parameters if isinstance(p, click.Option)}
    assert listed("--help-all") == flags | {"--help"}
    assert {"--format", "--help-all"} <= listed("--help")
    assert "--encoding" not in listed("--help")
    assert len(listed("--help")) <= 25


@every_help
def test_help_imports_nothing_heavy(call):
    # -X importtime would miss what is loaded through importlib.
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "from appusage_cli.cli.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, *call, "--help"], capture_output=True, text=True, check=True
    )
    loaded = set(done.stderr.split())
    assert "click" in loaded
    assert not loaded & HEAVY


def test_the_options_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_text(), "run `make docs`"
