"""A face's glyph outlines: all that matching and previews need from a font file."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from fontid.rendering.lines import PlacedGlyph, RenderedLine, compose_line
from fontid.typefaces.letters import (
    SCRIPTS,
    get_canonical_letter,
    get_canonical_letters,
    get_script_characters,
    measure_cap_height,
    strip_accents,
)
from fontid.typefaces.outlines import DEFAULT_SPACE_WIDTH, Outline
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from fontid.typefaces.font import Font

MIN_LETTER_COUNT = 10  #: To support a script.
_MIN_DISTINCT_LETTER_COUNT = 5  # Of those, not homoglyphs of an earlier script's letters.
_FALLBACK_TEXT_LENGTH = 12


class Glyph(NamedTuple):
    """A glyph rasterised at one size. Lengths are in pixels."""

    coverage: Uint8Image
    left: int  #: From the glyph origin.
    top: int  #: Downwards from the baseline, so usually negative.
    advance: float


class GlyphSet:
    """Outlines keyed by canonical letter (Cyrillic Н is under H). Any letter may be missing.

    `space` is the advance of the space character, in ems.
    """

    def __init__(self, outlines: Mapping[str, Outline], space: float = DEFAULT_SPACE_WIDTH) -> None:
        self.outlines, self.space = outlines, space

    @staticmethod
    def from_letters(
        letters: Mapping[str, Outline], scripts: str = " ".join(SCRIPTS)
    ) -> "GlyphSet":
        """Build a set from the `letters` that belong to the space-separated `scripts`."""
        characters = "".join(map(get_script_characters, scripts.split()))
        # Reversed, so that the first of several homoglyphs takes precedence.
        outlines = {
            get_canonical_letter(character): letters[character]
            for character in reversed(characters)
            if character in letters
        }
        return GlyphSet(
            {
                letter: outlines[letter]
                for letter in get_canonical_letters(scripts)
                if letter in outlines
            }
        )

    @staticmethod
    def from_font(font: "Font") -> "GlyphSet":
        """Extract the glyphs of `font` for the scripts of its face, omitting placeholders.

        Raises `FontidError` if the result supports no script.
        """
        from fontid.rendering.glyph_validation import GlyphValidator

        scripts, validator = font.face.scripts, GlyphValidator(font)
        letters = {
            character: outline
            for character in set("".join(map(get_script_characters, scripts.split())))
            if (glyph_id := font.shaper.get_nominal_glyph(ord(character)))
            and (character == "?" or not validator.find_placeholder(glyph_id))
            and (outline := font.get_outline(glyph_id))
        }
        glyph_set = GlyphSet.from_letters(letters, scripts)
        if not glyph_set.scripts:
            raise FontidError(
                "its glyphs are colour images, with no outlines"
                if font.is_colour
                else "it has no Latin, Cyrillic or Greek letters"
            )
        if space_glyph_id := font.shaper.get_nominal_glyph(ord(" ")):
            glyph_set.space = font.shaper.get_glyph_h_advance(space_glyph_id) / font.em
        return glyph_set

    @cached_property
    def height(self) -> float:
        """The cap height, in ems."""
        return measure_cap_height(self._get_letter_top)

    def _get_letter_top(self, letter: str) -> float | None:
        return float(self.outlines[letter].points[:, 1].max()) if letter in self.outlines else None

    @property
    def scripts(self) -> list[str]:
        """The scripts with enough letters in the set, some of them unique to the script."""
        letters = {letter for letter in self.outlines if letter.isalpha()}
        scripts = []
        for index, script in enumerate(SCRIPTS):
            script_letters = letters & set(get_canonical_letters(script))
            distinct_letters = script_letters - set(
                get_canonical_letters(" ".join(SCRIPTS[:index]))
            )
            if (
                len(script_letters) >= MIN_LETTER_COUNT
                and len(distinct_letters) >= _MIN_DISTINCT_LETTER_COUNT
            ):
                scripts.append(script)
        return scripts

    def rasterise_glyph(self, letter: str, size: float) -> Glyph | None:
        """Rasterise the canonical `letter` at a cap height of `size` pixels; None if missing."""
        from fontid.typefaces.rasteriser import rasterise_outline

        if letter not in self.outlines:
            return None
        outline, pixels_per_em = self.outlines[letter], size / self.height
        coverage, left, top = rasterise_outline(outline, pixels_per_em)
        return Glyph(coverage, left, -top, outline.advance * pixels_per_em)

    def rasterise_glyphs(self, text: str, size: float) -> dict[str, Glyph]:
        """Rasterise the available characters of `text` at a cap height of `size` pixels."""
        return {
            character: glyph
            for character in set(text)
            if (glyph := self.rasterise_glyph(get_canonical_letter(character), size))
        }

    def render_text(
        self, text: str, size: float, glyphs: Mapping[str, Glyph] | None = None
    ) -> RenderedLine:
        """Render `text` at a cap height of `size` pixels, without kerning or accents.

        A missing character falls back to its other case, then to a space. If all are missing,
        the first letters of the set are rendered instead. `glyphs` is an optional precomputed
        result of `rasterise_glyphs`.
        """
        text = "".join(
            character
            if get_canonical_letter(character) in self.outlines
            else character.swapcase()[0]
            for character in strip_accents(text)
        )
        glyphs = glyphs or self.rasterise_glyphs(text, size)
        placed_glyphs, x = [], 0.0
        for index, character in enumerate(text):
            if glyph := glyphs.get(character):
                placed_glyphs.append(
                    PlacedGlyph(
                        glyph.coverage, round(x) + glyph.left, glyph.top, index, x, glyph.advance
                    )
                )
            x += glyph.advance if glyph else self.space * size / self.height
        if not placed_glyphs:
            return self.render_text("".join(self.outlines)[:_FALLBACK_TEXT_LENGTH], size)
        rendered_text = "".join(character if character in glyphs else " " for character in text)
        return compose_line(placed_glyphs, rendered_text, size)
