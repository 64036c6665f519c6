"""Deduplication of small indexes whose embeddings are generated from seeds."""

from typing import NamedTuple

import cv2
import numpy as np
import pytest
from helpers import CABIN_BOLD, create_renderer
from hypothesis import given
from hypothesis import strategies as st

from fontid.catalogue.deduplication import compute_distances, deduplicate_faces, find_original_face
from fontid.catalogue.index import FaceIndex
from fontid.catalogue.metadata import FaceMetadata, build_metadata_arrays
from fontid.catalogue.outline_codec import pack_glyph_set
from fontid.catalogue.parts import IndexPart, References
from fontid.catalogue.popularity import compute_popularity
from fontid.inference.embeddings import Reference, normalise_vectors, pack_glyph_embeddings
from fontid.rendering.glyph_set import GlyphSet
from fontid.typefaces.face import Face
from fontid.typefaces.letters import LATIN, get_canonical_letters
from fontid.typefaces.tracing import trace_outline

LETTERS = get_canonical_letters(LATIN)
SEEDS = st.integers(0, 2**16)


class Entry(NamedTuple):
    face: Face
    seed: int  #: Entries with the same seed have the same letters.
    noise: float = 0  #: Standard deviation, relative to that of the embeddings.
    missing_letters: str = ""
    outlines: bytes = b""


def generate_reference(entry, script):
    rng, letters = np.random.default_rng(entry.seed), get_canonical_letters(script)
    style, embeddings = rng.standard_normal(128), rng.standard_normal((len(letters), 40))
    metrics = rng.integers(40, 120, (len(letters), 4)).astype(np.uint8)
    embeddings += entry.noise * rng.standard_normal(embeddings.shape)
    is_missing = np.array([letter in entry.missing_letters for letter in letters])
    embeddings[is_missing], metrics[is_missing] = 0, 0
    return Reference(normalise_vectors(style), pack_glyph_embeddings(embeddings), metrics)


def build_part(entries, script):
    faces, outlines = [entry.face for entry in entries], [entry.outlines for entry in entries]
    references = References.from_references(
        range(len(entries)),
        [generate_reference(entry, script) for entry in entries],
        list(map(bool, outlines)),
    )
    metadata = FaceMetadata(build_metadata_arrays(faces, compute_popularity(faces)))
    return IndexPart(metadata, references, outlines.__getitem__)


def build_index(*entries, user_entries=(), script=LATIN):
    """Deduplicate the catalogue, then the user's faces, and reload the result."""
    parts = [build_part(entries, script)]
    deduplicate_faces(FaceIndex(script, *parts))
    if user_entries:
        parts.append(build_part(user_entries, script))
        deduplicate_faces(FaceIndex(script, *parts), len(entries))
    return FaceIndex(script, *parts)


def list_representatives(index):
    return [index.get_face(face_index).family for face_index in index.representative.tolist()]


def trace_glyph_set(blur_sigma):
    """Pack Cabin Bold, traced from bitmaps whose corners a blur of `blur_sigma` pixels rounds."""
    source, outlines = GlyphSet.from_font(create_renderer(CABIN_BOLD).font), {}
    for letter, glyph in sorted(source.rasterise_glyphs("EFHILTKMNZhiklnz", 400).items()):
        blurred = cv2.GaussianBlur(np.pad(glyph.coverage, 50), (0, 0), blur_sigma)
        coverage = np.uint8(255) * (blurred > 127)
        outlines[letter] = trace_outline(
            coverage, glyph.left - 50, 50 - glyph.top, glyph.advance, 400 / source.height, 0.7
        )
    return pack_glyph_set(GlyphSet(outlines))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8), st.permutations(range(8)))
def test_each_design_is_one_group_represented_by_its_most_popular_family(seeds, ranks):
    index = build_index(
        *(
            Entry(Face(f"Family {i}", downloads=1000 * ranks[i]), seed)
            for i, seed in enumerate(seeds)
        )
    )
    expected = [
        max((i for i, other in enumerate(seeds) if other == seed), key=ranks.__getitem__)
        for seed in seeds
    ]
    assert index.representative.tolist() == index.design_ids.tolist() == expected
    assert np.flatnonzero(index.is_searched).tolist() == sorted(set(expected))
    for duplicate in np.flatnonzero(~index.is_searched).tolist():
        assert find_original_face(index, duplicate) == expected[duplicate]


@given(SEEDS)
def test_small_embedding_noise_is_grouped_and_large_noise_is_not(seed):
    index = build_index(
        Entry(Face("Original", downloads=1000), seed),
        Entry(Face("Copy"), seed, noise=0.1),
        Entry(Face("Revival"), seed, noise=0.7),
    )
    assert list_representatives(index) == ["Original", "Original", "Revival"]


@pytest.mark.parametrize(("family", "is_grouped"), [("Nimbus Sans", True), ("Unrelated", False)])
def test_listed_clone_has_a_larger_distance_limit(family, is_grouped):
    index = build_index(Entry(Face("Helvetica"), 0), Entry(Face(family), 0, noise=0.45))
    assert (index.representative[0] == index.representative[1]) == is_grouped


