"""`predict`: read the patterns a batch of users at a time, replay what is new, and rank."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import pyarrow as pa

from appusage_cli.core.events.launches import Launches
from appusage_cli.core.model.answers import Answerer
from appusage_cli.core.model.candidates import read_candidates
from appusage_cli.core.model.clocks import on_one_clock
from appusage_cli.core.model.file import PatternsFile
from appusage_cli.core.model.replay import nothing_mined, replay, suppose
from appusage_cli.core.model.settings import Question
from appusage_cli.core.model.timetable import Timetable
from appusage_cli.core.predictors.protocol import KnownUsage, Queries
from appusage_cli.core.predictors.settings import Rounds
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.storage import PathLike
from appusage_cli.core.tables import Table
from appusage_cli.core.util.arrow import align_by_user
from appusage_cli.core.util.errors import SettingError, unknown
from appusage_cli.core.util.feedback import note

KNOWS_LATER = "the mined log goes on after the time asked for; to test on the past, use `evaluate`"


def predict(
    patterns: PathLike, question: Question, rounds: Rounds, reading: Reading
) -> Iterator[Table]:
    """The lists in order of user, time and rank, in at least one part. Unknown users come last."""
    reading.check_paths([patterns, *question.recent, question.candidates])
    file = PatternsFile(patterns)
    candidates = read_candidates(question.candidates) if question.candidates else None
    answerer = Answerer(question, file.weights, candidates)
    timetable = Timetable(question, reading.tz, datetime.now(UTC).replace(microsecond=0))
    if answerer.predictor.sees == "time" and not question.switches:
        _note_unused(question)
    apps, note_once = set(answerer.population.apps), cache(note)

    def answers(answerer: Answerer, past: KnownUsage) -> Iterator[Table]:
        apps.update(past.launches.apps if question.after else ())
        for queries in timetable.queries(past):
            if _precede_mined_launches(past, queries):
                note_once(KNOWS_LATER)
            asked = suppose(past, queries, question.after) if question.after else (past, queries)
            yield answerer.answer(*asked)

    with ExitStack() as stack:
        recent = _recent_events(stack, question, reading, file.zone)
        pasts: Iterable[KnownUsage] = _pasts(file, recent, question, rounds, reading.tz)
        strangers = []
        if question.users:
            pasts = list(pasts)
            strangers = _strangers(pasts, file, question)
        for past in pasts:
            yield from answers(answerer, past)
    if strangers:
        # `habit` turns to the population, where `blend` would know only the apps of `--after`.
        past = replay(nothing_mined(file.mining), Launches.none_yet(strangers), file.mining, rounds)
        by_habit = Answerer(replace(question, method="habit"), file.weights, candidates)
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
