"""From a face in the index to the metadata that a user is shown."""

import os
from dataclasses import replace

import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.catalogue.similarity import Appearance, find_free_alternative, find_nearest_free_face
from fontid.matching.matches import Alternative, FontDescription, Preview
from fontid.typefaces.face import Face
from fontid.typefaces.groups import get_typeface_name
from fontid.typefaces.stand_ins import load_stand_ins

_MAX_WEIGHT_DIFFERENCE = 100  # Between a face and one that names or previews it.
_MIN_FACES_WITH_RELIABLE_WEIGHTS = 4  # Among fewer equivalent faces, weight labels are arbitrary.


def describe_plain_face(face: Face) -> FontDescription:
    """Describe `face` by its own metadata, without equivalents, an alternative or a preview."""
    return FontDescription(
        family=face.family,
        typeface=get_typeface_name(face.design),
        style=face.style,
        weight=face.weight,
        italic=face.italic,
        licence=face.licence,
        url=face.url,
        usage=face.usage,
        free=face.is_free,
        axes=face.axis_values,
    )


def add_alternative(
    description: FontDescription, index: FaceIndex, face_index: int | None
) -> FontDescription:
    """Return `description` with the free face `face_index` as its alternative and its preview."""
    if face_index is None:
        return description
    face = index.get_face(face_index)
    preview_index = index.find_preview_face(face_index, face)
    if (
        preview_index is None
        or abs(index.weight[preview_index] - face.weight) > _MAX_WEIGHT_DIFFERENCE
        or index.italic[preview_index] != face.italic
    ):
        # Its equivalent faces have outlines only in other styles.
        preview_index = find_nearest_free_face(index, Appearance.from_face(index, face_index), face)
    return replace(
        description,
        alternative=Alternative(face.family, face.style, face.licence, face.url),
        preview=None if preview_index is None else _build_substitute_preview(index, preview_index),
    )


def _build_substitute_preview(index: FaceIndex, face_index: int) -> Preview:
    return Preview(index.script, face_index, index.get_face(face_index).name)


def describe_design(
    index: FaceIndex, face_index: int, *, only_free: bool = False
) -> FontDescription:
    """Describe the row of the face `face_index`, under the name that `select_named_face` gives."""
    return describe_face(index, *select_named_face(index, face_index, only_free=only_free))


def describe_face(index: FaceIndex, face_index: int, face: Face) -> FontDescription:
    """Describe `face`, which is the index's face `face_index` or another style of it."""
    equivalents, stand_ins = index.get_equivalent_faces(face_index), load_stand_ins()
    by_popularity = index.sort_by_popularity(equivalents)
    names = [index.families[family][0] for family in index.family_ids[by_popularity].tolist()]
    # A user's font is not a known stand-in merely for having its name.
    notes = (
        stand_ins[name].note
        for name, in_catalogue in zip(names, index.in_catalogue[by_popularity], strict=True)
        if in_catalogue and name in stand_ins
    )
    description = replace(
        describe_plain_face(face),
        same_as=tuple(name for name in dict.fromkeys(names) if name != face.family),
        category=face.category or index.get_face(index.representative[face_index]).category,
        note=face.note or (next(notes, "") if face.is_free else ""),
        path=face.path,
    )
    if not face.is_free:
        alternative = find_free_alternative(index, face_index, face)
        description = add_alternative(description, index, alternative)
    if index.has_outlines[face_index]:
        return replace(description, preview=Preview(index.script, face_index))
    if face.is_free and (preview_index := index.find_preview_face(face_index, face)) is not None:
        return replace(description, preview=_build_substitute_preview(index, preview_index))
    return description


def select_named_face(
    index: FaceIndex, face_index: int, *, only_free: bool = False
) -> tuple[int, Face]:
    """Return the index and metadata of the equivalent face that names the face `face_index`.

    That is the user's copy, or else the representative's series if it has a matching style.
    With `only_free`, a free face is named by a free one.
    """
    face, equivalents = index.get_face(face_index), index.get_equivalent_faces(face_index)
    if only_free and face.is_free:
        equivalents = equivalents[index.is_free[equivalents]]
    weight_differences = np.abs(index.weight[equivalents] - face.weight)
    has_style = (index.italic[equivalents] == face.italic) & (
        (weight_differences <= _MAX_WEIGHT_DIFFERENCE)
        | (len(equivalents) < _MIN_FACES_WITH_RELIABLE_WEIGHTS)
    )
    is_user_copy = ~index.in_catalogue[equivalents] & (weight_differences < _MAX_WEIGHT_DIFFERENCE)
    if user_copies := equivalents[has_style & is_user_copy].tolist():
        named = min(
            user_copies, key=lambda i: (not os.path.exists(index.get_face(i).path), i != face_index)
        )
        return named, index.get_face(named)
    representative = index.representative[face_index]
    if representative not in equivalents:
        representative = index.sort_by_popularity(equivalents)[0]
    series = equivalents[index.series_ids[equivalents] == index.series_ids[representative]]
    if face_index in series:
        return face_index, face
    named = index.select_nearest_style(series, face)
    is_free = index.is_free[named]
    if has_style[equivalents == named][0] and (is_free or index.weight[named] == face.weight):
        return named, index.get_face(named)
    if not is_free and not index.has_outlines[named]:  # Specimens seldom have every style.
        return named, replace(index.get_face(named), weight=face.weight, italic=face.italic)
    return (named, index.get_face(named)) if index.is_derivative[face_index] else (face_index, face)
