"""Loading raster images from files, bytes and arrays."""

import io
import re
import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import render_text_image
from hypothesis import given
from hypothesis import strategies as st
from pdfs import Page, Text, pdf
from PIL import ExifTags, Image, ImageOps

from fontid.io.loader import load_image
from fontid.utils.errors import FontidError


def encode_image(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def make_png_with_declared_size(width, height):
    data = bytearray(encode_image(Image.new("L", (4, 4)), "PNG"))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"Some words", "not an image"),
        (encode_image(render_text_image(), "JPEG")[:2000], "truncated"),
        (b"%PDF-1.4 nothing", "PDF is corrupt"),
        (make_png_with_declared_size(20_000, 20_000), "limit"),
        (make_png_with_declared_size(100_000, 100_000), "limit"),
        (encode_image(Image.new("L", (1, 50_000)), "PNG"), "limit"),
    ],
    ids=range(7),
)
def test_invalid_file_error_names_cause(data, cause):
    with pytest.raises(FontidError, match=cause):
        load_image(data)


def make_oversized_file(image_format):
    """Return a small file that declares 30,000×30,000 pixels in a frame, an entry or page 2."""
    image = Image.new("L", (16, 16))
    if image_format == "ICO":
        png = make_png_with_declared_size(30_000, 30_000)
        return struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(png), 22) + png
    if image_format == "GIF":
        descriptor, size = b",\0\0\0\0", struct.pack("<2H", 30_000, 30_000)
        return encode_image(image, "GIF").replace(descriptor + b"\x10\0\x10\0", descriptor + size)
    data = encode_image(image, "TIFF", save_all=True, append_images=[image.resize((17, 17))])
    for tag in (ExifTags.Base.ImageWidth, ExifTags.Base.ImageLength):
        data = data.replace(*(struct.pack("<2H2I", tag, 4, 1, side) for side in (17, 30_000)))
    return data


@pytest.mark.parametrize(("image_format", "page"), [("GIF", 1), ("ICO", 1), ("TIFF", 2)])
def test_size_limit_applies_to_frames_and_pages(image_format, page):
    with pytest.raises(FontidError, match="30000×30000, over the limit"):
        load_image(make_oversized_file(image_format), page=page)


def test_avif_above_pillow_decoder_limit_is_reported_as_too_large(monkeypatch):
    data = encode_image(Image.new("L", (400, 300)), "AVIF", speed=10)
    assert load_image(data).pixels.shape == (300, 400, 3)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 200_000)
    with pytest.raises(FontidError, match="400×300, over Pillow's limit of 100,000 pixels"):
        load_image(data)


def test_heic_without_plugin_error_names_extra(monkeypatch):
    monkeypatch.setattr("fontid.io.loader.find_spec", lambda name: None)
    with pytest.raises(FontidError, match=r"fontid\[heic\]"):
        load_image(b"\0\0\0\x18ftypheic" + bytes(40))


@given(
    st.sampled_from(["PNG", "JPEG", "GIF", "TIFF", "BMP", "WEBP"]),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 255)), max_size=6),
    st.floats(0, 3),
)
def test_corrupt_image_is_loaded_or_rejected(image_format, byte_changes, length_fraction):
    original = encode_image(render_text_image("Ag", size=20), image_format)
    data = bytearray(original)
    for position, value in byte_changes:
        data[int(position**2 * (len(data) - 1))] = value
    data = bytes(data[: int(len(data) * length_fraction)])
    try:
        pixels = load_image(data).pixels
    except FontidError as error:
        assert data != original
        assert re.fullmatch(r"[^.\n]+\.", str(error))
    else:
        assert data[:2] == original[:2]  # Each format has a signature.
        assert pixels.dtype == np.uint8 and pixels.shape[2] == 3


@given(st.sampled_from(["PNG", "TIFF"]), st.integers(1, 8), st.integers(0, 30), st.integers(0, 20))
def test_box_is_applied_after_exif_orientation(image_format, orientation, x, y):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode_image(render_text_image("Agenda", size=40), image_format, exif=exif)
    assert np.array_equal(
        load_image(data).pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    )
    cropped = load_image(data, (x, y, x + 25, y + 30))
    assert np.array_equal(cropped.pixels, load_image(data).pixels[y : y + 30, x : x + 25])
    assert cropped.get_original_box(np.array([[0, 0], [25, 30]])) == (x, y, x + 25, y + 30)


def test_large_image_is_downscaled_and_boxes_map_to_original():
    image = Image.new("L", (8000, 6000), 255)
    image.paste(0, (4000, 2000, 4800, 2400))
    loaded = load_image(encode_image(image, "JPEG"))
    assert loaded.pixels.shape == (1500, 2000, 3)
    foreground_points = np.argwhere(loaded.pixels[..., 0] < 128)[:, ::-1]
    assert loaded.get_original_box(
        np.array([foreground_points.min(0), foreground_points.max(0) + 1])
    ) == (
        4000,
        2000,
        4800,
        2400,
    )


