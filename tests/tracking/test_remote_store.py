"""A workspace on an MLflow server, used from two machines that share no disk."""

import os
import signal
import subprocess
import sys
import time

import mlflow
import pytest

import edgewise
from edgewise import UserError
from edgewise.ports import is_listening
from edgewise.tracking import registry
from edgewise.tracking.store import Store
from edgewise.workspace import Workspace
from tests.helpers import assert_close, free_port


@pytest.fixture
def tracking_server(tmp_path, monkeypatch):
    port = free_port()
    line = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    line += [
        "--backend-store-uri",
        f"sqlite:///{tmp_path}/server.db",
        "--artifacts-destination",
        str(tmp_path / "kept"),
    ]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(line, env=environment, cwd=tmp_path, start_new_session=True) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_listening("127.0.0.1", port):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            yield tmp_path / "kept"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_model_and_one_copy_of_its_graph_reach_another_machine(tracking_server, requests, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWISE_HOME", str(tmp_path / "first"))
    for seed in (0, 1):
        result = edgewise.train(
            requests["node_classification"], train_config={"epochs": 2, "seed": seed}, progress=False
        )
    registry.promote(Store(Workspace.open()), result["model_id"], "groups@live")
    expected = edgewise.infer(result["model_id"], {"nodes": ["n0"]})
    assert len(list(tracking_server.rglob("dataset.json"))) == 1

    monkeypatch.setenv("EDGEWISE_HOME", str(tmp_path / "second"))
    assert_close(edgewise.infer("groups@live", {"nodes": ["n0"]}), expected)
    with pytest.raises(UserError, match="has no model"):
        edgewise.load_model("groups@live", workspace="elsewhere")

    monkeypatch.setenv("EDGEWISE_HOME", str(tmp_path / "third"))
    assert_close(mlflow.pyfunc.load_model("models:/groups@live").predict({"nodes": ["n0"]}), expected)
