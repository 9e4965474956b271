"""Fused Adam, through torch's functional form: constructing `torch.optim.Adam` imports the compiler, for a second."""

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

    @torch.no_grad()
    def step(self, rate: float) -> None:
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
            lr=rate,
            weight_decay=self.config.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        for parameter in self.parameters:
            parameter.grad = None
