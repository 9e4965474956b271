"""64-bit keys for ids and pairs of ids, which mean the same in every data set that uses those ids."""

import numpy as np
import pyarrow as pa

from edgewise.data.dataset import Dataset
from edgewise.data.storage import text_bytes
from edgewise.kernels.indexing import rows_of
from edgewise.kernels.keyed_random import mix


def text_keys(texts: pa.Array) -> np.ndarray:
    offsets, content = text_bytes(texts)
    places = np.arange(len(content)) - offsets[rows_of(offsets)]
    running = np.zeros(len(content) + 1, np.uint64)
    np.cumsum(mix((places * 256 + content).astype(np.uint64)), out=running[1:])
    return mix(running[offsets[1:]] - running[offsets[:-1]])


def pair_keys(dataset: Dataset) -> np.ndarray:
    """A key for each edge, the same in either direction."""
    ends = text_keys(dataset.node_names)[dataset.endpoints]
    return mix(mix(ends.min(axis=0)) ^ ends.max(axis=0))
