"""The one way to an answer, behind the CLI, Python, MLflow and HTTP."""

from collections.abc import Mapping
from typing import Any

import torch

from edgewise.data.catalog import DataIdentity
from edgewise.data.dataset import Dataset, positions_of
from edgewise.errors import FingerprintError, UserError
from edgewise.inference.model_folder import SavedModel
from edgewise.request.base import validate
from edgewise.request.queries import QUERIES, InferConfig
from edgewise.request.traits import Kind
from edgewise.tasks import task_for
from edgewise.tasks.conformal import Confidence

Reply = dict[str, Any]


class Predictor:
    """A model with a graph. The graph is encoded once, at the first query that needs it."""

    def __init__(
        self,
        model: SavedModel,
        dataset: Dataset,
        identity: DataIdentity,
        device: torch.device,
        own: Dataset | None = None,
    ) -> None:
        """`own` is the data that the model was trained on, if `dataset` is other data."""
        self.model, self.manifest, self.identity = model, model.manifest, identity
        self.request = self.manifest.blueprint.request
        self.has_own_data = identity.fingerprint == self.manifest.data.fingerprint
        dataset = dataset.flat()
        self._require_same_sort(dataset)
        self.unseen_nodes = 0
        if own is not None and dataset.graphs is None:
            self.unseen_nodes = int((positions_of(dataset.node_names, own.flat().node_names) < 0).sum())
        if model.input_vectors is not None:
            dataset, _ = model.input_vectors.as_features(dataset)
        split = model.split if self.has_own_data else None
        self.answerer = task_for(self.request).answerer(model.trained, dataset, split, device)

    def _require_same_sort(self, dataset: Dataset) -> None:
        if self.kind != "embedding" and (dataset.graphs is not None) != (self.kind == "graph"):
            needed = "a set of graphs" if self.kind == "graph" else "a single graph"
            raise UserError(f"This is a {self.kind} model, which needs {needed}.")
        for name, given in (("directed", dataset.edges.directed), ("bipartite", dataset.is_bipartite)):
            if given != getattr(self.manifest.blueprint, name):
                raise UserError(
                    f"The model was trained with data.{name}={str(not given).lower()}. Load this data so too."
                )

    @property
    def model_id(self) -> str:
        return self.manifest.model_id

    @property
    def kind(self) -> Kind:
        return self.request.traits.kind

    def infer(self, query: Mapping[str, Any] | None = None, infer_config: Mapping[str, Any] | None = None) -> Reply:
        config = validate(InferConfig, {} if infer_config is None else infer_config, "infer_config")
        parsed = validate(QUERIES[self.kind], {} if query is None else query, "query")
        if not (self.has_own_data or config.allow_version_mismatch):
            own = self.manifest.data
            raise FingerprintError(
                f"The model knows {own.name} version {own.graph_version} (fingerprint {own.fingerprint[:12]}), "
                f"and this data has fingerprint {self.identity.fingerprint[:12]}. "
                "To score it all the same, set allow_version_mismatch in infer_config."
            )
        confidence = Confidence(self.model.trained, config.confidence) if config.confidence else None
        answer = self.answerer.answer(parsed, config)
        end = None if config.result_limit is None else config.result_offset + config.result_limit
        rows = answer.rows(slice(config.result_offset, end))
        paging = {"count": answer.count, "returned_count": len(rows), "truncated": len(rows) < answer.count}
        reply = {"success": True, "model_id": self.model_id, "task": self.request.task}
        reply |= self.identity.model_dump(exclude={"name"}) | answer.extra | paging | {self.answerer.rows_key: rows}
        if confidence is not None:
            reply["confidence"] = confidence.description(self.answerer.split)
        if not self.has_own_data:
            reply["unseen_nodes"] = self.unseen_nodes
        if answer.evaluation is not None:
            reply["evaluation"] = paging | answer.evaluation.metrics | answer.evaluation.details
        return reply
