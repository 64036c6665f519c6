"""A text line's geometry, and its rectified views: rotation and perspective are removed."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from fontid.io.image import expand_corners
from fontid.preprocessing import strips
from fontid.preprocessing.centreline import Centreline
from fontid.preprocessing.colour import convert_to_greyscale
from fontid.utils.arrays import FloatArray, ImageArray, PointArray, Uint8Image
from fontid.utils.images import get_border_colour, resize_image

MAX_LENGTH = 60  #: In letter heights. A longer line is cropped to its middle.
RECTIFIER_STRIDE = 8  # The rectifier's stride, in pixels. Every view's width is a multiple of it.
_CLARITY_THRESHOLD = 17
_MAX_SUPERSAMPLING = 4
_OUTLINE_SAMPLE_COUNT = 60  # Along each long edge of a bent line.
_CROP_MARGIN = 0.6  # In line heights.
_MAX_CROP_LINE_HEIGHT = 110  # In pixels. A taller line is downscaled.
_CROP_BORDER = 2  # In pixels.


@dataclass(frozen=True, eq=False)
class TextLine:
    """A line of text in a patch of the source image."""

    colour: ImageArray  #: The RGB patch, of shape (height, width, 3).
    grey: ImageArray  #: The greyscale patch; dark text on a light background once rectified.
    #: Shape (4, 2), in patch pixels, clockwise from the top left. Once rectified, the top edge is
    #: at the cap height and the bottom edge is the baseline.
    corners: PointArray
    centreline: Centreline  #: Maps the patch to the source image.
    scale: float  #: Patch pixels per image pixel.
    stretch: float = 1  #: The horizontal stretch of the letters, which the views remove.
    # The rectifier's logits, aggregated over the line:
    text_logit: float = 0
    upright_logit: float = 0
    non_latin_logit: float = 0
    chinese_logit: float = 0
    cyrillic_logit: float = 0  #: Cyrillic or Greek.

    @cached_property
    def size(self) -> float:
        """The distance between the top and bottom edges, in image pixels."""
        return _measure_quadrilateral(self.corners)[1] / self.scale

    @cached_property
    def length(self) -> float:
        """The width without `stretch`, in letter heights."""
        width, height = _measure_quadrilateral(self.corners)
        return width / height / self.stretch

    @property
    def clarity(self) -> float:
        """The rectifier's summed confidence in the presence, orientation and script of text."""
        return self.text_logit + self.upright_logit + abs(self.non_latin_logit)

    @property
    def is_clear(self) -> bool:
        """Whether `clarity` is high enough that no other greyscale needs to be tried."""
        return self.clarity > _CLARITY_THRESHOLD

    @property
    def is_mirrored(self) -> bool:
        """Whether `corners` run anticlockwise, so that the views are mirror images."""
        return cv2.contourArea(self.corners.astype(np.float32), oriented=True) < 0

    @property
    def tilt(self) -> float:
        """The clockwise angle of the baseline in the patch, in radians."""
        return math.atan2(*(self.corners[2] - self.corners[3])[::-1])

    def get_outline(self, above: float = 0.1, below: float = 0.3) -> PointArray:
        """Return the (4, 2) corners in image pixels, extended by `above` and `below` line heights.

        For a bent line, they are the corners of its axis-aligned bounding box.
        """
        corners = expand_corners(self.corners, above, below)
        if not self.centreline.is_bent:
            return self.centreline.map_to_image(*corners.T)
        edges = np.linspace(corners[[0, 3]], corners[[1, 2]], _OUTLINE_SAMPLE_COUNT).reshape(-1, 2)
        points = self.centreline.map_to_image(*edges.T)
        (x0, y0), (x1, y1) = points.min(0), points.max(0)
        return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])

    def sample_midline(self) -> PointArray:
        """Return (N, 2) image points along the line, a third of a letter height apart."""
        left, right = (self.corners[:2] + self.corners[:1:-1]) / 2
        return self.centreline.map_to_image(*np.linspace(left, right, 2 + int(3 * self.length)).T)

    def mirror(self) -> "TextLine":
        """Return the line flipped horizontally."""
        return replace(self, corners=self.corners[[1, 0, 3, 2]])

    def rotate_half_turn(self) -> "TextLine":
        """Return the line rotated by 180°."""
        return replace(self, corners=np.roll(self.corners, 2, axis=0))

    def slice_columns(self, start: float, end: float) -> "TextLine":
        """Return the part between the pixel columns `start` and `end` of the line's strip."""
        matrix, _ = self.get_view_transform(strips.SIZE, strips.BASELINE, strips.MARGIN)
        top, bottom = strips.BASELINE - strips.SIZE, strips.BASELINE
        box = np.array([[start, top], [end, top], [end, bottom], [start, bottom]])
        return replace(self, corners=cv2.perspectiveTransform(box[None], np.linalg.inv(matrix))[0])

    def rescale(self, scale: float) -> "TextLine":
        """Return the line with its height divided by `scale`, which magnifies its views."""
        baseline = self.corners[:1:-1]
        top = baseline + (self.corners[:2] - baseline) / scale
        return replace(self, corners=np.r_[top, baseline[::-1]])

    def undistort(self, stretch: float, size: float, slant: float) -> "TextLine":
        """Correct letters that are too wide by the ratio `stretch`, and too large by `size`.

        `slant` is their forward shear: the horizontal offset per unit of height.
        """
        baseline = self.corners[:1:-1]
        shear = (baseline[1] - baseline[0]) * slant / self.length
        up_vectors = (self.corners[:2] - baseline + shear) * size
        corners = np.vstack([baseline + up_vectors, baseline[::-1]]) - shear / 3
        return replace(self, corners=corners, stretch=self.stretch * stretch)

    def get_view_transform(
        self, size: float, baseline: float, margin: float, stretch: float = 1
    ) -> tuple[ImageArray, int]:
        """Return the 3×3 homography from the patch to a view, and the view's width in pixels.

        `size`, `baseline`, `margin` and `stretch` are as for `render_view`.
        """
        right = margin + self.length * size * stretch
        top = baseline - size
        target = np.array(
            [[margin, top], [right, top], [right, baseline], [margin, baseline]], np.float32
        )
        width = RECTIFIER_STRIDE * max(2, math.ceil((right + margin) / RECTIFIER_STRIDE))
        return cv2.getPerspectiveTransform(self.corners.astype(np.float32), target), width

    def render_view(
        self,
        height: int,
        size: float,
        baseline: float,
        margin: float,
        *,
        colour: bool = False,
        stretch: float = 1,
    ) -> ImageArray:
        """Return the rectified line as an image of `height` rows: RGB with `colour`, or else grey.

        The letters are `size` pixels high, with their baseline at row `baseline`, and their width
        multiplied by `stretch`. At least `margin` pixels are included at each end.
        """
        matrix, width = self.get_view_transform(size, baseline, margin, stretch)
        factor = max(1, min(_MAX_SUPERSAMPLING, math.ceil(self.size * self.scale / size - 0.1)))
        # `corners` are measured from pixel edges, and OpenCV's coordinates from pixel centres.
        supersampling = np.array([[factor, 0, -0.5], [0, factor, -0.5], [0, 0, 1]])
        matrix = supersampling @ matrix @ np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        warped = cv2.warpPerspective(
            self.colour if colour else self.grey,
            matrix,
            (width * factor, height * factor),
            flags=cv2.INTER_CUBIC if factor == 1 else cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if factor == 1:
            return warped
        return cv2.resize(warped, (width, height), interpolation=cv2.INTER_AREA)

    def render_strip(self) -> FloatArray:
        """Return the encoder's standardised input, of shape (`strips.HEIGHT`, width)."""
        view = self.render_view(strips.HEIGHT, strips.SIZE, strips.BASELINE, strips.MARGIN)
        return strips.standardise(view)

    def render_classifier_view(self) -> Uint8Image:
        """Return a large, full-contrast view with vertical margins, for DeepFont and SwordNet."""
        view = self.render_view(height=126, size=84, baseline=96, margin=12)
        return np.asarray(cv2.normalize(view, view, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))


def _measure_quadrilateral(corners: PointArray) -> tuple[float, float]:
    """Return the mean width and the mean height of the (4, 2) `corners`."""
    points = corners.tolist()
    top, right, bottom, left = map(math.dist, points, points[1:] + points[:1])
    return (top + bottom) / 2, max((left + right) / 2, 1e-3)


def get_image_corners(pixels: Uint8Image) -> PointArray:
    """Return the (4, 2) corners of the image `pixels`, clockwise from the top left."""
    height, width = pixels.shape[:2]
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def crop_line(pixels: Uint8Image, corners: PointArray) -> TextLine:
    """Crop the RGB image `pixels` around a line's (4, 2) `corners`, downscaling large text."""
    width, height = _measure_quadrilateral(corners)
    if width > MAX_LENGTH * height:
        corners = (
            corners + (corners[[1, 0, 3, 2]] - corners) * (1 - MAX_LENGTH * height / width) / 2
        )
    image_size = np.array(pixels.shape[1::-1])
    start = np.clip(corners.min(0) - height * _CROP_MARGIN, 0, image_size - 1).astype(int)
    end = np.clip(corners.max(0) + height * _CROP_MARGIN, start + 1, image_size).astype(int)
    crop = pixels[start[1] : end[1], start[0] : end[0]]
    scale = min(1.0, _MAX_CROP_LINE_HEIGHT / height)
    if scale < 1:
        crop_size = np.maximum((end - start) * scale, 1).round().astype(int)
        crop = resize_image(crop, *crop_size.tolist())
    # Without a border of background, views would replicate the edge pixels of a tight crop.
    border = _CROP_BORDER
    patch = cv2.copyMakeBorder(
        crop, border, border, border, border, cv2.BORDER_CONSTANT, value=get_border_colour(crop)
    )
    centreline = Centreline.create_horizontal(start - border / scale, max(patch.shape), scale)
    patch_corners = (corners - start) * scale + border
    return add_greyscale(TextLine(patch, patch, patch_corners, centreline, scale))


def add_greyscale(line: TextLine) -> TextLine:
    """Return `line` with `grey` set to the conversion of its `colour` that best shows its text."""
    sample = line.render_view(height=24, size=24, baseline=24, margin=0, colour=True)
    return replace(line, grey=convert_to_greyscale(line.colour, sample))
