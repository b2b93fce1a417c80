"""A store, and a patterns file, remember how each kind of export was read."""

import pytest

from tests.store import contents, events


@pytest.fixture
def night(write_log):
    def write(day, header="user,app,time", row="ana,Mail,{}", date=None):
        time = f"{date or f'2025-03-{day:02}'} 08:00:01"
        rows = [row.replace("ana", user).format(time).split(",") for user in ("ana", "bo")]
        return write_log(rows, f"night{day:02}.csv", header.split(","))

    return write


def seen(store):
    return {event[:2] for event in events(store)}


BOTH = {("ana", "Mail"), ("bo", "Mail")}


@pytest.mark.parametrize(
    ("before", "after", "flag"),
    [
        ("user,app,time,plan", "user,feature,time,plan", "--app-col"),
        ("user,app,time,plan", "user,title,time,plan", "--app-col"),
        ("user,app,time,plan", "uid_hash,app,time,plan", "--user-col"),
        ("user,app,time,plan", "who,app,time,plan", "--user-col"),
        ("user_id,app,time,device_id", "uid_hash,app,time,device_id", "--user-col"),
        ("user,app,time,event", "user,feature,time,event", "--app-col"),
    ],
)
def test_a_renamed_column_is_refused_and_then_accepted(cli, night, store, before, after, flag):
    first = night(1, before, "ana,Mail,{},x")
    cli("ingest", first, "--store", store)
    stored, renamed = contents(store), night(2, after, "ana,Mail,{},x")
    [new] = set(after.split(",")) - set(before.split(","))
    assert flag in cli.error("ingest", renamed, "--store", store, "--quiet")
    assert contents(store) == stored
    cli("ingest", first, renamed, "--store", store, flag, new)
    cli("ingest", first, night(3, after, "ana,Mail,{},x"), "--store", store)
    assert (seen(store), len(events(store))) == (BOTH, 6)


def test_the_files_of_one_call_check_each_other(cli, night, store):
    files = night(1), night(2, "who,app,time")
    assert "--user-col" in cli.error("ingest", *files, "--store", store)
    assert "--user-col" in cli.error("tcw", *reversed(files))


def test_a_dropped_column_can_be_accepted(cli, night, store):
    cli("ingest", night(1), "--store", store)
    bare = "user,time", "ana,{}"
    assert "--app-col none" in cli.error("ingest", night(2, *bare), "--store", store)
    cli("ingest", night(2, *bare), "--store", store, "--app-col", "none")
    assert cli.rows("ingest", night(3, *bare), "--store", store)[0]["added"] == 2


def test_a_mistyped_column_is_an_error_also_for_a_known_feed(cli, night, store):
    cli("ingest", night(1), "--store", store)
    assert "no column 'ap'" in cli.error("ingest", night(2), "--store", store, "--app-col", "ap")


def test_another_kind_of_export_is_welcome(cli, night, store):
    cli("ingest", night(1), "--store", store)
    cli("ingest", night(2, "timestamp,user_id,package_name", "{},ana,Mail"), "--store", store)
    assert (seen(store), len(events(store))) == (BOTH, 4)


def test_a_new_column_does_not_take_the_place_of_an_old_one(cli, night, store):
    cli("ingest", night(1, "device_id,app,time"), "--store", store)
    cli("ingest", night(2, "device_id,app,time,user_id", "ana,Mail,{},7"), "--store", store)
    assert seen(store) == BOTH


def test_files_that_were_named_do_not_become_me(cli, write_log, store):
    log = write_log([("Mail", "2025-03-01 08:00:01")], "ana.csv", ("app", "time"))
    cli("ingest", log, "--store", store, "--user-name", "{file}")
    assert "--user-name" in cli.error("ingest", log, "--store", store)


@pytest.mark.parametrize(("shown", "day"), [("28/02/2025", "03-04"), ("02/28/2025", "04-03")])
def test_the_order_of_dates_that_a_feed_has_shown(cli, night, store, shown, day):
    sure, unsure = night(2, date=shown), night(1, date="04/03/2025")
    assert "--date-order" in cli.error("ingest", unsure, "--store", store)
    cli("ingest", sure, "--store", store)
    cli("ingest", unsure, "--store", store)
    assert {time[5:10] for *_, time in events(store)} == {"02-28", day}
    assert events(unsure, sure) == events(store)


def test_a_feed_that_has_shown_both_orders_settles_nothing(cli, night, store):
    for day, date in (1, "28/02/2025"), (2, "02/27/2025"):
        cli("ingest", night(day, date=date), "--store", store)
    assert "--date-order" in cli.error("ingest", night(3, date="04/03/2025"), "--store", store)


@pytest.mark.parametrize(
    ("order", "dates"), [("mdy", ["03/04/2025", "03/05/2025"]), ("ymd", ["25/03/04", "25/03/05"])]
)
def test_an_order_that_was_given_is_remembered(cli, night, store, order, dates):
    cli("ingest", night(1, date=dates[0]), "--store", store, "--date-order", order)
    cli("ingest", night(2, date=dates[1]), "--store", store)
    assert {time[:10] for *_, time in events(store)} == {"2025-03-04", "2025-03-05"}


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.csv").write_text("Ma*,Post\n*,Other\n")
    return tmp_path / "names.csv"


def test_the_app_map_stays_with_its_feed(cli, night, store, names, tmp_path):
    cli("ingest", night(1), "--store", store, "--app-map", names)
    assert cli.rows("ingest", night(1), "--store", store)[0]["added"] == 0
    cli("ingest", night(2), "--store", store, "--app-map", names)
    cli("ingest", store, "--store", merged := tmp_path / "merged")
    for each in store, merged:
        cli("ingest", night(3), night(4, "user_id,package,at"), "--store", each)
        assert [app for user, app, _ in events(each) if user == "bo"] == ["Post"] * 3 + ["Mail"]
    names.write_text("")
    cli("ingest", night(5), "--store", store, "--app-map", names)
    cli("ingest", night(6), "--store", store)
    assert events(store)[-1][1] == "Mail"


def test_undo_takes_back_what_was_accepted(cli, night, store):
    cli("ingest", night(1), "--store", store)
    cli("ingest", night(2, "who,app,time"), "--store", store, "--user-name", "cy")
    cli("ingest", "--store", store, "--undo", 2)
    assert "--user-col" in cli.error("ingest", night(3, "who,app,time"), "--store", store)


@pytest.mark.parametrize("mapped_by", ["ingest", "mine", "both"])
def test_recent_launches_are_read_as_the_patterns_were(cli, night, store, names, mapped_by):
    def mapping(command):
        return ["--app-map", names] if mapped_by in (command, "both") else []

    if mapped_by == "both":
        names.write_text("Mail,Post\nPost,Mail\n")
    old = [night(day, date=f"{day}/03/2025") for day in (20, 21)]
    cli("ingest", *old, "--store", store, *mapping("ingest"))
    cli("mine", store, "--out", patterns := store.with_name("p.parquet"), *mapping("mine"))
    call = ["predict", patterns, "--user", "ana", "--at", "2025-04-01 09:00", "--method", "rup"]
    listed = cli.rows(*call, "--recent", night(1, date="01/04/2025"))
    assert [row["app"] for row in listed] == ["Mail" if mapped_by == "both" else "Post"]
    assert "--user-col" in cli.error(*call, "--recent", night(2, "who,app,time"))
