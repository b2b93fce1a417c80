"""Folders such as `app=Mail/` are columns."""

import pandas as pd
import pytest

TIME = "2024-01-15 09:05:00"
EVENTS = pd.DataFrame(
    {
        "user": "ana",
        "app": ["Mail", "Maps / Météo", "Mail"],
        "country": ["FR", "FR", None],
        "time": pd.to_datetime([TIME, TIME, "2024-01-16 10:00:00"]),
    }
)


def test_a_partitioned_table_reads_like_the_whole_one(read, tmp_path):
    EVENTS.to_parquet(tmp_path / "whole")
    EVENTS.to_parquet(tmp_path / "parts", partition_cols=["country", "app"])
    whole = read(tmp_path / "whole", keep=("country",))
    for parts in "parts", "parts/*/*/*.parquet":
        result = read(tmp_path / parts, keep=("country",))
        assert (result.rows, result["country"]) == (whole.rows, ["FR", "FR", None])
    assert read(tmp_path / "parts", where="country = 'FR'").rows == whole.rows[:2]


@pytest.mark.parametrize(
    "text",
    [f"time\n{TIME}\n", f"A title\n\ntime\n{TIME}\n", f'{{"time": "{TIME}"}}\n'],
    ids=["in place", "row by row", "JSON"],
)
def test_any_format_may_be_partitioned(read, tmp_path, text):
    for folder in "user=007/app=Mail", "user=bo/app=Maps":
        read.write(f"logs/{folder}/part", text)
    assert read(tmp_path / "logs").rows == [("007", "Mail", TIME), ("bo", "Maps", TIME)]


def test_the_day_may_come_from_the_folder(read):
    log = read.write("date=2024-01-15/a.csv", "app,user,time\nMail,ana,09:05\nTotal,1,\n")
    assert read(log).rows == [("ana", "Mail", TIME)]


def test_a_folders_date_is_no_rival_to_a_column_of_times(read):
    log = read.write("date=2024-01-15/a.csv", f"user,app,created_at\nana,Mail,{TIME}\n")
    assert read(log)["time"] == [TIME]


def test_a_folder_names_the_owner_of_a_personal_export(read, tmp_path):
    export = "App name,Date,Time,Duration\nMail,1/15/24,09:05:00,0:01:00\n"
    for user in "ana", "bo":
        read.write(f"study/user={user}/export.csv", export)
    assert read(tmp_path / "study")["user"] == ["ana", "bo"]
    assert read.describe(tmp_path / "study")[0].preset == "appusage"


def test_a_files_own_column_wins(read):
    log = read.write("App=Wrong/a.csv", f"user,app,time\nana,Mail,{TIME}\n")
    assert read(log)["app"] == ["Mail"]
