"""The table of backbones. Each has a file here, and its name in `request.traits`."""

from edgewise.models.backbones.base import Backbone
from edgewise.models.backbones.custom import custom_backbone
from edgewise.models.backbones.gat import GAT, GATv2
from edgewise.models.backbones.gated_gcn import GatedGCN
from edgewise.models.backbones.gcn import GCN
from edgewise.models.backbones.gen import GEN
from edgewise.models.backbones.gin import GIN, GINE
from edgewise.models.backbones.mlp import APPNP, MLP
from edgewise.models.backbones.sage import SAGE
from edgewise.models.backbones.transformer import Transformer

BACKBONES: dict[str, type[Backbone]] = {
    "GCN": GCN,
    "SAGE": SAGE,
    "GAT": GAT,
    "GATV2": GATv2,
    "GIN": GIN,
    "GINE": GINE,
    "GEN": GEN,
    "TRANSFORMER": Transformer,
    "APPNP": APPNP,
    "GATEDGCN": GatedGCN,
    "MLP": MLP,
}


def backbone_named(name: str) -> type[Backbone]:
    return BACKBONES.get(name) or custom_backbone(name)
