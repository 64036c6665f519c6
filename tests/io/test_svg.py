"""Rendering SVGs, and extracting their embedded text."""

import base64
import io

import numpy as np
import pytest
from helpers import render_text_image
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.io.loader import load_image
from fontid.utils.errors import FontidError

RECTANGLE = '<rect x="20" y="10" width="40" height="30"/>'


def make_svg(body, size='width="200" height="100"', prologue=""):
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f"{prologue}<svg {namespaces} {size}>{body}</svg>".encode()


def measure_foreground_box(loaded):
    points = np.argwhere(loaded.pixels[..., 0] < 128)[:, ::-1]
    return loaded.get_original_box([points.min(0), points.max(0) + 1])


@pytest.mark.parametrize("box", [None, (10, 5, 90, 60)])
@pytest.mark.parametrize("size", ['width="200" height="100"', 'viewBox="0 0 200 100" width="100%"'])
def test_shapes_are_upscaled_and_boxes_are_in_css_pixels(size, box):
    loaded = load_image(make_svg(RECTANGLE, size, "\ufeff\n<!-- A logo -->"), box)
    assert loaded.pixels[..., 0].size >= 500_000
    assert measure_foreground_box(loaded) == (20, 10, 60, 40)
    assert loaded.searchable_pixels is loaded.pixels


def test_embedded_text_is_extracted_and_not_rendered():
    style = "<style>.a{font:italic bold 20px 'Proxima Nova', serif} g > text{fill:#1d3557}</style>"
    text = '<text class="a" x="10" y="30">Ni<tspan x="30">ght</tspan>\n Market</text>'
    body = f'{style}<g transform="translate(5 5) scale(2)">{text}</g>'
    loaded = load_image(make_svg(body, 'width="300" height="100"'))
    [run] = loaded.embedded_texts
    assert (run.text, run.declared_name, run.is_font_embedded) == (
        "Night Market",
        "Proxima Nova",
        False,
    )
    assert (run.face.name, run.font_px, run.colour) == ("Proxima Nova Bold Italic", 40, "#1d3557")
    assert run.corners[3] * loaded.scale == pytest.approx([25, 65])
    assert np.ptp(loaded.pixels) == 0 and loaded.searchable_pixels is None


def test_runs_split_at_font_and_line_changes():
    body = """<g font-family="Gotham-Book, Gotham" fill="red"><text x="10" y="20">One
        <tspan font-family="Lato">two</tspan><tspan x="10" dy="1.2em">three</tspan></text></g>"""
    loaded = load_image(make_svg(RECTANGLE + body))
    runs = [(run.text, run.declared_name) for run in loaded.embedded_texts]
    assert runs == [("One", "Gotham-Book"), ("two", "Lato"), ("three", "Gotham-Book")]
    assert loaded.searchable_pixels is loaded.pixels


@pytest.mark.parametrize(
    "body",
    [
        '<g display="none"><text y="20" font-family="Lato">Gone</text></g>',
        '<text y="20" font-family="Lato" style="opacity:0">Gone</text>',
        '<text y="20" font-family="Lato" fill="none">Gone</text>',
        '<text y="500" font-family="Lato">Gone</text>',
        '<defs><text y="20" font-family="Lato">Gone</text></defs>',
    ],
)
def test_invisible_text_is_excluded(body):
    assert not load_image(make_svg(body)).embedded_texts


@settings(max_examples=12)
@given(
    st.sampled_from(["", "rotate(20 50 40)", "skewX(15) scale(1.2,.8)", "matrix(0 1 -1 0 90 0)"]),
    st.sampled_from(["xMidYMid", "xMinYMax meet", "none"]),
)
def test_text_transform_matches_rendered_shape(transform, aspect_mode):
    body = f"""<defs><g id="a"><rect x="20" y="26" width="45.6" height="14"/>
        <text x="20" y="40" font-size="20" font-family="Lato" fill="red">Word</text></g></defs>
        <use xlink:href="#a" x="6" y="3" transform="{transform}"/>"""
    size = f'width="3in" height="100" viewBox="-9 -5 150 120" preserveAspectRatio="{aspect_mode}"'
    loaded = load_image(make_svg(body, size))
    assert loaded.get_original_box(loaded.embedded_texts[0].corners) == pytest.approx(
        measure_foreground_box(loaded), abs=1
    )


def test_only_inline_raster_images_are_rendered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    render_text_image().save("a.png")
    nested_svg = make_svg(f'<image href="{tmp_path}/a.png" width="200" height="100"/>')
    hrefs = [
        "a.png",
        tmp_path / "a.png",
        f"data:image/svg+xml;base64,{base64.b64encode(nested_svg).decode()}",
    ]
    for href in hrefs:
        body = f"""<image xlink:href="{href}" width="200" height="100"/>
            <filter id="f"><feImage href="{href}"/></filter>
            <rect width="200" height="100" fill="#888" filter="url(#f)"/>"""
        assert np.ptp(load_image(make_svg(body)).pixels[5:-5, 5:-5]) == 0
    encoded_png = base64.b64encode((tmp_path / "a.png").read_bytes()).decode()
    body = f'<image href="data:image/png;base64,{encoded_png}" width="200" height="100"/>'
    assert load_image(make_svg(body)).pixels.min() < 50


def test_illustrator_entities_are_accepted():
    prologue = '<!DOCTYPE svg [<!ENTITY ns "http://ns.adobe.com/AdobeIllustrator/10.0/">]>'
    loaded = load_image(
        io.BytesIO(
            make_svg(f'<g xmlns:i="&ns;" i:layer="yes">{RECTANGLE}<i:pgf/></g>', prologue=prologue)
        )
    )
    assert measure_foreground_box(loaded) == (20, 10, 60, 40)


NESTED_USES = "".join(f'<g id="a{n + 1}">' + f'<use href="#a{n}"/>' * 10 + "</g>" for n in range(8))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (make_svg("&a;", prologue='<!DOCTYPE svg [<!ENTITY a SYSTEM "notes.txt">]>'), "entities"),
        (
            make_svg("&b;", prologue='<!DOCTYPE svg [<!ENTITY a "x"><!ENTITY b "&a;&a;">]>'),
            "entities",
        ),
        (
            make_svg("&a;" * 9999, prologue=f'<!DOCTYPE svg [<!ENTITY a "{"x" * 9999}">]>'),
            "entities",
        ),
        (make_svg(f'<rect id="a0"/>{NESTED_USES}'), "limit"),
        (make_svg("<g>" * 500 + "</g>" * 500), "limit"),
        (make_svg("\n<g>"), "corrupt at line 2"),
        (make_svg("", 'width="-4" height="9"'), "width"),
        (b"<html><svg/></html>", "not an image"),
    ],
    ids=range(8),
)
def test_invalid_svg_error_names_cause(data, cause):
    with pytest.raises(FontidError, match=cause):
        load_image(data)
