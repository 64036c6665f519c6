"""Converting an image from its embedded ICC profile to sRGB."""

import io
import math
from functools import lru_cache
from random import Random
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_SRGB_DESCRIPTION = "sRGB IEC61966-2.1"
_SRGB_MARKERS = _SRGB_DESCRIPTION.encode(), _SRGB_DESCRIPTION.encode("utf-16-be")
_PROBE_SIZE = 16, 16
_MAX_IDENTITY_ERROR = 2  # Out of 255.


def convert_to_srgb(image: Image.Image, icc_profile: bytes) -> Image.Image:
    """Convert `image`, in mode L, RGB, RGBA or CMYK, from `icc_profile` to sRGB.

    `image` itself is returned if the profile is sRGB, is corrupt, or is for another mode.
    """
    if not isinstance(icc_profile, bytes) or any(marker in icc_profile for marker in _SRGB_MARKERS):
        return image
    transform = _build_transform(icc_profile, image.mode)
    return transform.apply(image) if transform else image


@lru_cache(maxsize=8)
def _build_transform(icc_profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """Return the transform of `mode` pixels to sRGB; None if it is invalid or changes no colour."""
    from PIL import ImageCms

    output_mode = "RGBA" if mode == "RGBA" else "RGB"
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile))
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, output_mode
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    # Profiles that are equivalent to sRGB have many descriptions, so compare their effect.
    probe_bytes = Random(0).randbytes(math.prod(_PROBE_SIZE) * Image.getmodebands(mode))
    probe = Image.frombytes(mode, _PROBE_SIZE, probe_bytes)
    errors = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert(output_mode))
    return transform if np.abs(errors).max() > _MAX_IDENTITY_ERROR else None
