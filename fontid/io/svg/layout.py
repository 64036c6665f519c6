"""Positioning the characters of `text`, `foreignObject` and `flowRoot` elements.

Advances are estimates, unless the SVG embeds the font.
"""

import contextlib
import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np

from fontid.io.svg.context import Context
from fontid.io.svg.fonts import FontSelector, SelectedFont
from fontid.io.svg.styles import STRETCH_KEYWORDS, parse_length, parse_transform
from fontid.utils.arrays import PointArray
from fontid.utils.errors import FontidError

MAX_CHARACTERS = 200_000
#: The factor by which an estimated width may exceed the true one.
WIDTH_TOLERANCE = 1.3

# In ems, for a typical sans serif.
_ADVANCES = (
    dict.fromkeys("ABCDEFGHJKLNOPQRSTUVXYZ&", 0.66)
    | dict.fromkeys(" \xa0ijlI.,:;'!|", 0.26)
    | dict.fromkeys("frt-()[]/", 0.33)
    | dict.fromkeys("mwMW@%", 0.85)
)
_DEFAULT_ADVANCE, _MONOSPACE_ADVANCE = 0.55, 0.6
_MONOSPACE_FAMILY = re.compile(r"mono(space|\b)|courier|consol|menlo|\bcode\b", re.I)
_NARROW_FAMILY = re.compile("cond|narrow|compressed", re.I)
_LINE_HEIGHT, _ASCENT = 1.2, 0.9  # In ems.
_BASELINE_SHIFTS = {"middle": 0.26, "central": 0.35, "hanging": 0.72, "text-before-edge": _ASCENT}
_ALIGNMENT_FRACTIONS = {"middle": 0.5, "center": 0.5, "end": 1.0, "right": 1.0}
_CURVE_SAMPLE_COUNT = 16
_SPAN_TAGS = ("tspan", "textPath", "a")
_BLOCK_TAG = re.compile(r"div|p|h[1-6]|li|tr|br|pre|blockquote|flow(Para|Div|Line)")
_UNRENDERED_TAG = re.compile(
    r"style|script|head|title|desc|metadata|template|noscript|svg|foreign|flowRegion.*"
)
#: The properties that a browser's own style sheet sets on HTML elements.
_HTML_DEFAULTS = {
    **{tag: {"font-weight": "bolder"} for tag in ("b", "strong")},
    **{tag: {"font-style": "italic"} for tag in ("i", "em", "cite")},
    **{tag: {"font-family": "monospace"} for tag in ("code", "pre", "kbd", "tt")},
    **{
        f"h{level}": {"font-weight": "bold", "font-size": f"{size}em"}
        for level, size in enumerate((2, 1.5, 1.17, 1, 0.83, 0.67), 1)
    },
    "th": {"font-weight": "bold"},
}


@dataclass(slots=True)
class Glyph:
    """A character whose origin is on the baseline at (`x`, `y`), in user units."""

    character: str
    context: Context
    font: SelectedFont
    advance: float
    x: float = 0
    y: float = 0
    angle: float = 0  #: Clockwise, in radians.
    anchor_distance: float = 0  #: The signed distance from the position that the SVG states.


