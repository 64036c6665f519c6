"""Write a catalogue's human-readable files: its metadata tables and its copyright notices."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from fontid.typefaces.face import Face
from fontid.typefaces.font import Font
from fontid.typefaces.font_reader import read_copyright
from fontid.typefaces.licences import REDISTRIBUTABLE_LICENCES
from fontid.utils.files import write_bytes

NOTICES_FILE, FACES_FILE, FAMILIES_FILE = FILES = "NOTICES.txt", "faces.csv", "families.csv"
_FACES_HEADER = "path,family,variant,weight,italic,axes,scripts\n"
_FAMILIES_HEADER = "family,category,licence,url,monthly_downloads,collections,same_latin_as,note\n"
_NOTICES_HEADER = """\
shapes.safetensors holds simplified outlines of some letters of the families below. They are not
fonts to set text in, and each stays under its family's licence. Of any other family in the
catalogue, there are only measurements, vectors and facts.

"""
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def _append_rows(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    """Append `rows` to the CSV file `path`, creating it with `header` if it does not exist."""
    buffer = io.StringIO()
    buffer.write(path.read_text(encoding="utf-8") if path.exists() else header)
    # A leading space stops a spreadsheet from evaluating a cell; `read_table` strips it.
    csv.writer(buffer, lineterminator="\n").writerows(
        [f" {cell}" if str(cell).startswith(_FORMULA_PREFIXES) else cell for cell in row]
        for row in rows
    )
    write_bytes(path, buffer.getvalue().encode(errors="replace"))


def _select_one_per_family(faces: Sequence[Face]) -> list[Face]:
    """Return the last face of each family, sorted by family."""
    return [face for _, face in sorted({face.family: face for face in faces}.items())]


def write_tables(directory: Path, faces: Sequence[Face]) -> None:
    """Append `faces` to the tables in `directory`; with the fonts, they rebuild the catalogue."""
    face_rows = (
        (f.path, f.family, f.variant, f.weight, int(f.italic), f.axes, f.scripts) for f in faces
    )
    _append_rows(directory / FACES_FILE, _FACES_HEADER, face_rows)
    family_rows = (
        (
            face.family,
            face.category,
            face.licence,
            face.url,
            face.downloads or "",
            face.collections or "",
            face.same_latin_as,
            face.note,
        )
        for face in _select_one_per_family(faces)
    )
    _append_rows(directory / FAMILIES_FILE, _FAMILIES_HEADER, family_rows)


class Notices:
    """Collects the distinct copyright lines of each family."""

    def __init__(self) -> None:
        self._copyrights: dict[str, dict[str, None]] = {}  # The inner dict is an ordered set.

    def add_font(self, font: Font) -> None:
        """Record the copyright line of `font` under its family."""
        self._copyrights.setdefault(font.face.family, {})[read_copyright(font)] = None

    def write(self, directory: Path, faces: Sequence[Face]) -> None:
        """Append a notice for each family of `faces` to the notices file in `directory`."""
        path = directory / NOTICES_FILE
        chunks = [path.read_text(encoding="utf-8") if path.exists() else _NOTICES_HEADER]
        for face in _select_one_per_family(faces):
            copyrights = list(filter(None, self._copyrights[face.family]))
            licence_terms = REDISTRIBUTABLE_LICENCES.get(face.licence, "")
            lines = [
                *(copyrights or ["Its files state no copyright."]),
                f"{face.licence or 'No licence stated'} {licence_terms}".strip(),
                face.url,
            ]
            chunks += [f"{face.family}\n", *(f"  {line}\n" for line in lines if line)]
        write_bytes(path, "".join(chunks).encode(errors="replace"))
