"""From a data set's columns to the matrices that a network reads. Labels are never looked at."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from edgewise.data.column_encoders import CategoryEncoder, CodesEncoder, ColumnEncoder, Scaling, fit_column
from edgewise.data.dataset import Columns, Dataset
from edgewise.data.matrix_columns import Matrix, as_dense, is_mostly_zero
from edgewise.errors import UserError, listing
from edgewise.request.base import Schema

DEGREE_FEATURES = 4


@dataclass(frozen=True)
class Features:
    matrix: Matrix
    rows: np.ndarray | None = None
    """Each item's row of `matrix`, when that holds only distinct rows: a million atoms have a few hundred."""

    def expanded(self) -> Matrix:
        return self.matrix if self.rows is None else self.matrix[self.rows]


@dataclass(frozen=True)
class InputShape:
    node_width: int
    edge_width: int = 0
    coded_nodes: bool = False
    """Whether node features come as distinct rows and an index."""


class Preprocessing(Schema):
    nodes: list[ColumnEncoder]
    edges: list[ColumnEncoder]
    largest_degree: int
    """Scales the degree features that stand in when nodes have no others."""

    @classmethod
    def fit(cls, dataset: Dataset, scaling: Scaling, with_edges: bool) -> Self:
        def fit_all(columns: Columns) -> list[ColumnEncoder]:
            return [encoder for name, column in columns.items() if (encoder := fit_column(name, column, scaling))]

        return cls(
            nodes=fit_all(dataset.nodes.features),
            edges=fit_all(dataset.edges.features) if with_edges else [],
            largest_degree=int(_degrees(dataset).max(initial=1)),
        )

    @property
    def shape(self) -> InputShape:
        return InputShape(
            sum(encoder.width for encoder in self.nodes) or DEGREE_FEATURES,
            sum(encoder.width for encoder in self.edges),
            len(self.nodes) == 1 and isinstance(self.nodes[0], CodesEncoder | CategoryEncoder),
        )

    @property
    def reads_molecules(self) -> bool:
        return [type(encoder) for encoder in self.nodes] == [CodesEncoder]

    def node_features(self, dataset: Dataset) -> Features:
        if self.nodes:
            return _encode(self.nodes, dataset.nodes.features)
        # On a log scale, or one hub would press every other node towards zero.
        scaled = np.minimum(np.log1p(_degrees(dataset)) / np.log1p(self.largest_degree), 1)
        return Features(np.column_stack([scaled, np.ones(len(scaled))]).astype(np.float32))

    def edge_features(self, dataset: Dataset) -> Features | None:
        return _encode(self.edges, dataset.edges.features) if self.edges else None


def has_sparse_features(dataset: Dataset) -> bool:
    """A bag of words or the like."""
    return any(pa.types.is_struct(column.type) for column in dataset.nodes.features.values())


def _degrees(dataset: Dataset) -> np.ndarray:
    """In, out and total, [nodes, 3]."""
    outgoing, incoming = (np.bincount(ends, minlength=dataset.node_count) for ends in dataset.endpoints)
    total = incoming + outgoing
    return np.column_stack([incoming, outgoing, total] if dataset.edges.directed else [total] * 3)


def _encode(encoders: list[ColumnEncoder], columns: Columns) -> Features:
    if missing := [encoder.name for encoder in encoders if encoder.name not in columns]:
        raise UserError(f"The model needs the features {listing(missing)}, which this data lacks.")
    if len(encoders) == 1 and isinstance(only := encoders[0], CodesEncoder | CategoryEncoder):
        column = columns[only.name]
        _, firsts, rows = np.unique(only.keys(column), return_index=True, return_inverse=True)
        return Features(only.encode(column.take(firsts)), rows.astype(np.int32))
    blocks = [encoder.encode(columns[encoder.name]) for encoder in encoders]
    if not any(map(sparse.issparse, blocks)):
        return Features(blocks[0] if len(blocks) == 1 else np.hstack(blocks))
    matrix = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return Features(matrix if is_mostly_zero(matrix) else as_dense(matrix))
