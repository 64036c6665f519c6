"""Reading the fonts embedded in a PDF, as faces with a subset of their letters."""

import hashlib
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from fontid.typefaces.face import Face
from fontid.typefaces.names import parse_face_name
from fontid.typefaces.outlines import Outline
from fontid.typefaces.pdf_files import (
    get_address,
    get_declared_name,
    iterate_characters,
    load_flattened_page,
    open_pdf,
)
from fontid.typefaces.pdf_programs import (
    REQUESTED_CHARACTERS,
    extract_outlines,
    get_font_program,
    get_glyph_path_points,
)
from fontid.utils.arrays import PointArray
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike

MAX_PAGES = 1000
_METRIC_TOLERANCE = 0.012  # In ems, between the bounds and advances of two copies of a letter.
_MAX_MISMATCH_FRACTION = 0.2  # Of the shared letters, to allow for alternate glyphs.


@dataclass(frozen=True)
class EmbeddedFont:
    """One cut of a font embedded in a PDF, with the outlines of its available letters."""

    declared_name: str  #: The font name in the PDF, without the subset prefix.
    face: Face
    letters: dict[str, Outline]


@dataclass
class _Subset:
    declared_name: str
    program: bytes
    path_points: dict[str, PointArray] = field(default_factory=dict)  #: By character used.


def read_embedded_fonts(path: PathLike) -> list[EmbeddedFont]:
    """Return the named fonts that the PDF file `path` embeds and uses, in order of first use.

    A name occurs more than once if it denotes several cuts, whose letters differ.
    """
    subsets: dict[tuple[str, bytes], _Subset] = {}
    cuts_by_name: dict[str, list[dict[str, Outline]]] = defaultdict(list)
    with Path(path).open("rb") as file, open_pdf(file) as document:
        if len(document) > MAX_PAGES:
            raise FontidError(f"The PDF is over the limit of {MAX_PAGES:,} pages.")
        for page_index in range(len(document)):
            with (
                load_flattened_page(document, page_index) as page,
                closing(page.get_textpage()) as text_page,
            ):
                _collect_subsets(text_page, subsets)
        # Opening a FreeType face is not thread-safe, so this also runs under the PDFium lock.
        for subset in subsets.values():
            if letters := extract_outlines(subset.program, subset.path_points):
                _merge_into_cuts(letters, cuts_by_name[subset.declared_name])
    return [
        EmbeddedFont(name, replace(parse_face_name(name), path=str(path)), letters)
        for name, cuts in cuts_by_name.items()
        for letters in cuts
    ]


def _collect_subsets(
    text_page: pypdfium2.PdfTextPage, subsets: dict[tuple[str, bytes], _Subset]
) -> None:
    """Add the glyph paths used in `text_page` to `subsets`, keyed by name and program hash."""
    subsets_by_address: dict[int, _Subset | None] = {}
    for character in iterate_characters(text_page):
        font = pdfium.FPDFTextObj_GetFont(character.text_object)
        address, letter = get_address(font), character.text
        if address not in subsets_by_address:
            subsets_by_address[address] = None
            if (name := get_declared_name(font)) and (program := get_font_program(font)):
                key = name, hashlib.sha256(program).digest()
                subsets_by_address[address] = subsets.setdefault(key, _Subset(name, program))
        subset = subsets_by_address[address]
        if subset and letter in REQUESTED_CHARACTERS and letter not in subset.path_points:
            subset.path_points[letter] = get_glyph_path_points(font, letter)


def _merge_into_cuts(letters: dict[str, Outline], cuts: list[dict[str, Outline]]) -> None:
    """Add `letters` to the first matching one of `cuts`, or append them as a new cut."""
    for cut in cuts:
        if is_same_cut(letters, cut):
            cut.update(letters | cut)
            return
    cuts.append(letters)


def is_same_cut(first: dict[str, Outline], second: dict[str, Outline]) -> bool:
    """Return whether the letters shared by `first` and `second` match, except a few alternates.

    Bounds and advances are compared instead of points, as a PDF may embed a font in two formats.
    """
    mismatches = [
        np.abs(_compute_metrics(first[letter]) - _compute_metrics(second[letter])).max()
        > _METRIC_TOLERANCE
        for letter in first.keys() & second.keys()
    ]
    return bool(sum(mismatches) <= _MAX_MISMATCH_FRACTION * len(mismatches))


def _compute_metrics(outline: Outline) -> PointArray:
    return np.array([*outline.points.min(0), *outline.points.max(0), outline.advance], np.float32)
