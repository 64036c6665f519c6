"""Access to PDF documents, pages and characters. PDFium may only be used inside `open_pdf`."""

import ctypes
import re
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from fontid.typefaces.names import is_real_name, strip_subset_prefix
from fontid.utils.errors import FontidError

MAX_CHARACTERS = 200_000  #: Per page.
UNKNOWN = "\ufffd"  #: Replaces a character that has no Unicode mapping.

_HIGH_SURROGATES, _LOW_SURROGATES = range(0xD800, 0xDC00), range(0xDC00, 0xE000)
# The encodings of font names, each with the subset of it that names use. Most byte sequences are
# valid in several encodings, but decode to rare characters in the wrong ones.
_NAME_ENCODINGS = (
    ("utf-8", "utf-8"),
    ("gbk", "gb2312"),
    ("cp932", "shift_jis"),
    ("big5", "big5"),
    ("gbk", "gbk"),
)
_CJK_WORD = re.compile(r"[\u3040-\u9fff\uff01-\uff5e]{2}")
_PDFIUM_LOCK = threading.RLock()  # PDFium is not thread-safe, even across documents.


class Character(NamedTuple):
    """A non-space character of a PDF page."""

    char_index: int  #: The index in the text page.
    text: str
    text_object: pdfium.FPDF_PAGEOBJECT  #: The page object that renders it.
    follows_space: bool


@contextmanager
def open_pdf(source: Path | BinaryIO) -> Iterator[pypdfium2.PdfDocument]:
    """Open the PDF `source` under the PDFium lock. No PDFium object may outlive the block."""
    with _PDFIUM_LOCK:
        try:
            with pypdfium2.PdfDocument(source) as document:
                if document.get_formtype() == pdfium.FORMTYPE_ACRO_FORM:
                    document.init_forms()  # Renders fields saved without an appearance stream.
                yield document
        except pypdfium2.PdfiumError as error:
            raise FontidError("The PDF is corrupt or needs a password.") from error


@contextmanager
def load_flattened_page(
    document: pypdfium2.PdfDocument, page_index: int
) -> Iterator[pypdfium2.PdfPage]:
    """Load the 0-based `page_index` of `document`, flattening form fields and text annotations."""
    with closing(document[page_index]) as page:
        _hide_undrawn_annotations(page)
        if _has_text_annotations(page):
            page.insert_obj(_convert_annotations_to_form(document, page_index, page.get_bbox()))
            for annotation in _iterate_annotations(page):
                pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)
        yield page


def _convert_annotations_to_form(
    document: pypdfium2.PdfDocument, page_index: int, bounds: tuple[float, float, float, float]
) -> pypdfium2.PdfObject:
    """Return a form object of `document` that draws the annotations of the page `page_index`.

    The page itself cannot be flattened: in place it loses the fonts that it inherits, and in a copy
    the document's layer states.
    """
    with pypdfium2.PdfDocument.new() as copy:
        copy.import_pages(document, [page_index])
        with closing(copy[0]) as page:
            for item in list(page.get_objects(max_depth=1)):
                page.remove_obj(item)
                item.close()
            page.gen_content()
            page.set_rotation(0)
            page.set_mediabox(*bounds)
            page.set_cropbox(*bounds)
            pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY)
        with closing(copy.page_as_xobject(0, document)) as xobject:
            form = xobject.as_pageobject()
    form.transform(pypdfium2.PdfMatrix().translate(*bounds[:2]))
    return form


def _iterate_annotations(page: pypdfium2.PdfPage) -> Iterator[pdfium.FPDF_ANNOTATION]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        try:
            yield annotation
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)


def _has_text_annotations(page: pypdfium2.PdfPage) -> bool:
    subtypes = set(map(pdfium.FPDFAnnot_GetSubtype, _iterate_annotations(page)))
    return bool(subtypes & {pdfium.FPDF_ANNOT_WIDGET, pdfium.FPDF_ANNOT_FREETEXT})


def _hide_undrawn_annotations(page: pypdfium2.PdfPage) -> None:
    """Set the Hidden flag of the annotations that a viewer may not draw.

    Flattening ignores NoView. PDFium neither applies nor reports the state of an annotation's
    layer, so any annotation on a layer is hidden.
    """
    for annotation in _iterate_annotations(page):
        is_no_view = pdfium.FPDFAnnot_GetFlags(annotation) & pdfium.FPDF_ANNOT_FLAG_NOVIEW
        if is_no_view or pdfium.FPDFAnnot_HasKey(annotation, b"OC"):
            pdfium.FPDFAnnot_SetFlags(annotation, pdfium.FPDF_ANNOT_FLAG_HIDDEN)


def iterate_characters(text_page: pypdfium2.PdfTextPage) -> Iterator[Character]:
    """Yield the non-space characters of `text_page` in reading order."""
    character_count, follows_space = text_page.count_chars(), False
    if character_count > MAX_CHARACTERS:
        raise FontidError(f"A page of the PDF is over the limit of {MAX_CHARACTERS:,} characters.")
    for index in range(character_count):
        code_point = _get_code_point(text_page, index)
        if (
            code_point in _LOW_SURROGATES
            and index
            and _get_code_point(text_page, index - 1) > 0xFFFF
        ):
            continue
        character = chr(code_point) if code_point < 0x110000 else UNKNOWN
        if pdfium.FPDFText_HasUnicodeMapError(text_page, index) == 1:
            character = UNKNOWN
        elif character.isspace():
            follows_space = True
            continue
        elif not character.isprintable():
            character = "-" if pdfium.FPDFText_IsHyphen(text_page, index) == 1 else UNKNOWN
        if text_object := pdfium.FPDFText_GetTextObject(text_page, index):
            yield Character(index, character, text_object, follows_space)
            follows_space = False


def _get_code_point(text_page: pypdfium2.PdfTextPage, index: int) -> int:
    """Return the code point at `index`, combining a surrogate pair that starts there."""
    code_point: int = pdfium.FPDFText_GetUnicode(text_page, index)
    if code_point in _HIGH_SURROGATES:
        low: int = pdfium.FPDFText_GetUnicode(text_page, index + 1)
        if low in _LOW_SURROGATES:
            return 0x10000 + ((code_point & 0x3FF) << 10) + (low & 0x3FF)
    return code_point


def get_base_font_name(font: pdfium.FPDF_FONT) -> bytes:
    """Return PDFium's name for `font`, which is a standard font's for an alias such as Arial."""
    buffer = ctypes.create_string_buffer(pdfium.FPDFFont_GetBaseFontName(font, None, 0) + 1)
    pdfium.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
    return buffer.value


def get_declared_name(font: pdfium.FPDF_FONT) -> str:
    """Return the name of `font` without the subset prefix, or "" if it is absent or generated."""
    name = strip_subset_prefix(_decode_name(get_base_font_name(font)))
    return name if name.isprintable() and is_real_name(name) else ""


def _decode_name(encoded: bytes) -> str:
    """Decode a font name, whose encoding a PDF does not state; return "" if none fits."""
    for encoding, common_subset in _NAME_ENCODINGS:
        with suppress(UnicodeError):
            name = encoded.decode(encoding)
            name.encode(common_subset)
            # In Latin-1, an accented letter and the next byte can form one double-byte character.
            if encoding == "utf-8" or _CJK_WORD.search(name):
                return name
    return ""


def get_address(handle: "ctypes._Pointer[ctypes.Structure]") -> int:
    """Return the address in `handle`, which identifies a PDFium object during its lifetime."""
    return ctypes.addressof(handle.contents)
