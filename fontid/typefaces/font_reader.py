"""Reading the faces of a font file, with normalised family and style names."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import uharfbuzz as hb

from fontid.typefaces.face import Face, format_axes, normalise_name
from fontid.typefaces.font import Font, load_font_data
from fontid.typefaces.letters import ALPHABETS, LATIN, SCRIPTS
from fontid.typefaces.licences import parse_licence_description
from fontid.utils.errors import FontidError

MAX_FACES_IN_FILE = 2000

# Longest first, so that "ExtraLight" does not match "Light".
_WEIGHT_PATTERNS = {
    r"(?:extra|ultra)[ -]?light": 200,
    r"(?:extra|ultra)[ -]?bold": 800,
    r"(?:semi|demi)[ -]?bold|demi\b": 600,
    r"(?:semi|demi)[ -]?light": 350,
    r"thin|hairline": 100,
    r"light": 300,
    r"medium": 500,
    r"bold": 700,
    r"(?:extra[ -]?)?black|heavy": 900,
}
_ANY_WEIGHT_PATTERN = "|".join(_WEIGHT_PATTERNS)
_WEIGHT_SUFFIX_PATTERN = re.compile(rf" ({_ANY_WEIGHT_PATTERN})$", re.I)
_SLANT_PATTERN = "italic|oblique|slanted|kursiv"
_REGULAR_PATTERN = r"\b(?:regular|book|roman|normal|plain)\b"
_MAX_LICENCE_LENGTH = 20_000  # In characters; a description may quote the whole licence.
# IDs in the OpenType `name` table.
_COPYRIGHT, _FAMILY, _STYLE, _VENDOR_URL, _LICENCE = 0, 1, 2, 11, 13
_FULL_NAME, _POSTSCRIPT_NAME, _TYPOGRAPHIC_FAMILY, _TYPOGRAPHIC_STYLE = 4, 6, 16, 17
_MAX_DEFAULT_INSTANCE_WEIGHT = 500
_SYMBOLIC_CLASS = 12  # OS/2 sFamilyClass, the high byte at offset 30.
# Under half of an alphabet, as a font may have only one case. Fewer letters are symbols, like π.
_MIN_LATIN_LETTERS, _MIN_NON_LATIN_LETTERS = 20, 24
_PROBE_LETTERS, _PROBE_PIXELS_PER_EM = "aeosAGRS", 32
_MIN_BARCODE_ROWS = 5
_BARCODE_COVERAGE_TOLERANCE = 8  # Out of 255.


def read_faces(path: Path) -> list[Face]:
    """Return the faces in `path`: all collection members and all named instances.

    Raises `FontidError` with a clause that follows "skipped because".
    """
    data = load_font_data(path)
    faces: list[Face] = []
    last_error = FontidError("it contains no font")
    first_font = Font(Face("", path=str(path)), data)
    for font_index in range(first_font.tables.count):
        font = Font(replace(first_font.face, number=font_index), data) if font_index else first_font
        try:
            _require_letters(font)
        except FontidError as error:  # Other members of the collection may be usable.
            last_error = error
            continue
        instances = font.tables.named_instances
        if len(faces) + len(instances) > MAX_FACES_IN_FILE:
            raise FontidError(f"it is over the limit of {MAX_FACES_IN_FILE} faces in a file")
        for instance_index, instance in enumerate(instances):
            font.shaper.var_named_instance = instance_index
            style = _read_name(font, instance.subfamily_name_id)
            tags = (axis.tag for axis in font.tables.axis_infos)
            axes = format_axes(dict(zip(tags, instance.design_coords, strict=True)))
            faces.append(replace(_build_face(font, style), instance=instance_index + 1, axes=axes))
        if not instances:
            style = _read_name(font, _TYPOGRAPHIC_STYLE, _STYLE)
            if not _read_name(font, _TYPOGRAPHIC_FAMILY, _FAMILY) and style in ("", "Regular"):
                style = _parse_fallback_name(font).style
            faces.append(_build_face(font, style))
    if not faces:
        raise last_error
    return faces


def read_copyright(font: Font) -> str:
    """Return the copyright notice of `font`, or "" if it has none."""
    return _read_name(font, _COPYRIGHT, max_length=2000)


def _read_name(font: Font, *name_ids: int, max_length: int = 200) -> str:
    """Return the first legible `name` table entry among `name_ids`, preferring English.

    Web font services blank names with placeholders such as ".", which count as missing.
    """
    for name_id in name_ids:
        languages = [
            entry.language for entry in font.tables.list_names() if entry.name_id == name_id
        ]
        for language in sorted(filter(None, languages), key=lambda tag: not tag.startswith("en")):
            text = font.tables.get_name(name_id, language) or ""
            if "\N{REPLACEMENT CHARACTER}" in text:
                text = _decode_legacy_name(font, name_id) or text
            if normalise_name(text):
                return " ".join(text.split())[:max_length]
    return ""


def _decode_legacy_name(font: Font, name_id: int) -> str:
    """Decode the entry `name_id` with fontTools, as HarfBuzz reads Macintosh names as ASCII."""
    from fontTools.ttLib import newTable

    logging.getLogger("fontTools").setLevel(logging.CRITICAL)
    table = newTable("name")
    try:
        table.decompile(font.tables.reference_table("name").data, None)
        return str(table.getDebugName(name_id) or "")
    except Exception:  # The parsers of fontTools raise arbitrary exception types.
        return ""


def _parse_fallback_name(font: Font) -> Face:
    """Return the family and style that the PostScript name, the full name or the file name has."""
    from fontid.typefaces.names import parse_face_name

    face = parse_face_name(
        _read_name(font, _POSTSCRIPT_NAME, _FULL_NAME) or Path(font.face.path).stem
    )
    return face if normalise_name(face.family) else replace(face, family="Unnamed")


def _parse_weight(text: str) -> int | None:
    weights = (
        weight for pattern, weight in _WEIGHT_PATTERNS.items() if re.search(pattern, text, re.I)
    )
    return next(weights, None)


def _resolve_family_and_weight(font: Font, style: str) -> tuple[str, int]:
    family = _read_name(font, _TYPOGRAPHIC_FAMILY, _FAMILY) or _parse_fallback_name(font).family
    weight_class = round(font.shaper.get_style_value(hb.StyleTag.WEIGHT))
    # Names take precedence over the weight class, which some foundries use as a serial number.
    weight = _parse_weight(style)
    # The family name may end in the weight of this face ("Lato Light", "Italic"), or in that of
    # the variable font it was instantiated from ("Montserrat Thin", "Bold"). But "Archivo Black"
    # and "Shadows Into Light", with style Regular and weight class 400, are families.
    suffix = _WEIGHT_SUFFIX_PATTERN.search(family)
    if suffix and not _read_name(font, _TYPOGRAPHIC_FAMILY):
        suffix_weight = _parse_weight(suffix[1]) or 400
        if weight or weight_class != 400 or suffix_weight < 300:
            family = family[: suffix.start()]
            weight = weight or (400 if weight_class == 400 else suffix_weight)
    # A static instance may also have the default instance's weight in its typographic family, or
    # before its own weight: "Manrope ExtraLight Light".
    suffix = _WEIGHT_SUFFIX_PATTERN.search(family)
    if weight and suffix and (_parse_weight(suffix[1]) or 400) <= _MAX_DEFAULT_INSTANCE_WEIGHT:
        family = family[: suffix.start()]
    return family, weight or (weight_class if 100 <= weight_class <= 1000 else 400)


def _build_face(font: Font, style: str) -> Face:
    """Return the metadata of the current instance of `font`, whose style name is `style`."""
    family, weight = _resolve_family_and_weight(font, style)
    url = _read_name(font, _VENDOR_URL)
    non_variant_pattern = f"{_ANY_WEIGHT_PATTERN}|{_SLANT_PATTERN}|{_REGULAR_PATTERN}"
    return replace(
        font.face,
        family=family,
        weight=weight,
        italic=bool(
            re.search(_SLANT_PATTERN, style, re.I)
            or font.shaper.get_style_value(hb.StyleTag.ITALIC)
        ),
        variant=" ".join(re.sub(non_variant_pattern, " ", style, flags=re.I).split()),
        scripts=" ".join(script for script in SCRIPTS if _has_script(font, script)),
        licence=parse_licence_description(
            _read_name(font, _LICENCE, max_length=_MAX_LICENCE_LENGTH)
        ),
        url=url if url.startswith(("http://", "https://")) else "",
    )


def _has_script(font: Font, script: str) -> bool:
    min_letter_count = _MIN_LATIN_LETTERS if script == LATIN else _MIN_NON_LATIN_LETTERS
    return sum(map(font.has_character, ALPHABETS[script])) >= min_letter_count


def _require_letters(font: Font) -> None:
    """Raise `FontidError` if `font` maps the code points of letters to symbols or barcodes."""
    glyph_ids = [
        glyph_id
        for letter in _PROBE_LETTERS
        if (glyph_id := font.shaper.get_nominal_glyph(ord(letter)))
    ]
    if not glyph_ids:
        return
    glyph_names = [font.shaper.get_glyph_name(glyph_id) or "" for glyph_id in glyph_ids]
    has_dingbat_names = all(re.fullmatch(r"a\d+", name) for name in glyph_names)
    family_class = font.tables.reference_table("OS/2").data[30:31]
    if family_class == bytes([_SYMBOLIC_CLASS]) or has_dingbat_names:
        raise FontidError("it has symbols instead of letters")
    bitmaps = [
        coverage
        for glyph_id in glyph_ids
        if (coverage := font.rasterise(glyph_id, _PROBE_PIXELS_PER_EM)[0]).size
    ]
    if bitmaps and all(map(_is_barcode, bitmaps)):
        raise FontidError("it has bars instead of letters")


def _is_barcode(coverage: np.ndarray) -> bool:
    """Return whether the rows of the upper half are equal. The lower half may show a letter."""
    upper_half = coverage[1 : len(coverage) // 2]
    return len(upper_half) >= _MIN_BARCODE_ROWS and bool(
        (np.ptp(upper_half, axis=0) < _BARCODE_COVERAGE_TOLERANCE).all()
    )
