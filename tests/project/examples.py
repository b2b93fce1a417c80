"""Running the examples of a Markdown page.

In a `console` block, `$ ` starts a command and the other lines are what it prints, where `...`
stands for anything. A command may fail only if its output shows an error. A `python` block must
run; one written with `>>>` must also print what it shows. A page's blocks share one shell and one
Python namespace.
"""

import difflib
import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

FENCED = re.compile(r"^ *```(?P<language>\w*)\n(?P<body>.*?)^ *```$", re.M | re.S)
COMMAND = re.compile(
    r"""^\$\ (?P<command>
            .*<<\ *['"]?(?P<end>\w+)['"]?.*\n(?:.*\n)*?(?P=end)\n  # with a here-document
          | (?:.*\\\n)*.*\n                                       # or with continued lines
        )(?P<shown>(?:(?!\$\ ).*\n)*)""",
    re.M | re.X,
)
DONE = "<command ended>"


class Shell:
    """One bash for a whole page, so that `cd`, `export` and `$?` work as they do for a reader."""

    def __init__(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("APPUSAGE", "MAKE"))}
        self.bash = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=inherited
            | {
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                "COLUMNS": "80",
                "PYTHONUNBUFFERED": "1",  # notes and results in the order that a terminal shows
            },
        )

    def run(self, command):
        self.bash.stdin.write(
            f"eval {shlex.quote(command)} </dev/null\n"
            f'last_status=$?; echo "{DONE}$last_status"; (exit $last_status)\n'
        )
        self.bash.stdin.flush()
        printed = ""
        for line in self.bash.stdout:
            text, done, status = line.partition(DONE)
            printed += text
            if done:
                return printed, int(status)
        raise AssertionError(f"the shell ended during {command}{printed}")


def failures(page):
    """Run a page's examples in the current folder, and describe each that goes wrong."""
    text, shell, namespace = page.read_text(encoding="utf-8"), Shell(), {"__name__": "example"}
    with shell.bash:
        for block in FENCED.finditer(text):
            body, lines_before = dedent(block["body"]), text.count("\n", 0, block.start("body"))
            if block["language"] == "console":
                yield from _console_failures(shell, body, page, lines_before)
            elif block["language"] == "python" and body.startswith(">>>"):
                yield from _doctest_failures(namespace, body, page, lines_before)
            elif block["language"] == "python":
                exec(compile("\n" * lines_before + body, page, "exec"), namespace)


def matches(shown, printed):
    pattern = re.escape(_tidy(shown))
    pattern = re.sub(r"(?m)^(\\ )*(\\\.){3}\\\n", lambda _: r"(?:.*\n)?", pattern)
    return re.fullmatch(pattern.replace(r"\.\.\.", ".*"), _tidy(printed), re.S) is not None


def _console_failures(shell, body, page, lines_before):
    if not body.startswith("$ "):
        yield f"{page.name}:{lines_before + 1}: a console block must start with `$ `"
    for example in COMMAND.finditer(body):
        line = lines_before + body.count("\n", 0, example.start()) + 1
        where, shown = f"{page.name}:{line}: $ {example['command']}", example["shown"]
        printed, status = shell.run(example["command"])
        if status and "Error" not in shown:
            yield f"{where}ended with status {status}:\n{printed}"
        elif not matches(shown, printed):
            sides = (_tidy(side).splitlines(keepends=True) for side in (shown, printed))
            yield where + "".join(difflib.unified_diff(*sides, "shown", "printed", n=20))


def _doctest_failures(namespace, body, page, lines_before):
    test = doctest.DocTestParser().get_doctest(body, namespace, "", page.name, lines_before)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    reports = []
    runner.run(test, out=reports.append, clear_globs=False)
    namespace.update(test.globs)
    return reports


def _tidy(text):
    """Without the trailing white space that a reader cannot see."""
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().splitlines())
