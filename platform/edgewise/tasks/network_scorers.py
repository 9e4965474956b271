"""Trained networks as scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.data.dataset import Dataset
from edgewise.data.graph_store import GraphStore, Subgraph
from edgewise.models.decoders import LinkNetwork
from edgewise.tasks import labelled
from edgewise.tasks.contract import Scorer, TrainedModel
from edgewise.tasks.link import pairs
from edgewise.tasks.networks import align_vectors, open_store, restore

Opener = Callable[[Dataset], Scorer]
"""A model that is ready to score any data set."""
PAIRS_AT_ONCE = 2**17


class NodeScorer(Scorer):
    def __init__(self, network: Callable[[Subgraph], Tensor], store: GraphStore) -> None:
        self._all = network(store.whole).cpu().numpy()

    def outputs(self, items: np.ndarray, batch_size: int = 512) -> np.ndarray:
        return self._all[items]


class GraphScorer(Scorer):
    def __init__(self, network: Callable[[Subgraph], Tensor], store: GraphStore) -> None:
        self.network, self.store = network, store

    def outputs(self, items: np.ndarray, batch_size: int = 512) -> np.ndarray:
        batches = (self.store.members(items[start : start + batch_size]) for start in range(0, len(items), batch_size))
        return torch.cat([self.network(batch) for batch in batches]).cpu().numpy()


class PairScorer(Scorer):
    def __init__(self, network: LinkNetwork, store: GraphStore) -> None:
        self.network, self.store, self.ends = network, store, network.encode(store.whole)

    def outputs(self, items: np.ndarray, batch_size: int = 512) -> np.ndarray:
        chunks = np.split(items, range(PAIRS_AT_ONCE, items.shape[1], PAIRS_AT_ONCE), axis=1)
        inputs = (pairs.pair_input(self.network, self.store, chunk, None)[1] for chunk in chunks)
        return torch.cat([self.network.decoder(self.ends, chunk) for chunk in inputs]).cpu().numpy()[:, None]

    def against_all(self, sources: np.ndarray, targets: range) -> np.ndarray:
        return self.network.decoder.against_all(self.ends, sources, targets.start).cpu().numpy()


def network_opener(model: TrainedModel, device: torch.device) -> Opener:
    blueprint, kind = model.blueprint, model.blueprint.request.traits.kind
    network: Any = restore((pairs if kind == "link" else labelled).build_network(blueprint), model, device)
    scorer = {"node": NodeScorer, "graph": GraphScorer, "link": PairScorer}[kind]

    def open_on(dataset: Dataset) -> Scorer:
        align_vectors(network, model, dataset)
        return scorer(network, open_store(blueprint, dataset, network.encoder.depth, device))

    return open_on
