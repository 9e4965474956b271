import json

import numpy as np
import pytest
from mlflow.artifacts import load_text

import edgewise
from edgewise.tracking.store import Store
from edgewise.workspace import Workspace
from tests.helpers import command, command_json, prepared
from tests.samples import GROUPS, read_csv, write_csv


def findings(request, check, **overrides):
    return [found for found in prepared(request, **overrides).audit["findings"] if found["check"] == check]


def test_honest_data_raises_nothing(requests):
    for task in ("node_classification", "node_regression", "link_prediction", "graph_classification"):
        assert prepared(requests[task]).audit["findings"] == []


@pytest.mark.parametrize(
    ("task", "copy"),
    [
        ("node_classification", lambda row: f"team {row[5]}"),
        ("node_classification", lambda row: [7.5, 1.5, 3.5][GROUPS.index(row[5])] + float(row[1]) / 100),
        ("node_classification", lambda row: ["", "2020-01-01", "2024-01-01"][GROUPS.index(row[5])]),
        ("node_classification", lambda row: str([float(row[1]), GROUPS.index(row[5])])),
        ("node_regression", lambda row: -np.log(float(row[6]))),
    ],
)
def test_a_feature_that_gives_away_the_label_is_named(requests, communities, tmp_path, task, copy):
    header, *rows = read_csv(communities["nodes"])
    nodes = write_csv(tmp_path / "nodes.csv", [[*header, "echo"], *([*row, copy(row)] for row in rows)])
    assert [found["feature"] for found in findings(requests[task], "giveaway", data={"nodes": nodes})] == ["echo"]


def test_a_class_that_a_split_lacks_is_named(requests, communities, tmp_path):
    rows = [
        [*row[:5], "red" if row[5:8:2] == ["blue", "val"] else row[5], *row[6:]]
        for row in read_csv(communities["nodes"])
    ]
    (found,) = findings(
        requests["node_classification"], "missing_class", data={"nodes": write_csv(tmp_path / "n.csv", rows)}
    )
    assert (found["split"], found["classes"]) == ("val", {"group": ["blue"]})


def test_the_run_tells_of_a_molecule_in_train_and_test_and_of_rejected_rows(requests, molecules, tmp_path):
    extra = [["OCCCl", 0, 4, "train"], ["ClCCO", 0, 4, "test"], ["not one", 0, 0, "train"]]
    extra += [["C[C@H](N)O", 1, 4, "train"], ["C[C@@H](N)O", 1, 4, "test"]]
    data = {"path": write_csv(tmp_path / "copies.csv", read_csv(molecules["path"]) + extra)}
    result = edgewise.train(requests["graph_classification"], data=data, train_config={"epochs": 1}, progress=False)
    (found,) = result["audit"]["findings"]
    assert (found["check"], found["split"], found["count"], result["rejected_rows"]) == ("overlap", "test", 1, 1)
    stored = Store(Workspace.open()).client.get_run(result["run_id"]).info.artifact_uri
    assert json.loads(load_text(f"{stored}/audit.json")) == result["audit"]


def test_graphs_that_differ_only_in_their_edge_features_are_no_copies(public_data):
    data = {"path": public_data / "tu/MUTAG"}
    assert findings({"task": "graph_classification", "data": data}, "overlap") == []
    assert edgewise.inspect_data(data, progress=False)["repeated_graphs"] == 0


def test_inspect_counts_what_is_odd_about_a_graph(tmp_path):
    edges = [["source", "target"], *(["hub", node] for node in range(20)), [0, "hub"], [1, 1], [2, "ghost"], [3, ""]]
    nodes = [
        ["id", "label", "split"],
        ["hub", "a", "train"],
        *([n, "ab"[n % 2], ("train", "val")[n >= 16]] for n in range(20)),
    ]
    files = f"data.edges={write_csv(tmp_path / 'e.csv', edges)}", f"data.nodes={write_csv(tmp_path / 'n.csv', nodes)}"
    found = command_json("data", "inspect", *files)
    assert [found[key] for key in ("merged_edges", "self_loops", "dangling_ids", "rejected_rows")] == [1, 1, 1, 1]
    assert found["hubs"][0] == {"node": "hub", "degree": 20}
    assert found["splits"][1] == {"split": "val", "count": 4, "labelled": 1, "labels": {"label": {"a": 0.5, "b": 0.5}}}
    assert "hub (20)" in command("data", "inspect", found["dataset_id"]).stdout
