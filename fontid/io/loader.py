"""Loading an image from any supported source as upright 8-bit RGB."""

import io
import os
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from fontid.io import raster
from fontid.io.image import Box, LoadedImage, check_page_number
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike

ImageSource = PathLike | bytes | BinaryIO | Image.Image | NDArray[np.generic]

IMAGE_SUFFIXES = frozenset({
    ".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".gif", ".tif", ".tiff", ".bmp", ".heic",
    ".heif", ".jp2", ".ico", ".ppm", ".pgm", ".pbm", ".psd", ".pdf", ".ai", ".svg",
})  # fmt: skip
_UNSUPPORTED_MESSAGE = "This is not an image in a format that fontid reads."
_EXPORT_MESSAGE = "fontid does not read this format; export the document as a PDF."
_DOCUMENT_SUFFIXES = frozenset({
    ".doc", ".docx", ".ppt", ".pptx", ".xls", ".xlsx", ".odt", ".odp", ".ods", ".odg", ".rtf",
    ".pages", ".key", ".indd", ".eps", ".ps",
})  # fmt: skip
# Zip containers (.docx), OLE containers (.doc), RTF, PostScript, EPS with a preview, and InDesign.
_DOCUMENT_SIGNATURES = (
    b"PK\3\4", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"%!", b"\xc5\xd0\xd3\xc6", b"\6\6\xed\xf5",
)  # fmt: skip
_PDF_SIGNATURE = b"%PDF-"
_HEADER_SIZE = 1024 + len(_PDF_SIGNATURE)  # PDF readers allow 1 KB of any data before it.
_XML_LEADING_BYTES = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # Byte order marks and whitespace.
_HEIC_BRANDS = b"heic", b"heix", b"hevc", b"mif1"


def load_image(source: ImageSource, box: Box | None = None, page: int = 1) -> LoadedImage:
    """Load `source`: a path, bytes, a binary file, a Pillow image or an array. Thread-safe.

    `box` selects a region, in pixels of the upright original. `page` is 1-based. Raises
    `FontidError` for any source that cannot be loaded.
    """
    try:
        if isinstance(source, np.ndarray | Image.Image):
            check_page_number(page, 1)
            image = (
                raster.convert_array(source) if isinstance(source, np.ndarray) else source.copy()
            )
            return raster.prepare_raster(image, box)
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                return _load_file(_make_seekable(file), box, page)
        return _load_file(_make_seekable(source), box, page)
    except FontidError:
        raise
    except UnidentifiedImageError as error:
        raise FontidError(_UNSUPPORTED_MESSAGE) from error
    except MemoryError as error:
        raise FontidError("There is not enough memory to open this image.") from error
    except Exception as error:  # Pillow's decoders raise arbitrary exception types.
        reason = getattr(error, "strerror", None) or "The image is corrupt or truncated"
        raise FontidError(f"{reason}.") from error


def get_skip_message(path: Path) -> str:
    """Return why the file `path`, found in a directory, is not loaded; "" if it is an image."""
    if (suffix := path.suffix.lower()) in IMAGE_SUFFIXES:
        return ""
    return _EXPORT_MESSAGE if suffix in _DOCUMENT_SUFFIXES else "Its suffix is not an image's."


def read_clipboard() -> list[ImageSource]:
    """Return the image on the clipboard, or the paths of the files that were copied to it."""
    from PIL import ImageGrab

    try:
        content = ImageGrab.grabclipboard()
    except NotImplementedError as error:
        raise FontidError(
            "Reading the clipboard needs wl-paste or xclip, and a desktop session."
        ) from error
    if not content:
        raise FontidError("There is no image on the clipboard.")
    return list(content) if isinstance(content, list) else [content]


def _make_seekable(source: bytes | BinaryIO) -> BinaryIO:
    """Return the whole content of `source` as a seekable file, leaving `source` open."""
    if isinstance(source, bytes | bytearray | memoryview):
        return io.BytesIO(source)
    if not hasattr(source, "read"):
        raise FontidError(f"An image cannot be read from a value of type {type(source).__name__}.")
    if isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
        raise FontidError("The file must be open, in binary mode.")
    if not (hasattr(source, "readinto") and source.seekable()):
        return io.BytesIO(source.read())
    source.seek(0)
    return source


def _load_file(file: BinaryIO, box: Box | None, page: int) -> LoadedImage:
    """Detect the format of `file` from its header, and load it."""
    header = file.read(_HEADER_SIZE)
    file.seek(0)
    if not header:
        raise FontidError("The file is empty.")
    formats = raster.FORMATS
    if _is_heic(header[:32]):
        _register_heic_plugin()
        formats = ("HEIF",)
    # Raster formats come first, because their metadata may contain the PDF signature.
    if image := raster.open_raster(file, formats):
        raster.seek_page(image, page)
        return raster.prepare_raster(image, box)
    file.seek(0)
    if _PDF_SIGNATURE in header:
        from fontid.io.pdf.pages import load_pdf_page

        return load_pdf_page(file, box, page)
    if header.lstrip(_XML_LEADING_BYTES).startswith(b"<"):
        from fontid.io.svg.loader import load_svg

        return load_svg(file, box, page)
    raise FontidError(
        _EXPORT_MESSAGE if header.startswith(_DOCUMENT_SIGNATURES) else _UNSUPPORTED_MESSAGE
    )


def _is_heic(header: bytes) -> bool:
    return header[4:8] == b"ftyp" and header[8:12] in _HEIC_BRANDS and b"avif" not in header


def _register_heic_plugin() -> None:
    if not find_spec("pillow_heif"):
        raise FontidError("HEIC images need the extra `fontid[heic]`; install it, or save as JPEG.")
    import pillow_heif

    pillow_heif.register_heif_opener()
