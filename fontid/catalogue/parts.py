"""The in-memory data behind an index: references by script, metadata and outlines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fontid.catalogue.metadata import FaceMetadata
from fontid.inference.embeddings import Reference
from fontid.inference.tensor_file import TensorFile
from fontid.typefaces.letters import get_canonical_letters
from fontid.utils.arrays import ArrayDict, BoolArray, ByteArray, IndexArray

#: Quantises style vectors to int8: no component of a 128-dimensional one comes near 127 / 320.
STYLE_SCALE = 320
#: The field of `References` that each stored key holds, in field order.
_STORED_KEYS = {
    "rows": "rows",
    "styles": "styles",
    "keys": "glyph_embeddings",
    "metrics": "metrics",
    "heights": "heights",
    "has_shapes": "has_outlines",
    "leader": "representative",
    "is_searched": "is_searched",
}


@dataclass
class References:
    """One model's references for the faces of one script. Each array has one row per face."""

    rows: NDArray[np.int32]  #: The face's row in the metadata and the outlines.
    styles: NDArray[np.int8]
    glyph_embeddings: ByteArray  #: A missing letter has the mean embedding of the nearest faces.
    metrics: ByteArray
    heights: NDArray[np.float16]
    has_outlines: BoolArray
    #: The index, in the merged index, of a face of the most popular equivalent series.
    representative: NDArray[np.int32]
    is_searched: BoolArray  #: False for a duplicate of a searched face.

    @staticmethod
    def from_references(
        rows: Sequence[int], references: Sequence[Reference], has_outlines: Sequence[bool]
    ) -> "References":
        """Stack per-face values. Nothing is imputed yet, and every `representative` is -1."""
        styles = np.array([reference.style for reference in references]) * STYLE_SCALE
        return References(
            np.array(rows, np.int32),
            np.rint(styles).clip(-127, 127).astype(np.int8),
            np.array([reference.glyph_embeddings for reference in references]),
            np.array([reference.metrics for reference in references]),
            np.array([reference.height for reference in references], np.float16),
            np.array(has_outlines, bool),
            np.full(len(rows), -1, np.int32),
            np.ones(len(rows), bool),
        )

    @staticmethod
    def read(arrays: TensorFile, script: str) -> "References | None":
        """Return the references of `script` in `arrays`, or None if there are none."""
        if f"{script}/rows" not in arrays.list_names():
            return None
        references = References(*(arrays[f"{script}/{key}"] for key in _STORED_KEYS))
        if len({len(array) for array in vars(references).values()}) > 1:
            raise arrays.make_corruption_error()
        return references

    def to_arrays(self, script: str) -> ArrayDict:
        """Return the arrays under their stored keys, prefixed with `script`."""
        return {f"{script}/{key}": getattr(self, name) for key, name in _STORED_KEYS.items()}

    def __add__(self, other: "References") -> "References":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return References(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class IndexPart:
    """The faces of one script from one source: the catalogue or the user's library."""

    metadata: FaceMetadata
    references: References
    get_outlines: Callable[[int], bytes]  #: Returns a row's packed glyph set; empty if it has none.


@dataclass(frozen=True)
class Catalogue:
    """A model's catalogue, in the current format."""

    id: str  #: Changes with the faces and with the model.
    metadata: FaceMetadata
    references: dict[str, References]  #: By script.
    outline_data: ByteArray
    outline_spans: IndexArray  #: Each row's start and end in `outline_data`, shape (rows, 2).

    def get_outlines(self, row: int) -> bytes:
        """Return the packed glyph set of `row`; empty if it is not stored."""
        return self.outline_data[slice(*self.outline_spans[row])].tobytes()

    def get_index_part(self, script: str) -> IndexPart:
        """Return the part for `script`, which is empty if no face has that script."""
        references = self.references.get(script)
        if not references:
            template = next(iter(self.references.values()))
            letter_count = len(get_canonical_letters(script))
            references = References(*(array[:0] for array in vars(template).values()))
            references.glyph_embeddings, references.metrics = (
                np.zeros((0, letter_count, array.shape[2]), np.uint8)
                for array in (template.glyph_embeddings, template.metrics)
            )
        return IndexPart(self.metadata, references, self.get_outlines)
