"""Examples as Parquet: one row per task, with arrays as nested fixed-size lists."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from data_gen.labels.base import Columns

# Parquet needs several times a row group's memory to write or read it.
GROUP_STEPS = 2_000_000


def encode(parts: Sequence[tuple[str, Columns]]) -> bytes:
    """Return the Parquet file for these collectors' examples."""
    table = pa.concat_tables(_table(*part) for part in parts)
    sink = pa.BufferOutputStream()
    rows = max(GROUP_STEPS // parts[0][1]["action"].shape[1], 1)
    pq.write_table(table, sink, rows, compression="zstd")
    return sink.getvalue().to_pybytes()


def to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """Unnest a column in one pass, which is thousands of times faster than by rows."""
    array = column.combine_chunks()
    shape = [len(column)]
    while pa.types.is_fixed_size_list(array.type):
        shape.append(array.type.list_size)
        array = array.flatten()
    if pa.types.is_large_binary(array.type):
        frames = array.cast(pa.binary(len(array[0].as_py())))
        return np.frombuffer(frames.buffers()[1], np.uint8).reshape(*shape, -1)
    return array.to_numpy(zero_copy_only=False).reshape(shape)


def from_numpy(values: np.ndarray) -> pa.Array:
    """Nest an array. A history's images become bytes, which Parquet reads far faster."""
    if values.dtype == np.uint8 and values.ndim == 5:
        frame = pa.binary(values[0, 0].size)
        sizes = values.shape[1:2]
        buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
        array = pa.Array.from_buffers(frame, len(values) * sizes[0], buffers)
        array = array.cast(pa.large_binary())
    else:
        array = pa.array(values.ravel())
        sizes = values.shape[1:]
    for size in reversed(sizes):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    return array


def _table(collector: str, columns: Columns) -> pa.Table:
    arrays = {name: from_numpy(values) for name, values in columns.items()}
    return pa.table({"collector": pa.repeat(collector, len(columns["action"])), **arrays})
