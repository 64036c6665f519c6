"""Connected components on a flat background, linked into chains of letters.

The text detector finds straight lines of close letters. Logos and signs often have none: their
letters follow an arc, stand in a column or far apart, fill the frame, or touch a panel's edge.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from fontid.preprocessing.letter_chain import LetterChain, compute_letter_sizes
from fontid.utils.arrays import PointArray, RealArray, Uint8Image, compute_percentile
from fontid.utils.images import resize_image

_WORKING_PIXEL_COUNT = 400_000
_MAX_BACKGROUNDS, _MIN_BACKGROUND_FRACTION = 3, 0.04
_MIN_CONTRAST = 48  # In any one of the RGB channels.
_MIN_COMPONENT_SIZE = 7  # In working pixels.
_MAX_COMPONENTS = 120
_MAX_BORDER_CONTACT = 0.25  # In letter sizes. A letter that the border cuts touches more of it.
_MAX_GAP = 3.6  # In letter sizes: a tracking of 2 em, plus a word space.
_MAX_SIZE_RATIO = 2.1
_MAX_LINK_COSINE = -0.6  # Between the two links of a letter; -1 is a straight line.


def find_chains(pixels: Uint8Image) -> list[LetterChain]:
    """Return the chains on each common colour of the RGB `pixels`, the largest letters first."""
    scale = min(1.0, (_WORKING_PIXEL_COUNT / (pixels.shape[0] * pixels.shape[1])) ** 0.5)
    sides = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    small = resize_image(pixels, *sides) if scale < 1 else pixels
    chains = [
        chain
        for colour in _find_background_colours(small)
        for chain in _find_chains_on_colour(small, colour, scale)
    ]
    return sorted(chains, key=lambda chain: -chain.size * min(len(chain.boxes), 4))


def _find_background_colours(pixels: Uint8Image) -> Iterator[RealArray]:
    step = 1 + int((pixels.size / 6000) ** 0.5)
    samples = pixels[::step, ::step].reshape(-1, 3).astype(np.int32)
    min_count = _MIN_BACKGROUND_FRACTION * len(samples)
    for _ in range(_MAX_BACKGROUNDS):
        if len(samples) <= min_count:
            return
        bins = samples // 32 @ [64, 8, 1]
        modal_samples = samples[bins == np.bincount(bins).argmax()]
        colour = np.array([compute_percentile(channel) for channel in modal_samples.T])
        is_different = np.abs(samples - colour).max(1) > _MIN_CONTRAST
        if np.count_nonzero(~is_different) > min_count:
            yield colour
        samples = samples[is_different]


def _find_chains_on_colour(
    pixels: Uint8Image, colour: RealArray, scale: float
) -> Iterator[LetterChain]:
    background = cv2.inRange(pixels, colour - _MIN_CONTRAST, colour + _MIN_CONTRAST)
    _, label_image, statistics, _ = cv2.connectedComponentsWithStats(cv2.bitwise_not(background))
    labels, stats = np.asarray(label_image, np.int32), np.asarray(statistics, np.intp)
    boxes: PointArray = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(float)
    sizes = compute_letter_sizes(boxes)
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    is_inside = np.bincount(border, minlength=len(boxes)) < _MAX_BORDER_CONTACT * sizes
    components = np.flatnonzero((is_inside & (sizes >= _MIN_COMPONENT_SIZE))[1:]) + 1
    if not len(components):
        return
    components = components[np.argsort(-sizes[components])[:_MAX_COMPONENTS]]
    area_labels = np.asarray(cv2.connectedComponents(background, connectivity=4)[1], np.int32)
    # A component belongs to the background area that is just above its top row.
    tops = stats[components, 1]
    areas = area_labels[tops - 1, (labels[tops] == components[:, None]).argmax(1)]
    # A single component counts only if it is large, or as long as a word.
    can_stand_alone = (sizes > min(pixels.shape[:2]) / 4) | (stats[:, 2] > 2 * sizes)
    for area in sorted(set(areas.tolist())):
        members = components[areas == area]
        paths = [members[path] for path in _link_components(boxes[members])]
        if paths := [path for path in paths if len(path) > 1 or can_stand_alone[path[0]]]:
            mask = area_labels == area
            yield from (LetterChain(boxes[path], path, labels, mask, scale) for path in paths)


def _link_components(boxes: PointArray) -> Iterator[list[int]]:
    """Yield paths of box indices, linking near boxes of similar size first, without sharp turns."""
    sizes, centres = compute_letter_sizes(boxes), (boxes[:, :2] + boxes[:, 2:]) / 2
    axis_gaps = np.maximum(boxes[:, None, :2] - boxes[:, 2:], boxes[:, :2] - boxes[:, None, 2:])
    gaps = np.hypot(*np.maximum(axis_gaps, 0).transpose(2, 0, 1))
    larger, smaller = np.maximum(sizes[:, None], sizes), np.minimum(sizes[:, None], sizes)
    offsets = centres - centres[:, None]
    distances = np.hypot(*offsets.transpose(2, 0, 1)) + 1e-6
    can_link = (gaps < _MAX_GAP * larger) & (larger < _MAX_SIZE_RATIO * smaller)
    pairs = np.argwhere(np.triu(can_link, 1))
    directions = offsets / distances[..., None]
    links: list[list[int]] = [[] for _ in boxes]
    opposite_end = list(range(len(boxes)))
    for a, b in pairs[np.argsort((gaps + 0.2 * distances)[tuple(pairs.T)])].tolist():
        if len(links[a]) > 1 or len(links[b]) > 1 or opposite_end[a] == b:
            continue
        if any(
            directions[box, new] @ directions[box, linked] > _MAX_LINK_COSINE
            for box, new in ((a, b), (b, a))
            for linked in links[box]
        ):
            continue
        links[a].append(b)
        links[b].append(a)
        first, last = opposite_end[a], opposite_end[b]
        opposite_end[first], opposite_end[last] = last, first
    for start, neighbours in enumerate(links):
        if len(neighbours) < 2 and start <= opposite_end[start]:
            path = [start]
            while successors := [box for box in links[path[-1]] if box not in path[-2:]]:
                path.append(successors[0])
            yield path
