"""A two-layer network that decides whether a line is text, and in which script.

It combines the rectifier, which sees only a few letters at a time, with PP-OCR, which finds Latin
letters in railings and in scripts that it does not know.
"""

import json
import math
from pathlib import Path

import numpy as np

from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.recognition import Recognition
from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.face import normalise_name
from fontid.typefaces.scripts import Script
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError
from fontid.utils.numerics import compute_softmax

SCRIPT_CLASSIFIER_FILE = "judge.json"
#: The output classes. CYRILLIC includes Greek, which the encoder separates; None is not text.
SCRIPT_CLASSES = (Script.LATIN, Script.CYRILLIC, Script.CHINESE, Script.OTHER, None)
_GEOMETRIC_CHARACTERS = "oO0Il1ixX口一"  # What rings, bars and lattices are recognised as.


def compute_script_features(line: TextLine, recognition: Recognition) -> FloatArray:
    """Return the classifier's 20 inputs for a rectified `line`, each at about unit scale."""
    text = "".join(recognition.text.split())
    letters = [c for c in text if c.isalnum()]
    scripts = list(map(Script.detect, letters))
    logits = (
        line.text_logit,
        line.upright_logit,
        line.non_latin_logit,
        line.chinese_logit,
        line.cyrillic_logit,
    )
    return np.array(
        [
            *(np.clip(logits, -10, 10) / 4),
            math.log(min(line.length, 12)),
            math.log(min(max(line.size, 5), 20) / 10),
            recognition.confidence,
            math.log(1.005 - recognition.confidence) / 2,
            math.log1p(min(len(letters), 12)),
            len(letters) == 1,
            math.log((len(text) + 0.5) / (line.length + 0.5)),
            math.log1p(min(len(set(normalise_name(text))), 8)),
            sum(c in _GEOMETRIC_CHARACTERS for c in letters) / (len(letters) + 0.1),
            1 - len(letters) / (len(text) + 0.1),
            *(scripts.count(script) / (len(letters) + 0.1) for script in Script),
        ],
        np.float32,
    )


class ScriptClassifier:
    """Its weights are in the rectifier's `directory`, with the biases as the last column."""

    def __init__(self, directory: Path) -> None:
        path = directory / SCRIPT_CLASSIFIER_FILE
        try:
            layers = json.loads(path.read_bytes())
            self._hidden, self._output = (np.array(layer, np.float32) for layer in layers)
        except (OSError, ValueError, TypeError) as error:
            raise FontidError(f"{path} is missing or corrupt.") from error

    def classify_line(self, line: TextLine, recognition: Recognition) -> RecognisedLine:
        """Return `line` with the text of `recognition` and the probability of each script."""
        hidden = np.tanh(self._hidden @ np.r_[compute_script_features(line, recognition), 1])
        probabilities = compute_softmax(self._output @ np.r_[hidden, 1]).tolist()
        pairs = zip(SCRIPT_CLASSES, probabilities, strict=True)
        return RecognisedLine(line, *recognition, {script: p for script, p in pairs if script})
