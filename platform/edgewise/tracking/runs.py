"""One MLflow run, from its request to its model."""

import json
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelOutput, Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from edgewise import __version__
from edgewise.data.catalog import DataIdentity
from edgewise.errors import NotFoundError, UserError
from edgewise.events import EpochDone
from edgewise.files import atomic_folder
from edgewise.request.base import dotted_items
from edgewise.tasks.contract import Blueprint
from edgewise.tracking import MODEL_DATA
from edgewise.tracking.store import Store

_RUNTIME = (
    "lightgbm",
    "mlflow",
    "numba",
    "numpy",
    "ogb",
    "pyarrow",
    "pydantic",
    "rdkit",
    "safetensors",
    "scipy",
    "torch",
)
_REQUEST_FILE = "request.yaml"
_FLUSH_EVERY_S = 5


class Run:
    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.client, self.run_id = store, store.client, run_id
        self._pending: list[Metric] = []
        self._flushed_at = time.monotonic()

    def log_request(self, values: Mapping[str, Any], data: DataIdentity) -> None:
        params = [Param(key, str(value)) for key, value in dotted_items(values)]
        self.client.log_batch(self.run_id, params=params)
        self.client.log_text(self.run_id, yaml.safe_dump(values, sort_keys=False, allow_unicode=True), _REQUEST_FILE)
        # A digest holds 36 characters, so the whole fingerprint is a tag.
        source = json.dumps({"uri": self.store.dataset_uri(data.fingerprint)})
        dataset = Dataset(data.name, data.fingerprint[:32], "local", source)
        self.client.log_inputs(self.run_id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])

    def log_checks(self, audit: Mapping[str, Any], rejected_file: str | None) -> None:
        self.client.log_text(self.run_id, json.dumps(audit, indent=1), "audit.json")
        if rejected_file and Path(rejected_file).exists():
            self.client.log_artifact(self.run_id, rejected_file, "rejected_rows")

    def log_report(self, path: Path) -> None:
        self.client.log_text(self.run_id, path.read_text(encoding="utf-8"), "report.html")

    def log_epoch(self, event: EpochDone) -> None:
        """Under names of their own, so that a run's `val_auc` is the kept model's and not the last epoch's."""
        self._pending += [Metric(f"epoch/{name}", value, now(), event.epoch) for name, value in event.metrics.items()]
        if time.monotonic() - self._flushed_at > _FLUSH_EVERY_S:
            self.flush()

    def flush(self) -> None:
        pending, self._pending, self._flushed_at = self._pending, [], time.monotonic()
        self.client.log_batch(self.run_id, pending)

    @contextmanager
    def logged_model(self, blueprint: Blueprint, data: DataIdentity) -> Iterator[str]:
        """Reserves a model id, and takes it back unless the block ends well."""
        experiment, request = self.store.experiment.experiment_id, blueprint.request
        params = {"task": request.task, "model": blueprint.name, "data": data.name}
        params |= {"metric": request.train_config.metric} if request.train_config.metric else {}
        model_id = self.client.create_logged_model(experiment, "model", self.run_id, params=params).model_id
        try:
            yield model_id
        except BaseException:
            shutil.rmtree(self.store.workspace.model_folder(model_id), ignore_errors=True)
            self.client.delete_logged_model(model_id)
            raise

    def publish(
        self, model_id: str, write: Callable[[Path], None], fingerprint: str, result: Mapping[str, Any]
    ) -> None:
        """`write` fills a model folder. The model is ready, and found by its id, only once all of it is stored."""
        self.store.keep_dataset(fingerprint)
        with tempfile.TemporaryDirectory(dir=self.store.workspace.folder) as scratch:
            data, packaged = Path(scratch) / MODEL_DATA.name, Path(scratch) / "packaged"
            write(data)
            mlflow.pyfunc.save_model(
                packaged,
                loader_module="edgewise.tracking.pyfunc",
                data_path=str(data),
                mlflow_model=Model(run_id=self.run_id, model_id=model_id),
                # Edgewise itself is not listed: on PyPI that name is not this project.
                pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in _RUNTIME],
                model_config={
                    "dataset_uri": self.store.dataset_uri(fingerprint),
                    "workspace": self.store.workspace.name,
                },
            )
            self.client.log_model_artifacts(model_id, str(packaged))
            self.client.log_text(self.run_id, json.dumps(result, indent=1), "result.json")
            metrics = result["metrics"] | {key: result[key] for key in ("best_epoch", "trained_epochs")}
            self._pending += [Metric(name, value, now(), 0, model_id=model_id) for name, value in metrics.items()]
            baselines = {
                f"baseline/{found['name']}/{name}": value
                for found in result["baselines"]
                for name, value in found["metrics"].items()
                if name.partition("_")[2] == result["metric"]
            }
            self._pending += [Metric(name, value, now(), 0) for name, value in baselines.items()]
            self.flush()
            if result["verdict"]:
                self.client.set_tag(self.run_id, "verdict", result["verdict"]["outcome"])
            self.client.log_outputs(self.run_id, [LoggedModelOutput(model_id, 0)])
            self.client.finalize_logged_model(model_id, "READY")
            with atomic_folder(self.store.workspace.model_folder(model_id)) as draft:
                shutil.copytree(packaged, draft, dirs_exist_ok=True, copy_function=shutil.move)


@contextmanager
def tracked_run(store: Store, name: str, tags: Mapping[str, object], resume: str | None) -> Iterator[Run]:
    """Ends the run as finished, failed or killed, so that none stays running."""
    if resume is None:
        versions = {f"version.{library}": version(library) for library in (*_RUNTIME, "ray")}
        all_tags = {key: str(value) for key, value in tags.items()} | versions | {"version.edgewise": __version__}
        run_id = store.client.create_run(store.experiment.experiment_id, tags=all_tags, run_name=name).info.run_id
    else:
        run_id = resume
        store.client.update_run(run_id, "RUNNING")
    run, status = Run(store, run_id), "KILLED"
    try:
        yield run
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        run.flush()
        store.client.set_terminated(run_id, status)


def unfinished_run(store: Store, run_id: str) -> tuple[dict[str, Any], dict[str, str]]:
    """The resolved request and the tags of a run that can be resumed."""
    try:
        run = store.client.get_run(run_id)
    except MlflowException:
        run = None
    if run is None or run.info.experiment_id != store.experiment.experiment_id:
        raise NotFoundError(f"Workspace {store.workspace.name!r} has no run {run_id!r}.")
    if run.info.status == "FINISHED":
        raise UserError(f"Run {run_id} has finished, so there is nothing to resume.")
    with tempfile.TemporaryDirectory() as scratch:
        request = Path(store.client.download_artifacts(run_id, _REQUEST_FILE, scratch))
        return yaml.safe_load(request.read_bytes()), run.data.tags


def now() -> int:
    return int(time.time() * 1000)
