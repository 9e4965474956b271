"""Several labels a node, several tasks a graph, and gaps among them."""

import numpy as np
import pytest
import torch
from ogb.utils import smiles2graph

import edgewise
from edgewise import UserError
from edgewise.data.dataset import Part
from edgewise.tasks import task_for
from edgewise.tasks.contract import Shard
from tests.helpers import CPU, assert_close, fitted, prepared
from tests.samples import read_csv, write_csv


@pytest.fixture
def memberships(communities, tmp_path):
    """Each node has its group, and two of the three groups share the label `warm`."""
    rows = [["id", "tag"]]
    for node, *_, group, _, _ in read_csv(communities["nodes"])[1:]:
        rows += [[node, group], *[[node, "warm"]] * (group != "blue")]
    data = {"edges": communities["edges"], "nodes": write_csv(tmp_path / "tags.csv", rows), "label_columns": "tag"}
    return rows, {"task": "node_classification", "data": data, "train_config": {"epochs": 40}}


def test_repeated_ids_give_a_node_several_labels(memberships):
    result = edgewise.train(memberships[1], progress=False)
    assert result["metric"] == "micro_f1" and result["metrics"]["test_micro_f1"] > 0.9
    assert any("several labels" in note for note in result["notes"])
    red, blue = edgewise.infer(result["model_id"], {"nodes": ["n0", "n2"]}, {"return_prob": True})["predictions"]
    assert (red["true_labels"], blue["true_labels"]) == (["red", "warm"], ["blue"])
    assert red["pred_labels"] == [tag for tag, chance in red["probabilities"].items() if chance >= result["threshold"]]


def test_a_label_that_only_test_nodes_have_changes_no_weight(memberships, tmp_path):
    rows, request = memberships
    extra = [[f"n{node}", "brand new"] for node in prepared(request).split.rows(Part.TEST)]
    changed = fitted(request, data={"nodes": write_csv(tmp_path / "changed.csv", rows + extra)})
    torch.testing.assert_close(changed.tensors["best"], fitted(request).tensors["best"], rtol=0, atol=0)


@pytest.fixture
def assays(molecules, tmp_path):
    rows = [["smiles", "nitrogen", "oxygen", "never", "element", "split"]]
    for index, (smiles, nitrogen, _, part) in enumerate(read_csv(molecules["path"])[1:]):
        oxygen = "" if index % 3 == 0 else float("o" in smiles.lower())
        flags = ["", "", ""] if index % 5 == 0 else [nitrogen, oxygen, 0]
        rows.append([smiles, *flags, next((atom for atom in "NO" if atom in smiles.upper()), "neither"), part])
    return {
        "task": "graph_classification",
        "data": {"path": write_csv(tmp_path / "assays.csv", rows)},
        "algo_config": {"hidden_dim": 16},
    }


def test_tasks_with_gaps_are_scored_or_skipped(assays):
    result = edgewise.train(assays, train_config={"lr": 0.01, "epochs": 40}, progress=False)
    test = result["evaluation"]["test"]
    assert (test["tasks_scored"], test["tasks_skipped"], test["skipped_tasks"]) == (2, 1, ["never"])
    assert result["metrics"]["test_auc"] == pytest.approx(np.mean([task["auc"] for task in test["per_task"].values()]))
    assert result["metrics"]["test_auc"] > 0.9
    model = edgewise.load_model(result["model_id"])
    (top,) = model.infer({"smiles": ["NCc1ccccc1"]}, {"top_k_tasks": 1})["predictions"][0]["tasks"]
    everything = model.infer({"graph_indices": [3]}, {"return_all_task_probs": True})["predictions"][0]["tasks"]
    assert top["task"] == "nitrogen" and ["true_label" in task for task in everything] == [True, False, True]


