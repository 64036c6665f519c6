"""Extracting an SVG's text as runs, and replacing its text elements with groups for probes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from fontid.io.image import CAP_HEIGHT, EmbeddedText
from fontid.io.svg.cascade import DOUBT
from fontid.io.svg.context import Context
from fontid.io.svg.document import BLUR_RADIUS, GRAPHICS_TAGS, TEXT_TAGS, index_elements_by_id
from fontid.io.svg.fonts import FontSelector
from fontid.io.svg.layout import Glyph, TextLayout, is_displayed
from fontid.io.svg.styles import (
    compute_viewport,
    format_matrix,
    make_affine,
    parse_length,
    parse_origin,
    parse_transform,
)
from fontid.utils.arrays import PointArray

_MAX_BASELINE_SHIFT = 0.3  # In ems. A larger shift starts a new run.
_MAX_GAP = 2  # In ems. A wider gap starts a new run.
_MAX_GAP_FRACTION = 0.5  # The gap may also be this fraction of the run's estimated width.
_MAX_BLUR = 0.2  # In ems. Text with a larger blur radius is illegible.
_CSS_TRANSFORM = re.compile(r"\d(px|deg|rad|turn)|(translate|scale)[XY]")
_CONTAINER_TAGS = ("svg", "g", "a")


@dataclass(frozen=True, eq=False)
class Run:
    """Consecutive glyphs of one line and one style."""

    glyphs: list[Glyph]
    group: Element  #: The element that replaces the text in the tree.

    @property
    def context(self) -> Context:
        """The style and the coordinate system."""
        return self.glyphs[0].context

    @cached_property
    def _geometry(self) -> PointArray:
        return np.array([(glyph.x, glyph.y, glyph.advance, glyph.angle) for glyph in self.glyphs])

    def get_cell_points(self, fractions: list[tuple[float, float]]) -> PointArray:
        """Return points in each glyph's cell, in user units, of shape (glyphs, `fractions`, 2).

        Each of `fractions` is a fraction of the advance and a fraction of the cap height.
        """
        x, y, advance, angle = self._geometry.T[..., None]
        along, above = np.transpose(fractions)
        along, above = along * advance, above * CAP_HEIGHT * self.context.em
        cos, sin = np.cos(angle), np.sin(angle)
        return np.stack([x + along * cos + above * sin, y + along * sin - above * cos], -1)

    def transform_points(self, points: PointArray) -> PointArray:
        """Convert `points` from user units to CSS pixels."""
        matrix = self.context.matrix
        return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])

    @cached_property
    def cells(self) -> PointArray:
        """The corners of each glyph's cell, in user units, clockwise from the top left."""
        return self.get_cell_points([(0, 1), (1, 1), (1, 0), (0, 0)])

    def format_cells(self) -> str:
        """Return `cells` as path data."""
        rows = self.cells.reshape(-1, 8).tolist()
        return "".join(
            "M{:.9g} {:.9g}L{:.9g} {:.9g} {:.9g} {:.9g} {:.9g} {:.9g}Z".format(*row) for row in rows
        )

    def build_embedded_text(self, start: int, end: int, colour: str) -> EmbeddedText | None:
        """Describe glyphs `start` to `end` in CSS pixels; None if illegible or not alphanumeric."""
        indices = [i for i in range(start, end) if not self.glyphs[i].character.isspace()]
        text = "".join(glyph.character for glyph in self.glyphs[start:end])
        context, font = self.context, self.glyphs[0].font
        x_scale = float(np.hypot(*context.matrix[:2, 0]))
        y_scale = float(abs(np.linalg.det(context.matrix))) / (x_scale or 1)
        if not (
            any(map(str.isalnum, text)) and context.em * y_scale * _MAX_BLUR > context.blur_radius
        ):
            return None
        first, last = self.cells[indices[0]], self.cells[indices[-1]]
        return EmbeddedText(
            text=" ".join(text.split()),
            declared_name=font.name,
            is_font_embedded=False,
            corners=self.transform_points(np.array([first[0], last[1], last[2], first[3]])),
            font_px=context.em * y_scale,
            colour=colour,
            weight=font.weight,
            italic=font.italic,
            tracking_em=round(float(context.properties["letter-spacing"]) / context.em, 3),
            width_scale=round(x_scale / y_scale, 3),
            stretch=100 if font.program and not font.program.face.axes else context.stretch,
            doubt=context.properties[DOUBT] or font.doubt,
        )


def extract_runs(root: Element, fonts: FontSelector, size: tuple[float, float]) -> list[Run]:
    """Return the runs that name a font, for a `root` of `size` in CSS pixels.

    Each text element becomes a group. It contains the outlines of any text whose embedded font has
    no name, so that this text is matched by its shapes.
    """
    layout = TextLayout(fonts, index_elements_by_id(root))
    runs = []
    for run in list(_iterate_runs(root, Context(make_affine(), size), layout)):
        if not np.isfinite(run.transform_points(run.cells)).all():
            continue
        if run.context.background.startswith("#"):
            add_path(
                run.group, run.format_cells(), run.context.background, run.context.span_opacity
            )
        if run.glyphs[0].font.name:
            runs.append(run)
        else:
            _draw_outlines(run)
    return runs


def add_path(group: Element, path_data: str, paint: str, opacity: float) -> Element:
    """Append a path that inherits no paint to `group`, and return it."""
    attributes = {"d": path_data, "fill": paint, "fill-opacity": str(opacity), "stroke": "none"}
    attributes |= dict.fromkeys(("marker-start", "marker-mid", "marker-end"), "none")
    return SubElement(group, "path", attributes | {"visibility": "visible", "fill-rule": "nonzero"})


