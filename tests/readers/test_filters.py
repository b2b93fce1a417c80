"""`--where`, the ignore list and `--app-map`."""

import pytest

from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.util.errors import SettingError

LOG = """user,Application,When,kind,Page Views
007,Mail,13/01/2024 09:00,news,10
7,Maps,02/02/2024 09:00,it's,9.0
bo,Music,01/03/2024 09:00,,
"""


def apps(*names):
    return "user,app,time\n" + "".join(f'ana,"{name}",2024-01-15 09:05:00\n' for name in names)


@pytest.mark.parametrize(
    ("where", "users"),
    [
        ("kind=news", ["007"]),
        ("kind = 'it''s'", ["7"]),
        ("kind != news", ["7"]),
        ("kind is null or user == 007", ["007", "bo"]),
        ('"Page Views" > 9.5', ["007"]),
        ("page_views = 9", ["7"]),
        ("page_views not between 10 and 20", ["7"]),
        ("app in (Mail, 'Music') AND NOT (lower(app) like 'ma%')", ["bo"]),
        ("user = bo or user = 7 and app = Mail", ["bo"]),
        ("time >= 2024-02-01 and when < '2024-03-01 09:00'", ["7"]),
        ("kind = '''); drop table x; --'", []),
    ],
)
def test_where(read, where, users):
    result = read(LOG, where=where)
    assert result["user"] == users
    assert result.tallies == [(3, 3 - len(users), 0)]


@pytest.mark.parametrize(
    "where",
    [
        "kind = (select content from read_text('notes.txt'))",
        "true); copy (select 1) to 'out.csv'; --",
        "kind = news; select 1",
        "getenv('HOME') = x",
        "kind = 'news",
        "kind = null",
        "kind > news",
        "",
        "(" * 500 + "kind = news" + ")" * 500,
    ],
)
def test_where_takes_nothing_but_tests_of_columns(where):
    with pytest.raises(SettingError, match="--where"):
        Reading(where=where)


def test_only_rows_that_are_wanted_can_be_bad(read):
    log = LOG + ",,never,ping,\n"
    assert read(log, where="kind = news").tallies == [(4, 3, 0)]
    assert "line 5: unreadable time" in read.error(log, where="time > 2024-01-01")


def test_whole_names_are_ignored_and_lookalikes_stay(read):
    real = ["Screen on timer", "Device boot logger", "Notification posted", "Pixel Launcher"]
    events = ["Screen on", "Notification posted (Mail)", "Écran éteint", "E\u0301cran e\u0301teint"]
    result = read(apps(*real, *events))
    assert (result["app"], result.tallies) == (real, [(8, 4, 0)])


def test_the_list_can_be_seen_extended_and_replaced(read):
    log = apps("Screen on", "com.ads.x", "comXads.x", "C++ (new)")
    assert "Screen on" in read.describe(log)[0].ignore_list
    assert read(log, ignore=("com.ads.*", "C++ (new)"))["app"] == ["comXads.x"]
    own = read.write("list.txt", "# mine\r\n\r\ncom*\r\n")
    assert read(log, ignore_list=own)["app"] == ["Screen on", "C++ (new)"]


def test_one_option_excludes_home_screens_and_system_ui(read):
    real = ["Google Home", "Minecraft Launcher"]
    log = apps("com.android.systemui", "com.sec.android.app.launcher", "One UI Home", *real)
    assert read(log, exclude_system=True)["app"] == real


def test_app_map_renames_once_and_keeps_ties_in_order(read):
    renamings = read.write("map.csv", "from;to\nHorloge; Clock\nClock;Tools\n\nL'heure;Clock\n")
    log = apps("Maps", "Horloge", "Clock", "L'heure")
    assert read(log, app_map=renamings)["app"] == ["Maps", "Clock", "Tools", "Clock"]
    assert [app for _, app, _ in read.scan(log, app_map=renamings)].count("Clock") == 2


@pytest.mark.parametrize("text", ["a,b\na,c\n", "a,b\nc\n"])
def test_an_unclear_app_map_is_refused(read, text):
    assert read.error(apps("a"), app_map=read.write("map.csv", text)).startswith("map.csv, line 2")
