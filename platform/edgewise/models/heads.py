"""What follows the encoder: a prediction for each node, graph or pair."""

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.data.graph_store import Subgraph
from edgewise.kernels.dropout import dropout
from edgewise.kernels.pair_products import pair_dots
from edgewise.kernels.sparse import Pattern, SparseMatrix
from edgewise.models.encoder import Encoder
from edgewise.request.schema import AlgoConfig


class Readout(nn.Module):
    """Pools the nodes of each member graph."""

    def __init__(self, config: AlgoConfig) -> None:
        super().__init__()
        self.kind = config.readout
        self.gate = nn.Linear(config.output_dim, 1, bias=False) if self.kind == "attention" else None

    def forward(self, x: Tensor, members: Pattern) -> Tensor:
        if self.kind == "max":
            return _largest(x, members)
        total = SparseMatrix(members)
        if self.gate is not None:
            scores = self.gate(x)
            weights = (scores - _largest(scores.detach(), members)[members.row_tensor]).exp()
            return (total @ (x * weights)) / (total @ weights)
        return total @ x if self.kind == "sum" else (total @ x) / members.offset_tensor.diff()[:, None]


def _largest(x: Tensor, members: Pattern) -> Tensor:
    return torch.segment_reduce(x, "max", offsets=members.offset_tensor)


class ItemNetwork(nn.Module):
    """Outputs for each node, or for each member graph when it has a readout."""

    def __init__(self, encoder: Encoder, outputs: int, pools: bool) -> None:
        super().__init__()
        self.encoder = encoder
        self.readout = Readout(encoder.config) if pools else None
        self.head = nn.Linear(encoder.config.output_dim, outputs)

    def forward(self, graph: Subgraph, rows: Tensor | None = None) -> Tensor:
        x = self.encoder(graph)
        if self.readout is not None:
            x = self.readout(x, graph.members)
        return self.head(dropout(x if rows is None else x[rows], self.encoder.config.dropout, self.training))


class LinkNetwork(nn.Module):
    """Scores a pair by a dot product. On a directed graph the source passes through a linear map first."""

    def __init__(self, encoder: Encoder, directed: bool) -> None:
        super().__init__()
        self.encoder = encoder
        width = encoder.config.output_dim
        self.as_source = nn.Linear(width, width, bias=False) if directed else nn.Identity()
        self.bias = nn.Parameter(torch.zeros(()))

    def decode(self, vectors: Tensor, pairs: np.ndarray) -> Tensor:
        """Logits for `pairs`, [2, count], which are rows of `vectors`."""
        return pair_dots(self.as_source(vectors), vectors, *pairs) + self.bias
