"""The official split of an OGB link set, with its own negatives."""

from pathlib import Path

import numpy as np

from edgewise.data.assembly import build_edges, require_nodes
from edgewise.data.dataset import EDGE, EdgeSet, Part, items_table
from edgewise.data.negatives import STORED_NEGATIVES
from edgewise.data.readers.safe_pickle import load_torch_file
from edgewise.errors import UserError


def read_link_split(folder: Path, training: np.ndarray, node_count: int, directed: bool) -> dict[str, EdgeSet]:
    """`training` is the raw edge file, which holds the training edges and no others."""
    ends, parts, edge_sets = [training], [np.full(training.shape[1], Part.TRAIN)], {}
    for file, part in (("valid.pt", Part.VAL), ("test.pt", Part.TEST)):
        arrays = {name: np.asarray(values) for name, values in load_torch_file(folder / file).items()}
        if "edge" in arrays:
            positives, negatives = arrays["edge"].T, arrays["edge_neg"].T
        else:
            if not directed:
                raise UserError(f"{folder} gives each source its own negatives, so it needs data.directed=true.")
            sources, wrong = arrays["source_node"], arrays["target_node_neg"]
            positives = np.stack([sources, arrays["target_node"]])
            negatives = np.stack([np.repeat(sources, wrong.shape[1]), wrong.ravel()])
        ends.append(positives)
        parts.append(np.full(positives.shape[1], part))
        edge_sets[STORED_NEGATIVES[part.name.lower()]] = EdgeSet(items_table(source=negatives[0], target=negatives[1]))
    sources, targets = np.hstack(ends)
    edge_sets = {EDGE: build_edges(sources, targets, directed=directed, parts=np.concatenate(parts))} | edge_sets
    for edges in edge_sets.values():
        require_nodes(edges, node_count)
    return edge_sets
