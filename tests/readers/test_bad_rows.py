import csv

import pytest

from appusage_cli.core.readers import limits

GOOD = "ana,Mail,2024-01-15 09:05:00\n"
BAD = {
    "ana,Mail,yesterday\n": "unreadable time: 'yesterday'",
    "ana,Mail,\n": "no time",
    ",Mail,2024-01-15 09:05:00\n": "no user",
    'ana,"",2024-01-15 09:05:00\n': "no app",
    "ana,Mail\n": "too few fields: 'ana,Mail'",
    "ana,Mail,2024-01-15 09:05:00,x\n": "too many fields",
    'ana,"Mail,2024-01-15 09:05:00\n': "broken quotes",
    "ana,Mail,1970-01-01 00:00:05\n": "time out of range",
    "ana,Mail,2024-01-15\n": "no time of day",
}


@pytest.mark.parametrize("row", BAD)
@pytest.mark.parametrize("after", ["", GOOD + GOOD.replace("Mail", '"Maps"')])
def test_a_bad_row_is_named_by_its_physical_line(read, row, after):
    log = (
        "Title\nuser,app,time\n" + GOOD.replace("Mail", '"two\nlines"') + "\n" + GOOD + row + after
    )
    assert read.error(log).startswith(f"log.csv, line 7: {BAD[row]}")


def test_skipped_rows_are_counted_by_cause_and_written_out(read, tmp_path):
    log = "user,app,time\n" + "".join(row + GOOD * 20 for row in BAD)
    result = read(log, skip_bad_rows=True, bad_rows=tmp_path / "bad.csv")
    assert result.tallies == [(21 * len(BAD), 0, len(BAD))]
    assert "broken quotes (1)" in result.notes
    with (tmp_path / "bad.csv").open(newline="") as file:
        written = [(int(row["line"]), row["text"] + "\n") for row in csv.DictReader(file)]
    assert written == [(2 + 21 * place, row) for place, row in enumerate(BAD)]


def test_a_clean_night_empties_the_file_of_bad_rows(read):
    old = read.write("bad.csv", "yesterday's rows")
    read.scan("user,app,time\n" + GOOD, skip_bad_rows=True, bad_rows=old)
    assert old.read_text() == "file,line,cause,value,text\n"


def test_the_file_of_bad_rows_cannot_replace_a_log(cli, read, tmp_path):
    log = read.write("log.csv", "user,app,time\n" + GOOD)
    for named in log, tmp_path / "*.csv":
        error = cli.error("tcw", named, "--skip-bad-rows", "--bad-rows", log, status=2)
        assert "is also an input" in error


def test_too_many_bad_rows_in_any_file_still_fail(read):
    def log(good):
        return "user,app,time\nana,Mail,soon\n" + GOOD * good

    assert read(log(19), skip_bad_rows=True).tallies == [(20, 0, 1)]
    error = read.error(log(500), log(18), skip_bad_rows=True)
    assert error.startswith("log1.csv, line 2") and "--max-bad 5%" in error
    assert read(log(1), skip_bad_rows=True, max_bad=0.5).tallies == [(2, 0, 1)]


def test_ignored_rows_do_not_hide_that_no_row_is_good(read):
    log = "user,app,time\nana,Mail,soon\n" + GOOD.replace("Mail", "Screen on") * 50
    assert "none is good" in read.error(log, skip_bad_rows=True)


def test_a_user_called_total_does_not_make_a_footer(read):
    log = "user,app,time\n" + GOOD + GOOD.replace("ana", "Total")
    assert read(log + "\n").tallies == [(2, 0, 0)]
    assert read("A title\n" + log.replace("2024-01-15", "Jan 15 2024")).tallies == [(2, 0, 0)]


def test_a_scan_stops_at_the_same_row(read):
    log = "user,app,time\n" + GOOD * 300 + "ana,Mail,soon\n"
    with pytest.raises(Exception, match="line 302: unreadable time"):
        read.scan(log)
    assert len(read.scan(log, skip_bad_rows=True)) == 300


@pytest.mark.parametrize("before", [0, 300])
def test_a_line_past_the_limit_is_refused(read, before):
    log = "user,app,time\n" + GOOD * before + GOOD.replace("Mail", "x" * limits.LINE_LENGTH)
    assert f"line {before + 2}: longer than the limit" in read.error(log, skip_bad_rows=True)


def test_a_long_line_within_the_limit_is_read(read):
    name = "é" * (limits.LINE_LENGTH - 100)
    assert read("user,app,time\n" + GOOD.replace("Mail", name))["app"] == [name]
