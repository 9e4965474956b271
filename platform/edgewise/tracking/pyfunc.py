"""What `mlflow.pyfunc.load_model` calls. The model's folder names this module, and holds no code itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from edgewise.errors import UserError
from edgewise.inference.model_folder import read_manifest
from edgewise.inference.predictor import Predictor, Reply
from edgewise.text import parse_json
from edgewise.tracking.locating import LocatedModel
from edgewise.tracking.store import download
from edgewise.workspace import Workspace


class PyfuncModel:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    def predict(self, model_input: Any, params: Mapping[str, Any] | None = None) -> Any:
        """A body as HTTP takes it, or a bare query, gives the reply. A data frame of items gives a row for each."""
        if not isinstance(model_input, pd.DataFrame):
            return self._reply(model_input)
        if "query" in model_input:
            return [self._reply(body) for body in model_input.to_dict("records")]
        columns = set(model_input.columns)
        if "smiles" in columns:
            query = {"smiles": model_input["smiles"].fillna("").tolist()}
        elif {"source", "target"} <= columns:
            query = {"edges": list(zip(model_input["source"].tolist(), model_input["target"].tolist(), strict=True))}
        elif "node" in columns:
            query = {"nodes": model_input["node"].tolist()}
        else:
            raise UserError("The data frame needs the column node, smiles or query, or both source and target.")
        return pd.DataFrame(self.predictor.infer(query)[self.predictor.answerer.rows_key], model_input.index)

    def _reply(self, body: Any) -> Reply:
        body = _plain(body, "The input")
        if not isinstance(body, dict) or not body.keys() & {"query", "infer_config"}:
            return self.predictor.infer(body)
        return self.predictor.infer(*(_plain(body.get(key), key) for key in ("query", "infer_config")))


def _plain(value: Any, name: str) -> Any:
    """MLflow's server turns lists into NumPy arrays, and a frame's cell can only hold JSON as text."""
    value = json.loads(json.dumps(value, default=lambda array: array.tolist()))
    return parse_json(value, name) if isinstance(value, str) else value


def _load_pyfunc(data_path: str, model_config: Mapping[str, str]) -> PyfuncModel:
    folder, uri = Path(data_path), model_config["dataset_uri"]
    dataset_folder = Workspace.open(model_config["workspace"]).dataset_folder(read_manifest(folder).data.fingerprint)
    if not dataset_folder.is_dir():
        if is_local_uri(uri, is_tracking_or_registry_uri=False):
            dataset_folder = Path(local_file_uri_to_path(uri))
        else:
            download(uri, dataset_folder)
    return PyfuncModel(LocatedModel(folder, dataset_folder).predictor())
