"""The headerless files of numbers that benchmarks ship."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from edgewise.data.dataset import Columns
from edgewise.data.sources.unpacking import read_bytes
from edgewise.errors import UserError


def read_numbers(path: Path, dtype: type[np.number] = np.int64) -> np.ndarray:
    """[rows, columns]. A blank cell is NaN, and so is a blank line, which is a one-column row without a value."""
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(read_bytes(path)),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24),
            pyarrow.csv.ParseOptions(ignore_empty_lines=issubclass(dtype, np.integer)),
        )
        columns = [column.cast(pa.from_numpy_dtype(dtype)) for column in table.columns]
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Cannot read {path}: {error}") from None
    if issubclass(dtype, np.integer) and any(column.null_count for column in columns):
        raise UserError(f"{path} has a blank cell where a whole number belongs.")
    return np.column_stack([column.to_numpy() for column in columns])


def label_columns(values: np.ndarray, names: Sequence[str] = ()) -> Columns:
    """`values` is [items, tasks]. `names` serve if there are as many."""
    if len(names) != values.shape[1]:
        names = ["label"] if values.shape[1] == 1 else [f"task_{index}" for index in range(values.shape[1])]
    return {name: pa.array(column, from_pandas=True) for name, column in zip(names, values.T, strict=True)}


@contextmanager
def files_must_agree(source: Path | str) -> Iterator[None]:
    """Arrays of the wrong length or range fail where they are combined; this names their source."""
    try:
        yield
    except (ValueError, IndexError, KeyError) as error:
        raise UserError(f"The arrays in {source} do not fit together: {error}.") from None
