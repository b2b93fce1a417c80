"""SQL from a row's `stamp` to the clock as it is written and the offset written with it.

It adds `clock` (null if unreadable), `stamp_offset` (null if naive) and `date_only`.
"""

from appusage_cli.core.logs.database import literal
from appusage_cli.core.logs.reading.query import Query, matches, sql_list
from appusage_cli.core.logs.reading.times import written
from appusage_cli.core.logs.reading.times.spelling import ENDS_IN_OFFSET, PER_SECOND, Spelling
from appusage_cli.core.logs.reading.times.zones import OFFSET

NAIVE = "null::integer"
APPLE_EPOCH = 978_307_200
EXCEL_EPOCH = "timestamp '1899-12-30'"
# A spreadsheet's `1.7E+12` has lost its digits, and is no time.
NUMBER = r"-?\d{1,19}([.,]\d*)?|\d\.\d{9,18}[eE]\+?(09?|9|1[0-8])"


def tries_text(spelling: Spelling, thorough: bool) -> bool:
    return spelling.kind == "text" or (thorough and spelling.kind in ("iso", "number"))


def add_parts(query: Query, spelling: Spelling) -> None:
    """Add the `shortcut`'s clock, and take apart the stamps that it cannot read."""
    query.add(guess=_shortcut(spelling))
    # strptime takes `01-02-03` for the year 1.
    query.add(shortcut="case when guess >= '1000-01-01' then guess end")
    written.add_parts(query, "case when shortcut is null then stamp end")


def add_clock(query: Query, spelling: Spelling, date_order: str, thorough: bool) -> None:
    offset = "0" if spelling.utc else NAIVE
    if tries_text(spelling, thorough):
        add_parts(query, spelling)
        written.add_written_time(query, date_order)
        query.add(
            clock="coalesce(shortcut, text_clock)",
            stamp_offset=f"case when shortcut is null then text_offset else {offset} end",
            date_only="coalesce(text_date_only, false)",
        )
        return
    if spelling.kind == "pattern" and ENDS_IN_OFFSET.search(spelling.detail[0]):
        _add_pattern_with_offset(query, ENDS_IN_OFFSET.sub("", spelling.detail[0]))
    else:
        query.add(clock=_shortcut(spelling))
        query.fix(stamp_offset=offset)
    query.fix(date_only=str(spelling.dates_only))


def _shortcut(spelling: Spelling) -> str:
    match spelling.kind:
        case "typed":
            return "stamp"
        case "number":
            return _number(spelling.detail[0])
        case "iso":
            return f"try_strptime(stamp, {sql_list(spelling.detail)})"
        case "pattern":
            return _strptime("stamp", spelling.detail[0])
    return "null::timestamp"


def _strptime(text: str, pattern: str) -> str:
    spaced = rf"regexp_replace({text}, '\pZ', ' ', 'g')"
    return f"try_strptime({spaced}, {literal(pattern)})"


def _add_pattern_with_offset(query: Query, pattern: str) -> None:
    """DuckDB's own `%z` gives the instant but forgets the wall clock."""
    split = rf"(?i)^(.*?) ?(z|utc|gmt|(?:utc|gmt)?{OFFSET})$"
    query.add(halves=f"regexp_extract(stamp, '{split}', ['clock', 'offset'])")
    query.add(stamp_offset=written.offset_in("lower(halves.offset)"))
    clock = _strptime("halves.clock", pattern)
    query.add(clock=f"case when stamp_offset is not null then {clock} end")


def _number(unit: str) -> str:
    """Whole numbers stay in integers: a float has too few digits for nanoseconds."""
    whole, number = (
        "try_cast(stamp as bigint)",
        "try_cast(replace(stamp, ',', '.') as decimal(38, 9))",
    )
    if unit == "excel":
        # A day as a float is good to a millisecond or so.
        moment = f"{EXCEL_EPOCH} + to_milliseconds(round({number}::double * 86400000))"
        return f"case when {matches('stamp', NUMBER)} and abs({number}) < 1e6 then {moment} end"
    return f"""case when {matches("stamp", r"[0-9]{1,19}")} then {_epoch(whole, unit, exact=True)}
                    when {matches("stamp", NUMBER)} then {_epoch(number, unit, exact=False)} end"""


def _epoch(number: str, unit: str, exact: bool) -> str:
    if unit == "s or ms":
        in_seconds, in_milliseconds = (_epoch(number, each, exact) for each in ("s", "ms"))
        return f"case when {number} < 100000000000 then {in_seconds} else {in_milliseconds} end"
    per_second, shift = (1, APPLE_EPOCH) if unit == "apple" else (PER_SECOND[unit], 0)
    if unit == "ns":
        return f"make_timestamp(try_cast({number} as bigint) // 1000)"
    scaled = f"{number} * {10**6 // per_second}"
    micros = f"{scaled if exact else f'round({scaled})::bigint'} + {shift * 10**6}"
    return f"case when abs({number}) < {2 * 10**11 * per_second} then make_timestamp({micros}) end"
