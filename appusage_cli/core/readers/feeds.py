"""Feeds: the kinds of export that a store or a patterns file has seen, and how each was read.

A new file of a known feed is read as before, and one that has lost a column is refused.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from appusage_cli.core.readers.columns import is_none, listing, recognise
from appusage_cli.core.readers.formats.table import RawTable
from appusage_cli.core.readers.presets import Preset
from appusage_cli.core.readers.settings import DateOrder, Reading
from appusage_cli.core.util.errors import DataError

ROLES = "user", "app", "time"
REMEMBERED_OPTIONS = (
    *("user_col", "app_col", "time_col", "date_col", "zone_col"),
    *("duration_col", "duration_unit", "end_col", "time_format"),
)


@dataclass
class Feed:
    """It holds no id and no file's name, since those may have to be forgotten."""

    preset: str
    header: list[str]
    """Sorted, in lower case. Empty where the preset has fixed columns."""
    columns: dict[str, str] = field(default_factory=dict)
    """By role, for the roles that it has."""
    options: dict[str, str] = field(default_factory=dict)
    """Fields of `Reading`: those that were given, and the columns that were found."""
    named: bool = False
    """Its users came from `--user-name`."""
    by_path: bool = False
    """Its files are each one person's, so they come from many devices, with a locale each."""
    given_order: DateOrder | None = None
    shown_orders: list[DateOrder] = field(default_factory=list)
    app_map: dict[str, str] | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.preset, *self.header

    @property
    def date_order(self) -> DateOrder | None:
        """For a file whose own dates do not tell."""
        if self.given_order:
            return self.given_order
        return self.shown_orders[0] if len(self.shown_orders) == 1 and not self.by_path else None

    def likeness(self, header: Sequence[str]) -> float:
        """The share of the shorter header that the other one has too."""
        shared = len({*self.header} & {*header})
        return shared / max(min(len(self.header), len(header)), 1)


def parse_feeds(entries: Iterable[dict[str, Any]]) -> list[Feed]:
    """The latest entry of each feed, where one with no app map keeps the one before."""
    feeds: dict[tuple[str, ...], Feed] = {}
    for entry in entries:
        feed = Feed(**{name: entry[name] for name in entry.keys() & Feed.__dataclass_fields__})
        if (earlier := feeds.pop(feed.key, None)) and feed.app_map is None:
            feed.app_map = earlier.app_map
        feeds[feed.key] = feed
    return list(feeds.values())


def feed_entries(feeds: Iterable[Feed], stored: Iterable[Feed] = ()) -> list[dict[str, Any]]:
    """As JSON, without the app maps that are `stored` already."""
    maps = {feed.key: feed.app_map for feed in stored}
    entries = (replace(f, app_map=None) if f.app_map == maps.get(f.key) else f for f in feeds)
    return [{k: v for k, v in asdict(feed).items() if v is not None} for feed in entries]


def without_app_maps(feeds: Iterable[Feed]) -> list[Feed]:
    """For a call that gives its own."""
    return [replace(feed, app_map=None) for feed in feeds]


