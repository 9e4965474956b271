"""Turns a table's text columns into labels, features and a split, for every reader of tables."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.cell_values import (
    blank_out,
    is_filled,
    looks_numeric,
    matches,
    parse_numbers,
    without_missing_spellings,
)
from edgewise.data.dataset import Columns, Part, positions_of
from edgewise.data.readers.text_table import TextTable
from edgewise.errors import UserError, listing
from edgewise.request.schema import DataConfig

LABEL_NAMES = ("label", "labels", "target", "class", "y")
_PARTS = {
    **dict.fromkeys(("train", "training"), Part.TRAIN),
    **dict.fromkeys(("val", "valid", "validation"), Part.VAL),
    **dict.fromkeys(("test", "testing"), Part.TEST),
}
_ID_NAME = re.compile(r"(?i:^(.*[\W_])?(id|idx|index|key|uuid)$|^unnamed|^(0|num|no|row)$)|[a-z]I[dD]$")
_FEW_VALUES = 20


def skip_rows(table: TextTable, problems: dict[int, str], config: DataConfig, notes: list[str]) -> TextTable:
    if not problems:
        return table
    row, reason = min(problems.items())
    if config.on_invalid == "fail" or len(problems) == table.count:
        raise UserError(f"{table.place(row)}: {reason}. {len(problems):,} of {table.count:,} rows cannot be used.")
    notes.append(f"Skipped {len(problems):,} of {table.count:,} rows. The first is {table.place(row)}: {reason}.")
    return table.take(np.setdiff1d(np.arange(table.count), list(problems)))


def split_column(table: TextTable, config: DataConfig, notes: list[str]) -> str | None:
    if config.split_column is not None:
        return table.find(config.split_column)
    for name in table.named("split"):
        if set(pc.utf8_lower(table.columns[name]).drop_null().unique().to_pylist()) <= set(_PARTS):
            notes.append(f"Split column of {table.path.name}: {name!r}.")
            return name
    return None


def read_parts(table: TextTable, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    cells = table.columns[name]
    found = positions_of(pc.utf8_lower(cells), pa.array(list(_PARTS)))
    if (wrong := np.flatnonzero((found < 0) & is_filled(cells))).size:
        raise UserError(
            f"{table.place(wrong[0])}: the split column {name!r} holds {cells[wrong[0]].as_py()!r}. "
            "Write train, val or test, or leave the cell blank."
        )
    return np.array([*_PARTS.values(), Part.NONE], np.int8)[found]


def read_labels(table: TextTable, names: list[str], config: DataConfig) -> Columns:
    """As text: whether they are classes or numbers is for the task to say."""
    return {name: _with_gaps(table, name, config) for name in names}


def read_numbers(table: TextTable, name: str, config: DataConfig) -> np.ndarray:
    cells = _with_gaps(table, name, config)
    numbers = parse_numbers(cells)
    if (wrong := np.flatnonzero(np.isnan(numbers) & is_filled(cells))).size:
        raise UserError(
            f"{table.place(wrong[0])}: {cells[wrong[0]].as_py()!r} in column {name!r} is not a plain number. "
            "Write it like 1234.5, or list it in data.null_values if it marks a gap."
        )
    return numbers


def read_features(table: TextTable, free: list[str], config: DataConfig, notes: list[str]) -> Columns:
    """`free` are the columns without another role. Numbers become float64, and the rest are categories."""
    excluded = {table.find(name) for name in table.split_names(config.exclude_columns or ())}
    chosen = {table.find(name) for name in table.split_names(config.feature_columns or ())}
    features, identifiers = {}, []
    for name in free:
        if name in excluded or (config.feature_columns is not None and name not in chosen):
            continue
        cells = _with_gaps(table, name, config)
        values = cells.drop_null()
        distinct = values.unique()
        is_numeric = _is_meant_as_numbers(values, distinct)
        is_varied = 2 * len(distinct) > len(values) and (len(distinct) > _FEW_VALUES or len(distinct) == len(values))
        if name not in chosen and is_varied and (not is_numeric or (table.has_header and _ID_NAME.search(name))):
            identifiers.append(name)
        elif is_numeric:
            features[name] = pa.array(read_numbers(table, name, config), from_pandas=True)
        else:
            features[name] = cells
    if features:
        notes.append(f"Features from {table.path.name}: {listing(features)}.")
    if identifiers:
        notes.append(f"Left out of {table.path.name}, as identifiers or free text: {listing(identifiers)}.")
    return features


def _is_meant_as_numbers(values: pa.Array, distinct: pa.Array) -> bool:
    """True despite a few words among them, so that those are reported. Codes such as 1, 2 and X are categories."""
    if looks_numeric(distinct).all():
        return True
    share = looks_numeric(values).mean()
    has_decimals = matches(distinct, r"^[+-]?\d*[.,]\d+$").any()
    return bool(share > 0.5 if has_decimals else share >= 0.9 and len(distinct) > _FEW_VALUES)


def _with_gaps(table: TextTable, name: str, config: DataConfig) -> pa.Array:
    cells = table.columns[name]
    if config.null_values:
        cells = blank_out(cells, pc.is_in(cells, value_set=pa.array(config.null_values, cells.type)))
    return without_missing_spellings(cells)
