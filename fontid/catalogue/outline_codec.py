"""Serialise a glyph set to about 3.5 kB, by quantising its outlines to a coarse grid."""

import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from fontid.rendering.glyph_set import GlyphSet
from fontid.typefaces.letters import LATIN, get_canonical_letters
from fontid.typefaces.outlines import Outline
from fontid.utils.arrays import FloatArray
from fontid.utils.errors import FontidError

_OUTLINE_MARKER = b"\x02"  # The first byte. The bitmap encoding starts with zlib's 0x78.
_GRID_STEPS = 128  # Per cap height.
_UNITS_PER_EM = 4096  # The unit of the stored cap height.
_MAX_COORDINATE = 16 * _GRID_STEPS  # From the glyph's origin.
_MAX_DECOMPRESSED_BYTES = 2**24

# An outline with more points is replaced by a trace of its bitmap, if that is much smaller.
_MAX_POINT_COUNT = 130
_MAX_TRACED_POINT_RATIO = 0.7
_TRACING_CAP_HEIGHT = 100  # Pixels.
_TRACING_TOLERANCE = 0.7


def pack_glyph_set(glyph_set: GlyphSet) -> bytes:
    """Return `glyph_set` as a marker byte and a raw DEFLATE stream.

    The stream starts with int16 values: the letter count, cap height and space width, then the
    code point deltas, advances, contour counts and contour lengths. One byte per point follows,
    with its tag and the signs of its deltas, and then the magnitudes of the non-zero deltas: the
    low bytes for x, the low bytes for y, and the high bytes.
    """
    outlines = [_simplify_outline(glyph_set, letter) for letter in glyph_set.outlines]
    step = max(1, round(glyph_set.height * _UNITS_PER_EM)) / _UNITS_PER_EM / _GRID_STEPS
    rounded = np.rint(np.concatenate([outline.points for outline in outlines]) / step)
    points = rounded.astype(np.int64).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    deltas = np.diff(points, axis=0, prepend=0)
    tags = np.concatenate([outline.tags for outline in outlines])
    flags = tags * 9 + (np.sign(deltas) + 1) @ [3, 1]
    x_magnitudes, y_magnitudes = (np.abs(column[column != 0]) for column in deltas.T)
    contour_lengths = np.concatenate([np.diff(outline.ends, prepend=-1) for outline in outlines])
    header = np.r_[
        len(outlines),
        round(step * _GRID_STEPS * _UNITS_PER_EM),
        round(glyph_set.space / step),
        np.diff([0, *map(ord, glyph_set.outlines)]),
        [round(outline.advance / step) for outline in outlines],
        [len(outline.ends) for outline in outlines],
        contour_lengths,
    ].clip(-32768, 32767)
    high_bytes = np.r_[x_magnitudes, y_magnitudes] >> 8
    sections = (
        header.astype("<i2"),
        *(array.astype(np.uint8) for array in (flags, x_magnitudes, y_magnitudes, high_bytes)),
    )
    # The sections have different statistics, so each gets a separate DEFLATE block.
    compressor = zlib.compressobj(9, zlib.DEFLATED, -15, 9, zlib.Z_FILTERED)
    blocks = [
        compressor.compress(section.tobytes()) + compressor.flush(zlib.Z_BLOCK)
        for section in sections
    ]
    return b"".join([_OUTLINE_MARKER, *blocks, compressor.flush()])


def _simplify_outline(glyph_set: GlyphSet, letter: str) -> Outline:
    outline = glyph_set.outlines[letter]
    if len(outline.points) > _MAX_POINT_COUNT and (
        glyph := glyph_set.rasterise_glyph(letter, _TRACING_CAP_HEIGHT)
    ):
        from fontid.typefaces.tracing import trace_outline

        pixels_per_em = _TRACING_CAP_HEIGHT / glyph_set.height
        traced = trace_outline(
            glyph.coverage, glyph.left, -glyph.top, glyph.advance, pixels_per_em, _TRACING_TOLERANCE
        )
        if traced and len(traced.points) < _MAX_TRACED_POINT_RATIO * len(outline.points):
            return traced
    return outline


