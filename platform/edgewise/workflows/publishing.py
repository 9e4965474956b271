"""The end of a run: the one reading of the test split, the result, and the model in the store."""

import time
from dataclasses import replace
from typing import Any

from edgewise.data.catalog import Loaded
from edgewise.data.splits import PARTS
from edgewise.errors import UserError
from edgewise.events import Listener, Note
from edgewise.inference.devices import choose_device
from edgewise.inference.model_folder import Manifest, SavedModel, write_model
from edgewise.inference.predictor import Predictor
from edgewise.tasks import task_for
from edgewise.tasks.contract import TrainedModel
from edgewise.tracking.runs import Run
from edgewise.training.checkpoint import Checkpoint
from edgewise.workflows.preparation import Prepared

Result = dict[str, Any]


def publish(
    run: Run, loaded: Loaded, prepared: Prepared, final: Checkpoint, started: float, listen: Listener
) -> Result:
    progress, request, identity = final.progress, prepared.assignment.request, loaded.entry.identity
    trained, notes = _best_model(prepared, final), []
    if progress.diverged:
        notes.append("Training diverged, so it stopped early. A lower train_config.lr may do better.")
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
        for note in notes:
            listen(Note(note))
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
            **loaded.entry.model_dump(include={"rejected_rows", "rejected_file"}),
            "audit": prepared.audit,
            "notes": loaded.notes + prepared.notes + notes,
            "model_uri": f"models:/{model_id}",
            "tracking_uri": run.store.public_uri,
            "seconds": round(time.monotonic() - started, 2),
        }
        model = replace(model, manifest=manifest.model_copy(update={"metrics": metrics}))
        run.publish(model_id, lambda folder: write_model(model, folder), identity.fingerprint, result)
    return result


def _best_model(prepared: Prepared, final: Checkpoint) -> TrainedModel:
    if not final.progress.best_epoch:
        raise UserError("Training diverged in its first epoch. Lower train_config.lr, or scale the features.")
    outputs = final.tensors.get("validation", {}).get("outputs")
    task = task_for(prepared.assignment.request)
    return task.finish(prepared.assignment, final.tensors["best"], None if outputs is None else outputs.numpy())


def _evaluate(predictor: Predictor, notes: list[str]) -> tuple[dict[str, float], dict[str, Any]]:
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
