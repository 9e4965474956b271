"""Graphs and molecules that arrive in a query, as a data set with the columns that a model was trained on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.data.assembly import build_edges, build_graph_set
from edgewise.data.cell_values import TEXT
from edgewise.data.column_encoders import (
    CategoryEncoder,
    CodesEncoder,
    ColumnEncoder,
    DateEncoder,
    NumberEncoder,
    TagsEncoder,
)
from edgewise.data.dataset import Columns, Dataset
from edgewise.data.features import Preprocessing
from edgewise.data.matrix_columns import list_column, matrix_column
from edgewise.errors import UserError, listing
from edgewise.request.queries import Cells, GivenGraph


def graphs_of_smiles(
    smiles: list[str], features: Mapping[str, list[Any]], inputs: Preprocessing
) -> tuple[Dataset | None, dict[int, str]]:
    """The valid ones, if any, and the reason for each other one by its position."""
    if not inputs.reads_molecules:
        raise UserError("This model was not trained on molecules from SMILES, so it cannot read them.")
    from edgewise.data.molecules import featurize

    found = featurize(smiles)
    valid = np.delete(np.arange(len(smiles)), list(found.problems))
    columns = {
        name: column.take(valid)
        for name, column in given_columns(dict(features), inputs.graphs, "query.features").items()
    }
    return found.graph_set(features=columns) if len(valid) else None, found.problems


def graph_of_lists(
    graph: GivenGraph, features: Mapping[str, list[Any]], inputs: Preprocessing, directed: bool
) -> Dataset:
    """A set of one. An undirected edge may be listed in one direction or in both."""
    if len(graph.edge_index[0]) != len(graph.edge_index[1]) or any(
        abs(node) >= 2**31 for ends in graph.edge_index for node in ends
    ):
        raise UserError("edge_index must be two lists of node numbers, of one length")
    sources, targets = np.array(graph.edge_index, np.int64)
    nodes = given_columns(graph.x, inputs.nodes, "x")
    edges = given_columns(
        graph.edge_attr if len(sources) else {e.name: [] for e in inputs.edges}, inputs.edges, "edge_attr"
    )
    sizes = {len(column) for column in nodes.values()} | ({graph.num_nodes} if graph.num_nodes else set())
    if len(sizes) != 1 or any(len(column) != len(sources) for column in edges.values()):
        raise UserError("x or num_nodes must give one number of nodes, and edge_attr must have an item for each edge")
    return build_graph_set(
        np.array(list(sizes)),
        nodes,
        build_edges(sources, targets, directed=directed, features=edges),
        features=given_columns(dict(features), inputs.graphs, "query.features"),
    )


def given_columns(cells: Cells | None, encoders: list[ColumnEncoder], key: str) -> Columns:
    names = [encoder.name for encoder in encoders]
    by_name = (
        cells
        if isinstance(cells, dict)
        else dict.fromkeys(names if len(names) == 1 and cells is not None else (), cells)
    )
    if not by_name.keys() >= set(names):
        raise UserError(f"{key} must give the features {listing(names)}")
    try:
        return {encoder.name: _column(by_name[encoder.name], encoder) for encoder in encoders}
    except (ValueError, TypeError, OverflowError) as error:
        raise UserError(f"the lists in {key} are uneven, or hold the wrong kind of value ({error})") from None


def _column(cells: Any, encoder: ColumnEncoder) -> pa.Array:
    if isinstance(encoder, CategoryEncoder | NumberEncoder | DateEncoder):
        return pa.array([None if cell is None else str(cell) for cell in cells], TEXT)
    if isinstance(encoder, TagsEncoder):
        return pa.array(
            [list(map(str, tags)) if isinstance(tags, list) else tags and [tags] for tags in cells], pa.list_(TEXT)
        )
    width = len(encoder.sizes) if isinstance(encoder, CodesEncoder) else encoder.width
    rows = np.array([[0] * width if row is None else row for row in cells], np.float64).reshape(len(cells), width)
    if not isinstance(encoder, CodesEncoder):
        return matrix_column(rows)
    if not ((rows >= 0) & (rows < encoder.sizes) & (rows % 1 == 0)).all():
        raise UserError(f"the {encoder.name} features must be OGB's codes, below {list(encoder.sizes)}")
    return list_column(rows.astype(np.uint8))
