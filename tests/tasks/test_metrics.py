import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from ogb.linkproppred import Evaluator
from sklearn import metrics as reference

from edgewise.tasks import metrics
from edgewise.tasks.targets import Flags


@given(st.integers(0, 999))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    scores, truth = rng.integers(0, 8, 50).astype(np.float32), np.r_[True, False, rng.random(48) < 0.3]
    expected = {"auc": reference.roc_auc_score(truth, scores), "ap": reference.average_precision_score(truth, scores)}
    assert metrics.ranking_metrics(scores, truth) == pytest.approx(expected)
    guesses, classes = rng.integers(0, 5, 20), rng.integers(-1, 4, 20)
    assert metrics.macro_f1(guesses, classes) == pytest.approx(reference.f1_score(classes, guesses, average="macro"))
    values = rng.normal(size=50)
    assert metrics.regression_metrics(scores, values) == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(values, scores),
            "mae": reference.mean_absolute_error(values, scores),
            "r2": reference.r2_score(values, scores),
        }
    )


def test_equal_scores_are_chance():
    assert metrics.ranking_metrics(np.zeros(4), np.array([True, False, False, False])) == {"auc": 0.5, "ap": 0.25}


def test_a_task_with_one_class_is_skipped_and_named():
    targets = Flags(columns=["fine", "constant", "blank"], names=[["0", "1"]] * 3)
    labels = {"fine": pa.array([0, 1, 1]), "constant": pa.array([1, 1, None]), "blank": pa.nulls(3, pa.int64())}
    evaluation = targets.evaluate(np.arange(9.0).reshape(3, 3), targets.truth(labels))
    assert evaluation.metrics["auc"] == 1 and np.isfinite(list(evaluation.metrics.values())).all()
    assert (evaluation.details["tasks_scored"], evaluation.details["skipped_tasks"]) == (1, ["constant", "blank"])


@given(st.integers(0, 999))
def test_ranks_agree_with_ogbs_evaluators(seed):
    rng = np.random.default_rng(seed)
    positives, negatives = rng.normal(size=20), rng.normal(size=50)
    ranks = metrics.average_ranks(np.r_[positives, negatives], np.arange(70) < 20)
    assert (ranks <= 20).mean() == Evaluator("ogbl-ddi").eval({"y_pred_pos": positives, "y_pred_neg": negatives})[
        "hits@20"
    ]

    tied = torch.tensor(rng.integers(0, 5, (20, 8)), dtype=torch.float32)
    ranks = metrics.average_ranks(tied.numpy().ravel(), np.arange(160) % 8 == 0, groups=np.arange(160) // 8)
    expected = Evaluator("ogbl-citation2").eval({"y_pred_pos": tied[:, 0], "y_pred_neg": tied[:, 1:]})["mrr_list"]
    np.testing.assert_allclose(1 / ranks, expected, rtol=1e-6)


def test_equal_scores_rank_in_the_middle():
    assert metrics.average_ranks(np.zeros(11), np.arange(11) < 2).tolist() == [5.5, 5.5]
