"""PDFs for the tests, written object by object with subsets of the bundled open fonts.

    pdf(Page(Text("Night Market", Typeface(CABIN, "Harbour-Bold"))))

Lengths are in points, with y upwards. A default-sized page is rendered at 4 pixels per point.
"""

import io
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont
from helpers import CABIN

HIDDEN_LAYER = "4 0 R"


@dataclass(frozen=True)
class Typeface:
    """A font resource: the font `file` to embed, and the `name` that the PDF declares."""

    file: Path | None = CABIN  #: None for a font that is named but not embedded.
    name: str = "Cabin-Regular"
    spare: str = ""  #: Extra characters to embed, which no text uses.
    has_table: bool = True  #: Whether the subset keeps its `cmap` table.
    subtype: str = "TrueType"  #: Of a font that is not embedded.
    glyph_text: str = ""  #: The characters to render, if they differ from the text's.
    is_vertical: bool = False
    all_caps: bool = False  #: Render capitals, but map them to the text's characters.


@dataclass(frozen=True)
class Text:
    """A text object, whose baseline starts at `position`."""

    text: str
    typeface: Typeface = Typeface()
    size: float = 30
    position: tuple[float, float] = (20, 100)
    before: str = ""  #: Operators, such as `1 0 0 rg` for red or `3 Tr` for invisible.


class Form:
    """A form XObject that contains `content`, transformed by `matrix`."""

    def __init__(self, *content, matrix=(1, 0, 0, 1, 0, 0)):
        self.content, self.matrix = content, matrix


@dataclass(frozen=True)
class Scan:
    """A Pillow `image`, scaled to fill `rectangle`: x, y, width and height."""

    image: object
    rectangle: tuple[float, float, float, float] = (0, 0, 400, 200)


class Page:
    """A page of `content`: `Text`, `Form`, `Scan` or strings of operators.

    `entries` are added to the page dictionary. `field` is the value of a text field in Georgia,
    which has no appearance stream.
    """

    def __init__(self, *content, entries="", field="", field_entries="/F 4"):
        self.content, self.entries, self.field = content, entries, field
        self.field_entries = field_entries


def pdf(*pages, size=(400, 200), resource_entries="", font_entries=""):
    """Return the bytes of a PDF of `pages`, which inherit `size` and their resources.

    The layer `HIDDEN_LAYER`, whose property name is `/Hidden`, is off.
    """
    writer = _Writer()
    catalog, page_tree, resources = (writer.add_object("") for _ in range(3))
    writer.add_object("<</Type/OCG/Name(Hidden)>>")
    page_references, fields = [], []
    for page in pages:
        content = writer.add_stream("", writer.encode_content(page.content, resources))
        entries = f"/Type/Page/Parent {page_tree}/Contents {content}{page.entries}"
        if page.field:
            fields.append(
                writer.add_object(
                    f"<</Type/Annot/Subtype/Widget/FT/Tx/T(n{len(fields)})/V({page.field})"
                    f"/Rect[20 20 380 60]/DA(/Field 24 Tf 0 g){page.field_entries}>>"
                )
            )
            entries += f"/Annots[{fields[-1]}]"
        page_references.append(writer.add_object(f"<<{entries}>>"))
    georgia = writer.add_font(Typeface(None, "Georgia"), "")[0]
    form = f"/AcroForm<</Fields[{' '.join(fields)}]/DR<</Font<</Field {georgia}>>>>>>"
    layers = f"/OCProperties<</OCGs[{HIDDEN_LAYER}]/D<</OFF[{HIDDEN_LAYER}]>>>>"
    writer.replace_object(
        catalog, f"<</Type/Catalog/Pages {page_tree}{layers}{form if fields else ''}>>"
    )
    writer.replace_object(
        page_tree,
        f"<</Type/Pages/Kids[{' '.join(page_references)}]/Count {len(page_references)}"
        f"/MediaBox[0 0 {size[0]} {size[1]}]/Resources {resources}>>",
    )
    writer.replace_object(
        resources,
        f"<</Font<<{writer.fonts}{font_entries}>>/XObject<<{writer.xobjects}>>"
        f"/Properties<</Hidden {HIDDEN_LAYER}>>{resource_entries}>>",
    )
    return writer.serialise()


@cache
def _subset_font(file, characters, has_table):
    font = TTFont(file, recalcTimestamp=False)
    options = subset.Options(layout_features=[], notdef_outline=True, hinting=False)
    options.drop_tables += ["FFTM", "GSUB", "GPOS", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=characters)
    subsetter.subset(font)
    cmap, em = font.getBestCmap(), font["head"].unitsPerEm
    glyph_ids = {c: font.getGlyphID(cmap.get(ord(c), ".notdef")) for c in characters}
    widths = [font["hmtx"][name][0] * 1000 / em for name in font.getGlyphOrder()]
    if not has_table:
        font["cmap"].tables = []
    data = io.BytesIO()
    font.save(data)
    return data.getvalue(), glyph_ids, widths


