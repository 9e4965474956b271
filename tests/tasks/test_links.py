import gzip

import numpy as np
import pytest
import torch
from ogb.linkproppred import Evaluator

import edgewise
from edgewise import UserError
from edgewise.data.dataset import Part
from edgewise.tasks import task_for
from edgewise.tasks.contract import Shard
from tests.helpers import CPU, assert_close, load, prepared
from tests.samples import write_csv


def scores(model, edges):
    return [row["score"] for row in edgewise.infer(model["model_id"], {"edges": edges})["predictions"]]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("decoder", ["dot", "mlp", "common_neighbors"])
def test_a_decoder_learns_and_direction_counts_only_on_a_directed_graph(requests, decoder, directed):
    options = {"algo_config": {"decoder": decoder}, "data": {"directed": directed}, "train_config": {"eval_k": [1, 20]}}
    result = edgewise.train(requests["link_prediction"], progress=False, **options)
    metrics = result["metrics"]
    assert metrics["test_auc"] > 0.7 and metrics["test_hits_at_1"] <= metrics["test_mrr"] < metrics["test_hits_at_20"]
    assert "fixed negatives" in result["evaluation"]["test"]["candidates"]["mrr, hits"]
    forward, backward = scores(result, [["n0", "n3"], ["n3", "n0"]])
    assert (forward == pytest.approx(backward, abs=1e-5)) != directed


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    """Users and items with the same ids. A user likes the items of the same remainder, and user 60 is new."""
    rng = np.random.default_rng(0)
    rows = [["userId", "itemId", "split"], [60, 0, "test"]]
    for user, item in np.ndindex(60, 40):
        if user % 4 == item % 4 and rng.random() < 0.7:
            rows.append([user, item, rng.choice(["train", "val", "test"], p=[0.7, 0.1, 0.2])])
    return rows, write_csv(tmp_path_factory.mktemp("ratings") / "ratings.csv", rows)


def test_two_kinds_of_endpoint_must_be_stated(ratings):
    with pytest.raises(UserError, match=r"data.bipartite=true"):
        load(edges=ratings[1])


def test_users_and_items_stay_distinct_and_negatives_are_items(tmp_path):
    rows = [["user", "item"], *[(user, item) for user in range(5) for item in range(3) if (user + item) % 3]]
    data = {"edges": write_csv(tmp_path / "edges.csv", rows), "bipartite": True}
    assert {side: nodes.count for side, nodes in load(**data).dataset.node_sets.items()} == {"source": 5, "target": 3}
    ready = prepared(
        {"task": "link_prediction", "data": data}, train_config={"metric": "auc"}, algo_config={"edge_mask": 0}
    )
    for sources, targets in ready.split.negatives.values():
        assert (
            len(sources) and (sources < 5).all() and ((sources + targets - 5) % 3 == 0).all() and (targets >= 5).all()
        )
    (build,) = task_for(ready.assignment.request).objective(ready.assignment, CPU).steps(1, Shard())
    sources, targets = build().pairs.rows
    assert (sources < ready.assignment.dataset.first_target).all() and (
        targets >= ready.assignment.dataset.first_target
    ).all()


@pytest.mark.parametrize("decoder", ["dot", "mlp"])
def test_recall_is_that_of_ranking_every_unlinked_item(ratings, tmp_path, decoder):
    (header, *rows), path = ratings
    data = {"edges": path, "bipartite": True}
    options = {"train_config": {"eval_k": 3, "epochs": 60}, "algo_config": {"decoder": decoder, "hidden_dim": 16}}
    result = edgewise.train(task="link_prediction", data=data, progress=False, **options)
    # Three guesses among some 34 unlinked items would recall 0.09.
    assert result["metric"] == "recall_at_3" and result["metrics"]["test_recall_at_3"] > 0.25
    users = {part: {row[0] for row in rows if row[2] == part} for part in ("train", "test")}
    assert result["evaluation"]["test"]["cold_sources"] == len(users["test"] - users["train"]) > 0
    assert "test_recall_at_3_cold" in result["metrics"]

    training = write_csv(tmp_path / "training.csv", [header, *(row for row in rows if row[2] == "train")])
    model, recalls = edgewise.load_model(result["model_id"], data=data | {"edges": training}), []
    for user in users["train"]:
        items = {part: {str(row[1]) for row in rows if (row[0], row[2]) == (user, part)} for part in ("val", "test")}
        ranked = model.infer({"source_node": user, "topk": 40}, {"allow_version_mismatch": True})["predictions"]
        best = [row["target"] for row in ranked if row["target"] not in items["val"]][:3]
        recalls += [len(items["test"].intersection(best)) / len(items["test"])] if items["test"] else []
    assert result["metrics"]["test_recall_at_3"] == pytest.approx(np.mean(recalls))


