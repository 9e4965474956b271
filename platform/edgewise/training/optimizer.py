"""Fused Adam, through torch's functional form: constructing `torch.optim.Adam` imports the compiler, for a second."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from edgewise.request.schema import TrainConfig


class Adam:
    def __init__(self, parameters: Iterable[nn.Parameter], config: TrainConfig) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self.config = config
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.steps = [parameter.new_zeros(()) for parameter in self.parameters]

    def state(self) -> dict[str, Tensor]:
        """The tensors themselves, so that copying into them restores the state."""
        return {str(index): tensor for index, tensor in enumerate([*self.means, *self.squares, *self.steps])}

    def learning_rate(self, epoch: int) -> float:
        if self.config.scheduler == "cosine":
            return self.config.lr * (1 + math.cos(math.pi * (epoch - 1) / self.config.epochs)) / 2
        return self.config.lr

    @torch.no_grad()
    def step(self, epoch: int) -> None:
        if self.config.grad_clip is not None:
            nn.utils.clip_grad_norm_(self.parameters, self.config.grad_clip)
        gradients = [torch.zeros_like(tensor) if tensor.grad is None else tensor.grad for tensor in self.parameters]
        adam(
            self.parameters,
            gradients,
            self.means,
            self.squares,
            [],
            self.steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.learning_rate(epoch),
            weight_decay=self.config.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None
