"""Reading user-edited text and CSV files."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fontid.utils.errors import FontidError

_DELIMITERS = ",;\t"
_MAX_HEADER_LENGTH = 10_000  # In characters; below the field size limit of `csv`.
_INTEGER_KEYWORDS = {"": None, "na": None, "n/a": None, "true": 1, "yes": 1, "false": 0, "no": 0}


def read_text(path: Path) -> str:
    """Read `path` as UTF-8, with or without a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FontidError(f"{path} is not UTF-8 text; save it as UTF-8.") from error


def read_table(path: Path, required_columns: Sequence[str]) -> list[dict[str, str]]:
    """Read the CSV file `path` as one dict per row, keyed by column name in snake case.

    The header is the first line that has all `required_columns`; preceding lines are ignored, as
    are empty rows, repeated headers, unnamed columns and a closing Markdown code fence. The
    delimiter is a comma, a semicolon or a tab.
    """
    # The extra empty line makes an unclosed quote span lines even in the last row.
    lines = [f"{line}\n" for line in [*read_text(path).split("\n"), ""]]
    # csv.Sniffer infers the delimiter from character frequencies, so it fails on a table with a
    # title line or with one column. The known column names identify the delimiter exactly.
    for delimiter in _DELIMITERS:
        for line_index, line in enumerate(lines):
            if all(name in line.lower() for name in required_columns):
                header = next(_create_reader([line[:_MAX_HEADER_LENGTH]], delimiter))
                if set(required_columns) <= set(map(_normalise_column_name, header)):
                    return list(_parse_rows(path, lines, line_index, delimiter, required_columns))
    raise FontidError(f"{path} needs a header row with the columns {', '.join(required_columns)}.")


def resolve_table_path(table_path: Path, cell: str) -> Path:
    """Resolve the path in `cell` against the directory of `table_path`.

    Either path separator is accepted, and the result does not depend on the locale.
    """
    return table_path.parent / os.fsdecode(cell.replace("\\", "/").encode())


def parse_integer(cell: str, table_path: Path) -> int | None:
    """Parse `cell` as spreadsheets write integers: `400.0`, `1,200` or `TRUE`.

    Return None for an empty or `n/a` cell. `table_path` is named in error messages.
    """
    if cell.lower() in _INTEGER_KEYWORDS:
        return _INTEGER_KEYWORDS[cell.lower()]
    if re.fullmatch(r"\d{1,3}\.000", cell):
        raise FontidError(
            f"{table_path} has {cell!r}, which could be two numbers; remove the point."
        )
    if re.fullmatch(r"[1-9]\d{0,2}([,. '\u202f])\d{3}(\1\d{3})*", cell):
        return int(re.sub(r"\D", "", cell))
    try:
        return int(float(cell))
    except (ValueError, OverflowError) as error:
        raise FontidError(f"{table_path} has {cell!r} where a number is expected.") from error


def _normalise_column_name(name: str) -> str:
    return "_".join(name.lower().split())


def _create_reader(
    lines: Sequence[str], delimiter: str, strict: bool = False
) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _parse_rows(
    path: Path,
    lines: Sequence[str],
    header_index: int,
    delimiter: str,
    required_columns: Sequence[str],
) -> Iterator[dict[str, str]]:
    """Yield the rows after `lines[header_index]`. Only optional columns may contain newlines."""
    header: list[str] = []
    start = header_index
    try:
        for row in _create_reader(lines[header_index:], delimiter):
            end = start + 1 + sum(cell.count("\n") for cell in row)
            if end > start + 1:  # Strict parsing raises if the multi-line cell is malformed.
                list(_create_reader(lines[start:end], delimiter, strict=True))
            cells = [cell.strip() for cell in row]
            if not header:
                header = list(map(_normalise_column_name, cells))
            elif (
                any(cells)
                and cells != ["```"]
                and list(map(_normalise_column_name, cells)) != header
            ):
                # A no-break space may be part of a file name; elsewhere it is a paste artefact.
                record = {
                    column: cell if column == "path" else cell.replace("\xa0", " ")
                    for column, cell in zip(header, cells + [""] * len(header), strict=False)
                    if column
                }
                if any("\n" in record.get(name, "") for name in required_columns):
                    raise csv.Error
                if any(cells[len(header) :]):
                    raise FontidError(
                        f"{path} has more cells on line {start + 1} than in its header; "
                        f"quote values that contain {delimiter!r}."
                    )
                yield record
            start = end
    except csv.Error as error:
        raise FontidError(f"{path} has a quote on line {start + 1} that is not closed.") from error
