"""An edge table, with or without a node table."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.assembly import build_edges
from edgewise.data.cell_values import is_filled
from edgewise.data.dataset import Dataset, EdgeSet, NodeSet, Part, items_table, positions_of
from edgewise.data.readers import column_roles as roles
from edgewise.data.readers.text_table import TextTable, read_text_table
from edgewise.errors import UserError, listing
from edgewise.request.schema import DataConfig

_SOURCE_NAME = re.compile(r"(?i)^(source|src|from|head|start|sender|u)([\W_]?(id|node|account|user))?$")
_TARGET_NAME = re.compile(r"(?i)^(target|dst|dest|destination|to|tail|end|receiver|v)([\W_]?(id|node|account|user))?$")


def read(config: DataConfig, notes: list[str]) -> Dataset:
    edge_table = read_text_table(Path(config.edges or ""), config.header, notes)
    node_table = read_text_table(Path(config.nodes), config.header, notes) if config.nodes else None
    return read_tables(edge_table, node_table, config, notes)


def read_tables(edge_table: TextTable, node_table: TextTable | None, config: DataConfig, notes: list[str]) -> Dataset:
    _require_named_columns(edge_table, node_table, config)
    end_names = _endpoint_columns(edge_table, config, notes)
    blank = ~np.all([is_filled(edge_table.columns[name]) for name in end_names], axis=0)
    edge_table = roles.skip_rows(
        edge_table, dict.fromkeys(np.flatnonzero(blank), "an endpoint is blank"), config, notes
    )
    ends = pa.concat_arrays([edge_table.columns[name] for name in end_names]).dictionary_encode()
    nodes = _read_nodes(node_table, ends.dictionary, config, notes)
    sources, targets = positions_of(ends.dictionary, nodes.ids)[ends.indices.to_numpy()].reshape(2, -1)
    return Dataset.of(nodes, _read_edges(edge_table, end_names, sources, targets, config, notes))


def _require_named_columns(edge_table: TextTable, node_table: TextTable | None, config: DataConfig) -> None:
    """These options may name a column of either table."""
    tables = [table for table in (node_table, edge_table) if table]
    split = (config.split_column,) if config.split_column is not None else ()
    options = {
        "feature_columns": config.feature_columns,
        "exclude_columns": config.exclude_columns,
        "split_column": split,
    }
    for option, names in options.items():
        for name in tables[0].split_names(names or ()):
            if not any(table.find(name) for table in tables):
                tables[0].require(name, option)
    if node_table is None and (config.label_columns or config.id_column):
        raise UserError("data.label_columns and data.id_column name columns of a node table. Add data.nodes=FILE.")


def _endpoint_columns(table: TextTable, config: DataConfig, notes: list[str]) -> list[str]:
    names = list(table.columns)
    if len(names) < 2:
        raise UserError(f"{table.path} has one column, but an edge needs two: its source and its target.")
    ends = [
        [table.require(given, option)] if given is not None else list(filter(pattern.match, names))
        for given, option, pattern in (
            (config.source_column, "source_column", _SOURCE_NAME),
            (config.target_column, "target_column", _TARGET_NAME),
        )
    ]
    if not all(len(found) == 1 for found in ends):
        others = [name for name in names if name not in table.named("weight", "split")]
        if len(others) != 2:
            raise UserError(
                f"Which columns of {table.path} are the endpoints? "
                f"Set data.source_column and data.target_column to two of {listing(names)}."
            )
        is_reversed = others[1] in ends[0] or others[0] in ends[1]
        ends = [[name] for name in (others[::-1] if is_reversed else others)]
    (source,), (target,) = ends
    if source == target:
        raise UserError(f"The source and the target are both column {source!r} of {table.path}.")
    if config.source_column is None or config.target_column is None:
        notes.append(f"Edges run between columns {source!r} and {target!r}.")
    return [source, target]


def _read_edges(
    table: TextTable,
    end_names: list[str],
    sources: np.ndarray,
    targets: np.ndarray,
    config: DataConfig,
    notes: list[str],
) -> EdgeSet:
    split = roles.split_column(table, config, notes)
    weight = next(iter(table.named("weight")), None)
    if config.weight_column is not None:
        weight = table.require(config.weight_column, "weight_column")
    elif weight in {table.find(name) for name in table.split_names(config.exclude_columns or ())}:
        weight = None
    elif weight:
        notes.append(f"Edge weights: column {weight!r}.")
    weights = roles.read_numbers(table, weight, config) if weight else None
    if weights is not None and (wrong := np.flatnonzero(~(weights >= 0))).size:
        raise UserError(f"{table.place(wrong[0])}: the weight in column {weight!r} is blank or negative.")
    free = [name for name in table.columns if name not in (*end_names, split, weight)]
    features = roles.read_features(table, free, config, notes)
    edges = build_edges(
        sources,
        targets,
        directed=bool(config.directed),
        weights=weights,
        features=features,
        parts=roles.read_parts(table, split),
        merge=not features,
    )
    if merged := table.count - edges.count:
        notes.append(f"Merged {merged:,} repeated edges, which leaves {edges.count:,}.")
    return edges


def _read_nodes(table: TextTable | None, endpoints: pa.Array, config: DataConfig, notes: list[str]) -> NodeSet:
    if table is None:
        return NodeSet(items_table(id=_in_natural_order(endpoints), listed=np.zeros(len(endpoints), bool)))
    id_name = _id_column(table, endpoints, config, notes)
    table = _one_row_a_node(table, id_name, config, notes)
    ids, split = table.columns[id_name], roles.split_column(table, config, notes)
    if config.label_columns is not None:
        label_names = table.require_all(config.label_columns, "label_columns")
    else:
        # Gephi's `Label` is a caption: a column of distinct texts is no label.
        label_names = [
            name
            for name in table.named(*roles.LABEL_NAMES)
            if name != id_name and not table.columns[name].equals(ids) and not _is_caption(table.columns[name])
        ]
        if len(label_names) > 1:
            raise UserError(
                f"Which column of {table.path} is the label? Set data.label_columns: {listing(label_names)}."
            )
        notes.extend(f"Label column: {name!r}." for name in label_names)
    free = [name for name in table.columns if name not in (id_name, split, *label_names)]
    features, labels = roles.read_features(table, free, config, notes), roles.read_labels(table, label_names, config)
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


def _is_caption(cells: pa.Array) -> bool:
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


def _one_row_a_node(table: TextTable, id_name: str, config: DataConfig, notes: list[str]) -> TextTable:
    blank = np.flatnonzero(~is_filled(table.columns[id_name]))
    table = roles.skip_rows(table, dict.fromkeys(blank, "the id is blank"), config, notes)
    ids = table.columns[id_name]
    firsts = positions_of(ids, ids)
    repeats = np.flatnonzero(firsts != np.arange(table.count))
    if not repeats.size:
        return table
    for name, cells in table.columns.items():
        codes = positions_of(cells, cells)
        if (conflicts := repeats[codes[repeats] != codes[firsts[repeats]]]).size:
            row = conflicts[0]
            raise UserError(f"{table.place(row)}: node {ids[row].as_py()!r} appears again with another {name!r}.")
    notes.append(f"Dropped {len(repeats):,} rows of {table.path.name} that repeat an earlier one.")
    return table.take(np.unique(firsts))
