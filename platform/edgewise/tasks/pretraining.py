"""What all pretraining methods share: the graph they may see, and answers about their vectors."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from edgewise.data.dataset import Dataset, Part
from edgewise.data.item_keys import pair_keys
from edgewise.data.link_splits import split_links, training_graph, visible_nodes
from edgewise.data.node_vectors import NodeVectors
from edgewise.data.splits import Split
from edgewise.request.queries import EmbeddingQuery, InferConfig
from edgewise.request.schema import Request
from edgewise.tasks.answering import NodeIndex, best_first, rows_or_errors, unknown_node
from edgewise.tasks.contract import Answer, Answerer, Row, Task
from edgewise.tasks.networks import require_single_graph

DEFAULT_LIMIT = 200


class PretrainingTask(Task):
    def split(self, dataset: Dataset, request: Request) -> Split:
        require_single_graph(dataset, request)
        if request.train_config.holdout_for:
            return split_links(dataset, request.train_config.split)
        return Split(np.full(dataset.edges.count, Part.TRAIN, np.int8), "none")

    def hide_test(self, dataset: Dataset, split: Split) -> tuple[Dataset, Split]:
        graph = training_graph(dataset, split)
        if split.negatives:
            graph = graph.keep_nodes(visible_nodes(dataset, split.parts))
        return graph.without("label:", "part:"), Split(split.parts[split.parts == Part.TRAIN], split.method)

    def item_keys(self, dataset: Dataset, split: Split) -> dict[Part, np.ndarray]:
        keys = pair_keys(dataset)
        return {Part.TRAIN: keys[split.parts == Part.TRAIN], Part.VAL: keys[:0], Part.TEST: keys[:0]}


class EmbeddingAnswerer(Answerer):
    rows_key = "embeddings"

    @abstractmethod
    def node_vectors(self) -> NodeVectors: ...

    @cached_property
    def _known(self) -> NodeVectors:
        return self.node_vectors()

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self._known.names)

    @cached_property
    def _lengths(self) -> np.ndarray:
        return np.maximum(np.linalg.norm(self._known.vectors, axis=1), 1e-12)

    def warm_up(self) -> None:
        self.answer(EmbeddingQuery(similar_to=self._index.names(np.arange(1))[0]), InferConfig())

    def answer(self, query: EmbeddingQuery, config: InferConfig) -> Answer:
        vectors = self._known.vectors
        extra = {"embedding_dim": vectors.shape[1], "node_count": len(vectors)}
        similarities = None
        if query.similar_to is None:
            names = query.nodes
            if names is None:
                names = self._index.names(np.arange(min(config.limit or DEFAULT_LIMIT, len(vectors))))
        elif (origin := self._index.find([query.similar_to])[0]) < 0:
            names = [query.similar_to]
        else:
            similarities = vectors @ vectors[origin] / (self._lengths * self._lengths[origin])
            similarities[origin] = -np.inf
            names = self._index.names(best_first(similarities, min(query.topk, len(vectors) - 1)))

        def rows(page: slice) -> list[Row]:
            asked, nodes = names[page], self._index.find(names[page])
            answers = [
                ({} if similarities is None else {"similarity": float(similarities[node])})
                | {"embedding": vectors[node].tolist()}
                for node in nodes[nodes >= 0]
            ]
            return rows_or_errors(
                [{"node": name} for name in asked], nodes >= 0, answers, lambda at: unknown_node(asked[at])
            )

        return Answer(len(names), rows, extra=extra)
