"""What travels with a job: this package, the request, the local files that it names, and a user's own layers."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from edgewise.errors import UserError
from edgewise.request.base import Schema
from edgewise.request.locations import is_remote, map_sources, split_member
from edgewise.request.schema import Request
from edgewise.request.search_space import variants
from edgewise.workspace import Workspace

JOB_FILE, REQUEST_FILE = "job.json", "request.json"
LARGEST_UPLOAD = 500 * 2**20
"""Ray refuses a package of over 512 MiB."""


class JobOrder(Schema):
    arguments: list[str]
    home: str
    witness: str
    """A new file in `home`. A job that sees it shares the submitter's disk, and uses that home."""
    tracking_uri: str | None


@contextmanager
def bundled(
    command: str, request: Request, workspace: Workspace, witness: Path, allow_code: bool
) -> Iterator[dict[str, Any]]:
    """The job's runtime environment."""
    arguments = [command, REQUEST_FILE, "--json", f"--workspace={workspace.name}", *["--allow-code"] * allow_code]
    order = JobOrder(arguments=arguments, home=str(workspace.home), witness=str(witness), tracking_uri=_public_store())
    with tempfile.TemporaryDirectory() as scratch:
        folder, numbers, size = Path(scratch), count(), 0

        def shipped(source: str) -> str:
            nonlocal size
            if is_remote(source):
                return source
            path, member = split_member(source)
            # A data set is named after its file and the folder above.
            target = Path(str(next(numbers)), path.resolve().parent.name, path.name)
            for file in filter(Path.is_file, path.rglob("*")) if path.is_dir() else [path]:
                if (size := size + file.stat().st_size) > LARGEST_UPLOAD:
                    raise UserError(
                        f"A job can bring {LARGEST_UPLOAD // 2**20} MiB of local files. Put {path} on s3://."
                    )
                # Ray would leave out what a .gitignore matches.
                if file.name not in (".gitignore", ".rayignore"):
                    (copy := folder / target / file.relative_to(path)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
            return f"{target}#{member}" if member else str(target)

        values = request.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        values["data"] = (data := values.get("data", {})) | map_sources(data, shipped)
        for key in ("upstream_model_id", "init_from"):
            if key in values and Path(values[key]).is_dir():
                values[key] = shipped(values[key])
        (folder / REQUEST_FILE).write_text(json.dumps(values))
        (folder / JOB_FILE).write_text(order.model_dump_json())
        yield {"working_dir": scratch, "py_modules": _code(request, folder), "excludes": ["__pycache__"]}


def _public_store() -> str | None:
    """An MLflow server's address travels, unless it holds a password."""
    parts = urlsplit(uri := os.environ.get("MLFLOW_TRACKING_URI", ""))
    return uri if parts.scheme in ("http", "https") and not (parts.username or parts.query) else None


def _code(request: Request, folder: Path) -> list[str]:
    """The packages to ship. A layer in a single file goes beside the request, and an installed one stays."""
    packages = [Path(__file__).parents[1]]
    for name in {
        trial.model.split(":")[0].split(".")[0] for trial in variants(request) if trial.model and trial.has_custom_layer
    }:
        if (spec := find_spec(name)) and spec.origin and "site-packages" not in (file := Path(spec.origin)).parts:
            if spec.submodule_search_locations:
                packages.append(file.parent)
            else:
                shutil.copy(file, folder)
    return list(map(str, packages))