@pytest.mark.parametrize(("other_seeds", "is_grouped"), [((1, 2), True), ((8, 9), False)])
def test_series_are_grouped_only_if_half_of_their_styles_match(other_seeds, is_grouped):
    weights = (400, 700, 900)
    index = build_index(
        *(Entry(Face("First", w), seed) for w, seed in zip(weights, (0, 1, 2), strict=True)),
        *(Entry(Face("Second", w), s) for w, s in zip(weights, (0, *other_seeds), strict=True)),
    )
    assert index.representative.tolist() == [0] * 3 + [0 if is_grouped else 3] * 3


def test_copy_of_one_bold_style_is_not_grouped_with_the_series():
    index = build_index(
        Entry(Face("Text", 400, downloads=1000), 0),
        Entry(Face("Text", 900, downloads=1000), 1),
        Entry(Face("Poster", 400), 1),
    )
    assert list_representatives(index) == ["Text", "Text", "Poster"]


@pytest.mark.parametrize(("blur_sigma", "expected"), [(1, "Sharp"), (14, "Variant")])
def test_rounded_variant_is_not_grouped_despite_equal_embeddings(blur_sigma, expected):
    index = build_index(
        Entry(Face("Sharp", downloads=1000), 0, outlines=trace_glyph_set(0.5)),
        Entry(Face("Variant"), 0, outlines=trace_glyph_set(blur_sigma)),
    )
    assert list_representatives(index) == ["Sharp", expected]


def test_free_clone_of_a_paid_face_stays_searched():
    index = build_index(
        Entry(Face("Paid", licence="commercial", collections=9), 0),
        Entry(Face("Clone", licence="OFL-1.1"), 0),
    )
    assert list_representatives(index) == ["Paid", "Paid"] and index.is_searched.all()


@pytest.mark.parametrize(("shared_count", "expected"), [(10, "Complete"), (9, "Subset")])
def test_faces_need_ten_shared_letters_to_be_grouped(shared_count, expected):
    missing_letters = "".join(filter(str.isalpha, LETTERS))[shared_count:]
    index = build_index(
        Entry(Face("Complete", downloads=1000), 0),
        Entry(Face("Subset"), 0, missing_letters=missing_letters),
    )
    assert list_representatives(index) == ["Complete", expected]


@given(SEEDS, st.sets(st.sampled_from(LETTERS), min_size=1, max_size=40))
def test_missing_letters_are_imputed_from_the_nearest_faces(seed, missing_letters):
    subset = Entry(Face("Subset"), seed, missing_letters="".join(missing_letters))
    distant = [Entry(Face(f"Distant {i}"), seed + 1) for i in range(5)]
    near = [Entry(Face(f"Near {i}"), seed) for i in range(4)]
    index = build_index(subset, *distant, *near)
    actual, expected = index.get_glyph_embeddings(np.array([0, len(index) - 1]))
    assert (actual * expected).sum(1).min() > 0.99
    is_present = [letter not in missing_letters for letter in LETTERS]
    assert index.has_letters(np.array([0]))[0].tolist() == is_present


@given(SEEDS, SEEDS)
def test_embedding_distances_are_symmetric_and_zero_for_the_same_face(first_seed, second_seed):
    index = build_index(Entry(Face("First"), first_seed), Entry(Face("Second"), second_seed))
    forward, backward = (compute_distances(index, i, np.array([i, 1 - i])) for i in (0, 1))
    assert forward[0] == pytest.approx([0, 0, 0], abs=1e-4)
    assert forward[1, :2] == pytest.approx(backward[1, :2], abs=1e-5)


@pytest.mark.parametrize(("script", "expected"), [(LATIN, "Roboto"), ("cyrillic", "Yantramanav")])
def test_derivative_joins_its_less_popular_parent_in_latin_only(script, expected):
    index = build_index(
        Entry(Face("Yantramanav", downloads=9000), 0), Entry(Face("Roboto"), 1), script=script
    )
    assert list_representatives(index) == [expected, "Roboto"]


def test_derivative_without_its_parent_represents_itself():
    index = build_index(Entry(Face("Yantramanav"), 0), Entry(Face("Unrelated"), 1))
    assert list_representatives(index) == ["Yantramanav", "Unrelated"]


@pytest.mark.parametrize(("script", "expected"), [(LATIN, "Parent"), ("cyrillic", "Child")])
def test_same_latin_as_applies_in_latin_only(script, expected):
    index = build_index(
        Entry(Face("Child", same_latin_as="Parent"), 0), Entry(Face("Parent"), 1), script=script
    )
    assert list_representatives(index) == [expected, "Parent"]


def test_user_faces_are_grouped_by_letters_and_not_by_name():
    index = build_index(
        Entry(Face("Roboto"), 0),
        user_entries=[
            Entry(Face("Brand Sans"), 0),
            Entry(Face("Roboto"), 1),
            Entry(Face("Yantramanav"), 2),
        ],
    )
    assert index.representative.tolist() == [0, 0, 2, 3] and index.is_searched.all()
