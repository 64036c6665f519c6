"""PNG sheets: identification results, and the misclassified images of an evaluation."""

import io
import math
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from fontid.evaluation.metrics import Outcome
from fontid.io.image import LoadedImage
from fontid.io.loader import load_image
from fontid.matching.matches import Match
from fontid.pipeline.results import Region, Result
from fontid.reporting import formatting
from fontid.reporting.previews import Comparison, fit_image, rasterise_specimen
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.files import get_bundled_directory

MAX_IMAGES, MAX_MISSES = 20, 120
_WIDTH, _MARGIN = 1200, 40
_CONTENT_WIDTH = _WIDTH - 2 * _MARGIN
_MAX_FIGURE_HEIGHT = 520
_MAX_PREVIEW_SCALE = 0.8
_MAX_LABEL_LENGTH = 400
_MISS_COLUMN_COUNT, _MISS_WIDTH, _MISS_HEIGHT, _MISS_MARGIN = 3, 540, 190, 10
_GREY, _ACCENT = "#5f5f66", "#e4007c"

_Row = Image.Image | int
"""An image, or a vertical gap in pixels."""


class PngReport:
    """Accumulates results, and renders them as one PNG sheet."""

    def __init__(self) -> None:
        self._rows: list[_Row] = []

    def add_result(
        self, result: Result, image: LoadedImage | None, comparisons: Sequence[Comparison]
    ) -> None:
        """Append `result`, with its `image` if that loaded, and one of `comparisons` per region."""
        self._rows += [_render_label(Path(result.image).name, 28), 8]
        if image:
            self._rows += [_render_figure(image, result.regions), 24]
        if result.message or not comparisons:
            self._rows += [_render_label(result.message or "No text found.", 20, _GREY), 24]
        for number, comparison in enumerate(comparisons, 1):
            self._rows += [*_render_comparison(comparison, number), 30]

    def finish(self) -> bytes:
        """Return the sheet, encoded as PNG."""
        return _encode_png(_stack_rows(self._rows, _WIDTH, _MARGIN))


def render_miss_sheet(misses: Sequence[Outcome]) -> bytes:
    """Return a PNG grid of the first `MAX_MISSES` of `misses`, with labels and predictions."""
    misses = misses[:MAX_MISSES]
    row_count = max(1, math.ceil(len(misses) / _MISS_COLUMN_COUNT))
    sheet = Image.new("RGB", (_MISS_COLUMN_COUNT * _MISS_WIDTH, row_count * _MISS_HEIGHT), "white")
    for index, miss in enumerate(misses):
        row, column = divmod(index, _MISS_COLUMN_COUNT)
        sheet.paste(_render_miss(miss), (column * _MISS_WIDTH, row * _MISS_HEIGHT))
    return _encode_png(sheet)


def _render_miss(miss: Outcome) -> Image.Image:
    content_width = _MISS_WIDTH - 2 * _MISS_MARGIN
    rows: list[_Row] = []
    with suppress(FontidError):  # An unreadable image gets only its captions.
        pixels = load_image(miss.label.read()).pixels
        rows = [Image.fromarray(fit_image(pixels, content_width, 110, enlarge=True)), 4]
    best, rank = miss.best, f"rank {miss.rank}" if miss.rank else "not in the top 5"
    prediction = (
        f"{best.family} {best.style} {best.note} {formatting.format_percent(best.probability)}"
        if best
        else miss.result.status
    )
    caption = f"{miss.label.name[-30:]}: {miss.label.families[0]} ({rank})"
    rows += [
        _render_label(caption, 15, width=content_width),
        _render_label(f"predicted {prediction}", 15, _ACCENT, content_width),
    ]
    return _stack_rows(rows, _MISS_WIDTH, _MISS_MARGIN)


