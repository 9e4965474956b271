"""From node vectors to a logit for each pair."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from edgewise.data.graph_store import Subgraph
from edgewise.kernels.dropout import dropout
from edgewise.kernels.pair_products import pair_dots
from edgewise.kernels.sparse import SparseMatrix
from edgewise.models.encoder import Encoder


@dataclass(frozen=True)
class Pairs:
    rows: np.ndarray
    """Of sources and targets in the encoder's output, [2, count]."""
    common: SparseMatrix | None = None
    """Sums the vectors of each pair's common neighbours, for a decoder that reads them."""


@dataclass(frozen=True)
class Ends:
    """Each node's vector as a source and as a target. They differ where direction counts."""

    sources: Tensor
    targets: Tensor


class DotDecoder(nn.Module):
    reads_common_neighbours: ClassVar[bool] = False

    def __init__(self, width: int, rate: float) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, ends: Ends, pairs: Pairs) -> Tensor:
        return pair_dots(ends.sources[:, None], ends.targets[:, None], *pairs.rows)[:, 0] + self.bias

    def against_all(self, ends: Ends, sources: np.ndarray, first_target: int) -> Tensor:
        """[sources, targets]"""
        return ends.sources[sources] @ ends.targets[first_target:].T + self.bias


class MlpDecoder(DotDecoder):
    """A perceptron on the product of the two vectors. It adds to their dot product, which learns sooner."""

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.rate = rate
        self.of_product = nn.Linear(width, width)
        self.output = nn.Linear(width, 1, bias=False)

    def forward(self, ends: Ends, pairs: Pairs) -> Tensor:
        source, target = (
            SparseMatrix.selecting(rows, len(vectors), vectors.device) @ vectors
            for rows, vectors in zip(pairs.rows, (ends.sources, ends.targets), strict=True)
        )
        product = source * target
        hidden = dropout(self._hidden(product, ends, pairs).relu(), self.rate, self.training)
        return self.output(hidden)[:, 0] + product.sum(1) + self.bias

    def against_all(self, ends: Ends, sources: np.ndarray, first_target: int) -> Tensor:
        pairs = np.meshgrid(sources, np.arange(first_target, len(ends.targets)), indexing="ij")
        return self(ends, Pairs(np.reshape(pairs, (2, -1)))).view(len(sources), -1)

    def _hidden(self, product: Tensor, ends: Ends, pairs: Pairs) -> Tensor:
        return self.of_product(product)


class CommonNeighbourDecoder(MlpDecoder):
    """Neural common neighbours (Wang et al., 2024): the perceptron also reads their summed vectors and their count."""

    reads_common_neighbours = True

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.of_common = nn.Linear(width + 1, width, bias=False)

    def _hidden(self, product: Tensor, ends: Ends, pairs: Pairs) -> Tensor:
        assert pairs.common is not None
        counts = pairs.common.pattern.offset_tensor.diff()[:, None].log1p()
        return self.of_product(product) + self.of_common(torch.cat([pairs.common @ ends.targets, counts], 1))


DECODERS: dict[str, type[DotDecoder]] = {
    "dot": DotDecoder,
    "mlp": MlpDecoder,
    "common_neighbors": CommonNeighbourDecoder,
}


class LinkNetwork(nn.Module):
    def __init__(self, encoder: Encoder, decoder: str, directed: bool) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.config.output_dim
        self.as_source = nn.Linear(width, width, bias=False) if directed else nn.Identity()
        self.decoder = DECODERS[decoder](width, encoder.config.dropout)

    def encode(self, graph: Subgraph) -> Ends:
        vectors = self.encoder(graph)
        return Ends(self.as_source(vectors), vectors)
