"""Delimited text as columns of text cells. Nothing is typed here, so `007` and `NA` stay as written."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from edgewise.data.cell_values import blank_out, is_filled, is_number, looks_numeric, without_missing_spellings
from edgewise.errors import MissingColumnError, UserError, listing, suggestion

DELIMITERS = "\t;,|"
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|$)")
_HEADER_SAMPLE = 5000
_MOST_TITLE_ROWS = 5


@dataclass(frozen=True)
class Source:
    """A file's rows, from the first that is not a comment."""

    path: Path
    content: bytes
    delimiter: str
    skipped_lines: int

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with its line. Slow, so it serves to find faults."""
        text = io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="")
        reader, line = csv.reader(text, delimiter=self.delimiter, strict=True), self.skipped_lines + 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = self.skipped_lines + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{self.path}, line {line}: a quoted cell is not closed properly ({error}).") from None

    def require_even_rows(self, width: int) -> None:
        for line, cells in self.records():
            if len(cells) != width and any(cell.strip() for cell in cells):
                raise UserError(
                    f"{self.path}, line {line}: {len(cells)} cells, where the first row has {width}. "
                    f"Give every row the same cells, and quote any cell that holds {self.delimiter!r}."
                )


@dataclass(frozen=True)
class TextTable:
    source: Source
    columns: dict[str, pa.Array]
    """A blank cell is null. Without a header, the names are the positions."""
    has_header: bool
    record_numbers: np.ndarray

    @property
    def path(self) -> Path:
        return self.source.path

    @property
    def count(self) -> int:
        return len(self.record_numbers)

    def place(self, row: int) -> str:
        filled = (line for line, cells in self.source.records() if any(cell.strip() for cell in cells))
        line = next(itertools.islice(filled, int(self.record_numbers[row]), None))
        return f"{self.path}, line {line}"

    def take(self, rows: np.ndarray) -> "TextTable":
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return TextTable(self.source, columns, self.has_header, self.record_numbers[rows])

    def find(self, wanted: str) -> str | None:
        """A column by its name, in any letter case, or by its position."""
        names = list(self.columns)
        if wanted in names:
            return wanted
        if len(alike := [name for name in names if name.casefold() == wanted.strip().casefold()]) == 1:
            return alike[0]
        is_position = re.fullmatch(r"-?\d{1,9}", wanted) and -len(names) <= int(wanted) < len(names)
        return names[int(wanted)] if is_position else None

    def require(self, wanted: str, option: str) -> str:
        if (name := self.find(wanted)) is None:
            message = f"data.{option}: {self.path} has no column {wanted!r}. {suggestion(wanted, self.columns)}"
            raise MissingColumnError(message, option)
        return name

    def require_all(self, wanted: tuple[str, ...], option: str) -> list[str]:
        return list(dict.fromkeys(self.require(name, option) for name in self.split_names(wanted)))

    def split_names(self, wanted: tuple[str, ...]) -> list[str]:
        """`a,b` is two columns, unless one has that very name."""
        return [part for name in wanted for part in ([name] if self.find(name) else name.split(","))]

    def named(self, *spellings: str) -> list[str]:
        return [name for name in self.columns if name.casefold() in spellings]


def read_text_table(path: Path, header: bool | None, notes: list[str]) -> TextTable:
    source = _open(path)
    columns = _read_cells(source)
    filled = np.flatnonzero(np.any([is_filled(cells) for cells in columns], axis=0))
    if len(filled) < len(columns[0]):
        columns = [cells.take(filled) for cells in columns]
    if titles := _title_rows(columns):
        notes.append(f"Skipped the title {columns[0][0].as_py()!r:.60} at the top of {path.name}.")
        columns, filled = [cells[titles:] for cells in columns], filled[titles:]
    is_guess, header = header is None, _starts_with_names(columns) if header is None else header
    if is_guess and not header:
        notes.append(f"{path.name} seems to have no header row, so its columns go by position.")
    first_row = [cells[0].as_py() if header else None for cells in columns]
    names = [name or str(position) for position, name in enumerate(first_row)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise UserError(f"{path} has more than one column called {listing(sorted(repeated))}. Rename them.")
    if len(filled) == header:
        raise UserError(f"{path} has a header but no rows. If that line is data, set data.header=false.")
    # A spreadsheet exports trailing separators as columns without a name or a value.
    kept = {name: cells[header:] for name, cells in zip(names, columns, strict=True) if cells.null_count < len(cells)}
    table = TextTable(source, kept, header, titles + np.arange(header, len(filled)))
    if header and _words_above_numbers(list(kept.values())) > 1:
        raise UserError(f"{table.place(0)} looks like a second header row. Keep one row of column names.")
    return table


def _open(path: Path) -> Source:
    try:
        with pa.input_stream(str(path), compression="detect") as stream:
            text = stream.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {number}: this is not UTF-8 text. Save the table as CSV in UTF-8.") from None
    except (OSError, pa.ArrowException) as error:
        raise UserError(f"Cannot read {path}: {error}") from None
    if "\0" in text:
        raise UserError(f"{path} holds NUL bytes, so it is binary or UTF-16. Save the table as CSV in UTF-8.")
    content = text.encode()
    for skipped, match in enumerate(_LINE.finditer(content)):
        line = match[1].decode()
        delimiter = max(DELIMITERS, key=re.sub(r'"[^"]*"', "", line).count)
        is_comment = line.startswith(("# ", "% ")) or (line.startswith(("#", "%")) and delimiter not in line)
        if line.strip(DELIMITERS + " ") and not is_comment:
            content = content[match.start() :]
            if delimiter not in line and " " in line.strip() and not re.search(f"[{DELIMITERS}]".encode(), content):
                content, delimiter = re.sub(rb"(?m)^ +| +(?=[ \r\n]|$)", b"", content), " "
            return Source(path, content, delimiter, skipped)
    raise UserError(f"{path} is empty.")


def _read_cells(source: Source) -> list[pa.Array]:
    names = [str(position) for position in range(len(next(source.records())[1]))]
    has_quotes = b'"' in source.content
    if has_quotes:
        # Arrow would let a quote that is never closed swallow the rest of the file.
        source.require_even_rows(len(names))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(source.content + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=source.delimiter,
                newlines_in_values=has_quotes,
                invalid_row_handler=lambda row: "error" if row.text.strip(DELIMITERS + " ") else "skip",
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        source.require_even_rows(len(names))
        raise UserError(f"{source.path} is not a table: {error}") from None
    trimmed = (pc.utf8_trim_whitespace(cells.combine_chunks()) for cells in table.columns)
    return [blank_out(cells, pc.equal(cells, "")) for cells in trimmed]


def _title_rows(columns: list[pa.Array]) -> int:
    """A spreadsheet pads a title with separators, so it is a row with only its first cell filled."""
    rest = np.any([is_filled(cells[:_MOST_TITLE_ROWS]) for cells in columns[1:]], axis=0)
    return int(rest.argmax()) if len(columns) > 1 and columns[1].null_count < len(columns[1]) / 2 else 0


def _words_above_numbers(columns: list[pa.Array]) -> int:
    """How many columns start with a word and go on with numbers."""
    tops = (without_missing_spellings(cells[:_HEADER_SAMPLE]) for cells in columns)
    numeric = (looks_numeric(top.drop_null()) for top in tops if len(top) and top[0].is_valid)
    return sum(len(flags) > 1 and not flags[0] and bool(flags[1:].all()) for flags in numeric)


def _starts_with_names(columns: list[pa.Array]) -> bool:
    """A word above numbers is a name. Otherwise the row is data if it holds a number, or a cell that recurs."""
    if _words_above_numbers(columns):
        return True
    heads = pa.concat_arrays([cells[:1] for cells in columns])
    recurs = any(pc.any(pc.is_in(cells[1:], value_set=heads.drop_null())).as_py() for cells in columns)
    return not (recurs or is_number(heads).any())
