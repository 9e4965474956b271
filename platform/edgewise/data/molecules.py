"""SMILES to graphs, with the atom and bond features of OGB (Hu et al., 2020)."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from rdkit import Chem, rdBase
from rdkit.Chem.Scaffolds import MurckoScaffold

from edgewise.data.assembly import build_edges
from edgewise.data.dataset import Columns, EdgeSet
from edgewise.data.matrix_columns import list_column

LONGEST_SMILES = 10_000


@dataclass(frozen=True)
class Molecules:
    """The valid molecules, packed, and the reason for each other one by its position."""

    atom_counts: np.ndarray
    atom_features: Columns
    bonds: EdgeSet
    problems: dict[int, str]


def import_ogb() -> None:
    """ogb asks PyPI for its latest version as it loads, unless `outdated` cannot be imported."""
    sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
    import ogb  # noqa: F401


def featurize(smiles: Iterable[str | None]) -> Molecules:
    atoms: list[tuple[int, ...]] = []
    bonds: list[tuple[int, ...]] = []
    counts: list[int] = []
    problems: dict[int, str] = {}
    with rdBase.BlockLogs():
        for position, text in enumerate(smiles):
            molecule = _parse(text)
            if isinstance(molecule, str):
                problems[position] = molecule
                continue
            first = len(atoms)
            counts.append(molecule.GetNumAtoms())
            atoms.extend(map(_atom_properties, map(molecule.GetAtomWithIdx, range(counts[-1]))))
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                ends = first + bond.GetBeginAtomIdx(), first + bond.GetEndAtomIdx()
                bonds.append((*ends, bond.GetBondType(), bond.GetStereo(), bond.GetIsConjugated()))
    atom_vocabularies, bond_vocabularies = _vocabularies()
    bond_rows = np.array(bonds, np.int64).reshape(-1, 5)
    bond_features = {"bond": _codes(bond_rows[:, 2:], bond_vocabularies)}
    return Molecules(
        np.array(counts, np.int32),
        {"atom": _codes(np.array(atoms, np.int64).reshape(-1, 9), atom_vocabularies)},
        build_edges(bond_rows[:, 0], bond_rows[:, 1], directed=False, features=bond_features),
        problems,
    )


def scaffolds(smiles: pa.Array) -> pa.Array:
    """Bemis-Murcko scaffolds. A molecule without rings has none, and stands for itself."""
    return _describe(smiles, lambda mol: MurckoScaffold.MurckoScaffoldSmiles(mol=mol) or Chem.MolToSmiles(mol))


def canonical_forms(smiles: pa.Array) -> pa.Array:
    return _describe(smiles, Chem.MolToSmiles)


def _describe(smiles: pa.Array, description: Callable[[Any], str]) -> pa.Array:
    with rdBase.BlockLogs():
        parsed = ((text, _parse(text)) for text in smiles.to_pylist())
        return pa.array([text if isinstance(mol, str) else description(mol) for text, mol in parsed], pa.large_string())


def _parse(text: str | None) -> Any:
    """The molecule, or a text that says why there is none."""
    text = (text or "").strip()
    if not text:
        return "the SMILES is blank"
    if len(text) > LONGEST_SMILES:
        return f"the SMILES is longer than {LONGEST_SMILES:,} characters"
    # RDKit stops at a space or an odd character, and would take 'CCO x' or 'No data' for a shorter molecule.
    whole = text.isascii() and text.isprintable() and (" " not in text or text.endswith("|"))
    molecule = Chem.MolFromSmiles(text) if whole else None
    return molecule if molecule is not None and molecule.GetNumAtoms() else f"{text!r:.80} is not a valid SMILES"


def _atom_properties(atom: Any) -> tuple[int, ...]:
    return (
        atom.GetAtomicNum(),
        atom.GetChiralTag(),
        atom.GetTotalDegree(),
        atom.GetFormalCharge(),
        atom.GetTotalNumHs(),
        atom.GetNumRadicalElectrons(),
        atom.GetHybridization(),
        atom.GetIsAromatic(),
        atom.IsInRing(),
    )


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
        values, inverse = np.unique(properties[:, field], return_inverse=True)
        known = [vocabulary.index(value) if value in vocabulary else len(vocabulary) - 1 for value in values.tolist()]
        codes[:, field] = np.array(known, np.uint8)[inverse]
    return list_column(codes)
