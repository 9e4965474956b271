"""One graph as NumPy arrays, under the names of PyG or of the heterophilous benchmarks (Platonov et al., 2023)."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from edgewise.data.assembly import build_edges, require_nodes
from edgewise.data.dataset import Columns, Dataset, NodeSet, Part, items_table, numbered_ids
from edgewise.data.matrix_columns import matrix_column
from edgewise.data.readers.number_files import files_must_agree, label_columns
from edgewise.data.reading import Reading
from edgewise.data.sources.unpacking import require_cells, require_modest_zip
from edgewise.data.splits import PARTS
from edgewise.errors import UserError, listing


def load_arrays(reading: Reading) -> dict[str, np.ndarray]:
    path = Path(reading.config.path or "")
    if zipfile.is_zipfile(path):
        require_modest_zip(path)
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (OSError, ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile):
        raise UserError(f"{path} is not a .npz file of plain arrays. Pickled objects are refused.") from None


def read(reading: Reading) -> Dataset:
    path, arrays = Path(reading.config.path or ""), load_arrays(reading)

    def first(*names: str) -> np.ndarray | None:
        return next((arrays[name] for name in names if name in arrays), None)

    ends = arrays["edges"].T if "edges" in arrays else first("edge_index")
    if ends is None or ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise UserError(f"{path} needs integer `edges` [E, 2] or `edge_index` [2, E]. It has {listing(arrays)}.")
    features, labels = first("node_features", "x"), first("node_labels", "y")
    with files_must_agree(path):
        count = next((len(array) for array in (features, labels) if array is not None), int(ends.max(initial=0)) + 1)
        require_cells(10 * count, path)
        edges = build_edges(ends[0], ends[1], directed=bool(reading.config.directed))
        require_nodes(edges, count)
        nodes = items_table(
            id=numbered_ids(count),
            features={} if features is None else {"matrix": matrix_column(features)},
            labels={} if labels is None else read_labels(labels.reshape(count, -1), reading),
            parts=parts_of_masks(arrays, count),
        )
    return Dataset.of(NodeSet(nodes), edges)


def read_labels(values: np.ndarray, reading: Reading, of_graphs: bool = False) -> Columns:
    """One-hot rows are classes, and a row of zeros has none. For graphs, such a row is all-negative tasks."""
    ones = values.sum(axis=1)
    if values.shape[1] > 1 and np.isin(values, (0, 1)).all() and ones.max() == 1 and ones.min() >= of_graphs:
        return {"label": pa.array(values.argmax(axis=1), mask=~values.any(axis=1))}
    if values.dtype.kind == "i" and not of_graphs and values.min() == -1 and (values == 0).any():
        reading.note(f"{(values == -1).sum():,} labels are -1, which is taken to mean unlabelled.")
        values = np.where(values == -1, np.nan, values)
    return label_columns(values)


def parts_of_masks(arrays: dict[str, np.ndarray], count: int) -> np.ndarray | None:
    masks = {
        part: arrays[key] for name, part in PARTS.items() for key in (f"{name}_masks", f"{name}_mask") if key in arrays
    }
    if not masks:
        return None
    # PyG keeps several splits as columns, and the benchmarks as rows.
    stacked = np.stack([np.atleast_2d(mask if mask.shape[-1] == count else mask.T) for mask in masks.values()]) != 0
    if (stacked.sum(axis=0) > 1).any():
        raise ValueError("the masks overlap")
    return np.where(stacked.any(axis=0), np.array(list(masks))[stacked.argmax(axis=0)], Part.NONE)
