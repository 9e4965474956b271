"""The sum of `relu(sender + edge)` over each node's edges, without a row for each edge."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from edgewise.kernels.compiled import float_kernel
from edgewise.kernels.sparse import SparseMatrix


def sum_rectified_messages(matrix: SparseMatrix, nodes: Tensor, edge_table: Tensor, edge_rows: np.ndarray) -> Tensor:
    """Entry `e` of `matrix` sends `value * relu(nodes[column] + edge_table[edge_rows[e]])` to its row."""
    if nodes.is_cuda:
        return plain_rectified_messages(matrix, nodes, edge_table, edge_rows)
    return _RectifiedSum.apply(matrix, nodes.contiguous(), edge_table.contiguous(), edge_rows)


def plain_rectified_messages(matrix: SparseMatrix, nodes: Tensor, edge_table: Tensor, edge_rows: np.ndarray) -> Tensor:
    pattern = matrix.pattern
    messages = (nodes[pattern.column_tensor] + edge_table[torch.from_numpy(edge_rows).to(nodes.device)]).relu()
    if matrix.values is not None:
        messages = messages * matrix.values[:, None]
    return nodes.new_zeros(pattern.height, nodes.shape[1]).index_add(0, pattern.row_tensor, messages)


class _RectifiedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: SparseMatrix, nodes: Tensor, edge_table: Tensor, edge_rows: np.ndarray) -> Tensor:
        pattern = matrix.pattern
        weights = np.ones(len(edge_rows), np.float32) if matrix.values is None else matrix.values.numpy()
        ctx.edges = edges = pattern.offsets, pattern.columns, edge_rows, weights
        ctx.save_for_backward(nodes, edge_table)
        total = nodes.new_zeros(pattern.height, nodes.shape[1])
        _forward(*edges, nodes.detach().numpy(), edge_table.detach().numpy(), total.numpy())
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, None]:
        nodes, edge_table = (saved.detach() for saved in ctx.saved_tensors)
        to_nodes, to_table = torch.zeros_like(nodes), torch.zeros_like(edge_table)
        arrays = (tensor.numpy() for tensor in (nodes, edge_table, gradient.contiguous(), to_nodes, to_table))
        _backward(*ctx.edges, *arrays)
        return None, to_nodes, to_table, None


@float_kernel
def _forward(
    offsets: np.ndarray,
    senders: np.ndarray,
    edge_rows: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    total: np.ndarray,
) -> None:
    for receiver in range(len(offsets) - 1):
        for entry in range(offsets[receiver], offsets[receiver + 1]):
            sender, row, weight = senders[entry], edge_rows[entry], weights[entry]
            for channel in range(nodes.shape[1]):
                total[receiver, channel] += weight * max(nodes[sender, channel] + table[row, channel], np.float32(0))


@float_kernel
def _backward(
    offsets: np.ndarray,
    senders: np.ndarray,
    edge_rows: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    table: np.ndarray,
    gradient: np.ndarray,
    to_nodes: np.ndarray,
    to_table: np.ndarray,
) -> None:
    for receiver in range(len(offsets) - 1):
        for entry in range(offsets[receiver], offsets[receiver + 1]):
            sender, row, weight = senders[entry], edge_rows[entry], weights[entry]
            for channel in range(nodes.shape[1]):
                is_open = np.float32(nodes[sender, channel] + table[row, channel] > 0)
                passed = is_open * weight * gradient[receiver, channel]
                to_nodes[sender, channel] += passed
                to_table[row, channel] += passed
