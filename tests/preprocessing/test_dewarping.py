"""Fitting and dewarping chains of synthetic letters.

Each letter is a rectangle with a unique red value, which identifies it in the dewarped patch. Its
top half is green, which shows its orientation.
"""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.preprocessing.dewarping import dewarp_chain
from fontid.preprocessing.layout_fitting import Layout, fit_layout
from fontid.preprocessing.letter_chain import LetterChain

IMAGE_SIZE = 600
IMAGE_CENTRE = np.array([300.0, 300.0])
LETTER_WIDTH, LETTER_HEIGHT = 18, 30
BACKGROUND, SURROUND = (255, 255, 255), (0, 0, 200)
TOP_GREEN = 100
FEW_EXAMPLES = settings(max_examples=20)


def get_letter_red(index):
    return 20 + 20 * index


def fill_polygon(image, points, colour):
    """Fill `points`, which are measured from pixel edges, with subpixel precision."""
    fixed_point = np.round((np.asarray(points) - 0.5) * 16).astype(np.int32)
    cv2.fillPoly(image, [fixed_point], colour, shift=4)


def draw_letters(centres, angle=0.0, width=LETTER_WIDTH, height=LETTER_HEIGHT, shear=0, panel=None):
    """Return an RGB image of letters at `centres`, rotated clockwise by `angle` in radians.

    `angle` and `width` may be given per letter. `panel` is the polygon of their background.
    """
    image = np.full((IMAGE_SIZE, IMAGE_SIZE, 3), BACKGROUND, np.uint8)
    if panel is not None:
        image[:] = SURROUND
        fill_polygon(image, panel, BACKGROUND)
    angles, widths = np.broadcast_to(angle, len(centres)), np.broadcast_to(width, len(centres))
    for index, centre in enumerate(centres):
        cos, sin = math.cos(angles[index]), math.sin(angles[index])
        axes = np.array([[cos, sin], [shear - sin, cos]]) * [[widths[index] / 2], [height / 2]]
        for bottom, green in ((1, 0), (0, TOP_GREEN)):
            corners = np.array([[-1, -1], [1, -1], [1, bottom], [-1, bottom]]) @ axes + centre
            fill_polygon(image, corners, (get_letter_red(index), green, 0))
    return image


def build_chain(image, letter_count, scale=1.0, is_reversed=False):
    """Return the chain of the first `letter_count` letters, found in `image` resized by `scale`."""
    resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST_EXACT)
    background_mask = (resized == BACKGROUND).all(2)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~background_mask).view(np.uint8))
    reds = map(get_letter_red, range(letter_count))
    members = np.array([labels[resized[..., 0] == red][0] for red in reds], np.intp)
    if is_reversed:
        members = members[::-1]
    boxes = np.c_[stats[:, :2], stats[:, :2] + stats[:, 2:4]].astype(float)
    return LetterChain(boxes[members], members, labels, background_mask, scale)


def dewarp_image(image, letter_count, expected_layout, **chain_options):
    chain = build_chain(image, letter_count, **chain_options)
    path = fit_layout(chain)
    assert path is not None and path.layout is expected_layout
    return dewarp_chain(image, chain, path)


def locate_letter(line, index, greens=(0, TOP_GREEN)):
    """Return the centroid, in the patch of `line`, of the letter's pixels that have `greens`."""
    red, green, blue = cv2.split(line.colour.astype(np.int32))
    mask = (abs(red - get_letter_red(index)) < 4) & (blue < 4)
    mask &= np.any([abs(green - value) < 30 for value in greens], axis=0)
    # Resampling gives edge pixels the values of other letters.
    mask = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8))
    assert mask.any(), f"Letter {index} is not in the patch."
    return np.argwhere(mask)[:, ::-1].mean(0) + 0.5


