"""The detect stage: the generators that propose where an image's lines may be.

A generator proposes nothing if the lines selected so far leave it nothing to improve.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from fontid.detection.candidates import Candidate, LineSearch, Proposal
from fontid.detection.colour_segmentation import MIN_SEGMENTED_SIZE, generate_segmented_lines
from fontid.detection.config import DetectionConfig
from fontid.detection.layouts import propose_layout
from fontid.preprocessing.layout_fitting import Layout
from fontid.preprocessing.rectification import TextLine, crop_line, get_image_corners
from fontid.utils.arrays import PointArray, Uint8Image

_MAX_DETECTOR_WIDTH, _MAX_DETECTOR_HEIGHT = 4000, 12_000  # In pixels; they bound its memory.
_CONTENT_MARGIN = 32  # In pixels.
_MAX_PAGE_ASPECT_RATIO = 2.5  # A longer page has more lines, and no larger ones.


def crop_whole_image(pixels: Uint8Image, config: DetectionConfig = DetectionConfig()) -> TextLine:
    """Return all of `pixels` as one unrectified line, which is vertical in a tall image."""
    is_tall = len(pixels) > config.tall_aspect_ratio * pixels.shape[1]
    return crop_line(pixels, np.roll(get_image_corners(pixels), -is_tall, axis=0))


def _propose_whole_image(search: LineSearch) -> list[Proposal]:
    line = crop_whole_image(search.pixels, search.config)
    if search.is_declared_crop:
        return [Proposal(line, min_text_logit=-math.inf, is_whole_image=True)]
    min_size = search.config.min_crop_size * min(search.pixels.shape[:2])
    return [Proposal(line, min_text_logit=0, min_size=min_size, is_whole_image=True)]


def _needs_detector(search: LineSearch) -> bool:
    """A busy background can pass for a crop, so an unclear one does not spare the detector."""
    return not any(
        candidate.is_crop
        and (
            search.is_declared_crop
            or candidate.recognised.line.clarity >= search.config.crop_clarity
        )
        for candidate in search.candidates
    )


def _compute_detector_scales(search: LineSearch) -> tuple[float, float]:
    """Return the factors by which the image is scaled for the normal and the coarse detector."""
    config, (height, width) = search.config, search.pixels.shape[:2]
    side = math.sqrt(width * min(height, _MAX_PAGE_ASPECT_RATIO * width))
    scale = min(
        config.max_detector_scale,
        config.detector_side / side,
        _MAX_DETECTOR_WIDTH / width,
        _MAX_DETECTOR_HEIGHT / height,
    )
    return scale, min(scale / 2.5, config.coarse_detector_side / side)


def _propose_boxes(search: LineSearch, boxes: list[PointArray]) -> list[Proposal]:
    tallest = sorted(boxes, key=_measure_height, reverse=True)[: 2 * search.max_lines]
    return [Proposal(crop_line(search.pixels, box), box=box) for box in tallest]


def _propose_detected(search: LineSearch) -> list[Proposal]:
    if not _needs_detector(search):
        return []
    scale = _compute_detector_scales(search)[0]
    return _propose_boxes(search, search.ocr.detect_boxes(search.pixels, scale, 16))


def _propose_coarse_detected(search: LineSearch) -> list[Proposal]:
    """Detect at a low resolution, since the detector misses or splits very large letters."""
    if not _needs_detector(search):
        return []
    config, scale = search.config, _compute_detector_scales(search)[1]
    known = [box for _, proposal, *_ in search.candidates if (box := proposal.box) is not None]
    boxes = [
        box
        for box in search.ocr.detect_boxes(search.pixels, scale, 24)
        if _measure_height(box) * scale > config.min_coarse_box_height
        and all(_compute_box_overlap(box, other) <= config.duplicate_box_overlap for other in known)
    ]
    return _propose_boxes(search, boxes)


def _propose_fine_detected(search: LineSearch) -> list[Proposal]:
    """Detect at twice the resolution, if a large image has given no line or is a document page."""
    scale = _compute_detector_scales(search)[0]
    has_boxes = any(candidate.proposal.box is not None for candidate in search.selected)
    if has_boxes and not search.is_document_page:
        return []
    if scale >= search.config.max_scale_for_fine_detector:
        return []
    if not _needs_detector(search):
        return []
    pixels, x, y = search.pixels, 0, 0
    if search.is_document_page:
        pixels, x, y = _crop_to_content(pixels)
    boxes = search.ocr.detect_boxes(pixels, min(1, 2 * scale))
    return _propose_boxes(search, [box + np.array([x, y], box.dtype) for box in boxes])


def _crop_to_content(pixels: Uint8Image) -> tuple[Uint8Image, int, int]:
    """Return `pixels` without most of its blank margins, and the x and y of what remains."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    x, y, width, height = cv2.boundingRect((grey != grey[0, 0]).view(np.uint8))
    x0, y0 = max(x - _CONTENT_MARGIN, 0), max(y - _CONTENT_MARGIN, 0)
    return pixels[y0 : y + height + _CONTENT_MARGIN, x0 : x + width + _CONTENT_MARGIN], x0, y0