@pytest.mark.parametrize(
    ("image_format", "options"),
    [("PNG", {}), ("JPEG", {}), ("TIFF", {}), ("TIFF", {"compression": "tiff_lzw"})],
)
def test_global_pillow_limit_is_ignored_and_unmodified(image_format, options, monkeypatch):
    data = encode_image(render_text_image(), image_format, **options)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    filters = list(warnings.filters)

    class CheckingFile(io.BytesIO):
        def read(self, *size):
            assert (Image.MAX_IMAGE_PIXELS, warnings.filters) == (100, filters)
            return super().read(*size)

    assert load_image(CheckingFile(data), (0, 0, 90, 50)).pixels.shape == (50, 90, 3)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(data))


def test_pdf_loading_is_thread_safe():
    files = [pdf(Page(Text(f"Night {n}"), field=f"Day {n}"), size=(400, 130)) for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        texts = [
            [run.text for run in loaded.embedded_texts]
            for loaded in pool.map(load_image, files * 8)
        ]
    assert texts == [[f"Night {n}", f"Day {n}"] for n in range(4)] * 8


@pytest.mark.parametrize("prefix", [b"\n", b"\xef\xbb\xbf", b"<!-- HTML prefix -->\r\n" * 40])
def test_pdf_signature_may_follow_prefix(prefix):
    assert load_image(prefix + pdf(Page(Text("Night")))).embedded_texts[0].text == "Night"


def test_binary_file_is_read_from_start_and_left_open():
    file = io.BytesIO()
    render_text_image().save(file, "PNG")
    stream = SimpleNamespace(read=io.BytesIO(file.getvalue()).read)
    for source in (file, stream, bytearray(file.getvalue())):
        assert np.array_equal(load_image(source).pixels, render_text_image())
    assert not file.closed


@given(
    st.sampled_from([("f4", 1), ("f8", 255), ("u2", 65535), (">u2", 65535), ("i8", 255)]),
    st.sampled_from(["L", "LA", "RGB", "RGBA"]),
)
def test_array_dtype_does_not_change_colours(dtype_and_maximum, mode):
    original = np.asarray(
        render_text_image("Ag", foreground="#1d3557", background="#fdf0d5").convert(mode)
    )
    converted = (original * (dtype_and_maximum[1] / 255)).astype(dtype_and_maximum[0])
    assert np.array_equal(load_image(converted).pixels, load_image(original).pixels)


def test_low_range_or_signed_array_is_normalised():
    original = np.asarray(render_text_image("Ag"))
    for converted in (original.astype("u2") * 16, original / 127.5 - 1):
        assert np.array_equal(load_image(converted).pixels, original)


@pytest.mark.parametrize(
    ("source", "cause"),
    [(np.zeros((3, 40, 50)), r"shape \(3, 40, 50\)"), (io.StringIO("a"), "binary"), (7, "int")],
)
def test_invalid_source_error_names_cause(source, cause):
    with pytest.raises(FontidError, match=cause):
        load_image(source)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_only_tiff_has_multiple_pages(compression):
    pages = [
        render_text_image("One"),
        render_text_image("Second", mode="L"),
        render_text_image("Third").quantize(16),
    ]
    data = encode_image(
        pages[0], "TIFF", save_all=True, append_images=pages[1:], compression=compression
    )
    for page_number, page in enumerate(pages, 1):
        assert np.array_equal(load_image(data, page=page_number).pixels, page.convert("RGB"))
    with pytest.raises(FontidError, match="no page 4; its last page is 3"):
        load_image(data, page=4)
    with pytest.raises(FontidError, match="no page 2; its last page is 1"):
        load_image(encode_image(pages[0], "PNG"), page=2)


@given(st.tuples(*[st.integers(0, 255)] * 3), st.tuples(*[st.integers(0, 255)] * 3))
def test_transparent_background_contrasts_with_text_for_any_icon_colour(text_colour, icon_colour):
    image = Image.new("RGBA", (420, 200))
    image.paste(icon_colour, (5, 5, 195, 195))
    image.paste(
        render_text_image(
            "Bluebird", size=40, foreground=text_colour, background=(*text_colour, 0), mode="RGBA"
        ),
        (200, 60),
    )
    grey = np.asarray(Image.fromarray(load_image(image).pixels).convert("L"))
    assert np.ptp(grey[:, 200:]) >= 60


def test_png_and_jpeg_import_no_document_libraries(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.png", "a.jpg")]
    for path in paths:
        render_text_image().save(path)
    code = f"import sys, fontid.io.loader as l; [*map(l.load_image, {paths})]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pypdfium2", "resvg_py", "tinycss2", "freetype", "PIL.PsdImagePlugin"} & set(
        modules
    )