def _render_figure(image: LoadedImage, regions: Sequence[Region]) -> Image.Image:
    """Return a thumbnail of `image`, with a numbered box around each of `regions`."""
    figure = Image.fromarray(fit_image(image.pixels, _CONTENT_WIDTH, _MAX_FIGURE_HEIGHT))
    canvas, scale = ImageDraw.Draw(figure), figure.height / len(image.pixels)
    for number, region in enumerate(regions, 1):
        box = [coordinate * scale for coordinate in image.get_working_box(region.box)]
        canvas.rectangle(box, outline=_ACCENT, width=2)
        position = max(box[0] - 18, 4), box[1] + 2
        canvas.text(
            position, str(number), "white", _load_font(16), stroke_width=3, stroke_fill=_ACCENT
        )
    return figure


def _render_comparison(comparison: Comparison, number: int) -> list[_Row]:
    """Return the rows of one region: its verdict, its crop, and each match with its specimen."""
    region = comparison.region
    previews = [comparison.crop, *map(rasterise_specimen, comparison.specimens)]
    crop_rows, *rows_by_specimen = _scale_previews(previews)
    verdict = formatting.format_verdict(region) + formatting.format_verdict_detail(region)
    rows: list[_Row] = [_render_label(f"{number}  {verdict}", 22, _ACCENT), *crop_rows, 10]
    for match, specimen_rows in zip(region.matches, rows_by_specimen, strict=True):
        name = f"{match.family} {match.style}" if region.names == "font" else ""
        fields = [
            formatting.format_percent(match.probability),
            name,
            match.note,
            formatting.format_licence(match.licence) if name else "",
            match.url,
        ]
        caption = _render_label("  ·  ".join(filter(None, fields)), 17, _GREY)
        rows += [*specimen_rows, caption, *_render_notes(match, bool(specimen_rows)), 8]
    return rows


def _scale_previews(previews: Sequence[Uint8Image | None]) -> list[list[Image.Image]]:
    """Scale `previews` equally so that the widest fits. Each gives one row, or none if None."""
    max_width = max(pixels.shape[1] for pixels in previews if pixels is not None)
    scale = min(_MAX_PREVIEW_SCALE, _CONTENT_WIDTH / max_width)
    return [
        []
        if pixels is None
        else [Image.fromarray(fit_image(pixels, int(pixels.shape[1] * scale), len(pixels)))]
        for pixels in previews
    ]


def _render_notes(match: Match, has_specimen: bool) -> list[Image.Image]:
    notes = [formatting.format_preview_note(match)] if has_specimen else []
    if match.alternative:
        notes += [f"{formatting.format_alternative(match)}  ·  {match.alternative.url}"]
    return [_render_label(note, 17, _GREY) for note in notes if note]


@cache
def _load_font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(get_bundled_directory("fonts") / "DejaVuSans.ttf", size)


def _render_label(
    text: str, size: int, colour: str = "black", width: int = _CONTENT_WIDTH
) -> Image.Image:
    """Render `text` at a font size of `size` pixels, wrapped to `width` pixels."""
    # DejaVu Sans has no CJK glyphs, so omit those characters instead of rendering `.notdef`.
    text = "".join(
        character
        for character in formatting.sanitise_text(text[:_MAX_LABEL_LENGTH])
        if not "\u2e80" <= character <= "\ud7ff"
    )
    font, line_height = _load_font(size), round(size * 1.5)
    column_count = int(0.92 * len(text) * width / (font.getlength(text) + 1))
    lines = textwrap.wrap(text.strip(), max(8, column_count), break_on_hyphens=False) or [""]
    image = Image.new("RGB", (width, line_height * len(lines)), "white")
    for line_index, line in enumerate(lines):
        ImageDraw.Draw(image).text((0, line_index * line_height), line, colour, font)
    return image


def _stack_rows(rows: Sequence[_Row], width: int, margin: int) -> Image.Image:
    """Stack `rows` vertically in an image `width` pixels wide, inside `margin` pixels."""
    heights = [row if isinstance(row, int) else row.height for row in rows]
    sheet, y = Image.new("RGB", (width, sum(heights) + 2 * margin), "white"), margin
    for row, height in zip(rows, heights, strict=True):
        if not isinstance(row, int):
            sheet.paste(row, (margin, y))
        y += height
    return sheet


def _encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
