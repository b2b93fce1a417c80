"""`predict`: read the patterns a batch of users at a time, replay what is new, and rank."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.model.patterns_file import PatternsFile
from appusage_cli.core.model.replay import nothing_mined, on_one_clock, replay, suppose
from appusage_cli.core.model.settings import Question
from appusage_cli.core.model.timetable import Timetable
from appusage_cli.core.predictors.lists import Lists
from appusage_cli.core.predictors.population import POPULATION, Population
from appusage_cli.core.predictors.protocol import KnownUsage, Queries, Weights
from appusage_cli.core.predictors.ranking import rank, visible
from appusage_cli.core.predictors.registry import predictor
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.storage import PathLike
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrays import Bools, Ints
from appusage_cli.core.util.arrow import align_by_user
from appusage_cli.core.util.clock import from_micros
from appusage_cli.core.util.errors import DataError, SettingError, unknown
from appusage_cli.core.util.feedback import note

KNOWS_LATER = "the mined log goes on after the time asked for; to test on the past, use `evaluate`"

COLUMNS = {"user": str, "rank": int, "app": str, "score": float, "method": str, "time": datetime}
POPULATION_REASON = "popular with other people at this hour"


def predict(
    patterns: PathLike, question: Question, rounds: Rounds, reading: Reading
) -> Iterator[Table]:
    """The lists in order of user, time and rank, in at least one part. Unknown users come last."""
    reading.check_paths([patterns, *question.recent, question.candidates])
    file = PatternsFile(patterns)
    candidates = read_candidates(question.candidates) if question.candidates else None
    lister = ListMaker(question, file.weights, candidates)
    timetable = Timetable(question, reading.tz, datetime.now(UTC).replace(microsecond=0))
    if lister.predictor.sees == "time" and not question.switches:
        _note_unused(question)
    apps, note_once = set(lister.population.apps), cache(note)

    def answers(lister: ListMaker, past: KnownUsage) -> Iterator[Table]:
        apps.update(past.launches.apps if question.after else ())
        for queries in timetable.queries(past):
            if _precede_mined_launches(past, queries):
                note_once(KNOWS_LATER)
            asked = suppose(past, queries, question.after) if question.after else (past, queries)
            yield lister.answer(*asked)

    with ExitStack() as stack:
        recent = _recent_events(stack, question, reading, file.zone)
        pasts: Iterable[KnownUsage] = _pasts(file, recent, question, rounds, reading.tz)
        strangers = []
        if question.users:
            pasts = list(pasts)
            strangers = _strangers(pasts, file, question)
        for past in pasts:
            yield from answers(lister, past)
    if strangers:
        # `habit` turns to the population, where `blend` would know only the apps of `--after`.
        past = replay(nothing_mined(file.mining), Launches.none_yet(strangers), file.mining, rounds)
        by_habit = ListMaker(replace(question, method="habit"), file.weights, candidates)
        yield from answers(by_habit, past)
    for app in sorted(set(question.after) - apps):
        note(f"--after takes this for a new app: {unknown('app', app, apps)}")


def _note_unused(question: Question) -> None:
    if question.recent or question.after:
        note(f"{question.chosen_method} sees only the time, so --recent and --after change no list")


def _precede_mined_launches(past: KnownUsage, queries: Queries) -> bool:
    asked, last = past.last_known(queries)
    return bool((queries.instant[asked] < past.launches.instant[last]).any())


def _recent_events(
    stack: ExitStack, question: Question, reading: Reading, mined_zone: str | None
) -> Iterator[pa.Table]:
    if not question.recent:
        return iter(())
    # Reading logs loads DuckDB, which a plain lookup does without.
    from appusage_cli.core.dataset.dataset import Dataset
    from appusage_cli.core.dataset.shards import shards_of

    shards = stack.enter_context(
        Dataset(question.recent, reading, default_zone=mined_zone)
    ).shards()
    if question.users and shards and not (shards := shards_of(shards, set(question.users))):
        note("--recent holds no launch of the users asked for; --user-name says whose a log is")
    return (shard.events() for shard in shards)


def _pasts(
    file: PatternsFile,
    recent: Iterator[pa.Table],
    question: Question,
    rounds: Rounds,
    tz: str | None,
) -> Iterator[KnownUsage]:
    clocks_differ = False
    for rows, events in align_by_user(file.groups(set(question.users)), recent):
        mined = file.mined(rows) if rows else nothing_mined(file.mining)
        clocks_differ |= tz not in (None, "UTC") and mined.has_utc_clocks
        mined, later = on_one_clock(mined, events) if events else (mined, None)
        yield replay(mined, later, file.mining, rounds)
    if clocks_differ:
        note(f"{file.path} has habits on the UTC clock, not that of {tz}; mine again with --tz")


def _strangers(pasts: Iterable[KnownUsage], file: PatternsFile, question: Question) -> list[str]:
    """The named users of whom nothing is known. Only `--population` allows any."""
    missing = sorted(set(question.users).difference(*(past.launches.users for past in pasts)))
    if missing and not question.population:
        hint = "\n--population gives an unknown user the apps of people in general"
        raise SettingError(unknown("user", missing[0], file.users()) + hint)
    return missing


class ListMaker:
    def __init__(
        self, question: Question, weights: Mapping[str, Weights], candidates: set[str] | None
    ) -> None:
        self.question = question
        self.predictor = predictor(question.chosen_method)
        self.weights = weights.get(self.predictor.name, {})
        self.population = Population.from_weights(weights[POPULATION])
        self.serves_newcomers = bool(self.predictor.fit or question.population)
        self.candidates = candidates

    def answer(self, past: KnownUsage, queries: Queries) -> Table:
        names = past.launches.apps + self.population.apps
        lists = self._lists(past, queries, names)
        newcomer = visible(self.predictor, past, queries)[1].known == 0
        query, place = np.nonzero(lists.series >= 0)
        times = {wall: from_micros(wall) for wall in set(queries.wall.tolist())}
        cells: list[list[Any]] = [
            [past.launches.users[user] for user in queries.user[query].tolist()],
            (place + 1).tolist(),
            [names[series] for series in lists.series[query, place].tolist()],
            lists.score[query, place].tolist(),
            [POPULATION if new else self.predictor.name for new in newcomer[query].tolist()],
            [times[wall] for wall in queries.wall[query].tolist()],
        ]
        if not self.question.explain:
            return Table(COLUMNS, list(zip(*cells, strict=True)))
        reasons = self._reasons(past, queries, lists.series, newcomer)
        return Table(COLUMNS | {"why": str}, list(zip(*cells, reasons, strict=True)))

    def _lists(self, past: KnownUsage, queries: Queries, names: list[str]) -> Lists:
        widest = np.diff(past.launches.first_series).max()
        k = int(min(self.question.k, max(widest, len(self.population.apps))))
        allowed = None
        if self.candidates is not None:
            allowed = np.array([name in self.candidates for name in names], bool)
        population = self.population if self.serves_newcomers else None
        lists = Lists.empty(len(queries), k)
        for ranking in rank(self.predictor, past, queries, k, self.weights, population, allowed):
            ranked = ranking.without_open_app() if self.question.switches else ranking
            series, score = (array[:, :k] for array in ranked.lists)
            lists.series[ranking.queries, : series.shape[1]] = series
            lists.score[ranking.queries, : series.shape[1]] = score
        return lists

    def _reasons(
        self, past: KnownUsage, queries: Queries, listed: Ints, newcomer: Bools
    ) -> list[str]:
        sizes = (listed >= 0).sum(axis=1)
        own = np.flatnonzero(~newcomer & (sizes > 0))
        seen = visible(self.predictor, past, queries.where(own))
        explain = self.predictor.explain
        reasons = iter(explain(*seen, listed[own], self.weights) if explain and len(own) else ())
        return list(
            chain.from_iterable(
                repeat(POPULATION_REASON, size) if new else next(reasons)
                for new, size in zip(newcomer[sizes > 0], sizes[sizes > 0], strict=True)
            )
        )


def read_candidates(path: Path) -> set[str]:
    """One name a line. `adb shell pm list packages` writes `package:` before each."""
    from appusage_cli.core.readers.name_files import forms_of, read_names

    if not (names := read_names(path)):
        raise DataError(f"{path} names no app; --candidates takes one name a line")
    return {form for name in names for form in forms_of(name.removeprefix("package:"))}
