"""The MLflow UI on a workspace's embedded store."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edgewise.errors import UserError
from edgewise.ports import LOOPBACK, is_listening, require_free_port
from edgewise.tracking.store import Store

_STARTUP_LIMIT_S = 120
_VIEW = "workflowType=machine_learning"
"""Without it, the UI opens on its pages for language models."""


@contextmanager
def running_ui(store: Store, port: int, verbose: bool) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """Loopback only, since the UI has no login and can delete runs."""
    if not store.is_embedded:
        raise UserError(f"MLFLOW_TRACKING_URI points at {store.public_uri}. Open that store's own UI, or unset it.")
    require_free_port(LOOPBACK, port)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store.uri, "--workers", "1"]
    command += ["--host", LOOPBACK, "--port", str(port), "--no-serve-artifacts"]
    command += ["--default-artifact-root", store.workspace.artifacts.as_uri()]
    # The server would otherwise start nine more processes for jobs that Edgewise has no use for.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    log = store.workspace.folder / "ui.log"
    with log.open("wb") as file:
        output = sys.stderr if verbose else file
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        deadline = time.monotonic() + _STARTUP_LIMIT_S
        while not is_listening(LOOPBACK, port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The MLflow server did not start. Its log is {log}.")
            time.sleep(0.1)
        yield f"http://{LOOPBACK}:{port}/#/experiments/{store.experiment.experiment_id}/runs?{_VIEW}", server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
