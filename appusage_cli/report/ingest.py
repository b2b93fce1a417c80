"""`ingest` for people: what became of each file's rows, or what was understood of it."""

from collections.abc import Iterator, Sequence

from appusage_cli.core.readers.pipeline import Description
from appusage_cli.core.tables import Table
from appusage_cli.report.display import MISSING, Display, count, number

MOST_FILES = 40
DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
TEXTS = ["file", "format", "preset", "user", "app", "time", "time_format", "date_order", "zone"]


def displays(table: Table, store: str) -> list[Display]:
    if not table.rows:
        return []
    totals = [sum(table.column(name)) for name in list(table.columns)[1:]]
    rows = [[file, *map(number, counts)] for file, *counts in table.rows]
    total = [count(len(rows), "file"), *map(number, totals)]
    notes = []
    if len(rows) > MOST_FILES:
        rows, notes = [total], ["--format csv gives a row per file."]
    elif len(rows) > 1:
        rows.append(total)
    title = f"Added {count(sum(table.column('added')), 'event')} to {store}"
    return [Display(title, list(table.columns), rows, "lrrrrr", notes)]


def listing(table: Table, title: str, notes: Sequence[str] = ()) -> Display:
    rows = []
    for ingest in table.records():
        at = f"{ingest['at']:%Y-%m-%d %H:%M}" if ingest["at"] else MISSING
        files = ingest["files"] or MISSING
        if ingest["runs"] > 1:
            files += f" ({ingest['runs']:,} runs)"
        rows.append([str(ingest["ingest"]), at, files, number(ingest["added"])])
    return Display(title, ["ingest", "at (UTC)", "files", "added"], rows, "rrlr", notes)


def undoing(table: Table, store: str) -> Display:
    [undone] = table.records()
    notes = []
    if undone["removed"] < undone["added"]:
        notes.append("Events that another ingest delivered too have stayed; see --list.")
    return listing(table, f"Removed {count(undone['removed'], 'event')} from {store}", notes)


def description_table(files: Sequence[Description]) -> Table:
    columns = {**dict.fromkeys(TEXTS, str), "rows": int, "ignored": int, "bad": int, "problem": str}
    facts = [{**vars(file), **_roles(file)} for file in files]
    return Table(columns, [tuple(file[name] for name in columns) for file in facts])


def descriptions(files: Sequence[Description]) -> Iterator[Display]:
    for file in files:
        notes = [f"A real run would stop: {file.problem}"] if file.problem else []
        yield Display(file.file, ["part", "read as"], _understood(file), "ll", notes)
        rows = [[user, app or MISSING, str(time)] for user, app, time in file.first_rows]
        if rows:
            yield Display("First rows", ["user", "app", "local time"], rows, "llr")


def _roles(file: Description) -> dict[str, str | None]:
    return {role: file.columns.get(role) for role in ("user", "app", "time")}


def _understood(file: Description) -> list[list[str]]:
    facts = {
        "format": file.format,
        "preset": file.preset,
        **{f"{role} column": source for role, source in file.columns.items()},
        "time format": file.time_format,
        "date order": DATE_ORDERS.get(file.date_order or ""),
        "zone": file.zone,
        "ignore list": ", ".join(file.ignore_list),
        "rows": f"{file.rows:,}, of which {file.ignored:,} ignored and {file.bad:,} bad",
    }
    return [[name, text] for name, text in facts.items() if text]
