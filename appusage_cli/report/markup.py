"""Tables to paste into Markdown and LaTeX."""

import re
from collections.abc import Sequence

from appusage_cli.report.display import Display, printable

MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&$~]")
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        # Bare, these would be read as arguments of the line break before them.
        "[": "{[}",
        "*": "{*}",
    }
)


def markdown(display: Display) -> str:
    def escape(text: str) -> str:
        return MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    rule = ["---:" if side == "r" else ":---" for side in display.align]
    table = "\n".join(map(line, [display.header, rule, *display.rows]))
    return "\n\n".join([f"**{escape(display.title)}**", table, *map(escape, display.notes)])


def latex(display: Display) -> str:
    def escape(text: str) -> str:
        return printable(text).translate(LATEX_ESCAPES)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    caption = " ".join([f"{display.title}.", *display.notes])
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape(caption)}}}",
            rf"\begin{{tabular}}{{{display.align}}}",
            r"\hline",
            line(display.header),
            r"\hline",
            *map(line, display.rows),
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
    )
