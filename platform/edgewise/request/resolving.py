"""Fills a request with its task's recipe."""

from typing import Any

from edgewise.request.base import dotted_items, validate
from edgewise.request.parsing import Settings, nest
from edgewise.request.schema import Request
from edgewise.request.scope import idle_keys, require_buildable


def chosen_settings(request: Request) -> Settings:
    """What the user set, and what follows from it."""
    chosen = dict(dotted_items(request.model_dump(exclude_unset=True, exclude_none=True)))
    if chosen.keys() & {"algo_config.norm_type", "algo_config.norm_pos"}:
        chosen["algo_config.use_normalization"] = True
    return chosen


def resolve(request: Request, recipe: Settings) -> Request:
    """What the user set wins over the recipe, and the recipe over the schema's defaults."""
    filled = validate(Request, nest({"model": request.backbone} | recipe | chosen_settings(request)))
    require_buildable(filled)
    return validate(Request, effective_values(filled))


def effective_values(request: Request) -> dict[str, Any]:
    """Every key that acts on this request. Given back as a request, it reproduces the run."""
    values = dict(dotted_items(request.model_dump(mode="json", exclude_none=True)))
    # Stated outright, so that norm_type is dropped below when there is no norm.
    idle = dict(idle_keys(validate(Request, nest(values))))
    return nest({key: value for key, value in values.items() if key not in idle})
