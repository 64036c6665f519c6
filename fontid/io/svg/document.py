"""Parsing an SVG into an element tree of bounded size that has no external references."""

import base64
import io
import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element, SubElement, TreeBuilder
from xml.parsers import expat

from PIL import UnidentifiedImageError

from fontid.io import raster
from fontid.io.limits import MAX_PIXELS
from fontid.utils.errors import FontidError

MAX_BYTES = 32 * 2**20
MAX_ELEMENTS = 200_000  #: An element counts once for each reference to it.
MAX_DEPTH = 100
NAMESPACE = "http://www.w3.org/2000/svg"
XHTML_NAMESPACE = "http://www.w3.org/1999/xhtml"
TEXT_TAGS = ("text", "foreignObject", "flowRoot")
GRAPHICS_TAGS = ("image", "path", "rect", "circle", "ellipse", "line", "polyline", "polygon")
BLUR_RADIUS = "data-blur-radius"  #: The attribute that records the blur removed from a filter.

_SUPPORTED_NAMESPACES = (
    *("", NAMESPACE, XHTML_NAMESPACE),
    *("http://www.w3.org/1999/xlink", "http://www.w3.org/XML/1998/namespace"),
)
_ENCODING_DECLARATION = re.compile(rb"""<\?xml[^>]{1,100}encoding\s*=\s*["']([\w.-]+)""")
# Browsers decode these labels as the Windows encodings that extend them.
_ENCODING_SUPERSETS = {
    "shift_jis": "cp932",
    "windows-31j": "cp932",
    "gb2312": "gb18030",
    "euc-kr": "cp949",
}
# Filters of only these primitives are cheap, and can make their input invisible.
_COLOUR_PRIMITIVES = ("feFlood", "feColorMatrix", "feComponentTransfer")
_DATA_URI = re.compile(r"\s*data:[\w/+]*;base64,(.*)", re.S)
_URL_REFERENCE = re.compile(r"""url\(\s*['"]?#([^'")\s]{1,200})""")
ELEMENT_LIMIT_MESSAGE = (
    f"The SVG is over the limit of {MAX_ELEMENTS:,} elements or {MAX_DEPTH} levels of nesting."
)


def read_svg(file: BinaryIO) -> Element:
    """Parse and sanitise `file`, and return its root element.

    Names have no namespace. Foreign attributes are dropped, and foreign elements are not rendered.
    """
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise FontidError(f"The SVG is over the limit of {MAX_BYTES >> 20} MB.")
    root = _parse_xml(data)
    pixel_count = 0
    for element in root.iter():
        # Blurs and shadows only obscure text, and can take hours.
        if element.tag == "filter" and any(step.tag not in _COLOUR_PRIMITIVES for step in element):
            last_step = element[-1]
            is_blur = last_step.tag == "feGaussianBlur" and last_step.get("in") != "SourceAlpha"
            element.set(BLUR_RADIUS, last_step.get("stdDeviation", "") if is_blur else "")
            element[:] = []
            SubElement(element, "feOffset")
        href = element.attrib.pop("href", "").strip()
        if element.tag == "image":
            pixel_count += _restore_inline_image(element, href)
        elif href.startswith("#") and element.tag != "feImage":
            element.set("href", href)
    if pixel_count > MAX_PIXELS:
        megapixels = MAX_PIXELS // 10**6
        raise FontidError(f"The SVG's images are over the limit of {megapixels} megapixels.")
    _count_rendered_elements(root, index_elements_by_id(root), {}, 0)
    return root


def index_elements_by_id(root: Element) -> dict[str, Element]:
    """Map each fragment identifier under `root`, such as `#logo`, to its element."""
    return {f"#{element.get('id')}": element for element in root.iter() if element.get("id")}


