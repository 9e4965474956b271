import numpy as np

from edgewise.data.dataset import Dataset
from edgewise.tasks.baselines.base import Arrays, Baseline, Formula, arrays_of
from edgewise.tasks.contract import Blueprint, HeldOut, TrainedModel
from edgewise.tasks.network_scorers import Opener
from edgewise.tasks.targets.classes import Classes
from edgewise.tasks.targets.quantities import Quantities


def prior_outputs(training: HeldOut) -> np.ndarray:
    targets, truth = training.targets, training.truth
    if isinstance(targets, Quantities):
        return np.zeros(targets.width)
    if isinstance(targets, Classes):
        return np.log(np.bincount(truth[:, 0].astype(np.int64), minlength=targets.width) + 0.5)
    return np.log(((truth == 1).sum(axis=0) + 0.5) / ((truth == 0).sum(axis=0) + 0.5))


class Prior(Baseline):
    """The same answer for every item: the training labels' rates or mean. For links, even odds."""

    def fits(self, blueprint: Blueprint, graph: Dataset) -> bool:
        return True

    def learn(self, blueprint: Blueprint, training: HeldOut, validation: HeldOut, seed: int) -> Arrays:
        return {"prior": prior_outputs(training) if blueprint.targets else np.zeros(1)}

    def opener(self, model: TrainedModel) -> Opener:
        prior = arrays_of(model)["prior"]
        return lambda dataset: Formula(lambda items: np.tile(prior, (items.shape[-1], 1)))
