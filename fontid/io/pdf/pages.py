"""Rendering a PDF page, and extracting the embedded text that is visible on it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import BinaryIO

import cv2
import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from fontid.io.image import Box, LoadedImage, check_page_number, clip_box
from fontid.io.pdf.dictionaries import MAX_FORM_DEPTH, PageDictionaries
from fontid.io.pdf.rendering import (
    PIXEL_TOLERANCE,
    PageRenderer,
    set_visibility,
)
from fontid.io.pdf.runs import build_embedded_text, group_runs, orient_columns
from fontid.io.pdf.text import (
    get_text_style,
    read_placed_characters,
)
from fontid.io.pdf.visibility import select_visible_characters, substitute_missing_glyphs
from fontid.typefaces.pdf_files import load_flattened_page, open_pdf
from fontid.utils.arrays import Uint8Image

_BLOCK_CHARACTER = re.compile(r"[\u2580-\u25ff\u2b1b]")
_RECTANGLE_SEGMENT_COUNT = 5
_MAX_CORNER_PIXELS_PER_RECTANGLE = 24


def load_pdf_page(file: BinaryIO, box: Box | None, page_number: int) -> LoadedImage:
    """Load the 1-based `page_number` of the PDF in `file`, cropped to `box` in rendered pixels."""
    with open_pdf(file) as document:
        check_page_number(page_number, len(document), "PDF")
        with load_flattened_page(document, page_number - 1) as page:
            dictionaries = PageDictionaries(document, page_number - 1)
            renderer = PageRenderer(page, dictionaries.get_user_unit)
            return _load_region(renderer, box, dictionaries.find_original_names(page))


def _load_region(
    renderer: PageRenderer, box: Box | None, original_names: Mapping[int, str]
) -> LoadedImage:
    box = clip_box(box, renderer.width, renderer.height)
    pixels = renderer.render_box(box)
    with closing(renderer.page.get_textpage()) as text_page:
        transform = renderer.compute_pixel_transform(box)
        characters = list(read_placed_characters(text_page, transform, original_names))
    if not characters:
        return LoadedImage(pixels, 1, box[:2])
    text_objects: list[pypdfium2.PdfObject] = []
    other_objects: list[pypdfium2.PdfObject] = []
    for item in renderer.page.get_objects(max_depth=MAX_FORM_DEPTH):
        has_named_font = item.type == pdfium.FPDF_PAGEOBJ_TEXT and get_text_style(item.raw)
        (text_objects if has_named_font else other_objects).append(item)
    characters, has_placeholders = substitute_missing_glyphs(characters)
    drawn_pixels = renderer.render_box(box) if has_placeholders else pixels
    set_visibility((item.raw for item in text_objects), False)
    background = renderer.render_box(box)
    characters = select_visible_characters(characters, renderer, box, drawn_pixels, background)
    runs = group_runs(orient_columns(characters))
    embedded_texts = tuple(
        filter(None, (build_embedded_text(run, drawn_pixels, background) for run in runs))
    )
    residual_pixels = background if _may_contain_text(background, other_objects) else None
    for character in characters:
        if _BLOCK_CHARACTER.match(character.text):  # It may cover text that is not embedded.
            background[character.slices] = pixels[character.slices]
    return LoadedImage(pixels, 1, box[:2], embedded_texts, residual_pixels)


def _may_contain_text(background: Uint8Image, objects: Sequence[pypdfium2.PdfObject]) -> bool:
    """Return whether `background`, drawn from `objects`, has more than flat fills and rules."""
    grey = cv2.cvtColor(background, cv2.COLOR_RGB2GRAY)
    # The mixed derivative cancels axis-aligned edges, and leaves corners, diagonals and curves.
    x_gradient = cv2.absdiff(grey[:, 1:], grey[:, :-1]) if min(grey.shape) > 1 else np.zeros((2, 1))
    corner_count = np.count_nonzero(cv2.absdiff(x_gradient[1:], x_gradient[:-1]) > PIXEL_TOLERANCE)
    rectangle_count = 0
    for item in objects:
        if item.type == pdfium.FPDF_PAGEOBJ_FORM:
            continue
        if not 0 <= pdfium.FPDFPath_CountSegments(item) <= _RECTANGLE_SEGMENT_COUNT:
            return bool(corner_count)
        rectangle_count += 1
    # A rectangle may be filled with an image, and annotations are not among `objects`.
    return bool(corner_count > _MAX_CORNER_PIXELS_PER_RECTANGLE * rectangle_count)
