"""The one reader of users' tables, as people type them and spreadsheets save them."""

from __future__ import annotations

import csv
import math
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from buildrec_ros.errors import InputError
from buildrec_ros.sources.text import read_text

MAX_TABLE_BYTES = 2**27
MAX_LINES = 1_100_000  # a whole sheet, as spreadsheets may save its empty rows too
MAX_LINE_LENGTH = 2**16
MAX_CELLS = 20_000_000
MAX_TITLE_ROWS = 50
TOTALS = ("total", "totals", "grand total", "sum")
DELIMITERS = ",;\t|"
TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2019", "-  '")  # minus, fixed spaces, apostrophe
PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table. A column that the table lacks reads as empty."""

    table: Table
    line: int
    cells: Sequence[str]

    @property
    def place(self) -> str:
        return f"{self.table.path}, line {self.line}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def text(self, column: str) -> str:
        index = self.table.columns.get(column, len(self.cells))
        return self.cells[index] if index < len(self.cells) else ""

    def one_line(self, column: str) -> str:
        """The text with single plain spaces, as for a name."""
        return " ".join(self.text(column).split())

    def number(self, column: str) -> float:
        """A finite number, with a decimal point or comma."""
        cell = self.text(column)
        if not cell:
            raise self.error(
                f"{column} is empty"
                if column in self.table.columns
                else f"there is no column '{column}'"
            )
        text = cell.translate(TYPOGRAPHY)
        plain, grouped = PLAIN.fullmatch(text), GROUPED.fullmatch(text)
        if plain and grouped and grouped[1] not in self.table.decimal_marks:
            raise self.error(
                f"{column} is '{cell}', which may be {text.replace(grouped[1], '')} or a "
                "fraction: write it without a thousands separator, or with a fourth decimal"
            )
        if grouped and not plain:
            text = text.replace(grouped[1], "")
        value = float(text.replace(",", ".")) if plain or grouped else math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is '{cell}', which is not a number")
        return value

    def optional(self, column: str) -> float | None:
        """The number, or None for an empty cell."""
        return self.number(column) if self.text(column) else None

    def numbers(self, *columns: str) -> tuple[float, ...] | None:
        """Numbers that belong together: all of them, or None if all are empty."""
        return tuple(map(self.number, columns)) if any(map(self.text, columns)) else None


class Table:
    """The rows below the first line that names the `required` columns.

    Column names are in lower case with `_` for spaces. Cells stay text until asked for a number.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        lines = _read_lines(path)
        self._delimiter, header_line, names = self._find_header(lines, required)
        if sum(line.count(self._delimiter) for line in lines) > MAX_CELLS:
            raise InputError(f"{path} is past the limit of {MAX_CELLS:,} cells")
        self.columns = {name: index for index, name in enumerate(names) if name}
        if twice := [name for i, name in enumerate(names) if name and self.columns[name] != i]:
            raise InputError(f"{path}, line {header_line}: column '{twice[0]}' appears twice")
        self.rows = [
            Row(self, line, cells)
            for line, cells in self._parse(lines[header_line:], self._delimiter, header_line + 1)
            if any(cells) and not _is_header(cells, names)
        ]
        if not self.rows:
            raise InputError(f"{path} has no rows below its header")
        if long := next((row for row in self.rows if any(row.cells[len(names) :])), None):
            raise long.error(
                f"it has {len(long.cells)} cells and the header has {len(names)}: "
                f"put quotes around a value that holds '{self._delimiter}'"
            )
        if self._ends_in_totals():
            self.rows.pop()

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that the table's other numbers show to be decimal, which settles `1,234`."""
        cells = (cell for row in self.rows for cell in row.cells)
        sure = "".join(c for c in cells if PLAIN.fullmatch(c) and not GROUPED.fullmatch(c))
        return set(".,") & set(sure) or set(".,") - {self._delimiter}

    def _ends_in_totals(self) -> bool:
        """The label alone does not tell, since a landmark may be called Total."""
        *rows, last = self.rows
        if len(rows) < 2 or last.cells[0].casefold().rstrip(":") not in TOTALS:
            return False
        try:
            return all(
                math.isclose(
                    last.number(name),
                    sum(r.number(name) for r in rows if r.text(name)),
                    abs_tol=0.01,
                )
                for name, index in self.columns.items()
                if index and last.text(name)
            )
        except InputError:
            return False

    def _find_header(self, lines: list[str], required: Sequence[str]) -> tuple[str, int, list[str]]:
        """The delimiter, line and names that give the most required columns, then the most."""
        candidates = (
            (delimiter, number, [_column_name(cell) for cell in cells])
            for number, line in enumerate(lines[:MAX_TITLE_ROWS], 1)
            for delimiter in DELIMITERS
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
            if cells
        )
        best = max(
            candidates,
            key=lambda found: (len(set(required) & set(found[2])), len(found[2])),
            default=None,
        )
        if best is None:
            raise InputError(f"{self.path} is empty")
        if missing := [name for name in required if name not in best[2]]:
            raise InputError(
                f"{self.path}, line {best[1]}: there is no column '{missing[0]}' "
                f"among {', '.join(best[2])[:200]!r}"
            )
        return best

    def _parse(
        self, lines: list[str], delimiter: str, first: int
    ) -> Iterator[tuple[int, list[str]]]:
        """Rows with the line on which each starts."""
        ended = (f"{line.rstrip(' ')}\n" for line in lines)
        reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
        start = first
        try:
            for cells in reader:
                yield start, [cell.strip() for cell in cells]
                start = first + reader.line_num
        except csv.Error as error:
            raise InputError(f"{self.path}, line {start}: check its quotes ({error})") from None


def _read_lines(path: Path) -> list[str]:
    text = read_text(path, MAX_TABLE_BYTES).replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path} is past the limit of {MAX_LINES:,} lines")
    lines = text.split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise InputError(f"{path} has a line past the limit of {MAX_LINE_LENGTH:,} characters")
    return lines


def _is_header(cells: list[str], names: list[str]) -> bool:
    """Whether a row is the header again, as where files were joined."""
    return len(cells) == len(names) and all(map(operator.eq, map(_column_name, cells), names))


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lstrip("#\ufeff ").lower())
