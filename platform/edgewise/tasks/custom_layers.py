"""A trial of a user's own layer on a small graph, before any training is spent on it."""

import numpy as np
import torch

from edgewise.data.assembly import build_edges
from edgewise.data.dataset import Dataset, NodeSet, items_table
from edgewise.data.features import Preprocessing
from edgewise.data.graph_store import GraphStore
from edgewise.data.matrix_columns import matrix_column
from edgewise.errors import UserError
from edgewise.models.encoder import Encoder
from edgewise.request.schema import Request

_NODES = 24


def try_custom_layer(request: Request, with_edges: bool) -> None:
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(0, _NODES, (2, 2 * _NODES))
    node_features, edge_features = ({"matrix": matrix_column(rng.normal(size=(n, 3)))} for n in (_NODES, len(sources)))
    edges = build_edges(sources, targets, directed=False, features=edge_features)
    dataset = Dataset.of(NodeSet(items_table(features=node_features)), edges)
    inputs = Preprocessing.fit(dataset, "none", with_edges)
    store, nodes = GraphStore.open(dataset, inputs, 1, torch.device("cpu")), np.arange(3)
    config = request.algo_config.model_copy(update={"num_layers": 1, "node_embedding_dim": 0})
    with torch.random.fork_rng([]), torch.no_grad():
        try:
            encoder = Encoder(request.model or "", config, inputs.shape, 0).eval()
            whole, part = encoder(store.whole), encoder(store.around(nodes))
        except (TypeError, RuntimeError, AssertionError) as error:
            raise UserError(
                f"{request.model} must work as Class(in_channels, out_channels)(x, edge_index): {error}"
            ) from None
    if whole.shape[1] != config.output_dim:
        raise UserError(f"{request.model} was asked for {config.output_dim} channels, and gave {whole.shape[1]}.")
    if request.train_config.fanout is not None and not torch.allclose(whole[nodes], part, atol=1e-4):
        raise UserError(
            f"{request.model} looks beyond a node's neighbours, at their degrees for instance, so a sampled batch "
            "would give other results than the whole graph. Use one worker, without batch_size and fanout."
        )
