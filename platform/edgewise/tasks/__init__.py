"""The table of tasks and pretraining methods. Each has its name and traits in `request.traits`."""

from edgewise.request.schema import Request
from edgewise.tasks.contract import Task
from edgewise.tasks.graph import GraphTask
from edgewise.tasks.link import LinkTask
from edgewise.tasks.node import NodeTask
from edgewise.tasks.node2vec import Node2VecTask

TASKS: dict[str, Task] = {
    "node_classification": NodeTask(),
    "node_regression": NodeTask(),
    "link_prediction": LinkTask(),
    "graph_classification": GraphTask(),
    "graph_regression": GraphTask(),
    "node2vec": Node2VecTask(),
}


def task_for(request: Request) -> Task:
    return TASKS[request.objective]