def assert_dewarped(line, centres, height=LETTER_HEIGHT):
    """Assert that the letters are horizontal, upright and in order, and map back to `centres`."""
    size, indices = height * line.scale, range(len(centres))
    x, y = np.array([locate_letter(line, index) for index in indices]).T
    assert y == pytest.approx(line.centreline.row, abs=0.1 * size)
    assert (np.diff(x) > 0).all()
    assert line.corners[0, 0] < x[0] and x[-1] < line.corners[1, 0]
    for index in indices:
        dx, dy = locate_letter(line, index, [0]) - locate_letter(line, index, [TOP_GREEN])
        assert abs(math.atan2(dx, dy)) < 0.1, f"Letter {index} is not upright."
    assert line.centreline.map_to_image(x, y) == pytest.approx(np.array(centres), abs=0.08 * height)


def measure_pitches(line, letter_count):
    """Return the distances between adjacent letter centres in the patch, in image pixels."""
    return np.diff([locate_letter(line, index)[0] for index in range(letter_count)]) / line.scale


def position_on_line(letter_count, pitch, angle=0.0):
    offsets = (np.arange(letter_count) - (letter_count - 1) / 2) * pitch
    return IMAGE_CENTRE + offsets[:, None] * [math.cos(angle), math.sin(angle)]


def position_on_arc(letter_count, pitch, radius, is_upper, rotation=0.0):
    """Return the centres and angles of letters that read from left to right along a circle."""
    sign = 1 if is_upper else -1
    angles = sign * (np.arange(letter_count) - (letter_count - 1) / 2) * pitch / radius + rotation
    return IMAGE_CENTRE + sign * radius * np.c_[np.sin(angles), -np.cos(angles)], angles


@FEW_EXAMPLES
@given(st.integers(8, 10), st.integers(90, 160), st.booleans(), st.floats(-0.5, 0.5), st.booleans())
def test_arc_is_straightened(letter_count, radius, is_upper, rotation, is_reversed):
    centres, angles = position_on_arc(letter_count, 28, radius, is_upper, rotation)
    image = draw_letters(centres, angles)
    line = dewarp_image(image, letter_count, Layout.ARC, is_reversed=is_reversed)
    assert_dewarped(line, centres)
    assert measure_pitches(line, letter_count) == pytest.approx(28, abs=1.5)
    assert line.centreline.removed_gap == 0


@pytest.mark.parametrize("is_upper", [True, False])
def test_spaced_arc_is_straightened_and_gaps_are_closed(is_upper):
    centres, angles = position_on_arc(6, 70, 200, is_upper)
    line = dewarp_image(draw_letters(centres, angles), 6, Layout.ARC)
    assert_dewarped(line, centres)
    assert measure_pitches(line, 6) + line.centreline.removed_gap == pytest.approx(70, abs=2)
    assert line.centreline.removed_gap > LETTER_HEIGHT


@FEW_EXAMPLES
@given(st.lists(st.integers(12, 28), min_size=3, max_size=8), st.integers(36, 60), st.booleans())
def test_column_becomes_row_in_top_to_bottom_order(widths, pitch, is_reversed):
    centres = position_on_line(len(widths), pitch, math.pi / 2)
    image = draw_letters(centres, width=widths)
    line = dewarp_image(image, len(widths), Layout.COLUMN, is_reversed=is_reversed)
    assert_dewarped(line, centres)
    # The letters above and below each one are within the patch's height, and must be removed.
    foreground_rows = np.flatnonzero((line.colour[..., 2] < 128).any(1))
    assert np.ptp(foreground_rows) == pytest.approx(LETTER_HEIGHT, abs=2)


