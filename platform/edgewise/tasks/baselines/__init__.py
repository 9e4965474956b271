"""The table of models without a network: what a run has to beat, and what `model: auto` may blend in."""

import torch

from edgewise.data.dataset import Dataset
from edgewise.tasks.baselines import descriptors, heuristics
from edgewise.tasks.baselines.base import Baseline
from edgewise.tasks.baselines.prior import Prior
from edgewise.tasks.baselines.trees import Effort, Trees
from edgewise.tasks.contract import Blueprint, HeldOut, TrainedModel

REPORTED: dict[str, Baseline] = {
    "prior": Prior(),
    "no_edges": Trees("node", descriptors.own_features, needs_features=True),
    "neighbor_trees": Trees("node", descriptors.neighbour_aggregates),
    "bag_of_atoms": Trees("graph", descriptors.bag_of_atoms),
    "fingerprint_trees": Trees("graph", descriptors.fingerprints),
    "feature_similarity": heuristics.FeatureSimilarity(hops=0),
    "propagated_similarity": heuristics.FeatureSimilarity(hops=2),
    "common_neighbors": heuristics.COMMON_NEIGHBOURS,
    "adamic_adar": heuristics.ADAMIC_ADAR,
    "popularity": heuristics.POPULARITY,
    "three_hop_paths": heuristics.THREE_HOP_PATHS,
}
_THOROUGH = Effort(6000, 1000, 0.03, 500_000, {"extra_trees": True, "num_leaves": 63, "feature_fraction_bynode": 0.3})
BASELINES = REPORTED | {
    "neighbor_trees_deep": Trees("node", descriptors.neighbour_aggregates, _THOROUGH),
    "fingerprint_trees_deep": Trees("graph", descriptors.fingerprints, _THOROUGH),
    "diffused_similarity": heuristics.FeatureSimilarity(hops=6),
}
"""The slower ones are for `model: auto` alone."""


def fitting(table: dict[str, Baseline], frame: Blueprint, graph: Dataset) -> list[str]:
    return [name for name, baseline in table.items() if baseline.fits(frame, graph)]


def fit_baseline(name: str, frame: Blueprint, training: HeldOut, validation: HeldOut, seed: int = 0) -> TrainedModel:
    arrays = BASELINES[name].learn(frame, training, validation, seed)
    weights = {key: torch.from_numpy(array).contiguous() for key, array in arrays.items()}
    return TrainedModel(frame, weights).changed(baseline=name)