class Feeds:
    """The known feeds, oldest first, and those of the files that one call reads."""

    def __init__(self, known: Sequence[Feed] = (), *, for_store: bool = False) -> None:
        self.known, self.for_store = known, for_store
        self.met: dict[tuple[str, ...], Feed] = {}

    def reading_for(self, table: RawTable, reading: Reading) -> Reading:
        """With the options of the file's feed, but for those that are given anew."""
        preset = recognise(table, reading)
        if not (feed := self._recall(table, preset, reading)):
            return reading
        is_same = feed.header == _header(table, preset)
        options: dict[str, Any] = {}
        for name in REMEMBERED_OPTIONS:
            given, before = getattr(reading, name), feed.options.get(name)
            if given and name.endswith("_col") and is_same and not _has(table, given):
                # A folder still holds the files from before a column was renamed.
                given = None
            if before and name.endswith("_col") and not is_same and not table.find(before):
                before = None
            options[name] = given or before
        if reading.duration_col or reading.end_col:
            options |= {"duration_col": reading.duration_col, "end_col": reading.end_col}
        return replace(reading, **options)

    def meet(self, table: RawTable, preset: Preset, reading: Reading, given: Reading) -> Feed:
        """Record that a file is read with `reading`, of which the call has `given` a part."""
        header = _header(table, preset)
        earlier = self.met.get((preset.name, *header)) or self._recall(table, preset, given)
        columns = {role: found[0] for role in ROLES if (found := getattr(preset, role))}
        options = {n: value for n in REMEMBERED_OPTIONS if (value := getattr(reading, n))}
        if preset.generic:
            # A column that an export gains later must not take the place of one of these.
            sure = columns.keys() - {"app"} if preset.app_may_be_empty else columns.keys()
            options |= {f"{role}_col": columns[role] for role in sorted(sure)}
        if earlier and earlier.named and not (given.user_name or given.user_col):
            raise DataError(
                f"{table.file.name}: files of this kind were read with --user-name before; "
                "give it again, so that their events go to the right people"
            )
        feed = self.met.setdefault((preset.name, *header), Feed(preset.name, header))
        feed.columns, feed.options = columns, options
        feed.by_path = "{" in (reading.user_name or "")
        is_nameless = not preset.user or preset.one_person
        feed.named = feed.by_path or bool(reading.user_name and is_nameless)
        if earlier:
            feed.given_order, feed.app_map = earlier.given_order, earlier.app_map
            feed.shown_orders = list(earlier.shown_orders)
        feed.given_order = reading.date_order or feed.given_order
        return feed

    def check(self, table: RawTable, feed: Feed, reading: Reading) -> None:
        """Refuse a file of a new kind that is really an old kind with a column lost or renamed."""
        if not feed.header or any(feed.key == known.key for known in self.known):
            return
        others = [other for other in (*self.known, *self.met.values()) if other is not feed]
        for other in reversed(others):
            for role, column in other.columns.items():
                is_settled = role in reading.chosen_columns or (role == "user" and feed.named)
                if not (is_settled or table.find(column)) and self._has_lost(role, feed, other):
                    raise DataError(_lost_column(table, role, column))

    def _has_lost(self, role: str, feed: Feed, other: Feed) -> bool:
        is_remembered = any(other is known for known in self.known)
        if role == "app" and not (is_remembered or self.for_store):
            return False
        is_alike = other.likeness(feed.header) >= 0.5
        if not (found := feed.columns.get(role)):
            return is_alike or is_remembered
        # Either a weak guess, or a column that was there before and meant something else.
        return is_alike and (f"{role}_col" not in feed.options or found.lower() in other.header)

    def _recall(self, table: RawTable, preset: Preset, given: Reading) -> Feed | None:
        """The same feed, or else the most alike of those whose columns the file has, perhaps
        under the new names that are `given`."""
        header, alike = _header(table, preset), []
        for feed in reversed(self.known):
            if feed.key == (preset.name, *header):
                return feed
            lost = {role: name for role, name in feed.columns.items() if not table.find(name)}
            if feed.preset == preset.name and lost.keys() <= given.chosen_columns.keys():
                renamed = [*header, *(name.lower() for name in lost.values())]
                if len(feed.columns) - len(lost) > 1 and feed.likeness(renamed) > 0.75:
                    alike.append(feed)
        return max(alike, key=lambda feed: len({*feed.header} & {*header}), default=None)


def _header(table: RawTable, preset: Preset) -> list[str]:
    return sorted({column.lower() for column in table.columns}) if preset.generic else []


def _has(table: RawTable, column: str) -> bool:
    return bool(table.find(column)) or table.sparse or is_none(table, column)


def _lost_column(table: RawTable, role: str, column: str) -> str:
    without = {"user": "--user-name NAME", "app": "--app-col none"}.get(role)
    return (
        f"{table.file.name} has no column {column!r}, which held the {role}s in other files. "
        f"{listing(table)}\nTo accept the change, pass --{role}-col with the new name"
        f"{f', or {without} if there is none' if without else ''}. A store remembers it."
    )
