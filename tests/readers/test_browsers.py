"""Browsers' history files, and Google Takeout."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.readers.test_containers import zipped

START = 1_736_499_600
URLS = [
    "https://www.Example.org/tides",
    "https://short.example/x",
    "http://ana:secret@mail.example.org:8080/?to=a@b",
    "https://ads.example/frame",
    "file:///home/ana/notes.html",
]
"""A page, a redirect, the page that it led to, a frame, and what is not on the web."""
VISITS = [
    ("me", "example.org", "2025-01-10 09:00:00"),
    ("me", "mail.example.org", "2025-01-10 09:02:00"),
]


def times(origin, per_second):
    return [(START + 60 * step - origin) * per_second for step in range(len(URLS))]


IDS = range(1, len(URLS) + 1)
PAGES = {"id": IDS, "url": URLS, "title": "ABCDE"}
CHROME = {
    "urls": PAGES,
    "visits": {
        "id": IDS,
        "url": IDS,
        "visit_time": times(-11_644_473_600, 10**6),
        "transition": [0x30000001, 0x10000000, 0xA0000000 - 2**32, 0x30000003, 0x30000001],
        "visit_duration": [42_000_000, 0, 0, 0, 0],
    },
}
FIREFOX = {
    "moz_places": PAGES,
    "moz_historyvisits": {
        "id": IDS,
        "place_id": IDS,
        "from_visit": [0, 1, 2, 3, 0],
        "visit_date": times(0, 10**6),
        "visit_type": [2, 1, 6, 8, 1],
    },
}
PHONE = FIREFOX | {
    "moz_historyvisits": FIREFOX["moz_historyvisits"] | {"visit_date": times(0, 1000)}
}
SAFARI = {
    "history_items": PAGES,
    "history_visits": {
        "id": IDS,
        "history_item": IDS,
        "title": "ABCDE",
        "visit_time": times(978_307_200, 1.0),
        "load_successful": [1, 1, 1, 0, 1],
        "redirect_destination": [None, 3, None, None, None],
    },
}


def fill(connection, tables):
    for name, columns in tables.items():
        connection.execute(f"create table {name} ({', '.join(columns)})")
        marks = ", ".join("?" * len(columns))
        rows = zip(*columns.values(), strict=True)
        connection.executemany(f"insert into {name} values ({marks})", rows)
    connection.commit()


@pytest.mark.parametrize("tables", [CHROME, FIREFOX, PHONE, SAFARI])
def test_a_visit_is_a_page_that_was_shown(read, tmp_path, tables):
    with closing(sqlite3.connect(tmp_path / "History")) as browser:
        fill(browser, tables)
    result = read(tmp_path / "History")
    assert (result.rows, result.tallies) == (VISITS, [(5, 3, 0)])
    assert read(tmp_path / "History", app_col="title")["app"] == list("ACE")


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_a_running_browser_is_read_and_left_alone(read, tmp_path, journal):
    (profile := tmp_path / "profile").mkdir()
    (tmp_path / "link").symlink_to(profile / "places.sqlite")
    with closing(sqlite3.connect(profile / "places.sqlite")) as browser:
        browser.executescript(f"pragma locking_mode = exclusive; pragma journal_mode = {journal}")
        fill(browser, FIREFOX)
        # A change too large for the cache reaches the disk before it is committed.
        browser.execute("pragma cache_size = 1")
        browser.execute("update moz_places set url = 'https://half.example', title = zeroblob(1e5)")
        before = {path: path.read_bytes() for path in profile.iterdir()}
        assert read(tmp_path / "link").rows == VISITS
        assert {path: path.read_bytes() for path in profile.iterdir()} == before


def chrome_takeout(indent=None):
    kinds = "TYPED", "KEYWORD_GENERATED", None, "AUTO_SUBFRAME", "LINK"
    visits = [
        # Exports since 2024 call every visit a redirect, and give no other kind.
        ({"page_transition": kind} if kind else {"page_transition_qualifier": "CLIENT_REDIRECT"})
        | {"title": "", "url": url, "time_usec": time, "client_id": "AbC=="}
        for kind, url, time in zip(kinds, URLS, times(0, 10**6), strict=True)
    ]
    return json.dumps({"Browser History": visits[::-1], "Session": [{}]}, indent=indent)


@pytest.mark.parametrize("indent", [None, 4])
def test_chrome_history_from_takeout(read, indent):
    result = read(chrome_takeout(indent))
    assert (result.rows, result.tallies) == (VISITS, [(5, 3, 0)])


def test_a_whole_takeout(read):
    activity = [
        {"header": app, "title": f"Used {app}", "time": time, "products": ["Android"]}
        for app, time in [("Moss", "2025-01-11T09:00:00Z"), ("Kite", "2025-01-11T09:00:00.000Z")]
    ]
    archive = {
        "Takeout/archive_browser.html": "<html>",
        "Takeout/Chrome/Settings.json": '{\n"Themes": []}',
        "Takeout/Chrome/History.json": chrome_takeout(),
        "Takeout/My Activity/Android/MyActivity.json": json.dumps(activity),
    }
    result = read(zipped(archive), user_name="ana")
    assert result["app"] == ["example.org", "mail.example.org", "Kite", "Moss"]


def test_takeouts_web_page_gets_advice(read):
    assert read.error("<!DOCTYPE html><html>Used Moss").endswith("as CSV or JSON")
