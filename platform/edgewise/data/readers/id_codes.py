"""From columns of ids to numbers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from edgewise.data.storage import text_bytes
from edgewise.kernels.texts import count_differences, text_hashes

HASHED_FROM = 2_000_000
"""Below this many rows, loading the kernels takes longer than they save."""


def coded_ids(columns: Sequence[pa.Array]) -> tuple[pa.Array, list[np.ndarray]]:
    """The distinct ids of all these columns, which have no blank, and each cell's place among them."""
    with ThreadPoolExecutor(len(columns)) as pool:
        if len(columns[0]) >= HASHED_FROM:
            # Arrow's table of texts misses the cache three times a row, and its table of numbers once.
            hashes = pa.chunked_array(pool.map(lambda cells: text_hashes(*text_bytes(cells)), columns))
            codes = [chunk.indices.to_numpy() for chunk in hashes.dictionary_encode().chunks]
            del hashes
            names, known = [], 0
            for cells, own in zip(columns, codes, strict=True):
                # Codes are given out in order, so a new id is one that raises the highest so far.
                highest = np.maximum(np.maximum.accumulate(own), known - 1)
                names.append(cells.take(np.flatnonzero(np.diff(highest, prepend=np.int32(known - 1)))))
                known += len(names[-1])
            ids = pa.concat_arrays(names)
            if not any(
                pool.map(
                    lambda cells, own: count_differences(*text_bytes(cells), own, *text_bytes(ids)), columns, codes
                )
            ):
                return ids, codes
        chunks = pa.chunked_array(pool.map(pa.Array.dictionary_encode, columns)).unify_dictionaries().chunks
        return chunks[0].dictionary, [chunk.indices.to_numpy() for chunk in chunks]