class TextLayout:
    """Lays out the text elements of one SVG."""

    def __init__(self, fonts: FontSelector, elements_by_id: dict[str, Element]) -> None:
        self._fonts, self.elements_by_id = fonts, elements_by_id
        self._character_count = 0

    def _create_glyphs(self, text: str | None, context: Context, previous: str) -> Iterator[Glyph]:
        """Yield unpositioned glyphs for `text`, which follows the character `previous`."""
        properties = context.properties
        if properties["space"] == "preserve" or properties["white-space"].startswith("pre"):
            text = re.sub(r"[\t\r\n]", " ", text or "")
        else:
            text = re.sub(r"[ \t\r\n]+", " ", text or "")
            text = text.lstrip(" ") if previous == " " else text
        case_functions = {"uppercase": str.upper, "lowercase": str.lower}
        if convert_case := case_functions.get(properties["text-transform"]):
            text = convert_case(text)
        self._character_count += len(text)
        if self._character_count > MAX_CHARACTERS:
            raise FontidError(f"The SVG is over the limit of {MAX_CHARACTERS:,} characters.")
        for character in text:
            font = self._fonts.select_font(
                properties["font-family"], context.weight, context.italic, character
            )
            advance = context.em * _get_advance(character, font, context.stretch)
            advance += float(properties["letter-spacing"])
            advance += float(properties["word-spacing"]) if character == " " else 0
            yield Glyph(character, context, font, advance)

    def lay_out_text(self, element: Element, context: Context) -> list[Glyph]:
        """Return the glyphs of the `text` element `element`."""
        glyphs: list[Glyph] = []
        positions: dict[str, dict[int, float]] = {"x": {}, "y": {}, "dx": {}, "dy": {}}
        spans: list[tuple[Element, slice]] = []

        def add_span(span: Element, style: Context) -> None:
            start = len(glyphs)
            for child in [None, *span]:
                if child is not None and child.tag in _SPAN_TAGS and is_displayed(child):
                    add_span(child, _inherit_span_style(child, style))
                text = span.text if child is None else child.tail
                glyphs.extend(
                    self._create_glyphs(text, style, glyphs[-1].character if glyphs else " ")
                )
            spans.append((span, slice(start, len(glyphs))))
            for name, values in positions.items():  # A descendant's values take precedence.
                lengths = span.get(name, "").replace(",", " ").split()
                base = style.viewport_size[name.endswith("y")]
                for index, length in zip(range(start, len(glyphs)), lengths, strict=False):
                    values.setdefault(index, parse_length(length, base, style.em))
            if span.tag == "textPath":
                positions["x"].setdefault(start, 0)
                positions["y"][start] = 0

        add_span(element, context)
        for span, indices in spans:
            width = sum(glyph.advance for glyph in glyphs[indices])
            if (length := parse_length(span.get("textLength"), em=context.em)) > 0 and width > 0:
                for glyph in glyphs[indices]:
                    glyph.advance *= length / width
        _position_glyphs(glyphs, positions, context)
        for span, indices in spans:
            path = self.elements_by_id.get(span.get("href", ""))
            if span.tag == "textPath":
                _place_on_path(glyphs[indices], path, span.get("startOffset"))
        return glyphs

    def lay_out_flow(
        self, element: Element, context: Context, origin: tuple[float, float], width: float
    ) -> list[Glyph]:
        """Return the glyphs of HTML or flowed text, wrapped to `width` from `origin`."""
        glyphs: list[Glyph] = []
        paragraph: list[Glyph] = []
        y = origin[1]

        def end_paragraph(left: float, line_width: float) -> None:
            nonlocal y
            for line in _wrap_lines(paragraph, line_width * WIDTH_TOLERANCE):
                em = max(glyph.context.em for glyph in line)
                _align_line(line, left, y + _ASCENT * em, line_width)
                y += _LINE_HEIGHT * em
            glyphs.extend(paragraph)
            paragraph.clear()

        def add_node(node: Element, style: Context, left: float, line_width: float) -> None:
            nonlocal y
            for child in [None, *node]:
                if child is not None and _is_flow_content(child):
                    child_style = _inherit_html_style(child, style)
                    if _BLOCK_TAG.fullmatch(child.tag):
                        end_paragraph(left, line_width)
                        indent = _sum_offsets(child, "left")
                        y += _sum_offsets(child, "top")
                        # A narrower block, such as draw.io's of 1 pixel, only anchors its content.
                        block_width = parse_length(child.get("width"), line_width)
                        block_width = block_width if block_width > style.em else line_width - indent
                        add_node(child, child_style, left + indent, block_width)
                        end_paragraph(left + indent, block_width)
                    else:
                        add_node(child, child_style, left, line_width)
                previous = paragraph[-1].character if paragraph else " "
                text = node.text if child is None else child.tail
                paragraph.extend(self._create_glyphs(text, style, previous))

        add_node(element, context, origin[0], width)
        end_paragraph(origin[0], width)
        return glyphs