class _Writer:
    """Collects indirect objects. Each `add_` method returns a reference, such as `3 0 R`."""

    def __init__(self):
        self.objects, self.fonts, self.xobjects = [], "", ""

    def add_object(self, body):
        self.objects.append(body)
        return f"{len(self.objects)} 0 R"

    def replace_object(self, reference, body):
        self.objects[int(reference.split()[0]) - 1] = body

    def add_stream(self, entries, data):
        compressed = zlib.compress(data if isinstance(data, bytes) else data.encode(), 1)
        dictionary = f"<<{entries}/Filter/FlateDecode/Length {len(compressed)}>>"
        return self.add_object(f"{dictionary}stream\n{compressed.decode('latin-1')}\nendstream")

    def encode_content(self, content, resources):
        return "\n".join(f"q {self._encode_item(item, resources)} Q" for item in content)

    def _encode_item(self, item, resources):
        if isinstance(item, str):
            return item
        if isinstance(item, Text):
            font, codes = self.add_font(item.typeface, item.text)
            name = f"/F{font.split()[0]}"
            self.fonts += f"{name} {font}"
            x, y = item.position
            return f"{item.before} BT {name} {item.size} Tf {x} {y} Td <{codes}> Tj ET"
        if isinstance(item, Scan):
            (width, height), (x, y, placed_width, placed_height) = item.image.size, item.rectangle
            xobject = self.add_stream(
                f"/Subtype/Image/Width {width}/Height {height}"
                "/ColorSpace/DeviceRGB/BitsPerComponent 8",
                item.image.convert("RGB").tobytes(),
            )
            matrix = placed_width, 0, 0, placed_height, x, y
        else:
            entries = f"/Subtype/Form/BBox[-999 -999 999 999]/Resources {resources}"
            xobject, matrix = (
                self.add_stream(entries, self.encode_content(item.content, resources)),
                item.matrix,
            )
        name = f"/X{xobject.split()[0]}"
        self.xobjects += f"{name} {xobject}"
        return f"{' '.join(f'{number:f}' for number in matrix)} cm {name} Do"

    def add_font(self, typeface, text):
        """Add a font with only the glyphs of `text`. Also return the hex codes of `text`."""
        name = typeface.name.replace(" ", "#20")
        if not typeface.file:
            entries = f"/Subtype/{typeface.subtype}/BaseFont/{name}/Encoding/WinAnsiEncoding"
            body = f"<</Type/Font{entries}>>"
            return self.add_object(body), text.encode("cp1252").hex()
        rendered_text = typeface.glyph_text or (text.upper() if typeface.all_caps else text)
        data, glyph_ids, widths = _subset_font(
            typeface.file, rendered_text + typeface.spare, typeface.has_table
        )
        is_cff = data.startswith(b"OTTO")
        program = self.add_stream("/Subtype/OpenType" * is_cff, data)
        characters_by_glyph = {
            glyph_ids[rendered]: character
            for rendered, character in zip(rendered_text, text, strict=True)
        }
        pairs = "".join(
            f"<{glyph:04x}><{c.encode('utf-16-be').hex()}>\n"
            for glyph, c in characters_by_glyph.items()
        )
        to_unicode = self.add_stream(
            "",
            "1 begincodespacerange <0000> <ffff> endcodespacerange\n"
            f"{len(characters_by_glyph)} beginbfchar\n{pairs}endbfchar",
        )
        descendant = (
            f"<</Type/Font/Subtype/CIDFontType{0 if is_cff else 2}/BaseFont/ABCDEF+{name}"
            "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
            f"/CIDToGIDMap/Identity/W[0[{' '.join(f'{width:.0f}' for width in widths)}]]"
            f"/FontDescriptor<</Type/FontDescriptor/Flags 4/FontFile{2 + is_cff} {program}>>>>"
        )
        body = (
            f"<</Type/Font/Subtype/Type0/BaseFont/ABCDEF+{name}"
            f"/Encoding/Identity-{'V' if typeface.is_vertical else 'H'}"
            f"/DescendantFonts[{descendant}]/ToUnicode {to_unicode}>>"
        )
        return self.add_object(body), "".join(
            f"{glyph_ids[rendered]:04x}" for rendered in rendered_text
        )

    def serialise(self):
        text, xref, count = "%PDF-1.7\n", "", len(self.objects) + 1
        for number, body in enumerate(self.objects, 1):
            xref += f"{len(text):010} 00000 n \n"
            text += f"{number} 0 obj\n{body}\nendobj\n"
        return (
            f"{text}xref\n0 {count}\n0000000000 65535 f \n{xref}"
            f"trailer<</Size {count}/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF"
        ).encode("latin-1")
