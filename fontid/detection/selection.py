"""The one scorer of line candidates, and the selection of those that do not overlap."""

import math
from dataclasses import replace

import cv2
import numpy as np

from fontid.detection.candidates import Candidate, LineSearch, Proposal
from fontid.detection.config import DetectionConfig
from fontid.detection.recognised_line import RecognisedLine
from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.scripts import Script, has_kana
from fontid.utils.arrays import Uint8Image
from fontid.utils.images import resize_image
from fontid.utils.stage_log import log_winner

_AMBIGUOUS_MONOGRAMS = frozenset("oO0Il1iD")  # Alone, each is as likely to be a ring or a bar.
_EDGE_LINE_SIZE = 20  # The pixels of line height at which edge energy is measured.


def select_lines(
    search: LineSearch, generator: str, recognised: list[tuple[Proposal, RecognisedLine]]
) -> None:
    """Score the lines that `generator` proposed, add them to `search`, and select anew."""
    for proposal, line in recognised:
        is_crop = proposal.is_whole_image and _is_crop(search, line)
        prior = proposal.prior * (search.config.crop_prior if is_crop else 1)
        is_accepted = _is_accepted(proposal, line)
        score = prior * score_line(line, search.config) if is_accepted else 0
        search.candidates.append(Candidate(generator, proposal, line, score, is_crop))
    search.selected = _suppress_overlaps(search.candidates, search.config)[: search.max_lines]
    for candidate in search.selected:
        if candidate.generator == generator:
            log_winner(generator, candidate.score, candidate.recognised.text)


def score_line(recognised: RecognisedLine, config: DetectionConfig) -> float:
    """Return a positive score that grows with the legible letters and the clarity of a line."""
    legibility = math.pow(max(recognised.confidence, 0.1), config.confidence_exponent)
    clarity = math.exp(config.clarity_weight * recognised.line.clarity)
    return (len(recognised.script_characters) + 1) * legibility * clarity


def _is_accepted(proposal: Proposal, recognised: RecognisedLine) -> bool:
    if proposal.monogram and (
        recognised.letter_count != len(proposal.monogram.boxes)
        or recognised.text in _AMBIGUOUS_MONOGRAMS
    ):
        return False
    if proposal.is_alphabetic and Script.detect(recognised.text) is Script.CHINESE:
        return False
    return (
        recognised.is_text
        and recognised.confidence >= proposal.min_confidence
        and recognised.letter_count >= proposal.min_letter_count
    )


def _suppress_overlaps(candidates: list[Candidate], config: DetectionConfig) -> list[Candidate]:
    """Return the best of each set of overlapping candidates, the most prominent first."""
    accepted = [candidate for candidate in candidates if candidate.score]
    # A whole image with other content is a line only if nothing else is, and it has some letters.
    accepted = [c for c in accepted if c.is_crop or not c.proposal.is_whole_image] or [
        c
        for c in accepted
        if len(c.recognised.text) > 2 or c.recognised.confidence > config.crop_confidence
    ]
    legible = [
        c.recognised for c in accepted if c.recognised.confidence > config.legible_confidence
    ]
    # Beside legible words, a single character is an icon, and doubtful text is a pattern.
    if any(len(line.text) > 3 for line in legible):
        accepted = [
            c
            for c in accepted
            if len(c.recognised.text) != 1
            and c.recognised.text_probability > config.certain_text_probability
        ]
    selected: list[Candidate] = []
    for candidate in sorted(accepted, key=lambda candidate: -candidate.score):
        line = candidate.recognised
        if all(line.compute_overlap(other.recognised) <= config.max_overlap for other in selected):
            selected.append(candidate)
    if any(has_kana(line.text) for line in legible):  # The Chinese characters are then kanji.
        selected = [
            c._replace(recognised=c.recognised.assign_script(Script.OTHER))
            if c.recognised.script is Script.CHINESE
            else c
            for c in selected
        ]
    return sorted(selected, key=lambda candidate: -candidate.recognised.prominence)


def _is_crop(search: LineSearch, recognised: RecognisedLine) -> bool:
    """Return whether the image holds the line `recognised` and little else."""
    config, line, (height, width) = search.config, recognised.line, search.pixels.shape[:2]
    # The rows of a long page can pass for an illegible vertical line.
    is_plausible = recognised.confidence > config.crop_confidence or (
        height < width
        and line.clarity > config.illegible_crop_clarity
        and line.length > config.illegible_crop_length
    )
    # A whole poster can pass for one character, such as 三.
    is_plausible = is_plausible and recognised.is_text and len(recognised.text) != 1
    return (
        (is_plausible or search.is_declared_crop)
        and line.size >= config.min_crop_size * min(height, width)
        and _measure_outside_edges(line, search.pixels) < config.max_outside_edge_energy
    )


def _measure_outside_edges(line: TextLine, pixels: Uint8Image) -> float:
    """Return the fraction of the image's horizontal gradient energy that lies outside `line`."""
    scale = min(1, _EDGE_LINE_SIZE / line.size)
    size = [max(3, round(side * scale)) for side in pixels.shape[1::-1]]
    small = cv2.GaussianBlur(resize_image(pixels, *size), (3, 3), 0).astype(np.float32)
    energy = np.square(small[:, 2:] - small[:, :-2]).sum(2)
    inside = np.zeros(energy.shape, np.uint8)
    cv2.fillConvexPoly(inside, np.rint(line.get_outline(0.2, 0.35) * scale).astype(np.int32), [1])
    return float((energy[inside == 0].sum() + 1e-6) / (energy.sum() + 1e-6))


def select_declared_crop(search: LineSearch) -> RecognisedLine:
    """Return the one line of an image that the user says is a piece of text, legible or not."""
    recognised = (search.selected or search.candidates)[0].recognised
    probabilities = recognised.script_probabilities
    if probabilities.get(Script.OTHER, 0) >= search.config.certain_text_probability:
        return recognised
    return replace(recognised, script_probabilities={**probabilities, Script.OTHER: 0})
