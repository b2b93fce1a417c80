"""`predict`: read the patterns a batch of users at a time, replay what is new, and rank."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from appusage_cli.core.dataset.span import Span, latest_credible
from appusage_cli.core.events.launches import instants
from appusage_cli.core.model.patterns_file import PatternsFile
from appusage_cli.core.model.replay import nothing_known, read_rows, replay, suppose, with_strangers
from appusage_cli.core.model.settings import Question
from appusage_cli.core.model.timetable import Timetable
from appusage_cli.core.predictors.lists import Lists
from appusage_cli.core.predictors.population import LEAST_USERS, NOBODY
from appusage_cli.core.predictors.protocol import KnownUsage, Queries
from appusage_cli.core.predictors.ranking import rank, visible
from appusage_cli.core.predictors.registry import predictor
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.storage import PathLike
from appusage_cli.core.tables import Table
from appusage_cli.core.util import clock
from appusage_cli.core.util.arrays import Bools, Ints
from appusage_cli.core.util.arrow import align_by_user
from appusage_cli.core.util.clock import DAY, from_micros, to_micros
from appusage_cli.core.util.errors import DataError, SettingError, unknown
from appusage_cli.core.util.feedback import note

if TYPE_CHECKING:
    from appusage_cli.core.dataset.shards import Shard

KNOWS_LATER = "the mined log goes on after the time asked for; to test on the past, use `evaluate`"
# Patterns are called old when asked about a time this long after their last launch.
OLD = 30 * DAY

POPULATION = "population"
COLUMNS = {"user": str, "rank": int, "app": str, "score": float, "method": str, "time": datetime}
POPULATION_REASON = "popular with other people at this hour"


def predict(
    patterns: PathLike, question: Question, rounds: Rounds, reading: Reading
) -> Iterator[Table]:
    """The lists in order of user, time and rank, in at least one part. Unknown users come last."""
    reading.check_paths([patterns, *question.recent, question.candidates])
    file = PatternsFile(patterns)
    candidates = read_candidates(question.candidates) if question.candidates else None
    lister = ListMaker(question, file, candidates)
    timetable = Timetable(question, reading.tz, clock.now().replace(microsecond=0))
    _note_unused(question)
    population = file.population if lister.serves_newcomers else NOBODY
    nothing = nothing_known(file.mining, rounds, population, question.ahead)
    apps, note_once = set(population.apps), cache(note)

    def answers(lister: ListMaker, past: KnownUsage) -> Iterator[Table]:
        apps.update(past.launches.apps if question.after else ())
        for queries in timetable.queries(past):
            if _precede_mined_launches(past, queries):
                note_once(KNOWS_LATER)
            if newest and queries.instant.min() > newest + OLD:
                note_once(_how_old(newest))
            asked = suppose(past, queries, question.after) if question.after else (past, queries)
            yield lister.answer(*asked)

    with ExitStack() as stack:
        shards = _recent_shards(stack, question, reading, file)
        newest = _newest_instant(file, shards if lister.predictor.sees == "recent" else [])
        Span(max_age=question.max_age).check_age(newest, file.zone)
        pasts: Iterable[KnownUsage] = _pasts(file, shards, question, nothing, reading.tz)
        strangers = []
        if question.users:
            pasts = list(pasts)
            strangers = _strangers(pasts, file, question)
        for past in pasts:
            yield from answers(lister, past)
    if strangers:
        lister = _for_strangers(lister, file)
        yield from answers(lister, with_strangers(nothing, strangers))
    for app in sorted(set(question.after) - apps):
        note(f"--after takes this for a new app: {unknown('app', app, apps)}")


def _note_unused(question: Question) -> None:
    ignores = predictor(question.chosen_method).sees == "time"
    if (
        ignores
        and (question.recent or question.after)
        and not (question.switches or question.ahead)
    ):
        note(f"{question.chosen_method} sees only the time, so --recent and --after change no list")


def _precede_mined_launches(past: KnownUsage, queries: Queries) -> bool:
    asked, last = past.last_known(queries)
    return bool((queries.instant[asked] < past.launches.instant[last]).any())


def _how_old(newest: int) -> str:
    days = (to_micros(clock.now()) - newest) // DAY
    return (
        f"the newest launch known is {days:,} days old ({from_micros(newest):%Y-%m-%d}); "
        "mine a newer log, or refuse old patterns with --max-age"
    )


def _recent_shards(
    stack: ExitStack, question: Question, reading: Reading, file: PatternsFile
) -> list[Shard]:
    if not question.recent:
        return []
    # Reading logs loads DuckDB, which a plain lookup does without.
    from appusage_cli.core.dataset.shards import shards_of
    from appusage_cli.core.model.recent import open_recent

    shards = stack.enter_context(open_recent(list(question.recent), reading, file)).shards()
    if question.users and shards and not (shards := shards_of(shards, set(question.users))):
        note("--recent holds no launch of the users asked for; --user-name says whose a log is")
    return shards


def _newest_instant(file: PatternsFile, shards: Sequence[Shard]) -> int | None:
    """Of the patterns and the recent launches. A wrong clock must not hide a dead feed."""
    credible = latest_credible()
    recent = (instants(shard.launch_rows()) for shard in shards)
    found = [int(own[own <= credible].max(initial=0)) for own in recent]
    return max(filter(None, [file.newest_instant(credible), *found]), default=None)


def _pasts(
    file: PatternsFile,
    shards: Sequence[Shard],
    question: Question,
    nothing: KnownUsage,
    tz: str | None,
) -> Iterator[KnownUsage]:
    clocks_differ, recent_rows = False, (shard.rows() for shard in shards)
    for rows, later in align_by_user(file.groups(set(question.users)), recent_rows):
        mined = file.mined(rows) if rows else None
        recent = read_rows(later, shards[0].min_duration) if later else None
        clocks_differ |= tz not in (None, "UTC") and mined is not None and mined.has_utc_clocks
        past = replay(nothing, mined, recent)
        # Version 1 has no weights for context, which must not change its shortlists either.
        yield replace(past, context=nothing.context) if file.version == 1 else past
    if clocks_differ:
        note(f"{file.path} has habits on the UTC clock, not that of {tz}; mine again with --tz")


def _strangers(pasts: Iterable[KnownUsage], file: PatternsFile, question: Question) -> list[str]:
    """The named users of whom nothing is known. Only `--population` allows any."""
    missing = sorted(set(question.users).difference(*(past.launches.users for past in pasts)))
    if missing and not question.population:
        hint = "\n--population gives an unknown user the apps of people in general"
        raise SettingError(unknown("user", missing[0], file.users()) + hint)
    return missing


def _for_strangers(lister: ListMaker, file: PatternsFile) -> ListMaker:
    if not file.population.apps:
        note(f"--population has no app to list, as none was opened by {LEAST_USERS} users")
    if lister.predictor.name == "blend" and file.population.follows_launches:
        return lister
    # `habit` turns to the population, where the others would know only the apps of `--after`.
    return ListMaker(replace(lister.question, method="habit"), file, lister.candidates)


class ListMaker:
    def __init__(self, question: Question, file: PatternsFile, candidates: set[str] | None) -> None:
        self.question = question
        self.predictor = predictor(question.chosen_method)
        self.weights = file.weights.get(self.predictor.weights_name(question.ahead), {})
        self.serves_newcomers = bool(self.predictor.fit or question.population)
        self.candidates = candidates

    def answer(self, past: KnownUsage, queries: Queries) -> Table:
        names = past.launches.apps + past.population.apps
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
        k = int(min(self.question.k, widest + len(past.population.apps)))
        allowed = None
        if self.candidates is not None:
            allowed = np.array([name in self.candidates for name in names], bool)
        lists = Lists.empty(len(queries), k)
        for ranking in rank(
            self.predictor, past, queries, k, self.weights, self.serves_newcomers, allowed
        ):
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
