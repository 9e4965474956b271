"""Exact t-SNE (van der Maaten and Hinton, 2008). For a few hundred points it ends before scikit-learn's has loaded."""

import numpy as np

_PERPLEXITY, _STEPS, _EXAGGERATED_STEPS, _EXAGGERATION = 30, 250, 60, 8


def _affinities(vectors: np.ndarray) -> np.ndarray:
    centred = vectors.astype(np.float64) - vectors.mean(axis=0)
    lengths, count = (centred**2).sum(axis=1), len(vectors)
    distances = (lengths[:, None] + lengths - 2 * centred @ centred.T) / (lengths.mean() or 1)
    np.fill_diagonal(distances, 1e6)
    distances = (distances - distances.min(axis=1, keepdims=True)).astype(np.float32)
    wanted, log_sharpness = np.log(min(_PERPLEXITY, count / 4)), np.full((count, 1), 4, np.float32)
    # Bisection, for all rows at once. The cap keeps clear of denormal numbers, which are slow.
    for halvings in range(12):
        energies = np.minimum(distances * np.exp(log_sharpness), 40)
        weights = np.exp(-energies)
        totals = weights.sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * energies).sum(axis=1, keepdims=True) / totals
        log_sharpness += np.sign(entropies - wanted) * 5 / 2**halvings
    weights /= totals
    return (weights + weights.T) / (2 * count)


def tsne(vectors: np.ndarray) -> np.ndarray:
    """[rows, 2], the same every time."""
    affinities, count = _affinities(vectors), len(vectors)
    points = np.random.default_rng(0).normal(0, 1e-2, (count, 2)).astype(np.float32)
    velocity, gains, ones = np.zeros_like(points), np.ones_like(points), np.ones((count, 1), np.float32)
    kernel, forces = np.empty_like(affinities), np.empty_like(affinities)
    for step in range(_STEPS):
        exaggeration, momentum = (_EXAGGERATION, 0.5) if step < _EXAGGERATED_STEPS else (1, 0.8)
        lengths = (points**2).sum(axis=1, keepdims=True)
        # One product gives 1 plus every squared distance.
        np.matmul(np.hstack([-2 * points, lengths + 1, ones]), np.hstack([points, ones, lengths]).T, out=kernel)
        np.reciprocal(kernel, out=kernel)
        np.fill_diagonal(kernel, 0)
        np.multiply(kernel, -1 / (exaggeration * kernel.sum()), out=forces)
        forces += affinities
        forces *= kernel
        gradient = (forces @ ones) * points - forces @ points
        gains = np.maximum(np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8), 0.01)
        velocity = momentum * velocity - count / 2 * gains * gradient
        points += velocity
    return points
