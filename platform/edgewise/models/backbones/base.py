from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.data.adjacency import Hop
from edgewise.request.schema import AlgoConfig


class Backbone(nn.Module):
    """One layer: `forward(x, *hops)` maps the first hop's senders to the last hop's receivers.

    Parameters have the names and shapes of the PyG layer, which with the same weights gives the same result.
    """

    takes_raw_features: ClassVar[bool] = True
    """Otherwise the encoder first maps features, which may be sparse, to the hidden width."""
    hop_count = 1

    def __init__(self, in_width: int, out_width: int, edge_width: int, config: AlgoConfig) -> None:
        super().__init__()

    @classmethod
    def layer_class(cls, config: AlgoConfig, is_last: bool) -> type["Backbone"]:
        """What builds this backbone's layer at that place, under those options."""
        return cls


def with_log_weights(logits: Tensor, hop: Hop, looped: bool = False) -> Tensor:
    """Before a softmax, this makes an edge of weight 2 count as two edges do."""
    if hop.weights is None:
        return logits
    weights = hop.with_loops(hop.weights, 1) if looped else hop.weights
    return logits + torch.from_numpy(np.log(np.maximum(weights, 1e-20), dtype=np.float32)).to(logits.device)[:, None]
