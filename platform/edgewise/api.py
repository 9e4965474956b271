"""Edgewise from Python. Requests are checked before torch or MLflow loads, so a mistake is reported at once."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgewise.cluster.placement import has_cluster, require_cpus, usable_cpus
from edgewise.console.progress import progress_display
from edgewise.errors import UserError
from edgewise.events import Note, Stage
from edgewise.request.base import validate
from edgewise.request.parsing import build_data_config, build_request, read_settings, settings_of
from edgewise.request.queries import InferConfig
from edgewise.request.schema import Device
from edgewise.request.scope import require_code_allowed
from edgewise.workspace import Workspace

if TYPE_CHECKING:
    from edgewise.inference.predictor import Predictor

Values = Mapping[str, Any]
Reference = str | os.PathLike[str]


def train(
    request: Values | Reference | None = None,
    *,
    resume: str | None = None,
    workspace: str | None = None,
    progress: bool = True,
    verbose: bool = False,
    allow_code: bool = False,
    **overrides: Any,
) -> dict[str, Any]:
    """Trains one model, and returns what `edgewise train --json` prints.

    `request` is a mapping, or the path of a YAML or JSON file. Other keywords override it key by key:

        train("cora.yaml", model="SAGE", train_config={"epochs": 50})
    """
    settings = read_settings(Path(request)) if isinstance(request, str | os.PathLike) else settings_of(request or {})
    settings |= settings_of(overrides)
    if resume is not None and settings:
        raise UserError("A resumed run keeps its own request. Give the run id alone.")
    place, checked = Workspace.open(workspace), None if resume else build_request(settings)
    if checked is not None:
        require_code_allowed(checked, allow_code)
        if not has_cluster(checked):
            require_cpus(checked, usable_cpus(), "this machine")
    with progress_display(progress) as listen:
        listen(Stage("Starting"))
        from edgewise.workflows.train import Training

        training = Training(place, listen, verbose, allow_code)
        return training.start(checked) if checked else training.resume(resume or "")


def load_data(
    data: Values | None = None,
    *,
    name: str | None = None,
    workspace: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> dict[str, Any]:
    """Validates and registers a data set, given by the keys of a request's `data`."""
    config = build_data_config({**(data or {}), **keys})
    if config.path is None and config.edges is None:
        raise UserError("Say what to load: data.path=FOLDER_OR_SMILES_TABLE, or data.edges=FILE.")
    place = Workspace.open(workspace)
    with progress_display(progress) as listen:
        listen(Stage("Loading data"))
        from edgewise.data.catalog import Catalog

        loaded = Catalog(place).load(config, name=name)
        for note in loaded.notes:
            listen(Note(note))
    return {"success": True, **loaded.entry.model_dump(exclude={"reading"}), "notes": loaded.notes}


def load_model(
    model: Reference,
    *,
    data: Values | None = None,
    device: Device = "auto",
    workspace: str | None = None,
    allow_code: bool = False,
) -> "Predictor":
    """Opens a model for many queries: `load_model(model_id).infer({"nodes": ["17"]})`.

    `model` is a model id, `NAME@ALIAS`, an MLflow URI or an exported folder. `data` replaces its own graph.
    """
    place, config = Workspace.open(workspace), build_data_config(data) if data else None
    from edgewise.data.catalog import Catalog
    from edgewise.inference.model_folder import read_manifest
    from edgewise.tracking.locating import locate

    located = locate(os.fspath(model), place)
    other = Catalog(place).load_like(config, read_manifest(located.folder).reading) if config else None
    return located.predictor(device, other, allow_code)


def infer(
    model: Reference,
    query: Values | None = None,
    infer_config: Values | None = None,
    *,
    data: Values | None = None,
    workspace: str | None = None,
    allow_code: bool = False,
) -> dict[str, Any]:
    """Answers one query, as `edgewise infer --json` does."""
    config = validate(InferConfig, {} if infer_config is None else infer_config, "infer_config")
    return load_model(model, data=data, device=config.device, workspace=workspace, allow_code=allow_code).infer(
        query, infer_config
    )
