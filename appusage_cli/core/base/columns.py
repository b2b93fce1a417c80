"""Arrow columns made from their buffers. `pyarrow.array` would import pandas, half a second."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from appusage_cli.core.base.arrays import Bools, Ints, as_numpy, offsets

TIME = pa.timestamp("us")


def numbers(values: NDArray[Any], present: Bools | None = None) -> pa.Array:
    """Null where not `present`."""
    buffers = [_validity(present), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def booleans(values: Bools, present: Bools | None = None) -> pa.Array:
    return numbers(values.view(np.uint8), present).cast("bool")


def times(microseconds: Ints) -> pa.Array:
    return numbers(microseconds.astype(np.int64)).view(TIME)


def texts(values: Sequence[str | None], chosen: Ints | None = None) -> pa.Array:
    """The values, or those at the `chosen` indices."""
    encoded = [(value or "").encode() for value in values]
    bounds = offsets(np.array([len(text) for text in encoded], np.int64)).astype(np.int32)
    present = np.array([value is not None for value in values], bool)
    buffers = [_validity(present), pa.py_buffer(bounds), pa.py_buffer(b"".join(encoded))]
    column = pa.Array.from_buffers(pa.string(), len(values), buffers)
    return column if chosen is None else column.take(numbers(chosen))


def lists(sizes: Ints, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(numbers(offsets(sizes).astype(np.int32)), values)


def flat(column: pa.Array) -> tuple[Ints, NDArray[Any]]:
    """The sizes of a column's lists, and their numbers end to end."""
    bounds = as_numpy(column.offsets)
    return np.diff(bounds), plain(column.values[bounds[0] : bounds[-1]])


def plain(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Times as microseconds, and null fractions as NaN."""
    if column.null_count:
        return np.array(column.to_pylist(), float)
    return as_numpy(column.view(pa.int64()) if column.type == TIME else column)


def _validity(present: Bools | None) -> pa.Buffer | None:
    return None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
