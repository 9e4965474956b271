"""A file for each ended trial, from which a killed sweep goes on."""

from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from edgewise.data.dataset import Dataset
from edgewise.files import atomic_file
from edgewise.tasks.contract import Blueprint, TrainedModel
from edgewise.workflows.sweep.trials import Outcome, Record

_OUTPUTS = "validation outputs"


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder / "trials"

    @property
    def is_closed(self) -> bool:
        return (self.folder / "closed").exists()

    def close(self) -> None:
        """The test split may be read after this, so a resumed sweep must not search on."""
        (self.folder / "closed").touch()

    def records(self) -> list[Record]:
        """In the order in which they ended."""
        found = [Record.model_validate_json(_about(path)["record"]) for path in self.folder.glob("*.safetensors")]
        return sorted(found, key=lambda record: record.ended)

    def write(self, record: Record, outcome: Outcome | None) -> None:
        tensors, about = {}, {"record": record.model_dump_json()}
        if outcome is not None:
            tensors = outcome.model.weights | {_OUTPUTS: torch.tensor(outcome.outputs)}
            about["blueprint"] = outcome.model.blueprint.model_dump_json()
        with atomic_file(self._path(record)) as draft:
            save_file(tensors, draft, about)

    def read(self, record: Record, visible: Dataset) -> tuple[TrainedModel, np.ndarray]:
        """The model and its validation outputs. `visible` is the data that it was trained on."""
        blueprint, weights = (
            Blueprint.model_validate_json(_about(self._path(record))["blueprint"]),
            load_file(self._path(record)),
        )
        outputs = weights.pop(_OUTPUTS).numpy()
        return TrainedModel(blueprint, weights, visible.node_names if blueprint.node_count else None), outputs

    def _path(self, record: Record) -> Path:
        return self.folder / f"{record.key}.safetensors"


def _about(path: Path) -> dict[str, str]:
    with safe_open(path, "pt") as file:
        return file.metadata()
