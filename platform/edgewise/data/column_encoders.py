"""How one column becomes model input. Each encoder is fitted once, and saved with the model as JSON."""

from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from scipy import sparse

from edgewise.data.cell_values import is_filled, parse_numbers
from edgewise.data.dataset import positions_of
from edgewise.data.matrix_columns import Matrix, as_dense, is_matrix, matrix_of
from edgewise.errors import UserError
from edgewise.request.base import Schema

Scaling = Literal["none", "row", "standard"]
MOST_CATEGORIES = 5000
CODE_SIZES = {"atom": (119, 5, 12, 12, 10, 6, 6, 2, 2), "bond": (5, 6, 2)}
"""The featuriser's vocabularies, not the values seen, so that an element unseen in training still has a place."""


def _one_hot(codes: np.ndarray, width: int) -> Matrix:
    """A row for each row of `codes`; -1 marks nothing."""
    rows, fields = np.nonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, codes[rows, fields])), (len(codes), width))


class NumberEncoder(Schema):
    kind: Literal["number"] = "number"
    name: str
    mean: float
    scale: float
    marks_missing: bool

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def encode(self, column: pa.Array) -> Matrix:
        numbers = parse_numbers(column)
        if (wrong := np.flatnonzero(np.isnan(numbers) & is_filled(column))).size:
            raise UserError(f"The feature {self.name!r} held numbers in training, not {column[wrong[0]].as_py()!r}.")
        standard = np.nan_to_num((numbers - self.mean) / self.scale)
        return np.stack([standard, np.isnan(numbers)][: self.width], axis=1).astype(np.float32)


class CategoryEncoder(Schema):
    kind: Literal["category"] = "category"
    name: str
    values: list[str]

    @property
    def width(self) -> int:
        return len(self.values)

    def keys(self, column: pa.Array) -> np.ndarray:
        values = pa.array(self.values, pa.large_string())
        if pa.types.is_floating(column.type):
            # Newer data may hold only those categories that look like numbers, and so have been read as numbers.
            values = pa.array(parse_numbers(values))
        return positions_of(column, values)

    def encode(self, column: pa.Array) -> Matrix:
        return _one_hot(self.keys(column)[:, None], self.width)


class CodesEncoder(Schema):
    kind: Literal["codes"] = "codes"
    name: str
    sizes: tuple[int, ...]

    @property
    def width(self) -> int:
        return sum(self.sizes)

    def keys(self, column: pa.Array) -> np.ndarray:
        return np.ravel_multi_index(tuple(matrix_of(column).T), self.sizes)

    def encode(self, column: pa.Array) -> Matrix:
        return _one_hot(matrix_of(column) + np.cumsum((0, *self.sizes[:-1])), self.width)


class MatrixEncoder(Schema):
    kind: Literal["matrix"] = "matrix"
    name: str
    width: int
    scaling: Scaling
    means: list[float] = []
    scales: list[float] = []

    def encode(self, column: pa.Array) -> Matrix:
        if not is_matrix(column) or (matrix := matrix_of(column)).shape[1] != self.width:
            raise UserError(f"The model needs a feature matrix of {self.width} columns, and this data has another.")
        if self.scaling == "row":
            sums = abs(matrix).sum(axis=1)
            return sparse.diags_array(1 / np.where(sums > 0, sums, 1)) @ matrix
        if self.scaling == "none":
            return matrix
        if sparse.issparse(matrix) and not any(self.means):
            return matrix @ sparse.diags_array(1 / np.array(self.scales, np.float32))
        return ((as_dense(matrix) - np.array(self.means)) / np.array(self.scales)).astype(np.float32)


ColumnEncoder = Annotated[NumberEncoder | CategoryEncoder | CodesEncoder | MatrixEncoder, Field(discriminator="kind")]


def fit_column(name: str, column: pa.Array, scaling: Scaling) -> ColumnEncoder | None:
    """None for a column without a single value."""
    if pa.types.is_fixed_size_list(column.type) and pa.types.is_integer(column.type.value_type):
        return CodesEncoder(name=name, sizes=CODE_SIZES[name])
    if column.null_count == len(column):
        return None
    if is_matrix(column):
        return _fit_matrix(name, matrix_of(column), scaling)
    if pa.types.is_floating(column.type):
        numbers = column.drop_null().to_numpy()
        return NumberEncoder(
            name=name, mean=numbers.mean(), scale=numbers.std() or 1, marks_missing=column.null_count > 0
        )
    counted = pa.Table.from_struct_array(pc.value_counts(column.drop_null()))
    commonest = counted.sort_by([("counts", "descending"), ("values", "ascending")])["values"][:MOST_CATEGORIES]
    return CategoryEncoder(name=name, values=sorted(commonest.to_pylist()))


def _fit_matrix(name: str, matrix: Matrix, scaling: Scaling) -> MatrixEncoder:
    if scaling != "standard":
        return MatrixEncoder(name=name, width=matrix.shape[1], scaling=scaling)
    matrix = matrix.astype(np.float64)
    # Centring would fill a sparse matrix, so that is only scaled.
    means = np.zeros(matrix.shape[1]) if sparse.issparse(matrix) else matrix.mean(axis=0)
    scales = np.sqrt((matrix * matrix).mean(axis=0)) if sparse.issparse(matrix) else matrix.std(axis=0)
    scales[scales == 0] = 1
    return MatrixEncoder(
        name=name, width=matrix.shape[1], scaling=scaling, means=means.tolist(), scales=scales.tolist()
    )
