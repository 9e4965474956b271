"""One graph as NumPy arrays, under the names of PyG or of the heterophilous benchmarks (Platonov et al., 2023)."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from edgewise.data.assembly import build_edges, require_nodes
from edgewise.data.dataset import Columns, Dataset, NodeSet, Part, items_table, numbered_ids
from edgewise.data.matrix_columns import matrix_column
from edgewise.data.readers.number_files import files_must_agree, label_columns
from edgewise.data.splits import PARTS
from edgewise.errors import UserError, listing
from edgewise.request.schema import DataConfig


def read(config: DataConfig, notes: list[str]) -> Dataset:
    path = Path(config.path or "")
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise UserError(f"{path} is not a .npz file of plain arrays. Pickled objects are refused.") from None

    def first(*names: str) -> np.ndarray | None:
        return next((arrays[name] for name in names if name in arrays), None)

    ends = arrays["edges"].T if "edges" in arrays else first("edge_index")
    if ends is None or ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise UserError(f"{path} needs integer `edges` [E, 2] or `edge_index` [2, E]. It has {listing(arrays)}.")
    features, labels = first("node_features", "x"), first("node_labels", "y")
    with files_must_agree(path):
        count = next((len(array) for array in (features, labels) if array is not None), int(ends.max(initial=0)) + 1)
        edges = build_edges(ends[0], ends[1], directed=bool(config.directed))
        require_nodes(edges, count)
        masks = {part: first(f"{name}_masks", f"{name}_mask") for name, part in PARTS.items()}
        nodes = items_table(
            id=numbered_ids(count),
            features={} if features is None else {"matrix": matrix_column(features)},
            labels={} if labels is None else _labels(labels.reshape(count, -1), notes),
            parts=_parts({part: mask for part, mask in masks.items() if mask is not None}, count),
        )
    return Dataset.of(NodeSet(nodes), edges)


def _labels(values: np.ndarray, notes: list[str]) -> Columns:
    """One-hot rows are classes, and a row of zeros has none."""
    if values.shape[1] > 1 and np.isin(values, (0, 1)).all() and values.sum(axis=1).max() == 1:
        return {"label": pa.array(values.argmax(axis=1), mask=~values.any(axis=1))}
    if values.dtype.kind == "i" and values.min() == -1 and (values == 0).any():
        notes.append(f"{(values == -1).sum():,} labels are -1, which is taken to mean unlabelled.")
        values = np.where(values == -1, np.nan, values)
    return label_columns(values)


def _parts(masks: dict[Part, np.ndarray], count: int) -> np.ndarray | None:
    if not masks:
        return None
    # PyG keeps several splits as columns, and the benchmarks as rows.
    stacked = np.stack([np.atleast_2d(mask if mask.shape[-1] == count else mask.T) for mask in masks.values()]) != 0
    if (stacked.sum(axis=0) > 1).any():
        raise ValueError("the masks overlap")
    return np.where(stacked.any(axis=0), np.array(list(masks))[stacked.argmax(axis=0)], Part.NONE)
