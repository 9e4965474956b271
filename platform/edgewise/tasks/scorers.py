"""From a trained model of any kind to its calibrated outputs."""

from collections.abc import Sequence

import numpy as np
import torch

from edgewise.tasks.baselines import BASELINES
from edgewise.tasks.contract import Calibration, Scorer, TrainedModel
from edgewise.tasks.network_scorers import Opener, network_opener


class _Mixture(Scorer):
    def __init__(self, parts: Sequence[Scorer], shares: Sequence[float], calibration: Calibration) -> None:
        self.parts, self.shares, self.calibration = parts, shares, calibration

    def outputs(self, items: np.ndarray, batch_size: int = 512) -> np.ndarray:
        return self._mix([part.outputs(items, batch_size) for part in self.parts])

    def against_all(self, sources: np.ndarray, targets: range) -> np.ndarray:
        return self._mix([part.against_all(sources, targets) for part in self.parts])

    def _mix(self, outputs: list[np.ndarray]) -> np.ndarray:
        return self.calibration.apply(np.sum([share * own for share, own in zip(self.shares, outputs, strict=True)], 0))


def opener(model: TrainedModel, device: torch.device) -> Opener:
    blueprint = model.blueprint
    if blueprint.members:
        parts = [opener(member, device) for member in model.members]
    else:
        parts = [BASELINES[blueprint.baseline].opener(model) if blueprint.baseline else network_opener(model, device)]
    return lambda dataset: _Mixture([part(dataset) for part in parts], blueprint.shares or [1], blueprint.calibration)
