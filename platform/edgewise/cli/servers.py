"""`serve` and `ui`. Each prints its address once it answers, and runs until it is interrupted."""

import signal
from contextlib import ExitStack, suppress
from typing import Annotated

import typer
from rich.console import Group
from rich.text import Text

from edgewise.cli.invocation import AllowCode, Invocation, Json, Verbose, WorkspaceName
from edgewise.console import tables
from edgewise.console.progress import progress_display
from edgewise.events import Stage
from edgewise.ports import LOOPBACK

Port = Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")]


def serve(
    context: typer.Context,
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Model ids, NAME@ALIAS, URIs or folders.")],
    host: Annotated[str, typer.Option(help="Beyond loopback, EDGEWISE_SERVE_TOKEN must be set.")] = LOOPBACK,
    port: Port = 8000,
    allow_code: AllowCode = False,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Answer queries over HTTP with Ray Serve."""
    from edgewise.workflows.serve import serving

    call: Invocation = context.obj
    with ExitStack() as running:
        with progress_display() as listen:
            server = running.enter_context(
                serving(models, call.workspace, host, port, listen, call.verbose, allow_code)
            )
        with suppress(KeyboardInterrupt):
            call.show(server, lambda _: Group(_headline("Serving", server["url"]), tables.rows_table(server["models"])))
            while True:
                signal.pause()


def ui(
    context: typer.Context,
    port: Port = 5000,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Open the MLflow UI on the workspace's runs and models."""
    call: Invocation = context.obj
    with ExitStack() as running:
        with progress_display() as listen:
            listen(Stage("Starting the MLflow UI"))
            from edgewise.tracking.store import Store
            from edgewise.tracking.ui import running_ui

            url, server = running.enter_context(running_ui(Store(call.workspace), port, call.verbose))
        with suppress(KeyboardInterrupt):
            call.show({"url": url}, lambda _: _headline("The MLflow UI is", url))
            raise RuntimeError(f"The MLflow server ended with status {server.wait()}.")


def _headline(subject: str, url: str) -> Text:
    return Text.assemble(f"{subject} at ", (url, "bold"), " until Ctrl-C.")
