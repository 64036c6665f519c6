"""Previews: a crop of the query line, and its text in each match at equal size and spacing."""

from dataclasses import dataclass

import cv2
import numpy as np

from fontid.catalogue.merged_index import MergedIndexes
from fontid.io.image import LoadedImage
from fontid.matching.matches import FontDescription, Setting
from fontid.pipeline.results import Line, Region
from fontid.preprocessing.rectification import crop_line
from fontid.rendering.glyph_set import GlyphSet
from fontid.reporting.typesetting import (
    TypesetText,
    rasterise_text,
    stretch_text,
    translate_outline,
    typeset_text,
)
from fontid.typefaces.rasteriser import rasterise_outline
from fontid.utils.arrays import Uint8Image
from fontid.utils.images import resize_image

#: The geometry of every preview, in pixels. The top margin fits two stacked accents.
HEIGHT, SIZE, BASELINE, MARGIN = 112, 60, 88, 10
_MIN_TEXT_LENGTH, _MAX_TEXT_LENGTH = 5, 44
# A line's corners extend 0.1 letter heights above the letters and 0.3 below the baseline.
_LINE_BOX_HEIGHT, _LINE_BOX_DESCENT = 1.4, 0.3
_FOREGROUND_THRESHOLD = 0.5
_COVERAGE_BIAS = 0.4  # Subtracted before correlation, so that covering background is penalised.
_MAX_GLYPH_SHIFT, _SHIFT_PENALTY_PER_PIXEL = 12, 100
_FALLBACK_TEXTS = {
    "latin": "Hamburgefonstiv 123",
    "cyrillic": "Бухгалтерия 123",
    "greek": "Ξεσκεπάζω 123",
}


@dataclass(frozen=True)
class FittedOverlay:
    """The first match's glyphs, aligned with the foreground of the crop."""

    text: TypesetText
    size: float  #: The letter height in pixels.


@dataclass(frozen=True)
class Comparison:
    """The previews of one region."""

    region: Region
    crop: Uint8Image  #: (height, width, 3) RGB.
    specimens: list[TypesetText | None]  #: For each match; None if it has no outlines.
    overlay: FittedOverlay | None = None


def _get_glyph_set(indexes: MergedIndexes | None, font: FontDescription) -> GlyphSet | None:
    preview = font.preview
    index = indexes.get(preview.script) if indexes and preview else None
    return index.get_glyph_set(preview.face) if index and preview else None


def typeset_specimen(
    indexes: MergedIndexes | None,
    font: FontDescription,
    text: str = "",
    setting: Setting | None = None,
) -> TypesetText | None:
    """Typeset `text` in `font` from the outlines in `indexes`, so that no font file is needed.

    `setting` gives the tracking and width scale. A default text replaces one that has no glyphs.
    Returns None if there are no outlines for `font`.
    """
    if not (glyph_set := _get_glyph_set(indexes, font)) or not font.preview:
        return None
    spacing = (setting.tracking_em, setting.width_scale) if setting else (0, 1)
    specimen = typeset_text(glyph_set, text.strip(), *spacing)
    if specimen.outlines:
        return specimen
    return typeset_text(glyph_set, _FALLBACK_TEXTS[font.preview.script])


def rasterise_specimen(text: TypesetText | None) -> Uint8Image | None:
    """Return `text` as a (`HEIGHT`, width, 3) black-on-white image, or None if it is None."""
    return rasterise_text(text, HEIGHT, SIZE, BASELINE, MARGIN) if text else None


