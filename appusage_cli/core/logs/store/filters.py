"""The reading options that choose and rename rows, applied to a store as to a file."""

from appusage_cli.core.base.errors import SettingError
from appusage_cli.core.logs.database import identifier, literal
from appusage_cli.core.logs.reading import presets
from appusage_cli.core.logs.reading.apps import Apps
from appusage_cli.core.logs.reading.condition import Column, Text
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.store.snapshot import Store


def has_filters(reading: Reading) -> bool:
    chooses = reading.where or reading.ignore or reading.ignore_list or reading.exclude_system
    return bool(chooses or reading.app_map)


def filtered(select: str, store: Store, reading: Reading) -> str:
    if not has_filters(reading):
        return select
    apps = Apps(reading)
    ignored = apps.is_ignored(presets.Layout("store"))
    condition = "".join(_piece(piece, store) for piece in reading.condition) or "true"
    return apps.renamed(f"from ({select}) where ({ignored}) is not true and {condition}")


def kept_column(store: Store, name: str) -> str:
    if stored := store.layout.stored_name(name):
        return stored
    raise SettingError(
        f"{store.folder} has no column {name!r}; ingest the logs anew with --keep {name}"
    )


def _piece(piece: str | Column | Text, store: Store) -> str:
    if isinstance(piece, str):
        return piece
    if isinstance(piece, Text):
        return literal(piece.value)
    built_in = piece.name.lower() in ("user", "app", "time")
    return f"{identifier(piece.name if built_in else kept_column(store, piece.name))}::varchar"
