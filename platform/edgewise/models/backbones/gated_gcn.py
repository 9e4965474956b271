import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from edgewise.data.adjacency import Hop
from edgewise.kernels.sparse import SparseMatrix
from edgewise.models.backbones.base import Backbone
from edgewise.models.linear import Linear, first_rows
from edgewise.request.schema import AlgoConfig


class GatedGCN(Backbone):
    """Bresson and Laurent, 2017. PyG's `ResGatedGraphConv`."""

    takes_raw_features = False

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.in_width, self.has_edges = in_width, edge_width > 0
        self.lin_key, self.lin_query, self.lin_value = (Linear(in_width + edge_width, out_width) for _ in range(3))
        self.lin_skip = Linear(in_width, out_width, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_width))

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        pattern, own, split = hop.pattern, first_rows(x, hop.receivers), self.in_width

        def of_nodes(layer: Linear, nodes: Tensor) -> Tensor:
            """PyG maps each edge's node and features together. Apart, each is mapped only once."""
            return linear(nodes, layer.weight[:, :split], layer.bias)

        gates = pattern.to_entries @ of_nodes(self.lin_key, own) + pattern.columns_to_entries @ of_nodes(
            self.lin_query, x
        )
        values = pattern.columns_to_entries @ of_nodes(self.lin_value, x)
        if self.has_edges and hop.edge_table is not None:
            gate_weights = (self.lin_key.weight + self.lin_query.weight)[:, split:]
            gates = gates + hop.edges_to_entries @ linear(hop.edge_table, gate_weights)
            values = values + hop.edges_to_entries @ linear(hop.edge_table, self.lin_value.weight[:, split:])
        weighted_sums = SparseMatrix(pattern.row_sums.pattern, hop.sum.values)
        return weighted_sums @ (gates.sigmoid() * values) + self.lin_skip(own) + self.bias
