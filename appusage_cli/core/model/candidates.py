"""The file of apps that `predict` may list."""

from pathlib import Path

from appusage_cli.core.util.errors import DataError


def read_candidates(path: Path) -> set[str]:
    """One name a line. `adb shell pm list packages` writes `package:` before each."""
    from appusage_cli.core.readers.name_files import forms_of, read_names

    if not (names := read_names(path)):
        raise DataError(f"{path} names no app; --candidates takes one name a line")
    return {form for name in names for form in forms_of(name.removeprefix("package:"))}
