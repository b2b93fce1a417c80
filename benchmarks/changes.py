"""How many planted changes `mine --changes` finds, and how many it makes up.

Each simulated person has apps that come in bursts, on days that are busier or quieter for days on
end, and timed apps, which are sometimes skipped and sometimes opened at other times. On one day in
the middle three fifths of the log, some of these start, stop, move, or triple or drop to a third.
"""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Result, appusage, argument_parser, print_results, run

START = pd.Timestamp("2025-01-06")
LEAST_FOUND, MOST_FALSE, TOLERANCE_DAYS = 0.9, 0.02, 4
BURSTY_APPS, TIMED_APPS, OUTAGE_DAYS, GROWTH = 10, 3, 12, 3


def bursty(rng: np.random.Generator, sessions: np.ndarray) -> np.ndarray:
    """Minutes of launches, given the expected sessions of each day."""
    mood = np.convolve(rng.normal(0, 0.35, len(sessions) + 2), np.ones(3), "valid")
    day = np.repeat(np.arange(len(sessions)), rng.poisson(sessions * np.exp(mood - 0.18)))
    sizes = rng.geometric(0.3, len(day))
    onset = np.repeat(day * 1440 + rng.uniform(480, 1350, len(day)), sizes)
    return onset + rng.exponential(15, len(onset))


def timed(rng: np.random.Generator, minute: np.ndarray, other_use: float = 0) -> np.ndarray:
    """Launches near each day's `minute`, which is NaN on days without the habit."""
    day = np.arange(len(minute))
    due = ~np.isnan(minute) & (day % 7 < rng.choice([5, 7, 7]))
    kept = due & (rng.random(len(day)) < rng.uniform(0.7, 1))
    launches = (day * 1440 + minute + rng.normal(0, rng.uniform(2, 15), len(day)))[kept]
    return np.append(launches, bursty(rng, other_use * ~np.isnan(minute)))


def person(
    rng: np.random.Generator, days: int, growth: float
) -> Iterator[tuple[str, np.ndarray, str, int]]:
    """Each app's name, launches, planted change and its day."""
    level = growth ** np.linspace(-0.5, 0.5, days) * np.where(np.arange(days) % 7 < 5, 1, 1.3)
    for app in range(BURSTY_APPS):
        yield f"bursty {app}", bursty(rng, level * np.exp(rng.uniform(-2.5, 2))), "", 0
    for app in range(TIMED_APPS):
        minute = np.full(days, rng.uniform(0, 1440))
        yield f"timed {app}", timed(rng, minute, rng.choice([0, 0.1, 0.5])), "", 0
    for change in "started", "stopped", "moved", "rose", "fell":
        day = int(rng.integers(days // 5, days - days // 5))
        later, minute = np.arange(days) >= day, rng.uniform(300, 1260)
        if change == "moved":
            shift = rng.choice([-1, 1]) * rng.choice([45, 60, 90, 120, 180])
            yield change, timed(rng, minute + shift * later, rng.choice([0, 0.1, 0.5])), change, day
            continue
        on, sessions = later == (change in ("started", "rose")), level * rng.uniform(1, 4)
        if change in ("rose", "fell"):
            yield change, bursty(rng, sessions * np.where(on, 3, 1)), change, day
        else:
            yield f"{change}, timed", timed(rng, np.where(on, minute, np.nan)), change, day
            yield f"{change}, bursty", bursty(rng, sessions * on), change, day


def simulate(
    seed: int, users: int, days: int, outage: int = 0, growth: float = 1
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The log, and a row per user and app with its planted change. Each user has an own outage."""
    rng, parts, truth = np.random.default_rng(seed), [], []
    for user in map(str, range(users)):
        lost = rng.integers(days // 5, days - days // 5 - outage)
        for app, minutes, change, day in person(rng, days, growth):
            logged = (minutes < lost * 1440) | (minutes >= (lost + outage) * 1440)
            minutes = minutes[logged & (minutes >= 0) & (minutes < days * 1440)]
            parts.append(pd.DataFrame({"user": user, "app": app, "minute": minutes}))
            # A change during an outage can only be seen at its end.
            seen = lost + outage if lost <= day < lost + outage else day
            truth.append((user, app, change, START + pd.Timedelta(days=seen)))
    log = pd.concat(parts, ignore_index=True)
    log["time"] = START + pd.to_timedelta((log.pop("minute") * 60).round(), unit="s")
    return log, pd.DataFrame(truth, columns=["user", "app", "change", "true_day"])


def scored(truth: pd.DataFrame, told: pd.DataFrame) -> pd.DataFrame:
    """Per planted app, whether its change was `found`, and whether `any` was told."""
    both = truth.merge(told, "left", ["user", "app"], suffixes=("", "_told"))
    near = (pd.to_datetime(both.day) - both.true_day).abs() <= pd.Timedelta(days=TOLERANCE_DAYS)
    both = both.assign(found=near & (both.change == both.change_told), any=both.day.notna())
    return both.groupby(["user", "app", "change"], as_index=False)[["found", "any"]].max()


def measure(name: str, log: pd.DataFrame, truth: pd.DataFrame, path: Path) -> Iterator[Result]:
    log.to_parquet(path)
    told = run(appusage("mine", path, "--changes", "--format", "csv")).stdout
    apps = scored(truth, pd.read_csv(io.StringIO(told), dtype={"user": str}))
    for change in "started", "stopped", "moved":
        share = apps.found[apps.change == change].mean()
        yield Result(
            f"{name}: {change}", f"{share:.1%}", f">= {LEAST_FOUND:.0%}", share >= LEAST_FOUND
        )
    yield Result(
        f"{name}: rose or fell", f"{apps.found[apps.change.isin(['rose', 'fell'])].mean():.1%}"
    )
    false = apps["any"][apps.change == ""].mean()
    yield Result(f"{name}: false", f"{false:.2%}", f"<= {MOST_FALSE:.0%}", false <= MOST_FALSE)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--users", type=int, default=100)
    args = parser.parse_args()
    logs = {
        "12 weeks": (84, 0, 1),
        "a year": (365, 0, 1),
        "an outage": (120, OUTAGE_DAYS, 1),
        "growing": (120, 0, GROWTH),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.parquet")
        print_results(
            [
                result
                for name, shape in logs.items()
                for result in measure(name, *simulate(args.seed, args.users, *shape), path)
            ]
        )


if __name__ == "__main__":
    main()
