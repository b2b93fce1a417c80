"""The formats and shell habits that all commands share."""

import os
import signal
import subprocess
import sys
from datetime import date, datetime
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from appusage_cli.core.tables import Table, write_arrow_csv, write_csv, write_table_csv
from appusage_cli.report.display import Display
from appusage_cli.report.markup import latex, markdown
from appusage_cli.report.terminal import terminal
from tests.logs import PHONES

APPUSAGE = [sys.executable, "-m", "appusage_cli"]


@given(
    st.lists(st.tuples(st.text(max_size=200), st.integers(0, 10**12)), max_size=4),
    st.integers(1, 12),
)
def test_a_table_fits_80_columns_with_every_number_whole(rows, columns):
    cells = [[name, *(f"{value + n:,}" for n in range(columns))] for name, value in rows]
    text = terminal(Display("Title", ["name", *["figure"] * columns], cells, "l" + "r" * columns))
    assert max(map(cell_len, text.split("\n"))) <= 80
    assert {cell for row in cells for cell in row[1:]} <= set(text.split())
    assert "\x1b" not in text


def test_pasted_tables_keep_names_as_text():
    display = Display("T", ["app", "n"], [["<script>|$x$_[b]\\", "1"]], "lr")
    assert r"| \<script\>\|\$x\$\_\[b\]\\ | 1 |" in markdown(display)
    assert r"\textless{}script\textgreater{}\textbar{}\$x\$\_{[}b]\textbackslash{} & 1 \\" in latex(
        display
    )


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*APPUSAGE, "evaluate", PHONES, "--method", "gfp", "--format", "csv"]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_quietly_and_leaves_no_file(tmp_path, number):
    command = [*APPUSAGE, "mine", "-", "--out", tmp_path / "patterns.parquet"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as process:
        # More than a pipe holds, so this returns only once the program is reading.
        process.stdin.write(PHONES.read_bytes())
        process.stdin.flush()
        process.send_signal(number)
        assert process.communicate()[1] == b""
    assert process.returncode == 128 + number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "command",
    [
        "mine log.csv --app-map kept.csv --out kept.csv",
        "mine *.csv --out kept.csv",
        "evaluate log.csv --ignore-list kept.csv --queries kept.csv",
        "evaluate log.csv --external kept.csv --skip-bad-rows --bad-rows kept.csv",
        "tcw log.csv --app-map kept.csv --users kept.csv",
        "tcw k*.csv --audience kept.csv",
        "predict kept.csv --recent log.csv --skip-bad-rows --bad-rows kept.csv",
        "predict p.parquet --candidates kept.csv --skip-bad-rows --bad-rows kept.csv",
        "ingest log.csv --store s --app-map kept.csv --skip-bad-rows --bad-rows kept.csv",
    ],
)
def test_no_output_replaces_any_kind_of_input(cli, write_log, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    rows = [("ana", "Mail", "2025-01-01 08:00")]
    write_log(rows)
    before = write_log(rows, "kept.csv").read_bytes()
    assert "kept.csv is also an input" in cli.error(*command.split(), status=2)
    assert (tmp_path / "kept.csv").read_bytes() == before


def test_bad_rows_and_a_result_cannot_share_a_file(cli, tmp_path):
    both = ["--out", tmp_path / "x", "--skip-bad-rows", "--bad-rows", tmp_path / "x"]
    assert "named for two outputs" in cli.error("mine", PHONES, *both, status=2)


@pytest.mark.parametrize("command", [["mine", "--out", "patterns.parquet"], ["evaluate"]])
def test_an_analysis_does_not_pay_for_importing_pandas(tmp_path, command):
    python = [sys.executable, "-X", "importtime", *APPUSAGE[1:]]
    run = subprocess.run(
        [*python, *command, PHONES, "--jobs", "1"], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0
    assert "numpy" in run.stderr.split() and "pandas" not in run.stderr.split()


@pytest.mark.parametrize("flag", ["--queries", "--export-queries"])
def test_a_name_that_promises_another_format_is_refused(cli, tmp_path, flag):
    error = cli.error("evaluate", PHONES, flag, tmp_path / "ranks.json", status=2)
    assert "name a .parquet or .csv file" in error


def test_a_schedule_shows_seconds_where_they_differ(cli, tmp_path):
    cli("mine", PHONES, "--out", patterns := tmp_path / "patterns.parquet")
    at = ["--at", "2025-05-01 08:00", "--at", "2025-05-01 08:00:20"]
    shown = cli("predict", patterns, "--user", "ana", *at).stdout
    assert "2025-05-01 08:00 " in shown and "2025-05-01 08:00:20" in shown


def test_an_output_may_not_replace_standard_input(write_log):
    log = write_log([("ana", "Mail", "2025-01-01 08:00")])
    with log.open() as stdin:
        command = [*APPUSAGE, "tcw", "-", "--users", log]
        run = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert run.returncode == 2 and "also an input" in run.stderr


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_stream_is_an_empty_one(closed):
    command = ["sh", "-c", f'"$@" {closed}', "sh", *APPUSAGE, "tcw", "-", "--quiet"]
    run = subprocess.run(command, input=b"", capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


def test_candidates_and_rankings_may_be_piped(cli, tmp_path):
    cli("mine", PHONES, "--out", patterns := tmp_path / "patterns.parquet")
    asked = ["--user", "ana", "--user", "stranger", "--population", "--at", "2025-05-01 08:00"]
    listed = cli.rows("predict", patterns, *asked, "--candidates", "-", stdin="package:Mail\n")
    assert [(row["user"], row["app"]) for row in listed] == [("ana", "Mail"), ("stranger", "Mail")]
    ranking = "method,user,launch,rank,app\nown,ana,3000,1,Mail\n"
    rows = cli.rows(
        "evaluate", PHONES, "--method", "gfp", "-k", 1, "--external", "-", stdin=ranking
    )
    assert [row["method"] for row in rows] == ["gfp", "own"]


CELLS = {
    str: st.text('=+1a ,"\r\n微', max_size=4),
    int: st.integers(-(10**12), 10**12),
    float: st.floats(allow_nan=False),
    bool: st.booleans(),
    date: st.dates(),
    datetime: st.datetimes() | st.just(datetime(2025, 3, 3)),
}


@given(st.lists(st.tuples(*(st.none() | cells for cells in CELLS.values())), max_size=8))
def test_tables_and_arrow_parts_are_written_as_the_same_csv_as_rows(rows):
    table = Table({kind.__name__: kind for kind in CELLS}, rows)
    plain, by_column, by_arrow = StringIO(), StringIO(), StringIO()
    write_csv(plain, rows)
    write_table_csv(by_column, table)
    write_arrow_csv(by_arrow, table.to_arrow())
    assert by_column.getvalue() == by_arrow.getvalue() == plain.getvalue()


def test_equal_values_of_several_types_keep_their_spelling():
    text = StringIO()
    write_table_csv(text, Table({"a": float, "b": str}, [(1, ""), (1.0, ""), (True, None)]))
    assert text.getvalue() == "1,\n1.0,\ntrue,\n"
