from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

EPOCH = datetime(1970, 1, 1)
MOMENTS = st.lists(st.datetimes(datetime(1991, 1, 1), datetime(2049, 1, 1)), max_size=30).map(
    lambda moments: [datetime(2024, 1, 31, 0, 5, 7, 120000), *moments]
)
PATTERNS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S.%f",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M:%S",
    "%m/%d/%y %I:%M:%S\u202f%p",
    "%d.%m.%Y, %H:%M",
    "%d-%b-%y %I:%M%p",
    "%A, %B %d, %Y at %I:%M %p",
    "%a %b %d %H:%M:%S %Y",
    "%Y%m%d%H%M%S",
]
ZONES = ["America/New_York", "Europe/London", "Australia/Lord_Howe", "Asia/Kathmandu"]


@pytest.mark.parametrize("pattern", PATTERNS)
@settings(max_examples=3)
@given(moments=MOMENTS)
def test_written_times_read_as_python_reads_them(read, pattern, moments):
    stamps = [moment.strftime(pattern) for moment in moments]
    expected = [str(datetime.strptime(stamp, pattern)) for stamp in stamps]
    assert read.times(*stamps) == expected
    assert read.times(*stamps, time_format=pattern.replace("\u202f", " ")) == expected


@settings(max_examples=12)
@given(moments=MOMENTS, digits=st.sampled_from([0, 3, 6, 9]), tz=st.sampled_from(ZONES))
def test_epochs_are_shown_in_the_zone(read, moments, digits, tz):
    micros = [(moment - EPOCH) // timedelta(microseconds=1) for moment in moments]
    scaled = [f"{count:016}000" for count in micros]
    stamps = [
        f"{text[: 10 + digits].lstrip('0')}.{text[10 + digits :]}".rstrip(".") for text in scaled
    ]
    local = (moment.replace(tzinfo=UTC).astimezone(ZoneInfo(tz)) for moment in moments)
    assert read.times(*stamps, tz=tz) == [str(moment.replace(tzinfo=None)) for moment in local]


@settings(max_examples=6)
@given(moments=MOMENTS, data=st.data())
def test_each_row_keeps_its_own_offset(read, moments, data):
    offsets = [data.draw(st.integers(-48, 56).filter(bool)) * 900 for _ in moments]
    zoned = [
        m.replace(tzinfo=timezone(timedelta(seconds=o)))
        for m, o in zip(moments, offsets, strict=True)
    ]
    for pattern, options in ("%FT%T.%f%z", {}), ("%d|%m|%Y %T.%f %z", {"time_format": True}):
        rows = "".join(f"{n:03},{moment.strftime(pattern)}\n" for n, moment in enumerate(zoned))
        result = read("user,time\n" + rows, tz="Asia/Tokyo", **dict.fromkeys(options, pattern))
        assert result["time"] == list(map(str, moments))
        assert result["utc_offset"] == offsets


def test_spellings_from_many_places_in_one_file(read):
    stamps = [
        "2024-01-15t21:05",
        "15 janv. 2024 à 21h05",
        "15. Jänner 2024 um 21:05",
        "15 de enero de 2024, 9:05 p. m.",
        "January 15th, 2024 9:05:00 PM",
        "Mon Jan 15 2024 21:05:00 GMT+0100 (Central European Standard Time)",
        "Mon, 15 Jan 2024 21:05:00 -0330",
        "15/Jan/2024:21:05:00 +0100",
        "2024-01-15T21:05:00+01:00[Europe/Paris]",
        "2024-01-15 21:05:00,000",
        "2024年1月15日 21:05",
        "20240115T2105",
        "9:05 PM 1/15/2024",
        " 2024-01-15  21.05.00 ",
    ]
    assert read.times(*stamps) == ["2024-01-15 21:05:00"] * len(stamps)


@pytest.mark.parametrize(
    "stamp",
    [
        "2025. 3. 14. 오후 7:02:00",
        "2025년 3월 14일 오후 7시 2분",
        "2025/3/14 下午7:02",
        "2025年3月14日 午後7:02",
        "٢٠٢٥-٠٣-١٤T١٩:٠٢:٠٠Z",
        "١٤\u200f/٣\u200f/٢٠٢٥، ٧:٠٢:٠٠ م",
        "۲۰۲۵/۰۳/۱۴ ۱۹:۰۲",
        "14/3/2568 19:02",
        "๑๔/๓/๒๕๖๘ ๑๙:๐๒ น.",
        "2568-03-14 19:02:00",
    ],
)
def test_other_scripts_and_thai_years(read, stamp):
    assert read(f'user,app,x\nana,Mail,"{stamp}"\n')["time"] == ["2025-03-14 19:02:00"]


def test_midnight_in_korean_and_a_thai_leap_day(read):
    assert read.times("2024. 2. 29. 오전 12:10:00", "29/2/2567 0:10") == ["2024-02-29 00:10:00"] * 2


def test_a_short_thai_year_is_not_2068(read):
    log = "time\n14/3/68 08:05\n"
    assert "out of range" in read.error(log)
    assert "out of range" in read.error(log, time_format="%d/%m/%y %H:%M")
    assert read(log, time_format="buddhist")["time"] == ["2025-03-14 08:05:00"]


@pytest.mark.parametrize(
    ("stamp", "options", "hours"),
    [
        ("6 Oct 2025, 14:32:28 PDT", {}, -7),
        ("Mon Oct 6 14:32:28 CEST 2025", {"tz": "Asia/Tokyo"}, 2),
        ("2025-10-06 2:32:28 PM IST", {"tz": "Asia/Kolkata"}, 5.5),
        ("2025-10-06 14:32:28 IST", {"tz": "Europe/Dublin"}, 1),
        ("2025-10-06 14:32:28 PST", {"tz": "Asia/Manila"}, 8),
        ("06|10|2025 14:32:28 EDT", {"time_format": "%d|%m|%Y %T %Z"}, -4),
    ],
)
def test_zone_letters(read, stamp, options, hours):
    result = read(f'user,time\nana,"{stamp}"\n', **options)
    assert (result["time"], result["utc_offset"]) == (["2025-10-06 14:32:28"], [hours * 3600])


@pytest.mark.parametrize(
    ("stamp", "advice", "options"),
    [
        ("2025-03-14 08:05:00 IST", "pass --tz", {"tz": "Asia/Kolkata"}),
        ("2025-03-14 08:05:00 NPT", "end a --time-format", {"time_format": "%F %T NPT"}),
        ("14/3/68 08:05", "--time-format buddhist", {"time_format": "buddhist"}),
        ("45730.336805556", "--time-format excel", {"time_format": "excel"}),
    ],
)
def test_the_advice_works(read, stamp, advice, options):
    assert advice in read.error(f"time\n{stamp}\n")
    assert read.times(stamp, **options) == ["2025-03-14 08:05:00"]


def test_the_edges_of_a_day(read):
    stamps = "2024-02-28 12:00 AM", "2024-02-28 12 PM", "2024-02-28 24:00", "2024-02-29 0:0:1"
    assert [time[8:] for time in read.times(*stamps)] == [
        *("28 00:00:00", "28 12:00:00", "29 00:00:00", "29 00:00:01")
    ]


def test_what_a_lenient_parser_would_misread_is_bad(read):
    bad = [
        *("infinity", "epoch", "now", "2023-02-29 10:00:00", "2024-13-01 10:00:00", "2024-01-15"),
        *("2024-01-15 25:00:00", "2024-01-15 10:61:00", "2024-01-15 10:0", "2024-01-15 10"),
        *("2024-01-15 13:00 AM", "2024-01-15 10:00:00 BST", "2024-01-15 10:00:00+25:00", "1.7E+12"),
        *("2024-01-15 10:00:00 junk", "15 Foo 2024 10:00", "1970-01-01 00:00:00", "1705309500"),
        *("2100-01-01 00:00:00", "0000-00-00 00:00:00", "9999-12-31 23:59:59", "1/1/70 0:00"),
    ]
    good = ["2024-01-15 09:05:00"] * 200
    for stamp in bad[:6]:
        assert "line 202" in read.error("time\n" + "\n".join([*good, stamp]))
    assert len(read.times(*good, *bad, skip_bad_rows=True, max_bad=1, tz="Asia/Tokyo")) == 200


def test_a_clock_reset_to_1970_is_not_taken_for_seconds(read):
    log = "time\n1705309500000\n1705309500001\n1000000000\n"
    assert "line 4: time out of range" in read.error(log)
    assert read(log, min_year=1970)["time"][0] == "1970-01-12 13:46:40"


def test_numbers_that_need_to_be_told(read):
    assert "--time-format" in read.error("time\n45306.375\n")
    assert read.times("45306.3784722222", time_format="excel") == ["2024-01-15 09:05:00"]
    assert read.times("1705309500,5", "1.7053095005e9") == ["2024-01-15 09:05:00.500000"] * 2


class TestDateOrder:
    unclear = ["01/02/2024 10:00"] * 300

    def test_one_late_date_settles_the_whole_file(self, read):
        assert read.times(*self.unclear, "13/02/2024 10:00")[0] == "2024-02-01 10:00:00"
        assert read.times(*self.unclear, "02/13/2024 10:00")[0] == "2024-01-02 10:00:00"

    def test_each_file_has_its_own(self, read):
        logs = (
            f"user,time\n{u},01/02/2024 10:00\nz,{d} 10:00\n"
            for u, d in [("a", "13/02/2024"), ("b", "02/13/2024")]
        )
        assert read(*logs)["time"][:2] == ["2024-02-01 10:00:00", "2024-01-02 10:00:00"]

    @pytest.mark.parametrize(
        "dates", [["01/02/2024"], ["13/02/2024", "02/13/2024"], ["24-03-15", "24-03-16"]]
    )
    def test_doubt_stops_the_run(self, read, dates):
        assert "--date-order" in read.error("time\n" + "".join(f"{d} 10:00\n" for d in dates))

    @pytest.mark.parametrize(
        ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
    )
    def test_the_option_settles_it(self, read, order, day):
        assert read.times("01-02-03 10:00:00", date_order=order) == [f"{day} 10:00:00"]

    def test_a_date_that_reads_the_same_both_ways_needs_none(self, read):
        assert read.times("03/03/2024 10:00") == ["2024-03-03 10:00:00"]


def test_dates_with_no_time_of_day_are_marked(read):
    assert read("time\n2024-01-15\n")["date_only"] == [True]
    assert read("time\n2024-01-15 00:00\n")["date_only"] == [False]
