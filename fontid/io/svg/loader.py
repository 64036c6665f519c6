"""Loading an SVG. Its embedded text is extracted, and never rendered in a fallback font."""

import math
from dataclasses import replace
from typing import BinaryIO
from xml.etree.ElementTree import Element

import numpy as np
from PIL import Image

from fontid.io.image import Box, LoadedImage, check_page_number, clip_box
from fontid.io.raster import flatten_to_rgb
from fontid.io.svg.cascade import StyleSheet, compute_values
from fontid.io.svg.document import read_svg
from fontid.io.svg.fonts import FontSelector
from fontid.io.svg.renderer import Region, Renderer
from fontid.io.svg.structure import expand_text_references, resolve_conditions
from fontid.io.svg.styles import WINDOW_SIZE, parse_length, parse_view_box
from fontid.io.svg.text import Run, extract_runs
from fontid.io.svg.visibility import find_visible_texts
from fontid.utils.arrays import PointArray
from fontid.utils.errors import FontidError

_DEFAULT_SCALE = 2  # Rendered pixels per CSS pixel, subject to the limits below.
_MIN_PIXELS, _MAX_PIXELS = 500_000, 6_000_000
_MAX_SIDE = 8000
_MIN_INTRINSIC_SIDE, _MAX_INTRINSIC_SIDE = 1e-6, 1e9  # In CSS pixels.
# For an SVG without a size: where its content is searched for, and the margin and the minimum
# size of its canvas, in CSS pixels.
_CONTENT_REGION = Region((0, 0), (1000, 1000), 1 / 8)
_CONTENT_MARGIN, _MIN_CONTENT_SIZE = 16, (300, 150)


def load_svg(file: BinaryIO, box: Box | None, page: int) -> LoadedImage:
    """Load the SVG in `file`, cropped to `box`. `page` must be 1.

    The original image, which boxes and sizes refer to, has the intrinsic size in CSS pixels.
    """
    root = read_svg(file)
    check_page_number(page, 1)
    style_sheet = StyleSheet(root)
    style_sheet.apply_cascade()
    resolve_conditions(root)
    expand_text_references(root)
    compute_values(root, {})
    width, height = _compute_intrinsic_size(root)
    viewport_size = width or WINDOW_SIZE[0], height or WINDOW_SIZE[1]
    root.attrib |= {"x": "0", "y": "0", "overflow": "visible"}
    root.attrib |= {"width": str(viewport_size[0]), "height": str(viewport_size[1])}
    with np.errstate(all="ignore"):  # Runs with coordinates that overflow are dropped.
        runs = extract_runs(root, FontSelector(style_sheet.font_faces), viewport_size)
    renderer = Renderer(root)
    if not (width and height):
        content_width, content_height = _measure_content(renderer, runs)
        width, height = width or content_width, height or content_height
    x0, y0, x1, y1 = clip_box(box, math.ceil(width), math.ceil(height))
    region = _plan_region((x0, y0), min(x1, width) - x0, min(y1, height) - y0)
    renderer.check_cost(region)
    rgba = renderer.render_region(region)
    canvas = _plan_region((0, 0), width, height)
    embedded_texts = tuple(
        replace(text, corners=(text.corners - (x0, y0)) * region.scale)
        for text in find_visible_texts(runs, renderer, canvas, rgba if canvas == region else None)
        if (text.corners.max(0) > (x0, y0)).all() and (text.corners.min(0) < (x1, y1)).all()
    )
    pixels = flatten_to_rgb(Image.fromarray(rgba))
    residual_pixels = None if (pixels == pixels[0, 0]).all() else pixels
    return LoadedImage(pixels, 1 / region.scale, (x0, y0), embedded_texts, residual_pixels)


def _compute_intrinsic_size(root: Element) -> tuple[float, float]:
    """Return the width and height in CSS pixels. A missing one is from the `viewBox`, or else 0."""
    width, height = parse_length(root.get("width")), parse_length(root.get("height"))
    if view_box := parse_view_box(root):
        view_width, view_height = view_box[2:]
        width = width or height * view_width / view_height or view_width
        height = height or width * view_height / view_width
    if any(
        side and not _MIN_INTRINSIC_SIDE < side < _MAX_INTRINSIC_SIDE for side in (width, height)
    ):
        raise FontidError(f"The SVG has an invalid width or height: {width:g}×{height:g}.")
    return width, height


def _measure_content(renderer: Renderer, runs: list[Run]) -> tuple[float, float]:
    """Return the size of a canvas that contains the graphics and `runs`, in CSS pixels."""
    alpha = renderer.render_region(_CONTENT_REGION)[..., 3]
    points: list[PointArray] = [np.argwhere(alpha)[:, ::-1] / _CONTENT_REGION.scale]
    points += [run.transform_points(run.cells).reshape(-1, 2) for run in runs]
    extent = np.concatenate(points).max(0, initial=0) + _CONTENT_MARGIN
    width, height = np.ceil(extent).clip(_MIN_CONTENT_SIZE, _MAX_SIDE).tolist()
    return width, height


def _plan_region(origin: tuple[int, int], width: float, height: float) -> Region:
    """Choose the resolution for `width` × `height` CSS pixels from `origin`."""
    area = min(max(width * height * _DEFAULT_SCALE**2, _MIN_PIXELS), _MAX_PIXELS)
    scale = min(math.sqrt(area / width / height), _MAX_SIDE / max(width, height))
    return Region(origin, (math.ceil(width * scale), math.ceil(height * scale)), scale)
