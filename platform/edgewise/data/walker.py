"""Random walks over a data set's edges."""

import numpy as np

from edgewise.data.adjacency import Adjacency
from edgewise.data.dataset import Dataset
from edgewise.kernels.walks import random_walks
from edgewise.request.schema import AlgoConfig

_NOISE_PER_NODE = 16


class Walker:
    def __init__(self, dataset: Dataset, config: AlgoConfig) -> None:
        self.adjacency, self.config = Adjacency.outgoing(dataset), config
        weights = self.adjacency.weights
        self._cumulative_weights = np.empty(0) if weights is None else np.r_[0, np.cumsum(weights, dtype=np.float64)]

    def walks(self, walk_ids: np.ndarray, key: int) -> np.ndarray:
        """Walk `i` starts at node `i % node_count`, and is padded with -1 after a dead end."""
        graph, config = self.adjacency, self.config
        arrays = graph.offsets, graph.neighbours, self._cumulative_weights, walk_ids
        return random_walks(*arrays, config.walk_length, float(config.p), float(config.q), key)

    def noise(self) -> np.ndarray:
        """Nodes to draw negatives from, each repeated by its visits to the power 3/4, as in word2vec."""
        graph = self.adjacency
        visits = np.bincount(graph.neighbours, graph.weights, graph.node_count)
        shares = np.cumsum(visits**0.75)
        size = _NOISE_PER_NODE * graph.node_count
        return np.searchsorted(shares, (np.arange(size) + 0.5) / size * shares[-1]).astype(np.int32)
