"""Telling a file's format from its content."""

from appusage_cli.core.database import Database
from appusage_cli.core.readers.formats.delimited import Delimited
from appusage_cli.core.readers.formats.json_records import Json, is_json
from appusage_cli.core.readers.formats.parquet import Parquet
from appusage_cli.core.readers.formats.table import RawTable
from appusage_cli.core.readers.formats.text import Text
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.sources import File
from appusage_cli.core.util.feedback import note


def open_table(file: File, database: Database, reading: Reading) -> RawTable:
    magic = file.start(16)
    if magic.startswith(b"PAR1"):
        return Parquet(file, database)
    if magic == b"SQLite format 3\0":
        from appusage_cli.core.readers.formats.screentime import ScreenTime

        return ScreenTime(file, database.scratch)
    text = Text(file, reading.encoding)
    start = text.start()
    if not start.strip() and not any(map(str.strip, text.lines())):
        note(f"{file.name} is empty")
        return RawTable(file, "empty", [], empty=True)
    return Json(text) if is_json(start) else Delimited(text, reading)
