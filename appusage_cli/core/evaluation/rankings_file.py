"""Reading and checking the files of `--external`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from appusage_cli.core.base.csv_text import FORMULA_STARTS
from appusage_cli.core.base.errors import DataError
from appusage_cli.core.prediction.registry import METHODS

NEEDED = ["user", "launch", "rank", "app"]
SCHEMA = pa.schema(
    {"user": "string", "launch": "int64", "rank": "int64", "app": "string", "method": "string"}
)


def read_rankings(paths: Sequence[Path]) -> pa.Table:
    rows = pd.concat([_checked(path, _unguarded(_read(path))) for path in paths], ignore_index=True)
    for column in "rank", "app":
        if len(twice := rows[rows.duplicated(["method", "user", "launch", column])]):
            row = twice.iloc[0]
            raise DataError(
                f"the ranking of {row['method']!r} for launch {row['launch']} of user "
                f"{row['user']!r} holds the {column} {row[column]} twice"
            )
    return pa.Table.from_pandas(rows, SCHEMA, preserve_index=False).sort_by("user")


def _read(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path).fillna("").astype(str)
        with path.open(encoding="utf-8-sig") as file:
            separator = csv.Sniffer().sniff(file.readline(), ",;\t|").delimiter
        return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False)
    except (csv.Error, ValueError, pa.ArrowException) as error:
        raise DataError(f"{path} cannot be read as CSV or Parquet: {error}") from None


def _unguarded(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the mark that `--export-queries` puts before text that looks like a formula."""
    guarded = tuple(f"'{start}" for start in FORMULA_STARTS)
    return rows.apply(lambda texts: texts.mask(texts.str.startswith(guarded), texts.str[1:]))


def _checked(path: Path, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.rename(columns=lambda name: str(name).strip().lower())
    if missing := [name for name in NEEDED if name not in rows]:
        raise DataError(f"{path} has no column {missing[0]!r}; it needs {', '.join(NEEDED)}")
    rows = rows[(rows != "").any(axis=1)]
    if rows.empty:
        raise DataError(f"{path} holds no ranking")
    for column in "launch", "rank":
        numbers = pd.to_numeric(rows[column], errors="coerce")
        if len(bad := rows[~(numbers.between(1, 2**31) & (numbers % 1 == 0))]):
            raise DataError(
                f"{path}, row {bad.index[0] + 1}: {column} {bad[column].iloc[0]!r} "
                "is not a whole number from 1"
            )
        rows[column] = numbers.astype("int64")
    methods = rows["method"] if "method" in rows else pd.Series(path.stem, rows.index)
    rows["method"] = methods.mask(methods.isin(list(METHODS)), methods + " (external)")
    return rows[SCHEMA.names]
