"""ICC profiles, non-square pixels, and formats that are not images."""

import io
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from fontid.cli.identify import _collect_sources
from fontid.io.loader import load_image
from fontid.utils.errors import FontidError

SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DISPLAY_P3_PRIMARIES = {
    b"rXYZ": (0.5151, 0.2412, -0.0011),
    b"gXYZ": (0.2920, 0.6922, 0.0419),
    b"bXYZ": (0.1571, 0.0666, 0.7841),
}


def build_display_p3_profile():
    """Return the sRGB profile, which has the same transfer function, with P3's primaries."""
    profile = bytearray(SRGB_PROFILE)
    for tag, primary in DISPLAY_P3_PRIMARIES.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(value * 65536) for value in primary))
    return bytes(profile)


def load_encoded_pixels(image, image_format, **options):
    image.save(file := io.BytesIO(), image_format, **options)
    return load_image(file).pixels


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P"])
@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_display_p3_is_converted_to_srgb(mode, image_format):
    image = Image.new("RGB", (8, 8), "#b83231").convert(mode, palette=Image.Palette.ADAPTIVE)
    pixels = load_encoded_pixels(image, image_format, icc_profile=build_display_p3_profile())
    assert pixels[0, 0].tolist() == pytest.approx([200, 30, 40], abs=2)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("profile", [SRGB_PROFILE, SRGB_PROFILE[:200], b"invalid"], ids=len)
def test_srgb_corrupt_and_mismatched_profiles_change_no_pixel(mode, profile):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8))
    image = image.convert(mode)
    pixels = load_encoded_pixels(image, "TIFF", icc_profile=profile)
    assert np.array_equal(pixels, image.convert("RGB"))


@pytest.mark.parametrize(
    ("dpi", "orientation", "expected_shape"),
    [
        ((200, 100), 1, (40, 60)),
        ((100, 200), 1, (20, 120)),
        ((200, 100), 6, (60, 40)),
        ((300, 300), 1, (20, 60)),
        ((300, 1), 1, (20, 60)),
        ((0, 0), 1, (20, 60)),
    ],
)
def test_tiff_is_resampled_to_square_pixels(dpi, orientation, expected_shape):
    tags = {ExifTags.Base.Orientation: orientation}
    pixels = load_encoded_pixels(Image.new("1", (60, 20)), "TIFF", dpi=dpi, tiffinfo=tags)
    assert pixels.shape[:2] == expected_shape


@pytest.mark.parametrize(
    "header", [b"PK\3\4", b"%!PS-Adobe-3.0 EPSF-3.0\n", b"\xc5\xd0\xd3\xc6", b"\xd0\xcf\x11\xe0"]
)
def test_document_is_refused_with_advice_to_export_a_pdf(header):
    with pytest.raises(FontidError, match="export the document as a PDF"):
        load_image(header + bytes(100))


def test_every_file_of_a_directory_is_a_source_or_listed_as_skipped(tmp_path, capsys):
    for name in ("a.ai", "b.PSD", "c.png", "d.docx", "e.txt", ".hidden"):
        (tmp_path / name).touch()
    sources, has_error = _collect_sources((str(tmp_path),), clipboard=False)
    assert ([path.name for path in sources], has_error) == (["a.ai", "b.PSD", "c.png"], False)
    output = capsys.readouterr()
    document_line, text_line = output.err.splitlines()
    assert "d.docx" in document_line and "export the document as a PDF" in document_line
    assert f"Skipped {tmp_path / 'e.txt'}" in text_line and not output.out
