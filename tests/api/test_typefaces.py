"""Results by typeface, and filters that do not change probabilities."""

import json

import pytest
from helpers import CABIN, CABIN_BOLD, DEJAVU, FONTS, KARLA, render_text_image, run_cli
from hypothesis import given
from hypothesis import strategies as st

import fontid
from fontid.matching.answers import select_typeface
from fontid.matching.descriptions import describe_design
from fontid.typefaces.groups import get_typeface_name
from fontid.utils.tables import read_table

SIGN = FONTS.parent / "docs" / "sign.jpg"
MEMBERSHIPS = read_table(FONTS / "typefaces.csv", ["family"])


def test_typeface_sums_its_cuts_and_is_printed_first(identifier):
    region = identifier.identify(SIGN, fontid.Request(top=20)).regions[0]
    assert (region.typeface.name, region.typeface.confidence) == ("Helvetica", "sure")
    cuts = [match for match in region.matches if match.typeface == "Helvetica"]
    assert len(cuts) > 1 and region.typeface.closest == cuts[0]
    assert region.typeface.probability >= cuts[0].probability
    assert f"Helvetica, sure; closest: {cuts[0].family} Bold" in run_cli("identify", SIGN).stdout


def test_typeface_does_not_depend_on_top(identifier):
    one, many = (identifier.identify(SIGN, fontid.Request(top=top)) for top in (1, 30))
    assert one.regions[0].typeface == many.regions[0].typeface


def test_json_has_typeface_and_usage():
    region = json.loads(run_cli("identify", SIGN, "--json").stdout)["regions"][0]
    assert set(region["typeface"]) == {"name", "probability", "confidence"}
    assert region["matches"][0]["typeface"] == "Helvetica"
    assert all(match["free"] == (match["usage"] == "free") for match in region["matches"])


@given(
    st.lists(st.tuples(st.sampled_from("ABC"), st.integers(1, 99), st.booleans()), min_size=1)
    .filter(lambda rows: any(row[2] for row in rows))
)  # fmt: skip
def test_selected_typeface_has_the_highest_total_among_listed(rows):
    rows.sort(key=lambda row: -row[1])
    closest, total = select_typeface(*zip(*rows, strict=True))
    totals = {
        name: sum(row[1] for row in rows if row[0] == name)
        for name, _, is_listed in rows
        if is_listed
    }
    assert total == max(totals.values()) == totals[rows[closest][0]]
    assert rows[closest][2] and not any(r[2] and r[0] == rows[closest][0] for r in rows[:closest])


def test_every_derivative_is_folded_into_its_typeface(identifier):
    index = identifier.matchers.indexes.get("latin")
    derivatives = {row["family"] for row in MEMBERSHIPS if row["relation"] == "derivative"}
    assert "Yantramanav" in derivatives
    for family in derivatives:
        for face_index in index.find_family_faces(family).tolist():
            row = describe_design(index, face_index)
            assert row.family not in derivatives and family in row.same_as, family
    assert describe_design(index, int(index.find_family_faces("Yantramanav")[0])).family == "Roboto"


@pytest.mark.parametrize("query", ["Helvetica", "Roboto", "Garamond", "Nimbus Sans", "Futura Bold"])
def test_similar_lists_other_typefaces_once_each(query):
    result = fontid.similar(query, top=5)
    typefaces = [match.typeface for match in result.matches]
    assert len(set(typefaces)) == 5 and result.like.typeface not in typefaces


def test_similar_lists_query_typeface_only_if_the_filter_excludes_the_query():
    assert fontid.similar("Helvetica", only_free=True).matches[0].typeface == "Helvetica"
    assert "Roboto" not in {m.typeface for m in fontid.similar("Roboto", only_free=True).matches}


def test_only_mine_is_not_confident_about_an_unindexed_font():
    fontid.index_fonts([CABIN, CABIN_BOLD])
    for font in (KARLA, DEJAVU):
        region = fontid.identify(render_text_image(font=font), only_mine=True).regions[0]
        assert {match.family for match in region.matches} == {"Cabin"}
        assert region.confidence == region.typeface.confidence == "only similar"
    region = fontid.identify(render_text_image(font=CABIN), only_mine=True).regions[0]
    assert (region.typeface.name, region.typeface.confidence) == ("Cabin", "sure")


def test_only_free_keeps_the_probabilities_of_the_unfiltered_search():
    unfiltered = fontid.identify(SIGN, top=400).regions[0]
    filtered = fontid.identify(SIGN, only_free=True).regions[0]
    assert all(match.usage == "free" for match in filtered.matches)
    by_name = {n: m.probability for m in unfiltered.matches for n in (m.family, *m.same_as)}
    for match in filtered.matches:
        assert match.probability == pytest.approx(by_name[match.family], abs=0.01)


def test_evaluate_scores_family_and_typeface(tmp_path):
    assert get_typeface_name("Neue Haas Grotesk Text") == "Helvetica"
    (tmp_path / "labels.csv").write_text(f"path,family\n{SIGN},Helvetica Inserat\n{SIGN},Arial\n")
    summary = fontid.evaluate(tmp_path).summary()
    assert (summary["top1"], summary["typeface"]["top1"]) == (0, 0.5)


@pytest.mark.parametrize("query", ["Arial", "Franklin Gothic", "Verdana", "Baskerville", "Courier"])
def test_only_free_gives_no_row_to_a_derivative_of_a_paid_typeface(query):
    derivatives = {row["family"] for row in MEMBERSHIPS if row["relation"] == "derivative"}
    families = {match.family for match in fontid.similar(query, top=30, only_free=True).matches}
    assert len(families) == 30 and not families & derivatives
