"""`appusage tcw`."""

from dataclasses import replace

import click

from appusage_cli.cli.options import Command, settings
from appusage_cli.cli.output import Output
from appusage_cli.cli.pictures import Pictures
from appusage_cli.core.base.errors import require
from appusage_cli.core.base.feedback import note
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.regularity.settings import Returns, Rule

ONE_TABLE = ("csv", "json")

EXAMPLES = """\b
Examples:
  appusage tcw events.csv
  appusage tcw store --until last-month --by plan --format csv
  appusage tcw events.parquet --compare --users users.parquet
  appusage tcw events.parquet --audience audience.csv
  appusage tcw trial.csv --period week --lifecycle --cohorts --report trial.html
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@settings(Returns, "returns")
@settings(Output, "output")
@settings(Pictures, "pictures", "Pictures")
@settings(Rule, "rule", "Who is regular")
@settings(Reading, "reading", "Reading logs", without=("keep",))
@settings(Span, "span", "Days")
@settings(Resources, "resources", "Resources")
def tcw(
    logs: tuple[str, ...],
    returns: Returns,
    output: Output,
    pictures: Pictures,
    rule: Rule,
    reading: Reading,
    span: Span,
    resources: Resources,
) -> None:
    """Tell which users come back next month: by Yamakami's rule of time slots in a window (TCW),
    and by a learned score."""
    require(
        len(returns.views) < 2 or output.format not in ONE_TABLE,
        f"--format {output.format} holds one table; choose one of --{', --'.join(returns.views)}",
    )
    pictures.check(logs, reading, outputs=[returns.users, returns.audience])
    from appusage_cli.core.regularity.analysis import tcw
    from appusage_cli.report.tcw import displays
    from appusage_cli.report.tcw.scores import audience_sentences

    result = tcw(logs, rule, returns, reading, span, resources)
    if pictures.wanted:
        from appusage_cli.report.page.tcw import story

        pictures.write(story(result), logs, [replace(returns, users=None), rule], reading, span)
    if output.format in ONE_TABLE:
        for sentence in audience_sentences(result):
            note(sentence)
    output.show(result.table, lambda: displays(result))
