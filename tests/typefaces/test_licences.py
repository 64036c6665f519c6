import pytest
from fontTools.ttLib import TTFont
from helpers import CABIN, STANDARD
from hypothesis import given
from hypothesis import strategies as st

from fontid.inference.model import Model
from fontid.reporting.formatting import format_licence
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.font_reader import read_faces
from fontid.typefaces.licences import REDISTRIBUTABLE_LICENCES, get_usage, parse_licence_description
from fontid.utils.tables import read_table


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        *((licence, "free") for licence in REDISTRIBUTABLE_LICENCES),
        ("GPL", "free"),
        ("SIL Open Font License 1.1", "free"),
        (" ofl 1.1 ", "free"),
        ("CC-BY-SA", "free"),
        ("Freeware", "free"),
        ("ITF Free Font License", "free"),
        ("Personal use only", "personal"),
        ("CC-BY-NC-SA-4.0", "personal"),
        ("commercial", "paid"),
        ("Proprietary", "paid"),
        ("", "unknown"),
        ("Limited", "unknown"),
        ("Not licensed under the SIL Open Font License", "unknown"),
        ("EULA, see MIT Press", "unknown"),
    ],
)
def test_usage_of_licence_identifier(licence, expected):
    assert get_usage(licence) == expected


@given(
    st.sampled_from(sorted(REDISTRIBUTABLE_LICENCES)), st.text("abcxyz", min_size=3), st.booleans()
)
def test_text_that_only_contains_an_identifier_is_unknown(identifier, word, is_prefix):
    assert get_usage(f"{word} {identifier}" if is_prefix else f"{identifier} {word}") == "unknown"


def test_every_shipped_licence_identifier_has_a_usage():
    rows = read_table(Model.open().directory / "catalogue/families.csv", ["licence"])
    unknown = {row["licence"] for row in rows if get_usage(row["licence"]) == "unknown"}
    assert unknown == {"", "Original"}  # The second names no licence text.


@pytest.mark.parametrize(
    ("licence", "expected"),
    [
        ("OFL-1.1", "free for commercial work (OFL-1.1)"),
        ("CC-BY-NC-3.0", "personal use only (CC-BY-NC-3.0)"),
        ("Personal use only", "personal use only"),
        ("commercial", "paid"),
        ("", "licence unknown"),
        ("Site EULA", "licence unknown (Site EULA)"),
    ],
)
def test_formatted_licence_states_the_usage(licence, expected):
    assert format_licence(licence) == expected


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("This Font Software is licensed under the SIL Open Font License, Version 1.1.", "OFL-1.1"),
        ("Copyright 2020 Quay. All rights reserved. SIL Open Font License 1.1", "OFL-1.1"),
        ("Released under the terms of the SIL Open Font License, Version 1.0.", "OFL-1.0"),
        ("Licensed under the Apache License, Version 2.0; you may not use it except", "Apache-2.0"),
        ("Licensed under the Apache License, Version 1.1", ""),
        ("Not licensed under the SIL Open Font License.", ""),
        ("This font isn't available under the Apache License.", ""),
        ("Portions are licensed under the SIL Open Font License.", ""),
        ("These terms are stricter than the SIL Open Font License.", ""),
        ("The SIL Open Font License does not apply.", ""),
        ("Licensed under the SIL Open Font License. For personal use only.", ""),
        ("", ""),
    ],
)
def test_description_must_grant_the_licence(description, expected):
    assert parse_licence_description(description) == expected


def test_whole_licence_description_of_a_font_is_parsed(tmp_path):
    assert read_faces(STANDARD)[0].licence == "OFL-1.1"  # It quotes the whole licence.
    font = TTFont(CABIN)
    font["name"].removeNames(nameID=13)
    description = f"Licensed under the SIL Open Font License. {'Terms. ' * 50}No redistribution."
    font["name"].setName(description, 13, 3, 1, 0x409)
    font.save(tmp_path / "a.otf")
    assert read_faces(tmp_path / "a.otf")[0].licence == ""


@pytest.mark.parametrize("column", ["licence", "license", "License"])
def test_licence_column_overrides_the_font_in_either_spelling(tmp_path, column):
    (tmp_path / "a.otf").write_bytes(CABIN.read_bytes())
    (tmp_path / "families.csv").write_text(f"family,{column}\nCabin,commercial\n")
    assert [face.licence for face in collect_faces([tmp_path]).faces] == ["commercial"]
