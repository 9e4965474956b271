"""Graph classification and regression."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.data.dataset import Dataset, GraphSet, Part
from edgewise.data.graph_store import Subgraph
from edgewise.data.item_keys import graph_keys, text_keys
from edgewise.data.scaffolds import scaffold_keys
from edgewise.data.splits import PARTS, Split, capped, split_items
from edgewise.data.time_splits import is_by_time, split_graphs_by_time
from edgewise.errors import UserError
from edgewise.request.parsing import Settings
from edgewise.request.queries import GraphQuery, InferConfig
from edgewise.request.schema import Request
from edgewise.tasks.answering import rows_or_errors, split_rows
from edgewise.tasks.contract import Answer, Assignment, Objective, Row, Scorer
from edgewise.tasks.labelled import LabelledObjective, LabelledTask
from edgewise.tasks.labelled_answers import LabelledAnswerer
from edgewise.tasks.new_graphs import answer_new_graphs

EVALUATION_BATCH = 256
LARGE_SET = 10_000
_SCREENING: Settings = {
    "train_config.epochs": 25,
    "train_config.batch_size": 64,
    "train_config.weight_averaging": 4,
    "algo_config.num_layers": 4,
    "algo_config.dropout": 0.3,
    "algo_config.use_residual_connection": True,
    "algo_config.virtual_node": True,
}


def _members(dataset: Dataset) -> GraphSet:
    if dataset.graphs is None:
        raise UserError("A graph task needs a set of graphs or molecules, but this data is a single graph.")
    return dataset.graphs


class GraphObjective(LabelledObjective):
    level = "graphs"

    def training_input(self, rows: np.ndarray, key: int) -> tuple[Subgraph, Tensor | None]:
        return self.store.members(rows), None

    def validation_inputs(self, rows: np.ndarray) -> list[tuple[Subgraph, Tensor | None]]:
        return [(self.store.members(chunk), None) for chunk in np.array_split(rows, -(-len(rows) // EVALUATION_BATCH))]


class GraphAnswerer(LabelledAnswerer):
    level = "graphs"

    @cached_property
    def _scorer(self) -> Scorer:
        return self.scorer_of(self.dataset)

    @cached_property
    def _known_outputs(self) -> np.ndarray:
        """NaN until a graph is first asked for."""
        return np.full((_members(self.dataset).count, self.targets.width), np.nan)

    def outputs(self, rows: np.ndarray, config: InferConfig) -> np.ndarray:
        if (missing := np.unique(rows[np.isnan(self._known_outputs[rows, 0])])).size:
            self._known_outputs[missing] = self._scorer.outputs(missing, config.batch_size)
        return self._known_outputs[rows]

    def warm_up(self) -> None:
        self.answer(GraphQuery(graph_indices=[0]), InferConfig()).rows(slice(None))
        if (inputs := self.model.blueprint.preprocessing) and inputs.reads_molecules:
            blanks: dict[str, list[Any]] = {encoder.name: [None] for encoder in inputs.graphs}
            self.answer(GraphQuery(smiles=["CO"], features=blanks), InferConfig()).rows(slice(None))

    def answer(self, query: GraphQuery, config: InferConfig) -> Answer:
        def score(new: Dataset) -> list[Row]:
            return self.rows_of(
                self.scorer_of(new).outputs(np.arange(_members(new).count), config.batch_size), {}, config
            )

        return answer_new_graphs(query, self.model.blueprint, score) or self._answer_members(query, config)

    def _answer_members(self, query: GraphQuery, config: InferConfig) -> Answer:
        graphs = _members(self.dataset)
        if query.graph_indices is not None:
            asked = query.graph_indices
        elif query.split is None and self.split is None:
            asked = list(range(graphs.count))
        else:
            asked = split_rows(self.split, query.split or "test").tolist()
        if query.graph_indices is None and query.split is None:
            asked = asked[: config.limit]
        indices = np.array([index if 0 <= index < graphs.count else -1 for index in asked], np.int64)

        def rows(page: slice) -> list[Row]:
            known = indices[page] >= 0
            found = indices[page][known]
            names = graphs.table.select([name for name in ("id", "smiles") if graphs.has(name)]).take(found).to_pylist()
            answers = [name | row for name, row in zip(names, self.predictions(found, config), strict=True)]
            problem = f"graph indices run from 0 to {graphs.count - 1}"
            return rows_or_errors([{"graph_index": index} for index in asked[page]], known, answers, lambda _: problem)

        return Answer(len(asked), rows, self.evaluation(indices[indices >= 0], config))


class GraphTask(LabelledTask):
    level = "graphs"
    answerer = GraphAnswerer

    def split(self, dataset: Dataset, request: Request) -> Split:
        graphs, config = _members(dataset), request.train_config.split
        self.require_labels(dataset, request)
        method = config.method or ("scaffold" if graphs.has("smiles") else "random")
        if method == "scaffold" and not graphs.has("smiles"):
            raise UserError("train_config.split.method=scaffold needs SMILES, and this data has none.")
        if is_by_time(config, graphs):
            split = split_graphs_by_time(graphs.numbers("time"), _split_keys(dataset, "time"), config)
        else:
            split = split_items(graphs, config, method, lambda: _split_keys(dataset, method))
        return replace(
            split, parts=capped(split.parts, request.data.sample, config.seed, lambda: text_keys(graphs.ids))
        )

    def hide_test(self, dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
        rows = np.flatnonzero(np.isin(split.parts, (Part.TRAIN, Part.VAL)))
        return dataset.keep_graphs(rows).without("part:"), Split(split.parts[rows], split.method)

    def item_keys(self, dataset: Dataset, split: Split) -> dict[Part, np.ndarray]:
        keys = graph_keys(dataset)
        return {part: keys[split.parts == part] for part in PARTS.values()}

    def recipe(self, dataset: Dataset, split: Split, request: Request) -> Settings:
        graphs, is_regression = _members(dataset), request.traits.labels == "numbers"
        is_large = graphs.count > LARGE_SET
        recipe: Settings = {
            "train_config.epochs": 50 if is_large else 100,
            "train_config.lr": 0.001,
            "train_config.batch_size": 32,
            "algo_config.feature_scaling": "standard",
            "algo_config.use_normalization": True,
            "algo_config.norm_type": "batch_norm",
        }
        if is_large and not is_regression and len(graphs.labels) == 1:
            # A screen has few positives for all its size, so a narrow network holds up best.
            recipe |= {"algo_config.hidden_dim": 64, "algo_config.num_layers": 2, "algo_config.dropout": 0.5}
            is_open = not (request.model or request.init_from) and request.algo_config.num_layers > 1
            return recipe | (_SCREENING if is_open else {})
        return recipe | {
            "train_config.batch_size": 128 if is_large else 32,
            "train_config.scheduler": "cosine",
            "algo_config.hidden_dim": 128,
            "algo_config.num_layers": 3,
            "algo_config.dropout": 0.1 if is_regression else 0.3,
            "algo_config.use_residual_connection": True,
        }

    def fitting_data(self, dataset: Dataset, split: Split) -> Dataset:
        return dataset.keep_graphs(split.rows(Part.TRAIN))

    def objective(self, assignment: Assignment, device: torch.device) -> Objective:
        return GraphObjective(assignment, device)


def _split_keys(dataset: Dataset, method: str) -> np.ndarray:
    """Graphs with the same key stay in one part, so that no molecule is both learned and tested."""
    if not _members(dataset).has("smiles"):
        return text_keys(_members(dataset).ids)
    return (scaffold_keys if method == "scaffold" else graph_keys)(dataset)
