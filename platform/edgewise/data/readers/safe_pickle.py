"""Unpickles arrays and plain containers, and nothing that could run code."""

import collections
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy._core.multiarray import _reconstruct
from scipy import sparse

from edgewise.errors import UserError


class _PickledCsr:
    """Takes a pickled CSR matrix's fields, so that SciPy sees them only after they are checked."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]


_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): np.dtype,
    ("numpy", "ndarray"): np.ndarray,
    ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
    ("numpy._core.multiarray", "_reconstruct"): _reconstruct,
    ("scipy.sparse.csr", "csr_matrix"): _PickledCsr,
    ("scipy.sparse._csr", "csr_matrix"): _PickledCsr,
    ("collections", "defaultdict"): collections.defaultdict,
    ("__builtin__", "list"): list,
    ("builtins", "list"): list,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
        return _ALLOWED[module, name]


def load_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            # Python 2 wrote array bytes as `str`, and only latin1 gives them back unchanged.
            value = _Unpickler(stream, encoding="latin1").load()
        if isinstance(value, _PickledCsr):
            value = sparse.csr_array((value.data, value.indices, value.indptr), value._shape)
            value.check_format(full_check=True)
    except (OSError, EOFError, pickle.UnpicklingError, AttributeError, TypeError, ValueError) as error:
        raise UserError(f"Refused to load {path}: {error}.") from None
    return value
