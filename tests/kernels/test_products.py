import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from edgewise.kernels.dropout import dropout
from edgewise.kernels.edge_messages import plain_rectified_messages, sum_rectified_messages
from edgewise.kernels.pair_products import pair_dots, plain_pair_dots, plain_scaled_sums, scaled_sums
from edgewise.kernels.sparse import SparseMatrix
from tests.helpers import CPU

seeds = st.integers(0, 2**31)


def assert_same_function(fused, plain, *shapes):
    """In value and in gradient."""
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    actual, expected = fused(*inputs), plain(*inputs)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(output, inputs, direction) for output in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def random_matrix(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    return sparse.random_array(tuple(rng.integers(1, 20, 2)), density=rng.random() ** 2, format="csr", rng=rng)


@given(seeds)
def test_the_sparse_product_is_the_dense_one(seed):
    matrix = random_matrix(seed)
    dense = torch.tensor(matrix.toarray(), dtype=torch.float32)
    assert_same_function(SparseMatrix.from_scipy(matrix, CPU).__matmul__, dense.matmul, (matrix.shape[1], 5))


def test_selecting_row_minus_one_gives_zeros():
    picked = SparseMatrix.selecting(np.array([1, -1, 0]), 2, CPU) @ torch.tensor([[1.0], [2.0]])
    assert picked.tolist() == [[2], [0], [1]]


@given(seeds)
def test_fused_edge_messages_are_the_plain_expression(seed):
    matrix = SparseMatrix.from_scipy(random_matrix(seed), CPU)
    rows = np.random.default_rng(seed).integers(0, 3, len(matrix.values), np.int32)
    assert_same_function(
        lambda nodes, table: sum_rectified_messages(matrix, nodes, table, rows),
        lambda nodes, table: plain_rectified_messages(matrix, nodes, table, rows),
        (matrix.shape[1], 19),
        (3, 19),
    )


@given(seeds)
def test_pair_products_are_the_plain_expression(seed):
    pairs = np.random.default_rng(seed).integers(0, 6, (2, 30))
    assert_same_function(
        lambda *x: pair_dots(*x, *pairs), lambda *x: plain_pair_dots(*x, *pairs), (6, 2, 19), (6, 2, 19)
    )
    assert_same_function(
        lambda *x: scaled_sums(*x, *pairs, 7), lambda *x: plain_scaled_sums(*x, *pairs, 7), (30, 2), (6, 2, 19)
    )


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.8])
def test_dropout_drops_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4)
    dropped = dropout(ones, rate, training=True)
    torch.testing.assert_close((dropped == 0).float().mean(0), torch.full((4,), rate), atol=0.01, rtol=0)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    assert dropout(ones, rate, training=False) is ones
