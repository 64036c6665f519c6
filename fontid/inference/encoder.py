"""Running the encoder, to embed a text line or to compute the reference of a face."""

from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from fontid.inference.alignment import CharacterSpan, align_text, decode_spans
from fontid.inference.embeddings import (
    METRICS,
    LineEmbedding,
    Reference,
    normalise_vectors,
    pack_glyph_embeddings,
)
from fontid.inference.model import WEIGHTS_FILE, Model
from fontid.inference.onnx_session import OnnxSession
from fontid.inference.tensor_file import TensorFile
from fontid.preprocessing import strips
from fontid.preprocessing.rectification import TextLine
from fontid.rendering.glyph_set import GlyphSet
from fontid.rendering.lines import RenderedLine
from fontid.typefaces.letters import PUNCTUATION, LetterClasses, get_canonical_letters
from fontid.utils.arrays import FloatArray, IndexArray, RealArray
from fontid.utils.numerics import compute_softmax

_STYLE_STRIDE = 2 * strips.COLUMN_WIDTH  # Pixels per step of the style output.
_STYLE_WINDOW_COUNT = 5
_MIN_STYLE_WINDOW = 20  # In steps of the style output: the width of a training patch.
_BASE_COLUMN_WEIGHT = 0.05  # Added to a letter's probability in each column of its span.
_DISTORTION_UNIT = 0.1  # The unit of the network's distortion output.

#: The scale and the relative resolution of each rendering that a reference is averaged over.
_RENDER_CONDITIONS = ((0.98, 1.0), (1.02, 0.55), (1.007, 1.0), (0.993, 0.7))
_FREQUENT_LETTERS = "aeinorstиτα"  # These occur twice in the reference text.
_REFERENCE_WORD_LENGTH = 7
#: Characters that are identical in many fonts, so confusing them is not a misrecognition.
_HOMOGLYPH_GROUPS = ("Il1i|!", "Oo0", "gq9")
_MIN_MISRECOGNITION_PROBABILITY = 0.6


class EncoderOutput(NamedTuple):
    """The network's outputs for a strip of N columns. Older models lack the last two."""

    style: FloatArray  #: Shape (N / 2, style dimensions).
    glyph_features: FloatArray  #: Shape (N, feature dimensions).
    class_probabilities: FloatArray  #: Shape (N, classes), in the order of `Encoder.letters`.
    distortions: FloatArray | None = None  #: Shape (N / 2, 6): 3 estimates and their log errors.
    spelling: FloatArray | None = None  #: Shape (N, 3): letter centre, space and accent logits.

    def estimate_distortion(self) -> FloatArray:
        """Return the letters' log stretch, log size and added slant; zeros for an older model."""
        if self.distortions is None:
            return np.zeros(3, np.float32)
        estimates, log_errors = np.hsplit(self.distortions, 2)
        weights = np.exp(-log_errors) * (1.001 - self.class_probabilities[::2, -1:])
        return np.asarray(_DISTORTION_UNIT * (estimates * weights).sum(0) / weights.sum(0))


class SpanFeatures(NamedTuple):
    """The pooled glyph features of a line, with one row for each character span."""

    classes: IndexArray
    sums: FloatArray  #: The weighted sum of the features of the span's columns.
    weights: FloatArray  #: The sum of those columns' weights.
    probabilities: RealArray


class LineEncoding(NamedTuple):
    """A line's embedding, with the intermediate results that it was computed from."""

    embedding: LineEmbedding
    spans: list[CharacterSpan]
    span_features: SpanFeatures
    output: EncoderOutput


