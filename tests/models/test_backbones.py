"""The stock PyG layer with the same weights is the oracle."""

import itertools

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch import nn

from edgewise.data.features import Preprocessing
from edgewise.data.graph_store import GraphStore
from edgewise.data.matrix_columns import matrix_column
from edgewise.models.backbones import BACKBONES
from edgewise.models.encoder import Encoder
from edgewise.request.schema import AlgoConfig
from tests.helpers import CPU, graph


def perceptron(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))


STOCK = {
    "GCN": pyg.GCNConv,
    "SAGE": pyg.SAGEConv,
    "GIN": lambda *widths: pyg.GINConv(perceptron(*widths)),
    "GINE": lambda *widths: pyg.GINEConv(perceptron(*widths), edge_dim=3),
}


def store_of(dataset, depth=1):
    return GraphStore.open(dataset, Preprocessing.fit(dataset, "none", with_edges=True), depth, CPU)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("widths", [(6, 4), (4, 6)])
@pytest.mark.parametrize("name", BACKBONES)
def test_outputs_and_gradients_match_pyg(name, widths, directed):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    edges = np.array([pair for pair in itertools.combinations(range(11), 2) if rng.random() < 0.3])
    attributes = rng.normal(size=(len(edges), 3)).astype(np.float32)
    dataset = graph(edges, 12, directed=directed)
    dataset = dataset.with_edges(dataset.edges.with_columns({"feature:matrix": matrix_column(attributes)}))
    edge_index, edge_attr = torch.tensor(edges.T), torch.tensor(attributes)
    if not directed:
        edge_index, edge_attr = torch.cat([edge_index, edge_index.flip(0)], 1), edge_attr.repeat(2, 1)

    ours, stock = BACKBONES[name](*widths, 3, AlgoConfig()), STOCK[name](*widths)
    assert set(stock.load_state_dict(ours.state_dict(), strict=False).missing_keys) <= {"eps"}
    x, direction = torch.randn(12, widths[0], requires_grad=True), torch.randn(12, widths[1])
    actual, expected = ours(x, store_of(dataset).whole.hops[0]), stock(x, edge_index, *[edge_attr] * (name == "GINE"))
    torch.testing.assert_close(actual, expected)
    names = [name for name, _ in ours.named_parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(actual, [x, *map(ours.get_parameter, names)], direction),
        torch.autograd.grad(expected, [x, *map(stock.get_parameter, names)], direction),
    )


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("name", BACKBONES)
def test_a_neighbourhood_gives_the_whole_graphs_result(name, sparse):
    cliques = [pair for start in (0, 6) for pair in itertools.combinations(range(start, start + 6), 2)]
    features = np.eye(12, 40) if sparse else np.random.default_rng(0).normal(size=(12, 40))
    store = store_of(graph([*cliques, (5, 6)], features=features), depth=2)
    encoder = Encoder(name, AlgoConfig(hidden_dim=8), 40, 0, 12, coded_nodes=False).eval()
    part = store.around(np.array([3, 0]))
    assert len(part.nodes) == 7
    torch.testing.assert_close(encoder(part), encoder(store.whole)[[3, 0]])
