"""An edge table, with or without a node table."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from edgewise.data.assembly import build_edges
from edgewise.data.cell_values import is_filled
from edgewise.data.dataset import EDGE, NODE, SIDES, Dataset, EdgeSet, positions_of
from edgewise.data.readers import column_roles as roles
from edgewise.data.readers.node_tables import read_nodes
from edgewise.data.readers.text_table import TextTable, read_text_table
from edgewise.errors import UserError, listing
from edgewise.request.schema import DataConfig

_SOURCE_NAME = re.compile(r"(?i)^(source|src|from|head|start|sender|u)([\W_]?(id|node|account|user))?$")
_TARGET_NAME = re.compile(r"(?i)^(target|dst|dest|destination|to|tail|end|receiver|v)([\W_]?(id|node|account|user))?$")
_POSITION = re.compile(r"-?\d+(,-?\d+)*")
_ID_SUFFIX = re.compile(r"(?i)[\W_]?id$")
_ROLE = re.compile(r"(?i)sour|src|from|targ|dst|dest|^to|\d|[\W_][ab]$|send|receiv")


def read(config: DataConfig, notes: list[str]) -> Dataset:
    edge_table = read_text_table(Path(config.edges or ""), config.header, notes)
    paths = {NODE: config.nodes, SIDES[0]: config.source_table, SIDES[1]: config.target_table}
    node_tables = {kind: read_text_table(Path(path), config.header, notes) for kind, path in paths.items() if path}
    _require_named_columns(edge_table, list(node_tables.values()), config)
    end_names = _endpoint_columns(edge_table, config, notes)
    blank = ~np.all([is_filled(edge_table.columns[name]) for name in end_names], axis=0)
    edge_table = roles.skip_rows(
        edge_table, dict.fromkeys(np.flatnonzero(blank), "an endpoint is blank"), config, notes
    )
    edge_table = _filtered(edge_table, config, notes)

    bipartite = _is_bipartite(end_names, config)
    cells = [edge_table.columns[name] for name in end_names]
    node_sets, positions = {}, []
    for kind, ends in zip(SIDES, cells, strict=True) if bipartite else [(NODE, pa.concat_arrays(cells))]:
        coded = ends.dictionary_encode()
        node_sets[kind] = read_nodes(node_tables.get(kind), coded.dictionary, config, notes)
        positions.append(positions_of(coded.dictionary, node_sets[kind].ids)[coded.indices.to_numpy()])
    endpoints = np.concatenate(positions).reshape(2, -1)
    edge_options = _without_positions(config) if node_tables else config
    return Dataset(node_sets, {EDGE: _read_edges(edge_table, end_names, endpoints, bipartite, edge_options, notes)})


def _without_positions(config: DataConfig) -> DataConfig:
    """Where an option could be about either table, a position counts in the node table."""
    update: dict[str, object] = {"split_column": None} if _POSITION.fullmatch(config.split_column or "") else {}
    for option in ("feature_columns", "exclude_columns"):
        if (names := getattr(config, option)) is not None:
            update[option] = tuple(name for name in names if not _POSITION.fullmatch(name))
    return config.model_copy(update=update)


def _is_bipartite(end_names: list[str], config: DataConfig) -> bool:
    if config.bipartite is not None or config.source_table or config.target_table:
        return config.bipartite is not False
    if not config.nodes and all(_ID_SUFFIX.search(name) and not _ROLE.search(name) for name in end_names):
        raise UserError(
            f"The endpoints {listing(end_names)} may be two kinds of node, whose ids must not be mixed. "
            "Set data.bipartite=true if so, or data.bipartite=false if not."
        )
    return False


def _filtered(table: TextTable, config: DataConfig, notes: list[str]) -> TextTable:
    if (rule := config.edge_filter) is None:
        return table
    values = roles.read_numbers(table, table.require(rule.column, "edge_filter.column"), config)
    low, high = -np.inf if rule.min is None else rule.min, np.inf if rule.max is None else rule.max
    if not (kept := np.flatnonzero((values >= low) & (values <= high))).size:
        raise UserError(f"data.edge_filter leaves none of the {table.count:,} edges of {table.path}.")
    notes.append(f"The filter on {rule.column!r} keeps {len(kept):,} of {table.count:,} edges.")
    return table.take(kept)


def _require_named_columns(edge_table: TextTable, node_tables: list[TextTable], config: DataConfig) -> None:
    """An option's column has to be in one of the tables that it may be about."""
    if not node_tables and (config.label_columns or config.id_column):
        raise UserError("data.label_columns and data.id_column name columns of a node table. Add data.nodes=FILE.")
    for option in ("label_columns", "feature_columns", "exclude_columns", "split_column"):
        tables, given = [*node_tables, *[edge_table] * (option != "label_columns")], getattr(config, option) or ()
        for name in (given,) if isinstance(given, str) else given:
            for part in [] if any(table.find(name) for table in tables) else name.split(","):
                if not any(table.find(part) for table in tables):
                    tables[0].require(part, option)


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
    endpoints: np.ndarray,
    bipartite: bool,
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
        *endpoints,
        bipartite=bipartite,
        directed=bool(config.directed),
        weights=weights,
        features=features,
        parts=roles.read_parts(table, split),
        merge=not features,
    )
    if merged := table.count - edges.count:
        notes.append(f"Merged {merged:,} repeated edges, which leaves {edges.count:,}.")
    return edges
