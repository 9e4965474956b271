"""`train`, `tune` and `infer`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from edgewise import api
from edgewise.cli.invocation import AllowCode, Invocation, Json, ModelReference, Verbose, WorkspaceName
from edgewise.console import tables
from edgewise.request.parsing import Settings, data_values, parse_overrides, read_settings
from edgewise.text import parse_json

RequestArguments = Annotated[list[str] | None, typer.Argument(metavar="[REQUEST] [key.path=value ...]")]
Resume = Annotated[str | None, typer.Option(metavar="RUN_ID", help="Continue a run that did not finish.")]


def request_settings(arguments: list[str]) -> Settings:
    """An optional request file, and then overrides."""
    if arguments and ("=" not in arguments[0] or Path(arguments[0]).is_file()):
        return read_settings(Path(arguments[0])) | parse_overrides(arguments[1:])
    return parse_overrides(arguments)


def train(
    context: typer.Context,
    arguments: RequestArguments = None,
    resume: Resume = None,
    allow_code: AllowCode = False,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Train, evaluate and track one model.

    REQUEST is a YAML or JSON file. Overrides alone are enough:

    \b
      edgewise train task=node_classification data.nodes=accounts.csv \\
          data.edges=payments.csv data.label_columns=is_fraud
    """
    _run(api.train, context.obj, arguments, resume, allow_code)


def tune(
    context: typer.Context,
    arguments: RequestArguments = None,
    resume: Resume = None,
    allow_code: AllowCode = False,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Search with Ray Tune, choose on validation data, and test only the winner.

    \b
      edgewise tune job.yaml 'tune.space.model=[GCN,GAT]' 'tune.seeds=[0,1,2]' \\
          'tune.space.train_config.lr={loguniform: [0.001, 0.03]}'
    """
    _run(api.tune, context.obj, arguments, resume, allow_code)


def _run(
    start: Callable[..., Any], call: Invocation, arguments: list[str] | None, resume: str | None, allow_code: bool
) -> None:
    options = {"resume": resume, "workspace": call.workspace_name, "verbose": call.verbose, "allow_code": allow_code}
    call.show(start(request_settings(arguments or []), **options), tables.training_result)


def infer(
    context: typer.Context,
    model: ModelReference,
    overrides: Annotated[list[str] | None, typer.Argument(metavar="[data.key=value ...]")] = None,
    query: Annotated[str, typer.Option(metavar="JSON", help="What to answer.")] = "{}",
    config: Annotated[str, typer.Option(metavar="JSON", help="The infer_config.")] = "{}",
    allow_code: AllowCode = False,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Answer a query with a trained model.

    \b
      --query '{"nodes": ["17", "42"]}'          node and embedding models
      --query '{"source_node": "17", "topk": 5}' link models
      --query '{"smiles": ["CCO"]}'              graph models
    """
    call: Invocation = context.obj
    asked = parse_json(query, "--query"), parse_json(config, "--config")
    data = data_values(parse_overrides(overrides or []))
    call.show(api.infer(model, *asked, data=data, workspace=call.workspace_name, allow_code=allow_code), tables.reply)
