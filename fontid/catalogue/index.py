"""The searchable faces of one script: the catalogue's, followed by the user's."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fontid.catalogue.parts import STYLE_SCALE, IndexPart
from fontid.inference.embeddings import ADVANCE, unpack_glyph_embeddings
from fontid.typefaces.face import Face, normalise_name
from fontid.typefaces.groups import load_derivative_names
from fontid.typefaces.letters import LATIN, get_canonical_letters
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.arrays import BoolArray, ByteArray, FloatArray, IndexArray, RealArray
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from fontid.rendering.glyph_set import GlyphSet

# The cost of a style mismatch, in units of font weight (Regular to Bold is 300).
_COST_PER_WIDTH_PERCENT = 15
_SLANT_MISMATCH_COST = 2000


class FaceIndex:
    """Per-face arrays for `script`, concatenated from the catalogue's and the user's `parts`.

    A face is identified by its index in these arrays. Faces with the same `representative` are
    *equivalent*: they have the same letters. A *design* is a family together with the faces that
    it represents; a result has one row per design.
    """

    def __init__(self, script: str, *parts: IndexPart) -> None:
        self.script, self.letters, self.parts = script, get_canonical_letters(script), parts
        self.first_user_index = len(parts[0].references.rows)
        self.styles: FloatArray = np.concatenate(
            [part.references.styles for part in parts], dtype=np.float32
        )
        self.styles *= 1 / STYLE_SCALE
        self.in_catalogue: BoolArray = np.arange(len(self.styles)) < self.first_user_index
        self.heights: NDArray[np.float16] = self._concatenate_field("heights")
        self.has_outlines: BoolArray = self._concatenate_field("has_outlines")
        self.is_searched: BoolArray = self._concatenate_field("is_searched")
        self.representative: IndexArray = self._concatenate_field("representative")
        self.is_free: BoolArray = self._concatenate_column("is_free")
        self.italic: BoolArray = self._concatenate_column("italic")
        self.weight: NDArray[np.int16] = self._concatenate_column("weight")
        self.width: FloatArray = self._concatenate_column("width").astype(np.float32)
        #: Of the face's family alone; `popularity` includes its equivalent faces.
        self.family_popularity: FloatArray = self._concatenate_column("popularity")
        self.family_ids: IndexArray = self._concatenate_column("family", offset_ids=True)
        self.series_ids: IndexArray = self._concatenate_column("series", offset_ids=True)
        #: Return the metadata of the face at an index.
        self.get_face = lru_cache(4096)(self._read_face)
        #: Return the outlines of the face at an index, or None if they are not stored.
        self.get_glyph_set = lru_cache(256)(self._read_glyph_set)

    def __len__(self) -> int:
        return len(self.styles)

    def _concatenate_field(self, name: str) -> Any:
        return np.concatenate([getattr(part.references, name) for part in self.parts])

    def _concatenate_column(self, name: str, *, offset_ids: bool = False) -> Any:
        """Return a metadata column. With `offset_ids`, the user's ids follow the catalogue's.

        A user's family therefore never shares an id with a catalogue family of the same name.
        """
        columns = [part.metadata.columns[name][part.references.rows] for part in self.parts]
        if offset_ids and len(columns) > 1:
            columns[1] = columns[1] + self.parts[0].metadata.columns[name].max() + 1
        return np.concatenate(columns)

    @cached_property
    def design_ids(self) -> IndexArray:
        """For each face, the id of the family that defines its design."""
        # Each group of equivalent faces takes its most popular family, or on a tie its largest,
        # so Roboto Condensed belongs to Roboto. Catalogue faces and non-derivatives rank first.
        face_indices = np.arange(len(self))
        family_sizes = np.bincount(self.family_ids)[self.family_ids].clip(0, 20)
        tie_breakers = 2 * family_sizes + (face_indices == self.representative)
        priorities = self.family_popularity + 1e-3 * tie_breakers
        priorities += 100.0 * self.in_catalogue - 50.0 * self.is_derivative
        best_indices = select_best_per_group(self.representative, priorities)
        best_by_representative = face_indices
        best_by_representative[self.representative[best_indices]] = best_indices
        design_ids = self.family_ids[best_by_representative[self.representative]]
        # If one series of a user's family joins a catalogue design, its other series do too.
        user_faces = slice(self.first_user_index, None)
        is_joined = self.representative[user_faces] < self.first_user_index
        design_by_family = np.arange(self.family_ids.max() + 1)
        design_by_family[self.family_ids[user_faces][is_joined]] = design_ids[user_faces][is_joined]
        return design_by_family[design_ids]

    @cached_property
    def popularity(self) -> FloatArray:
        """For each face, the highest log usage among its equivalent faces."""
        return self._compute_group_maxima(self.family_popularity)

    @cached_property
    def document_popularity(self) -> FloatArray:
        """Like `popularity`, but from document collections: downloads overrate web fonts."""
        return self._compute_group_maxima(self._concatenate_column("in_print").astype(np.float32))

    def _compute_group_maxima(self, values: FloatArray) -> FloatArray:
        maxima = np.zeros(len(self), np.float32)
        np.maximum.at(maxima, self.representative, values)
        return maxima[self.representative]

    @cached_property
    def has_metrics(self) -> bool:
        """Whether the glyph metrics are measurements, rather than flags for letter presence."""
        return bool(self.get_metrics(np.array([0])).max() > 1)

    @cached_property
    def families(self) -> list[tuple[str, str]]:
        """The name and category of each family, by family id."""
        return [pair for part in self.parts for pair in part.metadata.categories.items()]

    @cached_property
    def is_derivative(self) -> BoolArray:
        """For each face, whether it is a catalogue face whose Latin letters copy a parent's."""
        if self.script != LATIN:
            return np.zeros(len(self), bool)
        derivatives = load_derivative_names()
        by_family = np.array([name in derivatives for name, _ in self.families])
        return np.asarray(by_family[self.family_ids] & self.in_catalogue)

    @cached_property
    def family_ids_by_name(self) -> dict[str, list[int]]:
        """The family ids for each normalised name, the user's first."""
        ids_by_name: dict[str, list[int]] = {}
        for family_id in sorted(set(self.family_ids.tolist()), reverse=True):
            name = normalise_name(self.families[family_id][0])
            ids_by_name.setdefault(name, []).append(family_id)
        return ids_by_name

    def find_family_faces(self, family: str, *, include_user: bool = True) -> IndexArray:
        """Return the indices of the faces of `family`; the user's only with `include_user`."""
        family_ids = self.family_ids_by_name.get(normalise_name(family), [])
        face_indices = np.flatnonzero(np.isin(self.family_ids, family_ids))
        return face_indices if include_user else face_indices[face_indices < self.first_user_index]

    def _locate_face(self, face_index: int) -> tuple[IndexPart, int]:
        """Return the part that holds `face_index`, and the face's metadata row in it."""
        if face_index < self.first_user_index:
            part = self.parts[0]
        else:
            part, face_index = self.parts[1], face_index - self.first_user_index
        return part, int(part.references.rows[face_index])

    def _read_face(self, face_index: int) -> Face:
        part, row = self._locate_face(face_index)
        return part.metadata[row]

    def _read_glyph_set(self, face_index: int) -> "GlyphSet | None":
        from fontid.catalogue.outline_codec import unpack_glyph_set

        part, row = self._locate_face(face_index)
        return unpack_glyph_set(packed) if (packed := part.get_outlines(row)) else None

    def _gather_rows(self, name: str, face_indices: IndexArray) -> ByteArray:
        """Return rows of the reference field `name`, which is too large to concatenate."""
        catalogue_array, *user_arrays = (getattr(part.references, name) for part in self.parts)
        is_user = face_indices >= self.first_user_index
        if not is_user.any():
            return np.asarray(catalogue_array[face_indices])
        rows = np.empty((len(face_indices), *catalogue_array.shape[1:]), np.uint8)
        rows[~is_user] = catalogue_array[face_indices[~is_user]]
        rows[is_user] = user_arrays[0][face_indices[is_user] - self.first_user_index]
        return rows

    def get_glyph_embeddings(
        self, face_indices: IndexArray, letter_indices: IndexArray | slice = slice(None)
    ) -> FloatArray:
        """Return unit vectors, shape (`face_indices`, `letter_indices`, dimensions)."""
        packed = self._gather_rows("glyph_embeddings", face_indices)
        return unpack_glyph_embeddings(packed[:, letter_indices])

    def get_equivalent_faces(self, face_index: int) -> IndexArray:
        """Return the faces of the series of `face_index`, and of every equivalent series."""
        return np.flatnonzero(self.representative == self.representative[face_index])

    def sort_by_popularity(self, face_indices: IndexArray) -> IndexArray:
        """Sort `face_indices`: listed stand-ins first, then by popularity, and derivatives last.

        Popularity alone is not enough, because many fonts copy the letters of Times.
        """
        names = (self.families[i][0] for i in self.family_ids[face_indices].tolist())
        rank_by_name = {name: rank for rank, name in enumerate(load_stand_ins())}
        ranks = np.array([rank_by_name.get(name, len(rank_by_name)) for name in names])
        order = np.lexsort(
            (-self.family_popularity[face_indices], ranks, self.is_derivative[face_indices])
        )
        return np.asarray(face_indices[order])

    def find_preview_face(self, face_index: int, target: Face) -> int | None:
        """Return `face_index` if it has outlines, else an equivalent face that has, or None.

        Of several equivalent faces, this is the one whose style is nearest to `target`.
        """
        if self.has_outlines[face_index]:
            return face_index
        equivalents = self.get_equivalent_faces(face_index)
        candidates = self.sort_by_popularity(equivalents[self.has_outlines[equivalents]])
        return self.select_nearest_style(candidates, target) if len(candidates) else None

    def get_metrics(self, face_indices: IndexArray) -> ByteArray:
        """Return `Reference.metrics` for `face_indices`, shape (faces, letters, 4)."""
        return self._gather_rows("metrics", face_indices)

    def has_letters(self, face_indices: IndexArray) -> BoolArray:
        """Return whether each of `face_indices` has each letter, shape (faces, letters)."""
        return self.get_metrics(face_indices)[..., ADVANCE] > 0

    def compute_similarities(
        self, face_indices: IndexArray, query_embeddings: FloatArray, letter_weights: FloatArray
    ) -> FloatArray:
        """Return, for each of `face_indices`, the weighted mean dot product over the letters.

        `query_embeddings` has shape (letters, dimensions), and `letter_weights` (letters,).
        """
        letter_indices = np.flatnonzero(letter_weights)
        query = query_embeddings[letter_indices] * (
            letter_weights[letter_indices, None] / (letter_weights.sum() + 1e-3)
        )
        embeddings = self.get_glyph_embeddings(face_indices, letter_indices)
        return np.asarray(
            embeddings.reshape(len(face_indices), query.size) @ query.ravel(), np.float32
        )

    def find_nearest_styles(
        self, style: FloatArray, allowed: BoolArray, count: int
    ) -> tuple[IndexArray, FloatArray]:
        """Return the `count` faces in the mask `allowed` that are nearest to the vector `style`.

        The result is their indices, unordered, and their similarities.
        """
        face_indices, similarities = np.flatnonzero(allowed), (self.styles @ style)[allowed]
        if len(face_indices) > count:
            nearest = np.argpartition(-similarities, count)[:count]
            return face_indices[nearest], similarities[nearest]
        return face_indices, similarities

    def select_nearest_style(self, face_indices: IndexArray, target: Face) -> int:
        """Return the one of `face_indices` nearest to `target` in slant, width and weight."""
        width_costs = _COST_PER_WIDTH_PERCENT * np.abs(self.width[face_indices] - target.width)
        costs = np.abs(self.weight[face_indices] - target.weight) + width_costs
        costs += _SLANT_MISMATCH_COST * (self.italic[face_indices] != target.italic)
        tied = face_indices[costs == costs.min()].tolist()
        return int(min(tied, key=lambda i: self.get_face(i).variant != target.variant))

    def build_filter_mask(
        self, *, only_mine: bool = False, only_free: bool = False, category: str | None = None
    ) -> BoolArray:
        """Return the mask of the searched faces that pass the filters; it may be all False.

        `category` is a prefix of a category name, and matches a face through any equivalent face.
        """
        mask = self.is_searched.copy()
        if only_mine:
            mask[: self.first_user_index] = False
        if only_free:
            mask &= self.is_free & ~self._build_paid_derivative_mask()
        if category:
            family_categories = [name for _, name in self.families]
            available, prefix = sorted(set(family_categories) - {""}), normalise_name(category)
            requested = [name for name in available if normalise_name(name).startswith(prefix)]
            if not requested:
                raise FontidError(
                    f"There is no category {category!r}; choose from {', '.join(available)}."
                )
            by_family = np.array([name in requested for name in family_categories])
            mask &= np.isin(self.representative, self.representative[by_family[self.family_ids]])
        return mask

    def _build_paid_derivative_mask(self) -> BoolArray:
        """Return the mask of the derivatives that are folded into a group with no free original.

        Under `only_free`, such a face would replace its parent and get a row of its own.
        """
        has_free_original = np.zeros(len(self), bool)
        has_free_original[self.representative[self.is_free & ~self.is_derivative]] = True
        is_folded = self.is_derivative & ~self.is_derivative[self.representative]
        return np.asarray(is_folded & ~has_free_original[self.representative])


def select_best_per_group(group_ids: IndexArray, scores: RealArray) -> IndexArray:
    """Return the index of the highest of `scores` for each of `group_ids`, highest first."""
    order = np.argsort(-scores, kind="stable")
    return order[np.sort(np.unique(group_ids[order], return_index=True)[1])]
