"""Scoring an index's faces against a line's embedding, for the embed, group and rank stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fontid.catalogue.index import FaceIndex, select_best_per_group
from fontid.catalogue.similarity import Appearance
from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.embeddings import LineEmbedding, normalise_vectors
from fontid.inference.encoder import LineEncoding, ScriptEncoder
from fontid.matching.calibration import Calibration
from fontid.matching.proportions import LetterMeasurements, measure_letters
from fontid.preprocessing.rectification import TextLine
from fontid.utils.arrays import BoolArray, FloatArray, IndexArray, RealArray
from fontid.utils.numerics import compute_softmax

_SHORTLIST_SIZE = 400  # The faces, nearest in style, that are compared letter by letter.
_LISTED_SHORTLIST_SIZE = 200  # Further faces, from among those that pass a filter.
_LETTER_COUNT_EXPONENT = 0.2  # Below 1, because the errors of a line's letters correlate.
_MIN_COMMON_WEIGHT, _MAX_COMMON_WEIGHT = 400, 700


@dataclass(frozen=True)
class EncodedLine:
    """The output of the embed stage for one line."""

    recognised: RecognisedLine
    line: TextLine  #: The view that was encoded, which may differ from `recognised.line`.
    encoding: LineEncoding

    @property
    def embedding(self) -> LineEmbedding:
        return self.encoding.embedding

    @cached_property
    def measurements(self) -> LetterMeasurements:
        """The boxes of its letters."""
        return measure_letters(self.line, self.encoding.spans)


def pool_embeddings(group: Sequence[EncodedLine]) -> LineEmbedding:
    """Return one embedding for the lines of `group`, which share a font."""
    return LineEmbedding.pool([line.embedding for line in group])


def compute_feature_scale(embedding: LineEmbedding) -> float:
    """Return the factor by which the per-letter features of `embedding` are multiplied."""
    return float(embedding.effective_character_count**_LETTER_COUNT_EXPONENT)


@dataclass(frozen=True)
class Scores:
    """A shortlist of faces with their ranking features. Every array has one item for each face."""

    faces: IndexArray
    letter_scores: FloatArray  #: The mean dot product of the line's and the face's letters.
    features: dict[str, FloatArray]
    logits: FloatArray

    @property
    def best_face(self) -> int:
        return int(self.faces[self.logits.argmax()])


@dataclass
class Scorer:
    """One script's index, with the encoder that embeds lines for it and the fitted weights."""

    index: FaceIndex
    encoder: ScriptEncoder
    calibration: Calibration
    allowed: BoolArray  #: The faces that compete as explanations of a line.
    listed: BoolArray | None = None  #: With a filter, the subset of `allowed` that may be reported.
    _cache: WeakKeyDictionary[LineEmbedding, Scores] = field(
        default_factory=WeakKeyDictionary, init=False
    )

    def score_embedding(self, embedding: LineEmbedding) -> Scores:
        """Shortlist faces by style, and score them by their letters and their popularity."""
        if embedding not in self._cache:
            self._cache[embedding] = self._compute_scores(embedding)
        return self._cache[embedding]

    def _compute_scores(self, embedding: LineEmbedding) -> Scores:
        index, count = self.index, embedding.effective_character_count
        faces, styles = index.find_nearest_styles(embedding.style, self.allowed, _SHORTLIST_SIZE)
        if self.listed is not None:
            listed = index.find_nearest_styles(embedding.style, self.listed, _LISTED_SHORTLIST_SIZE)
            faces = np.union1d(faces, listed[0])
            styles = index.styles[faces] @ embedding.style
        letter_scores = index.compute_similarities(faces, embedding.letters, embedding.weights)
        missing_fractions = ~index.has_letters(faces) @ embedding.weights / (count + 1e-3)
        weights, scale = index.weight[faces], compute_feature_scale(embedding)
        is_common_style = (weights >= _MIN_COMMON_WEIGHT) & (weights <= _MAX_COMMON_WEIGHT)
        is_common_style &= ~index.italic[faces]
        features = {
            "style": styles,
            "style_alone": styles * max(0.0, 1 - count / 2),
            "letters": letter_scores * scale,
            "missing": missing_fractions * scale,
            "popularity": index.popularity[faces],
            "in_print": index.document_popularity[faces],
            "unusual": np.float32(2) - is_common_style - (index.width[faces] == 100),
        }
        return Scores(faces, letter_scores, features, self.calibration.compute_logits(features))

    def add_features(self, scores: Scores, features: dict[str, FloatArray]) -> Scores:
        """Return `scores` with further `features`, and their contribution to the logits."""
        logits = scores.logits + self.calibration.compute_logits(features)
        return Scores(scores.faces, scores.letter_scores, scores.features | features, logits)

    def select_designs(self, scores: Scores) -> tuple[IndexArray, RealArray]:
        """Return each design's best position in the shortlist and its probability, best first."""
        positions = select_best_per_group(self.index.design_ids[scores.faces], scores.logits)
        return positions, compute_softmax(scores.logits[positions])

    def compute_similarity(self, embedding: LineEmbedding, face_index: int | None = None) -> float:
        """Return the mean cosine between the letters and a face's; by default, the best face's."""
        if face_index is None:
            face_index = self.score_embedding(embedding).best_face
        return float(self.compute_similarities(embedding, np.array([face_index]))[0])

    def compute_similarities(self, embedding: LineEmbedding, faces: IndexArray) -> FloatArray:
        """Return the mean cosine between the letters of `embedding` and those of each face."""
        letters = self.encoder.project_to_reference_space(embedding.letters)
        return self.index.compute_similarities(faces, letters, embedding.weights)

    def get_appearance(self, embedding: LineEmbedding) -> Appearance:
        """Return `embedding` in the form in which faces are compared with each other."""
        letters = self.encoder.project_to_reference_space(embedding.letters)
        return Appearance(normalise_vectors(embedding.style), letters, embedding.weights)
