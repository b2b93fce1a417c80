"""What was understood of a file, for a person to check before trusting it."""

from dataclasses import dataclass
from datetime import datetime

from appusage_cli.core.database import Database
from appusage_cli.core.readers.filters import Apps
from appusage_cli.core.readers.plans import InputFile
from appusage_cli.core.readers.presets import GENERIC
from appusage_cli.core.readers.settings import DateOrder
from appusage_cli.core.readers.tallies import Outcome, problem

FIRST_ROWS = 5


@dataclass(frozen=True)
class Description:
    file: str
    format: str
    """Such as `TSV in utf-16`."""
    preset: str | None
    columns: dict[str, str]
    """By role (`user`, `app`, `time`, `zone`, a kept name), where its values come from."""
    time_format: str
    date_order: DateOrder | None
    """None where no date leaves room for doubt."""
    zone: str
    """Which clock the times are shown on, in words."""
    ignore_list: tuple[str, ...]
    rows: int
    ignored: int
    bad: int
    problem: str | None
    """The error with which its bad rows would stop a real run."""
    first_rows: list[tuple[str, str | None, datetime]]
    """User, app and local time."""


def describe(database: Database, outcome: Outcome, apps: Apps, events: str) -> Description:
    """`events` selects the good rows of the outcome's stage."""
    plan, reading = outcome.plan, apps.reading
    recipe = plan.recipe
    layout = recipe.layout if recipe else GENERIC
    first_rows = database.connection.sql(
        f"""select "user", app, "time", utc_offset, zone from ({events})
            where source = {plan.source} order by position limit {FIRST_ROWS}"""
    ).fetchall()
    return Description(
        file=plan.name,
        format=plan.table.describe(),
        preset=None if layout.name == GENERIC.name else layout.name,
        columns=_columns(plan),
        time_format=str(recipe.spelling) if recipe else "",
        date_order=outcome.stage.date_orders.get(plan.source) if outcome.stage else None,
        zone=_zone(first_rows[0][3], first_rows[0][4], reading.tz) if first_rows else "",
        ignore_list=apps.ignored(layout),
        rows=outcome.rows,
        ignored=outcome.ignored,
        bad=outcome.bad,
        problem=problem(database, outcome, reading),
        first_rows=[row[:3] for row in first_rows],
    )


def _columns(plan: InputFile) -> dict[str, str]:
    if not plan.recipe:
        return {}
    layout = plan.recipe.layout
    nameless = not layout.user or layout.user_optional
    columns = {
        "user": ", else ".join([*layout.user, *([f"the name {plan.user!r}"] if nameless else [])]),
        "app": ", else ".join(layout.app) or "none",
        "time": " and ".join(layout.date + layout.time + layout.half_day),
        "zone": ", else ".join(layout.zone + layout.offset),
        "launches": layout.kind and f"{layout.kind[0]} is {' or '.join(layout.launches)}",
    }
    return {role: text for role, text in columns.items() if text} | dict(plan.recipe.named)


def _zone(utc_offset: int | None, zone: str | None, tz: str | None) -> str:
    if utc_offset is None:
        return "local times, as written"
    if zone is None:
        return "instants, shown in UTC for want of --tz"
    return f"instants, shown in {zone}" if zone == tz else f"each row's own, first {zone}"
