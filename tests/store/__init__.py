"""Ways to look at a store, and to run the command as a process of its own."""

import subprocess
import sys

from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.database import open_database
from appusage_cli.core.logs.log import open_log, scan_log
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span

COMMAND = [sys.executable, "-m", "appusage_cli"]


def opened(*logs, span=None, **reading):
    return open_log(logs, Reading(**reading), span or Span(), Resources())


def records(*logs, **options):
    with opened(*logs, **options) as shards:
        return [event for shard in shards for event in shard.events().to_pylist()]


def events(*logs, **options):
    """User, app and local time, as the analyses that work from shards see them."""
    return [(e["user"], e["app"], str(e["time"])) for e in records(*logs, **options)]


def scanned(*logs, span=None, **reading):
    """The same as `tcw` sees them, sorted."""
    with open_database(Resources()) as database:

        def fetch(select):
            query = f'select distinct "user", app, "time"::varchar from ({select})'
            return in_order(database.connection.sql(query).fetchall())

        return scan_log(database, logs, Reading(**reading), span or Span(), fetch)


def in_order(rows):
    return sorted(rows, key=lambda row: (row[0], row[2]))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def counts(row):
    return row["added"], row["duplicate"], row["ignored"], row["bad"]


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes, **options)


def day_of(day, users=("ana", "ben"), launches=3):
    return [
        (user, f"app{n % 7}", f"2025-03-{day:02} {8 + n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}")
        for user in users
        for n in range(launches)
    ]
