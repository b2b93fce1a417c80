"""Speed and memory: each command beside a hand-written script, or beside itself.

Times are medians of whole processes that take turns; jobs that take minutes run once. Memory is the
peak of all of a command's processes together. Run it on a quiet machine.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import (
    CommandFailed,
    argument_parser,
    print_results,
)
from benchmarks.speed_rows import ON_REQUEST, USUAL
from benchmarks.workload import Workload


def _name(row) -> str:
    return row.__name__.replace("_", "-")


ROWS = {_name(row): row for row in USUAL + ON_REQUEST}


def parse_arguments():
    parser = argument_parser(__doc__)
    parser.epilog = "rows:\n" + "\n".join(f"  {n:14}{row.__doc__}" for n, row in ROWS.items())
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="what to measure (default: all but growth-100m)")
    add("--work", type=Path, default="out/bench", metavar="DIR", help="keeps the generated logs")
    add("--repeats", type=int, default=3, metavar="N", help="runs of each job (default: 3)")
    add("--scale", type=float, default=1, metavar="X", help="multiplies the size of every log")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")
    if arguments.repeats < 1 or arguments.scale <= 0:
        parser.error("--repeats and --scale must be positive")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    results, failed = [], []
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        w = Workload(arguments.shared, work, Path(scratch), arguments.scale, arguments.repeats)
        for name in arguments.rows or map(_name, USUAL):
            try:
                for result in ROWS[name](w):
                    print(f"{result.what}: {result.figure}", file=sys.stderr)
                    results.append(result)
            except CommandFailed as failure:
                print(f"Error: {failure}", file=sys.stderr)
                failed.append(name)
    if arguments.scale != 1:
        print(f"Logs are {arguments.scale:g} times the size for which the targets are set.\n")
    print_results(results)
    if failed:
        sys.exit(f"Error: these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
