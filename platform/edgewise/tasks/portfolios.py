"""The networks that `model: auto` tries, the likeliest first. They depend on properties of the data, never its name."""

import random
from typing import Any

from edgewise.request.parsing import Settings
from edgewise.request.schema import AlgoConfig
from edgewise.tasks.contract import Assignment


def _recipe(model: str, **options: Any) -> Settings:
    sections = {
        key: "algo_config" if key in AlgoConfig.model_fields and key != "batch_size" else "train_config"
        for key in options
    }
    return {"model": model} | {f"{sections[key]}.{key}": value for key, value in options.items()}


def portfolio(assignment: Assignment) -> list[Settings]:
    return {"node": _for_nodes, "link": _for_links, "graph": _for_graphs}[assignment.request.traits.kind](assignment)


def _for_nodes(assignment: Assignment) -> list[Settings]:
    return [{}, _recipe("SAGE"), _recipe("MLP")]


def _for_links(assignment: Assignment) -> list[Settings]:
    return [{}, _recipe("GCN", decoder="common_neighbors")]


def _for_graphs(assignment: Assignment) -> list[Settings]:
    return [{}, _recipe("GINE", readout="sum")]


def variation(resolved: Settings, rng: random.Random) -> Settings:
    """Two of a recipe's options, moved a step."""
    lr, decay = (resolved[f"train_config.{key}"] for key in ("lr", "weight_decay"))
    width, layers, dropout = (resolved[f"algo_config.{key}"] for key in ("hidden_dim", "num_layers", "dropout"))
    steps = {
        "train_config.lr": [lr / 2, lr * 2],
        "train_config.weight_decay": [decay / 2, decay * 2] if decay else [1e-5, 1e-4],
        "algo_config.hidden_dim": [max(16, width // 2), min(512, width * 2)],
        "algo_config.num_layers": [max(1, layers - 1 - layers // 6), layers + 1 + layers // 6],
        "algo_config.dropout": [round(max(0, dropout - 0.15), 2), round(min(0.85, dropout + 0.15), 2)],
    }
    return {key: rng.choice(steps[key]) for key in rng.sample(sorted(steps), 2)}
