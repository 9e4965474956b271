"""Predictions and evaluation for labelled items, be they nodes or graphs."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from edgewise.data.dataset import Columns, Dataset, Level, Part
from edgewise.data.graph_store import GraphStore
from edgewise.data.reading import columns_named
from edgewise.errors import UserError
from edgewise.models.heads import ItemNetwork
from edgewise.request.queries import InferConfig
from edgewise.tasks.answering import require_split
from edgewise.tasks.contract import Answerer, Row
from edgewise.tasks.labelled import build_network, has_label
from edgewise.tasks.metrics import Evaluation
from edgewise.tasks.networks import open_store, restore
from edgewise.tasks.targets import Targets
from edgewise.tasks.targets.flags import Flags


class LabelledAnswerer(Answerer):
    level: ClassVar[Level]

    @abstractmethod
    def outputs(self, rows: np.ndarray, config: InferConfig) -> np.ndarray: ...

    @cached_property
    def network(self) -> ItemNetwork:
        return restore(build_network(self.model.blueprint, self.level), self.model, self.dataset, self.device)

    @cached_property
    def targets(self) -> Targets:
        assert self.model.blueprint.targets is not None
        return self.model.blueprint.targets

    @cached_property
    def _labels(self) -> Columns:
        labels = columns_named(names := self.targets.label_columns, self.dataset.items(self.level).labels)
        return labels if len(labels) == len(names) else {}

    @cached_property
    def _truth(self) -> np.ndarray | None:
        return self.targets.truth(self._labels) if self._labels else None

    def store_of(self, dataset: Dataset) -> GraphStore:
        return open_store(self.model.blueprint, dataset, self.network.encoder.depth, self.device)

    def _labels_of(self, rows: np.ndarray) -> Columns:
        return {name: column.take(rows) for name, column in self._labels.items()}

    def _filled(self, config: InferConfig) -> InferConfig:
        if config.threshold is not None and not isinstance(self.targets, Flags):
            raise UserError("infer_config.threshold is for yes-or-no predictions, and this model makes none.")
        saved = self.model.blueprint.threshold
        return (
            config if saved is None or config.threshold is not None else config.model_copy(update={"threshold": saved})
        )

    def evaluate(self, part: Part) -> Evaluation | None:
        return self.evaluation(require_split(self.split).rows(part), InferConfig())

    def evaluation(self, rows: np.ndarray, config: InferConfig) -> Evaluation | None:
        if self._truth is None or not (rows := rows[has_label(self._truth[rows])]).size:
            return None
        scored = self.targets.evaluate_labels(
            self.outputs(rows, config), self._labels_of(rows), self._filled(config).threshold
        )
        return Evaluation(scored.metrics, {"labelled_count": len(rows)} | scored.details)

    def predictions(self, rows: np.ndarray, config: InferConfig) -> list[Row]:
        return self.targets.rows(
            self.outputs(rows, config), self._labels_of(rows), self._filled(config), of_nodes=self.level == "nodes"
        )
