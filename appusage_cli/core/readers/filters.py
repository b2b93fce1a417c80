"""The options that choose rows and rename apps, for files and for stores."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from appusage_cli.core.events.schema import CLOSE, PAIRED_ENDS
from appusage_cli.core.readers.ids import may_have_space
from appusage_cli.core.readers.name_files import AppMap, forms_of, read_app_map, read_names
from appusage_cli.core.readers.presets import NOT_LAUNCHES, Preset
from appusage_cli.core.readers.settings import Reading
from appusage_cli.core.readers.where import condition_sql
from appusage_cli.core.util.sql import Query, literal, matches, sql_list

# Whole names, in which `*` is any text. First home screens and system UI:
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
    # Installers and permission dialogs:
    *("*.packageinstaller", "Package installer", "Package Installer", "Paketinstallation"),
    *("Programme d'installation d* kit", "Programme d'installation de paquet*", "msiexec.exe"),
    *("com.apple.installer", "*.permissioncontroller", "Permission controller", "consent.exe"),
    *("Permission Controller", "Gestionnaire d'autorisations", "*SecurityAgent"),
    *("com.android.intentresolver", "com.android.vpndialogs", "*UserNotificationCenter"),
    # Services, which come to the front without being opened:
    *("com.google.android.gms", "com.google.android.gsf", "com.google.android.ext.services"),
    *("com.android.providers.*", "com.android.server.*", "com.android.phone", "*.setupwizard"),
    *("*.inputmethod.*", "com.samsung.android.honeyboard", "com.touchtype.swiftkey", "Gboard"),
    *("Google Play services", "Google Play Services", "Services Google Play", "Phone Services"),
    *("Services téléphoniques", "Settings Suggestions", "Samsung Experience Service"),
    *("svchost.exe", "dwm.exe", "RuntimeBroker.exe", "TextInputHost.exe", "*ScreenSaverEngine"),
)


@dataclass(frozen=True)
class AppRules:
    reading: Reading

    def ignore_list(self, preset: Preset) -> tuple[str, ...]:
        if self._own_list is not None:
            return self._own_list
        return tuple(NOT_LAUNCHES) if preset.ignore_list else ()

    @property
    def excluded(self) -> tuple[str, ...]:
        """The apps that options leave out."""
        system = SYSTEM if self.reading.exclude_system else ()
        return (*(self._own_list or ()), *self.reading.ignore, *system)

    def kind_by_name(self, preset: Preset, name: str) -> str:
        """SQL for the `row_kind` of a name on the ignore list, such as `Screen off`.

        Each of them has a space.
        """
        known = [pattern for pattern in NOT_LAUNCHES if pattern in self.ignore_list(preset)]
        if not known:
            return "null"
        cases = (f"when {_matches(name, [each])} then '{NOT_LAUNCHES[each]}'" for each in known)
        return f"case when {_matches(name, known)} then case {' '.join(cases)} end end"

    def add_choice(
        self,
        query: Query,
        column_for: Callable[[str], str],
        app: str = "app",
        row_kind: str = "row_kind",
        has_end: str = f"coalesce(use_end in {PAIRED_ENDS}, false)",
        kind_columns: Collection[str] = (),
    ) -> None:
        """Add whether a row is `left_out`, and whether it is a launch that only `leaves` an app.

        A row with no app, such as a screen-off, belongs to the uses of every app, so no test of the
        app removes it; nor does a test of the `kind_columns` remove any context row. A launch that
        `has_end` also ends the use before it. If it is not wanted, it stays as a closing row.
        """

        def condition(*unknown: str) -> str:
            return condition_sql(
                self.reading.condition,
                lambda n: None if column_for(n) in unknown else column_for(n),
            )

        fails = f"{condition()} is not true"
        if kind_columns:
            fails = f"if({row_kind} is null, {fails}, {condition(*kind_columns)} is false)"
        query.add(
            unwanted=f"({matches_any(app, self.excluded)}) is true or {fails}",
            out_of_scope=f"{condition(app, *kind_columns)} is false",
        )
        query.add(leaves=f"{row_kind} is null and {has_end} and unwanted and not out_of_scope")
        is_appless = f"leaves or ({row_kind} is not null and {app} is null)"
        left_out = f"out_of_scope or (unwanted and not ({is_appless}))"
        query.add(left_out=left_out if self.reading.where or self.excluded else "false")

    def renamed(self, select: str) -> str:
        """The same rows with `--app-map` applied, perhaps in another order."""
        return rename_apps(select, self._map) if self._map else select

    @cached_property
    def _own_list(self) -> tuple[str, ...] | None:
        return tuple(read_names(self.reading.ignore_list)) if self.reading.ignore_list else None

    @cached_property
    def _map(self) -> AppMap | None:
        return read_app_map(self.reading.app_map) if self.reading.app_map else None


def rename_apps(select: str, app_map: AppMap) -> str:
    if not app_map.names:
        return select
    old, new = sql_list(app_map.names), sql_list(app_map.names.values())
    renaming = f"select unnest({old}) as old, unnest({new}) as new"
    if patterns := app_map.patterns.items():
        # Apps are few and rows are many.
        cases = " ".join(f"when {_matches('app', [p])} then {literal(n)}" for p, n in patterns)
        renaming = f"""select app as old, coalesce(new, case {cases} end) as new
            from (select distinct app from ({select})) left join ({renaming}) on app = old"""
    return f"""select events.* replace (
            coalesce(renaming.new, app) as app,
            coalesce(source_app, if(renaming.new <> app, app, null)) as source_app)
        from ({select}) as events left join ({renaming}) as renaming on app = renaming.old"""


def has_filters(reading: Reading) -> bool:
    chooses = reading.where or reading.ignore or reading.ignore_list or reading.exclude_system
    return bool(chooses or reading.app_map)


def filter_events(select: str, reading: Reading, column_for: Callable[[str], str]) -> str:
    """Apply the filters to stored rows. `column_for` resolves the names in `--where`."""
    if not has_filters(reading):
        return select
    apps, query = AppRules(reading), Query(select)
    apps.add_choice(query, column_for)
    cleared = (f"if(leaves, null, {name}) as {name}" for name in ("app", "source_app", "use_end"))
    return apps.renamed(
        f"""select * exclude (unwanted, out_of_scope, leaves, left_out)
                     replace (if(leaves, '{CLOSE}', row_kind) as row_kind, {", ".join(cleared)})
            from ({query.sql}) where not left_out"""
    )


def matches_any(text: str, names: Iterable[str]) -> str:
    """SQL for whole names, in which `*` is any text.

    Most apps have no space, and most listed names have: that test is cheap.
    """
    forms = sorted(form for name in names for form in forms_of(name))
    spaced, unspaced = _matches(text, forms), _matches(text, [f for f in forms if " " not in f])
    return spaced if spaced == unspaced else f"if({may_have_space(text)}, {spaced}, {unspaced})"


def _matches(text: str, names: list[str]) -> str:
    patterns = (re.sub(r"[][(){}.+?^$|\\]", r"\\\g<0>", n).replace("*", ".*") for n in names)
    pattern = "|".join(patterns).replace(" ", r"\pZ")
    return matches(text, f"(?s){pattern}") if names else "false"
