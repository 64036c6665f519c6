"""A rectified line with its text and the probability of each script."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.scripts import Script

MIN_LINE_SIZE = 5  #: In pixels of cap height. Smaller text shows nothing of its font.


@dataclass(frozen=True)
class RecognisedLine:
    """The output of the recognise stage for one line."""

    line: TextLine
    text: str
    confidence: float  #: Of `text`, from 0 to 1.
    #: They sum to the probability that the line is text, and not a fence or a row of icons.
    script_probabilities: Mapping[Script, float] = field(default_factory=lambda: {Script.LATIN: 1})
    requested_words: range | None = None  #: The indices of the words that `--find` selects.

    @property
    def script(self) -> Script:
        """The most probable script."""
        return max(self.script_probabilities, key=self.script_probabilities.__getitem__)

    @property
    def text_probability(self) -> float:
        """The probability that the line is text of a usable size."""
        return sum(self.script_probabilities.values()) * (self.line.size >= MIN_LINE_SIZE)

    @property
    def is_text(self) -> bool:
        return self.text_probability > 0.5

    @property
    def letter_count(self) -> int:
        """The number of letters and digits in `text`."""
        return sum(map(str.isalnum, self.text))

    @property
    def script_characters(self) -> str:
        """The digits, and the letters of the text's main script. Others are misrecognised icons."""
        script = Script.detect(self.text)
        return "".join(
            c for c in self.text if c.isdigit() or (c.isalpha() and Script.detect(c) is script)
        )

    @property
    def prominence(self) -> float:
        """The size in pixels, discounted if it was measured on few letters, as in "[i]"."""
        return self.line.size * (1 - 0.4 / max(1, self.letter_count))

    def assign_script(self, script: Script) -> "RecognisedLine":
        """Return a copy that is certain to be text in `script`."""
        return replace(self, script_probabilities={script: 1})

    def compute_overlap(self, other: "RecognisedLine") -> float:
        """Return the fraction of the shorter line's midline that runs through the longer line."""
        points, other_points = self.line.sample_midline(), other.line.sample_midline()
        max_distance = 0.5 * max(self.line.size, other.line.size)
        is_near = np.square(points[:, None] - other_points).sum(2) < max_distance**2
        return float(max(is_near.any(0).mean(), is_near.any(1).mean()))
