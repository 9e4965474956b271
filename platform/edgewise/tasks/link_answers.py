"""Link prediction: scoring pairs, suggesting links, and evaluation."""

from functools import cached_property

import numpy as np
from torch import Tensor

from edgewise.data.adjacency import Adjacency
from edgewise.data.dataset import Dataset, Part
from edgewise.data.link_splits import labelled_pairs, training_graph
from edgewise.data.splits import PARTS
from edgewise.kernels.keyed_random import draws, random_key
from edgewise.kernels.sampling import has_entries
from edgewise.kernels.walks import random_walks
from edgewise.models.heads import LinkNetwork
from edgewise.request.queries import InferConfig, LinkQuery
from edgewise.tasks.answering import NodeIndex, best_first, require_split, rows_or_errors, unknown_node
from edgewise.tasks.contract import Answer, Answerer, Blueprint, Row
from edgewise.tasks.metrics import Evaluation, binary_loss, ranking_metrics, sigmoid
from edgewise.tasks.networks import build_encoder, open_store, restore

LINK_METRICS = ("auc", "ap", "loss")


def build_network(blueprint: Blueprint) -> LinkNetwork:
    return LinkNetwork(build_encoder(blueprint), blueprint.directed)


def link_metrics(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    return ranking_metrics(logits, labels) | {"loss": binary_loss(logits, labels)}


class LinkAnswerer(Answerer):
    """Answers from all known edges, and evaluates on the training graph, where held-out edges are absent."""

    @cached_property
    def _network(self) -> LinkNetwork:
        return restore(build_network(self.model.blueprint), self.model, self.dataset, self.device)

    @cached_property
    def _index(self) -> NodeIndex:
        return NodeIndex(self.dataset.node_names)

    @cached_property
    def _linked(self) -> Adjacency:
        return Adjacency.outgoing(self.dataset)

    @cached_property
    def _vectors(self) -> Tensor:
        return self._encode(self.dataset)

    @cached_property
    def _training_vectors(self) -> Tensor:
        return self._encode(training_graph(self.dataset, require_split(self.split)))

    def _encode(self, dataset: Dataset) -> Tensor:
        return self._network.encoder(open_store(self.model.blueprint, dataset, self.device).whole)

    def _logits(self, pairs: np.ndarray, vectors: Tensor | None = None) -> np.ndarray:
        return self._network.decode(self._vectors if vectors is None else vectors, pairs).cpu().numpy()

    def _exists(self, pairs: np.ndarray) -> np.ndarray:
        return has_entries(self._linked.offsets, self._linked.neighbours, *np.ascontiguousarray(pairs))

    def _threshold(self, config: InferConfig) -> float:
        assert self.model.blueprint.threshold is not None
        return self.model.blueprint.threshold if config.threshold is None else config.threshold

    def warm_up(self) -> None:
        self.answer(LinkQuery(source_node=self._index.names(np.arange(1))[0]), InferConfig()).rows(slice(None))

    def evaluate(self, part: Part) -> Evaluation | None:
        return self._answer_split(part.name.lower(), InferConfig()).evaluation

    def answer(self, query: LinkQuery, config: InferConfig) -> Answer:
        if query.edges is not None:
            return self._answer_named(query.edges, config)
        if query.split is not None:
            return self._answer_split(query.split, config)
        if query.source_node is None:
            pairs = self._promising_pairs(config.max_candidate_pairs)
            return self._answer_best(pairs, config.limit or query.topk, config, config.include_existing, [])
        (source,) = self._index.find([query.source_node])
        if source < 0:
            problem = {"source": query.source_node, "error": unknown_node(query.source_node)}
            return Answer(1, [problem].__getitem__)
        if query.candidate_nodes is None:
            targets, problems = np.delete(np.arange(self.dataset.node_count), source), []
        else:
            names = list(dict.fromkeys(query.candidate_nodes))
            targets = self._index.find(names)
            unknown = (names[position] for position in np.flatnonzero(targets < 0))
            problems = [{"source": query.source_node, "target": name, "error": unknown_node(name)} for name in unknown]
            targets = targets[targets >= 0]
        keeps_existing = config.include_existing or query.candidate_nodes is not None
        pairs = np.stack([np.full_like(targets, source), targets])
        return self._answer_best(pairs, query.topk, config, keeps_existing, problems)

    def _answer_named(self, edges: list[tuple[str, str]], config: InferConfig) -> Answer:
        def rows(page: slice) -> list[Row]:
            asked = edges[page]
            pairs = self._index.find([name for edge in asked for name in edge]).reshape(-1, 2).T
            known = (pairs[0] >= 0) & (pairs[1] >= 0)
            answers = self._rows(pairs[:, known], self._logits(pairs[:, known]), config)
            identities = [{"source": source, "target": target} for source, target in asked]
            return rows_or_errors(identities, known, answers, lambda at: unknown_node(asked[at][pairs[:, at].argmin()]))

        return Answer(len(edges), rows)

    def _answer_split(self, name: str, config: InferConfig) -> Answer:
        pairs, labels = labelled_pairs(self.dataset, require_split(self.split), PARTS[name], name)
        logits, evaluation = self._logits(pairs, self._training_vectors), None
        if labels.any() and not labels.all():
            accuracy = float(((sigmoid(logits) >= self._threshold(config)) == labels).mean())
            counts = {"positives": int(labels.sum()), "negatives": int((~labels).sum())}
            evaluation = Evaluation(link_metrics(logits, labels) | {"acc": accuracy}, counts)
        return Answer(len(labels), lambda page: self._rows(pairs[:, page], logits[page], config), evaluation)

    def _answer_best(
        self, pairs: np.ndarray, count: int, config: InferConfig, keeps_existing: bool, problems: list[Row]
    ) -> Answer:
        if not keeps_existing:
            pairs = pairs[:, ~self._exists(pairs)]
        logits = self._logits(pairs)
        best = best_first(logits, count)
        rows = self._rows(pairs[:, best], logits[best], config) + problems
        return Answer(len(rows), rows.__getitem__, extra={"candidate_count": len(logits)})

    def _promising_pairs(self, limit: int) -> np.ndarray:
        """All pairs if they are few. Otherwise the ends of short walks, since most new links close a triangle."""
        count = self.dataset.node_count
        if count * (count - 1) <= limit * (1 if self.dataset.edges.directed else 2):
            pairs = np.indices((count, count)).reshape(2, -1)
        else:
            key, walk_ids = random_key("candidates"), np.arange(limit)
            walk_ids = walk_ids * count + (draws(key, walk_ids) % np.uint64(count)).astype(np.int64)
            walks = random_walks(self._linked.offsets, self._linked.neighbours, np.empty(0), walk_ids, 3, 1.0, 1.0, key)
            # A walk that ended early or came home offers a random partner instead.
            is_stuck = (walks[:, 2] < 0) | (walks[:, 2] == walks[:, 0])
            strangers = (draws(key + 1, walk_ids) % np.uint64(count)).astype(np.int64)
            pairs = np.stack([walks[:, 0], np.where(is_stuck, strangers, walks[:, 2])])
        if not self.dataset.edges.directed:
            pairs = np.sort(pairs, axis=0)
        pairs = pairs[:, pairs[0] != pairs[1]]
        return np.stack(np.divmod(np.unique(pairs[0] * count + pairs[1]), count))

    def _rows(self, pairs: np.ndarray, logits: np.ndarray, config: InferConfig) -> list[Row]:
        chances = sigmoid(logits)
        columns = {
            "source": self._index.names(pairs[0]),
            "target": self._index.names(pairs[1]),
            "score": logits.tolist(),
            "prob": chances.tolist(),
            "pred": (chances >= self._threshold(config)).astype(int).tolist(),
            "exists_in_graph": self._exists(pairs).tolist(),
        }
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
