"""The options that every command takes, before or after its name, and how its outcome is printed."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TextIO

import typer
from rich.console import Console, RenderableType

from edgewise.workspace import Workspace


@dataclass
class Invocation:
    as_json: bool = False
    verbose: bool = False
    workspace_name: str | None = None
    output: TextIO = field(default_factory=lambda: sys.stdout)

    @property
    def workspace(self) -> Workspace:
        return Workspace.open(self.workspace_name)

    def show(self, result: Mapping[str, Any], render: Callable[[Mapping[str, Any]], RenderableType]) -> None:
        if self.as_json:
            print(json.dumps({"success": True} | dict(result)), file=self.output, flush=True)
        else:
            # A pipe has no width, and ids must not be folded in it.
            Console(file=self.output, highlight=False, width=None if self.output.isatty() else 200).print(
                render(result)
            )


def _keeper(attribute: str) -> Callable[[typer.Context, Any], None]:
    def keep(context: typer.Context, value: Any) -> None:
        if value:
            setattr(context.obj, attribute, value)

    return keep


Json = Annotated[bool, typer.Option("--json", callback=_keeper("as_json"), help="Print exactly one JSON object.")]
Verbose = Annotated[bool, typer.Option("--verbose", callback=_keeper("verbose"), help="Show Ray's and MLflow's logs.")]
WorkspaceName = Annotated[
    str | None,
    typer.Option(
        "--workspace", metavar="NAME", callback=_keeper("workspace_name"), help="Scopes data, runs and models."
    ),
]
AllowCode = Annotated[bool, typer.Option("--allow-code", help="Import a layer that the model names as module:Class.")]
ModelReference = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model id, NAME@ALIAS, an MLflow URI or an exported folder.")
]
