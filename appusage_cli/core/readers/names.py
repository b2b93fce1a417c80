"""What people call the columns of a log."""

import re
import unicodedata
from functools import lru_cache

Tiers = tuple[frozenset[str], ...]
"""Names from the surest to the least sure. Two columns in the same tier leave a doubt."""


def _tiers(*lines: str) -> Tiers:
    return tuple(frozenset(line.split()) for line in lines)


USER = _tiers(
    "user userid uid",
    "username participant participantid person personid subject subjectid customer customerid "
    "member memberid account accountid distinctid visitor visitorid player playerid userkey "
    "utilisateur benutzer nutzer usuario utente gebruiker",
    "device deviceid client clientid anonymousid userpseudoid email useremail",
)
APP = _tiers(
    "app application appname applicationname",
    "package packagename apppackage apppackagename appid applicationid bundle bundleid "
    "program programname process processname exe executable appli anwendung aplicacion",
    "event eventname",
    "eventtype action activity",
)
TIME = _tiers("time timestamp datetime ts")
DATE = _tiers("date day datum fecha jour")
ZONE = _tiers("timezone tz tzid timezoneid timezonename", "utcoffset", "zone")

TIME_LIKE = re.compile(
    r"time|date|stamp|epoch|start|begin|when|created|opened|launched|occurred|clock|^(ts|t|at|day)$"
    r"|(ed|en)(at|on)$|^ts(ms|us|ns|utc)$|(event|client|server|unix)ts$"
    r"|zeit|datum|heure|hora|fecha|jour|tijd"
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, accents, spaces or punctuation: `User ID` is `user_id`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def is_time_like(name: str) -> bool:
    return bool(TIME_LIKE.search(plain(name)))


def is_among(name: str, tiers: Tiers) -> bool:
    return any(plain(name) in tier for tier in tiers)


def surest(columns: list[str], tiers: Tiers) -> list[str]:
    """The columns in the first tier that has any."""
    for tier in tiers:
        if found := [column for column in columns if plain(column) in tier]:
            return found
    return []
