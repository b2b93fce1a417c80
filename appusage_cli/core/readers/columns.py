"""Which column of a file holds each field: by an option, else by a preset, else by its name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from appusage_cli.core.readers import names
from appusage_cli.core.readers.formats.table import RawTable
from appusage_cli.core.readers.presets import GENERIC, PRESETS, Columns, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.times.detect import Shape, usual_shape
from appusage_cli.core.util.errors import DataError, MissingColumnError
from appusage_cli.core.util.feedback import note
from appusage_cli.core.util.zones import zone_name

SHOWN_COLUMNS = 12
SAMPLE = 7


def match_columns(table: RawTable, reading: Reading) -> Preset:
    """A preset whose names are the table's own. Options win over presets, presets over guesses."""
    declared = _preset(table, reading.preset or table.known_as)
    preset = _bound(table, declared)
    chosen = {
        role: (column_for(table, name, f"--{role}-col"),)
        for role, name in reading.chosen_columns.items()
    }
    preset = replace(preset, **chosen)  # type: ignore[arg-type]
    if "app" in chosen:
        preset = replace(preset, app_by_kind=())
    if "time" in chosen:
        preset = replace(preset, time_format=None, date=chosen.get("date", ()))
    if preset.name == GENERIC.name:
        preset = replace(
            preset,
            user=preset.user or _find_user(table),
            app=preset.app or _find_app(table),
            time=preset.time or _find_time(table),
            zone=preset.zone or _find_zone(table),
        )
    _check_roles(table, preset, declared)
    date = preset.date or _find_date(table, preset.time[0])
    half_day = _find_half_day(table, preset.time[0]) if date else ()
    return replace(preset, date=date, half_day=half_day)


def column_for(table: RawTable, name: str, flag: str) -> str:
    if column := table.find(name) or (table.sparse and name):
        return column
    raise missing_column(table, name, flag)


def missing_column(table: RawTable, name: str, flag: str) -> DataError:
    return MissingColumnError(table.file.name, name, flag, listing(table))


def _preset(table: RawTable, name: str | None) -> Preset:
    if name:
        named = [preset for preset in (*PRESETS, GENERIC) if preset.name == name]
        return max(
            named, key=lambda preset: sum(_has(table, column) for column in preset.signature)
        )
    recognised = (preset for preset in PRESETS if _is_recognised(table, preset))
    return max(recognised, key=lambda preset: len(preset.signature), default=GENERIC)


def _is_recognised(table: RawTable, preset: Preset) -> bool:
    if not preset.signature or not all(_has(table, column) for column in preset.signature):
        return False
    # A file that names its users must not lose them to a preset that expects none.
    if not preset.user and names.surest(table.columns, names.USER[:2]):
        return False
    if not preset.other_kinds:
        return True
    kinds = table.sample(table.find(preset.kind[0]) or "")
    return any(kind.lower() in preset.known_kinds for kind in kinds)


def _has(table: RawTable, column: str) -> bool:
    return any(table.find(name) in table.columns for name in column.split("|"))


def _bound(table: RawTable, preset: Preset) -> Preset:
    def bind(wanted: Columns) -> Columns:
        return tuple(filter(None, (table.find(n) or (n if table.sparse else None) for n in wanted)))

    roles = "user", "app", "time", "date", "zone", "offset", "kind"
    return replace(
        preset,
        **{role: bind(getattr(preset, role)) for role in roles},  # type: ignore[arg-type]
        app_by_kind=tuple((kind, bind(wanted)) for kind, wanted in preset.app_by_kind),
    )


def _check_roles(table: RawTable, preset: Preset, declared: Preset) -> None:
    for column in preset.user + preset.app + preset.time:
        table.find(column)  # It refuses a name that two columns share.
    for role in (
        ("time", "app", "kind") if declared.user_optional else ("time", "app", "kind", "user")
    ):
        if (wanted := getattr(declared, role)) and not getattr(preset, role):
            raise missing_column(table, wanted[0], f"the preset {declared.name}")


def _find_user(table: RawTable) -> Columns:
    return _only(table, _named(table, names.USER), "user")


def _find_app(table: RawTable) -> Columns:
    return _only(table, _named(table, names.APP), "app")


