"""`appusage mine`."""

from pathlib import Path

import click

from appusage_cli.cli.options import Command, settings
from appusage_cli.cli.output import Output
from appusage_cli.core.base.errors import require
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.prediction.settings import History

EXAMPLES = """\b
Examples:
  appusage mine store --out patterns.parquet
  appusage mine phone.csv --user ana
  appusage mine store --since 90d --out patterns.parquet --quiet
  appusage mine phone.csv --thesis --out thesis.parquet
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write every user's patterns to this Parquet file.",
)
@click.option(
    "--user", "users", metavar="ID", multiple=True, help="Show this user's habits; may be repeated."
)
@settings(Output, "output")
@settings(Mining, "mining", "Patterns")
@settings(History, "history", "Patterns")
@settings(Reading, "reading", "Reading logs", without=("keep",))
@settings(Span, "span", "Days")
@settings(Resources, "resources", "Resources")
def mine(
    logs: tuple[str, ...],
    out: Path | None,
    users: tuple[str, ...],
    output: Output,
    mining: Mining,
    history: History,
    reading: Reading,
    span: Span,
    resources: Resources,
) -> None:
    """Find each person's habits: how often, when and with what period they open each app."""
    require(out or users, "give --out FILE to keep the patterns, or --user ID to read them")
    from appusage_cli.core.model.habits import with_habits
    from appusage_cli.core.model.mine import mine
    from appusage_cli.report.mine import displays

    result = mine(logs, out, users, mining, history, reading, span, resources)
    output.show(with_habits(result), lambda: displays(result))
