"""Whole public data sets, for a few epochs. benchmarks/quality.py measures how well they are learned."""

import numpy as np
import pytest
import torch
from ogb.graphproppred import Evaluator
from torch_geometric.data import Data

import edgewise
from edgewise.data.matrix_columns import matrix_of
from tests.helpers import load, prepared

QUICK = {"train_config": {"epochs": 1}, "algo_config": {"hidden_dim": 32}, "progress": False}


def test_ogbs_evaluator_gives_the_reported_figure(public_data):
    result = edgewise.train(task="graph_classification", data={"path": public_data / "ogb/ogbg_molbace"}, **QUICK)
    rows = edgewise.infer(result["model_id"], {"split": "test"})["predictions"]
    arrays = {
        key: np.array([[row[name]] for row in rows])
        for key, name in (("y_true", "true_label"), ("y_pred", "probability"))
    }
    assert result["metrics"]["test_auc"] == pytest.approx(Evaluator("ogbg-molbace").eval(arrays)["rocauc"])


def as_molecule_file(dataset, parts, tasks):
    atoms, x = np.unique(matrix_of(dataset.nodes.features["atom"]), axis=0, return_inverse=True)
    bonds, xe = np.unique(matrix_of(dataset.edges.features["bond"]), axis=0, return_inverse=True)
    names = list(dataset.graphs.labels)[:tasks]
    y = np.column_stack([dataset.graphs.labels[name].cast("float32").to_numpy(zero_copy_only=False) for name in names])
    node_bounds, graphs = dataset.graphs.node_offsets, []
    edge_bounds = np.searchsorted(dataset.endpoints[0], node_bounds)
    for index, labels in enumerate(y):
        nodes, edges = (slice(*bounds[index : index + 2]) for bounds in (node_bounds, edge_bounds))
        ends = torch.tensor(dataset.endpoints[:, edges] - nodes.start)
        fields = {"x": x[nodes], "xe": np.tile(xe[edges], 2), "y": labels[None]}
        graphs.append(
            Data(edge_index=torch.cat([ends, ends.flip(0)], 1), **{k: torch.tensor(v) for k, v in fields.items()})
        )
    split = {name: np.flatnonzero(parts == part).tolist() for part, name in enumerate(("train", "valid", "test"))}
    return {"graphs": graphs, "texts": [list(map(str, atoms)), list(map(str, bonds)), names], "split": [split, {}]}


def test_toxcast_and_a_128_task_file_of_it_report_scored_and_skipped_tasks(public_data, tmp_path):
    table = {"task": "graph_classification", "data": {"path": public_data / "moleculenet/ToxCast.csv.gz"}}
    torch.save(
        as_molecule_file(load(**table["data"]).dataset, prepared(table).split.parts, 128), tmp_path / "toxcast.pt"
    )
    for data, tasks, metric in (({}, 617, "auc"), ({"path": tmp_path / "toxcast.pt"}, 128, "ap")):
        result = edgewise.train(table, data=data, **QUICK)
        test = result["evaluation"]["test"]
        assert result["metric"] == metric and np.isfinite(list(result["metrics"].values())).all()
        assert test["tasks_scored"] + test["tasks_skipped"] == tasks and test["tasks_scored"] > 0.9 * tasks
        assert (len(test["per_task"]), len(test["skipped_tasks"])) == (test["tasks_scored"], test["tasks_skipped"])
