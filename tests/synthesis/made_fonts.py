"""Test fonts with placeholder glyphs."""

from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from helpers import DEJAVU, save_block_font


def save_wedge_font(path, characters, **options):
    """Like `save_block_font`, with a blank `.notdef` glyph that no letter is a copy of."""
    font = TTFont(save_block_font(path, characters, **options))
    font["glyf"][".notdef"] = TTGlyphPen(None).glyph()
    font.save(path)
    return path


def save_patched_dejavu(path, copies=(), mapped=()):
    """Save a modified DejaVu Sans to `path`.

    `copies` and `mapped` map characters to glyph names. A character in `copies` gets a copy of
    that glyph's outline; one in `mapped` is remapped to the glyph itself.
    """
    font = TTFont(DEJAVU, recalcBBoxes=False)
    glyph_names = font.getBestCmap()
    for character, source_name in dict(copies).items():
        font["glyf"][glyph_names[ord(character)]] = font["glyf"][source_name]
        font["hmtx"][glyph_names[ord(character)]] = font["hmtx"][source_name]
    for table in font["cmap"].tables:
        if table.isUnicode():
            table.cmap.update({ord(character): name for character, name in dict(mapped).items()})
    font.save(path)
    return path
