"""Compare faces with each other, to impute missing glyph embeddings and group equivalent faces."""

from collections.abc import Iterator

import cv2
import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.inference.embeddings import ADVANCE, HEIGHT, pack_glyph_embeddings
from fontid.typefaces.face import normalise_name
from fontid.typefaces.groups import get_typeface_name
from fontid.typefaces.letters import LATIN
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.arrays import BoolArray, FloatArray, IndexArray

_CANDIDATE_COUNT = 40  # Nearest faces by style embedding that are compared glyph by glyph.

# Imputation.
_DONOR_COUNT = 4
_MIN_DONOR_COMPLETENESS = 0.6  # The fraction of the script's letters that a donor must have.

# Equivalence of two faces.
_MIN_SHARED_LETTER_COUNT = 10
#: The upper limit of each column of `compute_distances`; a normalised distance is relative to it.
_MAX_DISTANCES = np.array([0.06, 0.17, 0.022])
#: The normalised distance allowed if the families have the same name, or one is a listed clone.
_MAX_RELATED_DISTANCE = 2.2
#: Two foundries' cuts may differ this much in advance, width and area, which no image reveals.
_MIN_METRIC_RATIOS, _MAX_METRIC_RATIOS = [0.96, 0.96, 0.9], [1.04, 1.04, 1.1]
_MAX_DUPLICATE_DISTANCE = 0.6  # Below this normalised distance, only one face need be searched.

# Equivalence of two series.
_MIN_RELATIVE_COMPLETENESS = 0.8  # Of a compared face's letter count to the highest in its group.
_MAX_WEIGHT_OFFSET = 100
_MAX_COMPARED_STYLE_COUNT = 12
_OTHER_STYLE_TOLERANCE = 1.5  # Multiplies the distance limit, for all but the most regular style.

# Comparison of rasterised outlines.
_RASTER_CAP_HEIGHT = 96  # Pixels.
_MAX_RASTERISED_LETTER_COUNT = 14
_MAX_COVERAGE_DIFFERENCE = 0.3  # The median over letters of the peak difference, from 0 to 1.
_MAX_CORNER_RATIO = 1.3  # Between the two faces' total corner responses.


def deduplicate_faces(index: FaceIndex, start: int = 0) -> None:
    """Complete, in place, the references of the last part of `index`, whose first face is `start`.

    This imputes missing glyph embeddings and sets `representative`. For a catalogue (`start` is
    0), it also clears `is_searched` for duplicates.
    """
    references = index.parts[-1].references
    _impute_missing_embeddings(index, start)
    representatives = index.representative
    groups = _group_declared_series(index, start)
    is_assigned = np.arange(len(index)) < start
    derivatives = [group for group in groups if index.is_derivative[group].any()]
    originals = [group for group in groups if not index.is_derivative[group].any()]
    for group in sorted(originals, key=lambda group: -index.family_popularity[group].max()):
        equivalent = _find_equivalent_face(index, group, is_assigned)
        is_assigned[group] = True
        representatives[group] = group[0] if equivalent is None else representatives[equivalent]
    parents = _find_parents(index, derivatives, is_assigned)
    for group, parent in zip(derivatives, parents, strict=True):
        representatives[group] = group[0] if parent is None else representatives[parent]
    for representative in np.unique(representatives[representatives >= start]):
        group = np.flatnonzero(representatives == representative)
        representatives[group] = _select_representative(index, group)
        if not start:
            references.is_searched[_find_duplicates(index, group)] = False
    references.representative[:] = representatives[start:]


def _find_parents(
    index: FaceIndex, groups: list[IndexArray], is_candidate: BoolArray
) -> Iterator[int | None]:
    """For each group of derivative faces, yield the nearest candidate of its typeface, if any."""
    if not groups:
        return
    typefaces = np.array([get_typeface_name(index.get_face(i).design) for i in range(len(index))])
    for group in groups:
        face_index = min(group.tolist(), key=lambda i: index.get_face(i).regularity_key)
        members = np.flatnonzero(is_candidate & (typefaces == typefaces[face_index]))
        if not len(members):
            yield None
            continue
        # Prefer the family that is named like the typeface to the typeface's other cuts.
        same_name = np.intersect1d(members, index.find_family_faces(typefaces[face_index]))
        members = same_name if len(same_name) else members
        yield int(members[_compute_normalised_distances(index, face_index, members).argmin()])


def _impute_missing_embeddings(index: FaceIndex, start: int) -> None:
    """Set each missing letter's embedding to the mean over the nearest faces that have it."""
    packed_embeddings = index.parts[-1].references.glyph_embeddings
    has_letter = index.has_letters(np.arange(len(index)))
    # The faces of a large part may all lack one mark; nearly complete faces are their donors.
    is_donor = has_letter.mean(1) > _MIN_DONOR_COMPLETENESS
    for face_index in np.flatnonzero(~has_letter[start:].all(1)) + start:
        donors, _ = index.find_nearest_styles(index.styles[face_index], is_donor, _CANDIDATE_COUNT)
        embeddings = index.get_glyph_embeddings(np.array([face_index]))[0]
        letter_weights = has_letter[face_index].astype(np.float32)
        donors = donors[np.argsort(-index.compute_similarities(donors, embeddings, letter_weights))]
        missing = np.flatnonzero(~has_letter[face_index])
        is_used = has_letter[donors][:, missing]
        is_used &= is_used.cumsum(0) <= _DONOR_COUNT
        total = (index.get_glyph_embeddings(donors, missing) * is_used[..., None]).sum(0)
        packed_embeddings[face_index - start, missing] = pack_glyph_embeddings(total)


