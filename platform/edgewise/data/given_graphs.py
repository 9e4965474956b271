"""Graphs and molecules that arrive in a query, as a data set with the columns that a model was trained on."""

from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.data.assembly import build_edges, build_graph_set
from edgewise.data.column_encoders import CategoryEncoder, CodesEncoder, ColumnEncoder, NumberEncoder
from edgewise.data.dataset import Columns, Dataset
from edgewise.data.features import Preprocessing
from edgewise.data.matrix_columns import list_column, matrix_column
from edgewise.errors import UserError, listing
from edgewise.request.queries import Cells, GivenGraph


def graphs_of_smiles(smiles: list[str], inputs: Preprocessing) -> tuple[Dataset | None, dict[int, str]]:
    """The valid ones, if any, and the reason for each other one by its position."""
    if not inputs.reads_molecules:
        raise UserError("This model was not trained on molecules from SMILES, so it cannot read them.")
    from edgewise.data.molecules import featurize

    found = featurize(smiles)
    has_any = len(found.atom_counts) > 0
    return build_graph_set(found.atom_counts, found.atom_features, found.bonds) if has_any else None, found.problems


def graph_of_lists(graph: GivenGraph, inputs: Preprocessing, directed: bool) -> Dataset:
    """A set of one. An undirected edge may be listed in one direction or in both."""
    try:
        sources, targets = np.array(graph.edge_index, np.int64)
        nodes = _columns(graph.x, inputs.nodes, "x")
        edges = _columns(
            graph.edge_attr if len(sources) else {e.name: [] for e in inputs.edges}, inputs.edges, "edge_attr"
        )
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"the lists of this graph are uneven, or hold the wrong kind of value ({error})") from None
    sizes = {len(column) for column in nodes.values()} | ({graph.num_nodes} if graph.num_nodes else set())
    if len(sizes) != 1 or any(len(column) != len(sources) for column in edges.values()):
        raise UserError("x or num_nodes must give one number of nodes, and edge_attr must have an item for each edge")
    return build_graph_set(
        np.array(list(sizes)), nodes, build_edges(sources, targets, directed=directed, features=edges)
    )


def _columns(cells: Cells | None, encoders: list[ColumnEncoder], key: str) -> Columns:
    names = [encoder.name for encoder in encoders]
    by_name = (
        cells
        if isinstance(cells, dict)
        else dict.fromkeys(names if len(names) == 1 and cells is not None else (), cells)
    )
    if not by_name.keys() >= set(names):
        raise UserError(f"{key} must give the features {listing(names)}")
    return {encoder.name: _column(by_name[encoder.name], encoder) for encoder in encoders}


def _column(cells: Any, encoder: ColumnEncoder) -> pa.Array:
    if isinstance(encoder, CategoryEncoder):
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())
    if isinstance(encoder, NumberEncoder):
        return pa.array(cells, pa.float64())
    width = len(encoder.sizes) if isinstance(encoder, CodesEncoder) else encoder.width
    rows = np.array(cells, np.float64).reshape(len(cells), width)
    if not isinstance(encoder, CodesEncoder):
        return matrix_column(rows)
    if not ((rows >= 0) & (rows < encoder.sizes) & (rows % 1 == 0)).all():
        raise UserError(f"the {encoder.name} features must be OGB's codes, below {list(encoder.sizes)}")
    return list_column(rows.astype(np.uint8))
