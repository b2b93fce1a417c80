import itertools

import pytest


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def add(cli, write_log, store):
    """Ingest rows as a file of their own, and return the file's line of the result."""
    numbers = itertools.count()

    def ingest(rows, *options, header=("user", "app", "time"), into=store):
        log = write_log(rows, f"export{next(numbers)}.csv", header)
        return cli.rows("ingest", log, "--store", into, *options)[0]

    return ingest
