"""The public data sets that `data.name` knows, and where their publishers keep them."""

import csv
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from edgewise.errors import UserError, suggestion

_PLANETOID = "https://raw.githubusercontent.com/kimiyoung/planetoid/master/data"
_PLANETOID_FILES = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
_TU = "https://www.chrsmrrs.com/graphkerneldatasets"
_COMMON_TU_SETS = (
    "MUTAG",
    "ENZYMES",
    "PROTEINS",
    "DD",
    "NCI1",
    "NCI109",
    "PTC_MR",
    "COLLAB",
    "IMDB-BINARY",
    "IMDB-MULTI",
)
_MOLECULENET = "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets"
_MOLECULENET_SETS = {
    "ESOL": ("delaney-processed.csv", "-2"),
    "FreeSolv": ("SAMPL.csv", "2"),
    "Lipophilicity": ("Lipophilicity.csv", "1"),
    "BACE": ("bace.csv", "2"),
    "HIV": ("HIV.csv", None),
    "BBBP": ("BBBP.csv", None),
    "Tox21": ("tox21.csv.gz", None),
    "ToxCast": ("toxcast_data.csv.gz", None),
    "SIDER": ("sider.csv.gz", None),
    "ClinTox": ("clintox.csv.gz", None),
    "MUV": ("muv.csv.gz", None),
    "PCBA": ("pcba.csv.gz", None),
}
"""Each with its label column, where that is not simply every column of 0 and 1."""


@dataclass(frozen=True)
class NamedSet:
    collection: str
    name: str
    files: dict[str, str]
    """The URL of each, by its name in the cache."""
    options: dict[str, Any] = field(default_factory=dict)


@cache
def ogb_catalogue() -> dict[str, dict[str, str]]:
    """OGB's facts about each of its sets. Read as a file, since importing ogb is slow."""
    package = find_spec("ogb")
    assert package is not None and package.origin is not None
    catalogue: dict[str, dict[str, str]] = {}
    for path in sorted(Path(package.origin).parent.glob("*/master.csv")):
        rows = list(csv.DictReader(path.read_text().splitlines()))
        catalogue |= {name: {row[""]: row[name] for row in rows} for name in rows[0] if name}
    return catalogue


def _tu_set(name: str) -> NamedSet:
    return NamedSet("tu", name, {f"{name}.zip": f"{_TU}/{name}.zip"})


def _known_sets() -> list[NamedSet]:
    sets = [_tu_set(name) for name in _COMMON_TU_SETS]
    for name in ("Cora", "CiteSeer", "PubMed"):
        files = (f"ind.{name.lower()}.{part}" for part in _PLANETOID_FILES)
        sets.append(NamedSet("planetoid", name, {file: f"{_PLANETOID}/{file}" for file in files}))
    for name, (file, label) in _MOLECULENET_SETS.items():
        options = {"label_columns": (label,)} if label else {}
        sets.append(NamedSet("moleculenet", name, {file: f"{_MOLECULENET}/{file}"}, options))
    for name, facts in ogb_catalogue().items():
        if facts.get("is hetero", "False") == facts["binary"] == "False" and facts["task type"] not in (
            "KG completion",
            "subtoken prediction",
        ):
            sets.append(NamedSet("ogb", name, {f"{name}.zip": facts["url"].replace("http://", "https://")}))
    return sets


def named_set(name: str) -> NamedSet:
    """In any letter case. Any other TU set is `tu/NAME`."""
    wanted, sets = name.lower().replace("_", "-"), _known_sets()
    for public in sets:
        if wanted.removeprefix(f"{public.collection}/") == public.name.lower().replace("_", "-"):
            return public
    if other := re.fullmatch(r"(?i)tu/(\w[\w-]{0,80})", name, re.ASCII):
        return _tu_set(other[1])
    raise UserError(f"data.name: no public set is called {name!r}. {suggestion(name, [known.name for known in sets])}")
