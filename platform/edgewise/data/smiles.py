"""Parsing with RDKit. It holds the GIL, so long lists are shared with helper processes that run this module."""

import marshal
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from rdkit import Chem, rdBase

LONGEST_SMILES = 10_000
MOST_ATOMS = 2000
_NEEDS_FULL_PARSE = re.compile(r"[@/\\|]|\[\d*H")
"""Stereo marks and hydrogen atoms. Without them, a third of the work of RDKit's parser has no effect."""
_START_UP = 1200
"""So many molecules are parsed in the time that a helper takes to start."""


def binary_forms(smiles: Sequence[str | None], processes: int = 1) -> list[bytes | str]:
    """Each molecule as RDKit stores it, or else a text that says why there is none."""
    helpers = max(0, min(processes, len(smiles) // _START_UP) - 1)
    size = (len(smiles) - _START_UP) // (helpers + 1)
    own_count, running = len(smiles) - helpers * size, []
    with ExitStack() as stack, rdBase.BlockLogs():
        # Not multiprocessing, which would either fork a threaded process or run the user's script again.
        for start in range(own_count, len(smiles), size) if helpers else ():
            given, answer = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            given.write(marshal.dumps([text and str(text) for text in smiles[start : start + size]]))
            given.seek(0)
            helper = stack.enter_context(subprocess.Popen([sys.executable, "-P", __file__], stdin=given, stdout=answer))
            stack.callback(helper.kill)
            running.append((helper, answer))
        forms = [
            found if isinstance(found, str) else found.ToBinary(0) for found in map(parse_smiles, smiles[:own_count])
        ]
        for helper, answer in running:
            if helper.wait():
                raise RuntimeError(f"A process that parsed SMILES ended with status {helper.returncode}.")
            answer.seek(0)
            forms += marshal.loads(answer.read())
    return forms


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


if __name__ == "__main__":
    sys.stdout.buffer.write(marshal.dumps(binary_forms(marshal.loads(sys.stdin.buffer.read()))))
