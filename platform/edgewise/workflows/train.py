"""One run: load, prepare, fit, evaluate once, publish."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from edgewise.cluster.placement import has_cluster, share_of
from edgewise.cluster.runner import Runner, machine_capacity, open_runner
from edgewise.data.catalog import Catalog, Loaded
from edgewise.data.splits import PARTS
from edgewise.errors import UserError
from edgewise.events import EpochDone, Event, Listener, Note, Stage
from edgewise.inference.devices import choose_device
from edgewise.inference.model_folder import Manifest, SavedModel, write_model
from edgewise.inference.predictor import Predictor
from edgewise.request.base import validate
from edgewise.request.schema import DataConfig, Request
from edgewise.request.scope import require_code_allowed
from edgewise.tasks import task_for
from edgewise.tracking.runs import Run, tracked_run, unfinished_run
from edgewise.tracking.store import Store
from edgewise.training.checkpoint import Checkpoint
from edgewise.workflows.preparation import Prepared, prepare
from edgewise.workspace import Workspace

Result = dict[str, Any]


@dataclass(frozen=True)
class Training:
    workspace: Workspace
    listen: Listener
    verbose: bool = False
    allow_code: bool = False

    def start(self, request: Request) -> Result:
        if not has_cluster(request):
            share_of(request, machine_capacity())
        self.listen(Stage("Loading data"))
        return self._run(
            request, Catalog(self.workspace).load(request.data, wants_graphs=request.traits.kind == "graph")
        )

    def resume(self, run_id: str) -> Result:
        values, tags = unfinished_run(Store(self.workspace), run_id)
        # The stored copy, for the files may have changed since.
        loaded = Catalog(self.workspace).load(DataConfig(dataset_id=tags["dataset_id"]))
        return self._run(validate(Request, values).model_copy(update={"graph_version": None}), loaded, run_id)

    def _run(self, request: Request, loaded: Loaded, resume: str | None = None) -> Result:
        started = time.monotonic()
        require_code_allowed(request, self.allow_code)
        self._tell(loaded.notes)
        self.listen(Stage("Preparing"))
        prepared = prepare(_with_data_named(request, loaded), loaded, self.workspace, self.allow_code)
        self._tell(prepared.notes)
        request, store = prepared.assignment.request, Store(self.workspace)
        with ExitStack() as tracking:
            with open_runner(request, self.listen, self.verbose) as runner:
                folder = tracking.enter_context(self._claim(resume)) if resume else None
                name = f"{request.method or request.backbone} on {loaded.entry.name}"
                run = tracking.enter_context(tracked_run(store, name, _tags(loaded, prepared, runner), resume))
                folder = folder or tracking.enter_context(self._claim(run.run_id))
                if resume is None:
                    run.log_request(request, loaded.entry.identity)
                self.listen(Stage(f"Training run {run.run_id}"))
                final = runner.fit(prepared.assignment, folder, lambda event: self._record(run, event))
            self.listen(Stage("Evaluating"))
            result = self._publish(run, loaded, prepared, final, started)
        shutil.rmtree(folder)
        return result

    @contextmanager
    def _claim(self, run_id: str) -> Iterator[Path]:
        folder = self.workspace.run_folder(run_id)
        try:
            claim = FileLock(folder / "lock").acquire(blocking=False)
        except Timeout:
            raise UserError(f"Run {run_id} is still going in another process.") from None
        with claim:
            yield folder

    def _tell(self, notes: list[str]) -> None:
        for note in notes:
            self.listen(Note(note))

    def _record(self, run: Run, event: Event) -> None:
        if isinstance(event, EpochDone):
            run.log_epoch(event)
        self.listen(event)

    def _publish(self, run: Run, loaded: Loaded, prepared: Prepared, final: Checkpoint, started: float) -> Result:
        progress, request, identity = final.progress, prepared.assignment.request, loaded.entry.identity
        if not progress.best_epoch:
            raise UserError(
                "Training diverged in its first epoch. Lower train_config.lr, or set algo_config.feature_scaling."
            )
        notes = (
            ["Training diverged, so it stopped early. A lower train_config.lr may do better."]
            if progress.diverged
            else []
        )
        outputs = final.tensors.get("validation", {}).get("outputs")
        trained = task_for(request).finish(
            prepared.assignment, final.tensors["best"], None if outputs is None else outputs.numpy()
        )
        with run.logged_model(request, identity) as model_id:
            manifest = Manifest(
                model_id=model_id,
                run_id=run.run_id,
                data=identity,
                blueprint=trained.blueprint,
                reading=loaded.entry.reading,
                seen_columns=prepared.seen_columns,
            )
            model = SavedModel(manifest, trained, prepared.split, prepared.seen, prepared.input_vectors)
            # The reported figures come from the Predictor, so they are those of the model that is served.
            device = choose_device("cpu" if request.algo_config.device == "cpu" else "auto")
            metrics, details = _evaluate(Predictor(model, loaded.dataset, identity, device), notes)
            metrics = {"train_loss": progress.history[progress.best_epoch - 1]["train_loss"]} | metrics
            self._tell(notes)
            result = {
                "success": True,
                "model_id": model_id,
                "run_id": run.run_id,
                "task": request.task,
                "model": request.method or request.backbone,
                **identity.model_dump(exclude={"name"}),
                "best_epoch": progress.best_epoch,
                "trained_epochs": len(progress.history),
                "stopped_early": progress.stopped_early or progress.diverged,
                "metric": request.train_config.metric,
                "metrics": metrics,
                "evaluation": details,
                **_facts(prepared, trained.blueprint.threshold),
                "notes": loaded.notes + prepared.notes + notes,
                "model_uri": f"models:/{model_id}",
                "tracking_uri": run.store.public_uri,
                "seconds": round(time.monotonic() - started, 2),
            }
            model = replace(model, manifest=manifest.model_copy(update={"metrics": metrics}))
            run.publish(model_id, lambda folder: write_model(model, folder), identity.fingerprint, result)
        return result


def _with_data_named(request: Request, loaded: Loaded) -> Request:
    """A request that leans on the data loaded last would not reproduce the run."""
    if request.data.path or request.data.edges:
        return request
    return request.model_copy(update={"data": request.data.model_copy(update={"dataset_id": loaded.entry.dataset_id})})


def _tags(loaded: Loaded, prepared: Prepared, runner: Runner) -> dict[str, object]:
    return loaded.entry.identity.model_dump(exclude={"name"}) | {
        "split_fingerprint": prepared.split.fingerprint,
        "runner": runner.name,
        "device": "cuda" if runner.share.gpus else "cpu",
    }


def _evaluate(predictor: Predictor, notes: list[str]) -> tuple[dict[str, float], dict[str, Any]]:
    """The one reading of the test split."""
    metrics: dict[str, float] = {}
    details, chosen = {}, predictor.request.train_config.metric
    for name in ("val", "test"):
        if (evaluation := predictor.answerer.evaluate(PARTS[name])) is not None:
            metrics |= {f"{name}_{metric}": value for metric, value in evaluation.metrics.items()}
            details[name] = evaluation.details
            if chosen not in evaluation.metrics:
                notes.append(f"{name}_{chosen} is undefined, since the labels of that split do not vary.")
    return metrics, details


def _facts(prepared: Prepared, threshold: float | None) -> Result:
    split, inputs = prepared.split, prepared.assignment.blueprint.preprocessing
    sample = prepared.assignment.request.data.sample
    facts = {
        "split": {"method": split.method} | {name: len(split.rows(part)) for name, part in PARTS.items()},
        "sample": sample and sample.model_dump(),
        "threshold": threshold,
        "uses_edge_features": inputs and bool(inputs.edges),
        "unmatched_nodes": prepared.unmatched_nodes if prepared.input_vectors else None,
    }
    return {name: value for name, value in facts.items() if value is not None}
