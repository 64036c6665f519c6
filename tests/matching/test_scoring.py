"""Scoring, on embeddings that are built from the index's own references."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.inference.embeddings import LineEmbedding
from fontid.matching.calibration import DEFAULT_RANKING_WEIGHTS, Calibration


@pytest.fixture(scope="module")
def scorer(identifier):
    return identifier.matchers.get_index_matcher("latin").scorer


def embed_face(scorer, face_index, text="Hamburgefonstiv", norm=20):
    """Return the embedding of an ideal line of `text` in a face."""
    index = scorer.index
    counts = np.array([text.count(letter) for letter in index.letters], np.float32)
    letters = norm * index.get_glyph_embeddings(np.array([face_index]))[0]
    return LineEmbedding(index.styles[face_index], letters, counts)


def find_regular_face(scorer, family):
    faces = scorer.index.find_family_faces(family).tolist()
    return min(faces, key=lambda face_index: scorer.index.get_face(face_index).regularity_key)


@settings(max_examples=25)
@given(st.data())
def test_a_face_has_the_highest_letter_score_for_its_own_reference(scorer, data):
    face_index = data.draw(st.sampled_from(np.flatnonzero(scorer.allowed).tolist()))
    scores = scorer.score_embedding(embed_face(scorer, face_index))
    assert scores.letter_scores[scores.faces == face_index] == pytest.approx([20], abs=0.05)
    assert scores.letter_scores.max() == pytest.approx(20, abs=0.05)
    positions, probabilities = scorer.select_designs(scores)
    designs = scorer.index.design_ids[scores.faces[positions]]
    assert len(set(designs)) == len(designs) and scores.faces[positions[0]] == scores.best_face
    assert probabilities.sum() == pytest.approx(1) and (np.diff(probabilities) <= 0).all()


def test_logits_are_the_weighted_sum_of_the_features(scorer):
    weights = dict.fromkeys(DEFAULT_RANKING_WEIGHTS, 0.0) | {"popularity": 2.0, "spacing": -1.0}
    weighted = replace(scorer, calibration=Calibration(weights))
    scores = weighted.score_embedding(embed_face(scorer, find_regular_face(scorer, "Lora")))
    expected = 2 * scorer.index.popularity[scores.faces]
    np.testing.assert_allclose(scores.logits, expected, atol=1e-5)
    added = weighted.add_features(scores, {"spacing": np.ones(len(expected), np.float32)})
    np.testing.assert_allclose(added.logits, expected - 1, atol=1e-5)


def test_more_letters_and_a_longer_embedding_raise_the_probability(scorer):
    face_index = find_regular_face(scorer, "Lato")

    def compute_probability(text, norm):
        scores = scorer.score_embedding(embed_face(scorer, face_index, text, norm))
        positions, probabilities = scorer.select_designs(scores)
        design_ids = scorer.index.design_ids
        return probabilities[design_ids[scores.faces[positions]] == design_ids[face_index]].sum()

    assert compute_probability("Hil", 5) < compute_probability("Hamburgefonstiv", 5)
    assert compute_probability("Hil", 5) < compute_probability("Hil", 15)


def test_a_filter_adds_listed_faces_and_removes_no_competitor(scorer):
    embedding = embed_face(scorer, find_regular_face(scorer, "Lora"))
    listed = np.zeros_like(scorer.allowed)
    listed[script_face := find_regular_face(scorer, "Pacifico")] = True
    unfiltered = scorer.score_embedding(embedding)
    filtered = replace(scorer, listed=listed).score_embedding(embedding)
    assert set(filtered.faces) - set(unfiltered.faces) == {script_face}
    assert (
        set(unfiltered.faces) < set(filtered.faces) and filtered.best_face == unfiltered.best_face
    )


def test_a_removed_face_is_never_shortlisted(scorer):
    face_index = find_regular_face(scorer, "Lora")
    allowed = scorer.allowed & (np.arange(len(scorer.index)) != face_index)
    scores = replace(scorer, allowed=allowed).score_embedding(embed_face(scorer, face_index))
    assert face_index not in scores.faces
