"""The errors that a user can act on. Anything else is a bug."""

from collections.abc import Collection


class AppusageError(Exception):
    """Its message is a line or two: the place, the cause and the option that fixes it."""


class SettingError(AppusageError, ValueError):
    """A wrong call: exit status 2."""


class DataError(AppusageError):
    """Bad data or a failed write: exit status 1."""


class MissingColumnError(DataError):
    """A file lacks a column that an option or a preset asks for."""

    def __init__(self, file: str, column: str, wanted_by: str, listing: str) -> None:
        super().__init__(file, column, wanted_by, listing)
        self.file, self.column, self.wanted_by, self.listing = self.args

    def __str__(self) -> str:
        return f"{self.file} has no column {self.column!r} for {self.wanted_by}\n{self.listing}"


class NoTimeOfDayError(DataError):
    """Its argument names the log."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]}: the log has dates with no time of day, which this analysis needs; "
            "if another column has the times, give --time-col"
        )


def require(condition: object, message: str) -> None:
    """Refuse a setting unless `condition` holds."""
    if not condition:
        raise SettingError(message)


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    """Say that there is no such `kind`, and suggest the nearest names."""
    from rapidfuzz import fuzz, process

    near = process.extract(
        name, list(known), scorer=fuzz.ratio, processor=str.casefold, limit=3, score_cutoff=50
    )
    if near:
        return f"unknown {kind} {name!r}; did you mean {' or '.join(repr(m[0]) for m in near)}?"
    choices = [*map(repr, sorted(known)[:12]), *(["..."] if len(known) > 12 else [])]
    return f"unknown {kind} {name!r}; there are: {', '.join(choices) or 'none'}"
