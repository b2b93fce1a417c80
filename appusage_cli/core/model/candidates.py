"""The file of apps that `predict` may list."""

from pathlib import Path

from appusage_cli.core.base.errors import DataError


def read_candidates(path: Path) -> set[str]:
    """One name a line. `adb shell pm list packages` writes `package:` before each."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8 text; save it as that") from None
    if not (names := {line.strip().removeprefix("package:") for line in lines} - {""}):
        raise DataError(f"{path} names no app; --candidates takes one name a line")
    return names
