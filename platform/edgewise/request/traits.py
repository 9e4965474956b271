"""What each task, pretraining method and backbone takes. Their code is in `tasks` and `models`."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["node", "link", "graph", "embedding"]


@dataclass(frozen=True)
class TaskTraits:
    kind: Kind
    default_model: str | None
    """None when the task trains no network."""
    labels: Literal["classes", "numbers"] | None = None
    walks: bool = False


TASK_TRAITS = {
    "node_classification": TaskTraits("node", "GCN", labels="classes"),
    "node_regression": TaskTraits("node", "SAGE", labels="numbers"),
    "link_prediction": TaskTraits("link", "GCN"),
    "graph_classification": TaskTraits("graph", "GINE", labels="classes"),
    "graph_regression": TaskTraits("graph", "GINE", labels="numbers"),
}

PRETRAIN = "pretrain"
METHOD_TRAITS = {
    "node2vec": TaskTraits("embedding", None, walks=True),
}

BACKBONE_NAMES = ("GCN", "SAGE", "GIN", "GINE")
EDGE_FEATURE_BACKBONES = ("GINE",)
