"""From a request and its data to the assignment for the loop. Most mistakes surface here, before a run exists."""

import hashlib
from dataclasses import dataclass

import numpy as np

from edgewise.data.catalog import Loaded, code_version
from edgewise.data.dataset import Dataset, Part
from edgewise.data.node_vectors import NodeVectors
from edgewise.data.splits import Split, read_split, write_split
from edgewise.errors import UserError
from edgewise.inference.model_folder import SavedModel
from edgewise.request.resolving import resolve
from edgewise.request.schema import Request
from edgewise.tasks import task_for
from edgewise.tasks.contract import Assignment
from edgewise.tasks.pretraining import EmbeddingAnswerer
from edgewise.tracking.locating import locate
from edgewise.workspace import Workspace


@dataclass(frozen=True)
class Prepared:
    assignment: Assignment
    split: Split
    """With its test part, which the assignment lacks."""
    seen: dict[str, np.ndarray]
    input_vectors: NodeVectors | None
    unmatched_nodes: int
    notes: list[str]


def prepare(request: Request, loaded: Loaded, workspace: Workspace) -> Prepared:
    task, dataset, entry = task_for(request), loaded.dataset, loaded.entry
    if request.graph_version not in (None, entry.graph_version):
        raise UserError(
            f"graph_version is {request.graph_version}, but this data is version {entry.graph_version} of {entry.name}."
        )
    split = _split(request, loaded, workspace)
    notes, keys = list(split.notes), task.item_keys(dataset, split)
    seen = {"trained": keys[Part.TRAIN], "validated": keys[Part.VAL]}
    vectors, unmatched = None, 0
    if request.upstream_model_id is not None:
        upstream, vectors = _upstream_vectors(request.upstream_model_id, workspace)
        _refuse_overlap(upstream, keys)
        seen = {name: np.union1d(own, upstream.seen[name]) for name, own in seen.items()}
        dataset, unmatched = vectors.as_features(dataset)
        if unmatched:
            notes.append(f"{unmatched:,} nodes have no upstream vector, and got zeros.")
        # An alias may move on, and the stored request has to reproduce this run.
        if "@" in request.upstream_model_id:
            request = request.model_copy(update={"upstream_model_id": upstream.manifest.model_id})
    return Prepared(_assignment(request, dataset, split, notes), split, seen, vectors, unmatched, notes)


def _assignment(request: Request, dataset: Dataset, split: Split, notes: list[str]) -> Assignment:
    task = task_for(request)
    dataset, split = task.hide_test(dataset, split)
    blueprint = task.blueprint(dataset, split, resolve(request, task.recipe(dataset, split, request)), notes)
    return Assignment(blueprint, dataset, split)


def _split(request: Request, loaded: Loaded, workspace: Workspace) -> Split:
    config = request.train_config
    identity = (
        code_version(),
        loaded.entry.fingerprint,
        request.objective,
        config.holdout_for,
        config.split.model_dump(),
    )
    path = workspace.folder / "cache" / f"split-{hashlib.sha256(repr(identity).encode()).hexdigest()}.safetensors"
    if not path.exists():
        write_split(task_for(request).split(loaded.dataset, request), path)
    return read_split(path)


def _upstream_vectors(reference: str, workspace: Workspace) -> tuple[SavedModel, NodeVectors]:
    upstream = locate(reference, workspace).predictor("cpu")
    if not isinstance(upstream.answerer, EmbeddingAnswerer):
        raise UserError(
            f"upstream_model_id must be a model of task pretrain, and {reference} is one of {upstream.request.task}."
        )
    return upstream.model, upstream.answerer.node_vectors()


def _refuse_overlap(upstream: SavedModel, keys: dict[Part, np.ndarray]) -> None:
    overlap = np.isin(keys[Part.VAL], upstream.seen["trained"]).sum()
    overlap += np.isin(keys[Part.TEST], np.concatenate(list(upstream.seen.values()))).sum()
    if overlap:
        raise UserError(
            f"Model {upstream.manifest.model_id} has seen {overlap:,} of the edges or labels that this run holds out, "
            "so the scores would be too good. Pretrain with train_config.holdout_for=link_prediction and the same "
            "train_config.split, or keep the split of the earlier run."
        )
