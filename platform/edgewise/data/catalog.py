"""The data sets of a workspace: their names and versions, and the cache that spares a second parse."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from edgewise.data.dataset import Dataset
from edgewise.data.readers import reader_for
from edgewise.data.storage import fingerprint, read_dataset, write_dataset
from edgewise.errors import MissingColumnError, NotFoundError, UserError
from edgewise.files import atomic_file
from edgewise.request.base import Schema, validate
from edgewise.request.schema import FILE_KEYS, TRAINING_DATA_KEYS, DataConfig
from edgewise.workspace import Workspace


class DataIdentity(Schema):
    dataset_id: str
    fingerprint: str
    graph_version: int
    name: str


class Entry(DataIdentity):
    nodes: int
    edges: int
    graphs: int | None
    label_columns: list[str]
    reading: DataConfig
    """The reader's options, without the files."""

    @property
    def identity(self) -> DataIdentity:
        return DataIdentity(**self.model_dump(include=set(DataIdentity.model_fields)))


@dataclass(frozen=True)
class Loaded:
    dataset: Dataset
    entry: Entry
    notes: list[str]


_DISPENSABLE = ("label_columns", "split_column", "exclude_columns")
_ENTRIES = TypeAdapter(list[Entry])


class Catalog:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._file = workspace.folder / "datasets.json"

    def entries(self) -> list[Entry]:
        """In the order of their last loading."""
        return _ENTRIES.validate_json(self._file.read_bytes()) if self._file.exists() else []

    def load(self, config: DataConfig, *, wants_graphs: bool = False, name: str | None = None) -> Loaded:
        """Reads the files that `config` names, or else opens a data set that is already here."""
        if config.path is None and config.edges is None:
            return self._open_known(config, wants_graphs)
        reader = reader_for(config)
        record = self.workspace.folder / "cache" / f"reading-{_reading_key(config, reader.files(config))}.json"
        if record.exists():
            cached = json.loads(record.read_bytes())
            if (folder := self.workspace.dataset_folder(cached["fingerprint"])).exists():
                dataset = read_dataset(folder)
                entry = self._register(dataset, cached["fingerprint"], name or reader.name(config), config)
                return Loaded(dataset, entry, cached["notes"])
        notes: list[str] = []
        loaded = self._add(reader.read(config, notes), name or reader.name(config), config, notes)
        with atomic_file(record) as draft:
            draft.write_text(json.dumps({"fingerprint": loaded.entry.fingerprint, "notes": notes}))
        return loaded

    def load_like(self, config: DataConfig, earlier: DataConfig) -> Loaded:
        """Reads files with the options that earlier data was read with, where `config` is silent."""
        if config.path is None and config.edges is None:
            return self.load(config)
        inherited = earlier.model_dump(
            exclude_defaults=True, include=set(reader_for(config).options) - config.model_fields_set
        )
        if not (config.nodes or config.source_table or config.target_table or config.path):
            inherited = {key: value for key, value in inherited.items() if key not in ("id_column", "label_columns")}
        while True:
            try:
                return self.load(validate(DataConfig, inherited | config.model_dump(exclude_unset=True), "data"))
            except MissingColumnError as error:
                # New data often has no labels yet, and no split.
                if error.option not in _DISPENSABLE or inherited.pop(error.option, None) is None:
                    raise

    def _add(self, dataset: Dataset, name: str, config: DataConfig, notes: list[str]) -> Loaded:
        content = fingerprint(dataset)
        if not (folder := self.workspace.dataset_folder(content)).exists():
            write_dataset(dataset, folder)
        return Loaded(read_dataset(folder), self._register(dataset, content, name, config), notes)

    def _open_known(self, config: DataConfig, wants_graphs: bool) -> Loaded:
        if options := config.model_dump(exclude_defaults=True, exclude={"dataset_id", *TRAINING_DATA_KEYS}):
            raise UserError(f"data.{next(iter(options))} acts as files are read: give data.path or data.edges with it.")
        if config.dataset_id:
            found = [entry for entry in self.entries() if entry.dataset_id == config.dataset_id]
            missing = (
                f"Workspace {self.workspace.name!r} has no data set {config.dataset_id!r}. See `edgewise data list`."
            )
        else:
            found = [entry for entry in self.entries() if (entry.graphs is not None) == wants_graphs]
            missing = "No data was given, and none that fits has been loaded. Set data.path, or data.edges."
        if not found:
            raise NotFoundError(missing)
        entry = found[-1]
        notes = (
            [] if config.dataset_id else [f"Using the data loaded last: {entry.name}, version {entry.graph_version}."]
        )
        return Loaded(read_dataset(self.workspace.dataset_folder(entry.fingerprint)), entry, notes)

    def _register(self, dataset: Dataset, content: str, name: str, config: DataConfig) -> Entry:
        options = config.model_dump(exclude_defaults=True, exclude={*FILE_KEYS, *TRAINING_DATA_KEYS})
        with FileLock(self._file.with_suffix(".lock")):
            entries = self.entries()
            versions = {entry.fingerprint: entry.graph_version for entry in entries if entry.name == name}
            labelled = [dataset.graphs] if dataset.graphs else list(dataset.node_sets.values())
            entry = Entry(
                dataset_id=f"d-{content[:16]}",
                fingerprint=content,
                graph_version=versions.get(content, len(versions) + 1),
                name=name,
                nodes=dataset.node_count,
                edges=dataset.edges.count,
                graphs=dataset.graphs.count if dataset.graphs else None,
                label_columns=[name for items in labelled for name in items.labels],
                reading=DataConfig(**options),
            )
            with atomic_file(self._file) as draft:
                draft.write_bytes(
                    _ENTRIES.dump_json([*(other for other in entries if other.identity != entry.identity), entry])
                )
        return entry


@cache
def code_version() -> str:
    """Changes with the code that reads and splits data, so that no cache outlives it."""
    package = Path(__file__).parent.parent
    sources = sorted(path for folder in ("data", "kernels", "tasks") for path in (package / folder).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _reading_key(config: DataConfig, files: list[Path]) -> str:
    # The paths count too: notes name them, and an OGB folder's name selects its metric.
    options = config.model_dump_json(exclude=set(TRAINING_DATA_KEYS))
    digest = hashlib.sha256(f"{code_version()}{options}".encode())
    for path in files:
        try:
            with path.open("rb") as stream:
                digest.update(path.name.encode() + hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    return digest.hexdigest()
