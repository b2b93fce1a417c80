"""Run the experiments of both publications, and set their claims beside the results.

Each experiment's tables, picture and page go to a folder. What is printed is the summary that
docs/claims.md holds.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from appusage_cli.report.display import Display
from appusage_cli.report.markup import markdown

SAMPLES = Path(__file__).parents[1] / "sample_data"
NEXT_APP_LOGS = ["vizhabits.csv", "desktop.parquet"]
RETURN_LOGS = ["travel_se.parquet", "collegemsg.parquet", "online_retail.parquet"]
PUBLISHED = {"order": "PTG", "bucket": "1h", "clus": "20", "var": "50", "pv": "0.8", "df": "0.9"}
MATCHING = {"periodic": "pp", "temporal": "tfp", "global": "gfp"}
SINGLE = ["--method=gfp", "--method=tfp", "--method=pp"]
K = 5


@dataclass(frozen=True)
class Study:
    """One log, mined one way."""

    log: Path
    thesis: bool
    out: Path

    @property
    def labels(self) -> list[str]:
        return [self.log.stem, "thesis" if self.thesis else "default"]

    def evaluate(self, name: str, *options: str) -> list[dict]:
        stem = self.out / "-".join([*self.labels, name])
        rows = run(stem, "evaluate", self.log, *options, *["--thesis"] * self.thesis)
        return [row for row in rows if row["k"] == K]


def run(stem: Path, *arguments: object) -> list[dict]:
    print(f"{stem}.html", file=sys.stderr)
    outputs = ["--format=json", "--quiet", f"--report={stem}.html"]
    command = [sys.executable, "-m", "appusage_cli", *map(str, arguments), *outputs]
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    Path(f"{stem}.json").write_bytes(printed)
    return json.loads(printed)


def methods(studies: list[Study]) -> Display:
    names = ["gfp", "tfp", "pp", "aup-np", "aup-ap", "rup", "habit", "blend"]
    rows = []
    for study in studies:
        precision = {row["method"]: row["precision"] for row in study.evaluate("methods")}
        rows.append([*study.labels, *(f"{precision[name]:.3f}" for name in names)])
    return table(f"Precision at {K}", ["log", "mining", *names], rows)


def splits(studies: list[Study]) -> Display:
    names, rows = ["habit", "markov", "blend"], []
    for study in (study for study in studies if not study.thesis):
        for name, option in ("switches", "--switches"), ("cold-start", "--test-users=34%"):
            found = study.evaluate(name, option, *(f"--method={method}" for method in names))
            rows.append([study.log.stem, name, *(f"{row['precision']:.3f}" for row in found)])
    return table(f"Precision at {K} under other splits", ["log", "split", *names], rows)


def parameters(studies: list[Study]) -> Display:
    def best(study: Study, name: str) -> str:
        rows = study.evaluate(f"sweep-{name}", f"--sweep={name}", "--method=aup-ap")
        top = max(rows, key=lambda row: row["mrr"])
        own = next(row for row in rows if row["value"] == PUBLISHED[name])
        if top["mrr"] == own["mrr"]:
            return "as published" if len({row["mrr"] for row in rows}) > 1 else "no effect"
        sure = own["mrr_p"] is not None and own["mrr_p"] < 0.05
        return f"{top['value']} (+{top['mrr'] - own['mrr']:.3f}{', sure' * sure})"

    for study in studies:
        study.evaluate("sweep-merge-gap", "--sweep=merge-gap", "--method=aup-ap", "--method=rup")
    header = ["log", "mining", *(f"{name} {value}" for name, value in PUBLISHED.items())]
    rows = [[*study.labels, *(best(study, name) for name in PUBLISHED)] for study in studies]
    return table(f"The best value for aup-ap, and its gain in MRR at {K}", header, rows)


def synthetic(studies: list[Study]) -> Display:
    rows = []
    for study in studies:
        for feature, matching in MATCHING.items():
            found = study.evaluate(f"synthetic-{feature}", f"--synthetic={feature}", *SINGLE)
            own = next(row for row in found if row["method"] == matching)
            holds = all(
                row["planted_precision_low"] <= own["planted_precision_high"] for row in found
            )
            figures = [*(row["planted_precision"] for row in found), own["recovered"]]
            cells = [f"{figure:.3f}" for figure in figures]
            rows.append([*study.labels, feature, *cells, "yes" if holds else "no"])
    header = ["log", "mining", "planted", "gfp", "tfp", "pp", "recovered", "matching one leads"]
    return table(f"Precision at {K} on planted apps", header, rows)


def returns(logs: list[Path], out: Path) -> Display:
    rows = []
    for log in logs:
        for view in "sweep", "compare", "cohorts":
            run(out / f"{log.stem}-{view}", "tcw", log, f"--{view}")
        tcw = run(out / f"{log.stem}-tcw", "tcw", log)
        split = run(out / f"{log.stem}-split", "tcw", log, "--split")
        ratios = [pooled(tcw, "returned", "users")]
        ratios += [pooled(months, "regular_returned", "regular") for months in (tcw, split)]
        sure = sum(month["p"] is not None and month["p"] < 0.05 and month["t"] < 0 for month in tcw)
        gain = f"{100 * (ratios[2] - ratios[1]):+.1f}"
        rows.append([log.stem, f"{sure} of {len(tcw)}", *(f"{r:.1%}" for r in ratios), gain])
    header = ["log", "months where TCW is sure", "R(all)", "R(TCW)", "R(split)", "split - TCW"]
    return table("Revisit ratios, all months pooled", header, rows)


def pooled(months: list[dict], part: str, whole: str) -> float:
    known = [month for month in months if month[part] is not None]
    return sum(month[part] for month in known) / sum(month[whole] for month in known)


def table(title: str, header: list[str], rows: list[list[str]]) -> Display:
    return Display(title, header, rows, "l" * len(header))


def experiments(next_app: list[Path], returning: list[Path], out: Path) -> Iterator[Display]:
    for log in next_app:
        run(out / f"{log.stem}-habits", "mine", log)
    studies = [Study(log, thesis, out) for log in next_app for thesis in (True, False)]
    for experiment in methods, splits, parameters, synthetic:
        yield experiment(studies)
    yield returns(returning, out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, help="also run on the public logs in DIR/data")
    parser.add_argument("--out", type=Path, default=Path("out/experiments"))
    arguments = parser.parse_args()
    next_app, returning = [SAMPLES / "phones.csv"], [SAMPLES / "service.csv"]
    if shared := arguments.shared:
        folder = shared / "data" if (shared / "data").is_dir() else shared
        next_app += [folder / name for name in NEXT_APP_LOGS]
        returning += [folder / name for name in RETURN_LOGS]
    arguments.out.mkdir(parents=True, exist_ok=True)
    for display in experiments(next_app, returning, arguments.out):
        print(markdown(display), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
