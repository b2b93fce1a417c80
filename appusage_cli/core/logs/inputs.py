"""The logs that a command was given, sorted into stores and files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from appusage_cli.core.base.errors import SettingError, require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.files import PathLike
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.reading.reader import Staged, Tally, stage_files
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span, latest_credible
from appusage_cli.core.logs.store.segment import INSTANT, Layout, no_events, union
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
        zone = self.reading.tz
        return [store.select(store.within(clock, zone), self.layout) for store in self.stores]

    def stage(self, database: Database, clock: range = ALL_TIME) -> Staged:
        """`stage_files` for stores too, which come first."""
        selects = [
            f"select *, {source} as source from ({select})"
            for source, select in enumerate(self.select_stores(clock))
        ]
        tallies = [Tally(str(store.folder), store.count(database), 0, 0) for store in self.stores]
        if self.files:
            staged = stage_files(database, self.files, self.reading)
            shifted = f"select * replace (source + {len(tallies)} as source) from ({staged.select})"
            selects.append(shifted if tallies else staged.select)
            tallies += staged.tallies
        nothing = f"select *, 0 as source from ({no_events(self.layout)})"
        return Staged(union(selects or [nothing]), tallies)

    def check_age(self, database: Database, span: Span, select: str | None = None) -> None:
        """Apply `--max-age` to the whole of the stores, and to the files' staged rows."""
        if span.max_age is None:
            return
        limit, zone = latest_credible(), self.reading.tz
        newest, selects = [], [select] if select else []
        for store in self.stores:
            unsure = [s for s in store.segments if s.instants.stop > limit or store.moved(s, zone)]
            if store.settled:
                newest += [s.instants[-1] for s in store.segments if s.rows and s not in unsure]
            selects.append(store.select(unsure if store.settled else store.segments, self.layout))
        query = f"select max({INSTANT}) from ({union(selects)}) where {INSTANT} < {limit}"
        newest += [row[0] for row in database.connection.sql(query).fetchall() if row[0]]
        span.check_age(max(newest, default=None), zone)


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
        if store.layout.stored_name(name) is None:
            raise SettingError(
                f"{store.folder} has no column {name!r}; ingest the logs into a new store "
                f"with --keep {name}"
            )
    for flag in "where", "ignore", "ignore_list", "exclude_system", "app_map":
        require(
            not getattr(reading, flag),
            f"--{flag.replace('_', '-')} applies to files, and {store.folder} is a store",
        )
