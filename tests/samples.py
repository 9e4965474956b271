"""Small generated data sets with something to learn."""

import csv
import itertools

import numpy as np

from edgewise.request.traits import METHOD_TRAITS

GROUPS = ["red", "green", "blue"]
NETWORK_METHODS = [method for method, traits in METHOD_TRAITS.items() if traits.default_model]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return str(path)


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.reader(file))


def write_communities(folder, count=150):
    """Three groups that link mostly among themselves, and features that hint at the group."""
    rng = np.random.default_rng(0)
    group = np.arange(count) % 3
    hints = np.eye(3)[group] + rng.normal(0, 0.8, (count, 3))
    parts = rng.choice(["train", "val", "test"], count, p=[0.6, 0.2, 0.2])
    nodes = [["id", "x", "y_hint", "z", "shape", "group", "size", "split"]]
    for node in range(count):
        size = round(100 + 20 * group[node] + rng.normal(), 2)
        nodes.append([f"n{node}", *hints[node].round(3), "ab"[node % 2], GROUPS[group[node]], size, parts[node]])
    edges = [["source", "target", "split"]]
    for first, second in itertools.combinations(range(count), 2):
        if rng.random() < (0.15 if group[first] == group[second] else 0.004):
            edges.append([f"n{first}", f"n{second}", rng.choice(["train", "val", "test"], p=[0.8, 0.1, 0.1])])
    return {"nodes": write_csv(folder / "nodes.csv", nodes), "edges": write_csv(folder / "edges.csv", edges)}


def write_molecules(folder):
    """Rings with side chains, labelled by whether they hold nitrogen and by their length."""
    rings = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "c1ccsc1", "C1CC1", "C1CCNCC1", "c1ccoc1", "C1CCC1"]
    chains = ["C", "CC", "OC", "NC", "CCC", "N#CC", "ClC", "OC(=O)C", "C=CC", "CN(C)C", "FC(F)C", "CCOC"]
    rng = np.random.default_rng(0)
    rows = [["smiles", "has_nitrogen", "length", "split"]]
    for ring, chain in itertools.product(rings, chains):
        smiles = chain + ring
        atoms = sum(letter.isalpha() for letter in smiles.replace("Cl", "X"))
        rows.append(
            [smiles, int("n" in smiles.lower()), atoms, rng.choice(["train", "val", "test"], p=[0.6, 0.2, 0.2])]
        )
    return {"path": write_csv(folder / "molecules.csv", rows)}


def requests(communities, molecules):
    """A small request for every task and pretraining method."""
    unlabelled = communities | {"exclude_columns": ["group", "size"]}
    small = {"algo_config": {"hidden_dim": 16}, "train_config.report": False}
    return {
        "node_classification": {"task": "node_classification", "data": unlabelled | {"label_columns": "group"}} | small,
        "node_regression": {"task": "node_regression", "data": unlabelled | {"label_columns": "size"}} | small,
        "link_prediction": {"task": "link_prediction", "data": unlabelled} | small,
        "graph_classification": {"task": "graph_classification", "data": molecules | {"label_columns": "has_nitrogen"}}
        | small,
        "graph_regression": {"task": "graph_regression", "data": molecules | {"label_columns": "length"}} | small,
        **{method: {"task": "pretrain", "method": method, "data": unlabelled} | small for method in METHOD_TRAITS},
        "node2vec": {
            "task": "pretrain",
            "method": "node2vec",
            "data": unlabelled,
            "algo_config": {"embedding_dim": 16},
            "train_config.report": False,
        },
    }
