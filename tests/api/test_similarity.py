"""`similar`, name resolution and free alternatives, on the shipped catalogue."""

import pytest
from helpers import CABIN_BOLD, FONTS, VOLLKORN, render_text_image

from fontid import FontidError, similar
from fontid.catalogue.names import resolve_face_name
from fontid.catalogue.similarity import find_free_alternative
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.tables import read_table


def test_neighbours_are_distinct_families_of_similar_category_and_weight():
    result = similar("rOBOTO mono bold", top=6)
    assert (result.like.family, result.like.weight) == ("Roboto Mono", 700)
    names = [match.family for match in result.matches]
    assert len(set(names)) == 6 and "Roboto Mono" not in names
    assert all(match.weight >= 500 and not match.italic for match in result.matches)
    assert sum(match.category == "monospace" for match in result.matches) >= 3
    assert sorted(result.matches, key=lambda match: match.distance) == list(result.matches)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Helvetica", "Nimbus Sans"),
        ("calibri", "Carlito"),
        ("Palatino Bold", "P052"),
        ("Highway Gothic", "Overpass"),
        ("Swiss 721", "Nimbus Sans"),
    ],
)
def test_free_clone_ranks_first_for_a_well_known_typeface(name, family):
    top_match = similar(name, only_free=True).matches[0]
    assert family in (top_match.family, *top_match.same_as) and top_match.free and top_match.note


def test_commercial_query_has_licence_note_and_free_alternative():
    result = similar("Gotham Bold", only_free=True)
    description = result.like
    assert (description.family, description.weight, description.licence, description.free) == (
        "Gotham",
        700,
        "commercial",
        False,
    )
    assert description.alternative.url.startswith("https://") and description.alternative.licence
    assert all(m.free and m.alternative is None and m.weight >= 500 for m in result.matches)
    assert "Windows" in similar("Segoe UI").like.note and "freeware" in similar("Aller").like.note


def test_every_known_name_resolves_to_a_free_face_or_has_an_alternative(identifier):
    index = identifier.matchers.indexes.get("latin")
    assert [family for family in load_stand_ins() if not len(index.find_family_faces(family))] == []
    families = [name for name, _ in index.families]
    names = [name for stand_in in load_stand_ins().values() for name in stand_in.names]
    for name in names + [row["family"] for row in read_table(FONTS / "known.csv", ["family"])]:
        face_index, _ = resolve_face_name(
            name, families, lambda f: [(i, index.get_face(i)) for i in index.find_family_faces(f)]
        )
        assert (
            index.is_free[face_index]
            or find_free_alternative(index, face_index, index.get_face(face_index)) is not None
        )


def test_query_by_font_file_or_image_and_category_filter(tmp_path):
    by_file, by_name = (
        {match.family for match in similar(query).matches} for query in (CABIN_BOLD, "Cabin Bold")
    )
    assert len(by_file & by_name) >= 6 and "Cabin" not in by_file
    render_text_image(font=VOLLKORN).save(tmp_path / "a.png")
    assert similar(tmp_path / "a.png").matches[0].family == "Vollkorn"
    assert {match.category for match in similar("Lato", category="serif").matches} == {"serif"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [("Monserat", "Montserrat"), ("Helvetika Bold", "Helvetica"), ("Futra", "Futura")],
)
def test_misspelt_name_gets_a_suggestion(query, expected):
    with pytest.raises(FontidError, match=f"did you mean {expected}"):
        similar(query)


@pytest.mark.parametrize("name", ["Recoleta", "Wingdings", "Pangram Migra", "GT Maru"])
def test_unknown_name_gets_no_suggestion(name):
    with pytest.raises(FontidError, match="give its file instead"):
        similar(name)


@pytest.mark.parametrize("style", ["", " Bold", " Italic", " Bold Italic"])
def test_clone_is_the_alternative_in_every_style(style):
    description = similar(f"Times{style}", top=1).like
    assert description.alternative.family in ("Nimbus Roman", "TeX Gyre Termes")
    assert description.alternative.style == (style.strip() or "Regular") and description.preview


@pytest.mark.parametrize(("name", "expected"), [("Cambria", "Caladea"), ("Segoe UI", "Selawik")])
def test_alternative_is_the_top_free_match(name, expected):
    result = similar(name, top=1, only_free=True)
    assert result.like.alternative.family == result.matches[0].family == expected


def test_alias_resolves_to_the_typeface_if_it_is_indexed_under_another_name():
    result = similar("Comic Sans", only_free=True)
    assert (result.like.family, result.like.usage) == ("Comic Sans MS", "paid")
    assert {"Comic Relief", "Comic Neue"} <= {match.family for match in result.matches}
