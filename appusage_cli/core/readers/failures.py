"""Telling a file's failures from the machine's, and naming the file."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from appusage_cli.core.database import is_failed_write
from appusage_cli.core.util.errors import DataError


def blames_the_file(error: BaseException | None) -> bool:
    others = duckdb.OutOfMemoryException, duckdb.InterruptException, duckdb.FatalException
    if not isinstance(error, duckdb.Error):
        return False
    return not (isinstance(error, others) or is_failed_write(error))


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise DataError(f"{name} is cut short or in another encoding; pass --encoding") from error
    except duckdb.Error as error:
        if not blames_the_file(error):
            raise
        cause = str(error).partition("\n")[0].rpartition("Error: ")[2]
        raise DataError(f"cannot read {name}, which may be damaged: {cause[:200]}") from error
