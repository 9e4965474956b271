"""One run: load, prepare, fit, publish."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from edgewise.cluster.placement import has_cluster, share_of
from edgewise.cluster.runner import Runner, machine_capacity, open_runner
from edgewise.data.catalog import Catalog, Loaded
from edgewise.errors import UserError
from edgewise.events import EpochDone, Event, Listener, Note, Stage
from edgewise.request.base import validate
from edgewise.request.schema import DataConfig, Request
from edgewise.request.scope import require_code_allowed
from edgewise.tracking.runs import Run, tracked_run, unfinished_run
from edgewise.tracking.store import Store
from edgewise.workflows.preparation import Prepared, prepare
from edgewise.workflows.publishing import Result, publish
from edgewise.workspace import Workspace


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
        for finding in prepared.audit["findings"]:
            self.listen(Note(f"Audit: {finding['message']}", is_warning=True))
        request, store = prepared.assignment.request, Store(self.workspace)
        with ExitStack() as tracking:
            with open_runner(request, self.listen, self.verbose) as runner:
                folder = tracking.enter_context(self._claim(resume)) if resume else None
                name = f"{request.method or request.backbone} on {loaded.entry.name}"
                run = tracking.enter_context(tracked_run(store, name, _tags(loaded, prepared, runner), resume))
                folder = folder or tracking.enter_context(self._claim(run.run_id))
                if resume is None:
                    run.log_request(request, loaded.entry.identity)
                    run.log_checks(prepared.audit, loaded.entry.rejected_file)
                self.listen(Stage(f"Training run {run.run_id}"))
                try:
                    final = runner.fit(prepared.assignment, folder, lambda event: self._record(run, event))
                except KeyboardInterrupt:
                    self.listen(Note(f"To go on from the last checkpoint: edgewise train --resume {run.run_id}"))
                    raise
            self.listen(Stage("Evaluating"))
            result = publish(run, loaded, prepared, final, started, self.listen)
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


def _with_data_named(request: Request, loaded: Loaded) -> Request:
    """A request that leans on the data loaded last would not reproduce the run."""
    if request.data.names_files:
        return request
    return request.model_copy(update={"data": request.data.model_copy(update={"dataset_id": loaded.entry.dataset_id})})


def _tags(loaded: Loaded, prepared: Prepared, runner: Runner) -> dict[str, object]:
    return loaded.entry.identity.model_dump(exclude={"name"}) | {
        "split_fingerprint": prepared.split.fingerprint,
        "runner": runner.name,
        "device": "cuda" if runner.share.gpus else "cpu",
    }
