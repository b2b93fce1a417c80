"""`appusage evaluate`."""

from typing import Any

import click

from appusage_cli.cli.options import Command, settings
from appusage_cli.cli.output import Output
from appusage_cli.cli.pictures import Pictures
from appusage_cli.core.base.resources import Resources
from appusage_cli.core.evaluation.settings import Evaluation, Experiment, Split
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span
from appusage_cli.core.patterns.settings import Mining
from appusage_cli.core.prediction.settings import History, Rounds

EXAMPLES = """\b
Examples:
  appusage evaluate phone.csv
  appusage evaluate store --method blend --method markov -k 1 -k 5 --switches
  appusage evaluate store --thesis --sweep order --plot orders.pdf
  appusage evaluate store --split-at 2025-06-01 --queries ranks.parquet
  appusage evaluate store --external my-model.csv --format latex
"""


@click.command(cls=Command, epilog=EXAMPLES)
@click.argument("logs", metavar="LOG...", nargs=-1, required=True)
@settings(Evaluation, "evaluation")
@settings(Output, "output")
@settings(Pictures, "pictures", "Pictures")
@settings(Split, "split", "Training and queries")
@settings(Experiment, "experiment", "Experiments")
@settings(Mining, "mining", "Patterns")
@settings(Rounds, "rounds", "Methods")
@settings(History, "history", "Methods")
@settings(Reading, "reading", "Reading logs", without=("keep",))
@settings(Span, "span", "Days")
@settings(Resources, "resources", "Resources")
def evaluate(logs: tuple[str, ...], output: Output, pictures: Pictures, **chosen: Any) -> None:
    """Measure how often each method lists the app that really came next."""
    reading, experiment = chosen["reading"], chosen["experiment"]
    written = [chosen["evaluation"].queries, experiment.export_queries]
    pictures.check([*logs, *experiment.external], reading, outputs=written)
    from appusage_cli.core.evaluation.evaluate import evaluate
    from appusage_cli.report.evaluate import displays

    result = evaluate(logs, **chosen)
    if pictures.wanted:
        from appusage_cli.report.page.evaluate import story

        shaping = ["evaluation", "split", "experiment", "mining", "rounds", "history"]
        pictures.write(story(result), logs, [chosen[n] for n in shaping], reading, chosen["span"])
    output.show(result.parts(), lambda: displays(result))
