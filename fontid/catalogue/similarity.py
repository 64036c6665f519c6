"""Rank faces by visual similarity, and choose a free alternative for a face."""

from typing import NamedTuple

import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.inference.embeddings import HEIGHT
from fontid.typefaces.face import Face
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.arrays import BoolArray, ByteArray, FloatArray, IndexArray

_SHORTLIST_SIZE = 1200
_STYLE_WEIGHT = 0.15  # The glyph embeddings have the remaining weight.
_METRIC_SMOOTHING = np.float32(8)  # Added to each glyph metric before its logarithm is taken.
_POPULARITY_WEIGHT = 0.04  # Of two almost equally near faces, prefer the more popular.
#: Multiplies the distance of a listed stand-in, and does so again if it is metric-compatible.
STAND_IN_DISTANCE_FACTOR = 0.5

# Free alternatives.
_ALTERNATIVE_SHORTLIST_SIZE = 200
_MAX_CLONE_WIDTH_DIFFERENCE = 8  # Percent.
_MAX_WEIGHT_DIFFERENCE = 100
_NO_DOWNLOAD_PENALTY = 200  # In units of font weight.
_MAX_AVAILABILITY_CANDIDATES = 12
_DEBIAN_PACKAGE_URL = "https://packages.debian.org/"  # Not installable on macOS or Windows.


class Appearance(NamedTuple):
    """The embeddings and metrics of a query: an indexed face, a font file or an image."""

    style: FloatArray  #: A unit vector.
    glyph_embeddings: FloatArray  #: Shape (letters, dimensions).
    weights: FloatArray  #: Shape (letters,).
    metrics: ByteArray | None = None  #: Shape (letters, 4); None for an image.

    @staticmethod
    def from_face(index: FaceIndex, face_index: int) -> "Appearance":
        """Return the appearance of the face `face_index` of `index`."""
        face_indices = np.array([face_index])
        return Appearance(
            index.styles[face_index],
            index.get_glyph_embeddings(face_indices)[0],
            compute_letter_weights(index, index.has_letters(face_indices)[0]),
            index.get_metrics(face_indices)[0],
        )


def compute_letter_weights(index: FaceIndex, has_letter: BoolArray) -> FloatArray:
    """Weight each letter of `index` by its effect on a text's look; 0 unless in `has_letter`.

    Lower case has weight 1, upper case 0.5, digits 0.25 and punctuation 0.
    """
    weights = [c.islower() + 0.5 * c.isupper() + 0.25 * c.isdigit() for c in index.letters]
    return np.array(weights, np.float32) * has_letter


def find_nearest_faces(
    index: FaceIndex,
    appearance: Appearance,
    allowed: BoolArray,
    family: str = "",
    count: int = _SHORTLIST_SIZE,
) -> tuple[IndexArray, FloatArray]:
    """Return `count` faces in the mask `allowed`, unordered, and their distances to `appearance`.

    The listed stand-ins for `family`, the query's name, have their distances reduced.
    """
    face_indices, style_similarities = index.find_nearest_styles(appearance.style, allowed, count)
    glyph_similarities = index.compute_similarities(
        face_indices, appearance.glyph_embeddings, appearance.weights
    )
    distances = np.maximum(
        1 - _STYLE_WEIGHT * style_similarities - (1 - _STYLE_WEIGHT) * glyph_similarities, 0
    )
    if appearance.metrics is not None and index.has_metrics:
        # The embeddings ignore small differences in weight and width, which a designer notices.
        candidate_metrics, query_metrics = (
            np.log(metrics[..., :HEIGHT] + _METRIC_SMOOTHING)
            for metrics in (index.get_metrics(face_indices), appearance.metrics)
        )
        differences = np.abs(candidate_metrics - query_metrics).mean(2)
        weights = appearance.weights * index.has_letters(face_indices)
        distances += (differences * weights).sum(1) / (weights.sum(1) + 1e-3)
    for metric_compatible_only in (False, True) if family else ():
        mask = build_stand_in_mask(index, family, metric_compatible_only=metric_compatible_only)
        distances[mask[face_indices]] *= STAND_IN_DISTANCE_FACTOR
    return face_indices, distances * np.exp(-_POPULARITY_WEIGHT * index.popularity[face_indices])


