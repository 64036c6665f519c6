"""Grouping the characters of a PDF page into runs of one font in one line or column."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median

import numpy as np

from fontid.io.image import CAP_HEIGHT, REGULAR_WEIGHT, EmbeddedText
from fontid.io.pdf.text import PlacedCharacter
from fontid.typefaces.pdf_files import UNKNOWN, get_address
from fontid.utils.arrays import Uint8Image

# The conditions for a character to continue a run. Lengths are in ems.
_SIZE_TOLERANCE = 0.02  # Relative.
_MIN_SMALL_CAPS_SCALE = 0.6  # Small capitals are often capitals at a smaller size.
_MAX_DIRECTION_CHANGE = 0.3  # In radians: text on a curve rotates at each character.
_MAX_BASELINE_SHIFT = 0.3
_MAX_BACKWARD_STEP = 1.2
_MAX_GAP = 2  # A wider gap separates columns.

# PDFium reports wide tracking as spaces. A run counts as tracked if more than this fraction of its
# gaps are spaces; a real space then exceeds the median gap by `_MIN_EXTRA_SPACE_WIDTH` ems.
_TRACKED_SPACE_FRACTION = 0.8
_MIN_EXTRA_SPACE_WIDTH = 0.2
_MIN_UNKNOWN_SEQUENCE = 4  # This many consecutive unmapped characters count as text.

# The conditions for a character to be the next in a column. Lengths are in ems.
_MIN_COLUMN_STEP, _MAX_COLUMN_STEP = 0.8, 1.5
_MAX_COLUMN_SHIFT = 0.25  # A narrow glyph is centred in its column.
_MIN_COLUMN_LENGTH = 3  # In characters, if they are separate text objects.
_IDEOGRAPH_ASCENT = 0.88

_BOLD_WEIGHT = 700
_MIN_TRACKING_PAIR_COUNT = 3  # Among fewer pairs of letters, kerning looks like tracking.
_MIN_TRACKING = 0.004  # In ems. Less is the rounding of advance widths.
_MAX_COLOUR_RESIDUAL = 24  # In 8-bit levels.


def orient_columns(characters: Iterable[PlacedCharacter]) -> list[PlacedCharacter]:
    """Return `characters`, with the writing direction of vertical CJK text turned downwards."""
    columns: list[list[PlacedCharacter]] = []
    for character in characters:
        if columns and _is_next_in_column(columns[-1][-1], character):
            columns[-1].append(character)
        else:
            columns.append([character])
    oriented: list[PlacedCharacter] = []
    for column in columns:
        object_count = len({get_address(character.text_object) for character in column})
        is_vertical = len(column) >= _MIN_COLUMN_LENGTH or object_count < len(column)
        oriented += map(_turn_downwards, column) if is_vertical else column
    return oriented


def _is_next_in_column(previous: PlacedCharacter, character: PlacedCharacter) -> bool:
    step = (previous.origin - character.origin) / previous.up_vector
    return (
        _MIN_COLUMN_STEP < step.real < _MAX_COLUMN_STEP
        and abs(step.imag) < _MAX_COLUMN_SHIFT
        and previous.is_cjk
        and character.is_cjk
    )


def _turn_downwards(character: PlacedCharacter) -> PlacedCharacter:
    """Return `character` on a vertical baseline, with its cap height centred in its em square."""
    em = abs(character.up_vector)
    right_vector = em * character.direction
    shift = _IDEOGRAPH_ASCENT * character.up_vector + (1 - CAP_HEIGHT) / 2 * right_vector
    return character._replace(
        follows_space=False,
        origin=character.origin + shift,
        direction=-character.up_vector / em,
        up_vector=right_vector,
        width=em,
        advance=1 / character.width_scale,
    )


def group_runs(characters: Iterable[PlacedCharacter]) -> list[list[PlacedCharacter]]:
    """Group consecutive `characters` that share a style, a size and a baseline."""
    runs: list[list[PlacedCharacter]] = []
    for character in characters:
        if runs and _is_continuation(runs[-1], character):
            runs[-1].append(character)
        else:
            runs.append([character])
    return runs


def _is_continuation(run: Sequence[PlacedCharacter], character: PlacedCharacter) -> bool:
    previous, size = run[-1], abs(character.up_vector)
    em, step = abs(previous.up_vector), (character.origin - previous.origin) / previous.direction
    has_same_size = any(
        abs(size / abs(other.up_vector) - 1) < _SIZE_TOLERANCE for other in (previous, run[0])
    )
    is_small_capital = not character.follows_space and _MIN_SMALL_CAPS_SCALE < size / em < 1
    return (
        character.style == previous.style
        and (has_same_size or is_small_capital)
        and abs(character.direction - previous.direction) < _MAX_DIRECTION_CHANGE
        and abs(step.imag) < _MAX_BASELINE_SHIFT * em
        and -_MAX_BACKWARD_STEP * em < step.real < previous.width + _MAX_GAP * em
    )


def _find_word_gaps(run: Sequence[PlacedCharacter]) -> list[bool]:
    """Return whether each gap of `run` is a space between words, rather than between letters."""
    space_flags = [character.follows_space for character in run[1:]]
    if len(space_flags) > 2 and sum(space_flags) > _TRACKED_SPACE_FRACTION * len(space_flags):
        gaps = np.array(
            [
                ((right.origin - left.origin) / left.direction).real - left.width
                for left, right in pairwise(run)
            ]
        )
        threshold = np.median(gaps) + _MIN_EXTRA_SPACE_WIDTH * abs(run[0].up_vector)
        space_flags = (gaps > threshold).tolist()
    return space_flags


def _compute_tracking(run: Sequence[PlacedCharacter], space_flags: Sequence[bool]) -> float | None:
    """Return the median space that is added between letters, in ems; None if it is unknown."""
    gaps = [
        ((right.origin - left.origin) / left.direction).real
        / (abs(left.up_vector) * left.width_scale)
        - left.advance
        for (left, right), is_space in zip(pairwise(run), space_flags, strict=True)
        if left.advance and not is_space and right.origin != left.origin  # Not in a ligature.
    ]
    if len(gaps) < _MIN_TRACKING_PAIR_COUNT:
        return None
    tracking = median(gaps)
    return tracking if abs(tracking) >= _MIN_TRACKING else 0.0


def _get_drawn_colour(
    character: PlacedCharacter, pixels: Uint8Image, background: Uint8Image
) -> str:
    """Return the stated colour of `character` if it explains `pixels`; else the drawn colour.

    PDFium states a placeholder colour for a gradient or a pattern.
    """
    drawn, behind = (
        image[character.slices].reshape(-1, 3).astype(float) for image in (pixels, background)
    )
    index = np.abs(drawn - behind).sum(1).argmax()
    change, expected = drawn[index] - behind[index], character.style.rgb - behind[index]
    coverage = np.clip(change @ expected / max(expected @ expected, 1), 0, 1)
    if np.abs(change - coverage * expected).max() <= _MAX_COLOUR_RESIDUAL:
        return character.style.colour
    return f"#{drawn[index].astype(np.uint8).tobytes().hex()}"


def build_embedded_text(
    run: Sequence[PlacedCharacter], pixels: Uint8Image, background: Uint8Image
) -> EmbeddedText | None:
    """Convert `run` to an `EmbeddedText`, or return None if it has only bullets or symbols.

    `pixels` and `background` are the image with and without text.
    """
    space_flags = _find_word_gaps(run)
    text = "".join(
        " " * follows_space + character.text
        for follows_space, character in zip([False, *space_flags], run, strict=True)
    )
    if not any(map(str.isalnum, text)) and UNKNOWN * _MIN_UNKNOWN_SEQUENCE not in text:
        return None
    first, middle = run[0], run[len(run) // 2]
    em, unit_up = abs(first.up_vector), middle.up_vector / abs(middle.up_vector)
    # The bounds are measured along and above the baseline of the middle character.
    endpoints = np.array([(c.origin, c.origin + c.width * c.direction) for c in run])
    x = ((endpoints - middle.origin) / middle.direction).real
    y = ((endpoints - middle.origin) / unit_up).real
    start, end = x.min() * middle.direction, x.max() * middle.direction
    top, bottom = (y.max() + CAP_HEIGHT * em) * unit_up, y.min() * unit_up
    corners = middle.origin + np.array([start + top, end + top, end + bottom, start + bottom])
    return EmbeddedText(
        text,
        first.style.declared_name,
        first.style.is_font_embedded,
        np.column_stack([corners.real, corners.imag]),
        em,
        _get_drawn_colour(middle, pixels, background),
        weight=_BOLD_WEIGHT if first.style.is_stroked else REGULAR_WEIGHT,
        italic=first.style.is_skewed,
        tracking_em=_compute_tracking(run, space_flags),
        width_scale=first.width_scale,
    )
