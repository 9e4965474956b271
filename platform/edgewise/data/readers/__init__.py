"""One reader for each format, and the table that picks among them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from edgewise.data.dataset import Dataset
from edgewise.errors import UserError
from edgewise.request.schema import FILE_KEYS, TRAINING_DATA_KEYS, DataConfig

_TABLE_OPTIONS = ("id_column", "label_columns", "split_column", "header", "null_values", "on_invalid")
_GRAPH_TABLE_OPTIONS = ("source_column", "target_column", "weight_column", "feature_columns", "exclude_columns")


@dataclass(frozen=True)
class Reader:
    module: str
    """Imported on use, since some need RDKit. It has `read(config, notes) -> Dataset`."""
    description: str
    recognises: Callable[[DataConfig], bool]
    options: tuple[str, ...]

    def read(self, config: DataConfig, notes: list[str]) -> Dataset:
        return import_module(f"{__name__}.{self.module}").read(config, notes)

    def files(self, config: DataConfig) -> list[Path]:
        """Every file whose content the result may depend on."""
        sources = [Path(source) for key in FILE_KEYS if (source := getattr(config, key))]
        found = (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path] for path in sources)
        return [file for files in found for file in files]

    def name(self, config: DataConfig) -> str:
        path = Path(config.path or config.edges or "").resolve()
        if path.is_dir():
            return path.parent.name if path.name == "raw" else path.name
        # Half the world's edge tables are called edges.csv.
        return (f"{path.parent.name}/" if config.edges else "") + path.name.partition(".")[0]


def find_raw_file(config: DataConfig, pattern: str) -> Path | None:
    """In the folder itself, or in `raw`, where PyG and OGB keep what they download."""
    if config.path is None:
        return None
    folder = Path(config.path)
    return min([*folder.glob(pattern), *folder.glob(f"raw/{pattern}")], default=None)


def _holds(pattern: str) -> Callable[[DataConfig], bool]:
    return lambda config: find_raw_file(config, pattern) is not None


def _ends_in(*suffixes: str) -> Callable[[DataConfig], bool]:
    return lambda config: Path(config.path or "").suffix.lower() in suffixes


READERS = (
    Reader(
        "graph_tables",
        "node and edge tables",
        lambda config: config.edges is not None,
        (*_TABLE_OPTIONS, *_GRAPH_TABLE_OPTIONS, "directed", "bipartite", "edge_filter"),
    ),
    Reader("ogb", "an OGB folder", _holds("num-node-list.csv.gz"), ("directed",)),
    Reader("planetoid", "a Planetoid folder", _holds("ind.*.graph"), ()),
    Reader("tu", "a TU folder", _holds("*_graph_indicator.txt"), ("directed",)),
    Reader("npz", "a .npz file", _ends_in(".npz"), ("directed",)),
    Reader("molecule_pt", "a molecule .pt file", _ends_in(".pt", ".pth"), ("dataset_profile",)),
    Reader(
        "smiles_table",
        "a table of SMILES",
        lambda config: Path(config.path or "").is_file(),
        (*_TABLE_OPTIONS, "smiles_column"),
    ),
)


def reader_for(config: DataConfig) -> Reader:
    reader = next((reader for reader in READERS if reader.recognises(config)), None)
    if reader is None:
        raise UserError(
            f"{config.path} is not an OGB, Planetoid or TU folder. "
            "For tables, name the files: data.edges=FILE, with data.nodes=FILE if there is one."
        )
    accepted = {*FILE_KEYS, *TRAINING_DATA_KEYS, *reader.options}
    if idle := config.model_dump(exclude_defaults=True, exclude=accepted):
        raise UserError(f"data.{next(iter(idle))} has no effect on {reader.description}. Remove it.")
    return reader
