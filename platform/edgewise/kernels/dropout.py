"""Dropout that needs fewer random numbers than torch's on the CPU."""

import torch
from torch import Tensor

_LEVELS = 2**16


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return values
    if values.is_cuda:
        return torch.nn.functional.dropout(values, rate)
    # One 64-bit draw decides four elements; torch spends a whole draw on each.
    dropped = min(round(rate * _LEVELS), _LEVELS - 1)
    words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    levels = words.view(torch.int16)[: values.numel()].view(values.shape)
    mask = torch.ge(levels, dropped - _LEVELS // 2, out=torch.empty(values.shape))
    return values * mask.mul_(_LEVELS / (_LEVELS - dropped))
