"""`--plot` and `--report`, which `mine`, `evaluate` and `tcw` share."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from appusage_cli.core.base.errors import require
from appusage_cli.core.base.files import PathLike, whole_file
from appusage_cli.core.base.settings import option
from appusage_cli.core.logs.reading.settings import Reading
from appusage_cli.core.logs.span import Span

if TYPE_CHECKING:
    from appusage_cli.report.page.story import Story


@dataclass(frozen=True)
class Pictures:
    plot: Path | None = option(None, "Draw the result as .png, .svg or .pdf.", metavar="FILE")
    report: Path | None = option(
        None, "Write one .html page of tables, pictures and findings.", metavar="FILE"
    )

    def __post_init__(self) -> None:
        require(
            not self.plot or _kind(self.plot) in ("png", "svg", "pdf"),
            f"--plot {self.plot} must end in .png, .svg or .pdf; for a page, use --report",
        )
        require(
            not self.report or _kind(self.report) in ("html", "htm"),
            f"--report {self.report} must end in .html; for a picture, use --plot",
        )

    @property
    def wanted(self) -> bool:
        return bool(self.plot or self.report)

    def check(
        self, inputs: Sequence[PathLike], reading: Reading, outputs: Sequence[PathLike | None]
    ) -> None:
        """Refuse, before any work, paths that clash with the command's inputs or other outputs."""
        if self.wanted:
            reading.check_paths(inputs, [*outputs, self.plot, self.report])

    def write(
        self, story: "Story", logs: Sequence[str], shaping: list[Any], reading: Reading, span: Span
    ) -> None:
        """`shaping` holds the other settings that the result depends on."""
        from appusage_cli.core.logs.log import log_zone
        from appusage_cli.report.page.html import page
        from appusage_cli.report.page.recipe import Recipe
        from appusage_cli.report.plots.render import plot

        contents = {}
        if self.plot:
            contents[self.plot] = plot(story.plot, _kind(self.plot))
        if self.report:
            # `90d` would mean other days tomorrow.
            since, until = (str(day) if day else None for day in span.days(log_zone(logs, reading)))
            days = replace(span, since=since, until=until, max_age=None)
            command = str(click.get_current_context().info_name)
            recipe = Recipe(command, logs, [*shaping, replace(reading, bad_rows=None), days])
            contents[self.report] = page(story, recipe).encode()
        with ExitStack() as drafts:
            for path, content in contents.items():
                drafts.enter_context(whole_file(path)).write_bytes(content)


def _kind(path: Path) -> str:
    return path.suffix[1:].lower()
