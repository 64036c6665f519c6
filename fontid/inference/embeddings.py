"""The encoder's embeddings of a text line and of a face. Letters are in their script's order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fontid.utils.arrays import ByteArray, FloatArray, RealArray

ADVANCE, WIDTH, AREA, HEIGHT = METRICS = range(4)  #: The columns of `Reference.metrics`.

# The optimal uniform step for quantising a normal variable to 16 levels is σ / 3.
_STEPS_PER_SIGMA = 3
# Shape (256, 2): the two dequantised values in each byte.
_DEQUANTISATION_TABLE = np.stack(
    np.divmod(np.arange(256, dtype=np.float32), 16), axis=1
) - np.float32(7.5)
_REPETITION_EXPONENT = 0.3  # A letter that occurs n times has the weight n ** 0.3.
_BASE_POOLING_WEIGHT = 0.1  # The weight of the style of a line with no recognised letters.


def normalise_vectors(vectors: RealArray) -> FloatArray:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    norms = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return np.asarray(vectors / (norms + 1e-9), np.float32)


def pack_glyph_embeddings(embeddings: FloatArray) -> ByteArray:
    """Normalise (..., D) `embeddings` and quantise them to 4 bits, giving shape (..., D / 2)."""
    steps = normalise_vectors(embeddings) * (_STEPS_PER_SIGMA * embeddings.shape[-1] ** 0.5)
    nibbles = np.floor(steps + 8).clip(0, 15).astype(np.uint8)
    return np.asarray(nibbles[..., ::2] << 4 | nibbles[..., 1::2])


def unpack_glyph_embeddings(packed: ByteArray) -> FloatArray:
    """Convert (..., D / 2) `packed` embeddings back to unit vectors of shape (..., D)."""
    values = _DEQUANTISATION_TABLE.take(packed, axis=0)
    return normalise_vectors(values.reshape(*packed.shape[:-1], 2 * packed.shape[-1]))


@dataclass(frozen=True)
class Reference:
    """The index entry of one face in one script, apart from its metadata and outlines."""

    style: FloatArray  #: A unit vector.
    glyph_embeddings: ByteArray  #: Packed, with one row for each letter.
    #: Shape (letters, 4): the ADVANCE, and the glyph's WIDTH, AREA and HEIGHT. Lengths are in 1/100
    #: of the cap height, and the area in 1/200 of its square. A missing letter's row is zero.
    metrics: ByteArray
    height: float = 0.7  #: The cap height, in ems.
    legibility: float = 1  #: The fraction of its letters that the encoder recognises.
    misrecognised: str = ""  #: The letters that the encoder confidently recognises as others.


@dataclass(frozen=True, eq=False)
class LineEmbedding:
    """The embedding of one line, or of several lines in one font."""

    style: FloatArray  #: The mean of the unit style vectors of its windows.
    letters: FloatArray  #: Shape (letters, D): mean vectors, whose norms indicate confidence.
    counts: FloatArray  #: Shape (letters,): each letter's expected number of occurrences.

    @cached_property
    def weights(self) -> FloatArray:
        """Each letter's weight, which is sublinear in its count: repeats add less information."""
        return np.asarray(np.minimum(self.counts, self.counts**_REPETITION_EXPONENT))

    @cached_property
    def effective_character_count(self) -> float:
        """The sum of `weights`."""
        return float(self.weights.sum())

    @staticmethod
    def pool(embeddings: Sequence["LineEmbedding"]) -> "LineEmbedding":
        """Return the average of `embeddings`, weighted by their character counts."""
        if len(embeddings) == 1:
            return embeddings[0]
        counts = np.sum([line.counts for line in embeddings], axis=0)
        sums = np.sum([line.letters * line.counts[:, None] for line in embeddings], axis=0)
        weights = [line.effective_character_count + _BASE_POOLING_WEIGHT for line in embeddings]
        style = np.average([line.style for line in embeddings], 0, weights)
        return LineEmbedding(style.astype(np.float32), sums / (counts[:, None] + 1e-6), counts)
