"""The image size limit, which replaces Pillow's while fontid loads an image.

Pillow rejects images above 179 megapixels, such as a 200 MP phone photo, and warns above half of
that. As of Pillow 13.1 there is no public way to raise that limit for one call:

- `Image.MAX_IMAGE_PIXELS`, the only setting, is process-wide. Changing it, even temporarily, would
  affect other users of Pillow on other threads.
- Calling a plugin's constructor skips only the check in `Image.open`. The JPEG, WebP, GIF, ICO and
  TIFF plugins, and `Image.crop`, each run the check themselves.

These checks all call the private `Image._decompression_bomb_check`, so this module wraps it. The
wrapper applies fontid's limit only inside `apply_size_limit`; every other caller, on any thread,
gets Pillow's check. It also rejects an oversized TIFF page, GIF frame or ICO entry before Pillow
allocates memory for it.

The AVIF decoder is an exception: it reads `Image.MAX_IMAGE_PIXELS` directly, and fails above half
of it, which is 44.7 megapixels by default.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from PIL import Image

from fontid.utils.errors import FontidError

MAX_PIXELS = 260_000_000
MAX_SIDE = 40_000

_is_limit_active = ContextVar("is_limit_active", default=False)
_check_pillow_limit = Image._decompression_bomb_check


def check_image_size(width: int, height: int) -> None:
    """Raise `FontidError` if `width` × `height` pixels exceeds `MAX_PIXELS` or `MAX_SIDE`."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise FontidError(
            f"The image is {width}×{height}, over the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE:,} pixels per side."
        )


@contextmanager
def apply_size_limit() -> Iterator[None]:
    """Make Pillow call `check_image_size` instead of its check, in the current context only."""
    token = _is_limit_active.set(True)
    try:
        yield
    finally:
        _is_limit_active.reset(token)


def _dispatch_size_check(size: tuple[int, int], **options: bool) -> None:
    if _is_limit_active.get():
        check_image_size(*size)
    else:
        _check_pillow_limit(size, **options)


Image._decompression_bomb_check = _dispatch_size_check
