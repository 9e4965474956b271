"""Edgewise from Python. Requests are checked before torch or MLflow loads, so a mistake is reported at once."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from edgewise.cluster import jobs
from edgewise.cluster.placement import has_cluster, require_cpus, usable_cpus
from edgewise.console.progress import progress_display
from edgewise.errors import UserError
from edgewise.events import Note, Stage
from edgewise.request.base import validate
from edgewise.request.locations import FILE_KEYS
from edgewise.request.parsing import Settings, build_data_config, build_request, data_values, read_settings, settings_of
from edgewise.request.queries import InferConfig
from edgewise.request.schema import DataConfig, Device, Request
from edgewise.request.scope import require_code_allowed
from edgewise.request.search_space import build_sweep, variants
from edgewise.request.traits import AUTO
from edgewise.workspace import Workspace

if TYPE_CHECKING:
    from edgewise.inference.predictor import Predictor

Values = Mapping[str, Any]
Reference = str | os.PathLike[str]
Data = Any
"""The keys of a request's `data`, or the value of `data.path` alone.

A data frame may stand for any table, and a PyG `Data` object, data set or list for `data.path`.
"""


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
    settings, place = _settings(request, overrides, resume), Workspace.open(workspace)
    if str(settings.get("model")).lower() == AUTO:
        return tune(settings, workspace=workspace, progress=progress, verbose=verbose, allow_code=allow_code)
    checked = None if resume else build_request(_staged(settings, place))
    _require_runnable([checked] if checked else [], allow_code)
    with progress_display(progress) as listen:
        listen(Stage("Starting"))
        from edgewise.workflows.resuming import resumed
        from edgewise.workflows.train import Training

        setting = place, listen, verbose, allow_code
        return Training(*setting).start(checked) if checked else resumed(resume or "", *setting)


def tune(
    request: Values | Reference | None = None,
    *,
    resume: str | None = None,
    workspace: str | None = None,
    progress: bool = True,
    verbose: bool = False,
    allow_code: bool = False,
    **overrides: Any,
) -> dict[str, Any]:
    """Runs a sweep, and returns the result of its winner with `best_config` and `trials`. Arguments are as for `train`.

    tune("cora.yaml", tune={"space": {"model": ["GCN", "GAT"]}, "seeds": [0, 1, 2]})
    """
    settings, place = _settings(request, overrides, resume), Workspace.open(workspace)
    if resume:
        return train(resume=resume, workspace=workspace, progress=progress, verbose=verbose, allow_code=allow_code)
    checked = build_sweep(_staged(settings, place))
    _require_runnable(variants(checked), allow_code)
    with progress_display(progress) as listen:
        listen(Stage("Starting"))
        from edgewise.workflows.sweep.run import Sweep

        return Sweep(place, listen, verbose, allow_code).start(checked)


def submit(
    command: Literal["train", "tune"],
    request: Values | Reference | None = None,
    *,
    address: str,
    workspace: str | None = None,
    allow_code: bool = False,
    **overrides: Any,
) -> jobs.Job:
    """Starts `train` or `tune` as a job on the Ray cluster whose job address is `address`, such as http://head:8265."""
    place = Workspace.open(workspace)
    settings = _staged(_settings(request, overrides, None), place)
    is_search = command == "tune" or str(settings.get("model")).lower() == AUTO
    checked = (build_sweep if is_search else build_request)(settings)
    for variant in variants(checked):
        require_code_allowed(variant, allow_code)
    return jobs.Job(jobs.submit(command, checked, address, place, allow_code), address, place)


def _settings(request: Values | Reference | None, overrides: Values, resume: str | None) -> Settings:
    settings = read_settings(Path(request)) if isinstance(request, str | os.PathLike) else settings_of(request or {})
    settings |= settings_of(overrides)
    if resume is not None and settings:
        raise UserError("A resumed run keeps its own request. Give the run id alone.")
    return settings


