"""HTML and PNG reports, previews, and terminal output."""

import base64
import html
import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import (
    DEJAVU,
    STANDARD,
    get_top_families,
    render_poster,
    render_text_image,
    run_cli,
    save_novel_font,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rich.console import Console

import fontid
from fontid.reporting import inline, previews, terminal
from fontid.reporting.formatting import sanitise_text
from fontid.reporting.html_report import HtmlReport
from fontid.reporting.typesetting import rasterise_text

MARKUP_TEXT = '<script>x</script>[bold red]\x1b[2J"; }'


class ParsedPage(HTMLParser):
    """The start tags, with their attributes, and the text nodes of an HTML document."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def get_attribute_values(self, tag, name):
        return [attributes[name] for other_tag, attributes in self.elements if other_tag == tag]


class FakeTty(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def render_page(identifier):
    """A function that returns the parsed report, with `text` in every user-controlled field."""
    result, image = next(identifier.identify_all([render_text_image()]))
    comparison = previews.build_comparison(image, result.regions[0], identifier.matchers.indexes)

    def render_with_text(text, url="https://example.org/"):
        match = comparison.region.matches[0]
        match = replace(match, family=text, style=text, note=text, licence=text, url=url + text)
        region = replace(
            comparison.region,
            text=text,
            matches=(match,),
            typeface=replace(comparison.region.typeface, name=text, closest=match),
        )
        report = HtmlReport()
        report.add_result(
            replace(result, image=text, message=text, regions=(region,)),
            image,
            [replace(comparison, region=region, specimens=comparison.specimens[:1])],
        )
        return ParsedPage(report.finish().decode())

    return render_with_text


def test_html_report_is_self_contained(tmp_path):
    render_poster().save(tmp_path / "poster.png")
    process = run_cli("identify", tmp_path / "poster.png", "--report", tmp_path / "a.html")
    assert process.returncode == 0
    source = (tmp_path / "a.html").read_text(encoding="utf-8")
    page = ParsedPage(source)
    resource_urls = [
        attributes[name]
        for tag, attributes in page.elements
        for name in ("src", "href")
        if name in attributes and tag != "a"
    ]
    assert len(resource_urls) == 1 + 3
    assert all(url.startswith("data:image/") for url in resource_urls)
    fragments = [url[1:] for url in page.get_attribute_values("a", "href") if url.startswith("#")]
    assert fragments == page.get_attribute_values("section", "id") and len(fragments) == 3
    assert source.count("<polygon") == 4 and source.count('type="checkbox"') == 3
    assert any(
        re.match(r'font-family: "Leckerli One".*;\nfont-weight', text) for text in page.texts
    )
    assert "OFL-1.1" in source and "4 more, each under 1%" in source


def test_markup_in_names_is_escaped_in_terminal_and_html(tmp_path):
    font_path = save_novel_font(tmp_path / "a.ttf", MARKUP_TEXT)
    fontid.index_fonts(font_path)
    image_path = tmp_path / "<img src=x>[red]\x1b[0m 字 (1).JPG"
    render_text_image(font=font_path).save(image_path, "PNG")
    process = run_cli(
        "identify", image_path, "--text", f"Night {MARKUP_TEXT}", "--report", tmp_path / "a.html"
    )
    assert process.returncode == 0
    assert process.stdout.count("[bold red]") == 4 and "[red]" in process.stdout
    assert "\x1b" not in process.stdout + run_cli("index", "--list").stdout
    source = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "\x1b" not in source
    for tag, attributes in ParsedPage(source).elements:
        assert tag != "script" and attributes.get("src") != "x"


@given(
    st.lists(
        st.sampled_from([*"<>&\"'x \n\x1b\udcff\u202e", "<b>", "&amp;", "{{ 1 }}", "{% if %}"]),
        min_size=1,
        max_size=8,
    ).map("".join)
)
def test_user_text_never_changes_html_structure(render_page, text):
    def get_structure(page):
        return [(tag, list(attributes)) for tag, attributes in page.elements]

    page = render_page(text)
    assert get_structure(page) == get_structure(render_page("plain"))
    assert sanitise_text(text) in page.texts
    assert f"https://example.org/{sanitise_text(text)}" in page.get_attribute_values("a", "href")


def test_html_report_links_only_to_http_urls(render_page):
    urls = render_page("name", url="javascript:").get_attribute_values("a", "href")
    assert urls and all(url.startswith(("#", "https://")) for url in urls)


@pytest.mark.parametrize(("flags", "expected"), [([], False), (["--report", "a.html"], True)])
def test_jinja2_is_imported_only_for_html_report(tmp_path, flags, expected):
    render_text_image().save(tmp_path / "a.png")
    command = [sys.executable, "-X", "importtime", "-m", "fontid", "identify", "a.png", *flags]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ("jinja2" in process.stderr) == expected


def test_report_overwrites_only_with_force_and_never_an_input(tmp_path):
    def run_identify(*flags):
        return run_cli("identify", "a.png", *flags, cwd=tmp_path)

    for name in ("a.png", "b.png"):
        render_text_image().save(tmp_path / name)
    expected = (tmp_path / "a.png").read_bytes()
    assert "--force" in run_identify("--report", "b.png").stderr
    assert "overwrite" in run_identify("--report", "a.png", "--force").stderr
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes() == expected
    assert run_identify("--report", "b.png", "--force").returncode == 0
    assert Image.open(tmp_path / "b.png").height > 5 * previews.HEIGHT


def test_crop_and_specimen_show_query_text_in_matched_font(identifier):
    result, image = next(identifier.identify_all([render_poster()]))
    comparison = previews.build_comparison(image, result.regions[1], identifier.matchers.indexes)
    specimen = previews.rasterise_specimen(comparison.specimens[0])
    for pixels in (comparison.crop, specimen):
        preview_result = identifier.identify(pixels)
        assert get_top_families(preview_result) == ["Vollkorn"]
        assert preview_result.regions[0].text.startswith("Lanterns")
    assert comparison.crop.shape[1] == pytest.approx(specimen.shape[1], rel=0.1)


def test_overlay_is_aligned_with_crop(identifier):
    result, image = next(identifier.identify_all([render_text_image("AVATAR To Wave", STANDARD)]))
    comparison = previews.build_comparison(image, result.regions[0], identifier.matchers.indexes)
    size, crop_width = comparison.overlay.size, comparison.crop.shape[1]
    text = comparison.overlay.text._replace(width=crop_width / size)
    overlay = rasterise_text(text, previews.HEIGHT, size, previews.BASELINE, 0)[:, :crop_width]
    assert np.corrcoef(overlay.ravel(), comparison.crop.ravel())[0, 1] > 0.8


def test_specimens_include_diacritics_and_fallback_glyphs(identifier):
    font, indexes = fontid.similar("Lora").like, identifier.matchers.indexes
    for text, mark_count in (("Zażółć gęślą jaźń", 9), ("Phở Đặc Biệt", 7), ("ß: 5€ (æ)", 0)):
        specimen = previews.typeset_specimen(indexes, font, text)
        letter_count = len(text.replace(" ", ""))
        assert len(specimen.letters) == letter_count
        assert len(specimen.outlines) == letter_count + mark_count
    polish = previews.rasterise_specimen(previews.typeset_specimen(indexes, font, "Zażółć gęślą"))
    assert identifier.identify(polish).regions[0].text == "Zażółć gęślą"
    vietnamese = render_text_image("Tiếng Việt đẹp", DEJAVU)
    assert identifier.identify(vietnamese).regions[0].text.count(" ") == 2


def test_long_sample_text_is_scaled_to_fit_png_report(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    sample = "Wide words, and many more of them than fit across a sheet at full size"
    process = run_cli(
        "identify", "a.png", "--sample", sample, "--top", 1, "--report", "r.png", cwd=tmp_path
    )
    assert process.returncode == 0
    assert np.asarray(Image.open(tmp_path / "r.png"))[:, -38:].min() == 255
    assert fontid.identify(tmp_path / "r.png", find="full size").status == "ok"


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize(("spacing", "scale"), [(0.08, 1), (0, 1.3)])
def test_reported_css_reproduces_line_in_chromium(tmp_path, spacing, scale):
    def render_in_browser(declarations, file_name):
        (tmp_path / "a.html").write_text(
            f"<style>@font-face{{font-family:'Old Standard TT';src:url({STANDARD.as_uri()})}}"
            f"span{{{declarations}}}body{{background:#fdf0d5;margin:30px;white-space:pre}}</style>"
            "<span>Harbour lights glimmer</span>"
        )
        flags = (
            "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--hide-scrollbars "
            "--disable-background-networking --disable-component-update --window-size=900,400"
        ) + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        path_flags = f"--user-data-dir={tmp_path}/profile", f"--screenshot={tmp_path / file_name}"
        command = ["chromium", *flags.split(), *path_flags, (tmp_path / "a.html").as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        image = Image.open(tmp_path / file_name).convert("RGB")
        return image.crop(image.convert("L").point(lambda value: 255 * (value < 150)).getbbox())

    expected = render_in_browser(
        f"font:47px 'Old Standard TT';letter-spacing:{spacing}em;color:#1d3557;"
        f"display:inline-block;transform-origin:left;transform:scaleX({scale})",
        "expected.png",
    )
    run_cli("identify", tmp_path / "expected.png", "--report", tmp_path / "r.html")
    css = re.search(r"<pre[^>]*>(.*?)</pre>", (tmp_path / "r.html").read_text("utf-8"), re.S)[1]
    actual = render_in_browser(html.unescape(css), "actual.png")
    assert actual.size == pytest.approx(expected.size, rel=0.04)
    expected_pixels, actual_pixels = (
        np.asarray(image.resize((200, 16), Image.BOX), float) for image in (expected, actual)
    )
    assert np.corrcoef(expected_pixels.ravel(), actual_pixels.ravel())[0, 1] > 0.9
    assert np.abs(expected_pixels - actual_pixels).mean() < 12


def test_brief_output_fits_80_by_24_terminal(identifier):
    output = terminal.Terminal(Console(file=FakeTty(), width=80, color_system=None))
    for region in identifier.identify(render_poster()).regions:
        terminal.print_region(output, region, brief=True)
    lines = output.file.getvalue().splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "https://fonts.google.com/specimen/Leckerli+One" in "\n".join(lines)


def test_half_block_preview_is_legible_to_ocr(identifier, monkeypatch):
    for name in ("TERM", "TERM_PROGRAM"):
        monkeypatch.delenv(name, raising=False)
    specimen = previews.typeset_specimen(
        identifier.matchers.indexes, fontid.similar("Helvetica").like, "Night Market"
    )
    encoded = inline.encode_preview(previews.rasterise_specimen(specimen), 100, "", truecolor=True)
    rows = [re.findall(r"38;2;(\d+);\d+;\d+;48;2;(\d+)", row) for row in encoded.splitlines()]
    pixels = np.array(rows, np.uint8).transpose(0, 2, 1).reshape(2 * len(rows), -1)
    assert identifier.identify(pixels).regions[0].text == "Night Market"


@pytest.mark.parametrize(
    ("name", "value"), [("TERM", "xterm-kitty"), ("TERM_PROGRAM", "iTerm.app")]
)
def test_image_protocols_transmit_lossless_png(monkeypatch, name, value):
    for variable in ("TMUX", "TERM", "TERM_PROGRAM"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv(name, value)
    pixels = np.asarray(render_text_image())
    encoded = inline.encode_preview(pixels, 200, "", truecolor=True)
    payload = "".join(re.findall(r"[;:]([\w+/=]+)[\a\x1b]", encoded))
    assert np.array_equal(Image.open(io.BytesIO(base64.b64decode(payload))), pixels)
