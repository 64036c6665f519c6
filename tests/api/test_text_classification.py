"""Whether a line is text, and in which script."""

import numpy as np
import pytest
from helpers import CABIN, DATA, DEJAVU, FONTS, LECKERLI, render_text_image
from PIL import Image, ImageDraw


@pytest.mark.parametrize("word", ["noon", "mamma", "Anna", "1000"])
@pytest.mark.parametrize("font", [LECKERLI, FONTS / "DancingScript-Regular.otf", CABIN])
def test_repetitive_word_is_text(identifier, word, font):
    result = identifier.identify(render_text_image(word, font))
    assert [region.text.lower() for region in result.regions] == [word.lower()]


@pytest.mark.parametrize("kind", ["truss", "windows"])
def test_lattice_is_not_text(identifier, kind):
    image = Image.new("RGB", (420, 80), "#b9cde0")
    draw = ImageDraw.Draw(image)
    for x in range(20, 400, 38):
        if kind == "truss":
            draw.line([(x, 20), (x + 38, 60)], "#334", 4)
            draw.line([(x, 60), (x + 38, 20)], "#334", 4)
        else:
            draw.rectangle([x, 20, x + 26, 60], outline="#334", width=4)
            draw.line([(x, 40), (x + 26, 40)], "#334", 3)
    assert identifier.identify(image).status == "no_text"


def test_icons_beside_words_have_no_region(identifier):
    image = Image.new("RGB", (700, 300), "white")
    image.paste(render_text_image("✂   ✉   ☎   ⚙   ♻", DEJAVU, 56), (20, 10))
    image.paste(render_text_image("Paste special", CABIN, 36), (20, 180))
    assert [region.text for region in identifier.identify(image).regions] == ["Paste special"]


@pytest.mark.parametrize("text", ["Բարի գալուստ Երևան", "გამარჯობა მეგობარო", "םולש בוט רקוב"])
def test_other_alphabets_are_unsupported(identifier, text):
    assert identifier.identify(render_text_image(text, DEJAVU)).status == "unsupported_script"


def test_kanji_beside_kana_is_unsupported(identifier):
    han, kana = (Image.open(DATA / name).convert("RGB") for name in ("hei.png", "kana.png"))
    image = Image.new("RGB", (900, 500), "white")
    image.paste(han, (20, 20))
    assert identifier.identify(np.array(image)).regions[0].names == "style"
    image.paste(kana, (20, 300))
    assert identifier.identify(image).status == "unsupported_script"


@pytest.mark.parametrize(
    "text", ["Café open for the summer", "Open the café for summer", "Open for the summer café"]
)
def test_ocr_reads_only_the_uncertain_words(identifier, monkeypatch, text):
    ocr = identifier.pipeline.ocr
    lengths, recognise_text = [], ocr.recognise_text
    monkeypatch.setattr(
        ocr, "recognise_text", lambda line: lengths.append(line.length) or recognise_text(line)
    )
    (line,) = identifier.pipeline.find_lines(np.asarray(render_text_image(text).convert("RGB")))
    assert line.text == text and 0 < sum(lengths) < 0.7 * line.line.length
