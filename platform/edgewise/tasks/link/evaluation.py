"""Scoring held-out links, alike during training and afterwards."""

import numpy as np
import torch

from edgewise.data.adjacency import Adjacency
from edgewise.data.dataset import Dataset, Part
from edgewise.data.graph_store import GraphStore
from edgewise.data.link_splits import in_training_graph, positives
from edgewise.data.splits import Split
from edgewise.models.decoders import Ends, LinkNetwork
from edgewise.tasks.link.pairs import pair_input
from edgewise.tasks.metrics import Evaluation, average_ranks, binary_loss, ranking_metrics

PAIRS_AT_ONCE = 2**17


def score_pairs(network: LinkNetwork, store: GraphStore, ends: Ends, pairs: np.ndarray) -> np.ndarray:
    """Logits, from the vectors of the whole graph in `store`."""
    chunks = np.split(pairs, range(PAIRS_AT_ONCE, pairs.shape[1], PAIRS_AT_ONCE), axis=1)
    return (
        torch.cat([network.decoder(ends, pair_input(network, store, chunk, None)[1]) for chunk in chunks]).cpu().numpy()
    )


def metric_names(ks: tuple[int, ...], is_bipartite: bool) -> list[str]:
    return [
        "auc",
        "ap",
        "loss",
        "mrr",
        *(f"{name}_at_{k}" for name in ("hits", "recall")[: 1 + is_bipartite] for k in ks),
    ]


class HeldOutLinks:
    """One part's edges, followed by its negatives.

    Its outputs are [pairs, 2]: the logit and, for an edge of a bipartite graph, its rank among all unlinked targets.
    """

    def __init__(self, dataset: Dataset, split: Split, part: Part, negatives: str, ks: tuple[int, ...]) -> None:
        edges = positives(dataset, split, part)
        self.pairs = np.hstack([edges, split.negatives.get(negatives, edges[:, :0])])
        self.labels, self.ks = np.arange(self.pairs.shape[1]) < edges.shape[1], ks
        self.ranks_by_source = split.method == "stored" and dataset.metric == "mrr"
        self.first_target, self.linked = dataset.first_target, None
        if dataset.is_bipartite:
            trained = in_training_graph(split)
            earlier = np.r_[trained, split.rows(Part.VAL)] if part == Part.TEST else trained
            earlier = earlier[:0] if part == Part.TRAIN else earlier
            self.linked = Adjacency.outgoing(dataset.with_edges(dataset.edges.take(earlier)))
            self.is_known = np.isin(edges[0], dataset.endpoints[0, trained])

    def outputs(self, network: LinkNetwork, store: GraphStore, ends: Ends, rows: np.ndarray) -> np.ndarray:
        ranks, is_edge = np.zeros(len(rows), np.float32), self.labels[rows]
        if self.linked is not None:
            ranks[is_edge] = self._catalogue_ranks(network, ends, self.pairs[:, rows[is_edge]], self.linked)
        return np.column_stack([score_pairs(network, store, ends, self.pairs[:, rows]), ranks])

    def _catalogue_ranks(self, network: LinkNetwork, ends: Ends, edges: np.ndarray, linked: Adjacency) -> np.ndarray:
        """`edges` are sorted by source."""
        sources, starts = np.unique(edges[0], return_index=True)
        bounds, ranks, first = np.append(starts, edges.shape[1]), np.empty(edges.shape[1]), self.first_target
        step = max(1, PAIRS_AT_ONCE // (len(ends.targets) - first))
        for start in range(0, len(sources), step):
            block = network.decoder.against_all(ends, sources[start : start + step], first).cpu().numpy()
            for place, scores in enumerate(block, start):
                own = slice(bounds[place], bounds[place + 1])
                wanted = scores[edges[1, own] - first, None]
                scores[linked.row(sources[place]) - first] = -np.inf
                ties = (scores == wanted).sum(axis=1) - (scores[edges[1, own] - first] == wanted[:, 0])
                ranks[own] = 1 + (scores > wanted).sum(axis=1) + ties / 2
        return ranks

    def evaluation(self, outputs: np.ndarray) -> Evaluation:
        logits, labels = outputs[:, 0], self.labels
        ranks = average_ranks(logits, labels, self.pairs[0] if self.ranks_by_source else None)
        metrics = ranking_metrics(logits, labels) | {
            "loss": binary_loss(logits, labels),
            "mrr": float((1 / ranks).mean()),
        }
        metrics |= {f"hits_at_{k}": float((ranks <= k).mean()) for k in self.ks}
        rivals = f"the {(~labels).sum():,} fixed negatives"
        candidates = {"auc, ap": rivals, "mrr, hits": "each source's own negatives" if self.ranks_by_source else rivals}
        details = {"positives": int(labels.sum()), "negatives": int((~labels).sum()), "candidates": candidates}
        if self.linked is not None:
            candidates["recall"] = (
                f"all {self.linked.node_count - self.first_target:,} targets, less those already linked"
            )
            for name, suffix, edges in (("known", "", self.is_known), ("cold", "_cold", ~self.is_known)):
                _, owners, counts = np.unique(self.pairs[0, labels][edges], return_inverse=True, return_counts=True)
                details[f"{name}_sources"] = len(counts)
                for k in self.ks if len(counts) else ():
                    found = np.bincount(owners, outputs[labels, 1][edges] <= k)
                    metrics[f"recall_at_{k}{suffix}"] = float((found / counts).mean())
        return Evaluation(metrics, details)
