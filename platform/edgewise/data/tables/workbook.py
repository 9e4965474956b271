"""One sheet of an Excel workbook."""

import datetime
import itertools
import warnings
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from edgewise.data.cell_values import TEXT, tidied
from edgewise.data.reading import Reading
from edgewise.data.sources.unpacking import require_cells, require_modest_zip
from edgewise.data.tables.layout import table_of_grid, title_length
from edgewise.data.tables.table import Table
from edgewise.errors import UserError, listing, suggestion

_TITLE_SAMPLE = 60


def read_sheet(path: Path, wanted: str | None, reading: Reading) -> Table:
    require_modest_zip(path)
    try:
        # It warns of every style and extension that it does not know.
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            sheet = _sheet(openpyxl.load_workbook(stream, read_only=True, data_only=True), wanted, path)
            rows = _rows(sheet, path, reading.config.decimal or ".")
    except UserError:
        raise
    # A damaged workbook can raise nearly anything.
    except Exception as error:
        raise UserError(f"{path} is not an Excel workbook that can be read: {error}") from None
    width = max(map(len, rows), default=0)
    if not width:
        raise UserError(f"{path} is empty.")
    titles = title_length([row + [""] * (width - len(row)) for row in rows[:_TITLE_SAMPLE]], path, reading)
    columns = [tidied(pa.array(cells, TEXT)) for cells in itertools.zip_longest(*rows[titles:])]
    return table_of_grid(columns, path, lambda found: found + titles + 1, "row", reading)


def _sheet(book: Any, wanted: str | None, path: Path) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if wanted is not None:
        if found := [sheet for title, sheet in sheets.items() if title.casefold() == wanted.casefold()]:
            return found[0]
        raise UserError(f"{path} has no sheet {wanted!r}. {suggestion(wanted, sheets)}")
    used = [
        title
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible" and any(map(any, sheet.iter_rows(max_row=_TITLE_SAMPLE, values_only=True)))
    ]
    if len(used) > 1:
        raise UserError(f"{path} has the sheets {listing(used)}. Name one, as in {path.name}#{used[0]}.")
    return sheets[next(iter(used or sheets))]


def _rows(sheet: Any, path: Path, mark: str) -> list[list[str]]:
    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    rows, width = [], 0
    for values in sheet.iter_rows(values_only=True):
        rows.append([_cell_text(value, mark) for value in values])
        width = max(width, len(values))
        require_cells(len(rows) * width, path)
    return rows


def _cell_text(value: Any, mark: str) -> str:
    """Numbers are spelled with the decimal mark that they will be read by."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value).replace(".", mark)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