def _parse_xml(data: bytes) -> Element:
    """Parse with Expat, which fetches nothing. Simple entities are allowed, for Illustrator."""
    data, encoding = _transcode_to_utf8(data)
    builder, parser = TreeBuilder(), expat.ParserCreate(encoding, namespace_separator=" ")
    open_tags: list[str] = []
    element_count, entity_reference_count = 0, data.count(b"&")
    has_linked_style_sheet = False

    def check_entity(_name: str, _is_parameter: bool, value: str | None, *_: str | None) -> None:
        if value is None or "&" in value or len(value) * entity_reference_count > MAX_BYTES:
            raise FontidError(
                f"The SVG has entities that are external, nested or over {MAX_BYTES >> 20} MB "
                "when expanded."
            )

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal element_count
        tag = _get_local_name(name) or "foreign"
        element_count += 1
        if element_count == 1 and tag != "svg":
            raise UnidentifiedImageError
        if element_count > MAX_ELEMENTS or len(open_tags) > MAX_DEPTH:
            raise FontidError(ELEMENT_LIMIT_MESSAGE)
        open_tags.append(tag)
        local_attributes = ((_get_local_name(key), value) for key, value in attributes.items())
        builder.start(tag, {key: value for key, value in local_attributes if key})

    def read_instruction(target: str, _content: str) -> None:
        nonlocal has_linked_style_sheet
        has_linked_style_sheet |= target == "xml-stylesheet"

    parser.ProcessingInstructionHandler = read_instruction
    parser.specified_attributes = True  # A DTD's default attributes could also expand the tree.
    parser.EntityDeclHandler = check_entity
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda _: builder.end(open_tags.pop())
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        if not element_count:
            raise UnidentifiedImageError from error
        raise FontidError(f"The SVG is corrupt at line {error.lineno}.") from error
    root = builder.close()
    if has_linked_style_sheet:
        SubElement(root, "link", rel="stylesheet")
    return root


def _transcode_to_utf8(data: bytes) -> tuple[bytes, str | None]:
    """Return `data` and its encoding, or None to detect it. Expat lacks multi-byte encodings."""
    if not (match := _ENCODING_DECLARATION.match(data)):
        return data, None
    label = match[1].decode().lower()
    encoding = "utf-8" if label.startswith("utf") else _ENCODING_SUPERSETS.get(label, label)
    try:
        return data.decode(encoding, "replace").encode(), "utf-8"
    except (LookupError, UnicodeError) as error:
        raise FontidError(f"The SVG declares the unknown encoding {label!r}.") from error


def _get_local_name(qualified_name: str) -> str:
    """Return `qualified_name` without its namespace, or "" if that is unsupported."""
    namespace, _, local_name = qualified_name.rpartition(" ")
    return local_name if namespace in _SUPPORTED_NAMESPACES else ""


def _restore_inline_image(element: Element, href: str) -> int:
    """Set `href` on `element` if it is a raster data URI. Return its pixel count, or 0."""
    if not (match := _DATA_URI.match(href)):
        return 0
    data = base64.b64decode(match[1] + "==")
    if not (image := raster.open_raster(io.BytesIO(data), ["PNG", "JPEG", "GIF", "WEBP"])):
        return 0
    subtype = "jpeg" if image.format == "MPO" else str(image.format).lower()
    element.set("href", f"data:image/{subtype};base64,{base64.b64encode(data).decode()}")
    return image.width * image.height


def _count_rendered_elements(
    element: Element, elements_by_id: dict[str, Element], counts: dict[Element, int], depth: int
) -> int:
    """Return the size of `element` with its references expanded, memoised in `counts`.

    Nested references multiply. Raises `FontidError` above `MAX_ELEMENTS` or `MAX_DEPTH`.
    """
    if element not in counts:
        counts[element] = 0  # The renderer skips a circular reference.
        if depth <= MAX_DEPTH:
            counts[element] = 1 + sum(
                _count_rendered_elements(dependency, elements_by_id, counts, depth + 1)
                for dependency in _iterate_dependencies(element, elements_by_id)
            )
        if not 0 < counts[element] <= MAX_ELEMENTS:
            raise FontidError(ELEMENT_LIMIT_MESSAGE)
    return counts[element]


def _iterate_dependencies(
    element: Element, elements_by_id: dict[str, Element]
) -> Iterator[Element]:
    """Yield the children of `element`, then the elements that it references."""
    yield from element
    hrefs = [element.get("href", "")]
    for value in element.attrib.values():
        hrefs += [f"#{name}" for name in _URL_REFERENCE.findall(value)]
    yield from (elements_by_id[href] for href in hrefs if href in elements_by_id)
