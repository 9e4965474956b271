import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgewise.data.adjacency import Adjacency
from edgewise.data.walker import Walker
from edgewise.kernels.indexing import distinct, is_among
from edgewise.kernels.sampling import common_entries, sample_entries, sample_non_entries
from edgewise.request.schema import AlgoConfig
from tests.helpers import graph


def test_neighbours_are_distinct_uniform_and_independent_of_the_batch():
    offsets = np.array([0, 10, 12], np.int32)
    counts = np.zeros(12)
    for key in range(3000):
        packed, entries = sample_entries(offsets, np.array([1, 0]), 4, key)
        assert packed.tolist() == [0, 2, 6] and len(set(entries)) == 6
        assert (sample_entries(offsets, np.array([0]), 4, key)[1] == entries[2:]).all()
        counts[entries] += 1
    np.testing.assert_allclose(counts / 3000, [0.4] * 10 + [1, 1], atol=0.04)


def negatives(edges, count):
    linked = Adjacency.outgoing(graph(edges, count))
    return set(
        zip(
            *sample_non_entries(linked.offsets, linked.neighbours, np.arange(500), np.full(500, -1), 0, 7).tolist(),
            strict=True,
        )
    )


def test_training_negatives_cover_exactly_the_unlinked_pairs():
    assert negatives([(0, 1), (1, 2), (2, 3)], 4) == {(0, 2), (2, 0), (0, 3), (3, 0), (1, 3), (3, 1)}


def test_a_complete_graph_has_no_negatives_and_does_not_hang():
    assert negatives(list(itertools.combinations(range(5), 2)), 5) == {(-1, -1)}


@given(st.integers(0, 999))
def test_common_neighbours_are_the_intersection(seed):
    linked = Adjacency.outgoing(graph(np.random.default_rng(seed).integers(0, 12, (70, 2)), 12, merge=False))
    pairs = np.indices((12, 12)).reshape(2, -1)
    offsets, shared = common_entries(linked.offsets, linked.neighbours, *pairs)
    for found, (first, second) in zip(np.split(shared, offsets[1:-1]), pairs.T, strict=True):
        assert found.tolist() == np.intersect1d(linked.row(first), linked.row(second)).tolist()


def test_a_walk_ends_at_a_dead_end():
    walks = Walker(graph([(1, 2)], directed=True), AlgoConfig(walk_length=4)).walks(np.arange(3), key=0)
    assert walks.tolist() == [[0, -1, -1, -1], [1, 2, -1, -1], [2, -1, -1, -1]]


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (4, 0.25), (2, 2), (0.5, 0.5)])
@pytest.mark.parametrize("weights", [None, np.array([1.0, 1, 2, 3])])
def test_steps_follow_the_bias_of_node2vec(p, q, weights):
    # Having come from 0 to 1: node 0 is the way back, 2 is as near to 0, and 3 is farther.
    walker = Walker(graph([(0, 1), (0, 2), (1, 2), (1, 3)], weights=weights), AlgoConfig(walk_length=3, p=p, q=q))
    walks = walker.walks(np.arange(40_000) * 4, key=1)
    thirds = walks[walks[:, 1] == 1, 2]
    expected = np.array([1 / p, 0, 1, 1 / q]) * (1 if weights is None else np.array([1, 0, 2, 3]))
    np.testing.assert_allclose(np.bincount(thirds, minlength=4) / len(thirds), expected / expected.sum(), atol=0.015)


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9)))
def test_set_operations_are_numpys(values, others):
    values, others = np.array(values, np.uint64), np.array(others, np.uint64)
    assert np.array_equal(distinct(values), np.unique(values))
    assert np.array_equal(is_among(values, others), np.isin(values, others))
