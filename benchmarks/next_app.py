"""`blend` beside LightGBM, and `habit` beside the thesis's methods, on the public next-app logs.

The built-in weights were trained on these logs' training launches. The "unseen" rows start instead
from weights trained without the log that is scored, which is what someone else's log would get.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from appusage_cli import core
from appusage_cli.core.predictors.blend import network
from benchmarks.blend_prior import pretrain, training_launches
from benchmarks.harness import (
    Job,
    Result,
    appusage,
    argument_parser,
    at_most,
    print_results,
    python,
    race,
    run,
)

LOGS = ("vizhabits.csv", "desktop.parquet")
PHONES = Path(__file__).parents[1] / "sample_data" / "phones.csv"
THESIS = ("gfp", "tfp", "pp", "aup-np", "aup-ap")


def results(shared: Path, log: Path, other_logs: list[Path]) -> Iterator[Result]:
    command = appusage("evaluate", log, "-k", 10, "--format", "json")
    lightgbm = Job(python(shared / "peers" / "next_app.py", log), most_runs=1)
    timings = race([*command, "--method", "blend"], lightgbm)
    (blend,), peer = (json.loads(timing.stdout) for timing in timings)
    ours, theirs = blend["queries"], peer["lightgbm"]["queries"]
    yield Result(f"{log.stem}: queries", f"{ours - theirs:+}", "0", ours == theirs, ours, theirs)
    for name, row in ("blend", blend), ("blend, unseen", _unseen(log, other_logs)):
        what = f"{log.stem}: {name}, MRR@10"
        yield _beside(what, row["mrr"], peer["lightgbm"]["mrr@10"], "LightGBM")
        yield _beside(
            f"{what} on switches", row["switch_mrr"], peer["switches"]["mrr@10"], "LightGBM"
        )
    yield at_most(f"{log.stem}: evaluate --method blend", *timings, 0.25)
    mrr = {row["method"]: row["mrr"] for row in json.loads(run(command).stdout)}
    for rival in THESIS:
        yield _beside(f"{log.stem}: habit, MRR@10", mrr["habit"], mrr[rival], rival)


def _unseen(log: Path, other_logs: list[Path]) -> dict:
    """Evaluate in this process, where the built-in weights can be swapped."""
    weights = pretrain([training_launches(path) for path in other_logs]).weights()
    with patch.object(network, "built_in_weights", lambda: weights):
        figures = core.evaluate(log, methods=["blend"], k=10, resources=core.Resources(jobs=1))
    return figures.to_pylist()[0]


def _beside(what: str, ours: float, theirs: float, rival: str) -> Result:
    figures = f"{ours:.4f}", f"{theirs:.4f} ({rival})"
    return Result(what, f"{ours - theirs:+.4f}", "> 0", ours > theirs, *figures)


def main() -> None:
    shared = argument_parser(__doc__).parse_args().shared
    logs = [shared / "data" / name for name in LOGS]
    others = {log: [other for other in [*logs, PHONES] if other != log] for log in logs}
    print_results([result for log in logs for result in results(shared, log, others[log])])


if __name__ == "__main__":
    main()
