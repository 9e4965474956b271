"""Dot products of chosen pairs of rows, without gathering the rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.kernels.compiled import float_kernel


def pair_dots(left: Tensor, right: Tensor, left_rows: np.ndarray, right_rows: np.ndarray) -> Tensor:
    if left.is_cuda:
        return plain_pair_dots(left, right, left_rows, right_rows)
    rows = (np.array(side, np.int32) for side in (left_rows, right_rows))
    return _PairDots.apply(left.contiguous(), right.contiguous(), *rows)


def plain_pair_dots(left: Tensor, right: Tensor, left_rows: np.ndarray, right_rows: np.ndarray) -> Tensor:
    first, second = (torch.tensor(rows, device=left.device) for rows in (left_rows, right_rows))
    return (left[first] * right[second]).sum(1)


class _PairDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, left_rows: np.ndarray, right_rows: np.ndarray) -> Tensor:
        ctx.rows = left_rows, right_rows
        ctx.save_for_backward(left, right)
        return torch.from_numpy(_dots(left.detach().numpy(), right.detach().numpy(), left_rows, right_rows))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        left, right = (saved.detach() for saved in ctx.saved_tensors)
        left_rows, right_rows = ctx.rows
        to_left, to_right = torch.zeros_like(left), torch.zeros_like(right)
        scales = gradient.contiguous().numpy()
        _add_scaled_rows(to_left.numpy(), right.numpy(), left_rows, right_rows, scales)
        _add_scaled_rows(to_right.numpy(), left.numpy(), right_rows, left_rows, scales)
        return to_left, to_right, None, None


@float_kernel
def _dots(left: np.ndarray, right: np.ndarray, left_rows: np.ndarray, right_rows: np.ndarray) -> np.ndarray:
    dots = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        first, second, total = left_rows[pair], right_rows[pair], np.float32(0)
        for channel in range(left.shape[1]):
            total += left[first, channel] * right[second, channel]
        dots[pair] = total
    return dots


@float_kernel
def _add_scaled_rows(
    target: np.ndarray, source: np.ndarray, target_rows: np.ndarray, source_rows: np.ndarray, scales: np.ndarray
) -> None:
    for pair in range(len(scales)):
        into, out_of, scale = target_rows[pair], source_rows[pair], scales[pair]
        for channel in range(target.shape[1]):
            target[into, channel] += scale * source[out_of, channel]
