"""The stack of layers that turns a subgraph into node vectors."""

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.data.graph_store import NodeInput, Subgraph
from edgewise.kernels.dropout import dropout
from edgewise.kernels.sparse import SparseMatrix
from edgewise.models.backbones import BACKBONES
from edgewise.models.linear import Linear, drop_features, receivers
from edgewise.models.norms import NORMS
from edgewise.request.schema import AlgoConfig


class LearnedVectors(nn.Module):
    """A free vector for each node of the training graph."""

    def __init__(self, count: int, width: int, out_width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(count, width) * 0.1)
        self.projection = Linear(width, out_width, bias=False)
        self.rows = np.arange(count)
        """The table's row for each node of the graph in use; -1, which gives zeros, for a node it never saw."""

    def forward(self, nodes: np.ndarray) -> Tensor:
        return self.projection(
            SparseMatrix.selecting(self.rows[nodes], len(self.table), self.table.device) @ self.table
        )


class Encoder(nn.Module):
    """Each layer is message passing with a norm before or after, then ReLU and dropout unless it is the last."""

    def __init__(
        self, backbone: str, config: AlgoConfig, node_width: int, edge_width: int, node_count: int, coded_nodes: bool
    ) -> None:
        super().__init__()
        self.config, hidden, layer = config, config.hidden_dim, BACKBONES[backbone]
        self.normalizes_first = config.use_normalization and config.norm_pos == "pre"
        projects = (
            coded_nodes
            or not layer.takes_raw_features
            or self.normalizes_first
            or config.use_residual_connection
            or config.node_embedding_dim > 0
        )
        self.projection = Linear(node_width, hidden).glorot() if projects else None
        self.learned = (
            LearnedVectors(node_count, config.node_embedding_dim, hidden) if config.node_embedding_dim else None
        )
        inputs = [hidden if projects else node_width, *[hidden] * (config.num_layers - 1)]
        outputs = [*inputs[1:], config.output_dim]
        self.layers = nn.ModuleList(layer(*widths, edge_width, config) for widths in zip(inputs, outputs, strict=True))
        norm = NORMS[config.norm_type] if config.use_normalization else nn.Identity
        self.norms = nn.ModuleList(map(norm, inputs if self.normalizes_first else outputs))

    def forward(self, graph: Subgraph) -> Tensor:
        x = self._input(graph)
        for depth, (layer, norm, hop) in enumerate(zip(self.layers, self.norms, graph.hops, strict=True), start=1):
            update = layer(norm(x), hop) if self.normalizes_first else norm(layer(x, hop))
            if depth < len(self.layers):
                update = dropout(update.relu(), self.config.dropout, self.training)
            if self.config.use_residual_connection and isinstance(x, Tensor) and x.shape[1] == update.shape[1]:
                update = update + receivers(x, hop)
            x = update
        return update

    def _input(self, graph: Subgraph) -> NodeInput:
        rate = self.config.input_dropout
        if self.projection is None:
            return drop_features(graph.features, rate, self.training)
        if graph.feature_rows is None:
            x = self.projection(drop_features(graph.features, rate, self.training))
        else:
            # Dropping from the distinct rows would drop the same from every node that shares one.
            x = dropout(graph.feature_rows @ self.projection(graph.features), rate, self.training)
        return x if self.learned is None else x + self.learned(graph.nodes)
