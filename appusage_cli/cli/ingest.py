"""`appusage ingest`."""

import click

from appusage_cli.cli.options import Command, settings
from appusage_cli.cli.output import Output
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.store.settings import Forgetting
from appusage_cli.core.util.errors import SettingError, require
from appusage_cli.core.util.workers import Resources

EXAMPLES = """\b
Examples:
  appusage ingest exports/*.csv --store store
  appusage ingest events.jsonl.gz --store store --tz Europe/Paris --keep plan
  appusage ingest export.csv --dry-run
  appusage ingest --store store --forget ana
  appusage ingest today.csv --store store --forget-before 730d --quiet
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--store", metavar="DIR", help="The store's folder, which is made if need be.")
@click.option("--dry-run", is_flag=True, help="Show what was understood, and write nothing.")
@click.option(
    "--forget",
    metavar="USER",
    multiple=True,
    allow_from_autoenv=False,
    help="Erase this user's events, and keep them out from now on.",
)
@click.option(
    "--forget-before",
    metavar="DAY",
    allow_from_autoenv=False,
    help="Erase the events before this date or age (730d), and keep them out.",
)
@settings(Output, "output")
@settings(Reading, "reading", "Reading logs", advanced=True)
@settings(Resources, "resources", "Resources", without=("scheduler",), advanced=True)
def ingest(
    files: tuple[str, ...],
    store: str | None,
    dry_run: bool,
    forget: tuple[str, ...],
    forget_before: str | None,
    output: Output,
    reading: Reading,
    resources: Resources,
) -> None:
    """Gather logs into a store. Events that it holds already are not added again."""
    forgetting = Forgetting(forget, forget_before)
    require(not (dry_run and forgetting), "--dry-run shows how files are read; it cannot forget")
    from appusage_cli.core.ingestion import ingest, preview
    from appusage_cli.report.ingest import description_table, descriptions, displays

    if dry_run:
        understood = preview(files, store, reading, resources)
        output.show(description_table(understood), lambda: descriptions(understood))
    elif store:
        table = ingest(files, store, reading, forgetting, resources)
        output.show(table, lambda: displays(table, store))
    else:
        raise SettingError("name the store's folder with --store DIR, or give --dry-run")
