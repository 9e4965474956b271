import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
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
