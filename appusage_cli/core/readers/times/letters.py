"""Zones written as letters, such as `PDT`."""

from datetime import datetime, timedelta

from appusage_cli.core.util.zones import zone_named

# Hours east of UTC.
SURE = {
    "hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5,
    "est": -5, "edt": -4, "nst": -3.5, "ndt": -2.5, "adt": -3, "brt": -3, "wet": 0, "west": 1,
    "cet": 1, "mez": 1, "wat": 1, "cest": 2, "mesz": 2, "eet": 2, "cat": 2, "sast": 2, "eest": 3,
    "eat": 3, "msk": 3, "idt": 3, "pkt": 5, "ict": 7, "wib": 7, "hkt": 8, "sgt": 8, "awst": 8,
    "jst": 9, "kst": 9, "acst": 9.5, "aest": 10, "acdt": 10.5, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip
AMBIGUOUS = {"cst": (-6, 8, -5), "ist": (5.5, 1, 2), "bst": (1, 6), "ast": (-4, 3)}
# Manila and Havana use these too, but as in email, they are American unless the zone says so.
RARER = {"pst": (8,), "cdt": (-4,)}
SEASONS = datetime(2025, 1, 15), datetime(2025, 7, 15)


def letter_offsets(tz: str | None) -> dict[str, int]:
    """Seconds east of UTC. Letters with several meanings get the one that fits `tz`."""
    hours: dict[str, float] = dict(SURE)
    if tz:
        used = {day.replace(tzinfo=zone_named(tz)).utcoffset() for day in SEASONS}
        for letters, meanings in (AMBIGUOUS | RARER).items():
            if fitting := [each for each in meanings if timedelta(hours=each) in used]:
                hours[letters] = fitting[0]
    return {letters: int(each * 3600) for letters, each in hours.items()}
