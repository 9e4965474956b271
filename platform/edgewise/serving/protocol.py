"""The wire: bodies, errors, the bearer token and the OpenAPI document."""

import hmac
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import Field, create_model
from pydantic.json_schema import models_json_schema
from starlette.requests import Request
from starlette.responses import Response

from edgewise import __version__
from edgewise.errors import UserError
from edgewise.request.base import Schema, validate
from edgewise.request.queries import QUERIES, InferConfig
from edgewise.request.traits import Kind
from edgewise.text import parse_json

TOKEN_VARIABLE = "EDGEWISE_SERVE_TOKEN"
LARGEST_BODY = 8 * 2**20
OPEN_PATHS = ("/health", "/ready")
"""Probes cannot carry a token."""


class HttpError(UserError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Body(Schema):
    model_id: str | None = Field(None, description="A served id or NAME@ALIAS. Optional when only one model fits.")
    query: Any = None
    infer_config: Any = None


async def respond(request: Request, handle: Callable[[Request], Awaitable[dict[str, Any]]]) -> Response:
    try:
        _authorize(request)
        content, status = await handle(request), 200
    except UserError as error:
        content, status = {"success": False, "error": str(error)}, error.status
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(json.dumps(content, separators=(",", ":")), status, headers, "application/json")


def _authorize(request: Request) -> None:
    if (token := os.environ.get(TOKEN_VARIABLE)) and request.url.path not in OPEN_PATHS:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), token.encode()):
            raise HttpError(401, "Send the server's token in the header 'Authorization: Bearer TOKEN'.")


async def read_body(request: Request) -> Body:
    if request.method != "POST":
        raise HttpError(405, f"{request.url.path} takes a POST with a JSON body.")
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_BODY:
            raise HttpError(413, f"The body is over {LARGEST_BODY // 2**20} MiB. Send the items in several requests.")
    return validate(Body, parse_json(bytes(content) or b"{}", "The body"))


def openapi_document() -> dict[str, Any]:
    queries: dict[Kind, Any] = QUERIES
    bodies = {
        kind: create_model(
            f"{kind.title()}Body", __base__=Body, query=(query | None, None), infer_config=(InferConfig | None, None)
        )
        for kind, query in queries.items()
    }
    references, schemas = models_json_schema(
        [(body, "validation") for body in bodies.values()], ref_template="#/components/schemas/{model}"
    )
    meanings = {200: "The reply", 400: "A bad request", 401: "No valid token", 404: "No such model", 413: "Too large"}
    paths = {
        f"/v1/{kind}": {
            "post": {
                "summary": f"Query a {kind} model",
                "requestBody": {"content": {"application/json": {"schema": references[body, "validation"]}}},
                "responses": {str(status): {"description": meaning} for status, meaning in meanings.items()},
            }
        }
        for kind, body in bodies.items()
    }
    info = {"title": "Edgewise", "version": __version__}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas["$defs"]}}
