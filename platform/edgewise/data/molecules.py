"""SMILES to graphs, with the atom and bond features of OGB (Hu et al., 2020)."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from rdkit import Chem, rdBase

from edgewise.data.assembly import build_edges, build_graph_set
from edgewise.data.dataset import Columns, Dataset, EdgeSet
from edgewise.data.matrix_columns import list_column
from edgewise.data.smiles import binary_forms
from edgewise.kernels.rdkit_binary import FORMAT, unpack_molecules


@dataclass(frozen=True)
class Molecules:
    """The valid molecules, packed, and the reason for each other one by its position."""

    atom_counts: np.ndarray
    atom_features: Columns
    bonds: EdgeSet
    problems: dict[int, str]

    def graph_set(self, **columns: Any) -> Dataset:
        return build_graph_set(self.atom_counts, self.atom_features, self.bonds, **columns)


def import_ogb() -> None:
    """ogb asks PyPI for its latest version as it loads, unless `outdated` cannot be imported."""
    sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
    import ogb  # noqa: F401


def featurize(smiles: Iterable[str | None]) -> Molecules:
    forms = binary_forms(list(smiles), pa.cpu_count())
    binaries = {position: form for position, form in enumerate(forms) if isinstance(form, bytes)}
    problems = {position: form for position, form in enumerate(forms) if isinstance(form, str)}
    data = np.frombuffer(b"".join(binaries.values()), np.uint8)
    if len(data) and data[8] != FORMAT:
        raise RuntimeError(f"RDKit {rdBase.rdkitVersion} stores molecules in a format that Edgewise does not know.")
    counts, atoms, bonds = unpack_molecules(data, np.cumsum([0, *map(len, binaries.values())])[:-1])
    for position in np.array(list(binaries), np.int64)[counts == 0].tolist():
        problems[position] = "the SMILES has a query atom or bond, so it is no single molecule"
    atom_vocabularies, bond_vocabularies = _vocabularies()
    bond_features = {"bond": _codes(bonds[:, 2:], bond_vocabularies)}
    edges = build_edges(bonds[:, 0], bonds[:, 1], directed=False, features=bond_features)
    return Molecules(counts[counts > 0], {"atom": _codes(atoms, atom_vocabularies)}, edges, problems)


@cache
def _vocabularies() -> tuple[list[list[Any]], list[list[Any]]]:
    """OGB's, with RDKit's numbers in place of names, so that whole columns can be looked up at once."""
    import_ogb()
    from ogb.utils.features import allowable_features

    def numbers(field: str, enumeration: Any = None) -> list[Any]:
        values = allowable_features[f"possible_{field}_list"]
        return [enumeration.names.get(value) for value in values] if enumeration else values

    atom = [numbers("atomic_num"), numbers("chirality", Chem.ChiralType)]
    atom += map(numbers, ("degree", "formal_charge", "numH", "number_radical_e"))
    atom += [numbers("hybridization", Chem.HybridizationType), numbers("is_aromatic"), numbers("is_in_ring")]
    return atom, [
        numbers("bond_type", Chem.BondType),
        numbers("bond_stereo", Chem.BondStereo),
        numbers("is_conjugated"),
    ]


def _codes(properties: np.ndarray, vocabularies: Sequence[list[Any]]) -> pa.Array:
    """A value outside a vocabulary takes its last code."""
    codes = np.empty(properties.shape, np.uint8)
    for field, vocabulary in enumerate(vocabularies):
        # Negative charges index it from the end.
        lookup = np.full(512, len(vocabulary) - 1, np.uint8)
        for code, value in enumerate(vocabulary):
            if isinstance(value, int):
                lookup[int(value)] = code
        codes[:, field] = lookup.take(properties[:, field], mode="wrap")
    return list_column(codes)
