"""Shaping text with HarfBuzz and rendering it from cached FreeType bitmaps."""

from collections.abc import Sequence
from functools import cached_property

import uharfbuzz as hb

from fontid.rendering.bidi import split_direction_runs
from fontid.rendering.glyph_validation import GlyphValidator, is_visible, merge_spacers
from fontid.rendering.glyph_validation import UndrawableError as UndrawableError
from fontid.rendering.lines import PlacedGlyph, RenderedLine, compose_line
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image

_NO_LIGATURES = {"liga": False, "clig": False}
_MAX_LIGATURE_TRACKING = 0.05  # As a fraction of the cap height.
_MAX_CACHED_GLYPHS, _MAX_CACHED_PIXELS = 4096, 2**26
_MIN_HINTED_PIXELS_PER_EM = 6
_SMALL_RENDERER_SIZE = 32

#: The coverage, the left and top offsets, and the placeholder name if it is one.
_CachedGlyph = tuple[Uint8Image, int, int, str]


class TextRenderer:
    """Renders text in `font` with capitals and ascenders `size` pixels high.

    `hinting` is a key of `fontid.typefaces.font.HINTING`. Hinting rounds the em to whole pixels.
    """

    def __init__(self, font: Font, size: float, hinting: str = "none") -> None:
        self.font, self.hinting = font, hinting
        self.pixels_per_em = size / font.letter_height
        if hinting != "none":
            self.pixels_per_em = max(round(self.pixels_per_em), _MIN_HINTED_PIXELS_PER_EM)
        self.size = self.pixels_per_em * font.letter_height
        self._validator = GlyphValidator(font)
        self._space_glyph_id = font.shaper.get_nominal_glyph(ord(" ")) or 0
        narrow_id, wide_id = (font.shaper.get_nominal_glyph(ord(letter)) for letter in "im")
        get_advance = font.shaper.get_glyph_h_advance
        self._is_monospaced = bool(
            narrow_id and wide_id and get_advance(narrow_id) == get_advance(wide_id)
        )
        self._cache_capacity = min(_MAX_CACHED_GLYPHS, _MAX_CACHED_PIXELS / self.pixels_per_em**2)
        self._glyph_cache: dict[int, _CachedGlyph] = {}

    @cached_property
    def small_renderer(self) -> "TextRenderer":
        """A renderer for the same font at a small size, for cheap trial renderings."""
        return TextRenderer(self.font, _SMALL_RENDERER_SIZE)

    def render_line(
        self,
        text: str,
        tracking: float = 0,
        *,
        word_spacing: float = 0,
        kerning: bool = True,
        ligatures: bool = True,
    ) -> RenderedLine:
        """Render `text` as one line, with extra `tracking` and `word_spacing` in pixels.

        `kerning` and `ligatures` enable those OpenType features; large `tracking` also disables
        ligatures. Raises `UndrawableError` for a missing, blank or placeholder glyph.
        """
        features: dict[str, bool] = {}
        if not ligatures or abs(tracking) >= _MAX_LIGATURE_TRACKING * self.size:
            features |= _NO_LIGATURES
            if self._is_monospaced:  # Monospaced fonts build ligatures from contextual alternates.
                features["calt"] = False
        if not kerning:
            features["kern"] = False
        glyphs, spacers = self._lay_out_glyphs(text, features, tracking, word_spacing)
        merge_spacers(glyphs, spacers, text)
        if not glyphs:
            raise UndrawableError("the text has nothing visible in it")
        return compose_line(glyphs, text, self.size)

    def _lay_out_glyphs(
        self, text: str, features: dict[str, bool], tracking: float, word_spacing: float
    ) -> tuple[list[PlacedGlyph], list[PlacedGlyph]]:
        """Return the non-blank glyphs, and the blank glyphs of visible characters (spacers)."""
        scale = self.pixels_per_em / self.font.em
        is_grid_fitted = self.hinting in ("full", "mono")
        glyphs: list[PlacedGlyph] = []
        spacers: list[PlacedGlyph] = []
        code_points = list(map(ord, text))
        x = pending_tracking = 0.0
        for run in split_direction_runs(text):
            buffer = hb.Buffer()
            buffer.add_codepoints(code_points, run.start, run.end - run.start)
            buffer.direction = "rtl" if run.is_right_to_left else "ltr"
            # A dotted circle would be in the image but not in its label.
            buffer.flags = hb.BufferFlags.DO_NOT_INSERT_DOTTED_CIRCLE
            buffer.guess_segment_properties()
            hb.shape(self.font.shaper, buffer, features)
            infos, previous_cluster = buffer.glyph_infos, -1
            for info, position in zip(infos, buffer.glyph_positions, strict=True):
                glyph_id, cluster = info.codepoint, info.cluster
                advance = position.x_advance * scale
                bitmap = self._glyph_cache.get(glyph_id) or self._cache_glyph(glyph_id)
                coverage, left, top, placeholder = bitmap
                if is_grid_fitted:
                    advance = round(advance)
                # Tracking goes between clusters, so that marks stay on their base letters. In a
                # left-to-right run, a cluster that starts with zero advance joins the previous one.
                if cluster != previous_cluster and (advance or run.is_right_to_left):
                    previous_cluster, x, pending_tracking = cluster, x + pending_tracking, 0
                if advance and not run.is_joining:
                    pending_tracking = tracking
                if text[cluster] == " " and (
                    glyph_id == self._space_glyph_id or (glyph_id and not coverage.size)
                ):
                    x += word_spacing
                elif coverage.size or not glyph_id:
                    if placeholder or not glyph_id:
                        characters = _get_cluster_text(text[: run.end], cluster, infos)
                        self._validator.check_placeholder(glyph_id, placeholder, characters)
                    glyph_x = round(x + position.x_offset * scale) + left
                    glyph_y = -round(position.y_offset * scale) - top
                    glyphs.append(PlacedGlyph(coverage, glyph_x, glyph_y, cluster, x, advance))
                else:
                    characters = _get_cluster_text(text[: run.end], cluster, infos)
                    self._validator.check_blank(glyph_id, characters)
                    if advance > 0 and is_visible(text[cluster]):
                        spacers.append(PlacedGlyph(coverage, round(x), 0, cluster, x, advance))
                x += advance
        return glyphs, spacers

    def _cache_glyph(self, glyph_id: int) -> _CachedGlyph:
        """Rasterise `glyph_id` and return its new cache entry. A full cache is cleared first."""
        if len(self._glyph_cache) >= self._cache_capacity:
            self._glyph_cache.clear()
        coverage, left, top = self.font.rasterise(glyph_id, self.pixels_per_em, self.hinting)
        entry = coverage, left, top, self._validator.find_placeholder(glyph_id)
        self._glyph_cache[glyph_id] = entry
        return entry


def _get_cluster_text(text: str, cluster: int, infos: Sequence[hb.GlyphInfo]) -> str:
    """Return the characters of `text` from index `cluster` to the next cluster in `infos`."""
    end = min((info.cluster for info in infos if info.cluster > cluster), default=None)
    return text[cluster:end]
