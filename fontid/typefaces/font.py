"""A loaded face, with HarfBuzz for shaping and FreeType for rasterising."""

import ctypes
import io
import logging
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import freetype
import numpy as np
import uharfbuzz as hb
from numpy.typing import NDArray

from fontid.typefaces.face import Face
from fontid.typefaces.letters import measure_cap_height
from fontid.typefaces.outlines import Outline
from fontid.utils.errors import FontidError

MAX_FONT_BYTES = 256 * 2**20
_MAX_GLYPH_EMS = 12
_MONOCHROME_THRESHOLD = 100  # Coverage, out of 255.

#: FreeType load flags, by hinting mode.
HINTING = {
    "none": freetype.FT_LOAD_NO_HINTING,
    "light": freetype.FT_LOAD_FORCE_AUTOHINT | freetype.FT_LOAD_TARGET_LIGHT,
    "full": freetype.FT_LOAD_FORCE_AUTOHINT,
    "mono": freetype.FT_LOAD_FORCE_AUTOHINT | freetype.FT_LOAD_TARGET_MONO,
}


class FreeTypeFace(freetype.Face):  # type: ignore[misc]
    """A `freetype.Face` that any thread may open or release.

    All faces share one FreeType library, which requires a lock around these two operations.
    """

    _lock = threading.RLock()  # Reentrant, because garbage collection may run `__del__` anywhere.

    def __init__(self, source: str | io.BytesIO, face_index: int = 0) -> None:
        with self._lock:
            super().__init__(source, face_index)

    def __del__(self) -> None:
        with self._lock:
            super().__del__()


def load_font_data(path: Path) -> Path | bytes:
    """Return `path` if HarfBuzz can read it, or else the converted web font or specimen data."""
    if not path.is_file():
        raise FontidError("there is no such file")
    if path.suffix.lower() == ".png":
        from fontid.typefaces.specimens import build_specimen_font

        return build_specimen_font(path)
    with path.open("rb") as file:
        header = file.read(20)
    is_web_font = header[:4] in (b"wOFF", b"wOF2")
    decompressed_size = int.from_bytes(header[16:20], "big") if is_web_font else 0
    if max(path.stat().st_size, decompressed_size) > MAX_FONT_BYTES:
        raise FontidError(f"it is over the limit of {MAX_FONT_BYTES >> 20} MB for a font")
    if not is_web_font:
        return path

    from fontTools.ttLib import TTFont

    logging.getLogger("fontTools").setLevel(logging.CRITICAL)
    decompressed = io.BytesIO()
    try:
        with TTFont(path, recalcTimestamp=False, recalcBBoxes=False) as font:
            font.flavor = None
            font.save(decompressed)
    except Exception as error:  # The parsers of fontTools raise arbitrary exception types.
        raise FontidError("it is a corrupt web font") from error
    return decompressed.getvalue()


