"""Emblems: the symbols of icon fonts, drawn beside a line of text as in a logo."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import cv2
import numpy as np

from fontid.rendering.lines import RenderedLine, compose_line
from fontid.typefaces.discovery import FONT_SUFFIXES
from fontid.typefaces.face import Face
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, expand_paths

_PIXELS_PER_EM = 96
_MIN_SIDE = 48  # Pixels. A smaller symbol resembles punctuation.
_SYMBOL_CATEGORIES = ("Co", "So")  # Unicode's private use and "other symbol" categories.
_TEXT_KEYWORDS = ("LETTER", "DIGIT", "NUMBER", "SIGN")  # In the names of symbols such as Ⓐ and ™.
_SIZE_RANGE, _GAP_RANGE = (0.9, 2.4), (0.1, 0.7)  # In letter heights.
_BADGE_PADDING_RANGE = 12, 26  # Pixels.
_BADGE_PROBABILITY, _ROUND_BADGE_PROBABILITY, _LEADING_PROBABILITY = 0.3, 0.6, 0.7
_MIN_TONE = 0.4


def read_emblems(paths: Iterable[PathLike]) -> list[Uint8Image]:
    """Return the coverage of each symbol in the font files and directories `paths`.

    Raises FontidError for a font that is unreadable, and for a path that yields no symbol.
    """
    emblems: list[Uint8Image] = []
    for path in paths:
        previous_count = len(emblems)
        for font_path in expand_paths([path], FONT_SUFFIXES):
            emblems += _rasterise_symbols(font_path)
        if len(emblems) == previous_count:
            raise FontidError(f"{path} has no symbols to use as emblems; give an icon font.")
    return emblems


def _is_symbol(character: str) -> bool:
    name = unicodedata.name(character, "")
    is_text = any(keyword in name for keyword in _TEXT_KEYWORDS)
    return unicodedata.category(character) in _SYMBOL_CATEGORIES and not is_text


def _rasterise_symbols(path: Path) -> Iterator[Uint8Image]:
    try:
        font = Font(Face(family=path.stem, weight=400, italic=False, path=str(path)))
    except FontidError as error:
        raise FontidError(f"Cannot read emblems from {path}: {error}.") from error
    glyph_ids = {
        font.shaper.get_nominal_glyph(code_point)
        for code_point in font.tables.unicodes
        if _is_symbol(chr(code_point))
    }
    for glyph_id in sorted(filter(None, glyph_ids)):
        coverage = font.rasterise(glyph_id, _PIXELS_PER_EM)[0]
        if min(coverage.shape) >= _MIN_SIDE:
            yield coverage


def _create_badge(emblem: Uint8Image, rng: Random) -> Uint8Image:
    """Return a filled ellipse or rectangle with `emblem` cut out of it."""
    padded = np.pad(emblem, rng.randint(*_BADGE_PADDING_RANGE))
    badge, (height, width) = np.full_like(padded, 255), padded.shape
    if rng.random() < _ROUND_BADGE_PROBABILITY:
        badge[:] = 0
        cv2.ellipse(badge, ((width / 2, height / 2), (width, height), 0), [255], cv2.FILLED)
    return np.asarray(cv2.subtract(badge, padded), np.uint8)


def add_emblem(line: RenderedLine, emblem: Uint8Image, rng: Random) -> RenderedLine:
    """Draw the coverage `emblem` before or after `line`, at a size and a tone from `rng`.

    The emblem is not one of the result's `glyphs`, so it has no span and is labelled as a gap.
    """
    if rng.random() < _BADGE_PROBABILITY:
        emblem = _create_badge(emblem, rng)
    scale = line.size * rng.uniform(*_SIZE_RANGE) / max(emblem.shape)
    height, width = (max(2, round(side * scale)) for side in emblem.shape)
    resized = cv2.resize(emblem, (width, height), interpolation=cv2.INTER_AREA)
    coverage = np.asarray(resized * rng.choice([1, rng.uniform(_MIN_TONE, 1)]), np.uint8)
    gap, spans = round(line.size * rng.uniform(*_GAP_RANGE)), line.get_spans()
    if rng.random() < _LEADING_PROBABILITY:
        x = int(min(0, spans[0][1])) - gap - width
    else:
        x = int(max(line.coverage.shape[1], spans[-1][2])) + gap
    y = round(-line.size * rng.gauss(0.5, 0.2) - height / 2)
    glyph = line.glyphs[0]._replace(coverage=coverage, x=line.left + x, y=y)
    return replace(compose_line([*line.glyphs, glyph], line.text, line.size), glyphs=line.glyphs)
