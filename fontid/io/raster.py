"""Converting Pillow images and arrays to upright, opaque 8-bit RGB at the working resolution."""

import math
from collections.abc import Sequence
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from fontid.io.colour_profiles import convert_to_srgb
from fontid.io.image import Box, LoadedImage, check_page_number, clip_box
from fontid.io.limits import apply_size_limit, check_image_size
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

#: Excludes formats such as EPS, which Pillow decodes by running another program.
FORMATS: Sequence[str] = (
    "PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000", "ICO", "PSD",
)  # fmt: skip
_MIN_WORKING_PIXELS = 3_000_000  # Downscaling keeps at least this many pixels.
_WHITE_LEVELS = (1, 255, 65535)  # The conventional maxima of pixel values, for any dtype.
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.
_TRANSPARENT_ALPHA, _OPAQUE_ALPHA = 32, 224  # Alpha thresholds, of 255.
# Of a pixel's longer side to its shorter side. A greater ratio is taken for corrupt metadata.
_MIN_PIXEL_ASPECT_RATIO, _MAX_PIXEL_ASPECT_RATIO = 1.02, 4.5


def open_raster(file: BinaryIO, formats: Sequence[str]) -> Image.Image | None:
    """Open `file` lazily, or return None if it is in none of the Pillow `formats`."""
    try:
        with apply_size_limit():
            return Image.open(file, formats=list(formats))
    except UnidentifiedImageError:
        return None


@apply_size_limit()
def seek_page(image: Image.Image, page: int) -> None:
    """Move `image` to the 1-based `page`.

    Only a TIFF has pages: the frames of other formats are animations, layers or previews.
    """
    if page != 1:
        check_page_number(page, getattr(image, "n_frames", 1) if image.format == "TIFF" else 1)
        image.seek(page - 1)
        if not image.mode.startswith("P"):
            image.palette = None  # Pillow 11 keeps the palette of any page that it skipped.


def convert_array(array: NDArray[np.generic]) -> Image.Image:
    """Convert `array`, of any real dtype, to an 8-bit image.

    Its shape is (height, width[, channels]), for grey, grey and alpha, RGB or RGBA.
    """
    has_image_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not has_image_shape or not array.size or array.dtype.kind not in "buif":
        raise FontidError(
            "An image array must be numeric, with height, width and up to 4 channels; "
            f"got {array.dtype} of shape {array.shape}."
        )
    check_image_size(array.shape[1], array.shape[0])
    pixels = np.atleast_3d(array)
    if pixels.dtype != np.uint8:
        colour_channel_count = 3 if pixels.shape[2] > 2 else 1
        colour, alpha = np.split(pixels, [colour_channel_count], axis=2)
        channels = [_scale_to_uint8(colour)]
        if alpha.size:
            channels.append(_scale_to_uint8(alpha, stretch=False))
        pixels = np.concatenate(channels, axis=2)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


