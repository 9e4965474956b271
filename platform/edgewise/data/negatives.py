"""The fixed pairs that held-out edges are ranked against."""

import numpy as np

from edgewise.data.dataset import Dataset
from edgewise.errors import UserError
from edgewise.kernels.indexing import distinct, is_among, unordered_codes
from edgewise.kernels.keyed_random import draws, permutation, random_key

SELECTION = "selection"
"""The validation negatives that choices rest on.

They avoid training and validation edges only, for avoiding test edges would let those sway a choice. The
`val` negatives that are reported are the same draw, with any test edge among them replaced.
"""
STORED_NEGATIVES = {"val": "val_negatives", "test": "test_negatives"}
"""The edge sets in which a benchmark brings its own."""


def stored_negatives(dataset: Dataset) -> dict[str, np.ndarray]:
    sets = dataset.edge_sets
    pairs = {part: sets[name].endpoints() for part, name in STORED_NEGATIVES.items() if name in sets}
    return pairs and pairs | {SELECTION: pairs["val"]}


def draw_negatives(
    dataset: Dataset, visible: np.ndarray, before_test: np.ndarray, wanted: tuple[int, ...], seed: int, notes: list[str]
) -> dict[str, np.ndarray]:
    """`visible` and `before_test` are the nodes and edges that training may know; `wanted` is val and test counts."""
    everyone, known, val_key = np.arange(dataset.node_count), dataset.endpoints, random_key(seed, "val negatives")
    selection = _non_edges(dataset, visible, before_test, wanted[0], val_key)
    spare = _non_edges(dataset, everyone, known, sum(wanted), val_key).shape[1]
    val = _non_edges(dataset, visible, known, max(1, spare * wanted[0] // sum(wanted)), val_key)
    test = _non_edges(dataset, everyone, np.hstack([known, val]), wanted[1], random_key(seed, "test negatives"))
    if not val.size or (wanted[1] and not test.size):
        raise UserError("The graph is too small or too dense for link prediction: too few pairs are not linked.")
    if (found := val.shape[1] + test.shape[1]) < sum(wanted):
        notes.append(f"Only {found:,} unlinked pairs serve as negatives for {sum(wanted):,} held-out edges.")
    return {SELECTION: selection, "val": val, "test": test}


def _non_edges(dataset: Dataset, nodes: np.ndarray, edges: np.ndarray, count: int, key: int) -> np.ndarray:
    """The first `count` distinct unlinked pairs of a random sequence over `nodes`, or as many as exist."""
    sources = nodes[nodes < dataset.first_target] if dataset.is_bipartite else nodes
    targets, size = nodes[nodes >= dataset.first_target], dataset.node_count
    taken, pair_count = distinct(unordered_codes(edges, size)), len(sources) * len(targets)
    # Where draws would mostly be rejected, the sequence is a shuffle of all pairs, which is sure to end.
    is_dense, length = pair_count < 8 * (len(taken) + count + len(nodes)), 2 * count + 64
    while True:
        numbers = permutation(key, pair_count) if is_dense else draws(key, np.arange(length)) % np.uint64(pair_count)
        rows, columns = np.divmod(numbers.astype(np.int64), len(targets))
        pairs = np.stack([sources[rows], targets[columns]])
        codes = unordered_codes(pairs, size)
        firsts = np.sort(np.unique(codes, return_index=True)[1])
        usable = firsts[(pairs[0, firsts] != pairs[1, firsts]) & ~is_among(codes[firsts], taken)]
        if is_dense or len(usable) >= count:
            return pairs[:, usable[:count]]
        length *= 2
