"""Link prediction: the task and its training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from edgewise.data.adjacency import Adjacency
from edgewise.data.dataset import Dataset, Part
from edgewise.data.features import has_sparse_features
from edgewise.data.graph_store import ALL_NEIGHBOURS, GraphStore, Subgraph
from edgewise.data.item_keys import pair_keys
from edgewise.data.link_splits import SELECTION, hide_test_links, labelled_pairs, split_links, training_graph
from edgewise.data.splits import PARTS, Split
from edgewise.kernels.keyed_random import permutation, random_key
from edgewise.kernels.sampling import sample_non_entries
from edgewise.models.heads import LinkNetwork
from edgewise.request.parsing import Settings
from edgewise.request.schema import Request
from edgewise.tasks.contract import (
    Assignment,
    Blueprint,
    GradientObjective,
    Objective,
    Shard,
    Task,
    TrainedModel,
    global_batches,
)
from edgewise.tasks.link_answers import LINK_METRICS, LinkAnswerer, build_network, link_metrics
from edgewise.tasks.metrics import most_accurate_cut, require_metric, sigmoid
from edgewise.tasks.networks import network_blueprint, open_store, require_single_graph, sampling_recipe


@dataclass(frozen=True)
class LinkBatch:
    graph: Subgraph
    pairs: np.ndarray
    """Rows of the encoder's output, [2, count]."""
    labels: Tensor
    weight: float


class LinkObjective(GradientObjective):
    network: LinkNetwork

    def __init__(self, assignment: Assignment, device: torch.device) -> None:
        super().__init__()
        self.config, self.device = assignment.request.train_config, device
        graph = training_graph(assignment.dataset, assignment.split)
        self.network = build_network(assignment.blueprint)
        self.store = open_store(assignment.blueprint, graph, device)
        self.edges = graph.endpoints
        self.pair_of_edge = np.unique(pair_keys(graph), return_inverse=True)[1]
        # Training edges only: sparing the held-out ones would tell the model where they are.
        self.linked = Adjacency.outgoing(graph) if graph.edges.directed else self.store.adjacency
        self.val_pairs, self.val_labels = labelled_pairs(assignment.dataset, assignment.split, Part.VAL, SELECTION)
        self._validation_input: tuple[Subgraph, np.ndarray] | None = None

    def steps(self, epoch: int, shard: Shard) -> Iterator[Callable[[], LinkBatch]]:
        seed, store, targets = self.config.seed, self.store, np.arange(self.edges.shape[1])
        if self.config.edge_mask:
            # A target that also carries messages is easy to spot, which a held-out edge never is.
            order = permutation(random_key(seed, "mask", epoch), self.pair_of_edge.max() + 1)
            hidden = order[self.pair_of_edge] < max(1, self.config.edge_mask * len(order))
            store, targets = store.without_edges(hidden), targets[hidden]
        for step, edges in enumerate(global_batches(targets, self.config, epoch)):
            yield partial(self._batch, store, edges, shard, random_key(seed, "links", epoch, step))

    def _batch(self, store: GraphStore, everyones: np.ndarray, shard: Shard, key: int) -> LinkBatch:
        edges, weight = shard.never_empty(everyones)
        negatives = sample_non_entries(
            self.linked.offsets, self.linked.neighbours, edges, self.linked.node_count, 0, key
        )
        pairs = np.hstack([self.edges[:, edges], negatives[:, negatives[0] >= 0]])
        labels = (torch.arange(pairs.shape[1], device=self.device) < len(edges)).float()
        return LinkBatch(*self._input(store, pairs, self.config.fanout, key), labels, weight / (2 * len(everyones)))

    def _input(
        self, store: GraphStore, pairs: np.ndarray, fanout: tuple[int, ...] | None, key: int
    ) -> tuple[Subgraph, np.ndarray]:
        if fanout is None:
            return store.whole, pairs
        nodes, rows = np.unique(pairs, return_inverse=True)
        return store.around(nodes, fanout, key), rows.reshape(pairs.shape)

    def _logits(self, graph: Subgraph, pairs: np.ndarray) -> Tensor:
        return self.network.decode(self.network.encoder(graph), pairs)

    def forward(self, batch: LinkBatch) -> Tensor:
        logits = self._logits(batch.graph, batch.pairs)
        return binary_cross_entropy_with_logits(logits, batch.labels, reduction="sum") * batch.weight

    def validation_outputs(self, shard: Shard) -> np.ndarray:
        if not (pairs := shard.of(self.val_pairs)).size:
            return np.empty(0, np.float32)
        if self._validation_input is None:
            self._validation_input = self._input(self.store, pairs, self.config.fanout and (ALL_NEIGHBOURS,), 0)
        return self._logits(*self._validation_input).cpu().numpy()

    def validation_metrics(self, outputs: np.ndarray) -> dict[str, float]:
        return link_metrics(outputs, self.val_labels)


class LinkTask(Task):
    answerer = LinkAnswerer

    def split(self, dataset: Dataset, request: Request) -> Split:
        require_single_graph(dataset, request)
        return split_links(dataset, request.train_config.split)

    def hide_test(self, dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
        return hide_test_links(dataset, split)

    def item_keys(self, dataset: Dataset, split: Split) -> dict[Part, np.ndarray]:
        keys = pair_keys(dataset)
        return {part: keys[split.parts == part] for part in PARTS.values()}

    def recipe(self, dataset: Dataset, split: Split, request: Request) -> Settings:
        recipe: Settings = {
            "train_config.epochs": 300,
            "train_config.early_stop_patience": 50,
            "train_config.metric": "auc",
            "train_config.edge_mask": 0.3,
            "algo_config.hidden_dim": 128,
            "algo_config.dropout": 0.2,
        }
        if has_sparse_features(dataset):
            # Words already say which nodes are alike, and more layers only blur that.
            recipe |= {"train_config.lr": 0.002, "algo_config.num_layers": 1, "algo_config.hidden_dim": 256}
        elif not dataset.nodes.features:
            recipe["algo_config.node_embedding_dim"] = 64
        return recipe | sampling_recipe(request, batch_size=4096)

    def blueprint(self, dataset: Dataset, split: Split, request: Request, notes: list[str]) -> Blueprint:
        require_metric(request.train_config.metric or "", LINK_METRICS)
        return network_blueprint(training_graph(dataset, split), request)

    def objective(self, assignment: Assignment, device: torch.device) -> Objective:
        return LinkObjective(assignment, device)

    def finish(self, assignment: Assignment, weights: dict[str, Tensor], validation: np.ndarray | None) -> TrainedModel:
        assert validation is not None
        _, labels = labelled_pairs(assignment.dataset, assignment.split, Part.VAL, SELECTION)
        blueprint = assignment.blueprint.model_copy(
            update={"threshold": most_accurate_cut(sigmoid(validation), labels)}
        )
        return replace(super().finish(assignment, weights, validation), blueprint=blueprint)
