"""SMILES to graphs, with the atom and bond features of OGB (Hu et al., 2020)."""

import re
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
from edgewise.kernels.rdkit_binary import FORMAT, unpack_molecules

LONGEST_SMILES = 10_000
MOST_ATOMS = 2000
_NEEDS_FULL_PARSE = re.compile(r"[@/\\|]|\[\d*H")
"""Stereo marks and hydrogen atoms. Without them, a third of the work of RDKit's parser has no effect."""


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
    binaries: dict[int, bytes] = {}
    problems: dict[int, str] = {}
    with rdBase.BlockLogs():
        for position, text in enumerate(smiles):
            if isinstance(molecule := parse_smiles(text), str):
                problems[position] = molecule
            else:
                binaries[position] = molecule.ToBinary(0)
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


def canonical_form(smiles: str) -> str:
    with rdBase.BlockLogs():
        return smiles if isinstance(molecule := parse_smiles(smiles), str) else Chem.MolToSmiles(molecule)


def smiles_of_block(block: str) -> tuple[str | None, str | None]:
    """The SMILES of an SD file's record, or else why there is none."""
    with rdBase.BlockLogs():
        # Reading is quick, whereas finding the rings of a huge molecule is not.
        raw = Chem.MolFromMolBlock(block, sanitize=False) if block.count("\n") > MOST_ATOMS else None
        if raw is not None and raw.GetNumHeavyAtoms() > MOST_ATOMS:
            return None, f"the molecule has more than {MOST_ATOMS:,} atoms"
        if (molecule := Chem.MolFromMolBlock(block)) is None or not molecule.GetNumAtoms():
            return None, "the record holds no valid molecule"
        return Chem.MolToSmiles(molecule), None


def parse_smiles(text: str | None) -> Any:
    """The molecule, or a text that says why there is none."""
    text = (text or "").strip()
    if not text:
        return "the SMILES is blank"
    if len(text) > LONGEST_SMILES:
        return f"the SMILES is longer than {LONGEST_SMILES:,} characters"
    # RDKit stops at a space or an odd character, and would take 'CCO x' or 'No data' for a shorter molecule.
    whole = text.isascii() and text.isprintable() and (" " not in text or text.endswith("|"))
    is_plain = not _NEEDS_FULL_PARSE.search(text)
    molecule = Chem.MolFromSmiles(text, sanitize=False) if whole and (is_plain or len(text) > MOST_ATOMS) else None
    if molecule is not None and len(text) > MOST_ATOMS and molecule.GetNumHeavyAtoms() > MOST_ATOMS:
        return f"the molecule has more than {MOST_ATOMS:,} atoms"
    if whole and not is_plain:
        molecule = Chem.MolFromSmiles(text)
    elif molecule is not None and Chem.SanitizeMol(molecule, catchErrors=True):
        molecule = None
    return molecule if molecule is not None and molecule.GetNumAtoms() else f"{text!r:.80} is not a valid SMILES"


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
