"""One sweep: run the trials, choose on validation data, test the winner's seeds, publish."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from edgewise.cluster.trial_runners import open_trial_runner
from edgewise.data.catalog import Loaded
from edgewise.errors import UserError
from edgewise.events import Note, Stage
from edgewise.request.parsing import Settings
from edgewise.request.schema import Request
from edgewise.request.traits import AUTO
from edgewise.tasks import supervised_task
from edgewise.tasks.calibration import calibrated
from edgewise.tasks.contract import Assignment
from edgewise.tasks.metrics import merit
from edgewise.tracking.store import Store
from edgewise.tracking.trial_runs import TrialRuns
from edgewise.training.checkpoint import Progress
from edgewise.workflows.publishing import Circumstances, Finalist, Result, Tested, publish
from edgewise.workflows.sweep.auto import AutoSearch
from edgewise.workflows.sweep.dispatch import Dispatch, Grounds
from edgewise.workflows.sweep.journal import Journal
from edgewise.workflows.sweep.probing import holding_out, prepare_probe
from edgewise.workflows.sweep.search import Search
from edgewise.workflows.sweep.space_searches import search_for
from edgewise.workflows.sweep.trials import Record, key_of
from edgewise.workflows.workflow import Workflow, hardware_of


@dataclass(frozen=True)
class _Winner:
    config: Settings
    finalists: dict[int, Finalist]
    """By seed, the best on validation data first."""
    own_trials: dict[int, Record]
    """By seed, if the winner is a single configuration."""


class Sweep(Workflow):
    def run(self, request: Request, loaded: Loaded, resume: str | None) -> Result:
        started, probe = time.monotonic(), None
        if request.traits.kind == "embedding":
            probe = prepare_probe(request, loaded, self.workspace, self.allow_code)
            request = holding_out(request, probe.assignment.request)
            self.listen(Note(f"Trials are ranked by a probe for {probe.assignment.request.task}, on validation data."))
        grounds = Grounds(self, request, loaded, probe)
        metric = (probe or grounds.first).assignment.request.train_config.metric or ""
        store, values = Store(self.workspace), request.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        with ExitStack() as tracking:
            with open_trial_runner(request, self.listen, self.verbose) as runner:
                hardware, name = (
                    hardware_of(runner.name, runner.share, request),
                    AUTO if request.model == AUTO else "Sweep",
                )
                first = replace(grounds.first, loaded=loaded)
                run, folder = tracking.enter_context(self.tracked(store, name, values, first, hardware, resume))
                journal, children = Journal(folder), TrialRuns(run)

                is_auto = request.model == AUTO
                search = (
                    AutoSearch(request, metric, journal, grounds.first)
                    if is_auto
                    else search_for(request, metric, journal)
                )
                self.listen(Stage(f"Sweep {run.run_id}"))
                with Dispatch(search, grounds, children, self.listen) as dispatch:
                    runner.run(dispatch)
            if not search.ranking():
                first_error = next(record.error for record in search.records if record.error)
                raise UserError(f"Every configuration failed. The first says: {first_error}")
            self.listen(Stage("Testing the winner"))
            winner = _blended(search) if isinstance(search, AutoSearch) else _best(search, grounds)
            prepared = grounds.for_publishing(search.trial({} if is_auto else winner.config, search.seeds[0]).request)
            tested = Tested.of(prepared, list(winner.finalists.values()))
            crowned = {}
            for seed, metrics in zip(winner.finalists, tested.metrics, strict=True):
                if seed in winner.own_trials:
                    crowned[winner.own_trials[seed].key] = figures = {
                        name: value for name, value in metrics.items() if name.startswith("test_")
                    }
                    children.crown(winner.own_trials[seed].key, figures)
            trials = [
                record.entry
                | {"run_id": children.ids[record.key], "metrics": record.metrics | crowned.get(record.key, {})}
                for record in search.records
            ]
            sweep = {"metric": metric, "best_config": winner.config, "seeds": list(winner.finalists), "trials": trials}
            if probe is not None:
                sweep["probe"] = probe.assignment.request.task
            histories = [record.progress.history for record in search.records]
            return publish(run, tested, Circumstances(started, hardware, sweep, histories), self.listen)


def _best(search: Search, grounds: Grounds) -> _Winner:
    candidate, name, finalists = search.ranking()[0], f"val_{search.metric}", {}
    visible = grounds.of(search.trial(candidate.config, search.seeds[0]).request).visible
    for record in sorted(candidate.ended, key=lambda own: (-merit(search.metric, own.metrics[name]), own.seed)):
        model, outputs = search.journal.read(record, visible.dataset)
        if len(outputs):
            assignment = Assignment(model.blueprint, visible.dataset, visible.split)
            model = calibrated(model, supervised_task(assignment.request).validation(assignment), outputs)
        finalists[record.seed] = Finalist(model, record.progress, {} if len(outputs) else record.metrics)
    return _Winner(candidate.config, finalists, {record.seed: record for record in candidate.ended})


def _blended(search: AutoSearch) -> _Winner:
    members = {seed: records for seed in search.seeds if (records := search.members(search.shares, seed))}
    built, finalists = {seed: search.build(search.shares, seed) for seed in members}, {}
    for seed in sorted(built, key=lambda seed: -merit(search.metric, built[seed][1].evaluation.metrics[search.metric])):
        networks = (record.progress for record in members[seed] if record.progress.history)
        finalists[seed] = Finalist(built[seed][0], next(networks, Progress()))
    if len(records := members[search.seeds[0]]) == 1:
        return _Winner(records[0].config, finalists, {seed: own[0] for seed, own in members.items()})
    blend = [{"share": round(search.shares[key_of(record.config)], 4)} | record.config for record in records]
    return _Winner({"blend": blend}, finalists, {})
