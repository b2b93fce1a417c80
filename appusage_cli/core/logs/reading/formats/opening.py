"""Telling a file's format from its content."""

from appusage_cli.core.base.feedback import note
from appusage_cli.core.logs.database import Database
from appusage_cli.core.logs.reading.containers import File
from appusage_cli.core.logs.reading.formats.delimited import Delimited
from appusage_cli.core.logs.reading.formats.json_records import Json, is_json
from appusage_cli.core.logs.reading.formats.parquet import Parquet
from appusage_cli.core.logs.reading.formats.table import Table
from appusage_cli.core.logs.reading.formats.text import Text
from appusage_cli.core.logs.reading.settings import Reading


def open_table(file: File, database: Database, reading: Reading) -> Table:
    magic = file.start(16)
    if magic.startswith(b"PAR1"):
        return Parquet(file, database)
    if magic == b"SQLite format 3\0":
        from appusage_cli.core.logs.reading.formats.screentime import ScreenTime

        return ScreenTime(file, database.scratch)
    text = Text(file, reading.encoding)
    start = text.start()
    if not start.strip() and not any(map(str.strip, text.lines())):
        note(f"{file.name} is empty")
        return Table(file, "empty", [], empty=True)
    return Json(text) if is_json(start) else Delimited(text, reading)
