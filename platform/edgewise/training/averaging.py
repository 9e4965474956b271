"""A moving average of the weights, which varies less from epoch to epoch than they do."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class WeightAverage:
    def __init__(self, network: nn.Module, epochs: float) -> None:
        self.epochs = epochs
        self.live = [tensor for tensor in network.state_dict().values() if tensor.is_floating_point() and epochs]
        self.means = [tensor.clone() for tensor in self.live]

    def state(self) -> dict[str, Tensor]:
        return {f"average.{index}": tensor for index, tensor in enumerate(self.means)}

    def update(self, epochs_done: float, step_length: float) -> None:
        """Early on the span is shorter, or the random start would linger."""
        if self.live:
            torch._foreach_lerp_(self.means, self.live, min(1, step_length / min(self.epochs, epochs_done / 4)))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        own = [tensor.clone() for tensor in self.live]
        self._load(self.means)
        try:
            yield
        finally:
            self._load(own)

    def _load(self, tensors: list[Tensor]) -> None:
        for live, tensor in zip(self.live, tensors, strict=True):
            live.copy_(tensor)
