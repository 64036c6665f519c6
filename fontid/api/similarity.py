"""`similar`: find the fonts nearest to a font name, a font file or an image."""

import os
from functools import partial
from pathlib import Path

from fontid.api.query_font import encode_query_font
from fontid.api.query_image import encode_query_image
from fontid.catalogue.index import FaceIndex, select_best_per_group
from fontid.catalogue.library import Library
from fontid.catalogue.merged_index import MergedIndexes
from fontid.catalogue.names import resolve_face_name
from fontid.catalogue.similarity import Appearance, find_nearest_faces
from fontid.inference.model import DEFAULT_MODEL, Model
from fontid.matching.descriptions import describe_face, select_named_face
from fontid.matching.matches import Neighbour, Similar
from fontid.typefaces.discovery import has_font_signature
from fontid.typefaces.face import Face
from fontid.typefaces.groups import get_typeface_name
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike


def similar(
    query: PathLike,
    *,
    top: int = 10,
    model: PathLike = DEFAULT_MODEL,
    category: str | None = None,
    only_mine: bool = False,
    only_free: bool = False,
) -> Similar:
    """Return the `top` typefaces nearest to `query`, each represented by its nearest face.

    `query` is a font name, or the path of a font file or an image. `category`, `only_mine` and
    `only_free` filter the results.
    """
    return search_similar(query, top, Model.open(model), category, only_mine, only_free)[0]


def search_similar(
    query: PathLike, top: int, model: Model, category: str | None, only_mine: bool, only_free: bool
) -> tuple[Similar, MergedIndexes | None]:
    """Run `similar`, and also return the indexes that render its previews (None: a classifier)."""
    query = os.fspath(query)
    model.check_can_identify(filtered=bool(category or only_mine or only_free))
    if not model.has_index:
        from fontid.api.similar_classes import find_similar_classes

        return find_similar_classes(query, top, model), None
    indexes = MergedIndexes(model, Library())
    indexes.require_faces(only_mine, only_free)
    description, query_face = None, None
    if not os.path.isfile(query):
        index, face_index, is_stand_in = _resolve_query_name(query, indexes)
        description = describe_face(index, face_index, index.get_face(face_index))
        appearance = Appearance.from_face(index, face_index)
        query_face = None if is_stand_in else face_index
    elif has_font_signature(Path(query)):
        index, appearance, query_face = encode_query_font(query, indexes)
    else:
        index, appearance = encode_query_image(query, model)
    allowed = index.build_filter_mask(only_mine=only_mine, only_free=only_free, category=category)
    if not allowed.any():
        raise FontidError("No font in the index passes those filters.")
    query_typeface, excluded_typefaces = None, set()
    if query_face is not None:
        allowed &= index.family_ids != index.family_ids[query_face]
        query_typeface = get_typeface_name(index.get_face(query_face).design)
        # List the query's cuts and clones only if the filters exclude the query itself.
        is_filtered_out = (only_free and not index.is_free[query_face]) or (
            only_mine and index.in_catalogue[query_face]
        )
        if not is_filtered_out:
            allowed &= index.design_ids != index.design_ids[query_face]
            excluded_typefaces.add(query_typeface)
    query_family = description.family if description else ""
    face_indices, distances = find_nearest_faces(index, appearance, allowed, query_family)
    matches: list[Neighbour] = []
    for candidate in select_best_per_group(index.design_ids[face_indices], -distances):
        named_index, face = select_named_face(
            index, int(face_indices[candidate]), only_free=only_free
        )
        if (typeface := get_typeface_name(face.design)) not in excluded_typefaces:
            matches.append(
                describe_face(index, named_index, face).to_neighbour(distances[candidate])
            )
            excluded_typefaces |= {typeface} - {query_typeface}
        if len(matches) >= top:
            break
    return Similar(query, description, tuple(matches)), indexes


def _resolve_query_name(query: str, indexes: MergedIndexes) -> tuple[FaceIndex, int, bool]:
    """Return the first index with the face `query`, the face's index, and if it is a stand-in."""
    first_error = None
    for index in filter(None, map(indexes.get, indexes.model.letters.scripts)):
        families = (index.families[ids[0]][0] for ids in index.family_ids_by_name.values())
        try:
            return index, *resolve_face_name(query, families, partial(_list_family_faces, index))
        except FontidError as error:
            first_error = first_error or error
    raise first_error or FontidError("The index is empty.")


def _list_family_faces(index: FaceIndex, family: str) -> list[tuple[int, Face]]:
    """Return the index and metadata of each face of `family`, the user's faces first."""
    face_indices = index.find_family_faces(family)[::-1].tolist()
    # A family with `same_latin_as` has its other styles under that parent family.
    if parent := index.get_face(face_indices[0]).same_latin_as:
        face_indices += index.find_family_faces(parent).tolist()
    return [(face_index, index.get_face(face_index)) for face_index in face_indices]
