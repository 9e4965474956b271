"""The table of tasks and pretraining methods. Each has its name and traits in `request.traits`."""

from edgewise.request.schema import Request
from edgewise.tasks.contract import SupervisedTask, Task
from edgewise.tasks.graph import GraphTask
from edgewise.tasks.link.task import LinkTask
from edgewise.tasks.node import NodeTask
from edgewise.tasks.pretrain.dgi import DgiTask
from edgewise.tasks.pretrain.edge_autoencoders import AutoencoderTask, MaskGaeTask
from edgewise.tasks.pretrain.grace import GraceTask
from edgewise.tasks.pretrain.graphmae import GraphMaeTask
from edgewise.tasks.pretrain.node2vec import Node2VecTask
from edgewise.tasks.pretrain.random_walk import RandomWalkTask

TASKS: dict[str, Task] = {
    "node_classification": NodeTask(),
    "node_regression": NodeTask(),
    "link_prediction": LinkTask(),
    "graph_classification": GraphTask(),
    "graph_regression": GraphTask(),
    "node2vec": Node2VecTask(),
    "edge_reconstruction": AutoencoderTask(),
    "random_walk": RandomWalkTask(),
    "contrastive_learning": GraceTask(),
    "graph_contrastive_learning": DgiTask(),
    "mask_autoencoding": GraphMaeTask(),
    "graph_mask_autoencoding": MaskGaeTask(),
}


def task_for(request: Request) -> Task:
    return TASKS[request.objective]


def supervised_task(request: Request) -> SupervisedTask:
    task = task_for(request)
    assert isinstance(task, SupervisedTask)
    return task
