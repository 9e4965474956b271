"""Node classification and regression."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from edgewise.data.dataset import Dataset, Part, positions_of
from edgewise.data.features import has_sparse_features
from edgewise.data.graph_store import Subgraph
from edgewise.data.item_keys import pair_keys, text_keys
from edgewise.data.splits import PARTS, Split, capped, split_items
from edgewise.errors import UserError, listing
from edgewise.request.parsing import Settings
from edgewise.request.queries import InferConfig, NodeQuery
from edgewise.request.schema import Request
from edgewise.tasks.answering import NodeIndex, rows_or_errors, split_rows, unknown_node
from edgewise.tasks.contract import Answer, Assignment, Objective, Row
from edgewise.tasks.labelled import LabelledObjective, LabelledTask
from edgewise.tasks.labelled_answers import LabelledAnswerer
from edgewise.tasks.networks import require_single_graph, sampling_recipe

SAMPLE_ROWS = 10
FEW_LABELS = 1000
"""With fewer training nodes than this, a bag of words is soon learned by heart."""


class NodeObjective(LabelledObjective):
    level = "nodes"

    def training_input(self, rows: np.ndarray, key: int) -> tuple[Subgraph, Tensor | None]:
        if self.config.fanout is None:
            return self.store.whole, torch.from_numpy(rows).to(self.device)
        return self.store.around(rows, self.config.fanout, key), None

    def validation_inputs(self, rows: np.ndarray) -> list[tuple[Subgraph, Tensor | None]]:
        return [self.training_input(rows, 0) if self.config.fanout is None else (self.store.around(rows), None)]


class NodeAnswerer(LabelledAnswerer):
    level = "nodes"

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.dataset.node_names, self.dataset.is_bipartite)

    @cached_property
    def _all_outputs(self) -> np.ndarray:
        return self.network(self.store_of(self.dataset).whole).cpu().numpy()

    def outputs(self, rows: np.ndarray, config: InferConfig) -> np.ndarray:
        return self._all_outputs[rows]

    def warm_up(self) -> None:
        self.answer(NodeQuery(nodes=self._index.names(np.arange(1))), InferConfig())

    def answer(self, query: NodeQuery, config: InferConfig) -> Answer:
        extra, side = {}, self._index.checked_side(query.side)
        if query.nodes is not None:
            nodes = self._index.find(query.nodes, side)
        elif query.split is not None:
            nodes = split_rows(self.split, query.split)
        else:
            nodes = np.arange(min(config.limit or SAMPLE_ROWS, self.dataset.node_count))
            extra = {"node_count": self.dataset.node_count, "splits": self._summary(config)}

        def rows(page: slice) -> list[Row]:
            identities = self._index.identities(nodes[page], query.nodes and query.nodes[page], side)
            known = nodes[page] >= 0
            answers = self.predictions(nodes[page][known], config)
            return rows_or_errors(identities, known, answers, lambda at: unknown_node(identities[at]["node"]))

        is_sample = query.nodes is None and query.split is None
        return Answer(len(nodes), rows, None if is_sample else self.evaluation(nodes[nodes >= 0], config), extra)

    def _summary(self, config: InferConfig) -> Row:
        parts = {name: self.split.rows(part) for name, part in PARTS.items()} if self.split else {}
        scored = {name: self.evaluation(rows, config) for name, rows in parts.items()}
        return {name: {"count": len(parts[name])} | (found.metrics if found else {}) for name, found in scored.items()}


class NodeTask(LabelledTask):
    level = "nodes"
    answerer = NodeAnswerer

    def split(self, dataset: Dataset, request: Request) -> Split:
        require_single_graph(dataset, request)
        self.require_labels(dataset, request)
        config = request.train_config.split
        if config.method == "scaffold":
            raise UserError("train_config.split.method=scaffold is for molecules. Nodes are split at random.")
        keys = text_keys(dataset.node_names)
        split = split_items(dataset.nodes, config, "random", lambda: keys, eligible=_targets(dataset, request))
        return replace(split, parts=capped(split.parts, request.data.sample, config.seed, lambda: keys))

    def hide_test(self, dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
        hidden = ~np.isin(split.parts, (Part.TRAIN, Part.VAL))
        shown = pa.array(np.arange(len(hidden)), mask=hidden)
        labels = {f"label:{name}": column.take(shown) for name, column in dataset.nodes.labels.items()}
        visible = dataset.with_nodes(dataset.nodes.with_columns(labels)).without("part:")
        return visible, Split(np.where(hidden, np.int8(Part.NONE), split.parts), split.method)

    def item_keys(self, dataset: Dataset, split: Split) -> dict[Part, np.ndarray]:
        keys = text_keys(dataset.node_names)
        labels = {part: keys[split.parts == part] for part in PARTS.values()}
        return labels | {Part.TRAIN: np.concatenate([labels[Part.TRAIN], pair_keys(dataset)])}

    def recipe(self, dataset: Dataset, split: Split, request: Request) -> Settings:
        recipe: Settings = {"train_config.epochs": 300, "train_config.early_stop_patience": 100}
        is_sparse, is_featureless = has_sparse_features(dataset), not dataset.nodes.features
        dropout = 0.1 if request.traits.labels == "numbers" else 0.5
        if is_sparse and len(split.rows(Part.TRAIN)) < FEW_LABELS:
            dropout = 0.8
            recipe |= {"train_config.weight_decay": 5e-4, "algo_config.feature_scaling": "row"}
            if not request.init_from and not request.algo_config.model_fields_set & {
                "embedding_dim",
                "final_activation",
            }:
                recipe["algo_config.head"] = "none"
        if is_featureless:
            recipe |= {"algo_config.node_embedding_dim": 64, "algo_config.num_layers": 3}
        if "dropout" in request.algo_config.model_fields_set:
            dropout = request.algo_config.dropout
        recipe["algo_config.dropout"] = dropout
        recipe["algo_config.input_dropout"] = dropout if is_sparse or is_featureless else 0
        return recipe | sampling_recipe(request, batch_size=1024)

    def fitting_data(self, dataset: Dataset, split: Split) -> Dataset:
        return dataset

    def objective(self, assignment: Assignment, device: torch.device) -> Objective:
        return NodeObjective(assignment, device)


def _targets(dataset: Dataset, request: Request) -> np.ndarray | None:
    """A mask of the nodes that `data.target_nodes` names."""
    if request.data.target_nodes is None:
        return None
    names, wanted = dataset.node_names, pa.array(request.data.target_nodes, pa.large_string())
    if dataset.is_bipartite:
        names = pc.replace_substring_regex(names, "^(source|target):", "", max_replacements=1)
    if len(unknown := wanted.filter(positions_of(wanted, names) < 0)):
        raise UserError(f"data.target_nodes: the graph has no node {listing(unknown.to_pylist(), limit=3)}.")
    return positions_of(names, wanted) >= 0
