"""The encoding of some bytes, which is chardet's to tell."""

import re

from appusage_cli.core.util.feedback import note

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CODE_PAGES = [*(f"cp{page}" for page in range(1250, 1257)), "cp932", "cp949", "gb18030"]
# chardet expects one language, so a mix of Western names looks as much like Czech or Greek to it.
# The Turkish page has the same Western letters.
ODDS: dict[str | None, int] = {"Windows-1252": 2, "Windows-1254": 2}


def is_ascii(data: bytes) -> bool:
    return data.isascii() and b"\0" not in data


def encoding_of(data: bytes, name: str, fix: str = "pass --encoding") -> str:
    if is_ascii(data):
        return "ascii"
    if _is_mostly_utf8(data):
        return "utf-8"
    import chardet

    # Ids and times say nothing of a language, and would drown the few words that do.
    words = [word for word in dict.fromkeys(re.split(rb'[\s,;"]', data)) if not word.isascii()]
    sample = data if b"\0" in data else b" ".join([*words, b""])
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=UNICODE + CODE_PAGES
    )
    best = max(found, key=lambda guess: guess["confidence"] * ODDS.get(guess["encoding"], 1))
    encoding = (best["encoding"] or "utf-8").lower()
    if not encoding.startswith("utf"):
        shown = ", ".join(word.decode(encoding, "replace")[:30] for word in words[:3])
        note(f"{name} was read as {encoding}; if {shown} looks wrong, {fix}")
    return encoding


def _is_mostly_utf8(data: bytes) -> bool:
    """chardet rules UTF-8 out at one bad byte, which would garble every name to save one row."""
    sound = len(data.decode(errors="ignore").encode())
    return sound - len(data.decode("ascii", "ignore")) > len(data) - sound
