"""The options that choose rows and rename apps, for files and for stores."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from appusage_cli.core.readers.name_files import forms_of, read_names, read_renamings
from appusage_cli.core.readers.presets import Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.where import condition_sql
from appusage_cli.core.util.sql import matches, sql_list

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
class AppRules:
    reading: Reading

    def ignored(self, preset: Preset) -> tuple[str, ...]:
        usual = NOT_LAUNCHES if preset.ignore_list else ()
        listed = usual if self._own_list is None else self._own_list
        return (*listed, *self.reading.ignore, *(SYSTEM if self.reading.exclude_system else ()))

    def is_ignored(self, preset: Preset) -> str:
        """SQL on `app`. Most names have no space, and most listed ones have: that test is cheap."""
        names = self.ignored(preset)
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
    def _own_list(self) -> list[str] | None:
        return read_names(self.reading.ignore_list) if self.reading.ignore_list else None

    @cached_property
    def _renamings(self) -> dict[str, str]:
        return read_renamings(self.reading.app_map) if self.reading.app_map else {}


def has_filters(reading: Reading) -> bool:
    chooses = reading.where or reading.ignore or reading.ignore_list or reading.exclude_system
    return bool(chooses or reading.app_map)


def filter_events(select: str, reading: Reading, column_for: Callable[[str], str]) -> str:
    """Apply the filters to stored events. `column_for` resolves the names in `--where`."""
    if not has_filters(reading):
        return select
    apps, condition = AppRules(reading), condition_sql(reading.condition, column_for)
    wanted = f"({apps.is_ignored(Preset('store'))}) is not true and {condition}"
    return apps.renamed(f"from ({select}) where {wanted}")


def _matches_any(names: list[str]) -> str:
    forms = sorted(form for name in names for form in forms_of(name))
    patterns = (re.sub(r"[][(){}.+?^$|\\]", r"\\\g<0>", f).replace("*", ".*") for f in forms)
    return matches("app", f"(?s){'|'.join(patterns)}") if forms else "false"
