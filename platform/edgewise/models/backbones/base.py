from typing import ClassVar

from torch import nn

from edgewise.request.schema import AlgoConfig


class Backbone(nn.Module):
    """One round of message passing: `forward(x, hop)` maps the senders' rows to the receivers'.

    Parameters have the names and shapes of the PyG layer, which with the same weights gives the same result.
    """

    takes_raw_features: ClassVar[bool] = True
    """Otherwise the encoder first maps features, which may be sparse, to the hidden width."""

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__()
