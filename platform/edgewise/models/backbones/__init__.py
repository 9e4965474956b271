"""The table of backbones. Each has a file here, and its name in `request.traits`."""

from edgewise.models.backbones.base import Backbone
from edgewise.models.backbones.gcn import GCN
from edgewise.models.backbones.gin import GIN, GINE
from edgewise.models.backbones.sage import SAGE

BACKBONES: dict[str, type[Backbone]] = {"GCN": GCN, "SAGE": SAGE, "GIN": GIN, "GINE": GINE}
