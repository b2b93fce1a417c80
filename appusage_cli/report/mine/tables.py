"""`mine` for people: the thesis's Table I, and habits in words."""

from statistics import fmean

from appusage_cli.core.model.mine import MineResult
from appusage_cli.core.model.summary import habits
from appusage_cli.core.tables import Table
from appusage_cli.report.display import Display, count, number

MOST_USERS = 30
APPS_WITHOUT_HABITS = 10
HEADER = ["launches", "days", "active days", "apps", "daily apps", "periodic apps"]


def displays(result: MineResult) -> list[Display]:
    tables = [_statistics(result.statistics)]
    shown = result.shown or (result.busiest if len(result.statistics.rows) == 1 else None)
    if shown:
        table = habits(shown)
        tables += [_habits(user, table) for user in shown.launches.users]
    return tables


def _statistics(table: Table) -> Display:
    title = f"Usage of {count(len(table.rows), 'user')}"
    columns = [table.column(name) for name in list(table.columns)[1:]]
    mean = ["mean", *(number(fmean(column), 1) for column in columns)]
    if len(table.rows) <= MOST_USERS:
        rows = [[user, *map(_figure, figures)] for user, *figures in table.rows]
        return Display(title, ["user", *HEADER], rows + [mean] * (len(rows) > 1), "lrrrrrr")
    ordered = [sorted(column) for column in columns]
    places = {"least": 0, "median": len(table.rows) // 2, "most": -1}
    rows = [[name, *(_figure(column[at]) for column in ordered)] for name, at in places.items()]
    notes = ["--format csv gives a row per user, and --user ID shows one user's habits."]
    return Display(title, ["per user", *HEADER], [mean, *rows], "lrrrrrr", notes)


def _habits(user: str, table: Table) -> Display:
    own = [row[1:] for row in table.rows if row[0] == user]
    rows = [
        [app, number(launches), number(frequency, 1), habit or ""]
        for place, (app, launches, frequency, habit) in enumerate(own)
        if habit or place < APPS_WITHOUT_HABITS
    ]
    rest = len(own) - len(rows)
    notes = [f"Not shown: {count(rest, 'rarer app')} with no period."] if rest else []
    return Display(f"Habits of {user}", ["app", "launches", "a day", "habit"], rows, "lrrl", notes)


def _figure(value: float) -> str:
    return number(value, 1 if isinstance(value, float) else 0)
