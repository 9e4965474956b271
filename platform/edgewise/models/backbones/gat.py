"""Graph attention. Each node attends to itself too, along a loop that has the mean features of its edges."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from edgewise.data.adjacency import Hop
from edgewise.data.graph_store import NodeInput
from edgewise.kernels.dropout import dropout
from edgewise.kernels.pair_products import scaled_sums
from edgewise.kernels.segments import row_softmax
from edgewise.models.backbones.base import Backbone, with_log_weights
from edgewise.models.linear import Linear, first_rows
from edgewise.request.schema import AlgoConfig

_SLOPE = 0.2


class _Attention(Backbone):
    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.heads, self.rate = (config.gat_heads, out_width // config.gat_heads), config.attention_dropout
        self.lin_edge = Linear(edge_width, out_width, bias=False).glorot() if edge_width else None
        self.bias = nn.Parameter(torch.zeros(out_width))

    def _new_vector(self) -> nn.Parameter:
        return nn.Parameter(nn.init.xavier_uniform_(torch.empty(self.heads))[None])

    def _score(self, rows: Tensor, vector: Tensor) -> Tensor:
        return (rows.unflatten(1, self.heads) * vector).sum(-1)

    def _attend(self, logits: Tensor, values: Tensor, hop: Hop) -> Tensor:
        pattern = hop.looped
        shares = dropout(row_softmax(with_log_weights(logits, hop, looped=True), pattern), self.rate, self.training)
        sums = scaled_sums(shares, values.unflatten(1, self.heads), pattern.rows, pattern.columns, hop.receivers)
        return sums.flatten(1) + self.bias


def _of_looped_entries(table: Tensor, hop: Hop) -> Tensor:
    entries = hop.edges_to_entries @ table
    counts = torch.from_numpy(np.maximum(np.diff(hop.pattern.offsets), 1)).to(table.device)
    return hop.interleave(entries, hop.pattern.row_sums @ entries / counts[:, None])


class GAT(_Attention):
    """Veličković et al., 2018. PyG's `GATConv`."""

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.lin = Linear(in_width, out_width, bias=False).glorot()
        self.att_src, self.att_dst = self._new_vector(), self._new_vector()
        self.att_edge = self._new_vector() if edge_width else None

    def forward(self, x: NodeInput, hop: Hop) -> Tensor:
        values, pattern = self.lin(x), hop.looped
        logits = pattern.columns_to_entries @ self._score(values, self.att_src)
        logits = logits + pattern.to_entries @ self._score(first_rows(values, hop.receivers), self.att_dst)
        if self.lin_edge is not None and self.att_edge is not None:
            logits = logits + _of_looped_entries(self._score(self.lin_edge(hop.edge_table), self.att_edge), hop)
        return self._attend(leaky_relu(logits, _SLOPE), values, hop)


class GATv2(_Attention):
    """Brody et al., 2022. PyG's `GATv2Conv`."""

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.lin_l, self.lin_r = Linear(in_width, out_width).glorot(), Linear(in_width, out_width).glorot()
        self.att = self._new_vector()

    def forward(self, x: NodeInput, hop: Hop) -> Tensor:
        values, pattern = self.lin_l(x), hop.looped
        joint = pattern.columns_to_entries @ values + pattern.to_entries @ self.lin_r.of_receivers(x, hop)
        if self.lin_edge is not None:
            joint = joint + _of_looped_entries(self.lin_edge(hop.edge_table), hop)
        return self._attend(self._score(leaky_relu(joint, _SLOPE), self.att), values, hop)
