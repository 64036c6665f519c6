"""Resolve a typed name, such as "lato bold", to a face."""

import os
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from fontid.typefaces.face import Face, normalise_name
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.errors import FontidError

_MIN_SUGGESTION_SIMILARITY = 0.8
_MAX_TYPO_LENGTH_DIFFERENCE = 2


class _NameEntry(NamedTuple):
    display_name: str
    family: str  #: The indexed family that the name resolves to.


def resolve_face_name(
    query: str,
    families: Iterable[str],
    list_family_faces: Callable[[str], Sequence[tuple[int, Face]]],
) -> tuple[int, bool]:
    """Return the index of the face that `query` names, and whether it is a free stand-in for it.

    `query` is one of `families` or an alias from `stand-ins.csv`, optionally followed by a style.
    `list_family_faces` returns a family's (index, face) pairs. An unknown name raises
    `FontidError`, with suggestions.
    """
    entries, styles = _build_name_table(families), _build_style_table()
    normalised = normalise_name(query)
    for prefix_length in range(len(normalised), 0, -1):
        if not (entry := entries.get(normalised[:prefix_length])):
            continue
        style, faces = normalised[prefix_length:], list_family_faces(entry.family)
        exact = [(i, face) for i, face in faces if normalise_name(face.style) == style]
        if target := exact[0][1] if exact else styles.get(style):
            face_index, face = min(
                exact or faces, key=lambda pair: _compute_style_distance(pair[1], target)
            )
            is_alias = normalise_name(entry.display_name) != normalise_name(entry.family)
            return face_index, is_alias and face.is_free
    if os.sep in query or Path(query).suffix[1:].isalpha():
        raise FontidError(f"{query} is not a file.")
    suggestions = " or ".join(entries[key].display_name for key in _suggest_names(query, entries))
    hint = f"did you mean {suggestions}?" if suggestions else "give its file instead."
    raise FontidError(f"No font here is named {query!r}; {hint}")


def _build_name_table(families: Iterable[str]) -> dict[str, _NameEntry]:
    """Return the entry for the normalised name of each of `families` and of each alias."""
    entries = {normalise_name(family): _NameEntry(family, family) for family in families}
    # An alias resolves to the typeface if it is indexed under any name, and else to its stand-in.
    for stand_in in sorted(
        load_stand_ins().values(), key=lambda item: normalise_name(item.names[0]) not in entries
    ):
        keys = map(normalise_name, (*stand_in.names, stand_in.family))
        if target := next(filter(None, map(entries.get, keys)), None):
            for alias in stand_in.names:
                entries.setdefault(normalise_name(alias), _NameEntry(alias, target.family))
    return entries


def _build_style_table() -> dict[str, Face]:
    """Return a template face for each standard style, by normalised style name."""
    faces = (Face("", weight, slant) for weight in range(100, 1000, 100) for slant in (False, True))
    return {normalise_name(face.style): face for face in faces} | {"": Face("")}


def _compute_style_distance(face: Face, target: Face) -> tuple[bool, bool, int]:
    return face.italic != target.italic, bool(face.variant), abs(face.weight - target.weight)


def _suggest_names(query: str, entries: dict[str, _NameEntry]) -> list[str]:
    """Return the keys of `entries` within a typo or two of `query`, or that contain its words."""
    words = query.split()
    spellings = [query]
    if len(words) > 1 and normalise_name(words[-1]) in _build_style_table():
        spellings.append(" ".join(words[:-1]))
    for spelling in map(normalise_name, spellings):
        # Unlike another font's name, a typo seldom changes the first letter or the length.
        candidates = [
            key
            for key in entries
            if key[:1] == spelling[:1]
            and abs(len(key) - len(spelling)) <= _MAX_TYPO_LENGTH_DIFFERENCE
        ]
        if matches := get_close_matches(spelling, candidates, 2, _MIN_SUGGESTION_SIMILARITY):
            return matches
    phrase = f" {' '.join(words).casefold()} "
    containing = [
        key for key, entry in entries.items() if phrase in f" {entry.display_name.casefold()} "
    ]
    return sorted(containing, key=len)[:3]
