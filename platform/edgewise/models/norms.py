"""Normalisation of node rows. Once trained, none lets one node or graph affect another."""

from collections.abc import Callable

from torch import Tensor, nn


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        if len(x) > 1:
            return super().forward(x)
        # One row has no variance: a worker's share of the last batch can be that small.
        return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)


NORMS: dict[str, Callable[[int], nn.Module]] = {
    "batch_norm": BatchNorm,
    "layer_norm": nn.LayerNorm,
    "rms_norm": nn.RMSNorm,
}
