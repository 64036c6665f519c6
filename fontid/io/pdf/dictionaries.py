"""Entries of a page's dictionaries that PDFium does not report.

They are read from a copy of the page, which PDFium writes unencrypted and without object streams.
"""

import io
import re
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property

import pypdfium2
import pypdfium2.raw as pdfium

from fontid.typefaces.pdf_files import get_address, get_base_font_name

MAX_FORM_DEPTH = 64  #: PDFium's limit.

_USER_UNIT = re.compile(rb"/UserUnit (\d+\.?\d*)")
# PDFium gives a Type 1 font with a name such as ArialMT the name of one of these families.
_STANDARD_FAMILIES = (b"Helvetica", b"Times", b"Courier")
_ALIAS_ENTRY = re.compile(rb"(?<=/BaseFont/)(?:Arial|Tahoma|TimesNew|CourierNew|CourierStd)[-,\w]*")


class PageDictionaries:
    """The entries of the 0-based `page_index` of `document`, which is copied on first use."""

    def __init__(self, document: pypdfium2.PdfDocument, page_index: int) -> None:
        self._document, self._page_index = document, page_index

    @cached_property
    def _serialised(self) -> bytes:
        buffer = io.BytesIO()
        with pypdfium2.PdfDocument.new() as copy:
            try:
                copy.import_pages(self._document, [self._page_index])
            except pypdfium2.PdfiumError:  # A damaged page may render without being copyable.
                return b""
            copy.save(buffer)
        return buffer.getvalue()

    def get_user_unit(self) -> float:
        """Return the number of points in one unit of the page."""
        return float(match[1]) if (match := _USER_UNIT.search(self._serialised)) else 1

    def find_original_names(self, page: pypdfium2.PdfPage) -> dict[int, str]:
        """Return the `/BaseFont` of each font of `page` that PDFium renamed, by font address."""
        fonts = _list_fonts(page)
        distinct_fonts = {get_address(font): font for font in fonts}.values()
        if not any(get_base_font_name(f).startswith(_STANDARD_FAMILIES) for f in distinct_fonts):
            return {}
        # A name with another first byte is no alias, and leaves the offsets of the objects valid.
        masked, alias_count = _ALIAS_ENTRY.subn(lambda match: b"_" + match[0][1:], self._serialised)
        if not alias_count:
            return {}
        names = {b"_" + name[1:]: name.decode() for name in _ALIAS_ENTRY.findall(self._serialised)}
        with pypdfium2.PdfDocument(masked) as copy, closing(copy[0]) as copied_page:
            masked_names = list(map(get_base_font_name, _list_fonts(copied_page)))
        # The text objects of annotations come last in `page`, and are not in the copy.
        return {
            get_address(font): names[masked_name]
            for font, masked_name in zip(fonts, masked_names, strict=False)
            if masked_name in names
        }


def _list_fonts(page: pypdfium2.PdfPage) -> Sequence[pdfium.FPDF_FONT]:
    """Return the font of each text object of `page`, in drawing order."""
    text_objects = page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT], max_depth=MAX_FORM_DEPTH)
    return [pdfium.FPDFTextObj_GetFont(item.raw) for item in text_objects]
