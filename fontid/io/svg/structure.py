"""Simplifying an SVG's tree: conditional processing, and `use` references to text."""

import copy
from xml.etree.ElementTree import Element

from fontid.io.svg.document import (
    ELEMENT_LIMIT_MESSAGE,
    GRAPHICS_TAGS,
    MAX_ELEMENTS,
    TEXT_TAGS,
    XHTML_NAMESPACE,
    index_elements_by_id,
)
from fontid.io.svg.styles import parse_length, parse_view_box
from fontid.utils.errors import FontidError

_LANGUAGE = "en"
_SWITCH_CHILD_TAGS = (*TEXT_TAGS, *GRAPHICS_TAGS, "svg", "g", "a", "switch", "use")


def resolve_conditions(root: Element) -> None:
    """Hide the elements whose conditions are false, and all but one child of each `switch`."""
    for element in root.iter():
        if not _evaluate_conditions(element):
            element.set("display", "none")
        for name in ("requiredFeatures", "requiredExtensions", "systemLanguage"):
            element.attrib.pop(name, None)
        if element.tag == "switch":
            element.tag = "g"
            children = [child for child in element if child.tag in _SWITCH_CHILD_TAGS]
            selected = next(filter(_evaluate_conditions, children), None)
            for child in children:
                if child is not selected:
                    child.set("display", "none")


def _evaluate_conditions(element: Element) -> bool:
    """Test the conditional attributes of `element`. Browsers ignore `requiredFeatures`."""
    languages = element.get("systemLanguage", _LANGUAGE).lower().split(",")
    return element.get("requiredExtensions", XHTML_NAMESPACE).strip() == XHTML_NAMESPACE and any(
        language.strip().partition("-")[0] == _LANGUAGE for language in languages
    )


def expand_text_references(root: Element) -> None:
    """Replace each `use` that draws text with a copy, since each has its own visibility."""
    if not any(element.tag in TEXT_TAGS for element in root.iter()):
        return
    targets = {
        href: element
        for href, element in index_elements_by_id(root).items()
        if any(descendant.tag in (*TEXT_TAGS, "use") for descendant in element.iter())
    }
    copied_count = 0

    def expand_element(element: Element, ancestor_hrefs: frozenset[str]) -> None:
        nonlocal copied_count
        ancestor_hrefs |= {f"#{element.get('id')}"}
        if element.tag == "use" and (href := element.get("href", "")) in targets:
            element.tag, element[:] = "g", []
            if href not in ancestor_hrefs:
                copied_count += sum(1 for _ in targets[href].iter())
                if copied_count > MAX_ELEMENTS:
                    raise FontidError(ELEMENT_LIMIT_MESSAGE)
                _insert_copy(element, targets[href], root)
                ancestor_hrefs |= {href}
        for child in element:
            expand_element(child, ancestor_hrefs)

    expand_element(root, frozenset())


def _insert_copy(use: Element, target: Element, root: Element) -> None:
    instance = copy.deepcopy(target)
    for descendant in instance.iter():
        descendant.attrib.pop("id", None)
    if instance.tag in ("symbol", "svg"):
        instance.tag = "svg"
        instance.attrib |= {
            key: use.attrib[key] for key in ("width", "height") if key in use.attrib
        }
    width, height = parse_view_box(root)[2:] or map(
        parse_length, map(root.get, ("width", "height"))
    )
    x, y = parse_length(use.get("x"), width), parse_length(use.get("y"), height)
    use.set("transform", f"{use.get('transform', '')} translate({x} {y})")
    use.append(instance)
