"""Choosing a file's preset, and tying its roles and the options' names to the file's columns."""

from dataclasses import replace

from appusage_cli.core.readers import columns, names
from appusage_cli.core.readers.formats.table import RawTable
from appusage_cli.core.readers.presets import GENERIC, PRESETS, Columns, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.util.errors import DataError, MissingColumnError


def layout_of(table: RawTable, reading: Reading) -> Preset:
    """A layout whose names are the table's own. Options win over presets, presets over guesses."""
    preset = _preset(table, reading.preset)
    layout = _bound(table, preset)
    chosen = {
        role: (column_for(table, name, f"--{role}-col"),)
        for role, name in reading.chosen_columns.items()
    }
    layout = replace(layout, **chosen)  # type: ignore[arg-type]
    if "app" in chosen:
        layout = replace(layout, app_by_kind=())
    if "time" in chosen:
        layout = replace(layout, time_format=None, date=chosen.get("date", ()))
    if layout.name == GENERIC.name:
        layout = replace(
            layout,
            user=layout.user or columns.find_user(table),
            app=layout.app or columns.find_app(table),
            time=layout.time or columns.find_time(table),
            zone=layout.zone or columns.find_zone(table),
        )
    _check_roles(table, layout, preset)
    date = layout.date or columns.find_date(table, layout.time[0])
    half_day = columns.find_half_day(table, layout.time[0]) if date else ()
    return replace(layout, date=date, half_day=half_day)


def column_for(table: RawTable, name: str, flag: str) -> str:
    if column := table.find(name) or (table.sparse and name):
        return column
    raise missing_column(table, name, flag)


def missing_column(table: RawTable, name: str, flag: str) -> DataError:
    return MissingColumnError(table.file.name, name, flag, columns.listing(table))


def _preset(table: RawTable, name: str | None) -> Preset:
    if name:
        named = [preset for preset in (*PRESETS, GENERIC) if preset.name == name]
        return max(named, key=lambda preset: sum(_has(table, mark) for mark in preset.marks))
    recognised = (preset for preset in PRESETS if _is_recognised(table, preset))
    return table.layout or max(recognised, key=lambda preset: len(preset.marks), default=GENERIC)


def _is_recognised(table: RawTable, preset: Preset) -> bool:
    if not preset.marks or not all(_has(table, mark) for mark in preset.marks):
        return False
    # A file that names its users must not lose them to a preset that expects none.
    if not preset.user and names.surest(table.columns, names.USER[:2]):
        return False
    if not preset.other_kinds:
        return True
    kinds = table.sample(table.find(preset.kind[0]) or "")
    return any(kind.lower() in preset.known_kinds for kind in kinds)


def _has(table: RawTable, mark: str) -> bool:
    return any(table.find(name) in table.columns for name in mark.split("|"))


def _bound(table: RawTable, preset: Preset) -> Preset:
    def bind(wanted: Columns) -> Columns:
        return tuple(filter(None, (table.find(n) or (n if table.sparse else None) for n in wanted)))

    roles = "user", "app", "time", "date", "zone", "offset", "kind"
    return replace(
        preset,
        **{role: bind(getattr(preset, role)) for role in roles},  # type: ignore[arg-type]
        app_by_kind=tuple((kind, bind(wanted)) for kind, wanted in preset.app_by_kind),
    )


def _check_roles(table: RawTable, layout: Preset, preset: Preset) -> None:
    for column in layout.user + layout.app + layout.time:
        table.find(column)  # It refuses a name that two columns share.
    for role in (
        ("time", "app", "kind") if preset.user_optional else ("time", "app", "kind", "user")
    ):
        if (wanted := getattr(preset, role)) and not getattr(layout, role):
            raise missing_column(table, wanted[0], f"the preset {preset.name}")
