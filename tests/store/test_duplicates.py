"""The rule for duplicates, against a slow and literal version of it."""

from datetime import datetime

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from appusage_cli.core.events.duplicates import without_duplicates
from appusage_cli.core.events.schema import event_columns

SCHEMA = pa.schema({name: field.arrow_type for name, field in event_columns(["plan"]).items()})
BLANK = dict.fromkeys(SCHEMA.names) | {"user": "ana", "app": "mail", "time": datetime(2025, 3, 1)}


def distinct(rows, size=100):
    table = pa.Table.from_pylist([BLANK | row for row in rows], SCHEMA)
    batches = without_duplicates(table[at : at + size] for at in range(0, len(table), size))
    return [row for batch in batches for row in batch.to_pylist()]


def keys(*given):
    return [row["event_key"] for row in distinct([{"event_key": key} for key in given])]


def test_keys_tell_equal_rows_apart():
    assert keys("a", "b", "a", "c") == ["a", "b", "c"]
    assert keys(None, "#2", None, "#2", "#3") == [None, "#2", "#3"]
    assert keys(None, "a", "b", None) == ["a", "b"]
    assert keys(None, "#2", "a", "b", "c") == ["a", "b", "c"]


def test_a_mapped_app_is_judged_by_its_name_as_written():
    one, other = ({"app": "Mail", "source_app": name} for name in ("mail", "gmail"))
    assert distinct([{}, one, other]) == [BLANK | one, BLANK | other]


def test_a_row_without_an_app_repeats_one_that_has_it():
    rows = [{"app": None, "kept:plan": "pro"}, {}, {"app": "maps"}]
    assert distinct(rows) == [BLANK | {"kept:plan": "pro"}, BLANK | {"app": "maps"}]


def slow_distinct(rows):
    ids, events = {}, {}
    for row in (BLANK | row for row in rows):
        same = row["user"], row["row_kind"], row["linked_user"], row["app"]
        key, seen = row["event_key"] or "#1", ids.setdefault(same, [])
        if key[0] != "#" and key not in seen:
            seen.append(key)
        event = events.setdefault((same, seen.index(key) + 1 if key in seen else int(key[1:])), row)
        if key in seen or not event["event_key"]:
            event["event_key"] = row["event_key"]
        event["kept:plan"] = event["kept:plan"] or row["kept:plan"]
        lengths = {event["duration_us"], row["duration_us"]} - {None}
        event["duration_us"] = max(lengths, default=None)
    return list(events.values())


ROWS = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["ana", "ben"]),
        "app": st.sampled_from(["mail", "maps"]),
        "row_kind": st.sampled_from([None, None, "close"]),
        "linked_user": st.sampled_from([None, None, None, "cy"]),
        "event_key": st.sampled_from([None, "#2", "a", "b", "c"]),
        "duration_us": st.sampled_from([None, 0, 5, 9]),
        "kept:plan": st.sampled_from([None, "free", "pro"]),
    }
)


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=8, max_size=30), st.sampled_from([1, 3, 100]))
def test_duplicates_fill_each_other_in_whatever_the_batches(rows, size):
    rows = sorted(rows, key=lambda row: row["user"])
    assert distinct(rows, size) == slow_distinct(rows)
