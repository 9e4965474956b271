"""Holding out links: by pair, with fixed negatives, and the graph that is left to train on."""

import numpy as np

from edgewise.data.dataset import Dataset, Part
from edgewise.data.item_keys import pair_keys
from edgewise.data.splits import Split, split_items
from edgewise.errors import UserError
from edgewise.kernels.keyed_random import draws, permutation, random_key
from edgewise.request.schema import SplitConfig

LINK_SHARES = (0.85, 0.05, 0.10)
SELECTION = "selection"
"""The validation negatives that choices rest on.

They avoid training and validation edges only, for avoiding test edges would let those sway a choice. The
`val` negatives that are reported are the same draw, with any test edge among them replaced.
"""


def split_links(dataset: Dataset, config: SplitConfig) -> Split:
    if config.method == "scaffold":
        raise UserError("train_config.split.method=scaffold is for molecules. Links are split at random.")
    keys = pair_keys(dataset)
    # A self-loop is never a target, and carries no message.
    candidates = np.flatnonzero(dataset.endpoints[0] != dataset.endpoints[1])
    split = split_items(dataset.edges.take(candidates), config, "random", lambda: keys[candidates], LINK_SHARES)
    parts, notes = np.full(len(keys), Part.NONE, np.int8), list(split.notes)
    parts[candidates] = split.parts
    for part in (Part.VAL, Part.TEST):
        repeated = (parts == part) & np.isin(keys, keys[(parts >= Part.TRAIN) & (parts < part)])
        if repeated.any():
            notes.append(f"{repeated.sum():,} {part.name.lower()} edges repeat a pair of an earlier part: left out.")
            parts[repeated] = Part.NONE
    if not ((parts == Part.TRAIN).any() and (parts == Part.VAL).any()):
        raise UserError("The graph is too small for link prediction: it needs training and validation edges.")
    negatives = _evaluation_negatives(dataset, parts, config.seed, notes)
    return Split(parts, split.method, negatives, tuple(notes))


def visible_nodes(dataset: Dataset, parts: np.ndarray) -> np.ndarray:
    """All but the nodes that only test or unused edges name: even their existence would tell of those edges."""
    visible = dataset.nodes.listed.copy()
    visible[dataset.endpoints[:, np.isin(parts, (Part.TRAIN, Part.VAL))]] = True
    return np.flatnonzero(visible)


def hide_test_links(dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
    nodes, edges = visible_nodes(dataset, split.parts), np.flatnonzero(np.isin(split.parts, (Part.TRAIN, Part.VAL)))
    visible = dataset.with_edges(dataset.edges.take(edges)).keep_nodes(nodes).without("part:", "label:")
    return visible, Split(
        split.parts[edges], split.method, {SELECTION: np.searchsorted(nodes, split.negatives[SELECTION])}
    )


def training_graph(dataset: Dataset, split: Split) -> Dataset:
    return dataset.with_edges(dataset.edges.take(split.rows(Part.TRAIN)).without("part:"))


def positives(dataset: Dataset, split: Split, part: Part) -> np.ndarray:
    """The distinct edges of a part, [2, count]."""
    ends = dataset.endpoints[:, split.parts == part]
    return np.stack(np.divmod(np.unique(ends[0] * dataset.node_count + ends[1]), dataset.node_count))


def labelled_pairs(dataset: Dataset, split: Split, part: Part, negatives: str) -> tuple[np.ndarray, np.ndarray]:
    """A part's edges and then the negatives of that name, [2, count], with whether each is an edge."""
    edges = positives(dataset, split, part)
    pairs = np.hstack([edges, split.negatives.get(negatives, edges[:, :0])])
    return pairs, np.arange(pairs.shape[1]) < edges.shape[1]


def _evaluation_negatives(dataset: Dataset, parts: np.ndarray, seed: int, notes: list[str]) -> dict[str, np.ndarray]:
    wanted = {part: positives(dataset, Split(parts, ""), part).shape[1] for part in (Part.VAL, Part.TEST)}
    visible, everyone = visible_nodes(dataset, parts), np.arange(dataset.node_count)
    known, val_key = dataset.endpoints, random_key(seed, "val negatives")
    selection = _non_edges(visible, known[:, np.isin(parts, (Part.TRAIN, Part.VAL))], wanted[Part.VAL], val_key)
    spare = _non_edges(everyone, known, sum(wanted.values()), val_key).shape[1]
    val_count = max(1, spare * wanted[Part.VAL] // sum(wanted.values()))
    val = _non_edges(visible, known, val_count, val_key)
    test = _non_edges(everyone, np.hstack([known, val]), wanted[Part.TEST], random_key(seed, "test negatives"))
    if not val.size or (wanted[Part.TEST] and not test.size):
        raise UserError("The graph is too small or too dense for link prediction: too few pairs are not linked.")
    if (found := val.shape[1] + test.shape[1]) < sum(wanted.values()):
        notes.append(f"Only {found:,} unlinked pairs serve as negatives for {sum(wanted.values()):,} held-out edges.")
    return {SELECTION: selection, "val": val, "test": test}


def _non_edges(nodes: np.ndarray, edges: np.ndarray, count: int, key: int) -> np.ndarray:
    """The first `count` distinct unlinked pairs of a random sequence over `nodes`, or as many as exist."""
    size = int(max(nodes.max(), edges.max())) + 1
    taken = np.unique(edges.min(axis=0) * size + edges.max(axis=0))
    pair_count = len(nodes) ** 2
    # Where draws would mostly be rejected, the sequence is a shuffle of all pairs, which is sure to end.
    is_dense = pair_count < 8 * (len(taken) + count) + 8 * len(nodes)
    length = 2 * count + 64
    while True:
        numbers = permutation(key, pair_count) if is_dense else draws(key, np.arange(length)) % np.uint64(pair_count)
        pairs = nodes[np.stack(np.divmod(numbers.astype(np.int64), len(nodes)))]
        codes = pairs.min(axis=0) * size + pairs.max(axis=0)
        firsts = np.sort(np.unique(codes, return_index=True)[1])
        usable = firsts[(pairs[0, firsts] != pairs[1, firsts]) & ~np.isin(codes[firsts], taken, assume_unique=True)]
        if is_dense or len(usable) >= count:
            return pairs[:, usable[:count]]
        length *= 2