def test_side_says_which_kind_an_id_is(ratings, tmp_path):
    users = write_csv(
        tmp_path / "users.csv", [["id", "age", "taste"], *([user, user + 0.5, user % 4] for user in range(61))]
    )
    data, quick = {"edges": ratings[1], "source_table": users}, {"train_config": {"epochs": 2}, "progress": False}
    links = edgewise.load_model(edgewise.train(task="link_prediction", data=data, **quick)["model_id"])
    fans = links.infer({"source_node": 3, "side": "target", "topk": 99}, {"include_existing": True})["predictions"]
    assert len(fans) == 61 and {row["target"] for row in fans} == {"3"}
    assert_close(links.infer({"edges": [[fans[0]["source"], 3]]})["predictions"], fans[:1])
    assert "error" in links.infer({"edges": [[0, 50]]})["predictions"][0]
    assert all(int(row["target"]) < 40 for row in links.infer({}, {"max_candidate_pairs": 100})["predictions"])

    vectors = edgewise.load_model(edgewise.train(task="pretrain", method="node2vec", data=data, **quick)["model_id"])
    user, item = (vectors.infer({"nodes": [3], "side": side})["embeddings"][0] for side in ("source", "target"))
    assert (user["side"], item["side"]) == ("source", "target") and user["embedding"] != item["embedding"]
    assert {row["side"] for row in vectors.infer({"similar_to": 3, "side": "target"})["embeddings"]} == {"target"}

    tastes = edgewise.train(task="node_classification", data=data | {"label_columns": "taste"}, **quick)
    assert edgewise.infer(tastes["model_id"], {"nodes": [3]})["predictions"][0]["true_label"] == 3


def test_an_edge_filter_keeps_a_range(tmp_path):
    edges = write_csv(tmp_path / "edges.csv", [["from", "to", "stars"], *([f"a{n}", f"b{n}", n] for n in range(1, 6))])
    kept = load(edges=edges, edge_filter={"column": "stars", "min": 2, "max": 4}).dataset.edges
    assert kept.features["stars"].to_pylist() == [2, 3, 4]


@pytest.mark.parametrize("name", ["ogbl_ddi", "ogbl_citation2"])
def test_an_ogb_split_is_scored_on_its_own_negatives_as_ogb_does(tmp_path, name):
    rng, folder = np.random.default_rng(0), tmp_path / name
    edges = rng.permutation(np.array(np.triu_indices(60, 1)).T)[:400]
    (folder / "raw").mkdir(parents=True)
    (folder / "split/any").mkdir(parents=True)
    for file, values in {"edge": edges[:300], "num-node-list": [60], "num-edge-list": [300]}.items():
        with gzip.open(folder / f"raw/{file}.csv.gz", "wt") as stream:
            np.savetxt(stream, values, "%d", ",")
    for file, held in (("valid", edges[300:350]), ("test", edges[350:])):
        held = held[np.unique(held[:, 0], return_index=True)[1]]
        wrong = rng.integers(0, 60, (len(held), 30))
        arrays = {"source_node": held[:, 0], "target_node": held[:, 1], "target_node_neg": wrong}
        torch.save(
            {"edge": held, "edge_neg": wrong[:, :6].reshape(-1, 2)} if name == "ogbl_ddi" else arrays,
            folder / f"split/any/{file}.pt",
        )

    result = edgewise.train(task="link_prediction", data={"path": folder}, train_config={"epochs": 3}, progress=False)
    rows = edgewise.infer(result["model_id"], {"split": "test"})["predictions"]
    positives, negatives = torch.tensor([row["score"] for row in rows]).tensor_split([len(held)])
    if name == "ogbl_ddi":
        expected = Evaluator("ogbl-ddi").eval({"y_pred_pos": positives, "y_pred_neg": negatives})["hits@20"]
    else:
        expected = (
            Evaluator("ogbl-citation2")
            .eval({"y_pred_pos": positives, "y_pred_neg": negatives.view(-1, 30)})["mrr_list"]
            .mean()
        )
    if name == "ogbl_citation2":
        with pytest.raises(UserError, match=r"needs data\.directed=true"):
            load(path=folder, directed=False)
    assert result["metric"] == {"ogbl_ddi": "hits_at_20", "ogbl_citation2": "mrr"}[name]
    assert result["metrics"][f"test_{result['metric']}"] == pytest.approx(float(expected))


def test_ddi_has_its_official_split_and_negatives(public_data):
    split = prepared({"task": "link_prediction", "data": {"path": public_data / "ogb/ogbl_ddi"}}).split
    assert [len(split.rows(part)) for part in (Part.TRAIN, Part.VAL, Part.TEST)] == [1_067_911, 133_489, 133_489]
    assert [split.negatives[part].shape[1] for part in ("val", "test")] == [101_882, 95_599]
