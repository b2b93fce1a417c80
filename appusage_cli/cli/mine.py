"""`appusage mine`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from appusage_cli.cli.options import Command, settings, takes_dataset
from appusage_cli.cli.output import Output
from appusage_cli.cli.pictures import Pictures
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.predictors.settings import History
from appusage_cli.core.util.errors import require
from appusage_cli.core.util.settings import option

if TYPE_CHECKING:
    from appusage_cli.core.dataset.dataset import Dataset

EXAMPLES = """\b
Examples:
  appusage mine phone.csv
  appusage mine store --out patterns.parquet
  appusage mine phone.csv --user ana
  appusage mine phone.csv --report habits.html
  appusage mine phone.csv --user ana --app Alarm --plot alarm.png
  appusage mine store --since 90d --out patterns.parquet --quiet
  appusage mine phone.csv --thesis --out thesis.parquet
"""


@dataclass(frozen=True)
class Subject:
    users: tuple[str, ...] = option(
        (), "Show this user's habits; may be repeated.", flag="--user", metavar="ID"
    )
    app: str | None = option(None, "Picture how this app's period shows.", metavar="NAME")


@click.command(cls=Command, epilog=EXAMPLES)
@click.option(
    "--out",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write every user's patterns to this Parquet file.",
)
@settings(Subject, "subject")
@settings(Output, "output")
@settings(Pictures, "pictures", "Pictures")
@settings(Mining, "mining", "Patterns", advanced=True)
@settings(History, "history", "Patterns", advanced=True)
@takes_dataset
def mine(
    dataset: "Dataset",
    out: Path | None,
    subject: Subject,
    output: Output,
    pictures: Pictures,
    mining: Mining,
    history: History,
) -> None:
    """Find each person's habits: how often, when and with what period they open each app."""
    require(subject.app is None or pictures.wanted, "--app needs --plot or --report")
    pictures.check(dataset, outputs=[out])
    from appusage_cli.core.model.mine import mine, with_habits
    from appusage_cli.report.mine.tables import displays

    with dataset:
        result = mine(
            dataset, out, subject.users, mining, history, pictured=pictures.wanted, app=subject.app
        )
    if pictures.wanted:
        from appusage_cli.report.mine.page import mine_report

        pictures.write(mine_report(result, mining, subject.app), dataset, [subject, mining])
    output.show(with_habits(result), lambda: displays(result))
