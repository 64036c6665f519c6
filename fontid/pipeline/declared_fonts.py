"""Text whose font a PDF or an SVG declares by name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fontid.catalogue.similarity import find_nearest_free_face
from fontid.detection.config import MAX_LINES
from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.embeddings import LineEmbedding
from fontid.inference.rectifier import Rectifier
from fontid.io.image import NORMAL_WIDTH, EmbeddedText, LoadedImage
from fontid.matching.answers import Answer
from fontid.matching.descriptions import (
    add_alternative,
    describe_design,
    describe_face,
    describe_plain_face,
)
from fontid.matching.embedding import encode_best_view
from fontid.matching.matches import LIKELY, FontDescription, Match, Setting, TypefaceMatch
from fontid.matching.scoring import Scorer
from fontid.matching.typography import estimate_setting
from fontid.pipeline.matchers import IndexMatcher, Matchers
from fontid.preprocessing.rectification import crop_line
from fontid.typefaces.face import Face, format_axes
from fontid.typefaces.letters import LATIN
from fontid.typefaces.names import get_name_keys, has_style_suffix, is_alias
from fontid.typefaces.scripts import Script
from fontid.utils.images import get_border_colour

_MAX_FONTS = 2 * MAX_LINES
_MAX_SCRIPT_TEXTS = 20  # The texts from which a font's script is detected.
_MAX_CHECKED_TEXTS = 3  # The texts whose letters are compared with the declared family's.
_MIN_CHECKED_LETTER_COUNT = 3
_MIN_SIMILARITY = 0.55  # Below this, the letters are not those of the declared family.
_MIN_IDENTICAL_SIMILARITY = 0.85  # From this, they are those of an indexed face or of its clone.


class DeclaredFont(NamedTuple):
    """The texts that declare one font, the largest first."""

    texts: list[EmbeddedText]
    #: None if the name is an alias, or a filter excludes the font; `lines` can then be matched.
    answer: Answer | None
    matcher: IndexMatcher | None
    lines: list[RecognisedLine]  #: Texts that the pixels show in that font.


def resolve_declared_fonts(
    texts: Sequence[EmbeddedText], image: LoadedImage, matchers: Matchers, rectifier: Rectifier
) -> list[DeclaredFont]:
    """Group `texts` by their declared font, and look each font up in the index."""
    groups: dict[tuple[str, int, bool, float, str], list[EmbeddedText]] = {}
    for text in sorted(texts, key=lambda text: -text.font_px):
        key = text.declared_name, text.weight, text.italic, text.stretch, text.doubt
        groups.setdefault(key, []).append(text)
    largest = list(groups.values())[:_MAX_FONTS]
    return [_resolve_font(group, image, matchers, rectifier) for group in largest]


def _resolve_font(
    texts: list[EmbeddedText], image: LoadedImage, matchers: Matchers, rectifier: Rectifier
) -> DeclaredFont:
    script = Script.detect(" ".join(text.text for text in texts[:_MAX_SCRIPT_TEXTS]))
    matcher, lines, embedding = matchers.get_index_matcher(script.value), [], None
    if matcher:
        shown = [t for t in texts if t.is_font_embedded and any(map(str.isalnum, t.text))]
        shown.sort(key=lambda text: -len(set(text.text)))
        lines = [_rectify_text(t, image, rectifier, script) for t in shown[:_MAX_CHECKED_TEXTS]]
        encodings = [matcher.scorer.encoder.encode_line(line.line, line.text) for line in lines]
        embedding = LineEmbedding.pool([e.embedding for e in encodings]) if lines else None
    matcher = matcher or matchers.get_index_matcher(LATIN)
    text, scorer = texts[0], matcher.scorer if matcher else None
    face_index = _find_declared_face(text, embedding, scorer) if scorer else None
    if face_index is None and lines and is_alias(text.declared_name):
        return DeclaredFont(texts, None, matcher, lines)
    if face_index is None and not text.doubt and (doubt := _get_doubt(text, embedding, scorer)):
        texts = [replace(item, doubt=doubt) for item in texts]
    description = _describe_font(text, face_index, embedding, scorer)
    if (description.free or not matchers.only_free) and (
        description.path or not matchers.only_mine
    ):
        match = description.to_match(LIKELY if texts[0].doubt else 1)
    elif (
        matcher
        and description.preview
        and description.alternative
        and not (lines or matchers.only_mine)
    ):
        # There are no letters to match, but the declared font has a free alternative.
        match = describe_design(matcher.index, description.preview.face, only_free=True).to_match(0)
    else:
        return DeclaredFont(texts, None, matcher, lines)
    setting = _estimate_setting(texts[0], match, image, matchers, rectifier)
    answer = Answer([], [match], TypefaceMatch.from_closest(match, 0), setting)
    return DeclaredFont(texts, answer, matcher, lines)


def _rectify_text(
    text: EmbeddedText, image: LoadedImage, rectifier: Rectifier, script: Script = Script.LATIN
) -> RecognisedLine:
    line = rectifier.refine_line(crop_line(image.pixels, text.corners))
    return RecognisedLine(line, text.text, 1, {script: 1})


def _describe_font(
    text: EmbeddedText,
    face_index: int | None,
    embedding: LineEmbedding | None,
    scorer: Scorer | None,
) -> FontDescription:
    """Describe the declared font by the index's face `face_index`, or else by its name alone."""
    face, description = text.face, describe_plain_face(text.face)
    if not scorer:
        return description
    index = scorer.index
    if face_index is not None:
        return describe_face(index, face_index, _apply_style(index.get_face(face_index), text))
    if not embedding:
        return description
    alternative = find_nearest_free_face(index, scorer.get_appearance(embedding), face)
    return add_alternative(description, index, alternative)


