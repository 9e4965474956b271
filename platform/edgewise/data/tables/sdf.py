"""An SD file as a table: a row for each record, with its fields, and its structure as SMILES."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from edgewise.data.cell_values import TEXT, tidied
from edgewise.data.reading import Reading
from edgewise.data.smiles import smiles_of_block
from edgewise.data.sources.unpacking import read_utf8
from edgewise.data.tables.rejections import reject
from edgewise.data.tables.table import Origin, Table

STRUCTURE, TITLE = "_structure", "_name"
_FIELD = re.compile(r"^>[^\n<]*<([^\n]*)>[^\n]*\n((?:[^\n]+\n?)*)", re.MULTILINE)


def read_sdf(path: Path, reading: Reading) -> Table:
    text = re.sub(r"\r\n?", "\n", read_utf8(path, reading).decode())
    rows: list[dict[str, str | None]] = []
    lines, problems, line = [], {}, 1
    for record in re.split(r"(?m)^\$\$\$\$.*\n?", text):
        if record.strip():
            block, end, fields = record.partition("M  END")
            smiles, problem = smiles_of_block(block + end)
            if problem:
                problems[len(rows)] = problem
            rows.append({STRUCTURE: smiles, TITLE: block.partition("\n")[0], **dict(_FIELD.findall(fields))})
            lines.append(line)
        line += record.count("\n") + 1
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: tidied(pa.array([row.get(name) for row in rows], TEXT)) for name in names}
    return reject(Table.of(columns, Origin(path, len(rows), np.array(lines).__getitem__)), problems, reading)
