"""Line candidates, and the state of the search for one image's lines."""

from dataclasses import dataclass, field
from typing import NamedTuple

from fontid.detection.config import MIN_TEXT_LOGIT, DetectionConfig
from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.ocr import Ocr
from fontid.inference.rectifier import Rectifier
from fontid.preprocessing.letter_chain import LetterChain
from fontid.preprocessing.rectification import TextLine
from fontid.utils.arrays import ImageArray, PointArray, Uint8Image


@dataclass(frozen=True, eq=False)
class Proposal:
    """A generator's hypothesis of a line, with the conditions under which it is accepted."""

    line: TextLine
    prior: float = 1
    is_rectified: bool = False  #: If so, the rectifier only refines it, and keeps its orientation.

    # Conditions for being recognised.
    min_text_logit: float = MIN_TEXT_LOGIT
    min_clarity: float = float("-inf")
    min_size: float = 0  #: In pixels.

    # Conditions for being selected.
    min_confidence: float = 0
    min_letter_count: float = 0
    is_alphabetic: bool = False  #: Whether it is rejected if it is recognised as Chinese.

    is_whole_image: bool = False
    box: PointArray | None = None  #: The text detector's corners, (4, 2), in the image's pixels.
    monogram: LetterChain | None = None  #: Its one or two letters, which give its size.
    #: The line's real colours, if `line.colour` is a segmentation for the recogniser.
    original_colour: ImageArray | None = None


class Candidate(NamedTuple):
    """A proposal that has been rectified and recognised."""

    generator: str
    proposal: Proposal
    recognised: RecognisedLine
    score: float = 0  #: 0 if it is rejected.
    is_crop: bool = False  #: Whether it is the whole image, which holds little else.


@dataclass(eq=False)
class LineSearch:
    """What a generator may look at: the image, and the results of the generators before it."""

    pixels: Uint8Image  #: RGB, (height, width, 3).
    max_lines: int
    config: DetectionConfig
    ocr: Ocr
    is_declared_crop: bool = False  #: Whether the user says that the image is one piece of text.
    is_document_page: bool = False  #: Whether it is a page, on which images are placed small.
    candidates: list[Candidate] = field(default_factory=list)
    selected: list[Candidate] = field(default_factory=list)  #: The most prominent first.

    @property
    def lines(self) -> list[RecognisedLine]:
        """The selected lines, the most prominent first."""
        return [candidate.recognised for candidate in self.selected]


def rectify_proposals(
    proposals: list[Proposal], rectifier: Rectifier
) -> list[tuple[Proposal, TextLine]]:
    """Return the `proposals` that may be text with their rectified lines, the largest first."""
    lines = [
        (rectifier.refine_line if proposal.is_rectified else rectifier.rectify_line)(proposal.line)
        for proposal in proposals
    ]
    rectified = [
        (proposal, line)
        for proposal, line in zip(proposals, lines, strict=True)
        if line.size > proposal.min_size
        and line.text_logit > proposal.min_text_logit
        and line.clarity > proposal.min_clarity
    ]
    return sorted(rectified, key=lambda pair: -pair[1].size)
