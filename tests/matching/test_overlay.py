import cv2
import numpy as np
import pytest
from helpers import CABIN, DEJAVU, KARLA, YANONE, create_renderer, render_text_image

from fontid.matching.embedding import encode_best_view
from fontid.matching.overlay import Overlay
from fontid.rendering.glyph_set import GlyphSet

DEGRADATIONS = {
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2),
    "ink spread": lambda pixels: cv2.erode(pixels, np.ones((3, 3))),
    "stretch": lambda pixels: cv2.resize(pixels, None, fx=1.05, fy=1),
    "slant": lambda pixels: cv2.warpAffine(
        pixels, np.array([[1, 0.05, 0], [0, 1, 0]]), pixels.shape[1::-1], borderValue=(255,) * 3
    ),
}


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_correct_font_has_the_lowest_residual_under_degradation(identifier, degradation):
    pixels = DEGRADATIONS[degradation](np.asarray(render_text_image(size=80)))
    (recognised,) = identifier.pipeline.find_lines(pixels, is_crop=True)
    encoded = encode_best_view(recognised, identifier.matchers.get_index_matcher("latin").scorer)
    overlay = Overlay(encoded.line, encoded.encoding.spans)
    correct, *others = (
        overlay.fit_glyph_set(GlyphSet.from_font(create_renderer(font).font)).residual
        for font in (CABIN, DEJAVU, KARLA, YANONE)
    )
    assert correct < min(others) - 0.5
