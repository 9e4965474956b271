"""What a column of text cells means as numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_SPELLINGS = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "\\n"], pa.large_string())
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL_COMMA = r"^[+-]?\d+,\d+([eE][+-]?\d+)?$"
_MAYBE_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_filled(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def blank_out(cells: pa.Array, where: np.ndarray | pa.Array) -> pa.Array:
    return pc.if_else(where, None, cells)


def is_number(cells: pa.Array) -> np.ndarray:
    return matches(cells, _NUMBER)


def looks_numeric(cells: pa.Array) -> np.ndarray:
    """Also true of numbers in a spelling that `parse_numbers` may refuse."""
    return matches(cells, r"^[+-]?[\p{Nd}.,' \x{a0}\x{202f}]*\p{Nd}([eE][+-]?\d+)?$")


def without_missing_spellings(cells: pa.Array) -> pa.Array:
    """Among numbers, `NA` is a gap. Among words it may be North America, and stays."""
    rest = blank_out(cells, pc.is_in(pc.utf8_lower(cells), value_set=MISSING_SPELLINGS))
    return rest if 2 * looks_numeric(rest).sum() > is_filled(rest).sum() else cells


def parse_numbers(cells: pa.Array) -> np.ndarray:
    """Float64, with NaN for a blank and for a cell that is no finite number.

    A comma is a decimal mark only if no cell has a point and some cell cannot be grouping thousands.
    """
    if cells.type not in (pa.string(), pa.large_string()):
        numbers = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    else:
        commas = matches(cells, _DECIMAL_COMMA)
        if commas.any() and (commas & ~matches(cells, _MAYBE_THOUSANDS)).any() and not matches(cells, r"\.").any():
            cells = pc.replace_substring(cells, ",", ".")
        numbers = blank_out(cells, ~is_number(cells)).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(numbers), numbers, np.nan)
