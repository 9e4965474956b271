from torch import Tensor

from edgewise.data.adjacency import Hop
from edgewise.data.graph_store import NodeInput
from edgewise.models.backbones.base import Backbone
from edgewise.models.linear import Linear
from edgewise.request.schema import AlgoConfig


class SAGE(Backbone):
    """GraphSAGE, Hamilton et al., 2017. PyG's `SAGEConv`."""

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__(in_width, out_width, edge_width, config)
        self.lin_l = Linear(in_width, out_width)
        self.lin_r = Linear(in_width, out_width, bias=False)

    def forward(self, x: NodeInput, hop: Hop) -> Tensor:
        return self.lin_l.of_aggregate(hop.mean, x, hop) + self.lin_r.of_receivers(x, hop)