def compute_distances(
    index: FaceIndex, face_index: int, candidate_indices: IndexArray
) -> FloatArray:
    """Return the distances from `face_index` to each of `candidate_indices`, shape (n, 3).

    Over the letters that both faces have, the columns are the mean cosine distance between glyph
    embeddings, the mean of the three largest such distances, and the relative difference in
    advance, width and area. All are 1 if the faces share too few letters.
    """
    face_indices = np.r_[face_index, candidate_indices]
    letter_indices = np.flatnonzero([letter.isalpha() for letter in index.letters])
    embeddings = index.get_glyph_embeddings(face_indices, letter_indices)
    metrics = index.get_metrics(face_indices)[:, letter_indices, :HEIGHT].astype(np.float32)
    is_shared = (metrics[1:, :, ADVANCE] > 0) & (metrics[0, :, ADVANCE] > 0)
    shared_counts = is_shared.sum(1)
    glyph_distances = (1 - np.einsum("nlk,lk->nl", embeddings[1:], embeddings[0])) * is_shared

    candidate_metrics = metrics[1:] * is_shared[..., None]
    query_metrics = metrics[0] * is_shared[..., None]
    totals = query_metrics.sum(1) + 1e-3
    ratios = (candidate_metrics.sum(1) / totals).clip(_MIN_METRIC_RATIOS, _MAX_METRIC_RATIOS)
    differences = np.abs(candidate_metrics / ratios[:, None] - query_metrics)
    metric_distances = (differences.sum(1) / totals).mean(1)
    metric_distances *= index.has_metrics

    mean_distances = glyph_distances.sum(1) / (shared_counts + 1e-3)
    peak_distances = np.sort(glyph_distances)[:, -3:].mean(1)
    distances = np.stack([mean_distances, peak_distances, metric_distances], 1)
    is_incomparable = shared_counts[:, None] < _MIN_SHARED_LETTER_COUNT
    return np.asarray(np.where(is_incomparable, 1, distances), np.float32)


def _compute_normalised_distances(
    index: FaceIndex, face_index: int, candidate_indices: IndexArray
) -> FloatArray:
    """Return the distance from `face_index` to each candidate; below 1 means equivalent."""
    distances = compute_distances(index, face_index, candidate_indices)
    return np.asarray((distances / _MAX_DISTANCES).max(1))


def _group_declared_series(index: FaceIndex, start: int) -> list[IndexArray]:
    """Group the faces from `start` by series; in Latin, `same_latin_as` merges series."""
    groups: dict[tuple[str, str], list[int]] = {}
    for face_index in range(start, len(index)):
        face = index.get_face(face_index)
        name = face.design if index.script == LATIN else face.family
        groups.setdefault((name, face.variant), []).append(face_index)
    return [np.array(group) for group in groups.values()]


def _is_related_family(first: str, second: str) -> bool:
    """Return whether two families have the same name, or one is a listed clone of the other."""
    stand_ins = (load_stand_ins().get(family) for family in (first, second))
    return normalise_name(first) == normalise_name(second) or any(
        stand_in and stand_in.relation == "clone" and stand_in.names[0] in (first, second)
        for stand_in in stand_ins
    )


def _find_equivalent_face(
    index: FaceIndex, group: IndexArray, is_candidate: BoolArray
) -> int | None:
    """Return the nearest candidate whose series is equivalent to `group`, or None."""
    completeness = index.has_letters(group).mean(1)
    regular, *other_styles = sorted(
        group[completeness > _MIN_RELATIVE_COMPLETENESS * completeness.max()],
        key=lambda face_index: index.get_face(face_index).regularity_key,
    )
    candidates, _ = index.find_nearest_styles(index.styles[regular], is_candidate, _CANDIDATE_COUNT)
    # Two widths or optical sizes of one family are already one design.
    candidates = candidates[index.family_ids[candidates] != index.family_ids[regular]]
    if not len(candidates):
        return None
    family = index.get_face(regular).family
    distances = _compute_normalised_distances(index, regular, candidates)
    for i in np.argsort(distances)[: np.count_nonzero(distances < _MAX_RELATED_DISTANCE)]:
        candidate = candidates[i]
        is_related = _is_related_family(family, index.get_face(candidate).family)
        limit = _MAX_RELATED_DISTANCE if is_related else 1
        if distances[i] >= limit or _has_different_outlines(index, regular, candidate, limit):
            continue
        series = np.flatnonzero(index.series_ids == index.series_ids[candidate])
        weight_offset = index.weight[candidate] - index.weight[regular]
        # A family whose regular copies another weight of a family does not share the other styles.
        has_several_weights = np.ptp(index.weight[series]) or np.ptp(index.weight[group])
        if abs(weight_offset) > _MAX_WEIGHT_OFFSET and has_several_weights:
            continue
        # At least half of the styles that both series have must be equivalent.
        votes = [True]
        for face_index in other_styles[: _MAX_COMPARED_STYLE_COUNT - 1]:
            same_style = series[
                (index.weight[series] == index.weight[face_index] + weight_offset)
                & (index.italic[series] == index.italic[face_index])
            ]
            if len(same_style):
                distance = _compute_normalised_distances(index, face_index, same_style).min()
                votes.append(bool(distance < _OTHER_STYLE_TOLERANCE * limit))
        if np.mean(votes) >= 0.5:
            return int(candidate)
    return None


