"""SQL for times that are counts from some origin."""

from appusage_cli.core.readers.times.spelling import PER_SECOND
from appusage_cli.core.util.sql import matches

APPLE_ORIGIN = 978_307_200
EXCEL_ORIGIN = "timestamp '1899-12-30'"
# A spreadsheet's `1.7E+12` has lost its digits, and is no time.
NUMBER = r"-?\d{1,19}([.,]\d*)?|\d\.\d{9,18}[eE]\+?(0?9|1[0-8])"
SECONDS_BELOW = 10**11


def moment(text: str, unit: str) -> str:
    """The time that `text` counts to, or null. A float has too few digits to carry it."""
    whole = f"try_cast({text} as bigint)"
    number = f"try_cast(replace({text}, ',', '.') as decimal(38, 9))"
    if unit == "excel":
        # A spreadsheet's day is a float, good to a millisecond or so.
        time = f"{EXCEL_ORIGIN} + to_milliseconds(round({number}::double * 86400000))"
        return f"case when {matches(text, NUMBER)} and abs({number}) < 1e6 then {time} end"
    return f"""case when {matches(text, "[0-9]{1,19}")} then {_since_origin(whole, unit)}
                    when {matches(text, NUMBER)} then {_since_origin(number, unit)} end"""


def _since_origin(number: str, unit: str) -> str:
    if unit == "s or ms":
        seconds, milliseconds = _since_origin(number, "s"), _since_origin(number, "ms")
        return f"if({number} < {SECONDS_BELOW}, {seconds}, {milliseconds})"
    if unit == "ns":
        return f"make_timestamp(try_cast({number} as bigint) // 1000)"
    per_second, origin = (1, APPLE_ORIGIN) if unit == "apple" else (PER_SECOND[unit], 0)
    micros = f"({number} * {10**6 // per_second})::bigint + {origin * 10**6}"
    return f"if(abs({number}) < {SECONDS_BELOW * per_second}, make_timestamp({micros}), null)"