def build_comparison(
    image: LoadedImage, region: Region, indexes: MergedIndexes | None, sample: str | None = None
) -> Comparison:
    """Crop the largest line of `region` from `image`, and typeset it in each match from `indexes`.

    A very short line is used only if all are short. `sample` replaces the specimens' text.
    """
    line = next(
        (line for line in region.lines if len(line.text) >= _MIN_TEXT_LENGTH), region.lines[0]
    )
    overlay, text = None, line.text
    if region.names == "style" or line.is_bent:
        x0, y0, x1, y1 = image.get_working_box(line.box)
        crop = image.pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
        crop = fit_image(crop if crop.size else image.pixels, 12 * HEIGHT, 2 * HEIGHT, enlarge=True)
    else:
        crop = _crop_rectified_line(image, line)
        if glyph_set := _get_glyph_set(indexes, region.matches[0]):
            overlay = _fit_overlay(crop, glyph_set, line, region)
    if len(text) > _MAX_TEXT_LENGTH:
        text = text[: _MAX_TEXT_LENGTH + 1].rsplit(" ", 1)[0]
        crop = crop[:, : 2 * MARGIN + crop.shape[1] * len(text) // len(line.text)]
    specimens = [
        typeset_specimen(indexes, match, sample or text, region.setting) for match in region.matches
    ]
    if region.setting and region.setting.width_scale != 1 and specimens[0]:
        # `width_scale` was fitted for the first match, so scale the others to the same width.
        specimens = [
            specimen and stretch_text(specimen, specimens[0].width / specimen.width)
            for specimen in specimens
        ]
    return Comparison(region, crop, specimens, overlay)


def _crop_rectified_line(image: LoadedImage, line: Line) -> Uint8Image:
    text_line = crop_line(image.pixels, (np.array(line.corners) - image.origin) / image.scale)
    box_height, box_bottom = SIZE * _LINE_BOX_HEIGHT, BASELINE + SIZE * _LINE_BOX_DESCENT
    return np.asarray(text_line.render_view(HEIGHT, box_height, box_bottom, MARGIN, colour=True))


def _fit_overlay(
    crop: Uint8Image, glyph_set: GlyphSet, line: Line, region: Region
) -> FittedOverlay | None:
    """Align each glyph horizontally with `crop`, because `glyph_set` has no kerning."""
    if not (setting := region.setting):
        return None
    foreground, background = (
        np.array(list(bytes.fromhex(colour[1:]))) for colour in (setting.colour, setting.background)
    )
    contrast = foreground - background
    coverage = np.clip((crop - background) @ contrast / (np.square(contrast).sum() + 1), 0, 1)
    column_maxima = coverage[BASELINE - SIZE : BASELINE].max(0)
    foreground_columns = np.flatnonzero(column_maxima > _FOREGROUND_THRESHOLD)
    if not len(foreground_columns):
        return None
    size = float(SIZE)
    if line is region.lines[0] and region.matches[0].preview and not region.matches[0].preview.name:
        line_size = np.hypot(*np.subtract(line.corners[0], line.corners[3])) / _LINE_BOX_HEIGHT
        size *= float(np.clip(setting.font_px * glyph_set.height / line_size, 0.7, 1.4))
    text = typeset_text(glyph_set, line.text, setting.tracking_em, setting.width_scale)
    padding, shift, letters = 2 * HEIGHT, int(foreground_columns[0]), []
    padded = np.pad(coverage - _COVERAGE_BIAS, padding, constant_values=-_COVERAGE_BIAS)
    target = padded.astype(np.float32)
    for letter in text.letters:
        template, left, top = rasterise_outline(letter[0], size)
        y, x = padding + BASELINE - top, padding + left + shift - _MAX_GLYPH_SHIFT
        height, width = len(template), template.shape[1] + 2 * _MAX_GLYPH_SHIFT
        window = target[max(y, 0) : y + height, max(x, 0) : x + width]
        if window.shape == (height, width):
            scores = cv2.matchTemplate(window, template.astype(np.float32), cv2.TM_CCORR)[0]
            distances = np.abs(np.arange(len(scores)) - _MAX_GLYPH_SHIFT)
            best_index = int((scores - distances * _SHIFT_PENALTY_PER_PIXEL).argmax())
            shift += best_index - _MAX_GLYPH_SHIFT
        letters.append([translate_outline(outline, shift / size) for outline in letter])
    return FittedOverlay(TypesetText(letters, text.width), size)


def fit_image(
    pixels: Uint8Image, max_width: int, max_height: int, *, enlarge: bool = False
) -> Uint8Image:
    """Scale `pixels` uniformly to fit `max_width` by `max_height`; upscale only if `enlarge`."""
    scale = min(max_width / pixels.shape[1], max_height / len(pixels), np.inf if enlarge else 1)
    return resize_image(
        pixels, max(1, round(pixels.shape[1] * scale)), max(1, round(len(pixels) * scale))
    )


def encode_image(pixels: Uint8Image, suffix: str = ".png") -> bytes:
    """Encode `pixels`, (height, width, 3) RGB, in the file format of `suffix`."""
    return cv2.imencode(suffix, np.ascontiguousarray(pixels[..., ::-1]))[1].tobytes()
