"""Unsupervised GraphSAGE (Hamilton et al., 2017): nodes that are near on a walk get similar vectors."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from edgewise.data.walker import Walker
from edgewise.kernels.keyed_random import draws, random_key
from edgewise.tasks.contract import Assignment, Shard, global_batches
from edgewise.tasks.link.pairs import PairBatch, PairObjective
from edgewise.tasks.pretrain.base import EncoderPretraining


class WalkObjective(PairObjective):
    """A batch is made of walks. Each node of one is paired with a later node of its window, and with negatives."""

    def __init__(self, assignment: Assignment, device: torch.device) -> None:
        super().__init__(assignment, device)
        self.walker = Walker(self.graph, self.algo)
        self.noise = self.walker.noise()

    def steps(self, epoch: int, shard: Shard) -> Iterator[Callable[[], PairBatch]]:
        walk_ids = np.arange(self.graph.node_count * self.algo.walks_per_node)
        for step, everyones in enumerate(global_batches(walk_ids, self.config, epoch)):
            yield partial(self._walk_batch, everyones, shard, random_key(self.config.seed, "walks", epoch, step))

    def _walk_batch(self, everyones: np.ndarray, shard: Shard, key: int) -> PairBatch:
        walk_ids, weight = shard.never_empty(everyones)
        walks, negative_count = self.walker.walks(walk_ids, key).astype(np.int64), self.algo.num_negative_samples
        places = np.arange(walks.shape[1] - 1)
        items = walk_ids[:, None] * len(places) + places
        reach = np.minimum(self.algo.context_size - 1, len(places) - places).astype(np.uint64)
        partners = np.take_along_axis(walks, places + 1 + (draws(key + 1, items) % reach).astype(np.int64), axis=1)
        is_whole = partners >= 0
        positives = np.stack([walks[:, :-1][is_whole], partners[is_whole]])
        slots = (items[is_whole][:, None] * negative_count + np.arange(negative_count)).ravel()
        strangers = self.noise[draws(key + 2, slots) % np.uint64(len(self.noise))]
        negatives = np.stack([np.repeat(positives[0], negative_count), strangers])
        return self.batch(
            self.store, positives, negatives, weight / (len(everyones) * len(places) * (1 + negative_count)), key
        )


class RandomWalkTask(EncoderPretraining):
    build_objective = WalkObjective
    settings = {
        "train_config.epochs": 100,
        "train_config.lr": 0.002,
        "algo_config.hidden_dim": 128,
        "algo_config.walk_length": 10,
        "algo_config.context_size": 5,
        "algo_config.walks_per_node": 1,
    }
    batch_size = 256
