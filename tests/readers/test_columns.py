"""Finding the columns, and asking where that would be a guess."""

import pytest

AT = "2024-01-15 09:05:00"
LATER = "2024-01-15 10:00:00"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("device_id,user_id,event,app,timestamp", f"x,ana,open,Mail,{AT}"),
        ("participant,package,started_at,seconds", f"ana,Mail,{AT},12"),
        ("user,app,start_time,end_time", f"ana,Mail,{AT},{LATER}"),
        ("user,app,time,uploaded_at", f"ana,Mail,{AT},{LATER}"),
        ("user,app,date,timestamp", f"ana,Mail,2024-01-15,{AT}"),
        ("user,app,date,time", f"ana,Mail,{AT},12"),
        ("user,app,signup_date,day,clock", "ana,Mail,2020-05-05,2024-01-15,09:05"),
        ("Benutzer;Anwendung;Datum;Uhrzeit", "ana;Mail;15.01.2024;09:05"),
        ("user,app,moment,order", f"ana,Mail,{AT},1705309500"),
        ("user,app,time,zone", f"ana,Mail,{AT},north"),
        ("user,App,Date,Time,Duration", "ana,Mail,1/15/24,9:05 AM,0:00:10"),
        ("user_id,app_name,timestamp,event_type", f"ana,Mail,{AT},launch"),
    ],
)
def test_columns_are_found_by_name_and_content(read, header, row):
    assert read(f"{header}\n{row}\n").rows == [("ana", "Mail", AT)]


@pytest.mark.parametrize(
    ("header", "row", "flag", "choice"),
    [
        ("user,app,opened_at,received_at", f"ana,Mail,{AT},{LATER}", "time", "opened_at"),
        ("user,app,time,timestamp", f"ana,Mail,{AT},{LATER}", "time", "time"),
        ("user,user_id,app,time", f"ana,1,Mail,{AT}", "user", "user"),
        ("user,app,app_name,time", f"ana,Mail,x,{AT}", "app", "app"),
        ("user,app,a_date,b_date,time", "ana,Mail,2024-01-15,2024-01-16,9:05", "date", "A date"),
    ],
)
def test_two_plausible_columns_stop_the_run(read, header, row, flag, choice):
    log = f"{header}\n{row}\n"
    assert f"--{flag}-col" in read.error(log)
    assert read(log, **{f"{flag}_col": choice}).rows == [("ana", "Mail", AT)]


def test_a_missing_column_is_named_with_those_there_are(read):
    assert read.error("user,app\nana,Mail\n").endswith("--time-col\nIts columns are 'user', 'app'.")
    log = f"user,app,time\nana,Mail,{AT}\n"
    assert "no column 'who' for --user-col" in read.error(log, user_col="who")
    assert "no column 'plan' for --keep" in read.error(log, keep=("plan",))
    assert "'event_type' for the preset lsapp" in read.error(
        f"user_id,app_name,timestamp\nana,Mail,{AT}\n", preset="lsapp"
    )


def test_a_name_that_two_columns_share_is_refused(read):
    log = f"user,app,time,time\nana,Mail,{AT},{LATER}\n"
    assert "two columns called 'time'" in read.error(log, time_col="time")


def test_user_and_app_may_be_absent(read):
    assert read(f"time\n{AT}\n").rows == [("me", None, AT)]
    assert "--user-col" in read(f"who,app,time\nana,Mail,{AT}\n").notes


def test_files_that_name_no_user_need_user_name(read):
    log = f"app,time\nMail,{AT}\n"
    files = read.write("ana/jan.csv", log), read.write("bo/feb.v2.csv", log)
    assert "--user-name" in read.error(*files)
    assert read(*files, user_name="o'neil")["user"] == ["o'neil"] * 2
    assert read(*files, user_name="{file}")["user"] == ["feb.v2", "jan"]
    assert read(*files, user_name="p-{folder}")["user"] == ["p-ana", "p-bo"]


def test_user_name_never_merges_users_that_a_file_names(read):
    result = read(f"user,app,time\nana,Mail,{AT}\n", user_name="bo")
    assert result["user"] == ["ana"]
    assert "no effect" in result.notes


def test_kept_columns_come_as_text(read):
    log = f'user,app,time,Plan,"it""s"\nana,Mail,{AT},01,x\nbo,Mail,{AT},,y\n'
    result = read(log, keep=("plan", 'it"s'))
    assert (result["plan"], result['it"s']) == (["01", None], ["x", "y"])


def test_users_who_appear_late_in_a_json_file_are_not_taken_for_one(read):
    record = '{"app": "Mail", "time": "2024-01-15 09:05:00"%s}\n'
    assert set(read(record % "" * 50)["user"]) == {"me"}
    error = read.error(record % "" * 50 + record % ', "user_id": "ana"')
    assert "line 1: no user" in error and "50 of 51 rows" in error
