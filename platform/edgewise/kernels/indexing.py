"""Index arithmetic for compressed sparse rows (CSR)."""

import numpy as np

from edgewise.kernels.compiled import kernel


@kernel
def group_by(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the offset of each key in `range(size)`, and the order that groups them."""
    offsets = np.zeros(size + 1, np.int32)
    for key in keys:
        offsets[key + 1] += 1
    for key in range(size):
        offsets[key + 1] += offsets[key]
    cursor = offsets.copy()
    order = np.empty(len(keys), np.int32)
    for position in range(len(keys)):
        order[cursor[keys[position]]] = position
        cursor[keys[position]] += 1
    return offsets, order


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def rows_of(offsets: np.ndarray) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), offsets[1:] - offsets[:-1])


def take_rows(offsets: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of these rows once packed together, and where their entries come from."""
    starts = offsets[rows]
    counts = offsets[rows + 1] - starts
    packed = offsets_of(counts)
    return packed, np.arange(packed[-1]) + np.repeat(starts - packed[:-1], counts)


def distinct(values: np.ndarray) -> np.ndarray:
    """In order. On a million 64-bit keys, NumPy's `unique` hashes, and is many times slower than this sort."""
    ordered = np.sort(values)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]][: len(ordered)]]


def is_among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin`, without its call of `unique`."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, values, side="right") > np.searchsorted(ordered, values)


def distinct_pairs(pairs: np.ndarray, size: int) -> np.ndarray:
    """Of `pairs`, [2, count], whose numbers are below `size`. They come out sorted."""
    return np.stack(np.divmod(distinct(pairs[0] * size + pairs[1]), size))


def unordered_codes(pairs: np.ndarray, size: int) -> np.ndarray:
    """One number for each pair, which it shares with its reverse and with no other."""
    return pairs.min(axis=0) * size + pairs.max(axis=0)
