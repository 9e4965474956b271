"""The geometry of a chart. Every mark is one SVG path, and the style sheet gives it its color."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from edgewise.reporting.wording import brief

COLORS = [f"c{place}" for place in range(10)]
RAMP = [f"r{place}" for place in range(5)]
MUTED = "muted"


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def over(cls, title: str, values: ArrayLike, whole: bool = False, margin: float = 0.04) -> Self:
        """With ticks at round numbers, or at `whole` ones."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
        room = (high - low) * margin if high - low > 1e-9 * abs(high) else abs(high) * 0.05 or 0.5
        low, high = low - room, high + room
        least = max((high - low) / 7, whole)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        ticks = np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step
        return cls(title, low, high, [(tick, brief(tick)) for tick in ticks])

    @classmethod
    def unit(cls, title: str) -> Self:
        return cls.over(title, [0, 1], margin=0)

    @classmethod
    def named(cls, title: str, names: Sequence[str]) -> Self:
        """A place for each name, counted from 0. Where they would collide, only some are written."""
        return cls(title, -0.5, len(names) - 0.5, list(enumerate(names))[:: math.ceil(len(names) / 9)])

    def share(self, values: ArrayLike) -> np.ndarray:
        return np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), 0, 1)


@dataclass(frozen=True)
class Mark:
    kind: str
    color: str
    path: str
    tip: str


@dataclass
class Chart:
    key: str
    title: str
    caption: str
    x: Axis
    y: Axis
    marks: list[Mark] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    """Names by color."""

    width: ClassVar[int] = 460
    height: ClassVar[int] = 300
    right: ClassVar[int] = 448
    top: ClassVar[int] = 8

    @property
    def left(self) -> int:
        return 58 if self.y.title else 12

    @property
    def bottom(self) -> int:
        return 258 if self.x.title else 292

    def across(self, values: ArrayLike) -> np.ndarray:
        return self.left + self.x.share(values) * (self.right - self.left)

    def down(self, values: ArrayLike) -> np.ndarray:
        return self.bottom - self.y.share(values) * (self.bottom - self.top)

    def line(self, xs: ArrayLike, ys: ArrayLike, color: str, name: str = "", kind: str = "line", tip: str = "") -> None:
        points = self._points(xs, ys)
        # One point for each pixel keeps the page small, however many rows there are.
        points = points[np.any(np.diff(points.round(), axis=0, prepend=-1), axis=1)]
        if len(points):
            self._add(kind, color, "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points.tolist()), name, tip)

    def guide(self, xs: ArrayLike, ys: ArrayLike) -> None:
        self.line(xs, ys, MUTED, kind="guide")

    def dots(self, xs: ArrayLike, ys: ArrayLike, color: str, name: str = "", kind: str = "dots", tip: str = "") -> None:
        self._add(kind, color, "".join(f"M{x:.1f} {y:.1f}h0" for x, y in self._points(xs, ys).tolist()), name, tip)

    def bar(self, place: float, value: float, color: str, tip: str) -> None:
        (left, right), (top, bottom) = self.across([place - 0.36, place + 0.36]), self.down([value, 0])
        self._add("bar", color, f"M{left:.1f} {bottom:.1f}V{top:.1f}H{right:.1f}V{bottom:.1f}Z", "", tip)

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> np.ndarray:
        return np.column_stack([self.across(xs), self.down(ys)])[np.isfinite(xs) & np.isfinite(ys)]

    def _add(self, kind: str, color: str, path: str, name: str, tip: str) -> None:
        self.marks.append(Mark(kind, color, path, tip or name))
        if name:
            self.legend[color] = name


def sample(count: int, most: int) -> np.ndarray:
    """Rows in order, the same every time, drawn without the global generator."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))
