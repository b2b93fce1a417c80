import csv

import pyarrow.parquet as pq
import pytest

from tests.retention.logs import service


@pytest.fixture(scope="session")
def events():
    """January to June 2025."""
    return service()


@pytest.fixture(scope="session")
def log(events, tmp_path_factory):
    path = tmp_path_factory.mktemp("returns") / "service.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("user", "app", "time"), *events])
    return path


@pytest.fixture
def listed(cli, tmp_path):
    """The rows of the file that `--users` or `--audience` writes."""

    def run(flag, *arguments):
        cli("tcw", *arguments, flag, tmp_path / "list.parquet")
        return pq.read_table(tmp_path / "list.parquet").to_pylist()

    return run