class _LazyOutlines(Mapping[str, Outline]):
    """Slices each outline from decompressed `data` on access, as a search needs only a few."""

    def __init__(self, data: bytes) -> None:
        letter_count, cap_height, space = np.frombuffer(data, "<i2", 3).tolist()
        letter_table = np.frombuffer(data, "<i2", 3 * letter_count, 6).reshape(3, letter_count)
        code_deltas, advances, contour_counts = letter_table
        offset = 6 + 6 * letter_count
        contour_lengths = np.frombuffer(data, "<i2", int(contour_counts.sum()), offset)
        if min(cap_height, contour_counts.min(), contour_lengths.min()) < 1:
            raise ValueError("the cap height, contour counts and contour lengths must be positive")
        point_data = np.frombuffer(data, np.uint8, offset=offset + contour_lengths.nbytes)
        flags, magnitudes = np.split(point_data, [int(contour_lengths.sum())])
        deltas = np.stack([flags // 3 % 3, flags % 3]).astype(np.int32) - 1
        low_bytes, high_bytes = magnitudes.reshape(2, -1).astype(np.int32)
        deltas[deltas != 0] *= low_bytes + 256 * high_bytes
        points = deltas.cumsum(1).T
        if np.abs(points).max() > _MAX_COORDINATE or len(flags) != contour_lengths.sum():
            raise ValueError("a coordinate is out of range, or the points are truncated")
        step = cap_height / _UNITS_PER_EM / _GRID_STEPS
        self.space = space * step
        self._points: FloatArray = (points * step).astype(np.float32, order="C")
        self._tags, self._advances = flags // 9, (advances * step).tolist()
        self._contour_offsets = [0, *contour_counts.cumsum().tolist()]
        self._point_offsets = np.r_[0, contour_lengths.cumsum()]
        self._indices = {chr(code): i for i, code in enumerate(code_deltas.cumsum().tolist())}

    def __getitem__(self, letter: str) -> Outline:
        i = self._indices[letter]
        offsets = self._point_offsets[self._contour_offsets[i] : self._contour_offsets[i + 1] + 1]
        span = slice(offsets[0], offsets[-1])
        contour_ends = offsets[1:] - offsets[0] - 1
        return Outline(self._points[span], self._tags[span], contour_ends, self._advances[i])

    def __contains__(self, letter: object) -> bool:
        return letter in self._indices

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


def unpack_glyph_set(packed: bytes) -> GlyphSet:
    """Decode `packed`, which holds outlines or bitmaps; raise `FontidError` if it is corrupt."""
    try:
        if packed[:1] != _OUTLINE_MARKER:
            return _trace_bitmaps(zlib.decompressobj().decompress(packed, _MAX_DECOMPRESSED_BYTES))
        data = zlib.decompressobj(-15).decompress(packed[1:], _MAX_DECOMPRESSED_BYTES)
        outlines = _LazyOutlines(data)
    except (zlib.error, ValueError) as error:
        raise FontidError("The index is corrupt: a font's outlines cannot be read.") from error
    return GlyphSet(outlines, outlines.space)


def _trace_bitmaps(data: bytes) -> GlyphSet:
    """Decode the bitmap encoding, which catalogues and libraries inherit from format 1.

    `data` has five int16 values for each Latin letter and the space, then column-major bitmaps with
    six grey values and a cap height of 36 pixels. The em is not stored, so the cap height is
    assumed to be 0.7 em.
    """
    from fontid.typefaces.tracing import trace_outline

    letters, pixels_per_em = get_canonical_letters(LATIN), 36 / 0.7
    table = np.frombuffer(data, "<i2", (len(letters) + 1) * 5).reshape(-1, 5)
    pixels = np.frombuffer(data, np.uint8, offset=table.nbytes) * np.uint8(51)
    outlines, offset = {}, 0
    for letter, (height, width, left, top, advance) in zip(letters, table.tolist(), strict=False):
        coverage = pixels[offset : offset + height * width].reshape(width, height).T
        offset += coverage.size
        if outline := trace_outline(coverage, left, -top, advance / 16, pixels_per_em, 0.2):
            outlines[letter] = outline
    if not outlines:
        raise ValueError("every bitmap is empty")
    return GlyphSet(outlines, int(table[-1, 4]) / 16 / pixels_per_em)
