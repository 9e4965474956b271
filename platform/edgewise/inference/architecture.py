"""A diagram of a saved model, drawn from its manifest and the tensors that it really holds."""

from dataclasses import asdict, dataclass
from typing import Any

from edgewise.tasks.contract import TrainedModel


@dataclass(frozen=True)
class Stage:
    name: str
    detail: str
    parameters: int


def architecture(model: TrainedModel) -> dict[str, Any]:
    """The stages in order, and the same as text and as a Mermaid flowchart."""
    stages = _stages(model)
    return {"stages": [asdict(stage) for stage in stages], "text": _text(stages), "mermaid": _mermaid(stages)}


def _stages(model: TrainedModel) -> list[Stage]:
    blueprint, weights = model.blueprint, model.weights
    request, config = blueprint.request, blueprint.request.algo_config
    if blueprint.baseline:
        return [Stage(blueprint.baseline, "no network", 0)]
    if blueprint.members:
        parts = (
            f"{share:.0%} {member.name}"
            + f", {member.request.algo_config.num_layers} layers of {member.request.algo_config.hidden_dim}"
            * (not member.baseline)
            for member, share in zip(blueprint.members, blueprint.shares, strict=True)
        )
        size = sum(own.parameters for member in model.members for own in _stages(member))
        return [
            Stage("Members, side by side", "\n".join(parts), size),
            Stage("Blend", "weighted sum of calibrated outputs", 0),
        ]

    def stage(name: str, detail: str, *prefixes: str) -> list[Stage]:
        """Nothing, if the model holds no tensor under these prefixes."""
        tensors = {key: tensor for key, tensor in weights.items() if key.startswith(prefixes)}
        size = sum(
            tensor.numel() for key, tensor in tensors.items() if "running_" not in key and "num_batches" not in key
        )
        return [Stage(name, detail, size)] if tensors else []

    if blueprint.preprocessing is None:
        return stage("Node vectors", f"{blueprint.node_count:,} nodes, {config.output_dim} wide", "vectors")
    shape, hidden = blueprint.preprocessing.shape, config.hidden_dim
    outputs = blueprint.targets.width if blueprint.targets else 1
    final_width = config.output_dim if config.head == "linear" else outputs
    edges = f", {shape.edge_width} for each edge" if shape.edge_width else ""
    stages = [Stage("Features", f"{shape.node_width:,} for each node{edges}", 0)]
    stages += (projection := stage("Projection", f"{shape.node_width:,} → {hidden}", "encoder.projection."))
    stages += stage(
        "Node vectors", f"{blueprint.node_count:,} nodes, {config.node_embedding_dim} wide", "encoder.learned."
    )
    width, jumps = hidden if projection else shape.node_width, config.jumping_knowledge != "none"
    options = [
        f"{name} {getattr(config, name)}"
        for name in request.backbone_options
        if name.startswith(("gat", "app", "sage"))
    ]
    for place in range(config.num_layers):
        is_last = place == config.num_layers - 1
        out_width = final_width if is_last and not jumps else hidden
        steps = [f"{width:,} → {out_width}", *(options if is_last or request.backbone != "APPNP" else [])]
        if is_last and config.head == "none" and not jumps:
            steps = [step for step in steps if not step.startswith("gat_heads")]
        steps += [f"{config.norm_type} {config.norm_pos}"] * (f"encoder.norms.{place}.weight" in weights)
        steps += [config.activation] * (not is_last or jumps or config.final_activation)
        steps += [f"dropout {config.dropout:g}"] * (not is_last and config.dropout > 0)
        steps += ["residual"] * (config.use_residual_connection and width == out_width)
        parts = (f"encoder.{part}.{place}." for part in ("layers", "norms", "activations"))
        stages += stage(f"{request.backbone} layer {place + 1}", ", ".join(steps), *parts)
        stages += stage("Virtual node", f"{hidden} wide", f"encoder.virtual_nodes.{place}.")
        width = out_width
    stages += stage("Jumping knowledge", f"{config.jumping_knowledge} → {final_width}", "encoder.jump.")
    if "readout" in request.traits.options:
        stages += stage("Readout", config.readout, "readout.") or [Stage("Readout", config.readout, 0)]
    stages += stage("Graph features", f"{shape.graph_width:,} for each graph", "context.")
    stages += stage("Head", f"{config.output_dim} → {outputs}", "head.")
    return stages + stage("Decoder", config.decoder + ", directed" * blueprint.directed, "decoder.", "as_source.")


def _lines(stage: Stage) -> list[str]:
    return [
        stage.name + (f"  ({stage.parameters:,} parameters)" if stage.parameters else ""),
        *stage.detail.splitlines(),
    ]


def _text(stages: list[Stage]) -> str:
    width = max(len(line) for stage in stages for line in _lines(stage)) + 2
    boxes = (
        "\n".join([f"┌{'─' * width}┐", *(f"│{line:^{width}}│" for line in _lines(stage)), f"└{'─' * width}┘"])
        for stage in stages
    )
    return f"\n{'▼':>{width // 2 + 2}}\n".join(boxes)


def _mermaid(stages: list[Stage]) -> str:
    nodes = (f's{index}["{"<br>".join(_lines(stage))}"]' for index, stage in enumerate(stages))
    return "flowchart TD\n  " + " --> ".join(nodes)