def _draw_outlines(run: Run) -> None:
    from fontTools.pens.svgPathPen import SVGPathPen
    from fontTools.pens.transformPen import TransformPen

    pen = SVGPathPen(None)
    for glyph in run.glyphs:
        program = glyph.font.program
        if program and (glyph_id := program.shaper.get_nominal_glyph(ord(glyph.character))):
            scale = run.context.em / program.em
            cos, sin = scale * math.cos(glyph.angle), scale * math.sin(glyph.angle)
            transform = cos, sin, sin, -cos, float(glyph.x), float(glyph.y)
            program.shaper.draw_glyph_with_pen(glyph_id, TransformPen(pen, transform))
    for paint, opacity in run.context.paints[:1]:
        add_path(run.group, pen.getCommands(), paint, opacity)


def _iterate_runs(element: Element, parent: Context, layout: TextLayout) -> Iterator[Run]:
    if element.tag in (*GRAPHICS_TAGS, "use") and _CSS_TRANSFORM.search(
        element.get("transform", "")
    ):
        _normalise_transform(element, parent)  # A shape's position decides which text it covers.
    if element.tag not in (*_CONTAINER_TAGS, *TEXT_TAGS) or not is_displayed(element):
        return
    context = parent.inherit_style(element)
    context = replace(context, matrix=parent.matrix @ _normalise_transform(element, parent))
    if radius := _get_blur_radius(element, layout.elements_by_id):
        radius *= math.sqrt(abs(np.linalg.det(context.matrix)))
        context = replace(context, blur_radius=math.hypot(context.blur_radius, radius))
    if element.tag in TEXT_TAGS:
        yield from _replace_text_element(element, context, layout)
        return
    if element.tag == "svg":
        x, y, width, height = _parse_rectangle(element, context)
        viewport_matrix, viewport_size = compute_viewport(element, width, height)
        matrix = context.matrix @ make_affine(x=x, y=y) @ viewport_matrix
        context = replace(context, matrix=matrix, viewport_size=viewport_size)
    for child in element:
        yield from _iterate_runs(child, context, layout)


def _get_blur_radius(element: Element, elements_by_id: dict[str, Element]) -> float:
    """Return the standard deviation of the blur that is the `filter` of `element`, or 0."""
    if not (match := re.match(r"""(url|blur)\(\s*['"]?([^'")]*)""", element.get("filter", ""))):
        return 0
    definition = elements_by_id.get(match[2])
    return parse_length(match[2] if definition is None else definition.get(BLUR_RADIUS))


def _normalise_transform(element: Element, context: Context) -> PointArray:
    """Return the transform of `element`, and rewrite it in a syntax that the renderer supports."""
    if "transform" not in element.attrib:
        return make_affine()
    x, y = parse_origin(element.attrib.pop("transform-origin", "0 0"), context.viewport_size)
    transform = parse_transform(element.attrib["transform"])
    matrix: PointArray = make_affine(x=x, y=y) @ transform @ make_affine(x=-x, y=-y)
    element.set("transform", format_matrix(matrix))
    return matrix


def _parse_rectangle(element: Element, context: Context) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of `element`; by default, those of the viewport."""
    width, height = context.viewport_size
    return (
        parse_length(element.get("x"), width),
        parse_length(element.get("y"), height),
        parse_length(element.get("width"), width, default=width),
        parse_length(element.get("height"), height, default=height),
    )


def _replace_text_element(element: Element, context: Context, layout: TextLayout) -> list[Run]:
    """Lay out `element`, then convert it to an empty group with the same effects."""
    if element.tag == "text":
        glyphs = layout.lay_out_text(element, context)
    else:
        region = element.find("flowRegion/rect")
        x, y, width, height = _parse_rectangle(element if region is None else region, context)
        glyphs = layout.lay_out_flow(element, context, (x, y), width)
    is_clipped = element.tag != "text" and element.get("overflow") != "visible"
    element.tag, element.text, element[:] = "g", None, []
    group = element
    if is_clipped:
        rectangle = {"x": str(x), "y": str(y), "width": str(width), "height": str(height)}
        group = SubElement(element, "svg", rectangle, viewBox=" ".join(rectangle.values()))
        if min(width, height) <= 0:
            return []
    return [Run(run_glyphs, group) for run_glyphs in _split_runs(glyphs)]


def _split_runs(glyphs: list[Glyph]) -> list[list[Glyph]]:
    runs: list[list[Glyph]] = []
    for glyph in glyphs:
        if math.isnan(glyph.x):
            continue
        if runs and _is_continuation(runs[-1], glyph):
            runs[-1].append(glyph)
        elif not glyph.character.isspace():
            runs.append([glyph])
    return runs


def _is_continuation(run: list[Glyph], glyph: Glyph) -> bool:
    """Return whether `glyph` extends `run`. Manual kerning splits a word into spans."""
    previous, style, other = run[-1], run[0].context, glyph.context
    dx, dy = glyph.x - previous.x, glyph.y - previous.y
    cos, sin = math.cos(previous.angle), math.sin(previous.angle)
    gap, shift = dx * cos + dy * sin - previous.advance, dy * cos - dx * sin
    max_gap = _MAX_GAP * style.em + _MAX_GAP_FRACTION * abs(previous.anchor_distance)
    if abs(shift) > _MAX_BASELINE_SHIFT * style.em or abs(gap) > max_gap:
        return False
    return glyph.character.isspace() or (
        glyph.font == run[0].font
        and (style.em, style.paints, style.background) == (other.em, other.paints, other.background)
        and style.properties == other.properties
    )
