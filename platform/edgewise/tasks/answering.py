"""What answerers share: finding nodes by name, and keeping a bad item's row in its place."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from edgewise.data.splits import PARTS, Split
from edgewise.errors import UserError
from edgewise.tasks.contract import Row


class NodeIndex:
    def __init__(self, names: pa.Array) -> None:
        self._names = names

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self._names.to_pylist())}

    def find(self, names: Sequence[str]) -> np.ndarray:
        """-1 for an unknown name."""
        return np.array([self._positions.get(name, -1) for name in names], np.int64)

    def names(self, nodes: np.ndarray) -> list[str]:
        return self._names.take(nodes).to_pylist()


def unknown_node(name: str) -> str:
    return f"unknown node {name!r:.80}"


def rows_or_errors(
    identities: list[Row], valid: np.ndarray, answers: list[Row], problem: Callable[[int], str]
) -> list[Row]:
    """`answers` has a row for each valid item only."""
    remaining = iter(answers)
    return [
        identity | (next(remaining) if is_valid else {"error": problem(position)})
        for position, (identity, is_valid) in enumerate(zip(identities, valid, strict=True))
    ]


def require_split(split: Split | None) -> Split:
    if split is None:
        raise UserError("A split belongs to the data that the model was trained on. Name the items to score instead.")
    return split


def split_rows(split: Split | None, name: str) -> np.ndarray:
    return require_split(split).rows(PARTS[name])


def best_first(scores: np.ndarray, count: int) -> np.ndarray:
    """The positions of the highest scores. Among equals the earlier wins."""
    contenders = np.arange(len(scores))
    if count < len(scores):
        contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:count]]
