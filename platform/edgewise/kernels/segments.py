"""Operations on a row for each entry of a pattern, [entries, width]."""

import torch
from torch import Tensor

from edgewise.kernels.sparse import Pattern


def row_maxima(values: Tensor, pattern: Pattern, floor: float | None = None) -> Tensor:
    """`floor` is what an empty row gives, and the least that any gives."""
    return torch.segment_reduce(values, "max", offsets=pattern.offset_tensor, initial=floor, unsafe=True)


def row_softmax(logits: Tensor, pattern: Pattern) -> Tensor:
    weights = (logits - pattern.to_entries @ row_maxima(logits.detach(), pattern)).exp()
    return weights / (pattern.to_entries @ (pattern.row_sums @ weights))
