"""Comparing the SVG reader with Chromium, on generated files."""

import html
import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from fontid.io.loader import load_image

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

WIDTH, HEIGHT = 120, 40
TEXT = '<text id="t" class="a b" x="5" y="28" font-size="20" font-family="Lato" {}>WORD</text>'
PLAIN_TEXT = TEXT.format("")
RECTANGLE = '<rect width="120" height="40" {}/>'
STYLE_SHEETS = [
    "text{font-family:Georgia!important} #t{font-family:Arvo}",
    "@media screen{text{font-family:Georgia}} @media print{text{font-family:Arvo}}",
    "@media not print{text{font-style:oblique}} @media (max-width:50px){text{display:none}}",
    "@media (prefers-color-scheme:dark){text{font-family:Arvo}}",
    ":root{--f:Lobster} text{font-family:var(--f),Arial}",
    "svg{--a:var(--b);--b:italic 600 20px Arvo} text{font:var(--a)}",
    "svg{font-family:Arvo;--a:var(--a)} text{font-family:var(--a);font-weight:var(--w,300)}",
    "text::selection{font-family:Impact} text:hover{font-family:Georgia}",
    "@layer a,b;@layer b{.a{font-family:Arvo}} @layer a{#t{font-family:Georgia}}",
    "text{font:condensed bold large/2 'Open Sans'}",
    "text{fill:none;fill:invalid}",
    "text{transform:translateX(200px)}",
    "text{clip-path:inset(100%)}",
    "svg{background:black}",
]
BODIES = [
    *(f"<style>{css}</style>{PLAIN_TEXT}" for css in STYLE_SHEETS),
    PLAIN_TEXT + RECTANGLE.format('fill="white"'),
    PLAIN_TEXT + RECTANGLE.format('x="200" style="transform:translateX(-200px)"'),
    PLAIN_TEXT + RECTANGLE.format('fill="white" opacity=".5"'),
    RECTANGLE.format('fill="white"') + TEXT.format('fill="white"'),
    RECTANGLE.format('fill="white"') + TEXT.format('fill="white" stroke="black"'),
    TEXT.format('fill="transparent"'),
    TEXT.format('fill="oklch(0.5 0.1 20 / 0)"'),
    '<clipPath id="c"><rect width="1" height="1"/></clipPath>' + TEXT.format('clip-path="url(#c)"'),
    '<clipPath id="c" clipPathUnits="objectBoundingBox"><rect width="1" height="1"/></clipPath>'
    + TEXT.format('clip-path="url(#c)"'),
    *(
        f'<mask id="m">{RECTANGLE.format(f"fill={colour!r}")}</mask>'
        + TEXT.format('mask="url(#m)"')
        for colour in ("black", "white")
    ),
    '<filter id="f"><feFlood flood-opacity="0"/></filter>' + TEXT.format('filter="url(#f)"'),
    f'<svg width="4" height="4">{PLAIN_TEXT}</svg>',
    f"<switch><g/>{PLAIN_TEXT}</switch>",
    f'<switch><g systemLanguage="xx"/><g requiredExtensions="x"/>{PLAIN_TEXT}</switch>',
    *(
        '<foreignObject width="120" height="40" font-family="Arvo"><div style="'
        f'{style}" xmlns="http://www.w3.org/1999/xhtml"><b id="t">WORD</b></div></foreignObject>'
        for style in ("font-style:italic", "color:transparent", "margin-top:90px")
    ),
]
SELECTORS = ["text", "g", ".a", "#t", "g > .b", "*", ":root", "text:not(.a)", "[x]"]
DECLARATIONS = [
    *(f"font-family:{family}" for family in ("Arvo", "'Open Sans'", "inherit", "var(--f,Cabin)")),
    *(f"font-weight:{weight}" for weight in ("bolder", "lighter", "650", "initial")),
    *("--f:Karla", "font:italic 300 18px Georgia", "font-style:normal", "font-stretch:125%"),
    *("visibility:hidden", "visibility:visible", "fill-opacity:0", "fill-opacity:1"),
]
SCRIPT = """
const frame = document.querySelector("iframe").contentDocument;
document.querySelector("pre").textContent = JSON.stringify(sources.map(source => {
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    frame.replaceChild(frame.importNode(svg, true), frame.documentElement);
    const style = frame.defaultView.getComputedStyle(frame.getElementById("t"));
    return [style.fontFamily, style.fontWeight, style.fontStyle, style.fontStretch];
}));
"""


def generate_body(seed):
    generator = random.Random(seed)

    def generate_declaration():
        return generator.choice(DECLARATIONS) + generator.choice(["", "", "!important"])

    css = "".join(f"{generator.choice(SELECTORS)}{{{generate_declaration()}}}" for _ in range(7))
    text = TEXT.format(f'style="{generate_declaration()}"')
    return f'<style>{css}</style><g font-family="Vollkorn">{text}</g>'


def read_in_chromium(sources, directory):
    """Return each source's family, weight, slant and stretch, or None if its text is invisible."""
    images = ""
    for index, source in enumerate(sources):
        (directory / f"{index}.svg").write_text(source)
        (directory / f"{index}-empty.svg").write_text(source.replace("WORD", ""))
        images += f'<div><img src="{index}.svg"><img src="{index}-empty.svg"></div>'
    (directory / "a.html").write_text(
        f"<style>body{{margin:0;background:#888}}div{{display:flex}}</style>{images}<pre></pre>"
        "<iframe width=1280 height=720></iframe>"
        f"<script>const sources = {json.dumps(sources)};{SCRIPT}</script>"
    )
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --hide-scrollbars "
        "--disable-background-networking --disable-component-update --dump-dom "
        f"--window-size=600,{HEIGHT * len(sources) + 300}"
    ) + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    path_flags = f"--user-data-dir={directory}/profile", f"--screenshot={directory}/a.png"
    command = ["chromium", *flags.split(), *path_flags, (directory / "a.html").as_uri()]
    dom = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout
    styles = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))
    pixels = np.asarray(Image.open(directory / "a.png").convert("L"), int)
    pairs = pixels[: HEIGHT * len(sources), : 2 * WIDTH].reshape(-1, HEIGHT, 2, WIDTH)
    contrasts = np.abs(pairs[:, :, 0] - pairs[:, :, 1]).max((1, 2))
    return [
        (family.split(",")[0].strip('"'), int(weight), slant != "normal", float(stretch[:-1]))
        if contrast > 5
        else None
        for (family, weight, slant, stretch), contrast in zip(styles, contrasts, strict=True)
    ]


def test_font_and_visibility_match_chromium(tmp_path):
    sources = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}">{body}</svg>'
        for body in [*BODIES, *map(generate_body, range(10))]
    ]
    expected = dict(zip(sources, read_in_chromium(sources, tmp_path), strict=True))
    actual = dict.fromkeys(sources)
    for source in sources:
        for text in load_image(source.encode()).embedded_texts:
            actual[source] = text.declared_name, text.weight, text.italic, text.stretch
    assert [(s, actual[s], expected[s]) for s in sources if actual[s] != expected[s]] == []
