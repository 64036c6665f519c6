"""Detecting and recognising text with the two PP-OCR networks that `rapidocr` installs."""

import string
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from threading import Lock, Thread

import cv2
import numpy as np

from fontid.inference.onnx_session import OnnxSession
from fontid.inference.recognition import Recognition
from fontid.preprocessing.rectification import TextLine
from fontid.utils.arrays import FloatArray, ImageArray, PointArray, Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.images import get_border_colour, resize_image
from fontid.utils.parallel import get_core_count

_DETECTOR, _RECOGNISER = "det", "rec"  # As in the names of the ONNX files.

# Detection. Lengths are in pixels of the network's input.
_DETECTOR_STRIDE = 32  # The input's sides must be multiples of it.
_BAND_HEIGHT, _BAND_OVERLAP = 1280, 96  # A long page in one pass would take gigabytes of memory.
_PIXEL_THRESHOLD = 0.25  # The text probability above which a pixel is part of a region.
_MIN_REGION_PROBABILITY = 0.5  # The mean over the region's pixels.
_MIN_REGION_SIDE = 2
_UNCLIP_RATIO = 1.5  # The network predicts shrunken regions; it was trained for this expansion.
_MIN_VERTICAL_ASPECT_RATIO = 1.5  # Height over width, above which a box is a vertical line.

# Recognition. Lengths are in pixels of the network's input, unless stated otherwise.
_VIEW_HEIGHT, _VIEW_TEXT_SIZE, _VIEW_BASELINE, _VIEW_MARGIN = 48, 30, 36, 6
_MIN_VIEW_WIDTH = 96
_MAX_SHORT_LINE_LENGTH = 3  # In letter heights.
# Squeezing a long line saves time, and its context makes up for the lost resolution.
_SHORT_LINE_STRETCH, _LONG_LINE_STRETCH = 1.1, 0.8
_FULL_WIDTH_OFFSET = 0xFEE0  # From an ASCII code point to its full-width form.


def _find_network_path(name: str) -> Path:
    """Locate an ONNX file without importing rapidocr, which takes longer than an identification."""
    spec = find_spec("rapidocr")
    if not spec or not spec.origin:
        raise FontidError("The rapidocr package is missing; reinstall fontid.")
    return Path(spec.origin).parent / "models" / f"PP-OCRv6_{name}_small.onnx"


def _make_input_batch(rgb: ImageArray) -> FloatArray:
    """Convert `rgb` to a BGR batch of shape (1, 3, height, width), with values from -1 to 1."""
    return np.asarray(cv2.dnn.blobFromImage(rgb, 1 / 127.5, mean=(127.5,) * 3, swapRB=True))


