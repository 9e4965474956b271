"""Predictions and evaluation for labelled items, be they nodes or graphs."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from edgewise.data.dataset import Columns, Level, Part
from edgewise.models.heads import ItemNetwork
from edgewise.request.queries import InferConfig
from edgewise.tasks.answering import require_split
from edgewise.tasks.contract import Answerer, Row
from edgewise.tasks.labelled import build_network, has_label
from edgewise.tasks.metrics import Evaluation
from edgewise.tasks.networks import restore
from edgewise.tasks.targets import Targets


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
        labels = self.dataset.items(self.level).labels
        return (
            {name: labels[name] for name in self.targets.columns} if labels.keys() >= set(self.targets.columns) else {}
        )

    @cached_property
    def _truth(self) -> np.ndarray | None:
        return self.targets.truth(self._labels) if self._labels else None

    def evaluate(self, part: Part) -> Evaluation | None:
        return self.evaluation(require_split(self.split).rows(part), InferConfig())

    def evaluation(self, rows: np.ndarray, config: InferConfig) -> Evaluation | None:
        if self._truth is None or not (rows := rows[has_label(self._truth[rows])]).size:
            return None
        scored = self.targets.evaluate(self.outputs(rows, config), self._truth[rows], config.threshold)
        return Evaluation(scored.metrics, {"labelled_count": len(rows)} | scored.details)

    def predictions(self, rows: np.ndarray, config: InferConfig) -> list[Row]:
        labels = {name: column.take(rows) for name, column in self._labels.items()}
        return self.targets.rows(self.outputs(rows, config), labels, config, of_nodes=self.level == "nodes")
