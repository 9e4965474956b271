import json
import os

import httpx
import mlflow
import pytest

from edgewise.tracking import registry
from edgewise.tracking.store import Store
from edgewise.workspace import Workspace
from tests.end_to_end.processes import assert_loopback_only, descendants, survivors
from tests.helpers import assert_close, command_json, server

TOKEN = "a-secret"
QUERIES = {
    "node": {"nodes": ["n0", "n7", "nobody"]},
    "link": {"source_node": "n3", "topk": 4},
    "graph": {"smiles": ["CCN", "oops", "c1ccccc1O"]},
    "embedding": {"similar_to": "n5", "topk": 3},
}


@pytest.fixture(scope="module")
def served(results):
    registry.promote(Store(Workspace.open()), results["node"]["model_id"], "groups@live")
    references = ["models:/groups@live", *(results[kind]["model_id"] for kind in ("link", "graph", "embedding"))]
    with server("serve", *references, env=os.environ | {"EDGEWISE_SERVE_TOKEN": TOKEN}) as (process, announcement):
        with httpx.Client(
            base_url=announcement["url"], headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60
        ) as http:
            yield process, http
        started = descendants(process)
    assert process.returncode == 0 and survivors(started) == []


@pytest.mark.parametrize("kind", QUERIES)
def test_the_cli_pyfunc_and_http_give_the_same_answer(served, results, monkeypatch, kind):
    result, body = results[kind], {"query": QUERIES[kind], "infer_config": {"return_prob": True}}
    options = ["--query", json.dumps(body["query"]), "--config", json.dumps(body["infer_config"])]
    from_cli = command_json("infer", result["model_id"], *options)
    assert from_cli["model_id"] == result["model_id"] and from_cli["returned_count"] >= 3
    assert_close(served[1].post(f"/v1/{kind}", json=body).json(), from_cli)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", result["tracking_uri"])
    assert_close(mlflow.pyfunc.load_model(result["model_uri"]).predict(body), from_cli)


def test_the_server_describes_itself(served, results):
    _, http = served
    assert http.get("/ready").json() == {"status": "ready", "models": 4}
    assert {model["model_id"] for model in http.get("/v1/models").json()["models"]} == {
        r["model_id"] for r in results.values()
    }
    assert http.get("/openapi.json").json()["paths"].keys() == {f"/v1/{kind}" for kind in QUERIES}
    assert http.post("/v1/node", json={"model_id": "groups@live"}).json()["model_id"] == results["node"]["model_id"]


@pytest.mark.parametrize(
    ("path", "content", "status", "message"),
    [
        ("/v1/node", b"{", 400, "not valid JSON"),
        ("/v1/node", b"[" * 100_000, 400, "nested too deeply"),
        ("/v1/node", b"[]", 400, "must be a mapping"),
        ("/v1/node", b'{"query": {"smiles": []}}', 400, "Unknown key 'query.smiles'"),
        ("/v1/node", b'{"model_id": "models:/other@alias"}', 404, "No node model"),
        ("/v1/nodes", b"{}", 404, "no such route"),
        ("/v1/graph", b" " * 9_000_000, 413, "8 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_are_json(served, path, content, status, message):
    response = served[1].post(path, content=content)
    assert response.status_code == status and message in response.json()["error"]


def test_the_token_guards_all_but_the_probes(served):
    _, http = served
    wrong = {"Authorization": "Bearer guess"}
    assert http.post("/v1/node", json={}, headers=wrong).status_code == 401
    assert http.get("/v1/models", headers=wrong).status_code == 401
    assert http.get("/health", headers=wrong).status_code == 200


def test_the_server_listens_on_loopback_only(served):
    assert_loopback_only(served[0])
