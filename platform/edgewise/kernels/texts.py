"""Passes over texts that lie end to end, as Arrow keeps them."""

import numpy as np

from edgewise.kernels.compiled import kernel
from edgewise.kernels.keyed_random import mix


@kernel
def text_hashes(offsets: np.ndarray, content: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state, word = np.uint64(offsets[row + 1] - offsets[row]), np.uint64(0)
        for place in range(offsets[row + 1] - offsets[row]):
            word = word << np.uint64(8) | np.uint64(content[offsets[row] + place])
            if place & 7 == 7:
                state = mix(state ^ word)
        hashes[row] = mix(mix(state) ^ word)
    return hashes


@kernel
def count_differences(
    offsets: np.ndarray, content: np.ndarray, rows: np.ndarray, other_offsets: np.ndarray, other_content: np.ndarray
) -> int:
    """Zero if each text is the one of the others that `rows` names. No text may be empty."""
    count = 0
    # Fetching a block's rows first lets their cache misses overlap, which the comparing branches would prevent.
    starts, sizes = np.empty(256, np.int64), np.empty(256, np.int64)
    for first in range(0, len(rows), 256):
        block = rows[first : first + 256]
        for place, row in enumerate(block):
            starts[place], sizes[place] = other_offsets[row], other_offsets[row + 1] - other_offsets[row]
        for place in range(len(block)):
            count += other_content[starts[place]] != content[offsets[first + place]]
        for place in range(len(block)):
            start, difference = (
                offsets[first + place],
                np.int64(sizes[place] != offsets[first + place + 1] - offsets[first + place]),
            )
            for byte in range(sizes[place] * (1 - difference)):
                difference |= content[start + byte] ^ other_content[starts[place] + byte]
            count += difference != 0
    return count
