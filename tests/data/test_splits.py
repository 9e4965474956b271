import itertools

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgewise import UserError
from edgewise.data.dataset import Items, Part, items_table
from edgewise.data.item_keys import text_keys
from edgewise.data.link_splits import split_links, training_graph
from edgewise.data.molecules import scaffolds
from edgewise.data.splits import split_items
from edgewise.request.schema import SplitConfig
from tests.helpers import graph, load, prepared


def split(names, parts=None, **config):
    ids = pa.array(names, pa.large_string())
    return split_items(Items(items_table(id=ids, parts=parts)), SplitConfig(**config), "random", lambda: text_keys(ids))


def pairs(ends):
    return [frozenset(pair) for pair in ends.T.tolist()]


@pytest.mark.parametrize(
    ("shares", "sizes"),
    [
        ({}, [80, 10, 10]),
        ({"train": 0.8, "val": 0.2}, [80, 20, 0]),
        ({"train": 0.6}, [60, 20, 20]),
        ({"val": 0.3}, [60, 30, 10]),
        ({"train": 0.8, "test": 0.2}, [72, 8, 20]),
        ({"train": 0.1, "val": 0.1, "test": 0.5}, [10, 10, 50]),
    ],
)
def test_shares(shares, sizes):
    made = split([str(number) for number in range(100)], **shares)
    assert [len(made.rows(part)) for part in (Part.TRAIN, Part.VAL, Part.TEST)] == sizes


@given(st.lists(st.text(max_size=6), min_size=3, max_size=40, unique=True), st.integers(0, 99))
def test_a_split_depends_on_ids_and_not_on_their_order(names, seed):
    forward, backward = split(names, seed=seed).parts, split(names[::-1], seed=seed).parts
    assert np.array_equal(forward, backward[::-1])
    assert set(forward) == {Part.TRAIN, Part.VAL, Part.TEST}


def test_a_stored_split_wins_and_its_test_part_never_validates():
    names, stored = [str(number) for number in range(30)], np.array([Part.TRAIN] * 20 + [Part.TEST] * 10)
    made = split(names, stored, train=0.5)
    assert made.rows(Part.TEST).tolist() == list(range(20, 30))
    assert len(made.rows(Part.VAL)) == 2 and len(made.notes) == 2
    assert split(names, stored, method="random").method == "random"


@given(st.integers(0, 999), st.booleans())
def test_links_split_by_pair_and_negatives_are_true_ones(seed, directed):
    rng = np.random.default_rng(seed)
    dataset = graph(rng.integers(0, 12, (rng.integers(12, 60), 2)), 12, directed=directed)
    made = split_links(dataset, SplitConfig(val=0.2, test=0.2, seed=seed))
    held_out = pairs(dataset.endpoints[:, made.parts > Part.TRAIN])
    assert held_out and not set(held_out) & set(pairs(training_graph(dataset, made).endpoints))
    negatives = pairs(made.negatives["val"]) + pairs(made.negatives["test"])
    assert len(set(negatives)) == len(negatives) and all(len(pair) == 2 for pair in negatives)
    assert not set(negatives) & set(pairs(dataset.endpoints))


def test_a_short_path_still_gets_negatives_for_both_parts():
    made = split_links(graph([(0, 1), (1, 2), (2, 3)]), SplitConfig(val=0.4, test=0.4))
    negatives = pairs(made.negatives["val"]) + pairs(made.negatives["test"])
    assert len(set(negatives)) == 2 and set(negatives) < {frozenset(pair) for pair in [(0, 2), (0, 3), (1, 3)]}


def test_a_nearly_complete_graph_gets_the_negatives_that_exist():
    made = split_links(graph(list(itertools.combinations(range(12), 2))[3:]), SplitConfig())
    assert made.negatives["val"].shape[1] + made.negatives["test"].shape[1] == 3
    assert "Only 3 unlinked pairs" in made.notes[0]


@pytest.mark.parametrize("edges", [[(0, 1)], list(itertools.combinations(range(5), 2))])
def test_a_graph_without_enough_edges_or_gaps_is_too_small(edges):
    with pytest.raises(UserError, match="too small"):
        split_links(graph(edges), SplitConfig())


def test_scaffolds_stay_in_one_part_and_bbbp_has_both_classes_in_each(public_data):
    path = public_data / "moleculenet/BBBP.csv"
    parts = prepared({"task": "graph_classification", "data": {"path": path}}).split.parts
    graphs = load(path=path).dataset.graphs
    frames = np.array(scaffolds(graphs.column("smiles")).to_pylist())
    labels = np.array(graphs.labels["p_np"].to_pylist())
    assert sum(len(set(frames[parts == part])) for part in range(3)) == len(set(frames))
    assert all(set(labels[parts == part]) == {"0", "1"} for part in range(3))
    np.testing.assert_allclose(np.bincount(parts) / len(parts), [0.8, 0.1, 0.1], atol=0.02)
