"""Which names are not launches, and what apps are renamed to."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from appusage_cli.core.base.errors import DataError
from appusage_cli.core.logs.reading.containers import File
from appusage_cli.core.logs.reading.failures import reading_errors
from appusage_cli.core.logs.reading.formats.csv_rows import split_rows
from appusage_cli.core.logs.reading.formats.header import DELIMITERS
from appusage_cli.core.logs.reading.formats.text import Text
from appusage_cli.core.logs.reading.presets import Layout
from appusage_cli.core.logs.reading.query import matches, sql_list
from appusage_cli.core.logs.reading.settings import Reading

# Whole names, in which `*` is any text. Real apps also begin with "Screen" or "Device".
NOT_LAUNCHES = (
    *(f"Screen {s}{lock}" for s in ("on", "off") for lock in ("", " (locked)", " (unlocked)")),
    "Device boot",
    "Device shutdown",
    "Notification history enabled",
    "Activity history enabled",
    "Notification posted (*)",
    *(
        f"Écran {state}{lock}"
        for state in ("allumé", "éteint")
        for lock in ("", " (verrouillé)", " (déverrouillé)")
    ),
    "Appareil allumé",
    "Appareil éteint",
    "Historique activé des notifications",
    "Notifications envoyées (*)",
)

SYSTEM = (
    *("android", "*.systemui", "*.launcher", "*.launcher2", "*.launcher3", "*.nexuslauncher"),
    *("com.miui.home", "com.sonyericsson.home", "com.sonymobile.home", "com.lge.launcher*"),
    *("Android System", "System UI", "System UI *", "Système Android", "Interface du système"),
    *("Home screen", "Launcher", "Launcher3", "Quickstep", "Trebuchet", "System launcher"),
    *("Pixel Launcher", "Nova Launcher", "OnePlus Launcher", "Microsoft Launcher", "POCO Launcher"),
    *("One UI Home", "Samsung Experience Home", "TouchWiz Home", "Huawei Home", "Xperia Home"),
    *("Accueil One UI", "Accueil Huawei", "Écran d'accueil*", "Lanceur d'applications*"),
    *("com.apple.springboard", "com.apple.SpringBoard", "com.apple.dock", "*loginwindow"),
    *("LockApp.exe", "LogonUI.exe", "ShellExperienceHost.exe", "StartMenuExperienceHost.exe"),
    *("SearchApp.exe", "SearchHost.exe", "SearchUI.exe", "gnome-shell", "plasmashell"),
)


@dataclass(frozen=True)
class Apps:
    reading: Reading

    def ignored(self, layout: Layout) -> tuple[str, ...]:
        listed = self._own_list
        if listed is None:
            listed = NOT_LAUNCHES if layout.ignore_list else ()
        return (*listed, *self.reading.ignore, *(SYSTEM if self.reading.exclude_system else ()))

    def is_ignored(self, layout: Layout) -> str:
        """SQL on `app`. Most names have no space, and most listed ones have: that test is cheap."""
        names = self.ignored(layout)
        unspaced = [name for name in names if " " not in name]
        return f"""case when contains(app, ' ') then {_matches_any(list(names))}
                        else {_matches_any(unspaced)} end"""

    def renamed(self, select: str) -> str:
        """The same rows with `--app-map` applied, perhaps in another order."""
        if not self._renamings:
            return select
        old, new = sql_list(self._renamings), sql_list(self._renamings.values())
        return f"""select events.* replace (coalesce(renaming.new, events.app) as app)
            from ({select}) as events
            left join (select unnest({old}) as old, unnest({new}) as new) as renaming
            on events.app = renaming.old"""

    @cached_property
    def _own_list(self) -> tuple[str, ...] | None:
        if not self.reading.ignore_list:
            return None
        names = map(str.strip, _lines(self.reading.ignore_list))
        return tuple(name for name in names if name and not name.startswith("# "))

    @cached_property
    def _renamings(self) -> dict[str, str]:
        path, renamings = self.reading.app_map, dict[str, str]()
        lines = _lines(path) if path else []
        delimiter = max(DELIMITERS, key=lambda mark: sum(mark in line for line in lines))
        for number, cells in split_rows(iter(lines), delimiter, padded=True):
            names = [name for cell in cells or () if (name := cell.strip())]
            if cells is not None and (not names or names[0].startswith("# ")):
                continue
            if len(names) != 2:
                raise DataError(f"{path}, line {number}: expected an app and its new name")
            for old in _forms(names[0]):
                if renamings.setdefault(old, names[1]) != names[1]:
                    raise DataError(f"{path}, line {number}: {old!r} already has another name")
        return renamings


def _lines(path: Path) -> list[str]:
    if not Path(path).is_file():
        raise DataError(f"{path}: no such file")
    with reading_errors(str(path)):
        lines = list(Text(File(str(path), Path(path)), None).lines())
        "".join(lines).encode()
    return lines


def _forms(name: str) -> set[str]:
    """macOS writes an accent as a character of its own."""
    return {name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}


def _matches_any(names: list[str]) -> str:
    forms = sorted(form for name in names for form in _forms(name))
    patterns = (re.sub(r"([^\w\s*\x80-\U0010ffff])", r"\\\1", f).replace("*", ".*") for f in forms)
    return matches("app", f"(?s){'|'.join(patterns)}") if forms else "false"
