"""The one pass over the events: a bit for each tick of each user's day, merged by OR.

Neither the order of the rows nor a duplicate can change a bit, and the state grows with users and
days, not with rows.
"""

from dataclasses import dataclass
from datetime import timedelta

from appusage_cli.core.events.schema import kept_column
from appusage_cli.core.util.clock import MICROSECOND
from appusage_cli.core.util.sql import identifier

ONE_DAY = timedelta(days=1)
WORD = 63
"""Ticks in a word: the bits of a BIGINT but for its sign."""


@dataclass(frozen=True)
class Marks:
    grain: timedelta
    """The length of a tick. It divides a day."""
    by: str | None
    exact: bool
    """The events hold no duplicates."""

    @property
    def keep(self) -> list[str]:
        """The user's columns that it reads."""
        return [self.by] if self.by and self.by.lower() != "app" else []

    @property
    def fit_one_word(self) -> bool:
        return ONE_DAY // self.grain <= WORD

    def select(self, events: str) -> str:
        """A row per `label` (the group), `user`, `day` and `word`, with its `bits` and with
        `least` and `most`, which bound its distinct events."""
        label = "null::varchar"
        if self.by:
            label = identifier(kept_column(self.by)) if self.keep else "app"
        tick = f'epoch_us("time"::time) // {self.grain // MICROSECOND}'
        word, bit = ("0", tick) if self.fit_one_word else (f"{tick} // {WORD}", f"{tick} % {WORD}")
        return f"""
            select *, {"most" if self.exact else "bit_count(bits)"} as least
            from (select {label}, "user", "time"::date, ({word})::integer,
                         bit_or(1::bigint << ({bit})), count(*)
                  from ({events}) group by all) marks(label, "user", day, word, bits, most)"""
