"""Going on with a run or a sweep that did not finish."""

from edgewise.events import Listener
from edgewise.request.base import validate
from edgewise.request.schema import Request
from edgewise.tracking.runs import unfinished_run
from edgewise.tracking.store import Store
from edgewise.workflows.publishing import Result
from edgewise.workflows.sweep.run import Sweep
from edgewise.workflows.train import Training
from edgewise.workspace import Workspace


def resumed(run_id: str, workspace: Workspace, listen: Listener, verbose: bool, allow_code: bool) -> Result:
    values, tags = unfinished_run(Store(workspace), run_id)
    request = validate(Request, values).model_copy(update={"graph_version": None})
    workflow = (Training if request.tune is None else Sweep)(workspace, listen, verbose, allow_code)
    return workflow.resume(run_id, request, tags["dataset_id"])
