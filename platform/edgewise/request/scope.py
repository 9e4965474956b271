"""Which keys act in which requests. A key that would be ignored is an error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from edgewise.errors import UserError, listing
from edgewise.request.base import dotted_items
from edgewise.request.schema import Request
from edgewise.request.traits import EDGE_FEATURE_BACKBONES


@dataclass(frozen=True)
class Scope:
    keys: tuple[str, ...]
    applies: Callable[[Request], bool]
    purpose: str


def _in(section: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{section}.{name}" for name in names)


def _may_normalize(request: Request) -> bool:
    config = request.algo_config
    return config.use_normalization or "use_normalization" not in config.model_fields_set


def _validates(request: Request) -> bool:
    return request.traits.kind != "embedding"


SCOPES = (
    Scope(
        (
            "model",
            "upstream_model_id",
            "data.feature_source",
            *_in("train_config", "weight_decay", "fanout", "scheduler", "grad_clip", "batch_size"),
            *_in("algo_config", "hidden_dim", "node_embedding_dim", "num_layers", "dropout", "input_dropout"),
            *_in("algo_config", "feature_scaling", "use_residual_connection", "use_edge_features"),
            *_in("algo_config", "use_normalization", "norm_type", "norm_pos"),
        ),
        lambda request: request.traits.default_model is not None,
        "neural networks (node2vec takes algo_config.embedding_dim and algo_config.batch_size)",
    ),
    Scope(
        _in("algo_config", "walk_length", "context_size", "walks_per_node", "num_negative_samples", "p", "q"),
        lambda request: request.traits.walks,
        "pretraining on random walks",
    ),
    Scope(
        ("algo_config.batch_size",),
        lambda request: request.traits.default_model is None,
        "node2vec (networks take train_config.batch_size)",
    ),
    Scope(
        _in("train_config", "early_stop_patience", "early_stop_min_delta", "metric"),
        _validates,
        "tasks with a validation metric",
    ),
    Scope(
        _in("train_config.split", "train", "val", "test", "method", "seed", "index"),
        lambda request: _validates(request) or request.train_config.holdout_for is not None,
        "supervised tasks, or pretraining with train_config.holdout_for",
    ),
    Scope(("train_config.holdout_for",), lambda request: not _validates(request), "pretraining"),
    Scope(("train_config.edge_mask",), lambda request: request.traits.kind == "link", "link prediction"),
    Scope(("algo_config.readout",), lambda request: request.traits.kind == "graph", "graph tasks"),
    Scope(
        ("train_config.fanout", "algo_config.node_embedding_dim", "upstream_model_id", "data.feature_source"),
        lambda request: request.traits.kind != "graph",
        "tasks on a single graph",
    ),
    Scope(("data.positive_label",), lambda request: request.traits.labels == "classes", "classification"),
    Scope(_in("algo_config", "norm_type", "norm_pos"), _may_normalize, "algo_config.use_normalization=true"),
    Scope(
        ("algo_config.use_edge_features",),
        lambda request: request.backbone in EDGE_FEATURE_BACKBONES,
        f"the backbones that read edge features: {listing(EDGE_FEATURE_BACKBONES)}",
    ),
)


def idle_keys(request: Request) -> Iterator[tuple[str, str]]:
    """Each key that has no effect on this request, with what it is for."""
    for scope in SCOPES:
        if not scope.applies(request):
            yield from ((key, scope.purpose) for key in scope.keys)


def refuse_idle_keys(request: Request) -> None:
    given = dict(dotted_items(request.model_dump(exclude_unset=True, exclude_none=True)))
    for key, purpose in idle_keys(request):
        if key in given:
            subject = (
                f"{request.objective} with {request.backbone}" if request.traits.default_model else request.objective
            )
            raise UserError(f"{key} has no effect on {subject}: it is for {purpose}. Remove it.")
