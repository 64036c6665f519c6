"""Detecting glyphs that do not depict their characters: missing, blank and placeholder glyphs."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fontid.rendering.lines import PlacedGlyph
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

_COMPARISON_PIXELS_PER_EM = 64
_MIN_SPACER_OVERLAP = 0.15  # As a fraction of the spacer's advance.
_MISSING_GLYPH_BOX, _QUESTION_MARK = "missing-glyph box", "question mark"
# Cached per font, because training creates a new renderer for many of its lines.
_PLACEHOLDER_CACHE: WeakKeyDictionary[Font, dict[int, str]] = WeakKeyDictionary()


class UndrawableError(FontidError):
    """The face cannot render the text. `reason` is a clause that follows "skipped because"."""

    def __init__(self, reason: str, character: str = "") -> None:
        super().__init__(reason)
        self.character = character  #: Set if every text that contains this character would fail.


class GlyphValidator:
    """Checks that the glyphs of `font` depict their characters."""

    def __init__(self, font: Font) -> None:
        self._font, self._get_glyph_id = font, font.shaper.get_nominal_glyph
        self._placeholder_names = _PLACEHOLDER_CACHE.setdefault(font, {})

    def find_placeholder(self, glyph_id: int) -> str:
        """Return the name of the placeholder that `glyph_id` is identical to, or ""."""
        if glyph_id not in self._placeholder_names:
            size = self._get_size(glyph_id)
            matching_names = (
                name
                for placeholder_id, name, placeholder_size in self._placeholders
                if size == placeholder_size
                and np.array_equal(
                    self._rasterise_glyph(glyph_id), self._rasterise_glyph(placeholder_id)
                )
            )
            self._placeholder_names[glyph_id] = next(matching_names, "")
        return self._placeholder_names[glyph_id]

    @cached_property
    def _placeholders(self) -> list[tuple[int, str, tuple[int, int]]]:
        """The ID, name and size of the glyphs that fonts substitute for undesigned characters."""
        candidates = (0, _MISSING_GLYPH_BOX), (self._get_glyph_id(ord("?")), _QUESTION_MARK)
        return [
            (glyph_id, name, size)
            for glyph_id, name in candidates
            if glyph_id is not None and any(size := self._get_size(glyph_id))
        ]

    def check_placeholder(self, glyph_id: int, placeholder: str, characters: str) -> None:
        """Raise `UndrawableError` unless `placeholder` is the correct shape for `glyph_id`.

        `placeholder` is the result of `find_placeholder`; `characters` is the glyph's cluster.
        """
        character = self._find_character(glyph_id, characters) or characters[0]
        if not glyph_id:
            missing = next((c for c in characters if not self._get_glyph_id(ord(c))), character)
            raise UndrawableError(f"it has no glyph for {missing!r}", missing)
        if placeholder == _QUESTION_MARK:
            is_expected = "?" in unicodedata.normalize("NFKC", character)
        else:  # Block elements, geometric shapes, ballot boxes and the replacement character.
            is_expected = "\u2580" <= character <= "\u25ff" or character in "\u2610\u2612\ufffd"
        if not is_expected:
            raise UndrawableError(f"its glyph for {character!r} is its {placeholder}", character)

    def check_blank(self, glyph_id: int, characters: str) -> None:
        """Raise `UndrawableError` if a visible one of `characters` maps to the blank `glyph_id`."""
        if (character := self._find_character(glyph_id, characters)) and is_visible(character):
            raise UndrawableError(f"its glyph for {character!r} is blank", character)

    def _find_character(self, glyph_id: int, characters: str) -> str:
        return next((c for c in characters if self._get_glyph_id(ord(c)) == glyph_id), "")

    def _get_size(self, glyph_id: int) -> tuple[int, int]:
        extents = self._font.shaper.get_glyph_extents(glyph_id)
        return (extents.width, extents.height) if extents else (0, 0)

    def _rasterise_glyph(self, glyph_id: int) -> Uint8Image:
        return self._font.rasterise(glyph_id, _COMPARISON_PIXELS_PER_EM)[0]


def is_visible(character: str) -> bool:
    """Return whether `character` is neither a separator nor a control or format character."""
    return unicodedata.category(character) not in ("Zs", "Zl", "Zp", "Cc", "Cf")


def merge_spacers(glyphs: list[PlacedGlyph], spacers: Sequence[PlacedGlyph], text: str) -> None:
    """Merge the blank `spacers` into the `glyphs` that overlap them, modifying `glyphs`.

    To stay monospaced, programming fonts build a ligature from one wide glyph and blank spacers.
    Raises `UndrawableError`, naming the character of `text`, if no glyph overlaps a spacer.
    """
    for spacer in spacers:
        if any(glyph.cluster == spacer.cluster for glyph in glyphs):
            continue
        spacer_end = spacer.start + spacer.advance
        overlaps = [
            min(glyph.x + glyph.coverage.shape[1], spacer_end) - max(glyph.x, spacer.start)
            for glyph in glyphs
        ]
        if max(overlaps, default=0) < _MIN_SPACER_OVERLAP * spacer.advance:
            raise UndrawableError(f"its glyph for {text[spacer.cluster]!r} is blank")
        index = overlaps.index(max(overlaps))
        ligature = glyphs[index]
        start = min(ligature.start, spacer.start)
        end = max(ligature.start + ligature.advance, spacer_end)
        glyphs[index] = ligature._replace(
            cluster=min(ligature.cluster, spacer.cluster), start=start, advance=end - start
        )