@FEW_EXAMPLES
@given(st.integers(4, 6), st.integers(50, 100), st.sampled_from([-0.2, 0, 0.15]), st.booleans())
def test_spaced_letters_are_moved_together(letter_count, pitch, angle, is_reversed):
    centres = position_on_line(letter_count, pitch, angle)
    image = draw_letters(centres, angle)
    line = dewarp_image(image, letter_count, Layout.SPACED, is_reversed=is_reversed)
    assert_dewarped(line, centres)
    pitches = measure_pitches(line, letter_count)
    assert (pitches - LETTER_WIDTH < 0.6 * LETTER_HEIGHT).all()
    assert pitches + line.centreline.removed_gap == pytest.approx(pitch, abs=2)


@FEW_EXAMPLES
@given(st.integers(4, 10), st.sampled_from([-0.5, -0.2, 0, 0.2, 0.5]))
def test_plain_line_keeps_its_spacing(letter_count, angle):
    centres = position_on_line(letter_count, 26, angle)
    line = dewarp_image(draw_letters(centres, angle), letter_count, Layout.PLAIN)
    assert_dewarped(line, centres)
    assert measure_pitches(line, letter_count) == pytest.approx(26, abs=1)
    assert not line.centreline.is_bent


@FEW_EXAMPLES
@given(st.integers(5, 8), st.floats(-0.35, 0.35), st.integers(24, 45))
def test_panel_is_unsheared_and_its_surround_is_removed(letter_count, shear, half_height):
    centres = position_on_line(letter_count, 32)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [170, half_height]
    panel = IMAGE_CENTRE + corners @ [[1, 0], [shear, 1]]
    image = draw_letters(centres, shear=shear, panel=panel)
    line = dewarp_image(image, letter_count, Layout.PANEL)
    assert_dewarped(line, centres)
    assert line.colour[[0, -1]].min() > 240


@pytest.mark.parametrize("chain_scale", [1, 0.5])
def test_large_letters_are_downscaled_and_map_back(chain_scale):
    centres = position_on_line(2, 180)
    image = draw_letters(centres, width=140, height=240)
    line = dewarp_image(image, 2, Layout.LARGE, scale=chain_scale)
    assert line.scale == pytest.approx(72 / 240, rel=0.02)
    assert_dewarped(line, centres, height=240)


def test_downscaled_chain_maps_to_full_resolution_coordinates():
    centres, angles = position_on_arc(8, 56, 220, is_upper=True)
    line = dewarp_image(draw_letters(centres, angles, 36, 60), 8, Layout.ARC, scale=0.5)
    assert_dewarped(line, centres, height=60)
    outline = line.get_outline()
    assert (outline.min(0) < centres).all() and (centres < outline.max(0)).all()


def test_diacritic_is_kept_and_large_neighbour_is_removed():
    centres = position_on_line(5, 26)
    image = draw_letters(centres)
    image[274:280, 297:303] = image[320:380, 240:360] = SURROUND
    line = dewarp_image(image, 5, Layout.PLAIN)
    rows = np.nonzero((line.colour[..., 0] < 100) & (line.colour[..., 2] > 150))[0]
    assert len(rows) > 20 and rows.max() < line.centreline.row


@pytest.mark.parametrize(
    ("centres", "options"),
    [
        (position_on_line(6, 50) + [[0, 25], [0, -25]] * 3, {}),
        (position_on_line(5, 50, 1.1), {}),
        (
            position_on_line(5, 40, math.pi / 2),
            {"angle": math.pi / 2, "width": [10, 28, 16, 22, 12]},
        ),
        (position_on_line(1, 0), {}),
        (position_on_line(1, 0), {"width": 200, "height": 240}),
    ],
    ids=["zigzag", "steep diagonal", "rotated line", "small component", "large convex component"],
)
def test_chain_that_is_not_line_has_no_layout(centres, options):
    assert fit_layout(build_chain(draw_letters(centres, **options), len(centres))) is None


def test_counters_inside_concave_glyph_have_no_layout():
    letter_l = [[150, 100], [220, 100], [220, 270], [450, 270], [450, 330], [150, 330]]
    assert fit_layout(build_chain(draw_letters(position_on_line(5, 26), panel=letter_l), 5)) is None
