"""The rules of docs/daily.md for one user's rows, a row and a second at a time."""

from itertools import takewhile
from typing import NamedTuple

MINUTE, HOUR, DAY = 60, 3600, 86_400
WAKES = "screen_on", "unlock"


class Row(NamedTuple):
    second: int
    kind: str
    app: str | None = None
    length: int | None = None


class Use(NamedTuple):
    app: str
    start: int
    seconds: frozenset | None
    """Those during which it was attended; None if its length is unknown."""
    screen_offs: int

    @property
    def end(self):
        return max(self.seconds) + 1 if self.seconds else self.start


def is_off(rows, index):
    row = rows[index]
    just_on = any(r.kind == "screen_on" and r.second == row.second for r in rows[:index])
    return row.kind in ("screen_off", "shutdown") or (row.kind == "lock" and not just_on)


def screen_is_on(rows, index):
    now = rows[index].second
    states = [(n, r) for n, r in enumerate(rows) if r.kind in WAKES or is_off(rows, n)]
    before, after = [r for n, r in states if n < index], [r for n, r in states if n > index]
    if before and before[-1].kind in WAKES and now - before[-1].second <= 12 * HOUR:
        return True
    if before and before[-1].kind not in WAKES and now - before[-1].second <= DAY:
        return False
    return bool(after) and after[0].kind not in WAKES and after[0].second - now <= 5 * HOUR


def closing_time(rows, index):
    own = [n for n in range(index + 1, len(rows)) if rows[n].app == rows[index].app]
    own = [n for n in own if rows[n].kind in ("launch", "close")]
    closes = list(takewhile(lambda n: rows[n].kind == "close", own))
    start = rows[index].second
    is_reopened = closes[1:] and rows[closes[0]].second == start and closes[1] == closes[0] + 1
    if is_reopened and rows[closes[1]].second - start <= HOUR:
        return rows[closes[1]].second
    return rows[closes[0]].second if closes else None


def paired_length(rows, index):
    start = rows[index].second
    later = range(index + 1, len(rows))
    switch = next((n for n in later if rows[n].kind == "launch"), None)
    off = next((n for n in later if is_off(rows, n)), None)
    closed = closing_time(rows, index)
    ends = [rows[n].second for n in (switch, off) if n is not None]
    end = min([*ends, closed] if closed is not None else ends, default=None)
    if end is None or any(r.kind == "startup" and start < r.second < end for r in rows):
        return None

    def happens(kinds, before):
        return any(r.kind in kinds and start + MINUTE < r.second < before for r in rows)

    if closed is not None and closed - start <= 12 * HOUR and not happens(["screen_on"], end):
        return end - start
    has_closes = any(r.kind == "close" and -DAY < r.second - start <= DAY for r in rows)
    if has_closes and end - start <= 10 * MINUTE and not happens(WAKES, end + 3):
        return end - start
    if end - start > 5 * HOUR:
        return None
    if off is not None and (switch is None or off < switch) and not happens(WAKES, end):
        return end - start
    if switch is not None and screen_is_on(rows, switch) and not happens(WAKES, end + 3):
        return end - start
    return None


def covered(rows, kind):
    return {s for r in rows if r.kind == kind for s in range(r.second, r.second + r.length)}


def uses(rows):
    """Unmerged. Streams with idle rows must be shorter than a day."""
    idle, active = covered(rows, "idle"), covered(rows, "active")

    def is_attended(second):
        return second in active if active else second not in idle

    found = []
    for index, row in enumerate(rows):
        if row.kind != "launch":
            continue
        length = paired_length(rows, index) if row.length is None else row.length
        seconds = frozenset(filter(is_attended, range(row.second, row.second + (length or 0))))
        if not seconds and not is_attended(row.second):
            if row.second in idle:
                continue
            length = None
        offs = sum(is_off(rows, n) for n in range(index))
        start = min(seconds, default=row.second)
        found.append(Use(row.app, start, None if length is None else seconds, offs))
    for n in reversed(range(len(found) - 1)):
        found[n] = found[n]._replace(start=min(found[n].start, found[n + 1].start))
    return found


def merged(found, gap=MINUTE):
    launches = []
    for before, use in zip([None, *found], found, strict=False):
        same = before and (before.app, before.screen_offs) == (use.app, use.screen_offs)
        if not (same and use.start - before.end <= gap):
            launches.append(use)
        elif use.seconds is not None:
            launches[-1] = launches[-1]._replace(
                seconds=use.seconds.union(launches[-1].seconds or ())
            )
    return launches


def app_in_front(found):
    """By second. Of overlapping uses, the one that started last has it."""
    return {second: use.app for use in found for second in use.seconds or ()}
