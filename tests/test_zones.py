"""Reading and predicting share one set of zone rules."""

import pickle
import zoneinfo
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest

from appusage_cli.core.util.zones import zone_named


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("America/New_York", "2024-03-10"),
        ("America/New_York", "2024-11-03"),
        ("Australia/Lord_Howe", "2024-04-07"),
        ("Pacific/Apia", "2011-12-30"),
    ],
)
def test_a_zone_behaves_like_pythons_own_around_a_change(name, day):
    ours, theirs = pickle.loads(pickle.dumps(zone_named(name))), zoneinfo.ZoneInfo(name)
    for step in range(-200, 200):
        moment = datetime.fromisoformat(day) + step * timedelta(minutes=15)
        for fold in 0, 1:
            wall = moment.replace(fold=fold)
            assert ours.utcoffset(wall) == theirs.utcoffset(wall)
        instant = moment.replace(tzinfo=UTC)
        assert instant.astimezone(ours).isoformat() == instant.astimezone(theirs).isoformat()


def test_the_hosts_rules_have_no_say(cli, write_log, tmp_path):
    (tmp_path / "Asia").mkdir()
    (tmp_path / "Asia/Tokyo").write_bytes(files("tzdata.zoneinfo").joinpath("UTC").read_bytes())
    hours = {"Gym": 1, "Mail": 10}
    rows = [
        ("ana", app, f"2024-01-{day:02}T{hour:02}:00:00Z")
        for day in range(1, 29)
        for app, hour in hours.items()
    ]
    cli("mine", write_log(rows), "--tz", "Asia/Tokyo", "--out", patterns := tmp_path / "patterns")
    zoneinfo.reset_tzpath([tmp_path])
    zoneinfo.ZoneInfo.clear_cache()
    try:
        assert cli.rows("predict", patterns, "--at", "2024-01-29T10:00Z")[0]["app"] == "Mail"
    finally:
        zoneinfo.reset_tzpath()
        zoneinfo.ZoneInfo.clear_cache()
