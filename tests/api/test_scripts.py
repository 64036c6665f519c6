"""Cyrillic and Greek are named by font, with no flag."""

import pytest
from helpers import (
    DEJAVU,
    FONTS,
    STANDARD,
    VOLLKORN,
    get_top_families,
    render_text_image,
    save_novel_font,
)

import fontid
from fontid import Request
from fontid.typefaces.letters import get_canonical_letter


@pytest.mark.parametrize(
    ("text", "font", "family"),
    [
        ("Добрый вечер, друзья", DEJAVU, "DejaVu Sans"),
        ("ЖУРНАЛ ДЛЯ ДЕТЕЙ", STANDARD, "Old Standard TT"),
        ("Добрый вечер, друзья", FONTS / "FiraCode-Regular.ttf", "Fira Code"),
        ("Καλησπέρα φίλοι", DEJAVU, "DejaVu Sans"),
        ("Ψηφιακή βιβλιοθήκη", VOLLKORN, "Vollkorn"),
    ],
)
def test_font_is_identified(identifier, text, font, family):
    best = identifier.identify(render_text_image(text, font)).regions[0].matches[0]
    assert family in (best.family, *best.same_as) and best.preview.script != "latin"


def test_text_is_recognised_and_searchable(identifier):
    image = render_text_image("Пекарня и журнал", DEJAVU)
    assert identifier.identify(image, Request(find="журнал")).regions[0].text == "журнал"


def test_user_font_is_indexed_in_each_script(tmp_path):
    font = save_novel_font(tmp_path / "a.ttf", also=range(0x410, 0x450))
    assert [face.scripts for face in fontid.index_fonts(font).added] == ["latin cyrillic"]
    assert get_top_families(fontid.identify(render_text_image("Добрый вечер, друзья", font))) == [
        "Harbour Wide"
    ]


def test_identical_letters_have_one_canonical_form():
    assert "".join(map(get_canonical_letter, "РЕСТОРАН ΤΑΧΙ éłй")) == "PECTOPAH TAXI elи"
