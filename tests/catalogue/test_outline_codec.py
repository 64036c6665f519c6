"""Quantisation of outlines and glyph embeddings."""

import numpy as np
import pytest
from helpers import CABIN, DEJAVU, KARLA, STANDARD, VOLLKORN, create_renderer
from hypothesis import given
from hypothesis import strategies as st

from fontid import FontidError
from fontid.catalogue.outline_codec import pack_glyph_set, unpack_glyph_set
from fontid.inference.embeddings import (
    normalise_vectors,
    pack_glyph_embeddings,
    unpack_glyph_embeddings,
)
from fontid.rendering.glyph_set import GlyphSet

PACKED = pack_glyph_set(GlyphSet.from_font(create_renderer(CABIN).font))


@pytest.mark.parametrize(
    ("font", "area_tolerance"),
    [
        (CABIN, 0.03),
        (DEJAVU, 0.03),
        (STANDARD, 0.03),
        (VOLLKORN, 0.03),
        # Karla's first instance is ExtraLight, whose strokes are only about 8 of the 128 grid
        # steps wide, so rounding both edges changes a glyph's area more: by 3.9% for "a".
        (KARLA, 0.05),
    ],
)
def test_unpacked_glyphs_match_the_font_at_200_pixels(font, area_tolerance):
    renderer = create_renderer(font, 200)
    glyph_set = unpack_glyph_set(packed := pack_glyph_set(GlyphSet.from_font(renderer.font)))
    assert len(packed) < 110 * len(glyph_set.outlines)
    for letter in "agRS8&":
        expected, actual = renderer.render_line(letter), glyph_set.render_text(letter, 200)
        assert actual.coverage.shape == pytest.approx(expected.coverage.shape, abs=2)
        area_ratio = actual.coverage.sum() / expected.coverage.sum()
        assert area_ratio == pytest.approx(1, abs=area_tolerance)
        assert actual.glyphs[0].advance == pytest.approx(expected.glyphs[0].advance, abs=1)


def test_letter_with_a_diacritic_is_rendered_as_its_base_letter():
    glyph_set = GlyphSet.from_font(create_renderer(CABIN).font)
    assert glyph_set.render_text("Łódź đường", 30).text == "Lodz duong"


@given(st.integers(0, len(PACKED) - 1), st.integers(0, 255), st.booleans())
def test_corrupt_data_renders_within_bounds_or_raises_a_corruption_error(offset, byte, truncate):
    data = PACKED[:offset] + (b"" if truncate else bytes([byte]) + PACKED[offset + 1 :])
    try:
        line = unpack_glyph_set(data).render_text("Hamburg 12", 30)
    except FontidError as error:
        assert "corrupt" in str(error)
    else:
        assert line.coverage.size < 10**7


@pytest.mark.parametrize("length", [0, 1, 20, len(PACKED) // 4])
def test_truncated_data_raises_a_corruption_error(length):
    with pytest.raises(FontidError, match="corrupt"):
        unpack_glyph_set(PACKED[:length])


@given(st.integers(0, 2**32 - 1))
def test_four_bit_quantisation_preserves_embedding_direction(seed):
    embeddings = normalise_vectors(np.random.default_rng(seed).standard_normal((69, 40)))
    restored = unpack_glyph_embeddings(pack_glyph_embeddings(embeddings))
    assert (restored * embeddings).sum(1).mean() > 0.99
