"""The thresholds of the detect stage, and of the selection among its candidates."""

from dataclasses import dataclass

MAX_LINES = 12  #: The number of lines that are matched in one image.
MIN_TEXT_LOGIT = -2  #: A rectified line with a lower `text_logit` is not recognised.


@dataclass(frozen=True)
class DetectionConfig:
    """Confidences are the recogniser's, from 0 to 1. A prior multiplies a candidate's score."""

    #: The keys of `generators.LINE_GENERATORS`, in the order in which they run.
    generators: tuple[str, ...] = (
        "whole_image",
        "detector",
        "coarse_detector",
        "fine_detector",
        "arc",
        "column",
        "spaced",
        "panel",
        "without_symbol",
        "monogram",
        "colour_segments",
        "half_turn",
        "mirror",
        "mirror_others",
    )

    # The score of a candidate, and the selection.
    confidence_exponent: float = 8
    clarity_weight: float = 0.05  #: Log score for each unit of `TextLine.clarity`.
    max_overlap: float = 0.3  #: Of two selected lines.
    legible_confidence: float = 0.9
    certain_text_probability: float = 0.9

    # The whole image as one line.
    tall_aspect_ratio: float = 2.2  #: Height over width, above which the line runs vertically.
    min_crop_size: float = 0.25  #: The line's size, as a fraction of the image's shorter side.
    crop_confidence: float = 0.8
    crop_clarity: float = 12  #: Below this, the text detector runs on a crop too.
    #: An illegible line of this clarity and length, in line heights, is still a crop.
    illegible_crop_clarity: float = 14
    illegible_crop_length: float = 4
    max_outside_edge_energy: float = 0.12  #: The fraction of a crop's edges outside its line.
    crop_prior: float = 1.2

    # The text detector. Sides are the geometric mean of the scaled image's sides, in pixels.
    detector_side: float = 640
    max_detector_scale: float = 1.5
    coarse_detector_side: float = 200
    min_coarse_box_height: float = 16  #: In the coarse detector's pixels.
    duplicate_box_overlap: float = 0.65
    max_scale_for_fine_detector: float = 0.6

    # Chains of letters on a flat background.
    max_chains: int = 6
    max_layouts: int = 3
    min_chain_size: float = 0.2  #: As a fraction of the largest line, which may be a whole panel.
    min_chain_letter_fraction: float = 0.7  #: Of its components, which must be read as letters.
    min_chain_confidence: float = 0.8
    plain_crop_confidence: float = 0.97  #: A closely set crop above this gets no chains.
    max_monogram_tilt: float = 0.03  #: Of the other lines, in radians.
    layout_prior: float = 1.6
    column_prior: float = 1.2
    monogram_prior: float = 1.2

    # One flat colour over a photograph.
    segment_prior: float = 1.1
    min_segment_clarity: float = 6
    min_segment_letter_count: int = 4
    min_segment_confidence: float = 0.6

    # Other orientations.
    half_turn_confidence: float = 0.9  #: An upright line below this is also tried upside down.
    inverted_confidence: float = 0.97  #: Likewise for a line that the rectifier has turned over.
    max_half_turn_upright_logit: float = 2
    min_half_turn_confidence: float = 0.85
    half_turn_prior: float = 0.45
    mirror_confidence: float = 0.93
    min_mirror_length: float = 1.5  #: In line heights.
    mirror_prior: float = 0.55
