"""The metadata tables of a font directory: `faces.csv`, `families.csv` and `usage.csv`.

Their values override the metadata in the font files.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fontid.typefaces.discovery import scan_font_files
from fontid.typefaces.face import Face, format_axes
from fontid.typefaces.font_reader import read_faces
from fontid.typefaces.letters import SCRIPTS
from fontid.utils.errors import FontidError
from fontid.utils.tables import parse_integer, read_table, resolve_table_path

FaceFields = dict[str, Any]
"""The `Face` fields that one table row specifies."""

_FAMILY_TEXT_COLUMNS = ("same_latin_as", "category", "licence", "url", "note")
_FAMILY_COUNT_COLUMNS = {
    "downloads": "monthly_downloads",
    "collections": "collections",
}  # By field.
# With all of these in its rows, a font file does not have to be opened.
_COMPLETE_ROW_FIELDS = frozenset({"family", "weight", "italic", "axes", "scripts"})


class DirectoryListing:
    """The font files and metadata tables in `directory`, which may also be a single font file."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def _rows_by_path(self) -> dict[Path, list[FaceFields]]:
        rows_by_path: dict[Path, list[FaceFields]] = {}
        table_path = self.directory / "faces.csv"
        for row in read_table(table_path, ["path", "family"]) if table_path.is_file() else ():
            fields = _parse_face_row(row, table_path)
            rows_by_path.setdefault(resolve_table_path(table_path, row["path"]), []).append(fields)
        return rows_by_path

    @property
    def table_paths(self) -> list[Path]:
        """The paths of the three metadata tables, which need not exist."""
        return [self.directory / name for name in ("faces.csv", "families.csv", "usage.csv")]

    @property
    def usage_path(self) -> Path | None:
        """The path of `usage.csv`, or None if it does not exist."""
        return path if (path := self.directory / "usage.csv").is_file() else None

    @cached_property
    def families(self) -> dict[str, FaceFields]:
        """The metadata in `families.csv` and `usage.csv`, by family name."""
        table_paths = (self.directory / name for name in ("families.csv", "usage.csv"))
        return read_families(path for path in table_paths if path.is_file())

    def list_files(self) -> Iterator[tuple[Path, str]]:
        """Yield the font files, then the specimens in `faces.csv`, with a skip reason or ""."""
        if self.directory.is_dir():
            yield from scan_font_files(self.directory)
        else:
            yield self.directory, ""
        yield from ((path, "") for path in self._rows_by_path if path.suffix.lower() == ".png")

    def get_rows(self, path: Path) -> list[FaceFields]:
        """Return the rows of `faces.csv` for the file `path`."""
        return self._rows_by_path.get(path, [])

    def apply_family_metadata(self, face: Face) -> Face:
        """Return `face` with the metadata of its family applied."""
        return replace(face, **self.families.get(face.family, {}))


def read_families(table_paths: Iterable[Path]) -> dict[str, FaceFields]:
    """Read the metadata in `table_paths`, by family name. Later tables override earlier ones."""
    families: dict[str, FaceFields] = {}
    for table_path in table_paths:
        for row in read_table(table_path, ["family"]):
            row["licence"] = row.get("licence") or row.get("license", "")
            fields = families.setdefault(row["family"], {})
            fields |= {column: row[column] for column in _FAMILY_TEXT_COLUMNS if row.get(column)}
            for field_name, column in _FAMILY_COUNT_COLUMNS.items():
                if count := parse_integer(row.get(column, ""), table_path):
                    fields[field_name] = max(0, count)
    return families


def _parse_face_row(row: dict[str, str], table_path: Path) -> FaceFields:
    """Parse `row`. An empty cell is unspecified, but an empty `variant` or `axes` means none."""
    fields: FaceFields = {"family": row["family"]} if row["family"] else {}
    if weight := parse_integer(row.get("weight", ""), table_path):
        fields["weight"] = weight
    if (italic := parse_integer(row.get("italic", ""), table_path)) is not None:
        fields["italic"] = bool(italic)
    if "variant" in row:
        fields["variant"] = row["variant"]
    if "axes" in row:
        fields["axes"] = _normalise_axes(row["axes"], table_path)
    if scripts := re.findall(r"\w+", row.get("scripts", "").lower()):
        if not set(scripts) <= set(SCRIPTS):
            raise FontidError(
                f"{table_path} has the scripts {row['scripts']!r}; "
                f"choose from {', '.join(SCRIPTS)}."
            )
        fields["scripts"] = " ".join(script for script in SCRIPTS if script in scripts)
    return fields


def _normalise_axes(cell: str, table_path: Path) -> str:
    pairs = (pair.split("=") for pair in re.sub(r"\s*=\s*", "=", cell).split())
    try:
        axis_values = {tag: float(value) for tag, value in pairs}
        if all(map(math.isfinite, axis_values.values())):
            return format_axes(axis_values)
    except ValueError:
        pass
    raise FontidError(f"{table_path} has the axes {cell!r}; expected the form wght=700 wdth=75.")


def read_listed_faces(path: Path, rows: Sequence[FaceFields]) -> list[Face]:
    """Return the faces in `path` that `rows` specify, or all faces if `rows` is empty.

    Fields that a row omits are read from the font.
    """
    if path.suffix.lower() == ".png":
        if not rows:
            raise FontidError("it is an image, and no faces.csv lists it as a specimen")
        return [Face(**{"family": path.stem, **row}, path=str(path)) for row in rows]
    if rows and all(row.keys() >= _COMPLETE_ROW_FIELDS for row in rows):
        return [Face(**row, path=str(path)) for row in rows]
    file_faces = read_faces(path)
    return [face for row in rows for face in _apply_row(file_faces, row)] if rows else file_faces


def _apply_row(faces: Sequence[Face], row: FaceFields) -> list[Face]:
    """Apply `row` to its nearest `faces`; a variable font or a collection has several."""
    if row.get("axes"):
        axis_values = Face("", axes=row["axes"]).axis_values
        weight = round(axis_values.get("wght", faces[0].weight))
        return [replace(faces[0], **{"instance": 0, "weight": weight, "variant": "", **row})]
    row = {key: value for key, value in row.items() if key != "axes"}

    def compute_distance(face: Face) -> tuple[bool, bool, int]:
        return (
            face.italic != row.get("italic", face.italic),
            face.variant != row.get("variant", face.variant),
            abs(face.weight - row.get("weight", face.weight)),
        )

    min_distance = min(map(compute_distance, faces))
    return [replace(face, **row) for face in faces if compute_distance(face) == min_distance]