def is_displayed(element: Element) -> bool:
    """Return False if `element` has `display: none`, or an empty basic shape as its clip path."""
    empty_shape = r"inset\(\s*([5-9]\d|100)%\s*\)|circle\(\s*0(px|%)?[ )]"
    is_clipped = re.match(empty_shape, element.get("clip-path", ""))
    return element.get("display") != "none" and not is_clipped


def _is_flow_content(element: Element) -> bool:
    is_collapsed = element.get("overflow", "visible") != "visible" and any(
        parse_length(element.get(name), 100, default=100) <= 1
        for name in ("width", "height", "max-width", "max-height")
    )
    is_hidden = "hidden" in element.attrib or _UNRENDERED_TAG.fullmatch(element.tag)
    return is_displayed(element) and not (is_collapsed or is_hidden)


def _sum_offsets(element: Element, side: str) -> float:
    return sum(parse_length(element.get(prefix + side)) for prefix in ("", "margin-", "padding-"))


def _inherit_span_style(element: Element, parent: Context) -> Context:
    opacity = min(max(parse_length(element.get("opacity"), 1, default=1), 0), 1)
    return replace(parent.inherit_style(element), span_opacity=parent.span_opacity * opacity)


def _inherit_html_style(element: Element, parent: Context) -> Context:
    defaults = _HTML_DEFAULTS.get(element.tag, {})
    if element.tag == "font" and (family := element.get("face")):
        defaults = {"font-family": family}
    element.attrib = defaults | element.attrib
    context = _inherit_span_style(element, parent)
    if not element.tag.startswith("flow"):
        context.properties.update(fill="currentColor", stroke="none")
    return replace(context, background=element.get("background-color", parent.background))


def _get_advance(character: str, font: SelectedFont, stretch: float) -> float:
    """Return the advance of `character` in ems. `stretch` is the width class, in percent."""
    if (program := font.program) and (glyph_id := program.shaper.get_nominal_glyph(ord(character))):
        return float(program.shaper.get_glyph_h_advance(glyph_id) / program.em)
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1
    if _MONOSPACE_FAMILY.search(font.name):
        return _MONOSPACE_ADVANCE
    if _NARROW_FAMILY.search(font.name):
        stretch = min(stretch, STRETCH_KEYWORDS["condensed"])
    return _ADVANCES.get(character, _DEFAULT_ADVANCE) * stretch / 100


def _position_glyphs(
    glyphs: list[Glyph], positions: dict[str, dict[int, float]], context: Context
) -> None:
    """Position `glyphs`, given the `positions` that each attribute states, by glyph index."""
    is_vertical = context.properties["writing-mode"].startswith(("tb", "vertical"))
    starts = sorted({0, *positions["x"], *positions["y"], len(glyphs)})
    x = y = 0.0
    for start, end in itertools.pairwise(starts):  # Each absolute position starts a text chunk.
        chunk, properties = glyphs[start:end], glyphs[start].context.properties
        fraction = _ALIGNMENT_FRACTIONS.get(properties["text-anchor"], 0)
        fraction = 1 - fraction if properties["direction"] == "rtl" else fraction
        shift = fraction * sum(glyph.advance for glyph in chunk)
        distance = -shift
        for index, glyph in enumerate(chunk, start):
            x = positions["x"].get(index, x) + positions["dx"].get(index, 0)
            y = positions["y"].get(index, y) + positions["dy"].get(index, 0)
            glyph.anchor_distance, em = distance, glyph.context.em
            distance += glyph.advance
            if is_vertical:
                glyph.x, glyph.y = x - _BASELINE_SHIFTS["central"] * em, y - shift
                glyph.angle = math.pi / 2
                y += glyph.advance
            else:
                baseline = glyph.context.properties["dominant-baseline"]
                glyph.x, glyph.y = x - shift, y + _BASELINE_SHIFTS.get(baseline, 0) * em
                x += glyph.advance


