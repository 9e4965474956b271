"""One self-contained HTML page about a run or a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edgewise.data.dataset import Dataset
from edgewise.data.splits import Split
from edgewise.tasks.contract import TrainedModel
from edgewise.tasks.examination import Examined

History = Sequence[Mapping[str, float]]
"""The metrics of each epoch."""


@dataclass(frozen=True)
class Subject:
    result: Mapping[str, Any]
    """What `train --json` or `tune --json` prints."""
    data_name: str
    model: TrainedModel
    dataset: Dataset
    split: Split
    examined: Mapping[str, Examined]
    """By `val` and `test`. Pretraining has neither."""
    history: History
    """Of the model, or of a blend's first network. Empty if there is none."""
    trial_histories: Sequence[History]
    """Of a sweep, one for each of the result's `trials`."""
    hardware: Mapping[str, Any]