def _find_declared_face(
    text: EmbeddedText, embedding: LineEmbedding | None, scorer: Scorer
) -> int | None:
    """Return the index's face with the declared name, unless that may be a free namesake."""
    index = scorer.index
    exact_keys = get_name_keys(text.declared_name, keep_vendor_tags=True)
    for key in get_name_keys(text.declared_name):
        for family_id in index.family_ids_by_name.get(key, []):
            faces = np.flatnonzero(index.family_ids == family_id)
            face_index = index.select_nearest_style(faces, _get_requested_face(text))
            # A face that is not free is not checked: it grants no licence, and may lack the style.
            if not index.is_free[face_index]:
                return face_index
            # Bebas Neue Pro is sold, although its capitals are those of the free Bebas Neue.
            if key in exact_keys and (
                not embedding
                or embedding.effective_character_count < _MIN_CHECKED_LETTER_COUNT
                or scorer.compute_similarities(embedding, faces).max() > _MIN_SIMILARITY
            ):
                return face_index
    return None


def _get_doubt(text: EmbeddedText, embedding: LineEmbedding | None, scorer: Scorer | None) -> str:
    """Return why a declared name that no indexed face has may not be the font's, or ""."""
    name = text.declared_name
    if is_alias(name):
        return f"{name!r} looks like the document's own label for a font, not the font's name."
    if not embedding or not scorer or has_style_suffix(name):
        return ""
    if scorer.compute_similarity(embedding) < _MIN_IDENTICAL_SIMILARITY:
        return ""
    family = scorer.index.get_face(scorer.score_embedding(embedding).best_face).family
    return f"The document names its font {name!r}, but the letters look like those of {family}."


def _get_requested_face(text: EmbeddedText) -> Face:
    """Return the declared face, with the width that `text.stretch` requests."""
    if text.stretch == NORMAL_WIDTH:
        return text.face
    return replace(text.face, axes=format_axes({"wdth": text.stretch}))


def _apply_style(indexed: Face, text: EmbeddedText) -> Face:
    """Return `indexed` in the style that `text` declares, which the index may lack."""
    declared = text.face
    variant = "" if declared.variant.casefold() in indexed.family.casefold() else declared.variant
    if text.stretch != NORMAL_WIDTH and not variant:  # A width is selected, never synthesised.
        variant = indexed.variant
    styled = replace(indexed, weight=declared.weight, italic=declared.italic, variant=variant)
    return indexed if styled == indexed else replace(styled, axes="", path="")


def _estimate_setting(
    text: EmbeddedText, match: Match, image: LoadedImage, matchers: Matchers, rectifier: Rectifier
) -> Setting:
    """Measure the tracking and the width that `text` does not state, if its font is drawn."""
    matcher = matchers.get_index_matcher(match.preview.script) if match.preview else None
    tracking, width_scale = 0.0, 1.0
    if matcher and text.is_font_embedded and None in (text.tracking_em, text.width_scale):
        faces = matcher.index.find_family_faces(match.family)
        if len(faces):
            line = encode_best_view(_rectify_text(text, image, rectifier), matcher.scorer)
            face_index = matcher.index.select_nearest_style(faces, text.face)
            setting = estimate_setting(line, matcher.index, face_index)[0]
            tracking, width_scale = setting.tracking_em, setting.width_scale
    border_colour = get_border_colour(crop_line(image.pixels, text.corners).colour)
    background = "#" + bytes(map(int, border_colour)).hex()
    return Setting(text.font_px / image.scale, tracking, width_scale, text.colour, background)
