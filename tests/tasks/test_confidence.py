"""Calibrated probabilities, and conformal sets and intervals."""

import numpy as np
import pytest

import edgewise
from edgewise import UserError
from edgewise.data.dataset import Part
from tests.helpers import prepared
from tests.samples import read_csv, write_csv

QUICK = {"epochs": 30, "baselines": False, "report": False}


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Labels that are drawn from known chances, so that no model can be sure of them."""
    folder, rng, count = tmp_path_factory.mktemp("noisy"), np.random.default_rng(0), 4000
    x = rng.normal(size=count)
    flag, level = (rng.random(count) < 1 / (1 + np.exp(2 - 2 * x))).astype(int), x + rng.normal(size=count)
    rows = zip(range(count), x, flag, level, np.digitize(level, [-1, 0, 1]), strict=True)
    nodes = write_csv(folder / "nodes.csv", [["id", "x", "flag", "level", "band"], *rows])
    edges = write_csv(folder / "edges.csv", [["source", "target"], *([n, (n + 1) % count] for n in range(count))])
    return {"nodes": nodes, "edges": edges, "feature_columns": "x"}


def train(noisy, label, **config):
    task = "node_regression" if label == "level" else "node_classification"
    return edgewise.train(task=task, data=noisy | {"label_columns": label}, train_config=QUICK | config, progress=False)


def test_probabilities_match_the_rates_even_after_weighted_training(noisy):
    result = train(noisy, "flag", class_weight=[1, 20], split={"val": 0.3, "test": 0.4})
    rows = edgewise.infer(result["model_id"], {"split": "test"})["predictions"]
    chances, truth = (np.array([row[key] for row in rows]) for key in ("probability", "true_label"))
    for group in np.array_split(np.argsort(chances), 4):
        assert chances[group].mean() == pytest.approx(truth[group].mean(), abs=0.05)
    assert [row["pred_label"] for row in rows] == (chances >= result["threshold"]).tolist()


@pytest.mark.parametrize("label", ["flag", "band", "level"])
def test_ninety_percent_sets_cover_about_ninety_percent(noisy, label):
    rates = []
    for seed in range(5):
        result = train(noisy, label, conformal=True, seed=seed, split={"val": 0.3, "test": 0.3, "seed": seed})
        reply = edgewise.infer(result["model_id"], {"split": "test"}, {"confidence": 0.9})
        inside = [
            row["interval"][0] <= row["true_value"] <= row["interval"][1]
            if label == "level"
            else row["true_label"] in row["label_set"]
            for row in reply["predictions"]
        ]
        assert reply["confidence"]["guaranteed"] and reply["evaluation"]["coverage"] == pytest.approx(np.mean(inside))
        rates.append(np.mean(inside))
    assert 0.88 <= np.mean(rates) <= 0.93


def test_training_never_gets_a_reserved_label(requests):
    made = prepared(requests["node_classification"], train_config={"conformal": True})
    reserved = made.split.rows(Part.RESERVED)
    assert len(reserved) > 10 and made.assignment.dataset.nodes.labels["group"].take(reserved).null_count == len(
        reserved
    )


def test_the_reply_says_when_there_is_no_guarantee(requests, results):
    config = {"conformal": True, "epochs": 2, "split": {"method": "scaffold", "val": 0.3}}
    model = edgewise.train(requests["graph_regression"], train_config=config, progress=False)["model_id"]
    reply = edgewise.infer(model, {"smiles": ["CCO"]}, {"confidence": 0.8})
    assert not reply["confidence"]["guaranteed"] and "scaffold" in reply["confidence"]["note"]
    assert np.mean(reply["predictions"][0]["interval"]) == pytest.approx(reply["predictions"][0]["value"])
    with pytest.raises(UserError, match="can be at most"):
        edgewise.infer(model, {"smiles": ["CCO"]}, {"confidence": 0.999})
    with pytest.raises(UserError, match=r"train_config.conformal"):
        edgewise.infer(results["node"]["model_id"], {}, {"confidence": 0.9})


def test_an_earlier_model_must_not_have_been_chosen_on_the_reserved_items(requests, results):
    request, config = requests["node_classification"], {"conformal": True, "epochs": 1}
    with pytest.raises(UserError, match="conformal reserves"):
        prepared(request, train_config=config, init_from=results["node"]["model_id"])
    earlier = edgewise.train(request, train_config=config, progress=False)["model_id"]
    assert prepared(request, train_config=config, init_from=earlier).assignment.starting_weights


def test_each_weighted_task_is_calibrated_to_its_own_rate(noisy, tmp_path):
    _, *rows = read_csv(noisy["nodes"])
    rows = [
        ["id", "x", "rare", "even"],
        *([row[0], row[1], int(float(row[3]) > 2.3), int(float(row[3]) > 0)] for row in rows),
    ]
    data = noisy | {"nodes": write_csv(tmp_path / "two.csv", rows)}
    model = train(data, ["rare", "even"], class_weight="balanced", metric="auc")["model_id"]
    found = edgewise.infer(model, {"split": "test"}, {"return_prob": True})["predictions"]
    assert np.mean([list(row["probabilities"].values()) for row in found], axis=0) == pytest.approx(
        [0.05, 0.5], abs=0.04
    )
