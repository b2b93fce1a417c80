import pyarrow.parquet as pq
import pytest

from appusage_cli import core


@pytest.fixture
def uses(tmp_path):
    """The table of `--episodes`, as records."""

    def run(log, **options):
        core.daily(log, episodes=tmp_path / "uses.parquet", **options)
        return pq.read_table(tmp_path / "uses.parquet").to_pylist()

    return run


@pytest.fixture
def timed_log(write_log):
    """Write rows of app, start and seconds, of one user."""

    def write(*rows, name="log.csv"):
        lines = [("ana", app, start, seconds) for app, start, seconds in rows]
        return write_log(lines, name, ("user", "app", "time", "duration_seconds"))

    return write
