"""Serving models on an embedded Ray cluster."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest import mock

from edgewise.cluster.placement import usable_cpus
from edgewise.errors import UserError
from edgewise.events import Listener, Stage
from edgewise.ports import is_loopback, require_free_port
from edgewise.request.scope import require_code_allowed
from edgewise.request.traits import Kind
from edgewise.serving.protocol import TOKEN_VARIABLE
from edgewise.workspace import Workspace


@contextmanager
def serving(
    references: Sequence[str],
    workspace: Workspace,
    host: str,
    port: int,
    listen: Listener,
    verbose: bool,
    allow_code: bool,
) -> Iterator[dict[str, Any]]:
    """Enters once every model is loaded and warm."""
    if not is_loopback(host) and not os.environ.get(TOKEN_VARIABLE):
        raise UserError(f"Anyone who reaches {host} could query the models. Set {TOKEN_VARIABLE} to a secret first.")
    require_free_port(host, port)
    from ray import serve

    from edgewise.cluster.session import ray_session
    from edgewise.inference.model_folder import read_model
    from edgewise.serving.deployments import directory_app, model_app
    from edgewise.tracking.locating import locate

    by_kind: dict[Kind, list[dict[str, Any]]] = {}
    described = []
    for reference in references:
        located = locate(reference, workspace)
        manifest = read_model(located.folder).manifest
        require_code_allowed(manifest.blueprint.request, allow_code)
        kind = manifest.blueprint.request.traits.kind
        is_alias = "@" in reference and not os.path.exists(reference)  # noqa: PTH110
        names = [reference.removeprefix("models:/")] if is_alias else []
        by_kind.setdefault(kind, []).append({"reference": str(located.folder), "names": names})
        described.append({"model_id": manifest.model_id, "names": names, "route": f"/v1/{kind}"})

    listen(Stage("Starting Ray Serve"))
    shared = {"workspace": workspace.name, "allow_code": allow_code, "threads": max(1, usable_cpus() // len(by_kind))}
    # Access logs cost more than an answer does.
    logs = {"enable_access_log": verbose}
    apps = [serve.RunTarget(directory_app({"kinds": list(by_kind)}), "directory", "/", logs)]
    for kind, models in by_kind.items():
        apps.append(serve.RunTarget(model_app({"kind": kind, "models": models} | shared), kind, f"/v1/{kind}", logs))
    # Ray's processes have a home of their own, so they are told where the workspace is.
    with mock.patch.dict(os.environ, EDGEWISE_HOME=str(workspace.home)), ray_session(None, verbose):
        if not verbose:
            logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.ERROR)
        serve.start(http_options={"host": host, "port": port}, logging_config=logs)
        listen(Stage("Loading models"))
        serve.run_many(apps)
        yield {"url": f"http://{f'[{host}]' if ':' in host else host}:{port}", "models": described}
