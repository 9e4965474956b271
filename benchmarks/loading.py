"""Times reading a large edge table, and featurising SMILES, beside the usual hand-written ways.

Each edge reading has a process of its own, so that its peak memory is its own. Imports are not timed.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import edgewise
from edgewise.data.matrix_columns import matrix_of
from edgewise.data.molecules import featurize, import_ogb

EDGES_PER_NODE = 10


def write_edges(path: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    ids = np.array([f"acct_{number:x}" for number in rng.choice(2**40, count // EDGES_PER_NODE, replace=False)], object)
    ends = rng.integers(0, len(ids), (2, count))
    pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]}).to_csv(path, index=False)


def with_edgewise(path: Path) -> int:
    """Also hashes the file, merges repeats, fingerprints the graph and writes the cache, which the peers do not."""
    return edgewise.load_data(edges=path, progress=False)["nodes"]


def with_dictionary(path: Path) -> int:
    frame = pd.read_csv(path, dtype=str)
    index = {name: place for place, name in enumerate(pd.concat([frame["source"], frame["target"]]).unique())}
    return int(np.stack([frame[end].map(index).to_numpy() for end in ("source", "target")]).max()) + 1


def with_factorize(path: Path) -> int:
    frame = pd.read_csv(path, dtype=str, engine="pyarrow")
    return int(pd.factorize(pd.concat([frame["source"], frame["target"]]))[0].max()) + 1


READERS = {
    "Edgewise": with_edgewise,
    "pandas and a dictionary": with_dictionary,
    "pandas, Arrow engine, factorize": with_factorize,
}


def measure(read: Callable[[Path], int], path: Path, small: Path) -> tuple[float, float, int]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["EDGEWISE_HOME"] = home
        read(small)
        start = time.perf_counter()
        nodes = read(path)
        return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, nodes


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_edges(counts: list[int], repeats: int) -> None:
    print("| Edges | Reader | Seconds | Peak GB | Time over Edgewise's |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        small, path = Path(folder) / "small.csv", Path(folder) / "edges.csv"
        write_edges(small, 1000)
        for count in counts:
            in_new_process(write_edges, path, count)
            runs = [[in_new_process(measure, read, path, small) for read in READERS.values()] for _ in range(repeats)]
            seconds, memory, nodes = np.median(runs, axis=0).T
            assert len(set(nodes)) == 1
            for name, own, peak in zip(READERS, seconds, memory, strict=True):
                print(f"| {count:,} | {name} | {own:.2f} | {peak:.2f} | {own / seconds[0]:.1f} |", flush=True)


def time_smiles(path: Path, repeats: int) -> None:
    import_ogb()
    from ogb.utils import smiles2graph

    smiles = pd.read_csv(path)["smiles"].str.strip().tolist()
    problems = featurize(smiles).problems
    smiles, own, peer = [text for place, text in enumerate(smiles) if place not in problems], [], []
    for _ in range(repeats):
        start = time.perf_counter()
        ours = featurize(smiles)
        middle = time.perf_counter()
        theirs = [smiles2graph(text) for text in smiles]
        own.append(middle - start)
        peer.append(time.perf_counter() - middle)
    assert np.array_equal(matrix_of(ours.atom_features["atom"]), np.vstack([graph["node_feat"] for graph in theirs]))
    firsts = np.cumsum(ours.atom_counts) - ours.atom_counts
    ends = np.hstack([graph["edge_index"] + first for graph, first in zip(theirs, firsts, strict=True)])
    order = np.lexsort(ends[::-1])
    order = order[ends[0, order] < ends[1, order]]
    assert np.array_equal(ours.bonds.endpoints(), ends[:, order])
    assert np.array_equal(
        matrix_of(ours.bonds.features["bond"]), np.vstack([graph["edge_feat"] for graph in theirs])[order]
    )
    fast, slow = statistics.median(own), statistics.median(peer)
    print(f"| {path.name} | {len(smiles):,} | {fast:.2f} | {slow:.2f} | {slow / fast:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="*", default=[1_000_000, 3_000_000, 10_000_000])
    parser.add_argument(
        "--smiles", nargs="*", default=["HIV.csv", "tox21.csv", "BBBP.csv"], help="files of MoleculeNet"
    )
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    time_edges(options.edges, options.repeats)
    print("\n| File | Molecules | Edgewise, s | smiles2graph, s | Ratio |\n|---|---|---|---|---|")
    for name in options.smiles:
        time_smiles(Path(os.environ["EDGEWISE_TEST_DATA"]) / "moleculenet" / name, options.repeats)
