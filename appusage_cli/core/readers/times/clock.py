"""SQL from a row's `stamp` to the clock as it is written and the offset written with it.

It adds `clock` (null if unreadable), `stamp_offset` (null if naive) and `date_only`.
"""

from appusage_cli.core.readers.times import numbers, written
from appusage_cli.core.readers.times.spelling import ENDS_IN_OFFSET, TimeFormat
from appusage_cli.core.util.sql import Query, literal, matches, sql_list
from appusage_cli.core.util.zones import OFFSET

NAIVE = "null::integer"


def tries_text(spelling: TimeFormat, thorough: bool) -> bool:
    return spelling.kind == "text" or (thorough and spelling.kind not in ("typed", "pattern"))


def add_clock(query: Query, spelling: TimeFormat, date_order: str, thorough: bool) -> None:
    """Read each stamp as `spelling` expects it and, failing that, as text if need be."""
    _add_expected(query, spelling)
    if not tries_text(spelling, thorough):
        query.add(clock="expected")
        offset = query.constants.get("expected_offset")
        (query.fix if offset else query.add)(stamp_offset=offset or "expected_offset")
        query.fix(date_only=str(spelling.dates_only))
        return
    # strptime takes `01-02-03` for the year 1.
    query.add(fits="coalesce(expected >= '1000-01-01', false)")
    written.add_parts(query, "case when not fits then stamp end")
    written.add_written_time(query, date_order)
    query.add(
        clock="if(fits, expected, text_clock)",
        stamp_offset="if(fits, expected_offset, text_offset)",
        date_only="coalesce(text_date_only, false)",
    )


def _add_expected(query: Query, spelling: TimeFormat) -> None:
    """Add the `expected` clock and its `expected_offset`."""
    kind, detail = spelling.kind, spelling.detail
    if kind == "iso with offset":
        _add_iso_with_offset(query, detail)
    elif kind == "pattern" and ENDS_IN_OFFSET.search(detail[0]):
        _add_pattern_with_offset(query, ENDS_IN_OFFSET.sub("", detail[0]))
    else:
        query.add(expected=_expected(spelling))
        query.fix(expected_offset="0" if spelling.utc else NAIVE)


def _expected(spelling: TimeFormat) -> str:
    match spelling.kind:
        case "typed":
            return "stamp"
        case "number":
            return numbers.moment("stamp", spelling.detail[0])
        case "iso":
            return f"try_strptime(stamp, {sql_list(spelling.detail)})"
        case "pattern":
            return _strptime("stamp", spelling.detail[0])
    return "null::timestamp"


def _add_iso_with_offset(query: Query, patterns: tuple[str, ...]) -> None:
    query.add(whole="if(suffix(stamp, 'Z'), stamp[:-2] || '+00:00', stamp)")
    query.add(ending="right(whole, 6)")
    seconds = "ending[2:3]::integer * 3600 + ending[5:]::integer * 60"
    query.add(
        expected_offset=f"""case when {matches("ending", r"[+-](0[0-9]|1[0-4]):[0-5][0-9]")}
            then if(prefix(ending, '-'), -1, 1) * ({seconds}) end"""
    )
    clock = f"try_strptime(left(whole, -6), {sql_list(patterns)})"
    query.add(expected=f"case when expected_offset is not null then {clock} end")


def _strptime(text: str, pattern: str) -> str:
    spaced = rf"regexp_replace({text}, '\pZ', ' ', 'g')"
    return f"try_strptime({spaced}, {literal(pattern)})"


def _add_pattern_with_offset(query: Query, pattern: str) -> None:
    """DuckDB's own `%z` gives the instant but forgets the wall clock."""
    split = rf"(?i)^(.*?) ?(z|utc|gmt|(?:utc|gmt)?{OFFSET})$"
    query.add(halves=f"regexp_extract(stamp, '{split}', ['clock', 'offset'])")
    query.add(expected_offset=written.offset_in("lower(halves.offset)"))
    clock = _strptime("halves.clock", pattern)
    query.add(expected=f"case when expected_offset is not null then {clock} end")
