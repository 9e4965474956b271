"""Random numbers as a function of a key and an item, so that no result depends on who draws them, or when."""

import hashlib
from typing import Any

import numpy as np
from numba.extending import register_jitable


def random_key(*parts: int | str) -> int:
    """A key for one purpose at one moment, such as `random_key(seed, "order", epoch)`."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


@register_jitable
def mix(state: Any) -> Any:
    """SplitMix64's output function, for a uint64 in a kernel or an array of them outside."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@register_jitable
def stream(key: int, item: int) -> Any:
    """The first state of an item's own stream; `mix` steps it."""
    return mix(np.uint64(key) ^ mix(np.uint64(item)))


@register_jitable
def below(state: Any, bound: int) -> int:
    return np.int64(((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))  # type: ignore[return-value]


@register_jitable
def unit(state: Any) -> Any:
    return (state >> np.uint64(11)) * 2.0**-53


def draws(key: int, items: np.ndarray) -> np.ndarray:
    """One uint64 for each item."""
    return mix(np.uint64(key) ^ mix(items.astype(np.uint64)))


def coin_flips(key: int, count: int, chance: float) -> np.ndarray:
    return unit(draws(key, np.arange(count))) < chance


def permutation(key: int, count: int) -> np.ndarray:
    return np.argsort(draws(key, np.arange(count)))
