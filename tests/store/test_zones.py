"""Which rows are the same event, and on which clock a store shows them."""

import pandas as pd
import pytest

from tests.store import contents, counts, events, records, scanned

BERLIN = ("--tz", "Europe/Berlin")


def at(*times):
    return [("ana", "mail", time) for time in times]


PAIRS = {
    "a repeated hour": ("2025-10-26T02:30:00+02:00", "2025-10-26T02:30:00+01:00", 2),
    "a repeated hour in UTC": ("2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z", 2),
    "a skipped hour": ("2025-03-30 02:30:00", "2025-03-30 03:30:00", 2),
    "one instant on two clocks": ("2025-03-01T12:00:00+01:00", "2025-03-01T06:00:00-05:00", 1),
    "an instant and its local time": ("2025-03-01T11:00:00Z", "2025-03-01 12:00:00", 1),
    "a microsecond apart": ("2025-03-01 12:00:00.000001", "2025-03-01 12:00:00.000002", 2),
}


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("case", PAIRS)
def test_an_event_is_a_user_an_app_and_an_instant(add, store, case, apart):
    first, second, distinct = PAIRS[case]
    for batch in [at(first), at(second)] if apart else [at(first, second)]:
        add(batch, *BERLIN)
    assert len(events(store)) == distinct
    assert counts(add(at(first, second))) == (0, 2, 0, 0)


def test_a_naive_time_is_not_mistaken_for_utc(add):
    add(at("2025-03-01 11:00:00"))
    assert counts(add(at("2025-03-01T12:00:00+01:00"))) == (1, 0, 0, 0)


def test_a_traveller_is_ordered_by_instant(add, store):
    add(at("2025-03-01T09:00:00-05:00"))
    add(at("2025-03-01T12:00:00+01:00"))
    assert events(store) == at("2025-03-01 12:00:00", "2025-03-01 09:00:00")


def test_a_store_remembers_its_zone_and_refuses_another(cli, add, write_log, store):
    add([], *BERLIN)
    add(at("2025-07-01T10:00:00Z"))
    assert list(pd.read_parquet(store)["time"].astype(str)) == ["2025-07-01 12:00:00"]
    before, log = contents(store), write_log(at("2025-07-02T10:00:00Z"))
    error = cli.error("ingest", log, "--store", store, "--tz", "Asia/Tokyo", status=2)
    assert "Europe/Berlin" in error
    assert contents(store) == before
    assert events(store, log) == at("2025-07-01 12:00:00", "2025-07-02 12:00:00")


def test_stores_of_two_zones_keep_their_own_clocks_together(cli, add, store, tmp_path):
    tokyo, both = tmp_path / "tokyo", tmp_path / "both"
    add(at("2025-03-01 12:00:00"), *BERLIN)
    add(at("2025-03-01 12:00:00"), "--tz", "Asia/Tokyo", into=tokyo)
    cli("ingest", store, tokyo, "--store", both)
    assert records(both) == records(store, tokyo)
    assert [event["zone"] for event in records(both)] == ["Asia/Tokyo", "Europe/Berlin"]


EVERY_KIND = at(
    "2025-01-15T23:30:00Z",
    "2025-03-30 02:30:00",
    "2025-03-30 03:30:00",
    "2025-07-01T10:00:00+09:00",
    "2025-07-02 10:00:00.250000",
    "2025-10-26 02:30:00",
    "2025-10-26T00:45:00Z",
)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "-03:30"])
def test_a_store_without_a_zone_is_read_in_any_as_its_file_is(add, write_log, store, zone):
    add(EVERY_KIND)
    log = write_log(EVERY_KIND)
    assert records(store, tz=zone) == records(log, tz=zone) != records(log)
    assert scanned(store, tz=zone) == scanned(log, tz=zone)


def test_a_zone_given_later_applies_to_the_whole_store(add, write_log, store):
    add(EVERY_KIND)
    assert counts(add(EVERY_KIND, *BERLIN)) == (0, len(EVERY_KIND), 0, 0)
    assert records(store) == records(write_log(EVERY_KIND), tz="Europe/Berlin")
    assert str(pd.read_parquet(store)["time"][0]) == "2025-01-16 00:30:00"
