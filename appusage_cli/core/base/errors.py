"""The errors that a user can act on. Anything else is a bug."""

from collections.abc import Collection


class AppusageError(Exception):
    """Its message is a line or two: the place, the cause and the option that fixes it."""


class SettingError(AppusageError, ValueError):
    """A wrong call: exit status 2."""


class DataError(AppusageError):
    """Bad data or a failed write: exit status 1."""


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
