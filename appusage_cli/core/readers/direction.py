"""Which files run newest first, so that their ties happened in reverse."""

from appusage_cli.core.database import Database
from appusage_cli.core.events.schema import INSTANT
from appusage_cli.core.readers.staging import Stage

SAMPLE_ROWS = 200_000
"""Of a file much longer than this, some users' rows are enough, if they leave no doubt."""
TELLING_STEPS = 1_000
TELLING_SHARE = 0.9


def newest_first(database: Database, stage: Stage, sizes: dict[int, int]) -> list[int]:
    direction = stage.batch.recipe.layout.direction
    if direction in ("newest first", "oldest first"):
        return list(sizes) if direction == "newest first" else []
    rows = f"""select source, "user", ordinal, {INSTANT} as instant
               from ({stage.rows}) where cause is null and "time" is not null"""
    if direction == "by ends":
        ends = f"""select source from ({rows}) group by source
                   having arg_min(instant, ordinal) >= arg_max(instant, ordinal)"""
        return [source for (source,) in database.connection.sql(ends).fetchall()]
    steps = _sampled_steps(database, rows, sizes)
    if doubtful := [source for source in sizes if source not in steps]:
        steps |= _steps(database, f"from ({rows}) where source in {doubtful}")
    return [source for source, (back, forward) in steps.items() if back > forward]


def _sampled_steps(
    database: Database, rows: str, sizes: dict[int, int]
) -> dict[int, tuple[int, int]]:
    one_in = sum(sizes.values()) // SAMPLE_ROWS
    if one_in < 2:
        return {}
    steps = _steps(database, f'from ({rows}) where hash("user") % {min(one_in, 32)} = 0')
    return {
        source: counts
        for source, counts in steps.items()
        if max(counts) >= max(TELLING_STEPS, TELLING_SHARE * sum(counts))
    }


def _steps(database: Database, rows: str) -> dict[int, tuple[int, int]]:
    """Per source, how often a user's next row goes back in time, and how often forward."""
    counts = database.connection.sql(
        f"""select source, count(*) filter (step < 0), count(*) filter (step > 0) from (
                select source, instant - lag(instant) over own as step from ({rows})
                window own as (partition by source, "user" order by ordinal)
            ) group by source"""
    ).fetchall()
    return {source: (back, forward) for source, back, forward in counts}
