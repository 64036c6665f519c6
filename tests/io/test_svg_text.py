"""The font, the setting and the visibility of an SVG's text."""

import base64
import io
import time

import numpy as np
import pytest
from fontTools.ttLib import TTFont
from helpers import CABIN_BOLD, LECKERLI
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.io.loader import load_image
from fontid.io.svg import renderer
from fontid.utils.errors import FontidError

XHTML = 'xmlns="http://www.w3.org/1999/xhtml"'


def make_svg(body, size='width="600" height="200"'):
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'


def make_text(attributes="", content="Harbour Market", family="Lato", y=100):
    return (
        f'<text x="20" y="{y}" font-size="40" font-family="{family}" {attributes}>{content}</text>'
    )


def load_texts(body):
    return load_image(make_svg(body).encode()).embedded_texts


def make_font_face(path, family="Heading", descriptors="", *, keeps_names=True):
    font, data = TTFont(path), io.BytesIO()
    font.flavor = "woff"
    font["name"].names = font["name"].names if keeps_names else []
    font.save(data)
    url = f"data:font/woff;base64,{base64.b64encode(data.getvalue()).decode()}"
    return f"<style>@font-face{{font-family:{family};{descriptors};src:url({url})}}</style>"


def test_covered_text_is_excluded_under_visible_text_at_same_position():
    covered = make_text(content="Old price", family="Georgia")
    cover = '<rect width="600" height="200" fill="white"/>'
    assert [text.text for text in load_texts(covered + cover + make_text())] == ["Harbour Market"]


def test_visibility_is_tested_for_any_number_of_runs():
    words = "".join(
        f'<text x="{index % 30 * 20}" y="{index // 30 * 4 + 4}" font-size="3">w{index}</text>'
        for index in range(1500)
    )
    texts = load_texts(f'{words}<rect y="100.5" width="600" height="100" fill="white"/>')
    assert [text.text for text in texts] == [f"w{index}" for index in range(750)]


@pytest.mark.parametrize("width_factor", [0.9, 1.1])
def test_redacted_word_is_excluded_although_advances_are_estimates(width_factor):
    # With the estimated advances, the digits span x = 120 to 230.
    line = make_text(content="Total 12345 paid in full")
    bar = f'<rect x="{20 + 100 * width_factor}" y="60" width="{110 * width_factor}" height="50"/>'
    text = " ".join(text.text for text in load_texts(line + bar))
    assert text.startswith("Tot") and text.endswith("in full")
    assert not any(map(str.isdigit, text))


def test_each_use_instance_has_its_own_visibility():
    body = f"""<symbol id="a">{make_text(y=50)}</symbol><use href="#a"/><use href="#a" y="100"/>
        <rect width="600" height="90" fill="white"/>"""
    loaded = load_image(make_svg(body).encode())
    [text] = loaded.embedded_texts
    assert text.corners[3] * loaded.scale == pytest.approx([20, 150])


def test_box_does_not_reveal_hidden_text():
    body = make_text() + '<rect x="180" width="420" height="200"/>'
    [text] = load_image(make_svg(body).encode(), (0, 0, 100, 200)).embedded_texts
    assert text.text.startswith("Harb") and "M" not in text.text


def test_text_that_may_fit_canvas_is_complete():
    [text] = load_image(make_svg(make_text(), 'width="260" height="120"').encode()).embedded_texts
    assert text.text == "Harbour Market"


def test_blurred_text_is_excluded():
    body = '<filter id="f"><feGaussianBlur stdDeviation="12"/></filter>'
    body += make_text('filter="url(#f)"', "Blurred") + make_text('filter="blur(1px)"', y=160)
    assert [text.text for text in load_texts(body)] == ["Harbour Market"]


def test_text_follows_its_path():
    body = """<path id="p" d="M300 195 Q340 100 300 5" fill="none"/><text font-family="Lato"
        font-size="20"><textPath href="#p" startOffset="20">Harbour</textPath></text>"""
    [text] = load_texts(body)
    assert text.text == "Harbour" and text.corners[2, 1] < text.corners[3, 1] - 100


def test_setting_is_read_from_styles():
    fills = {
        "rgba(200,0,0,.9)": "#c80000",
        "rgb(78.431373%, 0%, 0%)": "#c80000",
        "oklch(0.628 0.2577 29.23)": "#ff0000",
        "light-dark(hsl(240 100% 50%), white)": "#0000ff",
        "var(--missing, teal)": "#008080",
        "url(#gradient)": "#123456",
    }
    body = '<linearGradient id="gradient"><stop stop-color="#123456"/></linearGradient>'
    for index, fill in enumerate(fills):
        attributes = f'style="fill:{fill}" letter-spacing="12" transform="scale(.8 1)"'
        body += make_text(attributes + ' font-stretch="condensed"', y=32 * (index + 1))
    texts = load_texts(body)
    assert [text.colour for text in texts] == list(fills.values())
    assert {(t.tracking_em, t.width_scale, t.stretch) for t in texts} == {(0.3, 0.8, 75)}


