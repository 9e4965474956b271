"""Predictions and evaluation for labelled items, be they nodes or graphs."""

from abc import abstractmethod
from functools import cached_property
from operator import or_
from typing import ClassVar

import numpy as np

from edgewise.data.dataset import Columns, Level
from edgewise.data.reading import columns_named
from edgewise.errors import UserError
from edgewise.request.queries import InferConfig
from edgewise.tasks.conformal import Confidence
from edgewise.tasks.contract import Answerer, Row
from edgewise.tasks.labelled import HeldOutLabels
from edgewise.tasks.metrics import Evaluation
from edgewise.tasks.network_scorers import Opener
from edgewise.tasks.scorers import opener
from edgewise.tasks.targets import Targets
from edgewise.tasks.targets.flags import Flags


class LabelledAnswerer(Answerer):
    level: ClassVar[Level]

    @abstractmethod
    def outputs(self, rows: np.ndarray, config: InferConfig) -> np.ndarray: ...

    @cached_property
    def scorer_of(self) -> Opener:
        return opener(self.model, self.device)

    @cached_property
    def targets(self) -> Targets:
        assert self.model.blueprint.targets is not None
        return self.model.blueprint.targets

    @cached_property
    def _labels(self) -> Columns:
        labels = columns_named(names := self.targets.label_columns, self.dataset.items(self.level).labels)
        return labels if len(labels) == len(names) else {}

    def _labels_of(self, rows: np.ndarray) -> Columns:
        return {name: column.take(rows) for name, column in self._labels.items()}

    def _filled(self, config: InferConfig) -> InferConfig:
        if config.threshold is not None and not isinstance(self.targets, Flags):
            raise UserError("infer_config.threshold is for yes-or-no predictions, and this model makes none.")
        saved = self.model.blueprint.threshold
        return (
            config if saved is None or config.threshold is not None else config.model_copy(update={"threshold": saved})
        )

    def evaluation(self, rows: np.ndarray, config: InferConfig) -> Evaluation | None:
        held = HeldOutLabels(self.model.blueprint, self.dataset, self.level, rows) if self._labels else None
        if held is None or not len(held.items):
            return None
        scored = held.evaluation(outputs := self.outputs(held.items, config), self._filled(config).threshold)
        if config.confidence:
            scored.metrics["coverage"] = Confidence(self.model, config.confidence).coverage(outputs, held.truth)
        return scored

    def predictions(self, rows: np.ndarray, config: InferConfig) -> list[Row]:
        return self.rows_of(self.outputs(rows, config), self._labels_of(rows), config)

    def rows_of(self, outputs: np.ndarray, labels: Columns, config: InferConfig) -> list[Row]:
        rows = self.targets.rows(outputs, labels, self._filled(config), of_nodes=self.level == "nodes")
        if config.confidence:
            return list(map(or_, rows, Confidence(self.model, config.confidence).rows(outputs)))
        return rows