def _propose_colour_segments(search: LineSearch) -> list[Proposal]:
    """Look for words in one flat colour on a busy background, if the largest line is unclear."""
    config, lines = search.config, search.lines
    if search.is_declared_crop:
        return []
    if lines and (lines[0].line.is_clear or lines[0].line.size < MIN_SEGMENTED_SIZE):
        return []
    return [
        Proposal(
            line,
            config.segment_prior,
            min_text_logit=-math.inf,
            min_clarity=config.min_segment_clarity,
            min_confidence=config.min_segment_confidence,
            min_letter_count=config.min_segment_letter_count,
            original_colour=colour,
        )
        for line, colour in generate_segmented_lines(search.pixels, search.ocr)
    ]


def _reorient(
    candidate: Candidate, line: TextLine, prior: float, min_confidence: float, min_letter_count: int
) -> Proposal:
    """Propose `line`, another orientation of `candidate`, under stricter conditions."""
    proposal = candidate.proposal
    return replace(
        proposal,
        line=line,
        is_rectified=True,
        monogram=None,
        prior=proposal.prior * prior,
        min_text_logit=-math.inf,
        min_confidence=max(proposal.min_confidence, min_confidence),
        min_letter_count=max(proposal.min_letter_count, min_letter_count),
    )


def _propose_half_turns(search: LineSearch) -> list[Proposal]:
    """Turn over each illegible line whose orientation is uncertain."""
    config, proposals = search.config, []
    for candidate in search.candidates:
        if candidate.proposal.monogram:  # Too short to tell its orientation by.
            continue
        line, confidence = candidate.recognised.line, candidate.recognised.confidence
        if line.corners[1, 0] < line.corners[0, 0]:  # Upside-down text is rare: prefer the other.
            if confidence < config.inverted_confidence:
                proposals.append(_reorient(candidate, line.rotate_half_turn(), 1, 0, 3))
        elif (
            confidence < config.half_turn_confidence
            and line.upright_logit < config.max_half_turn_upright_logit
        ):
            conditions = config.half_turn_prior, config.min_half_turn_confidence, 3
            proposals.append(_reorient(candidate, line.rotate_half_turn(), *conditions))
    return proposals


def _mirror_candidates(candidates: list[Candidate], config: DetectionConfig) -> list[Proposal]:
    conditions = config.mirror_prior, config.mirror_confidence, 4
    return [
        replace(_reorient(candidate, line.mirror(), *conditions), is_alphabetic=True)
        for candidate in candidates
        if candidate.recognised.confidence <= config.mirror_confidence
        and (line := candidate.recognised.line).length >= config.min_mirror_length
    ]


def _propose_mirror(search: LineSearch) -> list[Proposal]:
    """Mirror the largest line, or else the whole image, if no line is legible."""
    config = search.config
    if any(line.confidence > config.mirror_confidence for line in search.lines):
        return []
    whole_image = [c for c in search.candidates[:1] if c.proposal.is_whole_image and not c.score]
    return _mirror_candidates(search.selected[:1] + whole_image, config)


def _propose_mirror_others(search: LineSearch) -> list[Proposal]:
    """Mirror the remaining lines, if one line has been read in mirror image."""
    is_mirrored = any(line.line.is_mirrored for line in search.lines)
    return _mirror_candidates(search.selected, search.config) if is_mirrored else []


def _measure_height(box: PointArray) -> float:
    return float(np.hypot(*(box[3] - box[0])))


def _compute_box_overlap(box: PointArray, other: PointArray) -> float:
    """Return the area of two quadrilaterals' intersection, as a fraction of the larger one."""
    first, second = box.astype(np.float32), other.astype(np.float32)
    area = max(cv2.contourArea(first), cv2.contourArea(second))
    return float(cv2.intersectConvexConvex(first, second)[0] / (area + 1e-6))


LINE_GENERATORS: dict[str, Callable[[LineSearch], list[Proposal]]] = {
    "whole_image": _propose_whole_image,
    "detector": _propose_detected,
    "coarse_detector": _propose_coarse_detected,
    "fine_detector": _propose_fine_detected,
    "arc": partial(propose_layout, Layout.ARC),
    "column": partial(propose_layout, Layout.COLUMN),
    "spaced": partial(propose_layout, Layout.SPACED),
    "panel": partial(propose_layout, Layout.PANEL),
    "without_symbol": partial(propose_layout, Layout.PLAIN),
    "monogram": partial(propose_layout, Layout.LARGE),
    "colour_segments": _propose_colour_segments,
    "half_turn": _propose_half_turns,
    "mirror": _propose_mirror,
    "mirror_others": _propose_mirror_others,
}