def _has_different_outlines(
    index: FaceIndex, first_index: int, second_index: int, limit: float
) -> bool:
    """Return whether two faces differ when rasterised large; False if either has no outlines.

    Rounded corners and stencil gaps barely change an embedding. `limit` is the normalised
    distance limit, which also scales the allowed difference in coverage.
    """
    first, second = index.get_glyph_set(int(first_index)), index.get_glyph_set(int(second_index))
    if not first or not second:
        return False
    shared = [letter for letter in first.outlines if letter.isalpha() and letter in second.outlines]
    text = "".join(shared[:: 1 + len(shared) // _MAX_RASTERISED_LETTER_COUNT])
    peak_differences, corner_responses = [], np.full(2, 1e-9)
    second_glyphs = second.rasterise_glyphs(text, _RASTER_CAP_HEIGHT)
    for letter, glyph in first.rasterise_glyphs(text, _RASTER_CAP_HEIGHT).items():
        coverages = glyph.coverage, second_glyphs[letter].coverage
        resized = cv2.resize(coverages[1], glyph.coverage.shape[::-1])
        difference = np.pad(glyph.coverage.astype(np.float32) - resized, 4)
        peak_differences.append(np.abs(cv2.GaussianBlur(difference, (0, 0), 1.5)).max() / 255)
        for i, coverage in enumerate(coverages):
            corner_responses[i] += np.square(cv2.cornerMinEigenVal(np.pad(coverage, 4), 5)).sum()
    if not peak_differences:
        return False
    is_rounded = corner_responses.max() > _MAX_CORNER_RATIO * corner_responses.min()
    return bool(is_rounded or np.median(peak_differences) > _MAX_COVERAGE_DIFFERENCE * limit)


def _select_representative(index: FaceIndex, group: IndexArray) -> int:
    """Return the most regular face of the most popular non-derivative family in `group`.

    A variant ranks below a family that is named for it: Roboto Condensed represents the condensed
    faces of Roboto. At equal popularity a paid family leads, as the others are likely its copies.
    """
    faces = {face_index: index.get_face(face_index) for face_index in group.tolist()}
    base_families = {face.family for face in faces.values() if not face.variant}

    def get_sort_key(
        face_index: int,
    ) -> tuple[bool, bool, float, bool, bool, tuple[bool, bool, int]]:
        face = faces[face_index]
        return (
            bool(index.is_derivative[face_index]),
            bool(face.variant) and any(name.startswith(face.family) for name in base_families),
            -index.family_popularity[face_index],
            bool(face.same_latin_as),
            face.usage != "paid",
            face.regularity_key,
        )

    return int(min(faces, key=get_sort_key))


def _find_duplicates(index: FaceIndex, group: IndexArray) -> list[int]:
    """Return the faces of `group` that need no search: over 100 families copy Noto Sans."""
    retained_by_style: dict[tuple[int, bool, bool], list[int]] = {}
    duplicates = []
    letter_counts = index.has_letters(group).sum(1)
    # Retain faces with outlines first, then the most complete, then the most popular.
    order = np.lexsort(
        (-index.family_popularity[group], -letter_counts, ~index.has_outlines[group])
    )
    for face_index in group[order].tolist():
        style = index.weight[face_index], index.italic[face_index], index.is_free[face_index]
        retained = retained_by_style.setdefault(style, [])
        if retained and (
            _compute_normalised_distances(index, face_index, np.array(retained)).min()
            < _MAX_DUPLICATE_DISTANCE
        ):
            duplicates.append(face_index)
        else:
            retained.append(face_index)
    return duplicates


def find_original_face(index: FaceIndex, duplicate_index: int) -> int:
    """Return the index of the face that is searched instead of the face `duplicate_index`."""
    is_candidate = index.parts[-1].references.is_searched
    for column in (index.representative, index.weight, index.italic, index.is_free):
        is_candidate = is_candidate & (column == column[duplicate_index])
    candidates = np.flatnonzero(is_candidate)
    distances = _compute_normalised_distances(index, duplicate_index, candidates)
    return int(candidates[distances.argmin()])