def build_stand_in_mask(
    index: FaceIndex, family: str, *, metric_compatible_only: bool
) -> BoolArray:
    """Return the mask of the stand-ins for `family` in `stand-ins.csv`, and their equivalents."""
    stand_in_faces = [
        index.find_family_faces(stand_in.family, include_user=False)
        for stand_in in load_stand_ins().values()
        if family in stand_in.names
        and (stand_in.is_metric_compatible or not metric_compatible_only)
    ]
    face_indices = np.concatenate([np.zeros(0, int), *stand_in_faces])
    return np.isin(index.representative, index.representative[face_indices])


def _build_alternative_mask(index: FaceIndex) -> BoolArray:
    """Return the free catalogue faces with outlines: an alternative has a link and a preview."""
    return index.is_free & index.has_outlines & index.in_catalogue & ~index.is_derivative


def find_free_alternative(index: FaceIndex, face_index: int, target: Face) -> int | None:
    """Return a free alternative to the face `face_index` in the style of `target`, or None.

    It is an equivalent face or a metric-compatible clone if possible, and else the nearest face.
    """
    representative = index.representative[face_index]
    is_equivalent = index.representative == representative
    family = index.get_face(representative).family if index.in_catalogue[representative] else ""
    is_clone = build_stand_in_mask(index, family, metric_compatible_only=True) & (
        np.abs(index.width - target.width) < _MAX_CLONE_WIDTH_DIFFERENCE
    )
    is_eligible = _build_alternative_mask(index)
    # A clone whose outlines are not redistributable can be previewed with an equivalent face's.
    has_preview = np.isin(index.representative, index.representative[is_eligible])
    is_candidate = is_eligible | (is_clone & has_preview & index.is_free & index.in_catalogue)
    is_candidate &= index.italic == target.italic
    is_candidate &= np.abs(index.weight - target.weight) <= _MAX_WEIGHT_DIFFERENCE
    if len(copies := np.flatnonzero(is_candidate & (is_equivalent | is_clone))):
        has_no_download = np.array([not _has_download(index.get_face(i)) for i in copies.tolist()])
        penalties = _NO_DOWNLOAD_PENALTY * has_no_download
        costs = np.abs(index.weight[copies] - target.weight) + penalties
        return _select_most_available(index, copies[costs == costs.min()])
    face = index.get_face(face_index)
    nearest = find_nearest_free_face(index, Appearance.from_face(index, face_index), face, family)
    if nearest is None or (face.weight, face.italic) == (target.weight, target.italic):
        return nearest
    series = np.flatnonzero(is_eligible & (index.series_ids == index.series_ids[nearest]))
    return index.select_nearest_style(series, target)


def find_nearest_free_face(
    index: FaceIndex, appearance: Appearance, target: Face, family: str = ""
) -> int | None:
    """Return the free face nearest to `appearance`, with the slant of `target` if any has it.

    `family` is as for `find_nearest_faces`. Return None if no face is eligible.
    """
    is_eligible = _build_alternative_mask(index)
    if (has_same_slant := is_eligible & (index.italic == target.italic)).any():
        is_eligible = has_same_slant
    face_indices, distances = find_nearest_faces(
        index, appearance, is_eligible & index.is_searched, family, _ALTERNATIVE_SHORTLIST_SIZE
    )
    if not len(face_indices):
        return None
    nearest = face_indices[distances.argmin()]
    equivalents = index.get_equivalent_faces(nearest)
    has_same_weight = index.weight[equivalents] == index.weight[nearest]
    return _select_most_available(index, equivalents[is_eligible[equivalents] & has_same_weight])


def _has_download(face: Face) -> bool:
    """Return whether `face` has a URL that is useful on any operating system."""
    return bool(face.url) and not face.url.startswith(_DEBIAN_PACKAGE_URL)


def _select_most_available(index: FaceIndex, face_indices: IndexArray) -> int:
    """Of the popular `face_indices`, prefer a download, then a listed stand-in, then outlines."""

    def get_sort_key(face_index: int) -> tuple[bool, bool, bool]:
        face = index.get_face(face_index)
        return (
            not _has_download(face),
            face.family not in load_stand_ins(),
            not index.has_outlines[face_index],
        )

    popular = index.sort_by_popularity(face_indices)[:_MAX_AVAILABILITY_CANDIDATES]
    return int(min(popular.tolist(), key=get_sort_key))