class Font:
    """`face`, loaded for shaping and rasterising. Not thread-safe and not picklable.

    `data` is the result of `load_font_data`; by default it is loaded from `face.path`.
    """

    def __init__(self, face: Face, data: Path | bytes | None = None) -> None:
        try:
            data = data or load_font_data(Path(face.path))
        except OSError as error:
            raise FontidError((error.strerror or "unreadable").lower()) from error
        # Both libraries memory-map a path, which saves memory, but only if the path is ASCII.
        if isinstance(data, Path) and not str(data).isascii():
            data = data.read_bytes()
        self.face = face
        source = io.BytesIO(data) if isinstance(data, bytes) else str(data)
        try:
            self._freetype_face = FreeTypeFace(source, face.instance << 16 | face.number)
        except freetype.FT_Exception as error:
            raise FontidError("it is not a font file, or is corrupt") from error
        blob = hb.Blob(data) if isinstance(data, bytes) else hb.Blob.from_file_path(str(data))
        self.tables = hb.Face(blob, face.number)
        if not self._freetype_face.is_scalable or not self.tables.glyph_count:
            raise FontidError("it has no TrueType or OpenType outlines")
        self.shaper = hb.Font(self.tables)
        if face.instance:
            self.shaper.var_named_instance = face.instance - 1
        if face.axes and (axes := self.tables.axis_infos):
            axis_values = {
                axis.tag: face.axis_values.get(axis.tag, axis.default_value) for axis in axes
            }
            self.shaper.set_variations(axis_values)
            self._freetype_face.set_var_design_coords(list(axis_values.values()))
        self.em: int = self.tables.upem  #: Font units per em.
        self._pixels_per_em = 0.0

    @cached_property
    def letter_height(self) -> float:
        """The height of capitals and ascenders, in ems. Every `size` parameter refers to it."""
        return measure_cap_height(self._get_letter_top)

    def _get_letter_top(self, letter: str) -> float | None:
        glyph_id = self.shaper.get_nominal_glyph(ord(letter))
        extents = self.shaper.get_glyph_extents(glyph_id) if glyph_id else None
        return extents.y_bearing / self.em if extents else None

    def has_character(self, character: str) -> bool:
        """Return whether the character map has a glyph for `character`."""
        return bool(self.shaper.get_nominal_glyph(ord(character)))

    @property
    def is_colour(self) -> bool:
        """Whether the font has a table of colour glyphs."""
        return bool({"COLR", "SVG ", "sbix", "CBDT"} & set(self.tables.table_tags))

    def get_outline(self, glyph_id: int) -> Outline | None:
        """Return the outline of `glyph_id`, or else its merged colour layers.

        The result is None for a blank or corrupt glyph.
        """
        if outline := self._load_outline(glyph_id):
            return outline
        layers = [
            outline
            for layer in self.tables.get_glyph_color_layers(glyph_id)
            if (outline := self._load_outline(layer.glyph))
        ]
        if not layers:
            return None
        offsets = np.cumsum([0] + [len(layer.points) for layer in layers[:-1]])
        return Outline(
            np.concatenate([layer.points for layer in layers]),
            np.concatenate([layer.tags for layer in layers]),
            np.concatenate(
                [layer.ends + offset for layer, offset in zip(layers, offsets, strict=True)]
            ),
            self.shaper.get_glyph_h_advance(glyph_id) / self.em,
        )

    def _load_outline(self, glyph_id: int) -> Outline | None:
        try:
            self._freetype_face.load_glyph(glyph_id, freetype.FT_LOAD_NO_SCALE)
        except freetype.FT_Exception:
            return None
        raw = self._freetype_face.glyph._FT_GlyphSlot.contents.outline
        if raw.n_points < 3:
            return None
        points = _copy_array(raw.points, ctypes.c_long, 2 * raw.n_points).reshape(-1, 2)
        if np.abs(points).max() > _MAX_GLYPH_EMS * self.em:
            return None
        return Outline(
            (points / self.em).astype(np.float32),
            _copy_array(raw.tags, ctypes.c_uint8, raw.n_points) & 3,
            _copy_array(raw.contours, ctypes.c_int16, raw.n_contours).astype(np.int64),
            self.shaper.get_glyph_h_advance(glyph_id) / self.em,
        )

    def rasterise(
        self, glyph_id: int, pixels_per_em: float, hinting: str = "none"
    ) -> tuple[NDArray[np.uint8], int, int]:
        """Rasterise `glyph_id` at `pixels_per_em`, with a `hinting` mode from `HINTING`.

        Returns the coverage, shape (height, width), and the offsets in pixels of its left and top
        edges from the glyph origin, y upwards. A blank or corrupt glyph has shape (0, 0).
        """
        blank = np.zeros((0, 0), np.uint8), 0, 0
        try:
            if pixels_per_em != self._pixels_per_em:
                self._freetype_face.set_char_size(round(pixels_per_em * 64))
                self._pixels_per_em = pixels_per_em
            self._freetype_face.load_glyph(glyph_id, HINTING[hinting] | freetype.FT_LOAD_NO_BITMAP)
            slot = self._freetype_face.glyph
            bitmap = slot._FT_GlyphSlot.contents.bitmap
            if max(bitmap.rows, bitmap.width) > _MAX_GLYPH_EMS * pixels_per_em:
                return blank
            slot.render(freetype.FT_RENDER_MODE_NORMAL)
        except freetype.FT_Exception:
            return blank
        if not bitmap.rows or not bitmap.width:
            return blank
        # The public `bitmap.buffer` builds a Python list, which is twenty times slower.
        pixels = np.frombuffer(
            ctypes.string_at(bitmap.buffer, bitmap.rows * bitmap.pitch), np.uint8
        )
        coverage = pixels.reshape(bitmap.rows, bitmap.pitch)[:, : bitmap.width]
        if hinting == "mono":
            coverage = (coverage > _MONOCHROME_THRESHOLD).astype(np.uint8) * np.uint8(255)
        return (coverage, slot.bitmap_left, slot.bitmap_top) if coverage.any() else blank


def _copy_array(pointer: Any, element_type: Any, length: int) -> NDArray[Any]:
    """Copy `length` elements of the ctypes `element_type` from `pointer`."""
    data = ctypes.string_at(pointer, length * ctypes.sizeof(element_type))
    return np.frombuffer(data, element_type)
