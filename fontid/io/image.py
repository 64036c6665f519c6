"""A loaded image: its pixels, and any embedded text whose font the file declares."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fontid.utils.arrays import PointArray, Uint8Image
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from fontid.typefaces.face import Face

Box = tuple[int, int, int, int]  #: `x0, y0, x1, y1`, in pixels.

CAP_HEIGHT = 0.7  #: Cap height of a typical font, in ems.
REGULAR_WEIGHT = 400
NORMAL_WIDTH = 100  #: In percent.

_MIN_SIDE = 5  # An image with a shorter side, in pixels, counts as blank.
_BLANK_TEST_ROW_COUNT = 500


@dataclass(frozen=True, eq=False)
class EmbeddedText:
    """A run of text in one font, within one line of a PDF or an SVG."""

    text: str
    declared_name: str  #: The file's name for the font, without any subset prefix.
    is_font_embedded: bool  #: Whether the text was rendered in the font that the file embeds.
    #: Shape (4, 2), in `LoadedImage.pixels`, clockwise from the top left in reading orientation.
    #: The top edge is at about the cap height, and the bottom edge is the baseline.
    corners: PointArray
    font_px: float  #: The em size, in pixels of the original image.
    colour: str  #: A hex triplet, such as `#1d3557`.
    weight: int = REGULAR_WEIGHT  #: An SVG declares `weight` and `italic` apart from the name.
    italic: bool = False
    #: The letter spacing that the document states, in ems, or None. It overrides a measurement.
    tracking_em: float | None = None
    #: The horizontal scale that the document states, or None. It overrides a measurement.
    width_scale: float | None = None
    stretch: float = NORMAL_WIDTH  #: The requested width class, in percent.
    #: Why the declared font may not be the one shown, as a sentence. The result is then not sure.
    doubt: str = ""

    @property
    def size(self) -> float:
        """The distance from the top edge to the baseline, in working pixels."""
        return float(np.hypot(*(self.corners[0] - self.corners[3])))

    @property
    def outline(self) -> PointArray:
        """`corners`, expanded to include accents and descenders."""
        return expand_corners(self.corners)

    @property
    def face(self) -> "Face":
        """The face that the file declares."""
        from fontid.typefaces.names import parse_face_name

        parsed_face = parse_face_name(self.declared_name)
        weight = self.weight if parsed_face.weight == REGULAR_WEIGHT else parsed_face.weight
        return replace(parsed_face, weight=weight, italic=parsed_face.italic or self.italic)


@dataclass(frozen=True)
class LoadedImage:
    """The working pixels, which may be a rescaled crop of the upright original image."""

    pixels: Uint8Image  #: RGB, of shape (height, width, 3).
    scale: float = 1  #: Original pixels per working pixel.
    origin: tuple[int, int] = (0, 0)  #: The top left of `pixels`, in original pixels.
    embedded_texts: tuple[EmbeddedText, ...] = ()
    #: The image rendered without `embedded_texts`, or None if that cannot contain text.
    residual_pixels: Uint8Image | None = None

    @property
    def searchable_pixels(self) -> Uint8Image | None:
        """The pixels without the embedded text, or None if they cannot contain other text."""
        return self.residual_pixels if self.embedded_texts else self.pixels

    def get_original_box(self, corners: ArrayLike) -> Box:
        """Return the bounding box, in original pixels, of (N, 2) `corners` in working pixels."""
        points = np.clip(np.asarray(corners), 0, self.pixels.shape[1::-1])
        points = points * self.scale + self.origin
        (x0, y0), (x1, y1) = points.min(0), points.max(0)
        return round(x0), round(y0), round(x1), round(y1)

    def get_working_box(self, box: Box) -> Box:
        """Convert `box` from original pixels to working pixels."""
        coordinates = (np.array(box) - self.origin * 2) / self.scale
        x0, y0, x1, y1 = coordinates.round().astype(int).tolist()
        return x0, y0, x1, y1


def expand_corners(corners: PointArray, above: float = 0.1, below: float = 0.3) -> PointArray:
    """Extend a line's (4, 2) `corners` by the fractions `above` and `below` of its height.

    The defaults cover accents and descenders.
    """
    up_vectors = corners[:2] - corners[:1:-1]
    return np.asarray(corners + np.r_[up_vectors * above, -up_vectors[::-1] * below])


def clip_box(box: Box | None, width: int, height: int) -> Box:
    """Intersect `box` with an image of `width` × `height` pixels; None means the whole image.

    Raises `FontidError` if the intersection is empty.
    """
    x0, y0, x1, y1 = box or (0, 0, width, height)
    x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)
    if x0 >= x1 or y0 >= y1:
        raise FontidError(f"The box {box} lies outside the image, which is {width}×{height}.")
    return x0, y0, x1, y1


def check_page_number(page: int, page_count: int, file_kind: str = "image") -> None:
    """Raise `FontidError`, naming `file_kind`, unless `page` is from 1 to `page_count`."""
    if not 1 <= page <= page_count:
        raise FontidError(f"The {file_kind} has no page {page}; its last page is {page_count}.")


def is_blank(pixels: Uint8Image) -> bool:
    """Return whether `pixels` is too small for text, or one colour in a sample of its rows."""
    sample = pixels[:: 1 + len(pixels) // _BLANK_TEST_ROW_COUNT]
    if min(pixels.shape[:2]) < _MIN_SIDE:
        return True
    # The middle row alone settles most images.
    return all((rows == sample[0, 0]).all() for rows in (sample[len(sample) // 2], sample))