class Encoder:
    """The network of an encoder `model`, run on `threads` threads, and its per-letter tables."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model, self.letters = model, model.letters
        self._session = OnnxSession(model.network_path, threads)
        weights = TensorFile(model.directory / WEIGHTS_FILE)
        self.tables = [weights[name] for name in ("letter_means", "letter_maps", "key_maps")]
        if any(len(table) != len(self.letters) for table in self.tables):
            raise weights.make_corruption_error()
        self._output_cache: WeakKeyDictionary[TextLine, EncoderOutput] = WeakKeyDictionary()

    def run_line(self, line: TextLine) -> EncoderOutput:
        """Return the output for `line`, cached because recognition and embedding both need it."""
        if line not in self._output_cache:
            self._output_cache[line] = self.run_strip(line.render_strip())
        return self._output_cache[line]

    def run_strip(self, strip: FloatArray) -> EncoderOutput:
        """Return the output for a standardised `strip` of shape (`strips.HEIGHT`, width)."""
        outputs = (batch[0] for batch in self._session(strip[None, None]))
        style, glyph_features, class_logits, *optional_outputs = outputs
        probabilities = np.asarray(compute_softmax(class_logits), np.float32)
        return EncoderOutput(style, glyph_features, probabilities, *optional_outputs)


class ScriptEncoder:
    """An `encoder` that is restricted to the letters of one `script`."""

    def __init__(self, encoder: Encoder, script: str) -> None:
        self.encoder, self.letters = encoder, LetterClasses(get_canonical_letters(script))
        self._script = script
        self._class_indices = list(map(encoder.letters.get_class, self.letters.letters))
        self._letter_means, self._letter_projections, self._reference_projections = (
            table[self._class_indices].astype(np.float32) for table in encoder.tables
        )

    def encode_line(self, line: TextLine, text: str = "") -> LineEncoding:
        """Embed `line`: its style over five windows, and each letter over its columns.

        `text` is aligned to locate the letters. If it is empty, the encoder recognises them.
        """
        output = self.encoder.run_line(line)
        probabilities = self._restrict_probabilities(output)
        spans = align_text(probabilities, text, self.letters)
        classes = np.array([self.letters.get_class(span.letter) for span in spans], np.intp)
        starts, ends = np.array([(span.start, span.end) for span in spans]).reshape(-1, 2).T
        coverage = strips.compute_column_coverage(starts, ends, len(output.glyph_features))
        weights = coverage * (probabilities[:, classes].T + _BASE_COLUMN_WEIGHT)
        features = SpanFeatures(
            classes=classes,
            sums=weights @ output.glyph_features,
            weights=weights.sum(1),
            probabilities=np.array([span.probability for span in spans]),
        )
        embedding = self._build_embedding(features, _pool_style(output.style))
        return LineEncoding(embedding, spans, features, output)

    def decode_spans(self, output: EncoderOutput) -> list[CharacterSpan]:
        """Return the letters of this script that `output` predicts, without a known text."""
        return decode_spans(self._restrict_probabilities(output), self.letters)

    def embed_spans(self, encoding: LineEncoding, span_indices: Sequence[int]) -> LineEmbedding:
        """Embed the adjacent characters at `span_indices` in the spans of `encoding`."""
        start, end = encoding.spans[span_indices[0]].start, encoding.spans[span_indices[-1]].end
        style = encoding.output.style[start // _STYLE_STRIDE : end // _STYLE_STRIDE + 1].mean(0)
        features = SpanFeatures._make(field[list(span_indices)] for field in encoding.span_features)
        return self._build_embedding(features, normalise_vectors(style))

    def project_to_reference_space(self, letter_vectors: FloatArray) -> FloatArray:
        """Project (letters, D) `letter_vectors` to the unit glyph embeddings of the index."""
        rows = letter_vectors[:, None].astype(np.float32)
        return normalise_vectors((rows @ self._reference_projections)[:, 0])

    def compute_reference(self, glyph_set: GlyphSet) -> Reference:
        """Render each letter of `glyph_set` in several contexts and average the outputs."""
        letters, get_class, size = self.letters.letters, self.letters.get_class, 2 * strips.SIZE
        glyphs = glyph_set.rasterise_glyphs(letters, size)
        feature_sums = np.zeros_like(self._letter_means)
        counts = np.zeros(len(letters), np.float32)
        confusion, styles = np.zeros((len(letters), len(letters))), []
        for seed, condition in enumerate(_RENDER_CONDITIONS):
            text = _generate_reference_text(self._script, seed)
            text = "".join(c for c in text if c in glyphs or c == " ")
            line = glyph_set.render_text(" ".join(text.split()), size, glyphs)
            strip, scale = _convert_to_strip(line, *condition)
            output = self.encoder.run_strip(strip)
            weights = self._compute_column_weights(line, scale, len(output.glyph_features))
            feature_sums += weights @ output.glyph_features
            counts += weights.sum(1)
            confusion += weights @ self._restrict_probabilities(output)[:, : len(letters)]
            styles.append(normalise_vectors(output.style.mean(0)))
        metrics = np.zeros((len(letters), len(METRICS)))
        for letter, (coverage, _, _, advance) in glyphs.items():
            width, height, area = (
                int(values.sum()) / 255 for values in (coverage.max(0), coverage.max(1), coverage)
            )
            metrics[get_class(letter)] = max(advance, 1), width, 2 * area / size, height
        predictions = {c: letters[confusion[get_class(c)].argmax()] for c in glyphs}
        errors = [c for c, predicted in predictions.items() if predicted.lower() != c.lower()]
        is_confident = confusion.max(1) > _MIN_MISRECOGNITION_PROBABILITY * counts
        letter_vectors = self._compute_letter_vectors(feature_sums, counts)
        return Reference(
            style=normalise_vectors(np.mean(styles, axis=0)),
            glyph_embeddings=pack_glyph_embeddings(self.project_to_reference_space(letter_vectors)),
            metrics=np.rint(metrics * 100 / size).clip(0, 255).astype(np.uint8),
            height=glyph_set.height,
            legibility=1 - len(errors) / len(glyphs),
            misrecognised="".join(
                c
                for c in errors
                if c.isalnum() and is_confident[get_class(c)]
                if not any({c, predictions[c]} <= set(group) for group in _HOMOGLYPH_GROUPS)
            ),
        )

    def _compute_column_weights(
        self, line: RenderedLine, scale: float, column_count: int
    ) -> FloatArray:
        """Return (letters, `column_count`) weights that sum to 1 for each occurrence in `line`.

        `scale` is strip pixels per pixel of `line`.
        """
        characters, *bounds = zip(*line.get_spans(), strict=True)
        starts, ends = np.array(bounds) * scale + strips.MARGIN
        coverage = strips.compute_column_coverage(
            starts, np.maximum(ends, starts + 1), column_count
        )
        classes = list(map(self.letters.get_class, characters))
        one_hot = np.eye(len(self.letters), dtype=np.float32)[classes]
        return np.asarray(one_hot.T @ (coverage / (coverage.sum(1, keepdims=True) + 1e-6)))

    def _restrict_probabilities(self, output: EncoderOutput) -> FloatArray:
        """Renormalise the class probabilities over this script's letters, `other` and `gap`."""
        restricted = output.class_probabilities[:, [*self._class_indices, -2, -1]]
        return np.asarray(restricted / (restricted.sum(1, keepdims=True) + 1e-3))

    def _compute_letter_vectors(self, sums: FloatArray, weights: FloatArray) -> FloatArray:
        """Average, centre and project each letter's feature `sums`, given its total `weights`."""
        centred = (sums - self._letter_means * weights[:, None]) / (weights[:, None] + 1e-3)
        return np.asarray((centred[:, None].astype(np.float32) @ self._letter_projections)[:, 0])

    def _build_embedding(self, features: SpanFeatures, style: FloatArray) -> LineEmbedding:
        one_hot = np.eye(len(self.letters), dtype=np.float32)[features.classes].T
        vectors = self._compute_letter_vectors(one_hot @ features.sums, one_hot @ features.weights)
        return LineEmbedding(style, vectors, one_hot @ features.probabilities.astype(np.float32))


