"""Checks on a team's cluster, where Ray would otherwise wait for ever, or fail at the first checkpoint."""

from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from edgewise.cluster.placement import WorkerShare
from edgewise.cluster.storage import Storage
from edgewise.errors import UserError


def _places(node: dict[str, Any], share: WorkerShare) -> int:
    wanted = {"CPU": share.cpus, "GPU": share.gpus}
    return (
        int(min(node["Resources"].get(name, 0) // amount for name, amount in wanted.items() if amount)) * node["Alive"]
    )


def require_room(workers: int, share: WorkerShare) -> None:
    if (places := sum(_places(node, share) for node in ray.nodes())) < workers:
        raise UserError(
            f"A worker needs {share.cpus:g} CPUs and {share.gpus} GPUs on one node. The cluster's nodes have room for "
            f"{places} such workers, not {workers}. Lower resources.cpus_per_worker or resources.workers."
        )


def require_shared(storage: Storage, share: WorkerShare) -> None:
    """Every node that could get a worker has to see what this one writes."""
    here, marker = ray.get_runtime_context().get_node_id(), storage.mark()
    try:
        others = [node for node in ray.nodes() if node["NodeID"] != here and _places(node, share)]
        look = ray.remote(num_cpus=0)(_problem)
        checks = [
            look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)).remote(marker)
            for node in others
        ]
        for node, problem in zip(others, ray.get(checks), strict=True):
            if problem:
                raise UserError(
                    f"The node at {node['NodeManagerAddress']} cannot see {storage.uri}: {problem}. For checkpoints, "
                    "set resources.storage to an s3:// path or a folder that all nodes share."
                )
    finally:
        marker.remove()


def _problem(marker: Storage) -> str | None:
    return marker.problem()
