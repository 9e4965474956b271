from torch import Tensor, nn

from edgewise.data.adjacency import Hop
from edgewise.kernels.segments import row_softmax
from edgewise.models.backbones.base import Backbone, with_log_weights
from edgewise.models.linear import Linear, first_rows
from edgewise.request.schema import AlgoConfig

_EPSILON = 1e-7


def _adapter(in_width: int, out_width: int) -> nn.Module:
    return nn.Identity() if in_width == out_width else Linear(in_width, out_width, bias=False)


class GEN(Backbone):
    """DeeperGCN's softmax aggregation (Li et al., 2020). PyG's `GENConv(norm="layer")`."""

    takes_raw_features = False

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.lin_src, self.lin_dst = _adapter(in_width, out_width), _adapter(in_width, out_width)
        self.lin_edge = _adapter(edge_width, out_width) if edge_width else None
        wide = 2 * out_width
        # The Identity stands where PyG has a dropout of 0, and keeps the parameters' names.
        self.mlp = nn.Sequential(
            Linear(out_width, wide, bias=False),
            nn.LayerNorm(wide),
            nn.ReLU(),
            nn.Identity(),
            Linear(wide, out_width, bias=False),
        )

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        messages = hop.pattern.columns_to_entries @ self.lin_src(x)
        if self.lin_edge is not None:
            messages = messages + hop.edges_to_entries @ self.lin_edge(hop.edge_table)
        messages = messages.relu() + _EPSILON
        total = hop.pattern.row_sums @ (messages * row_softmax(with_log_weights(messages, hop), hop.pattern))
        return self.mlp(total + self.lin_dst(first_rows(x, hop.receivers)))