def test_shapes_are_rendered_in_modern_colours():
    body = """<style>:root{--c:oklch(0.628 0.2577 29.23)} @media screen{#b{fill:var(--c)}}</style>
        <rect width="600" height="200" style="fill:light-dark(#fff,#121212)"/>
        <rect id="b" width="100" height="100"/>"""
    pixels = load_image(make_svg(body).encode()).pixels
    assert (pixels[50, 50].tolist(), pixels[300, 600].tolist()) == ([255, 0, 0], [255] * 3)


def test_embedded_font_gives_its_real_name():
    body = make_font_face(LECKERLI) + make_font_face(CABIN_BOLD, descriptors="font-weight:700")
    texts = load_texts(
        body
        + make_text(family="Heading")
        + make_text('font-weight="bold"', family="heading", y=160)
    )
    assert [(text.face.name, text.doubt) for text in texts] == [
        ("Leckerli One Regular", ""),
        ("Cabin Bold", ""),
    ]


def test_embedded_font_without_name_is_rendered():
    body = make_font_face(LECKERLI, keeps_names=False) + make_text(family="Heading")
    loaded = load_image(make_svg(body).encode())
    assert not loaded.embedded_texts
    rows, columns = np.nonzero(loaded.pixels[..., 0] < 128)
    assert (columns.min(), rows.max()) == pytest.approx(np.divide((20, 100), loaded.scale), abs=12)


def test_linked_font_is_not_read(tmp_path):
    (tmp_path / "a.ttf").write_bytes(LECKERLI.read_bytes())
    style = f"<style>@font-face{{font-family:Heading;src:url({(tmp_path / 'a.ttf').as_uri()})}}"
    [text] = load_texts(f"{style}</style>{make_text(family='Heading')}")
    assert text.declared_name == "Heading" and "linked font file" in text.doubt


@pytest.mark.parametrize(
    ("css", "expected_name", "expected_doubt"),
    [
        ("text{font-family:sans-serif,Lato}", "sans-serif", "names no font"),
        ("text{font-family:-apple-system,Roboto}", "Roboto", "system's font"),
        ("@import 'theme.css';", "Lato", "links to a style sheet"),
        ("@media (min-width:500px){text{font-family:Arvo}}", "Arvo", "CSS condition"),
        ("svg{text{font-family:Arvo}}", "Lato", "nested CSS"),
    ],
)
def test_unresolved_construct_sets_doubt(css, expected_name, expected_doubt):
    [text] = load_texts(f"<style>{css}</style>{make_text()}")
    assert text.declared_name == expected_name and expected_doubt in text.doubt


def test_html_and_flowed_text_are_read():
    body = f"""<foreignObject width="600" height="90"><div {XHTML} style="font:20px Georgia">
        Night <b>Market</b><p hidden="">Gone</p><p style="height:0;overflow:hidden">Gone</p>
        <span style="background:black">Gone</span></div></foreignObject>
        <flowRoot font-family="Arvo"><flowRegion><rect y="100" width="100" height="90"/>
        </flowRegion><flowPara>Evening ferry to the islands</flowPara></flowRoot>"""
    assert [(text.text, text.face.name) for text in load_texts(body)] == [
        ("Night", "Georgia Regular"),
        ("Market", "Georgia Bold"),
        ("Evening ferry to", "Arvo Regular"),
        ("the islands", "Arvo Regular"),
    ]


def test_svg_without_size_contains_its_content():
    body = '<rect x="1500" y="900" width="90" height="50"/>' + make_text(y=1200)
    loaded = load_image(make_svg(body, "").encode())
    assert loaded.pixels[round(940 / loaded.scale), round(1580 / loaded.scale)].max() == 0
    assert [text.text for text in loaded.embedded_texts] == ["Harbour Market"]


@pytest.mark.parametrize("encoding", ["Shift_JIS", "GBK", "UTF-16"])
def test_multibyte_encoding_is_decoded(encoding):
    source = f'<?xml version="1.0" encoding="{encoding}"?>{make_svg(make_text(content="看板"))}'
    assert load_image(source.encode(encoding)).embedded_texts[0].text == "看板"


@pytest.mark.parametrize("layer_count", [400, 5000])
def test_slow_rendering_times_out(monkeypatch, layer_count):
    # The larger file is refused from a draft, long before its timeout.
    monkeypatch.setattr(renderer, "TIMEOUT_SECONDS", 0.5 if layer_count == 400 else 12)
    body = '<g opacity=".5"><rect width="600" height="200" fill="#eee"/></g>' * layer_count
    start_time = time.monotonic()
    with pytest.raises(FontidError, match="seconds of rendering"):
        load_texts(body)
    assert time.monotonic() - start_time < 10


@settings(max_examples=10, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(
            "font font-size font-weight font-stretch letter-spacing transform fill opacity filter "  # noqa: SIM905
            "--a stroke font-family transform-origin".split()
        ),
        st.sampled_from(
            "0 -1 1e999 50% var(--a) var( rotate(1e999) scale(0) oklch(1e99,0) url(#a) inherit "  # noqa: SIM905
            r"bolder \1 blur(-1px)".split()
        ),
    )
)
def test_invalid_values_give_finite_results(declarations):
    style = ";".join(map(":".join, declarations.items()))
    for text in load_texts(make_text(f'style="{style}"')):
        assert np.isfinite([*text.corners.ravel(), text.font_px, text.tracking_em]).all()
