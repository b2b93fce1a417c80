"""The logs that a command was given, sorted into stores and files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.reading.reader import Staged, Tally, stage_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span, latest_credible
from appusage_cli.core.logs.store.filters import filtered, has_filters, kept_column
from appusage_cli.core.logs.store.segment import INSTANT, Layout, Segment, in_zone, no_events, union
from appusage_cli.core.logs.store.snapshot import Store, is_store, open_store

ALL_TIME = Span().clock(None)


@dataclass(frozen=True)
class Inputs:
    stores: list[Store]
    files: list[PathLike]
    reading: Reading
    """Without `--tz`, it has the zone that the stores share."""

    @property
    def layout(self) -> Layout:
        return Layout(self.reading.tz).widened(Layout(keep=self.reading.keep))

    def select_stores(self, clock: range = ALL_TIME) -> list[str]:
        """SQL for each store's events, which may reach beyond `clock`."""
        return [self._select(store, store.within(clock, self.reading.tz)) for store in self.stores]

    def stage(self, database: Database, clock: range = ALL_TIME) -> Staged:
        """`stage_files` for stores too, which come first."""
        stores = self.select_stores(clock)
        selects = [f"select *, {n} as source from ({select})" for n, select in enumerate(stores)]
        tallies = [self._tally(database, *pair) for pair in zip(self.stores, stores, strict=True)]
        if self.files:
            with database.progress("Reading"):
                staged = stage_files(database, self.files, self.reading)
            select = in_zone(staged.select, self.reading.tz) if self.reading.tz else staged.select
            selects.append(f"select * replace (source + {len(stores)} as source) from ({select})")
            tallies += staged.tallies
        nothing = f"select *, 0 as source from ({no_events(self.layout)})"
        return Staged(union(selects or [nothing]), tallies)

    def check_age(self, database: Database, span: Span, select: str | None = None) -> None:
        """Apply `--max-age` to the whole of the stores, and to the files' staged rows."""
        if span.max_age is None:
            return
        limit = latest_credible()
        newest, selects = [], [select] if select else []
        for store in self.stores:
            # What a file says of itself spares reading it.
            plain = self.takes_as_stored(store)
            known = {s for s in store.segments if plain and s.instants.stop <= limit}
            newest += [segment.instants[-1] for segment in known if segment.rows]
            selects.append(self._select(store, [s for s in store.segments if s not in known]))
        query = f"select max({INSTANT}) from ({union(selects)}) where {INSTANT} < {limit}"
        newest += [row[0] for row in database.connection.sql(query).fetchall() if row[0]]
        span.check_age(max(newest, default=None), self.reading.tz)

    def takes_as_stored(self, store: Store) -> bool:
        """Whether the store's files hold the events just as they are to be read."""
        in_its_zone = bool(store.layout.zone or not self.reading.tz)
        return in_its_zone and store.settled and not has_filters(self.reading)

    def _select(self, store: Store, segments: Sequence[Segment]) -> str:
        return filtered(store.select(segments, self.layout), store, self.reading)

    def _tally(self, database: Database, store: Store, select: str) -> Tally:
        rows = wanted = sum(segment.rows for segment in store.segments)
        if not self.takes_as_stored(store):
            wanted = database.connection.sql(f"select count(*) from ({select})").fetchall()[0][0]
        return Tally(str(store.folder), rows, rows - wanted, 0)


@contextmanager
def open_inputs(paths: Sequence[PathLike], reading: Reading) -> Iterator[Inputs]:
    folders = {Path(path).resolve(): path for path in paths if is_store(path)}
    files = [path for path in paths if not is_store(path)]
    with ExitStack() as stack:
        stores = [stack.enter_context(open_store(folder)) for folder in folders.values()]
        for store in stores:
            _check_options(store, reading)
        yield Inputs(stores, files, replace(reading, tz=_zone(stores, reading)))


def log_zone(paths: Sequence[PathLike], reading: Reading) -> str | None:
    """The zone in which a span's relative days count: `--tz`, or else the stores' own."""
    return _zone([Store.read(Path(path)) for path in paths if is_store(path)], reading)


def _zone(stores: Sequence[Store], reading: Reading) -> str | None:
    zones = {store.layout.zone for store in stores} - {None}
    return reading.tz or (zones.pop() if len(zones) == 1 else None)


def _check_options(store: Store, reading: Reading) -> None:
    zone = store.layout.zone
    if zone and reading.tz not in (None, zone):
        note(f"{store.folder} keeps its own zone, {zone}, whatever --tz says")
    for name in reading.keep:
        kept_column(store, name)
