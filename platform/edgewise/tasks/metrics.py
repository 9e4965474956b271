"""Metrics over all rows at once. They run every epoch, where scikit-learn's checks would cost more than the step."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgewise.errors import UserError, suggestion

_LOWER_IS_BETTER = ("loss", "rmse", "mae")


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """One that is undefined on these rows is absent, never NaN."""
    details: dict[str, Any] = field(default_factory=dict)


def improves(metric: str, value: float, best: float, margin: float) -> bool:
    return merit(metric, value) > merit(metric, best) + margin


def merit(metric: str, value: Any) -> Any:
    """Higher is better, whatever the metric."""
    return -value if metric in _LOWER_IS_BETTER else value


def require_metric(metric: str, available: Collection[str]) -> None:
    if metric not in available:
        raise UserError(f"train_config.metric: this task has no {metric!r}. {suggestion(metric, available)}")


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def binary_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    return float(np.logaddexp(0, np.where(truth, -logits, logits).astype(np.float64)).mean())


def counts_at_thresholds(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score, highest first, with the true and false positives at or above it."""
    order = np.argsort(-scores)
    ordered = scores[order]
    lasts = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    hits = np.cumsum(truth[order])[lasts]
    return ordered[lasts], hits, lasts + 1 - hits


def ranking_metrics(scores: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """ROC-AUC, where a tie counts half, and average precision. Both need both classes."""
    if truth.all() or not truth.any():
        return {}
    _, hits, misses = counts_at_thresholds(scores, truth)
    new_hits, new_misses = np.diff(hits, prepend=0), np.diff(misses, prepend=0)
    return {
        "auc": float((new_misses * (hits - new_hits / 2)).sum() / (float(hits[-1]) * misses[-1])),
        "ap": float((new_hits * hits / (hits + misses)).sum() / hits[-1]),
    }


def _best_cut(scores: np.ndarray, truth: np.ndarray, merit: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> float:
    """Midway between two scores, so that rounding moves no row across it. `merit` takes true and false positives."""
    thresholds, hits, misses = counts_at_thresholds(scores, truth)
    best = int(np.argmax(merit(np.r_[0, hits], np.r_[0, misses])))
    return float(np.r_[1, thresholds, 0][best : best + 2].mean())


def most_accurate_cut(scores: np.ndarray, truth: np.ndarray) -> float:
    return _best_cut(scores, truth, np.subtract)


def _half_f1(hits: np.ndarray, misses: np.ndarray) -> np.ndarray:
    return hits / np.maximum(hits + misses + hits.max(), 1)


def best_f1_cut(scores: np.ndarray, truth: np.ndarray) -> float:
    return _best_cut(scores, truth, _half_f1)


def best_macro_f1_cut(scores: np.ndarray, truth: np.ndarray) -> float:
    return _best_cut(
        scores, truth, lambda hits, misses: _half_f1(hits, misses) + _half_f1(misses[-1] - misses, hits[-1] - hits)
    )


def average_ranks(scores: np.ndarray, truth: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Of each positive among the negatives, or among those of its own group. Ties share their ranks."""
    levels = np.unique(scores, return_inverse=True)[1]
    floors = np.zeros(len(scores), np.int64) if groups is None else groups * len(scores)
    rivals, own = np.sort((floors + levels)[~truth]), (floors + levels)[truth]
    first_tie, past_ties = np.searchsorted(rivals, own), np.searchsorted(rivals, own, side="right")
    ahead = np.searchsorted(rivals, floors[truth] + len(scores)) - past_ties
    return 1 + ahead + (past_ties - first_tie) / 2


def confusion_matrix(predicted: np.ndarray, truth: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes."""
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)


def macro_f1(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Over the classes that occur on either side. Class -1 is one that the model does not know."""
    classes = int(max(predicted.max(), truth.max())) + 2
    hits = np.bincount(truth[predicted == truth] + 1, minlength=classes)
    sizes = np.bincount(truth + 1, minlength=classes) + np.bincount(predicted + 1, minlength=classes)
    return float((2 * hits[sizes > 0] / sizes[sizes > 0]).mean())


def binary_f1(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(2 * (predicted & truth).sum() / max(predicted.sum() + truth.sum(), 1))


def regression_metrics(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    errors = predicted - truth
    metrics = {"rmse": float(np.sqrt((errors**2).mean())), "mae": float(np.abs(errors).mean())}
    return metrics | ({"r2": float(1 - (errors**2).mean() / truth.var())} if truth.var() > 0 else {})


def mean_over_tasks(per_task: dict[str, dict[str, float]]) -> Evaluation:
    """A task on which a metric is undefined is left out of that mean, and named."""
    names = dict.fromkeys(name for metrics in per_task.values() for name in metrics)
    means = {name: float(np.mean([task[name] for task in per_task.values() if name in task])) for name in names}
    skipped = [task for task, metrics in per_task.items() if not metrics]
    details = {"tasks_scored": len(per_task) - len(skipped), "tasks_skipped": len(skipped), "skipped_tasks": skipped}
    return Evaluation(means, details | {"per_task": {task: metrics for task, metrics in per_task.items() if metrics}})