def test_tasks_that_all_have_one_class_are_an_error(assays, tmp_path):
    rows = [["smiles", "first", "second"], *(["C" * size, 0, 1] for size in range(1, 30))]
    with pytest.raises(UserError, match="auc is undefined"):
        prepared(assays, data={"path": write_csv(tmp_path / "constant.csv", rows)})
    with pytest.raises(UserError, match="has only '0'"):
        prepared(assays, data={"label_columns": "never"})


def test_a_worker_without_a_label_has_zero_loss_and_still_steps(assays):
    assignment = prepared(assays).assignment
    objective = task_for(assignment.request).objective(assignment, CPU)
    unlabelled = np.flatnonzero(np.isnan(objective.truth).all(axis=1))[0]
    loss = objective(objective._batch(np.array([objective.train_rows[0], unlabelled]), Shard(1, 2), key=0))
    loss.backward()
    assert loss == 0 and all(not parameter.grad.any() for parameter in objective.parameters())


def test_graphs_of_several_classes(assays):
    options = {
        "data": {"label_columns": "element"},
        "algo_config": {"readout": "max", "dropout": 0, "hidden_dim": 32},
        "train_config": {"lr": 0.01},
    }
    result = edgewise.train(assays, progress=False, **options)
    (row,) = edgewise.infer(result["model_id"], {"smiles": ["OCC1CC1"]}, {"return_prob": True})["predictions"]
    assert result["metric"] == "acc" and result["metrics"]["test_acc"] > 0.85
    assert row["predicted_label"] == "O" and row["probability"] == max(row["probabilities"].values())


def test_a_graph_given_as_lists_scores_as_its_smiles_does(results):
    model, given = edgewise.load_model(results["graph"]["model_id"]), []
    for smiles in ("NCc1ccccc1", "C"):
        arrays = smiles2graph(smiles)
        given.append(
            {
                key: arrays[name].tolist()
                for key, name in (("x", "node_feat"), ("edge_index", "edge_index"), ("edge_attr", "edge_feat"))
            }
        )
    bad = [
        given[0] | change for change in ({"x": [[0]]}, {"x": [[200] * 9] * 8}, {"x": None}, {"edge_index": [[0], [9]]})
    ]
    bad += [
        given[0] | {"edge_index": [[0], [99]], "edge_attr": [[0, 0, 0]]},
        given[1] | {"x": []},
        given[1] | {"x": [["a"] * 9]},
    ]
    rows = model.infer({"graphs": given + bad})["predictions"]
    expected = model.infer({"smiles": ["NCc1ccccc1", "C"]})["predictions"]
    assert_close([row["probability"] for row in rows[:2]], [row["probability"] for row in expected])
    assert all(row.keys() == {"position", "error"} for row in rows[2:])


def test_a_label_that_training_never_met_is_a_miss(memberships, tmp_path):
    rows, request = memberships
    tested = prepared(request).split.rows(Part.TEST)
    nodes = write_csv(tmp_path / "changed.csv", rows + [[f"n{node}", "brand new"] for node in tested])
    result = edgewise.train(request, data={"nodes": nodes}, progress=False)
    assert result["evaluation"]["test"]["unknown_labels"] == len(tested) and result["metrics"]["test_micro_f1"] < 0.85
    (row,) = edgewise.infer(result["model_id"], {"nodes": [f"n{tested[0]}"]})["predictions"]
    assert "brand new" in row["true_labels"] and not row["correct"]


def test_a_test_label_that_is_no_number_is_refused_before_training(requests, tmp_path):
    header, *rows = read_csv(requests["graph_regression"]["data"]["path"])
    next(row for row in rows if row[-1] == "test")[header.index("length")] = ">5"
    with pytest.raises(UserError, match="holds '>5'"):
        prepared(requests["graph_regression"], data={"path": write_csv(tmp_path / "bad.csv", [header, *rows])})


def test_listed_class_weights_go_by_class_order(requests):
    assignment = prepared(requests["graph_classification"], train_config={"class_weight": [1, 5]}).assignment
    objective = task_for(assignment.request).objective(assignment, CPU)
    assert np.array_equal(objective.loss_weights, 1 + 4 * objective.truth)