def _pool_style(style: FloatArray) -> FloatArray:
    """Return the mean of the unit vectors of evenly spaced windows that cover `style`."""
    window = max(_MIN_STYLE_WINDOW, -(-len(style) // _STYLE_WINDOW_COUNT))
    max_start = max(0, len(style) - window)
    means = [
        style[max_start * index // (_STYLE_WINDOW_COUNT - 1) :][:window].mean(0)
        for index in range(_STYLE_WINDOW_COUNT)
    ]
    return np.asarray(normalise_vectors(np.array(means)).mean(0))


def _convert_to_strip(
    line: RenderedLine, scale: float, resolution: float
) -> tuple[FloatArray, float]:
    """Convert `line`, rendered at twice the strip size, to a strip; also return the resize factor.

    `scale` multiplies the text size, and a `resolution` below 1 simulates a smaller image.
    """
    baseline = strips.BASELINE + (scale - 1) * strips.SIZE / 3
    width = 8 * int(line.coverage.shape[1] * scale / 16 + 3)
    left, top = 2 * strips.MARGIN, 2 * baseline - line.baseline * scale
    matrix = np.array([[scale, 0, left], [0, scale, top]])
    coverage = cv2.warpAffine(line.coverage, matrix, (2 * width, 2 * strips.HEIGHT))
    reduced_size = round(width * resolution), round(strips.HEIGHT * resolution)
    coverage = cv2.resize(coverage, reduced_size, interpolation=cv2.INTER_AREA)
    coverage = cv2.resize(coverage, (width, strips.HEIGHT), interpolation=cv2.INTER_CUBIC)
    return strips.standardise(255 - coverage), scale / 2


@cache
def _generate_reference_text(script: str, seed: int) -> str:
    """Return every character of `script` in pseudo-words, shuffled by `seed`."""
    rng, characters, words = Random(seed), get_canonical_letters(script), []
    characters += "".join(c for c in _FREQUENT_LETTERS if c in characters)
    for is_in_group in (str.islower, str.isupper, str.isdigit):
        group = list(filter(is_in_group, characters))
        shuffled = "".join(rng.sample(group, len(group)))
        starts = range(0, len(shuffled), _REFERENCE_WORD_LENGTH)
        words += [shuffled[start : start + _REFERENCE_WORD_LENGTH] for start in starts]
    marks = rng.sample([" &", *PUNCTUATION[1:]], len(PUNCTUATION))
    return " ".join(
        word + mark for word, mark in zip(words, marks + [""] * len(words), strict=False)
    )
