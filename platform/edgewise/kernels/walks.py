"""The second-order random walks of node2vec (Grover and Leskovec, 2016)."""

import numpy as np

from edgewise.kernels.compiled import kernel
from edgewise.kernels.keyed_random import below, mix, stream, unit
from edgewise.kernels.sampling import has_entry


@kernel
def random_walks(
    offsets: np.ndarray,
    successors: np.ndarray,
    cumulative_weights: np.ndarray,
    walk_ids: np.ndarray,
    length: int,
    p: float,
    q: float,
    key: int,
) -> np.ndarray:
    """Walk `i` starts at node `i % node_count`. One that meets a dead end is padded with -1.

    `cumulative_weights` runs over all entries from 0, or is empty for equal weights. The bias is applied
    by rejection, so no table is kept for pairs of edges.
    """
    walks = np.full((len(walk_ids), length), -1, np.int32)
    ceiling = max(1 / p, 1.0, 1 / q)
    for index, walk_id in enumerate(walk_ids):
        state = stream(key, walk_id)
        previous, current = -1, walk_id % (len(offsets) - 1)
        walks[index, 0] = current
        for step in range(1, length):
            start, end = offsets[current], offsets[current + 1]
            if start == end or (len(cumulative_weights) and cumulative_weights[end] == cumulative_weights[start]):
                break
            while True:
                state = mix(state)
                if len(cumulative_weights):
                    low, high = cumulative_weights[start], cumulative_weights[end]
                    drawn = low + unit(state) * (high - low)
                    entry = start + np.searchsorted(cumulative_weights[start + 1 : end], drawn, side="right")
                else:
                    entry = start + below(state, end - start)
                candidate = successors[entry]
                if previous < 0 or end - start == 1 or (p == 1 and q == 1):
                    break
                state = mix(state)
                height = unit(state) * ceiling
                if candidate == previous:
                    if height < 1 / p:
                        break
                # The search for the edge is skipped where either answer gives the same verdict.
                elif height < min(1.0, 1 / q) or (
                    height < max(1.0, 1 / q)
                    and height < (1.0 if has_entry(offsets, successors, previous, candidate) else 1 / q)
                ):
                    break
            previous, current = current, candidate
            walks[index, step] = current
    return walks
