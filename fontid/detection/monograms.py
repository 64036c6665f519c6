"""Lines of one or two large letters, which the recogniser and the rectifier misjudge."""

from dataclasses import replace

import numpy as np

from fontid.detection.recognised_line import RecognisedLine
from fontid.preprocessing.letter_chain import LetterChain
from fontid.preprocessing.rectification import TextLine
from fontid.typefaces.scripts import Script

#: The usual top and bottom of lower-case letters without their dots, in cap heights.
_EXTENTS = {"aceimnorsuvwxz": (0.73, 0), "gjpqy": (0.73, -0.3), "bdhkl": (1.04, 0), "t": (0.9, 0)}
_VARIABLE_EXTENT_LETTERS = "JQf"


def repeat_line(line: TextLine, count: int) -> TextLine:
    """Return a line that shows the content of `line` `count` times, side by side."""
    left, right = np.maximum(line.corners[:2, 0], 0).astype(int)
    colour, grey = (
        np.concatenate([image[:, left:right]] * count, 1) for image in (line.colour, line.grey)
    )
    width = np.size(grey, 1)
    corners = np.c_[[0.0, width, width, 0.0], line.corners[:, 1]]
    return replace(line, colour=colour, grey=grey, corners=corners)


def fit_monogram(recognised: RecognisedLine, chain: LetterChain) -> RecognisedLine:
    """Set the baseline and size of `recognised` from the boxes of `chain` and its letters."""
    line, centreline = recognised.line, recognised.line.centreline
    if len(recognised.text) != len(chain.boxes) or line.corners[1, 0] < line.corners[0, 0]:
        return recognised
    boxes = chain.boxes[np.argsort(chain.boxes[:, 0])]
    measurable = [
        (letter, box)
        for letter, box in zip(recognised.text, boxes, strict=True)
        if letter.isalnum() and letter not in _VARIABLE_EXTENT_LETTERS
    ]
    if not measurable:
        return recognised
    # Of two capitals, the shorter has less overshoot.
    letter, box = min(measurable, key=lambda pair: (pair[0].islower(), pair[1][3] - pair[1][1]))
    high, low = next((extent for group, extent in _EXTENTS.items() if letter in group), (1, 0))
    image_rows = np.add(box[1::2], (0.5, -0.5)) / chain.scale
    top, bottom = centreline.row + (image_rows - centreline.points[0, 1]) * line.scale
    size = (bottom - top) / (high - low)
    rows, columns = bottom + size * np.array([low - 1, low]), np.sort(line.corners[2:, 0])
    corners = np.c_[columns[[0, 1, 1, 0]], rows[[0, 0, 1, 1]]]
    fitted = replace(recognised, line=replace(line, corners=corners))
    return fitted.assign_script(Script.detect(recognised.text))
