"""Simulating what a text detector returns: text in any script, icons, patterns and backgrounds."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from string import digits

import cv2
import numpy as np

from fontid.rendering.lines import PlacedGlyph, RenderedLine, compose_line
from fontid.rendering.renderer import UndrawableError
from fontid.synthesis import effects, scripts
from fontid.synthesis.simulator import Frame, Simulator
from fontid.training.data.batches import Shard
from fontid.typefaces.collection import select_popular_designs
from fontid.typefaces.letters import LATIN
from fontid.typefaces.scripts import Script
from fontid.utils.arrays import Uint8Image
from fontid.utils.images import resize_image

_GLYPH_SIZE = 54  # Pixels.
#: None is not text, and a script that is not listed is `Script.OTHER`.
_SCRIPT_CLASSES = {
    LATIN: Script.LATIN,
    "cyrillic": Script.CYRILLIC,
    "greek": Script.CYRILLIC,
    "han": Script.CHINESE,
    "icons": None,
    "symbols": None,
}


class LineCandidateGenerator:
    """Renders line candidates in the faces of `simulator`.

    `chinese_images` are images of single characters, for calligraphy, which has no fonts.
    """

    def __init__(self, simulator: Simulator, chinese_images: Sequence[Uint8Image]) -> None:
        self.simulator, self._chinese_images = simulator, chinese_images
        self._latin_faces, self._non_latin_faces = scripts.group_faces_by_script(simulator.faces)
        popular_designs = select_popular_designs(simulator.faces)
        self._latin_faces += [
            index for index in self._latin_faces if simulator.faces[index].design in popular_designs
        ]

    def select_shard(self, shard: Shard) -> "LineCandidateGenerator":
        """Return a copy that renders Latin text only in the faces of `shard`, if it has any."""
        generator = copy.copy(self)
        if latin_faces := [index for index in self._latin_faces if index in shard]:
            generator._latin_faces = latin_faces
        return generator

    def render_line(
        self, length: float, rng: Random, latin_probability: float
    ) -> tuple[Script | None, RenderedLine]:
        """Return a script class, and a line of it that is about `length` letter heights long.

        Greek has the class of Cyrillic, and None is not text. `latin_probability` applies to the
        lines that are rendered from fonts.
        """
        if rng.random() < 0.06:
            return None, _render_pattern(length, rng)
        if self._non_latin_faces and rng.random() > latin_probability:
            names = list(self._non_latin_faces)
            script = rng.choices(names, [scripts.SCRIPTS[name][0] for name in names])[0]
            count = math.ceil(
                length * (0.8 if script in (*scripts.SQUARE_SCRIPTS, "hangul") else 1.5)
            )
            with suppress(UndrawableError):
                line = self._render_non_latin_line(script, count, rng)
                return _SCRIPT_CLASSES.get(script, Script.OTHER), line
        count = math.ceil(length * 1.5)
        if rng.random() < 0.05:  # Text such as "noon" and "1000" resembles a pattern.
            with suppress(UndrawableError):
                return Script.LATIN, self._render_repetitive_line(count, rng)
        line = self.simulator.render_phrase(rng.choice(self._latin_faces), LATIN, count, rng)
        return Script.LATIN, compose_line(line.glyphs[:count], line.text, line.size)

    def _render_repetitive_line(self, character_count: int, rng: Random) -> RenderedLine:
        alphabet = rng.choice(
            [rng.choice(digits) + "00", rng.choice("aeio") + rng.choice("lmnpst")]
        )
        suffix = rng.choices(alphabet, k=min(character_count - 1, rng.randrange(5)))
        convert_case = rng.choice([str.lower, str.capitalize, str.upper])
        renderer = self.simulator.get_renderer(rng.choice(self._latin_faces))
        return renderer.render_line(convert_case(alphabet[:2] + "".join(suffix)))

    def _render_non_latin_line(
        self, script: str, character_count: int, rng: Random
    ) -> RenderedLine:
        if script == "han" and self._chinese_images and rng.random() < 0.55:
            advance, side = _GLYPH_SIZE * rng.uniform(1, 1.3), _GLYPH_SIZE + 6
            images = rng.choices(self._chinese_images, k=character_count)
            coverages = [255 - resize_image(image, side, side) for image in images]
            glyphs = _position_glyphs(coverages, advance, -_GLYPH_SIZE - 3)
            return compose_line(glyphs, "字" * character_count, _GLYPH_SIZE)
        renderer = self.simulator.get_renderer(rng.choice(self._non_latin_faces[script]))
        is_text = _SCRIPT_CLASSES.get(script, Script.OTHER) is not None
        tracking = rng.uniform(0, 0.2) * (rng.random() < 0.2) if is_text else rng.uniform(0, 1)
        line = renderer.render_line(
            scripts.generate_random_text(script, character_count, rng), tracking * renderer.size
        )
        # A Chinese line's baseline is the bottom of its characters, and its size is their height.
        if not is_text or (script == "han" and len(line.coverage) > _GLYPH_SIZE):
            return replace(line, baseline=len(line.coverage), size=len(line.coverage))
        return line

    def render_background(self, frame: Frame, rng: Random) -> Uint8Image:
        """Return a crop of a photo at the size of `frame`, or a blank one if there are none."""
        if not self.simulator.backgrounds:
            blank = np.zeros((frame.height, frame.width), np.uint8)
            return effects.simulate_photograph(blank, frame.size, rng, {})
        photo = rng.choice(self.simulator.backgrounds)
        max_scale = min(len(photo) / frame.height, photo.shape[1] / frame.width)
        scale = rng.uniform(0.2, 1) * rng.random() * max_scale + 0.1
        centre = rng.uniform(0.2, 0.8) * photo.shape[1], rng.uniform(0.2, 0.8) * len(photo)
        crop = cv2.getRectSubPix(
            photo, (int(frame.width * scale), int(frame.height * scale)), centre
        )
        return np.asarray(cv2.resize(crop, (frame.width, frame.height)))


def _position_glyphs(
    coverages: Sequence[Uint8Image], advance: float, top: int
) -> list[PlacedGlyph]:
    return [
        PlacedGlyph(coverage, int(index * advance), top, index, index * advance, advance)
        for index, coverage in enumerate(coverages)
    ]


def _render_pattern_shape(width: int, rng: Random) -> Uint8Image:
    height = _GLYPH_SIZE
    shape = np.zeros((height, width), np.uint8)
    thickness = rng.choice([cv2.FILLED, cv2.FILLED, 2, 4, 7])
    if rng.random() < 0.15:
        centre = width // 2, height // 2
        cv2.ellipse(shape, (centre, (width - 3, height - 3), 0), [255], thickness)
    else:
        cv2.rectangle(shape, (1, 1), (width - 2, height - 2), [255], thickness)
    if rng.random() < 0.3:  # A truss, of crosses or of a zigzag.
        shape[:] = 0
        top_xs = rng.choice([(width, 0), (width // 2,) * 2])
        for top_x, bottom_x in zip(top_xs, (0, width), strict=True):
            cv2.line(shape, (top_x, 0), (bottom_x, height), [255], rng.randint(3, 9))
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        x, y = (round(side * rng.choice([1 / 3, 1 / 2, 2 / 3])) for side in (width, height))
        endpoints = rng.choice(
            [((x, 0), (x, height)), ((0, y), (width, y)), ((0, 0), (width, height))]
        )
        cv2.line(shape, *endpoints, [0 if thickness == cv2.FILLED else 255], rng.randint(1, 4))
    return shape


def _render_pattern(length: float, rng: Random) -> RenderedLine:
    """Repeat one or two shapes, to resemble windows, railings, tiles and buttons."""
    width = round(_GLYPH_SIZE * rng.uniform(0.12, 1.2))
    shapes = [_render_pattern_shape(width, rng) for _ in range(rng.choice([1, 1, 2]))]
    advance = width + _GLYPH_SIZE * rng.uniform(0, 0.7)
    count = math.ceil(length * _GLYPH_SIZE / advance)
    coverages = [
        np.asarray(rng.choice(shapes) * rng.uniform(0.6, 1), np.uint8) for _ in range(count)
    ]
    glyphs = _position_glyphs(coverages, advance, -_GLYPH_SIZE)
    return compose_line(glyphs, "#" * count, _GLYPH_SIZE)
