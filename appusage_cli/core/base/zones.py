"""Zones as users and stores name them."""

from datetime import time, tzinfo
from zoneinfo import ZoneInfo


def zone_named(name: str) -> tzinfo | None:
    """An IANA name or an offset such as `+05:30`, which has been checked already."""
    return time.fromisoformat(f"00:00{name}").tzinfo if name[0] in "+-" else ZoneInfo(name)
