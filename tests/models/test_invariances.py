import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise.data.assembly import build_edges, build_graph_set
from edgewise.data.features import InputShape
from edgewise.data.matrix_columns import matrix_column
from edgewise.models.backbones import BACKBONES
from edgewise.models.encoder import Encoder
from edgewise.models.heads import Readout
from edgewise.request.schema import AlgoConfig
from tests.helpers import graph, store_of

UNORDERED = [(name, {}) for name in BACKBONES] + [("SAGE", {"sage_aggregator": "pool"})]
ALL = [*UNORDERED, ("SAGE", {"sage_aggregator": "lstm"})]
seeds = st.integers(0, 2**31)
stacks = st.fixed_dictionaries(
    {
        "num_layers": st.integers(2, 3),
        "use_residual_connection": st.booleans(),
        "use_normalization": st.booleans(),
        "norm_type": st.sampled_from(["rms_norm", "layer_norm", "batch_norm"]),
        "norm_pos": st.sampled_from(["pre", "post"]),
        "jumping_knowledge": st.sampled_from(["none", "cat", "max"]),
    }
)
readouts = st.sampled_from(["sum", "mean", "max", "attention"])
few = settings(max_examples=6)


def small_graph(rng):
    """Node features, edges and edge features."""
    count = rng.integers(1, 9)
    edges = np.array([pair for pair in itertools.combinations(range(count), 2) if rng.random() < 0.4], int).reshape(
        -1, 2
    )
    return rng.normal(size=(count, 5)), edges, rng.normal(size=(len(edges), 2))


def graph_vectors(members, name, seed, readout, **options):
    """Of a network that is the same for the same seed."""
    nodes, edges, attributes = zip(*members, strict=True)
    counts = np.array([len(rows) for rows in nodes])
    ends = np.vstack([pairs + first for pairs, first in zip(edges, np.cumsum(counts) - counts, strict=True)])
    # A last member with an edge keeps the edge features' width known.
    ends = np.vstack([ends, counts.sum() + np.array([[0, 1]])])
    columns = {"matrix": matrix_column(np.vstack([*attributes, np.ones((1, 2))]))}
    features = {"matrix": matrix_column(np.vstack([*nodes, np.ones((2, 5))]))}
    dataset = build_graph_set(np.append(counts, 2), features, build_edges(*ends.T, directed=False, features=columns))
    torch.manual_seed(seed)
    encoder, pool = Encoder(name, AlgoConfig(hidden_dim=8, **options), InputShape(5, 2), 0).eval(), Readout(readout, 8)
    batch = store_of(dataset, encoder.depth).members(np.arange(len(members)))
    return pool(encoder(batch), batch.members)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "options"), UNORDERED)
@few
@given(seeds, stacks, readouts, st.booleans())
def test_node_order_changes_nothing(name, options, seed, stack, readout, virtual_node):
    rng = np.random.default_rng(seed)
    nodes, edges, attributes = original = small_graph(rng)
    order = rng.permutation(len(nodes))
    members = [original, (nodes[order], np.argsort(order)[edges], attributes)]
    assert_close(*graph_vectors(members, name, seed, readout, virtual_node=virtual_node, **stack, **options))


@pytest.mark.parametrize(("name", "options"), ALL)
@few
@given(seeds, stacks, readouts, st.booleans())
def test_the_rest_of_the_batch_changes_nothing(name, options, seed, stack, readout, virtual_node):
    rng = np.random.default_rng(seed)
    members, options = [small_graph(rng) for _ in range(3)], options | stack | {"virtual_node": virtual_node}
    alone = torch.cat([graph_vectors([member], name, seed, readout, **options) for member in members])
    assert_close(graph_vectors(members, name, seed, readout, **options), alone)


@pytest.mark.parametrize(("name", "options"), ALL)
@pytest.mark.parametrize(("readout", "factor"), [("sum", 2), ("mean", 1), ("max", 1), ("attention", 1)])
@settings(max_examples=3)
@given(seeds, stacks)
def test_doubling_a_graph_doubles_only_the_sum(name, options, readout, factor, seed, stack):
    nodes, edges, attributes = single = small_graph(np.random.default_rng(seed))
    double = np.vstack([nodes, nodes]), np.vstack([edges, edges + len(nodes)]), np.vstack([attributes, attributes])
    once, twice = graph_vectors([single, double], name, seed, readout, **stack, **options)
    assert_close(twice, factor * once)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("name", "options"), ALL)
@settings(max_examples=3)
@given(stacks)
def test_a_neighbourhood_gives_the_whole_graphs_result(name, options, sparse, stack):
    cliques = [pair for start in (0, 6) for pair in itertools.combinations(range(start, start + 6), 2)]
    features = np.eye(12, 40) if sparse else np.random.default_rng(0).normal(size=(12, 40))
    encoder = Encoder(name, AlgoConfig(hidden_dim=8, **stack | {"num_layers": 2}, **options), InputShape(40), 12).eval()
    store = store_of(graph([*cliques, (5, 6)], features=features), encoder.depth)
    part = store.around(np.array([3, 0]))
    assert len(part.nodes) == {0: 2, 2: 7, 10: 12}[encoder.depth]
    assert_close(encoder(part), encoder(store.whole)[[3, 0]])
