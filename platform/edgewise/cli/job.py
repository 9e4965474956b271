"""Where a submitted job starts, in the folder that came with it."""

import os
import sys
from pathlib import Path

from edgewise.cli.invocation import Invocation
from edgewise.cli.main import fail, main
from edgewise.cluster.job_bundle import JOB_FILE, JobOrder
from edgewise.events import EVENTS_VARIABLE

if __name__ == "__main__":
    order = JobOrder.model_validate_json(Path(JOB_FILE).read_bytes())
    if order.tracking_uri:
        os.environ["MLFLOW_TRACKING_URI"] = order.tracking_uri
    if Path(order.witness).exists():
        os.environ["EDGEWISE_HOME"] = order.home
    elif not os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http://", "https://", "databricks")):
        message = (
            "The cluster cannot see your workspace, so the model would stay in a store on its head node. "
            "Set MLFLOW_TRACKING_URI to an MLflow server: where you submit, or on the cluster if it holds a password."
        )
        fail(Invocation(as_json=True), message, 2)
    os.environ[EVENTS_VARIABLE] = "json"
    sys.argv[1:] = order.arguments
    main()