@apply_size_limit()
def prepare_raster(image: Image.Image, box: Box | None) -> LoadedImage:
    """Orient `image`, crop it to `box` (in upright pixels) and downscale it by an integer factor.

    The result has square pixels, in sRGB. `image` may be modified in place.
    """
    check_image_size(*image.size)
    icc_profile = image.info.get("icc_profile")
    if image.format == "TIFF":
        image = _load_with_square_pixels(image)
    elif image.format == "AVIF":
        _decode_avif(image)
    width, height = image.size
    is_transposed = image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSED_ORIENTATIONS
    x0, y0, x1, y1 = clip_box(box, *((height, width) if is_transposed else (width, height)))
    target_factor = max(1, math.isqrt((x1 - x0) * (y1 - y0) // _MIN_WORKING_PIXELS))
    image.draft(None, (max(1, width // target_factor), max(1, height // target_factor)))
    draft_factor = max(1, round(width / image.width))
    ImageOps.exif_transpose(image, in_place=True)
    if box:
        right, bottom = -(-x1 // draft_factor), -(-y1 // draft_factor)
        image = image.crop((x0 // draft_factor, y0 // draft_factor, right, bottom))
    image = _convert_to_8_bit(image)
    reduce_factor = max(1, target_factor // draft_factor)
    if reduce_factor > 1:
        image = image.reduce(reduce_factor)
    if icc_profile:
        image = convert_to_srgb(image, icc_profile)
    return LoadedImage(flatten_to_rgb(image), draft_factor * reduce_factor, (x0, y0))


def _load_with_square_pixels(image: Image.Image) -> Image.Image:
    """Load the TIFF `image` upright, upscaling the axis of lower resolution, as a fax needs."""
    x_resolution, y_resolution = map(
        float, image.info.get("dpi") or image.info.get("resolution", (1, 1))
    )
    if image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSED_ORIENTATIONS:
        x_resolution, y_resolution = y_resolution, x_resolution
    image.load()  # The TIFF plugin applies the EXIF orientation as it loads.
    low, high = sorted((x_resolution, y_resolution))
    if not low * _MIN_PIXEL_ASPECT_RATIO < high < low * _MAX_PIXEL_ASPECT_RATIO:
        return image
    size = round(image.width * high / x_resolution), round(image.height * high / y_resolution)
    check_image_size(*size)
    return _convert_to_8_bit(image).resize(size, Image.Resampling.BILINEAR)


def _decode_avif(image: Image.Image) -> None:
    """Load `image`, distinguishing Pillow's AVIF size limit from corruption; see `limits`."""
    try:
        image.load()
    except RuntimeError as error:
        max_pixels = (Image.MAX_IMAGE_PIXELS or 0) // 2
        if not 0 < max_pixels < image.width * image.height:
            raise
        raise FontidError(
            f"The image is {image.width}×{image.height}, over Pillow's limit of {max_pixels:,} "
            "pixels for AVIF; save it as JPEG or PNG."
        ) from error


def _convert_to_8_bit(image: Image.Image) -> Image.Image:
    """Return `image` in mode L, RGB, RGBA or CMYK, scaling bit depths that Pillow would clip."""
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(_scale_to_uint8(np.asarray(image)))
    if image.mode == "CMYK":  # An ICC profile may apply to it.
        return image
    if image.mode == "LAB":
        return image.getchannel("L")
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _scale_to_uint8(values: NDArray[np.generic], stretch: bool = True) -> Uint8Image:
    """Map `values` to 0–255 from the smallest conventional range that contains their maximum.

    With `stretch`, values that are negative or span at most a quarter of that range are min-max
    normalised instead.
    """
    scaled = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(scaled.min()), float(scaled.max())
    white_level = next((level for level in _WHITE_LEVELS if high <= level), high)
    if not stretch or (low >= 0 and high - low > white_level / 4):
        low, high = 0, white_level
    scaled -= low
    scaled *= 255 / ((high - low) or 1)
    return np.asarray(scaled.round(out=scaled).clip(0, 255, out=scaled), np.uint8)


def flatten_to_rgb(image: Image.Image) -> Uint8Image:
    """Convert `image`, in mode L, RGB, RGBA or CMYK, to an array of shape (height, width, 3).

    An RGBA image is composited on a grey that contrasts with all of its foreground colours.
    """
    if image.mode == "RGBA":
        background = (_choose_background_grey(np.asarray(image)),) * 3
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"), np.uint8)


def _choose_background_grey(pixels: Uint8Image) -> int:
    """Return the grey value furthest from the colours that border transparency in RGBA `pixels`.

    Only edge pixels count, so that a large icon does not outweigh the text beside it.
    """
    alpha = np.ascontiguousarray(pixels[..., 3])
    min_neighbour_alpha = cv2.erode(alpha, np.ones((3, 3), np.uint8))
    edge_pixels = pixels[(alpha > _TRANSPARENT_ALPHA) & (min_neighbour_alpha < _OPAQUE_ALPHA)]
    luma = (edge_pixels[:, :3] @ np.array([0.299, 0.587, 0.114])).astype(int)
    # The square root gives a rare colour nearly the weight of a common one.
    bin_weights = np.sqrt(np.bincount(luma // 16, edge_pixels[:, 3], minlength=16))
    candidates, bin_centres = np.arange(255, -1, -5), np.arange(8, 256, 16)
    similarity = np.exp(-np.abs(candidates[:, None] - bin_centres) / 32)
    return int(candidates[np.argmin(similarity @ bin_weights)])
