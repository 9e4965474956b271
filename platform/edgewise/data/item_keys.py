"""64-bit keys for ids and pairs of ids, which mean the same in every data set that uses those ids."""

import numpy as np
import pyarrow as pa

from edgewise.data.dataset import Dataset
from edgewise.data.matrix_columns import is_matrix, matrix_of
from edgewise.data.storage import text_bytes
from edgewise.kernels.indexing import rows_of
from edgewise.kernels.keyed_random import draws, mix

_REFINEMENTS = 3


def text_keys(texts: pa.Array) -> np.ndarray:
    offsets, content = text_bytes(texts)
    places = np.arange(len(content)) - offsets[rows_of(offsets)]
    running = np.zeros(len(content) + 1, np.uint64)
    np.cumsum(mix((places * 256 + content).astype(np.uint64)), out=running[1:])
    return mix(running[offsets[1:]] - running[offsets[:-1]])


def graph_keys(dataset: Dataset) -> np.ndarray:
    """A key for each member graph, from its shape and features: two spellings of one molecule get the same."""
    assert dataset.graphs is not None
    keys = np.zeros(dataset.node_count, np.uint64)
    for column in dataset.nodes.features.values():
        keys = mix(keys ^ (_row_keys(column) if is_matrix(column) else text_keys(column.cast(pa.large_string()))))
    sources, targets = dataset.endpoints
    for _ in range(_REFINEMENTS):
        heard = np.zeros_like(keys)
        np.add.at(heard, sources, keys[targets])
        np.add.at(heard, targets, keys[sources])
        keys = mix(mix(keys) ^ heard)
    return mix(np.add.reduceat(keys, dataset.graphs.node_offsets[:-1]))


def _row_keys(column: pa.Array) -> np.ndarray:
    matrix = matrix_of(column)
    # Whole weights keep the sum exact, and so the same on every machine, for codes and counts.
    return (matrix @ (draws(0, np.arange(matrix.shape[1])) >> np.uint64(40)).astype(np.float64)).view(np.uint64)


def pair_keys(dataset: Dataset, pairs: np.ndarray | None = None) -> np.ndarray:
    """A key for each edge, or for each of these pairs of nodes, that is the same in either direction."""
    ends = text_keys(dataset.node_names)[dataset.endpoints if pairs is None else pairs]
    return mix(mix(ends.min(axis=0)) ^ ends.max(axis=0))
