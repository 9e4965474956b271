"""Each option changes what is learned. One that could not is refused, which test_requests covers."""

import pytest
import torch

import edgewise
from edgewise import UserError
from edgewise.request.schema import AlgoConfig
from edgewise.tasks import task_for
from edgewise.workflows.models import describe
from edgewise.workspace import Workspace
from tests.helpers import CPU, fitted, prepared, saved

NODE, LINK, GRAPH = "node_classification", "link_prediction", "graph_classification"
ALGO_CHANGES = [
    (NODE, None, {"hidden_dim": 8, "embedding_dim": 4, "node_embedding_dim": 4, "num_layers": 3, "dropout": 0.1}),
    (NODE, None, {"input_dropout": 0.3, "activation": "gelu", "final_activation": True, "use_normalization": True}),
    (NODE, None, {"use_residual_connection": True, "jumping_knowledge": "max", "head": "none"}),
    (NODE, None, {"node_dropout": 0.5, "consistency": 1}),
    (NODE, "GAT", {"gat_heads": 4, "attention_dropout": 0.5, "head": "none"}),
    (NODE, "TRANSFORMER", {"gat_heads": 4, "attention_dropout": 0.5}),
    (NODE, "APPNP", {"appnp_k": 2, "appnp_alpha": 0.5}),
    (NODE, "SAGE", {"sage_aggregator": "pool"}),
    (LINK, None, {"decoder": "common_neighbors", "edge_mask": 0}),
    (GRAPH, None, {"readout": "attention", "virtual_node": True, "use_edge_features": False}),
    (GRAPH, None, {"norm_type": "rms_norm", "norm_pos": "pre"}),
    *[
        (
            method,
            None,
            {"walk_length": 12, "context_size": 2, "walks_per_node": 3, "num_negative_samples": 4, "p": 4, "q": 4},
        )
        for method in ("node2vec", "random_walk")
    ],
    ("contrastive_learning", None, {"edge_mask": 0.1, "feature_mask": 0.1, "temperature": 1, "contrast_size": 8}),
    ("graph_contrastive_learning", None, {"contrast_size": 8, "dropout": 0.5}),
    ("node2vec", None, {"batch_size": 7}),
    ("mask_autoencoding", None, {"feature_mask": 0.2}),
    ("graph_mask_autoencoding", None, {"edge_mask": 0.2}),
]
TRAIN_CHANGES = {
    "lr": 0.1,
    "weight_decay": 0.1,
    "seed": 1,
    "batch_size": 16,
    "fanout": 1,
    "class_weight": "balanced",
    "scheduler": "cosine",
    "grad_clip": 1e-6,
    "weight_averaging": 2,
}
CHANGES = [(task, model, "algo_config", *change) for task, model, changes in ALGO_CHANGES for change in changes.items()]
CHANGES += [(NODE, None, "train_config", *change) for change in TRAIN_CHANGES.items()]


@pytest.mark.parametrize(("task", "model", "section", "key", "value"), CHANGES)
def test_an_option_changes_the_run(requests, task, model, section, key, value):
    request = requests[task] | {"model": model, "train_config": {"epochs": 5 if key == "weight_averaging" else 3}}
    assert fitted(request).progress.history != fitted(request, **{section: {key: value}}).progress.history


def test_no_option_escapes_that_test():
    # feature_scaling acts on a supplied matrix, and is tested with one. The device is a hint.
    assert AlgoConfig.model_fields.keys() - {key for *_, key, _ in CHANGES} == {"feature_scaling", "device"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model": "GAT", "algo_config": {"gat_heads": 3}}, "must divide"),
        ({"train_config": {"class_weight": [1, 2]}}, "2 weights for 3 classes"),
        ({"train_config": {"metric": "auc"}}, "no 'auc'"),
        ({"algo_config": {"feature_scaling": "row"}}, "supplied matrix"),
        ({"algo_config": {"num_layers": 1, "activation": "gelu"}}, "no effect on one layer"),
        ({"data": {"feature_columns": "group"}}, "an id, a label, the split"),
        ({"model": "torch_geometric.nn:GINConv", "allow_code": True}, "must work as"),
        (
            {"model": "torch_geometric.nn:GCNConv", "allow_code": True, "train_config": {"batch_size": 8}},
            "looks beyond",
        ),
        ({"graph_version": 99}, "graph_version is 99"),
        ({"model": "torch_geometric.nn:GraphConv"}, "--allow-code"),
        ({"model": "no_such_module:Layer", "allow_code": True}, "Cannot import"),
        ({"model": "json:loads", "allow_code": True}, "not a PyG layer"),
    ],
)
def test_an_impossible_combination_is_refused(requests, overrides, message):
    with pytest.raises(UserError, match=message):
        edgewise.train(requests[NODE], progress=False, **overrides)


def test_a_model_with_a_users_layer_opens_only_when_code_is_allowed(requests):
    options = {"model": "torch_geometric.nn:GATv2Conv", "train_config": {"epochs": 1}, "progress": False}
    result = edgewise.train(requests[GRAPH], allow_code=True, **options)
    assert (
        result["uses_edge_features"]
        and "GATv2Conv" in describe(result["model_id"], Workspace.open())["architecture"]["text"]
    )
    with pytest.raises(UserError, match="--allow-code"):
        edgewise.load_model(result["model_id"])
    with pytest.raises(UserError, match="--allow-code"):
        edgewise.train(requests[GRAPH], init_from=result["model_id"], progress=False)


def test_balanced_class_weights_come_from_training_labels(requests):
    assignment = prepared(requests[GRAPH], train_config={"class_weight": True}).assignment
    objective = task_for(assignment.request).objective(assignment, CPU)
    truth, weights = objective.truth[objective.train_rows], objective.loss_weights[objective.train_rows]
    assert (truth == 0).sum() != (truth == 1).sum()
    assert weights[truth == 0].sum() == pytest.approx(weights[truth == 1].sum())


def test_the_diagram_accounts_for_every_weight(requests, results):
    extras = {
        "virtual_node": True,
        "jumping_knowledge": True,
        "readout": "attention",
        "activation": "prelu",
        "norm_type": "layer_norm",
    }
    rich = edgewise.train(requests[GRAPH], algo_config=extras, train_config={"epochs": 1}, progress=False)
    for result in (results["node"], results["link"], results["embedding"], rich):
        description = describe(result["model_id"], Workspace.open())
        assert description["parameters"] == sum(map(torch.numel, saved(result).trained.weights.values()))
    names = [stage["name"] for stage in description["architecture"]["stages"]]
    assert names[:4] == ["Features", "Projection", "GINE layer 1", "Virtual node"]
    assert names[-3:] == ["Jumping knowledge", "Readout", "Head"]
    assert all(name in description["architecture"][form] for name in names for form in ("text", "mermaid"))
