"""The embed stage: encoding a line in the view that best matches some face, whole and in parts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fontid.detection.recognised_line import RecognisedLine
from fontid.matching.scoring import EncodedLine, Scorer
from fontid.matching.segmentation import SegmentationConfig, extract_words, split_by_font
from fontid.preprocessing.colour import estimate_foreground_colour, remove_background
from fontid.preprocessing.rectification import TextLine
from fontid.utils.stage_log import log_winner


@dataclass(frozen=True)
class EmbeddingConfig:
    """Thresholds of the embed stage. A similarity is a mean cosine with the best face's letters."""

    #: The keys of `VIEW_GENERATORS`, in order. Each starts from the best view so far.
    generators: tuple[str, ...] = (
        "undistorted",
        "undistorted",
        "foreground_colour",
        "inverted",
        "rescaled",
    )
    min_text_confidence: float = 0.8  #: Below this, the encoder finds the letters without the text.
    poor_similarity: float = 0.66  #: Below this, other greyscales and sizes are proposed.
    good_similarity: float = 0.72
    view_margin: float = 0.05  #: By which another greyscale or size must win.
    #: An undistorted view may lose by this much; but it must win by it over a good match, since
    #: some fonts are wide or slanted by design.
    distortion_margin: float = 0.02
    min_distortion: float = 0.06  #: In log stretch, slant, or twice the log size.
    distortion_gain: float = 1.2  #: The regression underestimates large distortions.
    scales: tuple[float, ...] = (0.7, 0.84, 1.16)
    max_letter_count_ratio: float = 1.15  #: The most that a view gains by showing more letters.
    min_foreground_correlation: float = 0.3  #: Between a view without background and the original.
    segmentation: SegmentationConfig = SegmentationConfig()


class EmbeddedLine(NamedTuple):
    """A line, with the parts that the group stage may put in its place."""

    whole: EncodedLine
    parts: list[EncodedLine]  #: Its runs of one font; or only the words that were requested.


class _View(NamedTuple):
    line: TextLine
    margin: float  #: By which its score must exceed the current view's.


def _propose_undistorted(
    current: EncodedLine, similarity: float, config: EmbeddingConfig
) -> list[_View]:
    """Undo the stretch, size error and slant that the encoder estimates."""
    stretch, size, slant = current.encoding.output.estimate_distortion().tolist()
    if max(abs(stretch), abs(slant), 2 * abs(size)) < config.min_distortion:
        return []
    gain, margin = config.distortion_gain, config.distortion_margin
    line = current.line.undistort(math.exp(gain * stretch), math.exp(size), gain * slant)
    return [_View(line, margin if similarity > config.good_similarity else -margin)]


def _propose_foreground_colour(line: TextLine, config: EmbeddingConfig) -> list[TextLine]:
    view = line.render_view(64, 32, 48, 0, colour=True)
    colour = estimate_foreground_colour(view[20:48], np.concatenate([view[:12], view[56:]]))
    cleaned = replace(line, grey=remove_background(line.colour, colour, line.size * line.scale))
    # Given the colour of blurred edges, it would turn any font into an outline font.
    correlation = np.mean(cleaned.render_strip() * line.render_strip())
    return [cleaned] if correlation > config.min_foreground_correlation else []


def _propose_inverted(line: TextLine, _: EmbeddingConfig) -> list[TextLine]:
    """The rectifier can take letters with a thick border for holes in that border."""
    return [replace(line, grey=-line.grey)]


def _propose_rescaled(line: TextLine, config: EmbeddingConfig) -> list[TextLine]:
    """Small capitals, and words without a tall letter, mislead the rectifier about the size."""
    return [line.rescale(scale) for scale in config.scales]


_ViewGenerator = Callable[[EncodedLine, float, EmbeddingConfig], list[_View]]


def _run_if_poor(propose: Callable[[TextLine, EmbeddingConfig], list[TextLine]]) -> _ViewGenerator:
    def generate(current: EncodedLine, similarity: float, config: EmbeddingConfig) -> list[_View]:
        lines = propose(current.line, config) if similarity < config.poor_similarity else []
        return [_View(line, config.view_margin) for line in lines]

    return generate


VIEW_GENERATORS: dict[str, _ViewGenerator] = {
    "undistorted": _propose_undistorted,
    "foreground_colour": _run_if_poor(_propose_foreground_colour),
    "inverted": _run_if_poor(_propose_inverted),
    "rescaled": _run_if_poor(_propose_rescaled),
}


def embed_line(recognised: RecognisedLine, scorer: Scorer, config: EmbeddingConfig) -> EmbeddedLine:
    """Encode `recognised`, and also its requested words or its runs of one font, if it has any."""
    whole = encode_best_view(recognised, scorer, config)
    runs = (
        [recognised.requested_words]
        if recognised.requested_words
        else split_by_font(whole, scorer, config.segmentation)
    )
    parts = filter(None, (extract_words(whole, run) for run in runs))
    return EmbeddedLine(whole, [encode_best_view(part, scorer, config) for part in parts])


def encode_best_view(
    recognised: RecognisedLine, scorer: Scorer, config: EmbeddingConfig = EmbeddingConfig()
) -> EncodedLine:
    """Encode the line as it was rectified, and keep any proposed view that scores better."""
    text = recognised.text if recognised.confidence > config.min_text_confidence else ""

    def encode_view(line: TextLine) -> EncodedLine:
        return EncodedLine(recognised, line, scorer.encoder.encode_line(line, text))

    best = encode_view(recognised.line)
    similarity, rejected = scorer.compute_similarity(best.embedding), set()
    for name in config.generators:
        if name in rejected:  # It would propose the same again.
            continue
        views = VIEW_GENERATORS[name](best, similarity, config)
        candidates = [encode_view(view.line) for view in views]
        scores = [
            _score_view(candidate, best, scorer, config) - view.margin
            for candidate, view in zip(candidates, views, strict=True)
        ]
        if scores and max(scores) > similarity:
            best = candidates[int(np.argmax(scores))]
            similarity = scorer.compute_similarity(best.embedding)
            log_winner(name, similarity, recognised.text)
        else:
            rejected.add(name)
    return best


def _score_view(
    candidate: EncodedLine, current: EncodedLine, scorer: Scorer, config: EmbeddingConfig
) -> float:
    """Return the similarity of `candidate`, discounted if it shows fewer letters than `current`."""
    count_ratio = candidate.embedding.effective_character_count / (
        current.embedding.effective_character_count + 1e-3
    )
    scale = math.sqrt(min(config.max_letter_count_ratio, count_ratio))
    return scorer.compute_similarity(candidate.embedding) * scale
