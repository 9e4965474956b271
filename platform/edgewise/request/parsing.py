"""From request files and `key.path=value` overrides to a checked request."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml

from edgewise.errors import UserError, listing
from edgewise.request.base import dotted_items, validate
from edgewise.request.schema import FILE_KEYS, DataConfig, Request
from edgewise.request.scope import refuse_idle_keys
from edgewise.request.traits import PRETRAIN, TASK_TRAITS

Settings = dict[str, Any]
"""Values by dotted key. Later settings replace earlier ones under `|`."""


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: to YAML, a column called `no` or `007` is not a name."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _unique_keys([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise ValueError(f"the key {repeated[0]!r} appears twice")
    return dict(pairs)


def read_settings(path: Path) -> Settings:
    try:
        if path.suffix.lower() == ".json":
            values = json.loads(path.read_bytes(), object_pairs_hook=_unique_keys)
        else:
            values = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise UserError(f"Cannot read the request file {path}: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"The request file {path} is malformed: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UserError(f"The request file {path} must hold keys and values, such as 'task: node_classification'.")
    return settings_of(values, path.parent)


def parse_json(text: str | bytes, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}.") from None


def parse_overrides(overrides: Iterable[str]) -> Settings:
    settings: Settings = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise UserError(f"{override!r} is not an override. Write key.path=value, such as train_config.epochs=50.")
        # Only lists and mappings go through YAML, so that '#' and ': ' in a path or column name survive.
        try:
            value = yaml.load(text, _TextLoader) if text.startswith(("[", "{")) or text in ("", "null") else text
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f"Cannot read the value of {key}: {' '.join(str(error).split())}") from None
        settings |= settings_of({key: value})
    return settings


def settings_of(values: Mapping[str, Any], base: Path = Path()) -> Settings:
    """Flattens nested values, and anchors their relative paths at `base`."""
    settings = dict(dotted_items(values))
    for key in (f"data.{name}" for name in FILE_KEYS):
        if isinstance(value := settings.get(key), str | os.PathLike) and "://" not in str(value):
            settings[key] = str((base / Path(value).expanduser()).absolute())
    for key in ("upstream_model_id", "init_from"):
        if isinstance(value := settings.get(key), str | os.PathLike) and (base / value).is_dir():
            settings[key] = str((base / value).absolute())
    return settings


def nest(settings: Settings) -> dict[str, Any]:
    """A null leaves its key unset, so that an override can take back what a file says."""
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        if value is None:
            continue
        *sections, leaf = key.split(".")
        section = nested
        for name in sections:
            section = section.setdefault(name, {})
            if not isinstance(section, dict):
                raise UserError(f"{key} cannot be set, because {name} was given the value {section!r}.")
        section[leaf] = value
    return nested


def build_request(settings: Settings) -> Request:
    if not settings.get("task") and all(key.partition(".")[0] in Request.model_fields for key in settings):
        raise UserError(f"Say what to learn with task=NAME: one of {listing([*TASK_TRAITS, PRETRAIN])}.")
    request = validate(Request, nest(settings))
    refuse_idle_keys(request)
    _require_files(request.data)
    return request


def data_values(settings: Settings) -> dict[str, Any]:
    if stray := [key for key in settings if not key.startswith("data.")]:
        raise UserError(f"{stray[0]!r} does not describe data. Only keys that start with 'data.' fit here.")
    return nest(settings).get("data", {})


def build_data_config(values: Mapping[str, Any]) -> DataConfig:
    config = validate(DataConfig, data_values(settings_of({"data": values})), "data")
    _require_files(config)
    return config


def _require_files(config: DataConfig) -> None:
    for key in FILE_KEYS:
        if (path := getattr(config, key)) is not None and not Path(path).exists():
            raise UserError(f"data.{key}: there is no file or folder at {path}.")
