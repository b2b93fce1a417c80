"""Cutting and pairing tables that are sorted by user, without reading their other rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import pyarrow as pa


def first_row(rows: pa.Table, user: str) -> int:
    return bisect_left(rows["user"], user, key=_text)


def end_row(rows: pa.Table, user: str) -> int:
    return bisect_right(rows["user"], user, key=_text)


def in_groups(rows: pa.Table, size: int) -> Iterator[pa.Table]:
    """Pieces of about `size` rows that split no user."""
    while len(rows):
        end = end_row(rows, _text(rows["user"][min(size, len(rows)) - 1]))
        yield rows[:end]
        rows = rows[end:]


def side_by_side(*streams: Iterator[pa.Table]) -> Iterator[list[pa.Table | None]]:
    """Cut streams of whole users at the same users. None stands for a piece with no rows."""
    streams = tuple(filter(len, stream) for stream in streams)
    heads = [next(stream, None) for stream in streams]
    while any(heads):
        last_user = min(_text(head["user"][-1]) for head in heads if head)
        pieces: list[pa.Table | None] = [None] * len(heads)
        for side, head in enumerate(heads):
            if head and (end := end_row(head, last_user)):
                pieces[side], heads[side] = head[:end], head[end:] or next(streams[side], None)
        yield pieces


def _text(value: pa.Scalar) -> str:
    return value.as_py()
