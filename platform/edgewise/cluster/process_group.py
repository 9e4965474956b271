"""An embedded cluster's workers meet through a file, since torch's TCP store binds every interface."""

import uuid
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig


@dataclass
class FileRendezvous(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileBackend


class _FileBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        # A new file for each attempt, so that restarted workers do not meet the dead ones' entries.
        url, size = (Path(backend_config.folder) / uuid.uuid4().hex).as_uri(), len(worker_group)
        options = {"init_method": url, "world_size": size, "timeout": timedelta(seconds=backend_config.timeout_s)}
        joining = [
            worker_group.execute_single_async(rank, _join, backend_config.backend, options | {"rank": rank})
            for rank in range(size)
        ]
        ray.get(joining)


def _join(backend: str, options: dict[str, Any]) -> None:
    dist.init_process_group(backend, **options)
