"""Merge the catalogue and the user's library into one index per script."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fontid.catalogue.index import FaceIndex
from fontid.catalogue.library import Library
from fontid.catalogue.metadata import FaceMetadata, build_metadata_arrays
from fontid.catalogue.parts import IndexPart, References
from fontid.catalogue.popularity import compute_popularity
from fontid.catalogue.storage import open_catalogue
from fontid.inference.embeddings import Reference
from fontid.inference.model import Model
from fontid.inference.tensor_file import TensorFile, serialise_arrays
from fontid.typefaces.face import Face, normalise_name
from fontid.utils.arrays import ArrayDict
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback, ignore_progress

_CACHE_VERSION = 3  # Increment when the cached arrays would be computed differently.
_FACES_PER_COMMIT = 200
_INHERITED_FIELDS = ("licence", "url", "category", "note")
#: The field of `Reference` that each stored key holds, in field order.
_STORED_KEYS = {
    "style": "style",
    "keys": "glyph_embeddings",
    "metrics": "metrics",
    "height": "height",
}


def serialise_references(references: Mapping[str, Reference]) -> bytes:
    """Return one face's `references`, by script, in the form that the library stores."""
    arrays = {
        f"{script}/{key}": getattr(reference, name)
        for script, reference in references.items()
        for key, name in _STORED_KEYS.items()
    }
    return serialise_arrays(arrays)


def _read_user_outlines(library: Library, face_ids: NDArray[np.int64], row: int) -> bytes:
    return library.get_outlines(int(face_ids[row]))


class MergedIndexes:
    """The catalogue of `model` and the faces of `library`, as lazily built indexes by script.

    `on_progress` is called if the user's faces must first be encoded for `model`.
    """

    def __init__(
        self, model: Model, library: Library | None, on_progress: ProgressCallback = ignore_progress
    ) -> None:
        self.model, self.library, self.catalogue = model, library, open_catalogue(model)
        self._user_arrays = (
            self._load_user_arrays(library, on_progress) if library and library.exists else None
        )
        self.has_user_fonts = (
            self._user_arrays is not None and "ids" in self._user_arrays.list_names()
        )
        self._indexes: dict[str, FaceIndex | None] = {}

    def get(self, script: str) -> FaceIndex | None:
        """Return the index of `script`, or None if no face has that script."""
        if script not in self._indexes:
            parts, arrays = [self.catalogue.get_index_part(script)], self._user_arrays
            if arrays and self.library and (references := References.read(arrays, script)):
                get_outlines = partial(_read_user_outlines, self.library, arrays["ids"])
                parts.append(IndexPart(FaceMetadata(arrays), references, get_outlines))
            has_faces = any(len(part.references.rows) for part in parts)
            self._indexes[script] = FaceIndex(script, *parts) if has_faces else None
        return self._indexes[script]

    def require_faces(self, only_mine: bool, only_free: bool) -> None:
        """Raise `FontidError` unless a face of some script passes `only_mine` and `only_free`."""
        if only_mine and not self.has_user_fonts:
            raise FontidError("You have no fonts of your own yet; add some with `fontid index`.")
        indexes = filter(None, map(self.get, self.model.letters.scripts))
        if not any(
            index.build_filter_mask(only_mine=only_mine, only_free=only_free).any()
            for index in indexes
        ):
            raise FontidError("No font in the index passes those filters.")

    def _load_user_arrays(self, library: Library, on_progress: ProgressCallback) -> TensorFile:
        """Return the user's part from the library's cache, as deduplication is slow."""
        cache_key = f"{self.catalogue.id} {_CACHE_VERSION}"
        state, data = library.get_cached_index(cache_key)
        if data is None:
            data = serialise_arrays(self._build_user_arrays(library, on_progress))
            library.store_cached_index(cache_key, state, data)
        return TensorFile(library.path, data)

    def _build_user_arrays(self, library: Library, on_progress: ProgressCallback) -> ArrayDict:
        """Deduplicate the user's faces against the catalogue; return references and metadata."""
        from fontid.catalogue import deduplication

        faces_by_id = library.get_faces_by_id()
        if not faces_by_id:
            return {}
        vectors_by_id = self._load_vectors(library, faces_by_id, on_progress)
        faces, face_ids = list(faces_by_id.values()), np.array(list(faces_by_id), np.int64)
        # A user's font gets at least the prior of the median catalogue face that is in use.
        catalogue_popularity = self.catalogue.metadata.columns["popularity"]
        in_use = catalogue_popularity[catalogue_popularity > 0]
        popularity = np.maximum(compute_popularity(faces), np.median(in_use) if len(in_use) else 0)
        metadata = FaceMetadata(build_metadata_arrays(faces, popularity))
        arrays: ArrayDict = {}
        for script in self.model.letters.scripts:
            by_row = {
                row: Reference(*(vectors[f"{script}/{key}"] for key in _STORED_KEYS))
                for row, vectors in enumerate(vectors_by_id.values())
                if f"{script}/style" in vectors.list_names()
            }
            if not by_row:
                continue
            references = References.from_references(
                list(by_row), list(by_row.values()), [True] * len(by_row)
            )
            part = IndexPart(metadata, references, partial(_read_user_outlines, library, face_ids))
            index = FaceIndex(script, self.catalogue.get_index_part(script), part)
            deduplication.deduplicate_faces(index, index.first_user_index)
            for face_index, row in enumerate(by_row, index.first_user_index):
                faces[row] = _inherit_catalogue_metadata(faces[row], index, face_index)
            arrays |= references.to_arrays(script)
        return arrays | build_metadata_arrays(faces, popularity) | {"ids": face_ids}

    def _load_vectors(
        self, library: Library, faces_by_id: dict[int, Face], on_progress: ProgressCallback
    ) -> dict[int, TensorFile]:
        """Return this model's vectors in the order of `faces_by_id`, computing the missing ones."""
        vectors = library.get_vectors(self.model.id)
        if missing_ids := [face_id for face_id in faces_by_id if face_id not in vectors]:
            from fontid.catalogue.encoding import encode_glyph_sets

            jobs = ((i, faces_by_id[i].scripts, library.get_outlines(i)) for i in missing_ids)
            uncommitted: dict[int, bytes] = {}
            results = encode_glyph_sets(self.model, jobs)
            for completed_count, (face_id, _, references) in enumerate(results, 1):
                vectors[face_id] = uncommitted[face_id] = serialise_references(references)
                if len(uncommitted) == _FACES_PER_COMMIT or completed_count == len(missing_ids):
                    library.store_vectors(self.model.id, uncommitted)
                    uncommitted = {}
                on_progress(completed_count, len(missing_ids), "of your faces, for this model")
        return {face_id: TensorFile(library.path, vectors[face_id]) for face_id in faces_by_id}


def _inherit_catalogue_metadata(face: Face, index: FaceIndex, face_index: int) -> Face:
    """Copy `_INHERITED_FIELDS` from a catalogue face with both the same letters and family name."""
    if index.representative[face_index] >= index.first_user_index:
        return face
    family_ids = index.family_ids_by_name[normalise_name(face.family)]
    equivalents = index.get_equivalent_faces(face_index)
    same_family = equivalents[
        np.isin(index.family_ids[equivalents], family_ids) & (equivalents < index.first_user_index)
    ]
    if not len(same_family):
        return face
    catalogue_face = index.get_face(same_family[0])
    return replace(face, **{name: getattr(catalogue_face, name) for name in _INHERITED_FIELDS})
