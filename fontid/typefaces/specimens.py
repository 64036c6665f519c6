"""Converting a specimen to an in-memory font.

A specimen is a PNG of black letters on white, with their positions in a JSON file of the same name.
"""

import io
import json
from functools import lru_cache
from pathlib import Path

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.ttLib.tables._g_l_y_f import Glyph, GlyphCoordinates
from fontTools.ttLib.tables.ttProgram import Program
from PIL import Image

from fontid.typefaces.outlines import DEFAULT_SPACE_WIDTH, Outline
from fontid.typefaces.tracing import trace_outline
from fontid.utils.errors import FontidError

_UNITS_PER_EM = 2048
_MAX_GLYPH_EMS = 7


def _trace_letters(path: Path) -> dict[str, Outline]:
    try:
        layout = json.loads(path.with_suffix(".json").read_bytes())
        sheet = 255 - np.asarray(Image.open(path, formats=["PNG"]).convert("L"))
        outlines, pixels_per_em = {}, layout["pixels_per_em"]
        for letter, (x, y, width, height, left, top, advance) in layout["letters"].items():
            coverage = sheet[y : y + height, x : x + width]
            outlines[chr(ord(letter))] = trace_outline(coverage, left, top, advance, pixels_per_em)
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        ZeroDivisionError,
        Image.DecompressionBombError,
    ) as error:
        raise FontidError("it is not a specimen image with a valid .json file") from error
    return {
        letter: outline
        for letter, outline in outlines.items()
        if outline
        and np.abs(outline.points).max() < _MAX_GLYPH_EMS
        and 0 <= outline.advance < _MAX_GLYPH_EMS
    }


@lru_cache(2048)  # An entry takes about 15 kB, and 30 ms to build.
def build_specimen_font(path: Path) -> bytes:
    """Return TrueType data for the specimen `path`, to shape, hint and render like any font."""
    letters = _trace_letters(path)
    glyph_names = {ord(letter): f"u{ord(letter):04X}" for letter in [" ", *letters]}
    glyphs = {".notdef": Glyph(), glyph_names[ord(" ")]: Glyph()}
    metrics = dict.fromkeys(glyphs, (round(DEFAULT_SPACE_WIDTH * _UNITS_PER_EM), 0))
    for letter, outline in letters.items():
        # Outer contours are clockwise in TrueType, and anticlockwise when traced.
        points = np.rint(outline.points[::-1] * _UNITS_PER_EM).astype(int)
        glyph = glyphs[glyph_names[ord(letter)]] = Glyph()
        glyph.coordinates = GlyphCoordinates(points.tolist())
        glyph.flags = bytearray(outline.tags)
        glyph.endPtsOfContours = (np.cumsum(np.diff(np.r_[-1, outline.ends])[::-1]) - 1).tolist()
        glyph.numberOfContours = len(outline.ends)
        glyph.program = Program()
        metrics[glyph_names[ord(letter)]] = (
            round(outline.advance * _UNITS_PER_EM),
            int(points[:, 0].min()),
        )
    builder = FontBuilder(_UNITS_PER_EM)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(glyph_names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=_UNITS_PER_EM, descent=-_UNITS_PER_EM // 4)
    builder.font.recalcBBoxes = builder.font.recalcTimestamp = False
    builder.font["maxp"].recalc(builder.font)
    builder.font["hhea"].recalc(builder.font)
    builder.save(data := io.BytesIO())
    return data.getvalue()
