"""Isolating text of one flat colour from a photograph, where no greyscale separates them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from fontid.inference.ocr import Ocr
from fontid.preprocessing.rectification import TextLine, crop_line
from fontid.utils.arrays import ImageArray, Uint8Image, compute_percentile
from fontid.utils.images import resize_image

Segmenter = Callable[[ImageArray], ImageArray]
"""Maps RGB, (height, width, 3), to a greyscale with the foreground at 0 and all else at 255."""

MIN_SEGMENTED_SIZE = 30  #: In pixels. The strokes of smaller lines have no pure foreground pixels.
_WORKING_SIDE, _DETECTOR_SIDE = 640, 256  # The image's longer side, in pixels.
_COLOUR_COUNT = 3
_MIN_COLOUR_DISTANCE = 50  # Between two foreground colours, in RGB levels.
_MIN_OCCUPIED_BINS = 12  # Of 4,096 colour bins. With fewer, the background is not a photograph.
_COLOUR_METRIC = np.eye(3) - 0.65 / 3  # Lighting changes brightness more than hue.


def generate_segmented_lines(pixels: Uint8Image, ocr: Ocr) -> Iterator[tuple[TextLine, ImageArray]]:
    """Yield the largest line of each segmentation, black on white, with its crop of `pixels`."""
    scale = min(1, _WORKING_SIDE / max(pixels.shape))
    small = resize_image(pixels, *(max(1, round(side * scale)) for side in pixels.shape[1::-1]))
    detector_scale = min(1, _DETECTOR_SIDE / max(small.shape))
    for segment in _list_segmenters(small):
        if boxes := ocr.detect_boxes(_convert_to_rgb(segment(small)), detector_scale, 24):
            line = crop_line(pixels, max(boxes, key=cv2.contourArea) / scale)
            if line.size > MIN_SEGMENTED_SIZE:
                grey = segment(line.colour)
                yield replace(line, grey=grey, colour=_convert_to_rgb(grey)), line.colour


def _list_segmenters(image: ImageArray) -> list[Segmenter]:
    """Return a segmenter for each likely foreground of an RGB `image`; none if it is plain."""
    if not (colours := _find_foreground_colours(image)):
        return []
    return [
        *(partial(_isolate_colour, foreground=colour) for colour in colours),
        *(partial(_isolate_thin_strokes, is_light=is_light) for is_light in (True, False)),
    ]


def _isolate_thin_strokes(image: ImageArray, is_light: bool) -> ImageArray:
    """A hairline has no pure foreground pixel, but is lighter or darker than both of its sides."""
    grey = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_RGB2GRAY)
    grey = grey if is_light else 255 - grey
    ridges = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, np.ones((7, 7))) * grey / 255
    return np.asarray(255 - 255 * (ridges / (compute_percentile(ridges, 98.5) + 8)).clip(0, 1))


def _find_foreground_colours(image: ImageArray) -> list[ImageArray]:
    """Return the RGB colours that are most often flat next to a sharp edge."""
    blurred = cv2.blur(image, (3, 3))
    gradient = cv2.morphologyEx(blurred, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(2)
    gradient = gradient.astype(np.float32)
    nearby_gradient = cv2.dilate(gradient, np.ones((7, 7)))
    pixel_weights = np.maximum(nearby_gradient - 20, 0) * (gradient < 0.25 * nearby_gradient)
    bins = np.ravel_multi_index(tuple((blurred // 16).reshape(-1, 3).T), (16, 16, 16))
    votes = np.bincount(bins, pixel_weights.ravel(), 16**3)
    occupied = np.flatnonzero(votes > votes.max() / 100)
    if len(occupied) < _MIN_OCCUPIED_BINS:
        return []
    sums = [
        np.bincount(bins, (pixel_weights * channel).ravel(), 16**3)[occupied]
        for channel in cv2.split(blurred)
    ]
    bin_colours, votes = np.stack(sums, 1) / votes[occupied, None], votes[occupied]
    kernel = np.exp(-np.square(bin_colours[:, None] - bin_colours).sum(2) / (2 * 16**2))
    colours = []
    for _ in range(_COLOUR_COUNT):
        weights = kernel[(kernel @ votes).argmax()] * votes + 1e-9
        colours.append(weights @ bin_colours / weights.sum())
        votes = votes * (np.linalg.norm(bin_colours - colours[-1], axis=1) > _MIN_COLOUR_DISTANCE)
    return colours


def _isolate_colour(image: ImageArray, foreground: ImageArray) -> ImageArray:
    """An edge pixel's distance from `foreground` is compared with the nearby background's."""
    difference = cv2.transform(image - foreground.astype(np.float32), _COLOUR_METRIC)
    distance = np.linalg.norm(difference, axis=2)
    background_distance = cv2.blur(cv2.dilate(distance, np.ones((7, 7))), (5, 5))
    background_fraction = (distance - 6) / (np.maximum(0.8 * background_distance, 22) - 6)
    remoteness = (cv2.erode(distance, np.ones((5, 5))) - 10) / 8  # From any pure foreground pixel.
    return np.asarray(255 * np.maximum(background_fraction, remoteness).clip(0, 1))


def _convert_to_rgb(grey: ImageArray) -> Uint8Image:
    return np.dstack([grey.astype(np.uint8)] * 3)