def _place_on_path(glyphs: list[Glyph], path: Element | None, start_offset: str | None) -> None:
    """Map `glyphs` from the x axis to `path`. Those beyond its ends get a NaN position."""
    points = _flatten_path(path) if path is not None else np.zeros((1, 2))
    distances = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    offset, path_length = parse_length(start_offset, distances[-1]), distances[-1]
    end = max((offset + glyph.x + glyph.advance for glyph in glyphs), default=0)
    factor = path_length / end if 0 < path_length < end < path_length * WIDTH_TOLERANCE else 1
    for glyph in glyphs:
        glyph.advance *= factor
        ends = (offset + glyph.x) * factor + np.array([0, glyph.advance])
        (x0, x1), (y0, y1) = (np.interp(ends, distances, axis) for axis in points.T)
        glyph.angle = math.atan2(y1 - y0, x1 - x0)
        glyph.x = x0 - glyph.y * math.sin(glyph.angle)
        glyph.y = y0 + glyph.y * math.cos(glyph.angle)
        if not 0 <= ends.mean() <= path_length:
            glyph.x = math.nan


def _flatten_path(path: Element) -> PointArray:
    """Return points along the `path` element, of shape (N, 2)."""
    from fontTools.misc.bezierTools import segmentPointAtT
    from fontTools.pens.recordingPen import RecordingPen
    from fontTools.svgLib.path import parse_path

    pen = RecordingPen()
    points: list[tuple[float, float]] = []
    # A browser also keeps the segments before a syntax error.
    with contextlib.suppress(ValueError, IndexError, TypeError, ArithmeticError):
        parse_path(path.get("d", ""), pen)
    for command, controls in pen.value:
        if command == "closePath":
            points += points[:1]
        elif len(controls) > 1 and points:
            segment, fractions = [points[-1], *controls], np.linspace(0, 1, _CURVE_SAMPLE_COUNT)
            points += [segmentPointAtT(segment, fraction) for fraction in fractions]
        else:
            points += controls
    matrix = parse_transform(path.get("transform", ""))
    return np.asarray(np.array(points or [(0, 0)]) @ matrix[:2, :2].T + matrix[:2, 2])


def _wrap_lines(glyphs: list[Glyph], max_width: float) -> Iterator[list[Glyph]]:
    """Split `glyphs` at spaces into lines of at most `max_width`, unless wrapping is disabled."""
    line: list[Glyph] = []
    line_width = 0.0
    for is_space, group in itertools.groupby(glyphs, lambda glyph: glyph.character == " "):
        word = list(group)
        word_width = sum(glyph.advance for glyph in word)
        can_wrap = word[0].context.properties["white-space"] not in ("nowrap", "pre")
        if line and can_wrap and not is_space and line_width + word_width > max_width:
            yield line
            line, line_width = [], 0
        line += word
        line_width += word_width
    if line:
        yield line


def _align_line(line: list[Glyph], left: float, baseline: float, width: float) -> None:
    """Position `line` in a box of `width`. It is narrowed to fit, within `WIDTH_TOLERANCE`."""
    line_width = sum(glyph.advance for glyph in line)
    factor = width / line_width if 0 < width < line_width <= width * WIDTH_TOLERANCE else 1
    fraction = _ALIGNMENT_FRACTIONS.get(line[0].context.properties["text-align"], 0)
    x = start = left + fraction * max(width - line_width, 0)
    for glyph in line:
        glyph.advance *= factor
        glyph.x, glyph.y, glyph.anchor_distance = x, baseline, x - start
        x += glyph.advance
