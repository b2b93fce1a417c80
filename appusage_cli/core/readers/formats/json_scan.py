"""JSON Lines, read in place by DuckDB as long as it would change nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from appusage_cli.core.readers import limits
from appusage_cli.core.util.sql import Query, matches, sql_list

MOST_DOTS = 4
GIVE_UP = "error('a row needs a closer look')"
BRACKETS = "2 * strlen(json) - strlen(replace(json, '{', '')) - strlen(replace(json, '[', ''))"


@dataclass(frozen=True)
class JsonScan:
    def select(self, paths: str, columns: Sequence[str]) -> str:
        if any(column.count(".") > MOST_DOTS for column in columns):
            return f"select {GIVE_UP}"
        pointers = [pointer for column in columns for pointer in _pointers(column)]
        query = Query(
            f"""select file_index, null::bigint as line, json::varchar as json
                from read_ndjson_objects({paths}, compression = 'uncompressed',
                                         hive_partitioning = false)"""
        )
        query.add(
            found=f"""case when strlen(json) < {limits.LINE_LENGTH} and
                                {BRACKETS} <= {limits.JSON_DEPTH}
                then json_extract(json, {sql_list(pointers)})::varchar[] else {GIVE_UP} end"""
        )
        places = [[pointers.index(p) + 1 for p in _pointers(column)] for column in columns]
        query.add(
            **{
                f"v{n}": f"coalesce({', '.join(f'found[{place}]' for place in own)})"
                for n, own in enumerate(places)
            }
        )
        query.add(**{f"c{n}": _text(f"v{n}") for n in range(len(columns))})
        return query.sql


def _pointers(column: str) -> list[str]:
    """Each dot may be a part of a key or a step down."""
    keys = column.replace("~", "~0").replace("/", "~1").split(".")
    return [
        "".join(mark + key for mark, key in zip(("/", *marks), keys, strict=True))
        for marks in product("./", repeat=len(keys) - 1)
    ]


def _text(value: str) -> str:
    """DuckDB respells a number with a fraction: the id `1.10` would become `1.1`."""
    return f"""case when {value} is null or {value} = 'null' then null
        when prefix({value}, '"') then {value} ->> '$'
        when {matches(value, "-?[1-9][0-9]*|0|true|false")} then {value} else {GIVE_UP} end"""
