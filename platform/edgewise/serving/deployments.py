"""The Serve applications. A Serve config file names `model_app` and `directory_app` as its import paths."""

import asyncio
from typing import TYPE_CHECKING, Any

import ray
from ray import serve
from ray.serve._private import replica
from ray.serve.exceptions import RayServeException
from starlette.requests import Request
from starlette.responses import Response

from edgewise.errors import NotFoundError, UserError, listing
from edgewise.request.base import Schema
from edgewise.request.queries import QUERIES
from edgewise.request.traits import Kind
from edgewise.serving.protocol import Body, HttpError, openapi_document, read_body, respond
from edgewise.workspace import Workspace

if TYPE_CHECKING:
    from edgewise.inference.predictor import Predictor

_LIMITS: dict[str, Any] = {"max_ongoing_requests": 32, "max_queued_requests": 1024}


class ServedModel(Schema):
    reference: str
    """What the replica opens: a model id, NAME@ALIAS, an MLflow URI or a folder."""
    names: list[str] = []
    """What a request may call it, beside its id."""


class ModelAppArguments(Schema):
    kind: Kind
    models: list[ServedModel]
    workspace: str | None = None
    threads: int = 1
    allow_code: bool = False


class DirectoryArguments(Schema):
    kinds: list[Kind]


def _bind_to_node_address() -> None:
    """A replica opens a gRPC port on every interface, and Ray has no setting for it."""
    bind, host = replica.add_port_to_grpc_server, ray.util.get_node_ip_address()
    replica.add_port_to_grpc_server = lambda server, address: bind(
        server, address.replace("[::]", f"[{host}]" if ":" in host else host)
    )


class ModelServer:
    """Answers for all served models of one kind."""

    def __init__(self, arguments: ModelAppArguments) -> None:
        import torch

        from edgewise.tracking.locating import locate

        _bind_to_node_address()
        torch.set_num_threads(arguments.threads)
        self.kind, self.by_name = arguments.kind, dict[str, "Predictor"]()
        for served in arguments.models:
            predictor = locate(served.reference, Workspace.open(arguments.workspace)).predictor(
                allow_code=arguments.allow_code
            )
            if predictor.kind != self.kind:
                raise UserError(f"{served.reference} is a {predictor.kind} model, so /v1/{self.kind} cannot serve it.")
            predictor = self.by_name.setdefault(predictor.model_id, predictor)
            predictor.answerer.warm_up()
            self.by_name |= dict.fromkeys(served.names, predictor)
        self.predictors = list(dict.fromkeys(self.by_name.values()))

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "model_id": predictor.model_id,
                "names": [
                    name for name, named in self.by_name.items() if named is predictor and name != predictor.model_id
                ],
                "task": predictor.request.task,
                "route": f"/v1/{self.kind}",
                **predictor.identity.model_dump(exclude={"name"}),
            }
            for predictor in self.predictors
        ]

    async def __call__(self, request: Request) -> Response:
        return await respond(request, self._answer)

    async def _answer(self, request: Request) -> dict[str, Any]:
        if request.url.path.rstrip("/") != f"/v1/{self.kind}":
            raise NotFoundError("There is no such route. See /openapi.json.")
        body = await read_body(request)
        # In a thread, so that one heavy query does not hold up the others or Serve's health checks.
        return await asyncio.to_thread(self._choose(body).infer, body.query, body.infer_config)

    def _choose(self, body: Body) -> "Predictor":
        if body.model_id is None:
            if len(self.predictors) > 1:
                raise UserError(
                    f"Several {self.kind} models are served. Set model_id to one of {listing(self.by_name)}."
                )
            return self.predictors[0]
        if (predictor := self.by_name.get(body.model_id.removeprefix("models:/"))) is None:
            raise NotFoundError(
                f"No {self.kind} model {body.model_id!r:.80} is served. There are {listing(self.by_name)}."
            )
        return predictor


class Directory:
    """Health, readiness and descriptions, and the answer on a route whose kind has no model."""

    def __init__(self, arguments: DirectoryArguments) -> None:
        _bind_to_node_address()
        self.kinds, self.document = arguments.kinds, openapi_document()

    async def __call__(self, request: Request) -> Response:
        return await respond(request, self._answer)

    async def _answer(self, request: Request) -> dict[str, Any]:
        path = request.url.path.rstrip("/")
        if path == "/health":
            return {"status": "ok"}
        if path == "/openapi.json":
            return self.document
        if path == "/ready":
            return {"status": "ready", "models": len(await self._models())}
        if path == "/v1/models":
            return {"models": await self._models()}
        if (kind := path.removeprefix("/v1/")) in self.kinds:
            raise HttpError(503, f"The {kind} models are still loading.")
        raise NotFoundError(
            f"No {kind} model is served." if kind in QUERIES else "There is no such route. See /openapi.json."
        )

    async def _models(self) -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(5):
                handles = [await asyncio.to_thread(serve.get_app_handle, kind) for kind in self.kinds]
                return [model for handle in handles for model in await handle.describe.remote()]
        except (RayServeException, ray.exceptions.RayError, TimeoutError):
            raise HttpError(503, "The models are still loading.") from None


def model_app(arguments: dict[str, Any]) -> serve.Application:
    """Its application must be named after its kind, and routed at `/v1/KIND`."""
    parsed = ModelAppArguments.model_validate(arguments)
    deployment = serve.deployment(ModelServer, name=parsed.kind, ray_actor_options={"num_cpus": 0}, **_LIMITS)
    return deployment.bind(parsed)


def directory_app(arguments: dict[str, Any]) -> serve.Application:
    deployment = serve.deployment(Directory, name="directory", ray_actor_options={"num_cpus": 0}, **_LIMITS)
    return deployment.bind(DirectoryArguments.model_validate(arguments))