def _find_zone(table: RawTable) -> Columns:
    """A `zone` may as well be a fare zone, so the values must agree."""
    named = [column for column in table.columns if names.is_among(column, names.ZONE)]
    sure = names.surest(named, names.ZONE[:2])
    zoned = [column for column in named if _holds_zones(table, column)]
    found = names.surest(zoned, names.ZONE) or [c for c in sure if not table.sample(c)]
    if sure and not found:
        note(
            f"{table.file.name}: {sure[0]!r} was not used, as {table.sample(sure[0])[0][:40]!r} "
            "is no zone such as Europe/Paris or +05:30"
        )
    return _only(table, found, "zone")


def _find_time(table: RawTable) -> Columns:
    found = next(filter(None, _time_candidates(table)), None)
    if not found:
        raise DataError(
            f"{table.file.name} has no column of times; name it with --time-col\n{listing(table)}"
        )
    return _only(table, found, "time")


def _find_date(table: RawTable, time: str) -> Columns:
    """The dates that go with a column of times of day."""
    if _shape(table, time) != "clock":
        return ()
    dates = _dates(table)
    if not dates:
        raise DataError(
            f"{table.file.name}: {time!r} holds times of day; name their dates with --date-col"
        )
    return _only(table, names.surest(dates, names.DATE) or dates, "date")


def _find_half_day(table: RawTable, time: str) -> Columns:
    """AM and PM in the next column, where splitting times at their spaces leaves them."""
    after = table.columns[table.columns.index(time) + 1 :][:1] if time in table.columns else []
    halves = {names.plain(value) for column in after for value in table.sample(column)}
    bare = not any(names.plain(value).endswith("m") for value in table.sample(time))
    return tuple(after) if bare and halves and halves <= {"am", "pm"} else ()


def listing(table: RawTable) -> str:
    shown = [repr(column[:40]) for column in table.columns[:SHOWN_COLUMNS]]
    more = ", ..." if len(table.columns) > SHOWN_COLUMNS else ""
    return f"Its columns are {', '.join(shown) or 'none'}{more}."


def _time_candidates(table: RawTable) -> Iterator[list[str]]:
    """From the surest way of telling to the least sure."""

    def shaped(columns: Sequence[str], *shapes: Shape) -> list[str]:
        return [column for column in columns if _shape(table, column) in shapes]

    def complete(columns: Sequence[str]) -> list[str]:
        clocks = shaped(columns, "clock")
        return shaped(columns, "moment", "epoch") + (clocks if clocks and _dates(table) else [])

    sure = names.surest(table.columns, names.TIME)
    likely = _where(table, names.is_time_like)
    yield complete(sure)
    yield complete(likely)
    yield sure
    yield shaped(table.columns, "moment")
    yield complete(shaped(table.columns, "clock")) if not likely else []
    yield shaped(likely, "date") or shaped(table.columns, "date")
    yield names.surest(table.columns, names.DATE) or (likely if len(table.columns) > 1 else [])


def _holds_zones(table: RawTable, column: str) -> bool:
    """A spreadsheet drops the plus of an offset."""
    values = table.sample(column)
    if any(map(zone_name, values)):
        return True
    is_offset = names.plain(column) == "utcoffset"
    return is_offset and bool(values) and all(zone_name(f"+{value}") for value in values)


def _dates(table: RawTable) -> list[str]:
    def at_midnight(column: str) -> bool:
        values = table.sample(column)
        return bool(values) and all(
            value.endswith(("00:00:00", " 0:00", " 00:00")) for value in values
        )

    return _where(
        table,
        lambda c: _shape(table, c) == "date" or (_shape(table, c) == "moment" and at_midnight(c)),
    )


def _shape(table: RawTable, column: str) -> Shape | None:
    return "moment" if column in table.typed_times else usual_shape(table.sample(column)[:SAMPLE])


def _where(table: RawTable, test: Callable[[str], bool]) -> list[str]:
    return [column for column in table.columns if test(column)]


def _named(table: RawTable, tiers: names.Tiers) -> list[str]:
    """By the whole name, or else by the last part of a dotted one."""
    if found := names.surest(table.columns, tiers):
        return found
    leaves = names.surest([column.rpartition(".")[2] for column in table.columns], tiers[:1])
    return _where(table, lambda column: column.rpartition(".")[2] in leaves)


def _only(table: RawTable, found: list[str], role: str) -> Columns:
    if len(found) > 1:
        choices = " or ".join(map(repr, found[:SHOWN_COLUMNS]))
        raise DataError(
            f"{table.file.name}: the {role} could be {choices}; choose with --{role}-col"
        )
    return tuple(found)
