"""Opening a file as a table, with hints from the reading options and the presets."""

from collections.abc import Callable
from functools import lru_cache, partial

from appusage_cli.core.database import Database
from appusage_cli.core.readers import names
from appusage_cli.core.readers.formats.registry import open_format
from appusage_cli.core.readers.formats.table import Candidate, Headerless, Hints, RawTable
from appusage_cli.core.readers.presets import PRESETS
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import File


def open_tables(file: File, database: Database, reading: Reading) -> list[RawTable]:
    return open_format(Candidate(file, _hints(reading), database))


@lru_cache(maxsize=1)
def _hints(reading: Reading) -> Hints:
    return Hints(
        encoding=reading.encoding,
        columns=tuple(map(str.strip, reading.header.split(","))) if reading.header else (),
        headerless=tuple(Headerless(p.name, p.header, p.row) for p in PRESETS if p.header),
        known_as=reading.preset,
        expected=(
            _or_named(partial(names.is_among, tiers=names.USER), reading.user_col),
            _or_named(partial(names.is_among, tiers=names.APP), reading.app_col),
            _or_named(names.is_time_like, reading.time_col),
        ),
    )


def _or_named(is_usual: Callable[[str], bool], chosen: str | None) -> Callable[[str], bool]:
    if not chosen:
        return is_usual
    return lambda name: is_usual(name) or names.plain(name) == names.plain(chosen)
