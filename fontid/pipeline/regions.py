"""From answers in working pixels to the regions and the result that a user sees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fontid.detection.config import MAX_LINES
from fontid.detection.recognised_line import RecognisedLine
from fontid.io.image import EmbeddedText, LoadedImage
from fontid.matching.answers import Answer
from fontid.matching.matches import classify_confidence
from fontid.pipeline.request import Request
from fontid.pipeline.results import Line, Region, Result
from fontid.utils.arrays import PointArray

_MIN_COLUMN_SLOPE = 10
_MIRRORED_MESSAGE = "The text is mirrored, and was flipped to match it."
_UNSUPPORTED_SCRIPT = "in a script that this model has no references for"


class SizedRegion(NamedTuple):
    """A region with the size by which regions are ordered, in working pixels."""

    size: float
    region: Region
    doubt: str = ""  #: Why the region's declared font is not sure.


class _OutlinedText(NamedTuple):
    text: str
    outline: PointArray
    is_bent: bool = False


def build_region(image: LoadedImage, answer: Answer) -> SizedRegion:
    """Return the region of an `answer` for lines that were detected in the pixels of `image`."""
    texts = [
        _OutlinedText(recognised.text, line.get_outline(), line.centreline.is_bent)
        for recognised in answer.lines
        for line in [recognised.line]
    ]
    return SizedRegion(answer.lines[0].prominence, _build_region(image, texts, answer))


def build_declared_region(
    image: LoadedImage, texts: Sequence[EmbeddedText], answer: Answer
) -> SizedRegion:
    """Return the region of `texts`, largest first, for which a document declares one font."""
    largest = texts[0]
    if setting := answer.setting:  # What the document states is exact.
        setting = replace(setting, font_px=largest.font_px / image.scale, colour=largest.colour)
        if largest.tracking_em is not None:
            setting = replace(setting, tracking_em=round(largest.tracking_em, 3) + 0.0)
        if largest.width_scale is not None:
            setting = replace(setting, width_scale=round(largest.width_scale, 2))
        answer = answer._replace(setting=setting)
    outlined = [_OutlinedText(text.text, text.outline) for text in texts[:MAX_LINES]]
    region = replace(_build_region(image, outlined, answer), stated_font=largest.declared_name)
    dx, dy = largest.corners[1] - largest.corners[0]
    if dy > _MIN_COLUMN_SLOPE * abs(dx):  # Lines that run downwards are read from right to left.
        columns = sorted(region.lines, key=lambda line: (-line.box[2], line.box[1]))
        region = replace(region, text=" ".join(line.text for line in columns))
    return SizedRegion(largest.size, region, largest.doubt)


def _build_region(image: LoadedImage, texts: Sequence[_OutlinedText], answer: Answer) -> Region:
    lines = []
    for text, outline, is_bent in texts:
        corners = (outline * image.scale + image.origin).tolist()
        rounded = tuple((round(x, 1), round(y, 1)) for x, y in corners)
        lines.append(Line(image.get_original_box(outline), text, rounded, is_bent))
    setting = answer.setting
    return Region(
        box=image.get_original_box(np.concatenate([text.outline for text in texts])),
        text=" ".join(line.text for line in sorted(lines, key=lambda line: line.box[1::-1])),
        matches=tuple(answer.matches),
        typeface=answer.typeface,
        confidence=classify_confidence(answer.matches[0].probability),
        names=answer.names,
        lines=tuple(lines),
        setting=setting and replace(setting, font_px=round(setting.font_px * image.scale, 1)),
    )


def build_result(
    name: str,
    image: LoadedImage,
    request: Request,
    regions: Sequence[SizedRegion],
    lines: Sequence[RecognisedLine],
    has_unsupported_lines: bool,
) -> Result:
    """Return `regions`, the largest first; or, if there are none, the reason."""
    if regions:
        messages = [_MIRRORED_MESSAGE] * any(line.line.is_mirrored for line in lines)
        messages += [f"Some of the text is {_UNSUPPORTED_SCRIPT}."] * has_unsupported_lines
        messages += dict.fromkeys(sized.doubt for sized in regions if sized.doubt)
        ordered = tuple(sized.region for sized in sorted(regions, key=lambda sized: -sized.size))
        return Result(name, "ok", ordered, " ".join(messages))
    if lines:
        return Result(name, "unsupported_script", message=f"The text is {_UNSUPPORTED_SCRIPT}.")
    if request.select_lines(image.embedded_texts):
        return Result(name, "no_text", message="No text is in a font that passes the filters.")
    message = f"No line contains {request.find!r}." if request.find else ""
    return Result(name, "no_text", message=message)
