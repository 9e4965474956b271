"""Jobs on a two-node cluster with token auth, on loopback."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest

import edgewise
from edgewise.cluster.session import EMBEDDED_SWITCHES, isolated_home
from edgewise.tracking.store import Store
from edgewise.workspace import Workspace
from tests.end_to_end.processes import assert_loopback_only, descendants
from tests.helpers import child_runs, command, command_json, free_port

BIN = Path(sys.executable).parent
# `ray start` refuses a second node under the switch that keeps Ray on loopback.
START = """
import signal, sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "object_store_memory": 200_000_000, "dashboard_agent_listen_port": 0}
head = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": int(sys.argv[1])}
cluster = Cluster(initialize_head=True, head_node_args=node | head)
# Each node unpacks a job anew, over whatever another has put in the same folder.
cluster.add_node(**node, runtime_env_dir_name="second")
print("ready", flush=True)
signal.pause()
"""


def end(process):
    for member in [*descendants(process), process]:
        with suppress(psutil.Error):
            member.send_signal(signal.SIGKILL)
    process.wait()


@pytest.fixture(scope="module")
def address():
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_AUTH_TOKEN", EMBEDDED_SWITCHES["RAY_AUTH_TOKEN"])
        own = {"PATH": f"{BIN}:{os.environ['PATH']}", "EDGEWISE_HOME": f"{scratch}/state", "RAY_AUTH_MODE": "token"}
        own["RAY_TMPDIR"] = scratch
        environment, port = os.environ | EMBEDDED_SWITCHES | isolated_home(Path(scratch, "home")) | own, free_port()
        line = [sys.executable, "-c", START, str(port)]
        with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as cluster:
            try:
                assert "ready\n" in cluster.stdout
                assert_loopback_only(cluster)
                yield f"http://127.0.0.1:{port}"
            finally:
                end(cluster)


@pytest.fixture
def job_file(requests, tmp_path):
    (path := tmp_path / "it's $(a) job.json").write_text(json.dumps(requests["node_classification"]))
    return path


def test_a_job_spans_both_nodes_and_its_progress_is_paged(address, job_file, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-for-the-cluster")
    options = "resources.workers=2", "train_config.epochs=3", f"resources.storage={tmp_path / 'shared'}"
    result = command_json("submit", "train", job_file, *options, "--address", address, "--wait")
    assert edgewise.infer(result["model_id"], {"split": "val"})["evaluation"]["acc"] == result["metrics"]["val_acc"]
    assert list((tmp_path / "shared").iterdir()) == [] and command_json("jobs", "result", result["job_id"]) == result
    first = command_json("jobs", "status", result["job_id"], "--progress-limit", 2)
    rest = command_json("jobs", "status", result["job_id"], "--after-seq", first["progress_cursor"])
    events = first["progress"] + rest["progress"]
    assert (first["progress_has_more"], rest["progress_has_more"], rest["job"]["status"]) == (True, False, "done")
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1)) and 3 in [
        event.get("epoch") for event in events
    ]
    token = os.environ["RAY_AUTH_TOKEN"]
    shown = httpx.get(
        f"{address}/api/jobs/{result['job_id']}", headers={"Authorization": f"Bearer {token}"}, trust_env=False
    ).text
    assert "edgewise.cli.job" in shown and token not in shown and "not-for-the-cluster" not in shown


def test_a_stopped_sweep_ends_its_run_and_publishes_nothing(address, job_file):
    space = "tune.space.train_config.lr={uniform: [0.001, 0.01]}", "tune.trials=10000", "--address", address
    job_id, deadline = command_json("submit", "tune", job_file, *space)["job_id"], time.monotonic() + 300
    events = []
    while "trial" not in [event["event"] for event in events]:
        assert time.monotonic() < deadline, command_json("jobs", "logs", job_id)["logs"]
        time.sleep(2)
        events = command_json("jobs", "status", job_id)["progress"]
    assert command_json("jobs", "stop", job_id)["status"] == "stopped"
    run_id = next(event["text"].split()[1] for event in events if event.get("text", "").startswith("Sweep "))
    run = Store(Workspace.open()).client.get_run(run_id)
    assert run.info.status == "KILLED" and not run.outputs.model_outputs
    assert {child.info.status for child in child_runs(run_id)} == {"FINISHED"}


def test_a_worker_that_fits_on_no_node_is_refused(address, job_file):
    refused = command("submit", "train", job_file, "resources.cpus_per_worker=2", "--address", address, "--wait")
    assert refused.returncode == 2 and "have room for 0 such workers" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "token", "message"),
    [
        (["jobs", "status", "nobody/../x"], None, "has no job"),
        (["jobs", "status", "nobody"], "0" * 64, "needs its token"),
        (
            ["submit", "train", "task=link_prediction", "data.edges=s3://key:secret@bucket/e.csv"],
            None,
            "holds credentials",
        ),
    ],
)
def test_a_mistake_is_named(address, monkeypatch, arguments, token, message):
    monkeypatch.setenv("RAY_AUTH_TOKEN", token or os.environ["RAY_AUTH_TOKEN"])
    refused = command(*arguments, "--address", address)
    assert refused.returncode == 2 and message in refused.stderr
