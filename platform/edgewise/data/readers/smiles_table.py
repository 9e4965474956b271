"""A table with a molecule in each row."""

from pathlib import Path

import numpy as np

from edgewise.data.assembly import build_graph_set
from edgewise.data.cell_values import matches
from edgewise.data.dataset import Dataset
from edgewise.data.molecules import featurize
from edgewise.data.readers import column_roles as roles
from edgewise.data.readers.text_table import TextTable, read_text_table
from edgewise.errors import UserError, listing
from edgewise.request.schema import DataConfig

_SAMPLE = 50


def read(config: DataConfig, notes: list[str]) -> Dataset:
    return read_table(read_text_table(Path(config.path or ""), config.header, notes), config, notes)


def read_table(table: TextTable, config: DataConfig, notes: list[str]) -> Dataset:
    smiles = _smiles_column(table, config, notes)
    id_name = None if config.id_column is None else table.require(config.id_column, "id_column")
    if config.split_column is not None:
        table.require(config.split_column, "split_column")
    split = roles.split_column(table, config, notes)
    free = [name for name in table.columns if name not in (smiles, id_name, split)]
    label_names = _label_columns(table, free, config, notes)
    molecules = featurize(table.columns[smiles].to_pylist())
    table = roles.skip_rows(table, molecules.problems, config, notes)
    return build_graph_set(
        molecules.atom_counts,
        molecules.atom_features,
        molecules.bonds,
        ids=table.columns[id_name].fill_null("") if id_name else None,
        smiles=table.columns[smiles],
        labels=roles.read_labels(table, label_names, config),
        parts=roles.read_parts(table, split),
    )


def _smiles_column(table: TextTable, config: DataConfig, notes: list[str]) -> str:
    if config.smiles_column is not None:
        return table.require(config.smiles_column, "smiles_column")
    found = table.named("smiles") or [name for name in table.columns if "smiles" in name.casefold()]
    if not found:
        samples = {name: cells.drop_null()[:_SAMPLE].to_pylist() for name, cells in table.columns.items()}
        found = [name for name, sample in samples.items() if 2 * len(featurize(sample).problems) < len(sample)]
    if not found:
        raise UserError(
            f"data.path takes a table of molecules, but no column of {table.path} holds SMILES. "
            "Name it with data.smiles_column, or give a table of edges as data.edges."
        )
    if len(found) > 1:
        raise UserError(f"Which column of {table.path} holds the SMILES? Set data.smiles_column: {listing(found)}.")
    notes.append(f"SMILES column: {found[0]!r}.")
    return found[0]


def _label_columns(table: TextTable, free: list[str], config: DataConfig, notes: list[str]) -> list[str]:
    if config.label_columns is not None:
        return table.require_all(config.label_columns, "label_columns")
    cells = {name: column.drop_null() for name, column in roles.read_labels(table, free, config).items()}
    binary = [name for name in free if len(cells[name]) and np.all(matches(cells[name], r"^[01]([.,]0*)?$"))]
    names = [name for name in table.named(*roles.LABEL_NAMES) if name in free] or (free if len(free) == 1 else binary)
    if free and not names:
        raise UserError(f"Which columns of {table.path} are labels? Set data.label_columns: {listing(free)}.")
    if names:
        notes.append(f"Label columns: {listing(names)}.")
    return names
