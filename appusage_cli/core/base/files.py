"""Output files that appear whole or not at all."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from appusage_cli.core.base.errors import DataError, require

PathLike = str | os.PathLike[str]

STANDARD_INPUT = "-"


def matching(name: str) -> list[str]:
    """A real name wins over a pattern, so that `x[1].csv` is not `x1.csv`."""
    return [name] if Path(name).exists() else sorted(glob.glob(name, recursive=True))  # noqa: PTH207


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    if not (wanted := list(filter(None, outputs))):
        return
    names = [name for given in map(os.fsdecode, inputs) for name in matching(given) or [given]]
    sources = [Path("/dev/stdin" if name == STANDARD_INPUT else name).resolve() for name in names]
    taken: set[Path] = set()
    for output in wanted:
        target = Path(output).resolve()
        require(target not in taken, f"{output} is named for two outputs")
        for source in sources:
            require(target != source, f"{output} is also an input; choose another output")
            require(
                source not in target.parents,
                f"{output} is inside an input folder; choose another output",
            )
        require(
            target.is_file() or not target.exists(), f"{output} is not a file that can be replaced"
        )
        if not target.parent.is_dir():
            raise DataError(f"cannot write {output}: its folder does not exist")
        taken.add(target)


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a private draft beside `path`, which takes its place if the block succeeds."""
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        # A replaced file keeps its permissions, and a new one gets what the umask gave the draft.
        mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
        draft.chmod(0o600)
        yield draft
        sync(draft)
        draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise DataError(f"cannot write {path}: {cause}") from error
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's entries, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
