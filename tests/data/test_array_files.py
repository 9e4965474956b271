"""Molecule `.pt` files and `.npz` graphs."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import edgewise
from edgewise import UserError
from edgewise.data.features import Preprocessing
from tests.helpers import assert_close, load


def molecule_file(tasks=1, count=40):
    """Paths of C and N, whose first label says whether they hold an N."""
    rng, graphs = np.random.default_rng(0), []
    for index in range(count):
        size = int(rng.integers(1, 6))
        x = torch.zeros(size, dtype=torch.long)
        x[0] = index % 2
        forward = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
        y = torch.tensor([[index % 2, *rng.choice([0, 1, np.nan], tasks - 1)]])
        graphs.append(
            Data(
                x=x,
                xe=torch.ones(2 * size - 2, dtype=torch.long),
                edge_index=torch.cat([forward, forward.flip(0)], 1),
                y=y,
            )
        )
    split = {"train": list(range(24)), "valid": torch.arange(24, 32), "test": np.arange(32, count)}
    return {
        "graphs": graphs,
        "texts": [["C", "N"], ["double", "single"], ["a label"] * 2 * tasks],
        "split": [split, {}],
    }


def saved_as(content, path, **options):
    torch.save(content, path, **options)
    return path


def test_every_way_of_saving_gives_the_same_data(tmp_path):
    content = molecule_file()
    expected = load(path=saved_as(content, tmp_path / "dict.pt")).entry
    assert (expected.graphs, expected.edges) == (40, expected.nodes - 40)

    reordered = copy.deepcopy(content)
    reordered["texts"][:2] = [["N", "C"], ["single", "double"]]
    for graph in reordered["graphs"]:
        graph.x, graph.xe, graph.y = 1 - graph.x, 1 - graph.xe, graph.y[0]
        graph.is_node_attr("x")
    for path in (
        saved_as(tuple(content.values()), tmp_path / "tuple.pt"),
        saved_as(content, tmp_path / "legacy.pt", _use_new_zipfile_serialization=False),
        saved_as(reordered, tmp_path / "reordered.pt"),
    ):
        assert load(path=path).entry.fingerprint == expected.fingerprint


@pytest.mark.parametrize(("tasks", "profile", "metric"), [(1, "hiv", "auc"), (128, "pcba", "ap"), (3, None, "auc")])
def test_the_profile_follows_the_number_of_tasks(tmp_path, tasks, profile, metric):
    data = {"path": saved_as(molecule_file(tasks), tmp_path / "set.pt")}
    result = edgewise.train(task="graph_classification", data=data, train_config={"epochs": 2}, progress=False)
    assert result["metric"] == metric and any(f"Profile: {profile}" in note for note in result["notes"]) == bool(
        profile
    )
    model = edgewise.load_model(result["model_id"])
    stored = model.infer({"graph_indices": [1]})["predictions"][0]
    size = len(molecule_file(tasks)["graphs"][1].x)
    path = {
        "x": ["N"] + ["C"] * (size - 1),
        "edge_index": [list(range(size - 1)), list(range(1, size))],
        "edge_attr": ["single"] * (size - 1),
    }
    given = model.infer({"graphs": [path]})["predictions"][0]
    assert_close(*((row["tasks"][0] if tasks > 1 else row)["probability"] for row in (given, stored)))
    with pytest.raises(UserError, match=f"this file has {tasks}"):
        load(**data, dataset_profile="pcba" if tasks == 1 else "hiv")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"x": torch.zeros(0, dtype=torch.long)}, "graph 3 is empty"),
        ({"x": torch.tensor([0, 2])}, "x of graph 3 must hold integers from 0 to 1"),
        ({"x": torch.tensor([0.0, 1.0])}, "must hold integers"),
        ({"xe": torch.tensor([-1])}, "xe of graph 3"),
        ({"edge_index": torch.tensor([[0], [2]])}, "edge_index of graph 3"),
        ({"xe": torch.tensor([0, 0])}, r"xe \[E\]"),
        ({"y": torch.tensor([torch.inf])}, "0, 1 or NaN"),
        ({"y": torch.tensor([0, 1])}, "graph 3 has 2 labels, but graph 0 has 1"),
        ({"y": None}, "graph 3 has no y"),
    ],
)
def test_a_bad_graph_is_named(tmp_path, fields, message):
    content = molecule_file()
    good = {
        "x": torch.tensor([0, 1]),
        "xe": torch.tensor([0]),
        "edge_index": torch.tensor([[0], [1]]),
        "y": torch.ones(1),
    }
    content["graphs"][3] = Data(**good | fields)
    with pytest.raises(UserError, match=message):
        load(path=saved_as(content, tmp_path / "bad.pt"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": [{"train": list(range(40)), "val": [0], "test": []}, {}]}, "exactly once"),
        ({"split": [{}, {}]}, "must hold graphs, texts and split"),
        ({"texts": [["C", "N"]]}, "three lists"),
        ({"graphs": []}, "no graphs"),
    ],
)
def test_a_bad_section_is_named(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        load(path=saved_as(molecule_file() | change, tmp_path / "bad.pt"))


def test_files_that_would_run_code_are_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.jit.save(torch.jit.script(torch.nn.ReLU()), tmp_path / "script.pt")
    np.savez(tmp_path / "objects.npz", edges=np.array([Touch()], object))
    for path in (
        saved_as(molecule_file() | {"texts": Touch()}, tmp_path / "zip.pt"),
        saved_as(Touch(), tmp_path / "legacy.pt", _use_new_zipfile_serialization=False),
        tmp_path / "script.pt",
        tmp_path / "objects.npz",
    ):
        with pytest.raises(UserError, match=r"not plain data|Pickled objects are refused"):
            load(path=path)
    np.save(tmp_path / "objects.npy", np.array([Touch()], object))
    (tmp_path / "edges.csv").write_text("0,1\n")
    for name in ("objects.npy", "objects.npz"):
        with pytest.raises(UserError, match="not one matrix of plain numbers"):
            load(edges=tmp_path / "edges.csv", features=tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("is_zip", [True, False])
def test_an_ogb_link_split_that_would_run_code_is_refused(tmp_path, is_zip):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    raw, split = tmp_path / "links/raw", tmp_path / "links/split/target"
    raw.mkdir(parents=True)
    split.mkdir(parents=True)
    for name, rows in (("edge", [[0, 1], [1, 2]]), ("num-node-list", [4]), ("num-edge-list", [2])):
        np.savetxt(raw / f"{name}.csv.gz", rows, "%d", ",")
    for name, edge in (("valid.pt", [2, 3]), ("test.pt", [0, 3])):
        saved_as({"edge": np.array([edge]), "edge_neg": np.array([[0, 2]])}, split / name)
    assert load(path=raw.parent).entry.edges == 4
    saved_as({"edge": Touch()}, split / "valid.pt", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(UserError, match=r"valid\.pt.*not plain data"):
        load(path=raw.parent)
    assert not (tmp_path / "ran").exists()


def test_an_npz_graph_with_one_hot_labels_and_several_splits(tmp_path):
    masks = {f"{part}_mask": np.eye(4, dtype=bool)[[at, at + 1]].T for at, part in enumerate(("train", "val", "test"))}
    labels = np.array([[0, 1], [1, 0], [0, 0], [0, 1]])
    np.savez(tmp_path / "graph.npz", x=np.array([1.0, 3, 5, 7]), y=labels, edge_index=[[0, 1], [1, 2]], **masks)
    dataset = load(path=tmp_path / "graph.npz").dataset
    assert dataset.nodes.labels["label"].to_pylist() == [1, 0, None, 1]
    assert [parts.tolist() for parts in dataset.nodes.stored_splits] == [[0, 1, 2, -1], [-1, 0, 1, 2]]
    for scaling, expected in (
        ("none", [1, 3, 5, 7]),
        ("row", [1] * 4),
        ("standard", np.array([-3, -1, 1, 3]) / 5**0.5),
    ):
        matrix = Preprocessing.fit(dataset, scaling, with_edges=False).node_features(dataset).matrix
        np.testing.assert_allclose(matrix[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(("labels", "expected"), [([-1, 0, 1], [None, 0, 1]), ([-1, 1, 1], [-1, 1, 1])])
def test_minus_one_beside_class_zero_is_unlabelled(tmp_path, labels, expected):
    np.savez(tmp_path / "graph.npz", y=labels, edges=[[0, 1], [1, 2]])
    assert load(path=tmp_path / "graph.npz").dataset.nodes.labels["label"].to_pylist() == expected
