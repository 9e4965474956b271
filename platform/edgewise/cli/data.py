"""`data load` and `data list`."""

from pathlib import Path
from typing import Annotated

import typer

from edgewise import api
from edgewise.cli.invocation import Invocation, Json, Verbose, WorkspaceName
from edgewise.cli.runs import request_settings
from edgewise.console import tables
from edgewise.request.parsing import data_values, parse_overrides

app = typer.Typer(help="Validate, register and list data sets.", rich_markup_mode=None)


@app.command()
def load(
    context: typer.Context,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[PATH | REQUEST] [data.key=value ...]")] = None,
    name: Annotated[
        str | None, typer.Option(help="What its versions are counted under. Default: from the path.")
    ] = None,
    as_json: Json = False,
    verbose: Verbose = False,
    workspace: WorkspaceName = None,
) -> None:
    """Read and register a data set.

    PATH is short for data.path=PATH. Of a REQUEST file, only its data is read.
    """
    call: Invocation = context.obj
    first, *rest = arguments or ["data.path="]
    if Path(first).suffix.lower() in (".yaml", ".yml", ".json") and "=" not in first:
        settings = {key: value for key, value in request_settings([first]).items() if key.startswith("data.")}
    else:
        settings = parse_overrides([first if "=" in first else f"data.path={first}"])
    result = api.load_data(data_values(settings | parse_overrides(rest)), name=name, workspace=call.workspace_name)
    call.show(
        result,
        lambda facts: tables.facts_table({k: v for k, v in facts.items() if k not in ("success", "notes") and v}),
    )


@app.command("list")
def list_datasets(
    context: typer.Context, as_json: Json = False, verbose: Verbose = False, workspace: WorkspaceName = None
) -> None:
    """List the workspace's data sets, the last loaded first."""
    from edgewise.data.catalog import Catalog

    call: Invocation = context.obj
    entries = Catalog(call.workspace).entries()[::-1]
    rows = [entry.model_dump(exclude={"reading"} if call.as_json else {"reading", "fingerprint"}) for entry in entries]
    call.show({"datasets": rows}, lambda _: tables.rows_table(rows))
