"""Deciding which glyphs of an SVG's text are visible, from what the renderer draws.

A probe is a run's glyph cells, filled with its paint, at its position in the tree. Whatever covers,
clips, masks or fades the text does the same to the probe. A glyph is visible if its probe changes
the rendered pixels.
"""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from fontid.io.image import EmbeddedText
from fontid.io.svg.layout import WIDTH_TOLERANCE
from fontid.io.svg.renderer import Region, Renderer
from fontid.io.svg.text import Run, add_path
from fontid.utils.arrays import PointArray, Uint8Image

# Fractions of a glyph's advance and cap height.
_SAMPLE_FRACTIONS = list(itertools.product((0.3, 0.7), (0.15, 0.3, 0.5, 0.7, 0.85)))
_MIN_VISIBLE_FRACTION = 0.5  # Of a glyph's samples.
_MIN_CONTRAST = 6  # In a premultiplied channel, out of 255.
# The error of an estimated position, as a fraction of its distance from the stated position.
_POSITION_ERROR = 0.15
_MAX_COORDINATE = 30_000  # In pixels, within the range of OpenCV's drawing functions.


class _Probe:
    """The cells of `run` in one `paint`. Until it is measured, no glyph is visible."""

    def __init__(self, run: Run, paint: str, opacity: float, region: Region) -> None:
        self.paint, self.colour = paint, paint[:7]
        self.element = add_path(run.group, run.format_cells(), "none", opacity)

        def convert_to_pixels(points: PointArray) -> PointArray:
            pixels = (run.transform_points(points) - region.origin) * region.scale
            return np.asarray(np.clip(pixels, -_MAX_COORDINATE, _MAX_COORDINATE))

        self._cells = convert_to_pixels(run.cells).astype(np.int32)
        corners = self._cells.reshape(-1, 2).clip(0, np.subtract(region.size, 1))
        (x0, y0), (x1, y1) = corners.min(0), corners.max(0) + 1
        self.bounds = slice(y0, y1), slice(x0, x1)
        samples = convert_to_pixels(run.get_cell_points(_SAMPLE_FRACTIONS))
        self._is_inside = ((samples >= 0) & (samples < region.size)).all(-1)
        indices = samples.astype(int).clip(0, np.subtract(region.size, 1))
        self._sample_indices = indices[..., 1], indices[..., 0]
        self.is_on_canvas = self._is_inside.mean(1) >= _MIN_VISIBLE_FRACTION
        self.is_visible = np.zeros(len(run.glyphs), bool)

    def compute_mask(self) -> NDArray[np.bool_]:
        """Return the pixels within `bounds` that the cells touch."""
        rows, columns = self.bounds
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        for cell in self._cells - np.array([columns.start, rows.start], np.int32):
            cv2.fillConvexPoly(mask, cell, (1,))
        return np.asarray(mask, bool)

    def measure_visibility(self, background: Uint8Image, probed: Uint8Image) -> None:
        """Compare the RGBA renderings without (`background`) and with (`probed`) this probe."""
        before, after = background[self._sample_indices], probed[self._sample_indices]
        contrast = np.abs(_premultiply_alpha(after) - _premultiply_alpha(before)).max(-1)
        is_changed = (contrast >= _MIN_CONTRAST) & self._is_inside
        self.is_visible = is_changed.mean(1) >= _MIN_VISIBLE_FRACTION
        if not self.paint.startswith("#") and is_changed.any():  # A gradient or a pattern.
            self.colour = "#" + bytes(after[is_changed][:, :3].mean(0).round().astype("u1")).hex()


def _premultiply_alpha(pixels: Uint8Image) -> PointArray:
    alpha = pixels[..., 3:].astype(float)
    return np.concatenate([pixels[..., :3] * alpha / 255, alpha], -1)


def find_visible_texts(
    runs: list[Run], renderer: Renderer, region: Region, background: Uint8Image | None
) -> list[EmbeddedText]:
    """Return the visible parts of `runs`, in CSS pixels. `region` is the whole SVG.

    `background` is the rendering of `region`, if the caller already has it.
    """
    probes = {run: [_Probe(run, *paint, region) for paint in run.context.paints] for run in runs}
    pending = [probe for group in probes.values() for probe in group if probe.is_on_canvas.any()]
    # Unpainted probes enlarge the bounding boxes that clip paths, masks and filters refer to.
    if pending and (background is None or renderer.has_layers):
        background = renderer.render_region(region)
    while pending and background is not None:
        batch, pending = _select_disjoint_probes(pending, region)
        for probe in batch:
            probe.element.set("fill", probe.paint)
        probed = renderer.render_region(region)
        for probe in batch:
            probe.element.set("fill", "none")
            probe.measure_visibility(background, probed)
    return [text for run in runs for text in _iterate_visible_parts(run, probes[run])]


def _select_disjoint_probes(
    probes: list[_Probe], region: Region
) -> tuple[list[_Probe], list[_Probe]]:
    """Split `probes` into a batch that can share one rendering, and the remainder."""
    is_occupied = np.zeros(region.size[::-1], bool)
    batch, remainder = [], []
    for probe in probes:
        mask = probe.compute_mask()
        if (is_occupied[probe.bounds] & mask).any():
            remainder.append(probe)
        else:
            is_occupied[probe.bounds] |= mask
            batch.append(probe)
    return batch, remainder


def _iterate_visible_parts(run: Run, probes: list[_Probe]) -> Iterator[EmbeddedText]:
    if not (probes := [probe for probe in probes if probe.is_visible.any()]):
        return
    is_visible = np.asarray(np.any([probe.is_visible for probe in probes], 0))
    if not is_visible.all() and not run.glyphs[0].font.program:
        is_visible = _allow_for_position_error(run, is_visible, probes[0].is_on_canvas)
    edges = np.flatnonzero(np.diff(np.r_[False, is_visible, False]))
    for start, end in edges.reshape(-1, 2).tolist():
        if text := run.build_embedded_text(start, end, probes[0].colour):
            yield text


def _allow_for_position_error(
    run: Run, is_visible: NDArray[np.bool_], is_on_canvas: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Correct `is_visible` for a `run` whose advances are estimates.

    A glyph is hidden if its true position may be in a hidden cell. A glyph that is just off the
    canvas is visible, because the canvas of a logo fits the true width.
    """
    advances = np.array([max(glyph.advance, 0) for glyph in run.glyphs])
    distances = np.array([glyph.anchor_distance for glyph in run.glyphs]) + advances / 2
    centres = advances.cumsum() - advances / 2

    def get_cell_indices(shift_fraction: float) -> NDArray[np.intp]:
        positions = centres + shift_fraction * distances
        return np.asarray(np.searchsorted(advances.cumsum(), positions).clip(0, len(centres) - 1))

    has_size = (advances > 0) & [not glyph.character.isspace() for glyph in run.glyphs]
    hidden_counts = np.r_[0, np.cumsum(is_on_canvas & ~is_visible & has_size)]
    first, last = np.sort([get_cell_indices(sign * _POSITION_ERROR) for sign in (-1, 1)], 0)
    may_fit = is_visible[get_cell_indices(1 / WIDTH_TOLERANCE - 1)] & ~is_on_canvas
    is_candidate = is_visible | may_fit | ~has_size
    return np.asarray(is_candidate & (hidden_counts[last + 1] == hidden_counts[first]))