class Ocr:
    """PP-OCR's detector and recogniser, each run on `threads` threads and loaded on first use.

    If more than one core may be used, the recogniser is preloaded on a background thread.
    """

    def __init__(self, threads: int | None = None) -> None:
        self._threads = threads
        self._sessions: dict[str, OnnxSession] = {}
        self._locks = {_DETECTOR: Lock(), _RECOGNISER: Lock()}
        if threads != 1 and get_core_count() > 1:
            Thread(target=self._preload_recogniser).start()

    def _preload_recogniser(self) -> None:
        with suppress(FontidError):  # It is raised again when the recogniser is first used.
            self._get_session(_RECOGNISER)

    def _get_session(self, name: str) -> OnnxSession:
        with self._locks[name]:
            if name not in self._sessions:
                self._sessions[name] = OnnxSession(_find_network_path(name), self._threads)
            return self._sessions[name]

    @cached_property
    def _characters(self) -> list[str]:
        """The recogniser's character for each class. Class 0 is the CTC blank."""
        return ["", *self._get_session(_RECOGNISER).get_metadata("character").splitlines(), " "]

    @cached_property
    def _width_variant_classes(self) -> tuple[list[int], list[int]]:
        """The classes of the full-width letters and digits, and those of their ASCII forms."""
        classes = {character: index for index, character in enumerate(self._characters)}
        ascii_forms = {
            chr(ord(c) + _FULL_WIDTH_OFFSET): c for c in string.ascii_letters + string.digits
        }
        full_width_forms = [c for c in ascii_forms if c in classes]
        return (
            [classes[c] for c in full_width_forms],
            [classes[ascii_forms[c]] for c in full_width_forms],
        )

    def detect_boxes(self, pixels: Uint8Image, scale: float, margin: int = 0) -> list[PointArray]:
        """Detect text lines in the RGB image `pixels`, resized by `scale` and padded by `margin`.

        Returns each line's (4, 2) corners in `pixels`, clockwise from the start of its top edge.
        """
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        resized = resize_image(pixels, *size)
        right, bottom = (margin + -(side + 2 * margin) % _DETECTOR_STRIDE for side in size)
        border_colour = get_border_colour(resized)
        padded = cv2.copyMakeBorder(
            resized, margin, bottom, margin, right, cv2.BORDER_CONSTANT, value=border_colour
        )
        probabilities = np.concatenate(
            [self._predict_band(padded, top) for top in range(0, len(padded), _BAND_HEIGHT)]
        )
        text_mask = (probabilities > _PIXEL_THRESHOLD).view(np.uint8)
        boxes = []
        for contour in cv2.findContours(text_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            centre, (width, height), angle = cv2.minAreaRect(contour)
            x, y, column_count, row_count = cv2.boundingRect(contour)
            region = probabilities[y : y + row_count, x : x + column_count]
            if (
                min(width, height) < _MIN_REGION_SIDE
                or region[region > _PIXEL_THRESHOLD].mean() < _MIN_REGION_PROBABILITY
            ):
                continue
            expansion = 1 + _UNCLIP_RATIO * (width + 1) * (height + 1) / (width + height + 2)
            corners = cv2.boxPoints((centre, (width + expansion, height + expansion), angle))
            boxes.append(_order_corners((corners + 0.5 - margin) * pixels.shape[1::-1] / size))
        return boxes

    def _predict_band(self, pixels: ImageArray, top: int) -> FloatArray:
        """Return the text probability of each pixel in the `_BAND_HEIGHT` rows from `top`."""
        start = max(0, top - _BAND_OVERLAP)
        batch = _make_input_batch(pixels[start : top + _BAND_HEIGHT + _BAND_OVERLAP])
        probabilities = self._get_session(_DETECTOR)(batch)[0][0, 0]
        return np.asarray(probabilities[top - start :][:_BAND_HEIGHT])

    def recognise_text(self, line: TextLine) -> Recognition:
        """Recognise `line` by greedy CTC decoding, with the mean probability as the confidence."""
        is_long = line.length > _MAX_SHORT_LINE_LENGTH
        stretch = _LONG_LINE_STRETCH if is_long else _SHORT_LINE_STRETCH
        view = line.render_view(
            _VIEW_HEIGHT,
            _VIEW_TEXT_SIZE,
            _VIEW_BASELINE,
            _VIEW_MARGIN,
            colour=True,
            stretch=stretch,
        )
        padding = max(0, _MIN_VIEW_WIDTH - view.shape[1])
        padded = cv2.copyMakeBorder(view, 0, 0, 0, padding, cv2.BORDER_REPLICATE)
        probabilities = self._get_session(_RECOGNISER)(_make_input_batch(padded))[0][0]
        # Widely spaced letters split their probability with the full-width forms.
        full_width_classes, ascii_classes = self._width_variant_classes
        probabilities[:, ascii_classes] += probabilities[:, full_width_classes]
        probabilities[:, full_width_classes] = 0
        predictions = probabilities.argmax(1)
        steps = np.flatnonzero((predictions > 0) & (predictions != np.r_[0, predictions[:-1]]))
        text = "".join(self._characters[index] for index in predictions[steps]).strip()
        confidence = float(probabilities[steps, predictions[steps]].mean()) if text else 0
        return Recognition(text, confidence)


def _order_corners(corners: PointArray) -> PointArray:
    """Rotate `corners` to start with the most rightward edge, unless the next is much longer."""
    edges = np.roll(corners, -1, axis=0) - corners
    lengths = np.hypot(*edges.T)
    first = int((edges[:, 0] / lengths).argmax())
    if lengths[(first + 1) % 4] > _MIN_VERTICAL_ASPECT_RATIO * lengths[first]:
        first += 1
    return np.roll(corners, -first, axis=0).astype(np.float32)
