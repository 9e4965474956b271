"""The learning rate of each epoch. It follows from the history, so a resumed run needs no state for it."""

import math

from edgewise.request.schema import TrainConfig
from edgewise.tasks.metrics import improves

_PLATEAU_EPOCHS = 10


def learning_rate(config: TrainConfig, history: list[dict[str, float]]) -> float:
    """For the epoch after those in `history`."""
    done = len(history) / config.epochs
    if config.scheduler == "cosine":
        return config.lr * (1 + math.cos(math.pi * done)) / 2
    if config.scheduler == "step":
        return config.lr / 2 ** int(4 * done)
    if config.scheduler == "plateau":
        return config.lr / 2 ** _plateaus(config.metric, history)
    return config.lr


def _plateaus(metric: str | None, history: list[dict[str, float]]) -> int:
    values = [epoch[f"val_{metric}" if metric else "train_loss"] for epoch in history]
    count, waited, best = 0, 0, values[0] if values else 0
    for value in values[1:]:
        waited += 1
        if improves(metric or "loss", value, best, 0):
            waited, best = 0, value
        elif waited == _PLATEAU_EPOCHS:
            count, waited = count + 1, 0
    return count
