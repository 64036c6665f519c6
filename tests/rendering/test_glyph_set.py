import numpy as np
import pytest
from helpers import CABIN, create_renderer
from hypothesis import given
from hypothesis import strategies as st

from fontid.catalogue.outline_codec import pack_glyph_set, unpack_glyph_set
from fontid.rendering.glyph_set import GlyphSet


@pytest.fixture(scope="module")
def glyph_set():
    return GlyphSet.from_font(create_renderer(CABIN).font)


def test_packed_outlines_round_trip_within_half_a_quantisation_step(glyph_set):
    # Packing stores outlines on a grid of 128 steps per cap height. The error is bounded in
    # coordinates and not in coverage, which changes by up to 255 if a glyph moves by one pixel.
    unpacked = unpack_glyph_set(pack_glyph_set(glyph_set))
    assert unpacked.outlines.keys() == glyph_set.outlines.keys()
    for letter, outline in glyph_set.outlines.items():
        error = np.abs(unpacked.outlines[letter].points - outline.points).max()
        assert error / (glyph_set.height / 128) <= 0.51, letter


@given(st.integers(8, 80))
def test_accented_text_renders_like_its_base_letters(glyph_set, size):
    accented, expected = (glyph_set.render_text(text, size) for text in ("Ragé 4", "Rage 4"))
    assert np.array_equal(accented.coverage, expected.coverage)
