"""A node table, joined to the endpoints that the edges name."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.cell_values import is_filled, matches
from edgewise.data.dataset import Columns, NodeSet, Part, items_table, positions_of
from edgewise.data.readers import column_roles as roles
from edgewise.data.readers.text_table import TextTable
from edgewise.errors import UserError, listing
from edgewise.kernels.indexing import group_by
from edgewise.request.schema import DataConfig


def read_nodes(table: TextTable | None, endpoints: pa.Array, config: DataConfig, notes: list[str]) -> NodeSet:
    if table is None:
        return NodeSet(items_table(id=_in_natural_order(endpoints), listed=np.zeros(len(endpoints), bool)))
    id_name = _id_column(table, endpoints, config, notes)
    label_names = _label_columns(table, id_name, config, notes)
    table, labels = _one_row_a_node(table, id_name, label_names, config, notes)
    ids, split = table.columns[id_name], roles.split_column(table, config, notes)
    free = [name for name in table.columns if name not in (id_name, split, *label_names)]
    if taken := {table.find(name) for name in table.split_names(config.feature_columns or ())} - {None, *free}:
        raise UserError(f"data.feature_columns names {listing(taken)}, which is the id, the split or a label.")
    features = roles.read_features(table, free, config, notes)
    parts = roles.read_parts(table, split)

    unlisted = _in_natural_order(endpoints.filter(positions_of(endpoints, ids) < 0))
    if len(unlisted):
        notes.append(f"{len(unlisted):,} endpoints are not in {table.path.name}, and became nodes without features.")
    padded = pa.concat_arrays([pa.array(np.arange(len(ids))), pa.nulls(len(unlisted), pa.int64())])
    return NodeSet(
        items_table(
            id=pa.concat_arrays([ids, unlisted]),
            listed=padded.is_valid(),
            features={name: column.take(padded) for name, column in features.items()},
            labels={name: column.take(padded) for name, column in labels.items()},
            parts=None if parts is None else np.r_[parts, np.full(len(unlisted), Part.NONE)],
        )
    )


def _label_columns(table: TextTable, id_name: str, config: DataConfig, notes: list[str]) -> list[str]:
    if config.label_columns is not None:
        # On a bipartite graph they may be in the other side's table.
        return list(dict.fromkeys(filter(None, map(table.find, table.split_names(config.label_columns)))))
    names = [
        name for name in table.named(*roles.LABEL_NAMES) if name != id_name and not _is_caption(table.columns[name])
    ]
    if len(names) > 1:
        raise UserError(f"Which column of {table.path} is the label? Set data.label_columns: {listing(names)}.")
    notes.extend(f"Label column: {name!r}." for name in names)
    return names


def _is_caption(cells: pa.Array) -> bool:
    """Gephi's `Label` is one: a different text for each node."""
    return len(cells.unique()) == len(cells) and bool(pc.all(pc.match_substring_regex(cells, r"\pL{2}")).as_py())


def _in_natural_order(ids: pa.Array) -> pa.Array:
    """2 before 10, and whatever the order of the edges that name them."""
    keys = pa.table({"length": pc.binary_length(ids), "id": ids})
    return ids.take(pc.sort_indices(keys, [("length", "ascending"), ("id", "ascending")]))


def _id_column(table: TextTable, endpoints: pa.Array, config: DataConfig, notes: list[str]) -> str:
    def fit(name: str) -> tuple[float, float]:
        """The share of endpoints that the column has, and of its cells that are endpoints."""
        shared = float((positions_of(endpoints, table.columns[name]) >= 0).sum())
        return shared / len(endpoints), shared / table.count

    if config.id_column is not None:
        chosen = table.require(config.id_column, "id_column")
        if fit(chosen)[0] >= 0.5:
            return chosen
    fits = {name: fit(name) for name in table.columns}
    best = max(fits, key=fits.__getitem__)
    if fits[best][0] < 0.5 and fits[best][1] < 0.9:
        raise UserError(
            f"No column of {table.path} matches the edges' endpoints, such as {listing(endpoints[:3].to_pylist())}. "
            f"The closest is {best!r}, with {fits[best][0]:.0%} of them."
        )
    if config.id_column is not None:
        if fits[chosen] != fits[best]:
            raise UserError(f"data.id_column {chosen!r} has {fits[chosen][0]:.0%} of the endpoints. Use {best!r}.")
        return chosen
    rivals = [name for name in fits if fits[name] == fits[best] and not table.columns[name].equals(table.columns[best])]
    if rivals:
        raise UserError(f"Which column of {table.path} is the id? Set data.id_column: {listing([best, *rivals])}.")
    notes.append(f"Node ids: column {best!r}.")
    return best


def _as_lists(cells: pa.Array) -> pa.Array:
    """`[a, b]`, with or without quotes, as JSON and Python print them."""
    texts = cells.to_pylist()
    rows = (text and [label.strip(" '\"") for label in text[1:-1].split(",") if label.strip()] for text in texts)
    return pa.array(rows, pa.list_(pa.large_string()))


def _one_row_a_node(
    table: TextTable, id_name: str, label_names: list[str], config: DataConfig, notes: list[str]
) -> tuple[TextTable, Columns]:
    """The table without repeated ids, and its labels. Repeats that differ only in label give a node several."""
    blank = np.flatnonzero(~is_filled(table.columns[id_name]))
    table = roles.skip_rows(table, dict.fromkeys(blank, "the id is blank"), config, notes)
    ids, labels = table.columns[id_name], roles.read_labels(table, label_names, config)
    if len(labels) == 1 and matches(labels[label_names[0]].drop_null(), r"^\[.*\]$").all():
        notes.append(f"The cells of {label_names[0]!r} are lists, so a node can have several labels.")
        labels = {name: _as_lists(cells) for name, cells in labels.items()}
    firsts = positions_of(ids, ids)
    repeats = np.flatnonzero(firsts != np.arange(table.count))
    if not repeats.size:
        return table, labels
    kept, node_of = np.unique(firsts, return_inverse=True)
    merged = {name: column.take(kept) for name, column in labels.items()}
    note = f"Dropped {len(repeats):,} rows of {table.path.name} that repeat an earlier one."
    for name, cells in table.columns.items():
        codes = positions_of(cells, cells)
        if not (conflicts := repeats[codes[repeats] != codes[firsts[repeats]]]).size:
            continue
        if [name] != label_names or pa.types.is_list(labels[name].type):
            row = conflicts[0]
            raise UserError(f"{table.place(row)}: node {ids[row].as_py()!r} appears again with another {name!r}.")
        distinct = np.unique(node_of * table.count + codes, return_index=True)[1]
        rows = distinct[is_filled(labels[name])[distinct]]
        offsets, order = group_by(node_of[rows].astype(np.int32), len(kept))
        unlabelled = pa.array(np.diff(offsets) == 0)
        merged[name] = pa.ListArray.from_arrays(offsets, labels[name].take(rows[order]), mask=unlabelled)
        if np.diff(offsets).max() > 1:
            note = f"Ids repeat with different values of {name!r}, so a node can have several labels."
    notes.append(note)
    return table.take(kept), merged
