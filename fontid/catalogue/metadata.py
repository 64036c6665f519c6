"""The metadata of many faces, stored so that loading it requires no parsing.

The fields that a search needs for every face are columns. The others are parsed on demand from two
JSON records per face, one for its family and one for its style. The distinct records are
concatenated in the array `lines`, `ends` has their offsets, and `halves` each face's two indices.
"""

import json
from collections.abc import Container, Iterator, Sequence
from dataclasses import fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fontid.inference.tensor_file import TensorFile
from fontid.typefaces.face import Face
from fontid.utils.arrays import ArrayDict, FloatArray
from fontid.utils.errors import FontidError

#: `family` and `series` are ids; `in_print` is log1p of `Face.collections`.
COLUMNS = ("family", "series", "weight", "italic", "width", "is_free", "popularity", "in_print")
_FIELD_DEFAULTS = {field.name: field.default for field in fields(Face)}
_FAMILY_FIELDS = {"family", "same_latin_as", "category", "licence", "url", "note"}
_FAMILY_FIELDS |= {"downloads", "collections"}


def serialise_face(face: Face, field_names: Container[str] = _FIELD_DEFAULTS) -> str:
    """Return the `field_names` of `face` as JSON, omitting fields that have their default value."""
    record = {
        name: value
        for name, value in vars(face).items()
        if name in field_names and value != _FIELD_DEFAULTS[name]
    }
    return json.dumps(record, separators=(",", ":"))


def deserialise_face(*records: str | bytes) -> Face:
    """Merge `records` from `serialise_face`; raise ValueError or TypeError if one is invalid."""
    values = {name: value for record in records for name, value in dict(json.loads(record)).items()}
    return Face.from_fields(values)


def _assign_ids(values: Sequence[object]) -> NDArray[np.int32]:
    """Return an id for each of `values`, numbering distinct values by first occurrence."""
    ids = {value: i for i, value in enumerate(dict.fromkeys(values))}
    return np.array([ids[value] for value in values], np.int32)


def _encode_text(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def build_metadata_arrays(faces: Sequence[Face], popularity: FloatArray) -> ArrayDict:
    """Return the arrays that `FaceMetadata` reads, for `faces` and their `popularity`.

    A *series* is the faces of a family that differ only in weight and slant.
    """
    style_fields = _FIELD_DEFAULTS.keys() - _FAMILY_FIELDS
    records = [
        serialise_face(face, names) for face in faces for names in (_FAMILY_FIELDS, style_fields)
    ]
    distinct_records = list(dict.fromkeys(records))
    categories = {face.family: face.category for face in faces}
    return {
        "lines": _encode_text("".join(distinct_records)),
        "ends": np.cumsum([0, *map(len, distinct_records)], dtype=np.int64),
        "halves": _assign_ids(records).reshape(-1, 2),
        "families": _encode_text(json.dumps(categories)),
        "family": _assign_ids([face.family for face in faces]),
        "series": _assign_ids([(face.family, face.variant) for face in faces]),
        "weight": np.array([face.weight for face in faces]).clip(1, 1000).astype(np.int16),
        "italic": np.array([face.italic for face in faces], bool),
        "width": np.array([face.width for face in faces], np.float16),
        "is_free": np.array([face.is_free for face in faces], bool),
        "popularity": popularity.astype(np.float32),
        "in_print": np.log1p([face.collections for face in faces]).astype(np.float16),
    }


class FaceMetadata:
    """A read-only sequence of `Face`, backed by `arrays` from `build_metadata_arrays`."""

    def __init__(self, arrays: TensorFile | ArrayDict) -> None:
        self.arrays = {
            name: arrays[name] for name in ("lines", "ends", "halves", "families", *COLUMNS)
        }
        self._records, self._offsets, self._record_ids, self._families, *_ = self.arrays.values()
        self.columns: ArrayDict = {name: arrays[name] for name in COLUMNS}

    def __len__(self) -> int:
        return len(self._record_ids)

    def __getitem__(self, row: int) -> Face:
        try:
            spans = (slice(*self._offsets[i : i + 2]) for i in self._record_ids[row])
            return deserialise_face(*(self._records[span].tobytes() for span in spans))
        except (ValueError, TypeError, IndexError) as error:
            raise FontidError("The index is corrupt: a font's metadata cannot be read.") from error

    def __iter__(self) -> Iterator[Face]:
        return (self[row] for row in range(len(self)))

    @cached_property
    def categories(self) -> dict[str, str]:
        """The category of each family, by name, in the order of the family ids."""
        try:
            return dict(json.loads(self._families.tobytes()))
        except (ValueError, TypeError) as error:
            raise FontidError("The index is corrupt: its families cannot be read.") from error
