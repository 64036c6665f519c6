"""The augmentations that `--fast` applies to SwordNet's tiles, against overfitting."""

import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from fontid.preprocessing import classifier_inputs
from fontid.preprocessing.classifier_inputs import TILE_SIZE
from fontid.synthesis import effects
from fontid.utils.arrays import Uint8Image

_MAX_SHIFT = 12  # Pixels.


def degrade_character(character: Uint8Image, rng: Random) -> Uint8Image:
    """Return a tile of `character` like a user's crop: rotated, degraded, and at times inverted."""
    if rng.random() < 0.65:
        matrix = np.asarray(cv2.getRotationMatrix2D((48, 48), rng.gauss(0, 1.5), 0.95), float)
        matrix[0, :2] *= math.exp(rng.gauss(0, 0.025))
        rotated = cv2.warpAffine(
            255 - classifier_inputs.make_tile(character), matrix, (TILE_SIZE, TILE_SIZE)
        )
        coverage = np.asarray(rotated, np.uint8)
        if rng.random() < 0.3:
            coverage = effects.degrade_outline(coverage, 60, rng, {})
        if rng.random() < 0.75:
            character = classifier_inputs.normalise_polarity(
                effects.simulate_photograph(coverage, 45, rng, {}, min_size=15)
            )
        else:
            character = 255 - coverage
    # Heavy strokes fill the border of a tight crop, and are then mistaken for the background.
    if rng.random() < 0.06:
        character = 255 - classifier_inputs.crop_to_foreground(character)
    return classifier_inputs.make_tile(character)


def splice_tiles(tiles: Sequence[Uint8Image], rng: Random, max_offset: int = 14) -> Uint8Image:
    """Combine 1, 2 or 4 `tiles` into one, with seams within `max_offset` pixels of the centre.

    Without this, a network memorises which characters each class has instead of their style.
    """

    def join_halves(parts: Sequence[Uint8Image], axis: int) -> Uint8Image:
        if len(parts) == 1:
            return parts[0]
        seam = [TILE_SIZE // 2 + rng.randint(-max_offset, max_offset)]
        first, second = (
            np.split(join_halves(parts[start::2], 1 - axis), seam, axis) for start in (0, 1)
        )
        return np.concatenate([first[0], second[1]], axis)

    return join_halves(tiles, rng.randrange(2))


def scramble_tiles(tiles: Sequence[Uint8Image], rng: Random) -> Uint8Image:
    """Rotate, splice and shift `tiles`, for a class that has only a few dozen characters.

    A rotation by 180° gives a new character with the same slant and stroke contrast.
    """
    rotated = [tile[::-1, ::-1] if rng.random() < 0.4 else tile for tile in tiles]
    padded = np.pad(splice_tiles(rotated, rng, 8), _MAX_SHIFT, constant_values=255)
    y, x = (rng.randint(0, 2 * _MAX_SHIFT) for _ in "yx")
    return padded[y : y + TILE_SIZE, x : x + TILE_SIZE]