def _require_runnable(requests: list[Request], allow_code: bool) -> None:
    for request in requests:
        require_code_allowed(request, allow_code)
        if not has_cluster(request):
            require_cpus(request, usable_cpus(), "this machine")


def load_data(
    data: Data = None,
    *,
    name: str | None = None,
    workspace: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> dict[str, Any]:
    """Validates and registers a data set, given by the keys of a request's `data`. It is listed under `name`."""
    place = Workspace.open(workspace)
    if not (config := _data_config(data, keys, place)).names_files:
        raise UserError("Say what to load: data.path=FILE_OR_FOLDER, data.edges=FILE or data.name=PUBLIC_SET.")
    with progress_display(progress) as listen:
        listen(Stage("Loading data"))
        from edgewise.data.catalog import Catalog

        loaded = Catalog(place).load(config, name=name)
        for note in loaded.notes:
            listen(Note(note))
    return {"success": True, **loaded.entry.model_dump(exclude={"reading"}), "notes": loaded.notes}


def inspect_data(
    data: Data = None,
    *,
    task: str | None = None,
    split: Values | None = None,
    workspace: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> dict[str, Any]:
    """Describes a data set, and the parts that `task` would get under `split`, which is `train_config.split`."""
    place = Workspace.open(workspace)
    config = _data_config(data, keys, place)
    with progress_display(progress) as listen:
        listen(Stage("Loading data"))
        from edgewise.data.catalog import Catalog
        from edgewise.workflows.inspection import inspect

        found = inspect(Catalog(place).load(config, wants_graphs=None), config, task, dict(split or {}), place)
        for note in found["notes"]:
            listen(Note(note))
    return {"success": True, **found}


def load_model(
    model: Reference,
    *,
    data: Data = None,
    device: Device = "auto",
    workspace: str | None = None,
    allow_code: bool = False,
) -> "Predictor":
    """Opens a model for many queries: `load_model(model_id).infer({"nodes": ["17"]})`.

    `model` is a model id, `NAME@ALIAS`, an MLflow URI or an exported folder. `data` replaces its own graph.
    """
    place = Workspace.open(workspace)
    config = _data_config(data, {}, place)
    from edgewise.data.catalog import Catalog
    from edgewise.inference.model_folder import read_manifest
    from edgewise.tracking.locating import locate

    located, other = locate(os.fspath(model), place), None
    if config.model_fields_set:
        manifest = read_manifest(located.folder)
        inputs = manifest.blueprint.preprocessing
        other = Catalog(place).load_like(config, manifest.reading, inputs.kinds if inputs else {})
    return located.predictor(device, other, allow_code)


def infer(
    model: Reference,
    query: Values | None = None,
    infer_config: Values | None = None,
    *,
    data: Data = None,
    workspace: str | None = None,
    allow_code: bool = False,
) -> dict[str, Any]:
    """Answers one query, as `edgewise infer --json` does."""
    config = validate(InferConfig, {} if infer_config is None else infer_config, "infer_config")
    return load_model(model, data=data, device=config.device, workspace=workspace, allow_code=allow_code).infer(
        query, infer_config
    )


def _data_config(data: Data, keys: Values, place: Workspace) -> DataConfig:
    return build_data_config(data_values(_staged(settings_of({"data": data}) | settings_of({"data": keys}), place)))


def _staged(settings: Settings, place: Workspace) -> Settings:
    """With a file in place of each Python object, so that the stored request still reproduces the run."""

    def as_file(value: Any, key: str) -> Any:
        if isinstance(value, str):
            return value
        if key == "nodes" and isinstance(value, tuple):
            return tuple(as_file(table, key) for table in value)
        from edgewise.data.sources.objects import staged

        return staged(value, key, place.cache)

    given = {key: value for key in FILE_KEYS if (value := settings.get(f"data.{key}")) is not None}
    return settings | {f"data.{key}": as_file(value, key) for key, value in given.items()}
