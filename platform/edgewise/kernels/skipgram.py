"""Skip-gram with negative sampling (Mikolov et al., 2013), with negatives shared across a window."""

import numpy as np

from edgewise.kernels.compiled import float_kernel
from edgewise.kernels.keyed_random import below, mix, stream

_BOUND = 8.0
_STEPS = 2048
_LOGITS = (np.arange(_STEPS) + 0.5) * (2 * _BOUND / _STEPS) - _BOUND
_SIGMOID = (1 / (1 + np.exp(-_LOGITS))).astype(np.float32)
_SOFTPLUS = np.log1p(np.exp(_LOGITS)).astype(np.float32)


@float_kernel
def train_on_walks(
    vectors: np.ndarray,
    contexts: np.ndarray,
    walks: np.ndarray,
    walk_ids: np.ndarray,
    noise: np.ndarray,
    reach: int,
    negatives: int,
    rate: float,
    key: int,
) -> tuple[float, int]:
    """Updates both tables in place, without locks. Returns the summed loss and the number of pairs.

    Each node within a random distance of at most `reach` learns to tell the centre from nodes drawn out of
    `noise`. The draws serve the whole window, so their rows stay in the cache.
    """
    width = vectors.shape[1]
    outputs = np.empty(negatives + 1, np.int64)
    change = np.empty(width, np.float32)
    loss, pairs = 0.0, 0
    for index in range(len(walks)):
        walk, state = walks[index], stream(key, walk_ids[index])
        length = len(walk)
        while walk[length - 1] < 0:
            length -= 1
        for centre in range(length):
            outputs[0] = walk[centre]
            for slot in range(1, negatives + 1):
                state = mix(state)
                outputs[slot] = noise[below(state, len(noise))]
            state = mix(state)
            distance = 1 + below(state, reach)
            for position in range(max(0, centre - distance), min(length, centre + distance + 1)):
                if position == centre:
                    continue
                node = walk[position]
                change[:] = 0
                for slot in range(negatives + 1):
                    output = outputs[slot]
                    if slot > 0 and output == outputs[0]:
                        continue
                    logit = np.float32(0)
                    for channel in range(width):
                        logit += vectors[node, channel] * contexts[output, channel]
                    sign = np.float32(1 if slot else -1)
                    cell = min(max(int((sign * logit + _BOUND) * (_STEPS / (2 * _BOUND))), 0), _STEPS - 1)
                    loss += _SOFTPLUS[cell]
                    step = -sign * _SIGMOID[cell] * np.float32(rate)
                    for channel in range(width):
                        change[channel] += step * contexts[output, channel]
                        contexts[output, channel] += step * vectors[node, channel]
                for channel in range(width):
                    vectors[node, channel] += change[channel]
                pairs += 1
    return loss, pairs
