"""Opening a file as a table, with hints from the reading options and the presets."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from appusage_cli.core.database import Database
from appusage_cli.core.readers import names
from appusage_cli.core.readers.feeds import Feeds
from appusage_cli.core.readers.formats.registry import open_format
from appusage_cli.core.readers.formats.table import Candidate, Headerless, Hints, RawTable
from appusage_cli.core.readers.formats.text import UnknownEncodingError
from appusage_cli.core.readers.presets import PRESETS
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import File
from appusage_cli.core.util.errors import DataError


def open_tables(
    file: File, database: Database, reading: Reading, feeds: Feeds | None = None
) -> list[RawTable]:
    hints, feeds = _hints(reading), feeds or Feeds()
    try:
        return open_format(Candidate(file, hints, database))
    except UnknownEncodingError:
        # Only the header tells the feed, so each encoding must lead to a feed that had it.
        for encoding in feeds.encodings:
            with suppress(DataError, UnicodeError):
                tables = open_format(Candidate(file, replace(hints, encoding=encoding), database))
                feed = feeds.recall(tables[0], reading)
                if feed and feed.options.get("encoding") == encoding:
                    return tables
        raise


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
