"""The bundled models, on text rendered by Pillow."""

import dataclasses
import io

import cv2
import numpy as np
import pytest
from helpers import (
    CABIN,
    CABIN_BOLD,
    DATA,
    DEJAVU,
    DEVANAGARI,
    LECKERLI,
    STANDARD,
    VOLLKORN,
    YANONE,
    convert_to_grey,
    create_renderer,
    get_top_families,
    render_poster,
    render_text_image,
)
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

import fontid
from fontid import Request


@pytest.mark.parametrize("size", [22, 90])
@pytest.mark.parametrize(
    ("font", "family", "weight", "italic"),
    [
        (CABIN, "Cabin", 400, False),
        (CABIN_BOLD, "Cabin", 700, False),
        (DEJAVU, "DejaVu Sans", 400, False),
        (LECKERLI, "Leckerli One", 400, False),
        (VOLLKORN, "Vollkorn", 400, True),
        (YANONE, "Yanone Kaffeesatz", 400, False),
    ],
)
def test_face_is_identified(identifier, font, family, weight, italic, size):
    (region,) = identifier.identify(
        render_text_image("Night Market opens", font, size, margin=size // 5)
    ).regions
    best = region.matches[0]
    assert (best.family, best.italic, region.text) == (family, italic, "Night Market opens")
    assert abs(best.weight - weight) <= 100 and best.licence and best.url.startswith("https://")
    probabilities = [match.probability for match in region.matches]
    assert probabilities == sorted(probabilities, reverse=True) and sum(probabilities) <= 1.001
    names = [name for match in region.matches for name in (match.family, *match.same_as)]
    assert len(region.matches) == 5 and len(names) == len(set(names))


@pytest.mark.parametrize(("size", "top"), [(22, 5), (90, 1)])
def test_face_with_lookalikes_leads_only_at_a_large_size(identifier, size, top):
    """At 22 px, the hairlines that set it apart from the commoner Century are under a pixel."""
    image = render_text_image("Night Market opens", STANDARD, size, margin=size // 5)
    (region,) = identifier.identify(image).regions
    assert "Old Standard TT" in [match.family for match in region.matches[:top]]


def encode_image(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def encode_with_exif(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encode_image(image.rotate(90, expand=True), "JPEG", exif=exif, quality=92)


def encode_heic(image):
    import pillow_heif

    file = io.BytesIO()
    pillow_heif.from_pillow(image).save(file, quality=85)
    return file.getvalue()


def apply_perspective(image):
    w, h = image.size
    corners = np.float32([[0, 0], [w, 0], [w, h], [0, h]])
    matrix = cv2.getPerspectiveTransform(
        corners, np.float32([[90, 200], [w, 260], [w, 260 + h * 0.8], [90, 200 + h]])
    )
    warped = cv2.warpPerspective(np.asarray(image), matrix, (w + 150, 600), borderValue=(255,) * 3)
    return (warped * np.linspace(0.35, 1, w + 150)[:, None]).astype(np.uint8)


def make_rotation(angle):
    return lambda image: image.rotate(
        angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white"
    )


ENCODINGS = {
    **{
        kind: lambda image, kind=kind: encode_image(image, kind)
        for kind in ("JPEG", "WEBP", "AVIF", "GIF", "TIFF", "BMP", "PDF")
    },
    **{f"turned {angle}": make_rotation(angle) for angle in (90, 180, 270, 12, -35, 160)},
    "HEIC": encode_heic,
    "EXIF": encode_with_exif,
    "perspective and shade": apply_perspective,
    "palette": lambda image: encode_image(image.quantize(16)),
    "CMYK": lambda image: encode_image(image.convert("CMYK"), "JPEG"),
    "16-bit": lambda image: encode_image(
        Image.fromarray(convert_to_grey(image).astype(np.uint16) * 200 + 3000)
    ),
    "float": lambda image: encode_image(
        Image.fromarray(convert_to_grey(image) / np.float32(255)), "TIFF"
    ),
    "black on transparent": lambda _: encode_image(
        render_text_image(background=(0, 0, 0, 0), mode="RGBA")
    ),
    "white on transparent": lambda _: encode_image(
        render_text_image(foreground="white", background=(255, 255, 255, 0), mode="RGBA")
    ),
    "palette on transparent": lambda _: encode_image(
        render_text_image(background=(0, 0, 0, 0), mode="RGBA").quantize(32)
    ),
    "light on dark": lambda _: render_text_image(foreground="#eee", background="#123"),
    "equal brightness": lambda _: render_text_image(
        foreground=(220, 60, 60), background=(40, 150, 68)
    ),
    "one huge word": lambda _: render_text_image("Marketing", size=700, margin=4),
    "no margin": lambda _: render_text_image(margin=0),
    "wide margin": lambda _: render_text_image(margin=700),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoding_and_orientation_do_not_change_the_answer(identifier, encoding):
    result = identifier.identify(ENCODINGS[encoding](render_text_image()))
    assert get_top_families(result) == ["Cabin"]
    assert result.regions[0].text in ("Night Market opens", "Marketing")


def test_poster_has_one_region_per_font_largest_first(identifier):
    result = identifier.identify(render_poster())
    assert get_top_families(result) == ["Leckerli One", "Vollkorn", "Cabin"]
    assert [len(region.lines) for region in result.regions] == [1, 1, 2]
    title = ImageDraw.Draw(render_poster()).textbbox(
        (80, 60), "Night Market", ImageFont.truetype(LECKERLI, 130)
    )
    assert result.regions[0].box == pytest.approx(title, abs=40)
    assert identifier.identify(render_poster()) == result


def test_find_box_and_text_select_a_line(identifier):
    assert get_top_families(identifier.identify(render_poster(), Request(find="NOODLES"))) == [
        "Vollkorn"
    ]
    assert get_top_families(identifier.identify(render_poster(), Request(find="noodels"))) == [
        "Vollkorn"
    ]
    for absent in ("zeppelin", "&"):
        assert identifier.identify(render_poster(), Request(find=absent)).status == "no_text"
    assert get_top_families(identifier.identify(render_poster(), Request(find=","))) == ["Vollkorn"]
    (region,) = identifier.identify(render_poster(), Request(box=(60, 270, 900, 370))).regions
    assert region.matches[0].family == "Vollkorn" and 270 <= region.box[1] < region.box[3] <= 370
    (region,) = identifier.identify(
        render_poster(), Request(text="Lanterns; noodles & music")
    ).regions
    assert (region.text, region.matches[0].family) == ("Lanterns; noodles & music", "Vollkorn")
    assert (
        "outside" in identifier.identify(render_poster(), Request(box=(5000, 0, 6000, 10))).message
    )


def generate_noise(shape, grain):
    return cv2.resize(
        np.random.default_rng(1).integers(
            0, 255, (shape[0] // grain, shape[1] // grain, 3), np.uint8
        ),
        shape[::-1],
    )


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (300, 80), "teal"),
        Image.new("RGB", (1, 1)),
        Image.linear_gradient("L"),
        generate_noise((400, 600), 1),
        generate_noise((60, 400), 12),
        generate_noise((6, 30_000), 3),
        np.tile(np.repeat(np.uint8([0, 255]), 9), (70, 25)),
    ],
    ids=range(7),
)
def test_image_without_text_has_no_regions(identifier, image):
    result = identifier.identify(image)
    assert (result.status, result.regions) == ("no_text", ())


@pytest.mark.parametrize(
    ("text", "font"),
    [
        ("საღამო მშვიდობისა", DEJAVU),
        ("مرحبا بكم في السوق", DEJAVU),
        ("ברוכים הבאים לשוק", DEJAVU),
        ("बाज़ार में स्वागत है", DEVANAGARI),
    ],
)
def test_unsupported_script_has_no_regions(identifier, text, font):
    result = identifier.identify(255 - np.pad(create_renderer(font).render_line(text).coverage, 14))
    assert (result.status, result.regions) == ("unsupported_script", ())


@pytest.mark.parametrize(
    ("name", "style"), [("song", "宋体"), ("hei", "黑体"), ("kai", "楷体"), ("kai-column", "楷体")]
)
def test_chinese_text_is_classified_by_style(identifier, name, style):
    (region,) = identifier.identify(DATA / f"{name}.png").regions
    assert (region.names, region.matches[0].family) == ("style", style)
    assert region.matches[0].note.lower().startswith(name.partition("-")[0])


def test_crop_has_matches_for_illegible_text(identifier):
    assert (
        len(
            identifier.identify(render_text_image("§¶", LECKERLI), Request(crop=True))
            .regions[0]
            .matches
        )
        == 5
    )


def test_identify_returns_frozen_results_and_an_error_status(tmp_path):
    result = fontid.identify(render_text_image(), top=2)
    assert len(result.regions[0].matches) == 2
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.status = "error"
    assert fontid.identify(tmp_path / "absent.png").status == "error"


@example((577, 245, 108, 87), False, "a" * 400)
@given(
    st.tuples(st.integers(0, 900), st.integers(0, 600), st.integers(1, 500), st.integers(1, 120)),
    st.booleans(),
    st.sampled_from([None, "é €", "中文", "a" * 400, "\u200b"]),
)
def test_any_box_gives_a_valid_result(identifier, rectangle, crop, text):
    x, y, width, height = rectangle
    request = Request(crop=crop, box=(x, y, x + width, y + height), text=text)
    result = identifier.identify(render_poster(), request)
    assert result.status != "error" and (result.status == "ok") == bool(result.regions)
    for region in result.regions:
        assert x <= region.box[0] <= region.box[2] <= x + width
        assert all(0 <= match.probability <= 1 for match in region.matches)


def test_incorrect_text_does_not_change_the_family(identifier):
    assert get_top_families(
        identifier.identify(render_text_image(), Request(text="Zyzzyx 404"))
    ) == ["Cabin"]
