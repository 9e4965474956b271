"""What a running job tells whoever is watching it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stage:
    """A step that may take a while has begun."""

    text: str


@dataclass(frozen=True)
class Note:
    """A guess, a count or a caveat that the user should see."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class EpochDone:
    epoch: int
    epochs: int
    metrics: dict[str, float]


@dataclass(frozen=True)
class TrialDone:
    count: int
    planned: int | None
    metric: str
    trial: dict[str, Any]
    """As a sweep's result lists it."""


Event = Stage | Note | EpochDone | TrialDone
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener for callers that want no progress."""
