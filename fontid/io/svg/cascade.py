"""Resolving an SVG's CSS into attributes, so that the text layout and the renderer agree."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2

from fontid.io.svg.colours import COLOUR_PROPERTIES, normalise_paint
from fontid.io.svg.styles import (
    FONT_SIZE_KEYWORDS,
    MAX_VALUE_LENGTH,
    STRETCH_KEYWORDS,
    WINDOW_SIZE,
    parse_length,
)

#: An inherited pseudo-property: why a browser may apply another font to an element.
DOUBT = "font-doubt"

# Other properties are dropped, so that CSS cannot set an attribute such as `href`.
_SUPPORTED_PROPERTY = re.compile(
    r"""--.+ | (?:font|fill|stroke|stop|flood|clip|mask|marker|text|transform|background|margin
                 |padding)(?:-[a-z]+)*
      | color | opacity | display | visibility | overflow | filter | isolation | mix-blend-mode
      | paint-order | (?:shape|image)-rendering | (?:letter|word)-spacing | white-space | direction
      | writing-mode | dominant-baseline | (?:max-)?(?:width|height) | left | top | r[xy]?""",
    re.X,
)
_STYLE_ONLY_PROPERTIES = ("isolation", "mix-blend-mode")  # The renderer ignores these attributes.
_CONTROL_CHARACTER = re.compile("[\0-\x1f\ud800-\udfff\ufffe\uffff]")
_FONT_LONGHANDS = ("font-style", "font-weight", "font-stretch", "font-size", "font-family")
_FONT_SHORTHAND = re.compile(
    rf"((?:\S+\s+){{0,4}}?)([\d.]+(?:px|p[tc]|r?em|ex|%|[cm]m|in)|0|{'|'.join(FONT_SIZE_KEYWORDS)})"
    r"(?:\s*/\s*\S+)?\s+(.+)",
    re.I,
)
_PENDING_SHORTHAND = "font:"  # The prefix of a longhand whose shorthand contains `var()`.
_CSS_WIDE_KEYWORDS = ("inherit", "initial", "unset", "revert")
_DYNAMIC_FUNCTION = re.compile(r"var\(|light-dark\(", re.I)
_MAX_SUBSTITUTION_DEPTH = 32
_FONT_SERVICE = re.compile(r"//(fonts\.(googleapis\.com|bunny\.net)|use\.typekit\.net)/")
_MEDIA_TERMS = {
    **dict.fromkeys(("", "all", "screen", "(prefers-color-scheme:light)"), True),
    **dict.fromkeys(("print", "speech", "(prefers-color-scheme:dark)"), False),
}
_UNLAYERED = 10**9  # The layer index of a rule outside any `@layer`.
_IMPORT_DOUBT = "The SVG links to a style sheet, which is not read and may set another font."
_CONDITION_DOUBT = "The SVG's font depends on a CSS condition, such as the window's size."
_NESTING_DOUBT = "The SVG has nested CSS rules, which are not resolved and may set another font."

_Declarations = tuple[tuple[str, str, bool], ...]  # The name, the value and `!important`.


class StyleSheet:
    """The rules of every `style` element under `root`."""

    def __init__(self, root: Element) -> None:
        self.font_faces: list[dict[str, list[Any]]] = []  #: Tokens, by descriptor name.
        self._matcher = cssselect2.Matcher()
        self._has_rules = False
        self._layer_indices: dict[str, int] = {}
        self._root = root
        if any("stylesheet" in link.get("rel", "") for link in root.iter("link")):
            root.set(DOUBT, _IMPORT_DOUBT)
        for element in root.iter("style"):
            if element.get("type", "").lower() in ("", "text/css"):
                is_applied, is_certain = _evaluate_media(element.get("media", ""))
                self._add_rules(element.text or "", is_applied, is_certain, _UNLAYERED)
            element.text = None

    def _add_rules(self, source: Any, is_applied: bool, is_certain: bool, layer: int) -> None:
        """Add the rules in `source`, given the result of the conditions that enclose them."""
        if is_certain and not is_applied:
            return
        for rule in tinycss2.parse_stylesheet(source, True, True):
            if rule.type == "qualified-rule":
                self._add_style_rule(rule, is_applied, is_certain, layer)
            if rule.type != "at-rule":
                continue
            prelude, content = tinycss2.serialize(rule.prelude).strip(), rule.content or []
            match rule.lower_at_keyword:
                case "media":
                    is_true, is_known = _evaluate_media(prelude)
                    self._add_rules(content, is_applied and is_true, is_certain and is_known, layer)
                case "supports" | "container" | "scope":
                    is_true = rule.lower_at_keyword == "supports" and not prelude.startswith("not")
                    self._add_rules(content, is_applied and is_true, False, layer)
                case "layer":
                    indices = self._layer_indices
                    for name in prelude.split(","):
                        index = indices.setdefault(name.strip() or str(len(indices)), len(indices))
                    self._add_rules(content, is_applied, is_certain, index)
                case "font-face" if is_applied:
                    nodes = tinycss2.parse_blocks_contents(content, True, True)
                    self.font_faces.append(
                        {
                            node.lower_name: node.value
                            for node in nodes
                            if node.type == "declaration"
                        }
                    )
                case "import" if not _FONT_SERVICE.search(prelude):
                    self._root.set(DOUBT, _IMPORT_DOUBT)

    def _add_style_rule(self, rule: Any, is_applied: bool, is_certain: bool, layer: int) -> None:
        try:
            selectors = cssselect2.compile_selector_list(rule.prelude)
        except cssselect2.SelectorError:
            return
        declarations = _parse_declarations(tinycss2.serialize(rule.content))
        sets_font = any(
            name.startswith("--") or name in _FONT_LONGHANDS for name, *_ in declarations
        )
        declarations = declarations if is_applied else ()
        if sets_font and not is_certain:
            declarations += ((DOUBT, _CONDITION_DOUBT, False),)
        if any(token.type == "{} block" for token in rule.content):
            declarations += ((DOUBT, _NESTING_DOUBT, False),)
        for selector in selectors:
            if not selector.pseudo_element:
                self._matcher.add_selector(selector, (layer, declarations))
                self._has_rules = True

    def apply_cascade(self) -> None:
        """Replace each element's `style` with an attribute for each property's winning value."""
        matched: dict[Element, list[tuple[int, _Declarations]]] = {}
        if self._has_rules:
            for wrapper in cssselect2.ElementWrapper.from_xml_root(self._root).iter_subtree():
                matched[wrapper.etree_element] = [rule[-1] for rule in self._matcher.match(wrapper)]
        for element in self._root.iter():
            inline = _parse_declarations(element.attrib.pop("style", ""))
            blocks = [*matched.get(element, []), (_UNLAYERED + 1, inline)]
            prioritised = [
                (_compute_priority(layer, is_important), name, value)
                for layer, declarations in blocks
                for name, value, is_important in declarations
            ]
            for _, name, value in sorted(prioritised, key=lambda item: item[0]):
                is_size = name in ("width", "height") and element.tag == "svg"
                if not is_size or parse_length(value) > 0:  # Relative sizes depend on the window.
                    element.set(name, value)


def _compute_priority(layer: int, is_important: bool) -> tuple[bool, int]:
    """`!important` reverses the order of layers, but the `style` attribute still wins."""
    return is_important, -layer if is_important and layer <= _UNLAYERED else layer


def _evaluate_media(query_list: str) -> tuple[bool, bool]:
    """Return whether `query_list` matches a light screen, and whether it does for any window."""
    matches, is_certain = False, True
    for query in query_list[:MAX_VALUE_LENGTH].lower().split(","):
        is_negated = query.strip().startswith("not")
        results = []
        for term in re.split(r"\band\b", re.sub(r"^\s*(not|only)\b", "", query)):
            term = "".join(term.split())
            is_certain &= term in _MEDIA_TERMS
            if bound := re.fullmatch(r"\((min-|max-)?(width|height)(:|[<>]=?)(.+)\)", term):
                excess = WINDOW_SIZE[bound[2] == "height"] - parse_length(bound[4])
                results.append(excess >= 0 if bound[1] == "min-" or ">" in term else excess <= 0)
            else:
                results.append(_MEDIA_TERMS.get(term, False))
        matches |= all(results) != is_negated
    return matches, is_certain


@lru_cache(maxsize=256)
def _parse_declarations(text: str) -> _Declarations:
    return tuple(
        (name, value, node.important)
        for node in tinycss2.parse_blocks_contents(text, True, True)
        if node.type == "declaration"
        for name, value in _expand_declaration(node)
    )


def _expand_declaration(node: Any) -> Iterator[tuple[str, str]]:
    """Yield the longhands of the declaration `node`; nothing if it is invalid or unsupported."""
    name = node.name if node.name.startswith("--") else node.lower_name
    value = tinycss2.serialize(token for token in node.value if token.type != "comment")
    value = _CONTROL_CHARACTER.sub(" ", value).strip()[:MAX_VALUE_LENGTH]
    name = {"background": "background-color", "font-width": "font-stretch"}.get(name, name)
    is_deferred = _DYNAMIC_FUNCTION.search(value) or value.lower() in _CSS_WIDE_KEYWORDS
    if not (value and _SUPPORTED_PROPERTY.fullmatch(name)):
        return
    if name == "font" and is_deferred:
        yield from ((longhand, _PENDING_SHORTHAND + value) for longhand in _FONT_LONGHANDS)
    elif name == "font":
        yield from _expand_font_shorthand(value).items()
    elif name == "marker":
        yield from ((f"marker-{position}", value) for position in ("start", "mid", "end"))
    elif is_deferred or name not in COLOUR_PROPERTIES or normalise_paint(value):
        yield name, value


def _expand_font_shorthand(value: str) -> dict[str, str]:
    """Return the longhands of the `font` property `value`, or {} if it is invalid."""
    if value.lower() in _CSS_WIDE_KEYWORDS:
        return dict.fromkeys(_FONT_LONGHANDS, value)
    if not (match := _FONT_SHORTHAND.fullmatch(value.strip())):
        return {}
    longhands = dict.fromkeys(_FONT_LONGHANDS, "normal")
    for word in match[1].lower().split():
        if word in ("italic", "oblique"):
            longhands["font-style"] = word
        elif word in ("bold", "bolder", "lighter") or word.isdecimal():
            longhands["font-weight"] = word
        elif word in STRETCH_KEYWORDS and word != "normal":
            longhands["font-stretch"] = word
    return longhands | {"font-size": match[2], "font-family": match[3]}


def compute_values(element: Element, inherited_variables: Mapping[str, str]) -> None:
    """Substitute `var()` in the attributes under `element`, and convert colours to sRGB."""
    attributes = element.attrib
    declared = {name: attributes.pop(name) for name in list(attributes) if name.startswith("--")}
    variables = _resolve_variables(declared, inherited_variables)
    for name, value in list(attributes.items()):
        if not _SUPPORTED_PROPERTY.fullmatch(name):
            continue
        is_pending = value.startswith(_PENDING_SHORTHAND)
        value = _substitute_functions(value.removeprefix(_PENDING_SHORTHAND), variables).strip()
        if is_pending:
            value = _expand_font_shorthand(value).get(name, "")
        if name in COLOUR_PROPERTIES and value.lower() != "initial":
            value = normalise_paint(value)
        if name in ("display", "visibility", "overflow"):
            value = value.lower()
        if value.lower() in ("", "inherit", "unset", "revert"):
            del attributes[name]
        else:
            attributes[name] = value
    if style := [f"{key}:{attributes[key]}" for key in _STYLE_ONLY_PROPERTIES if key in attributes]:
        attributes["style"] = ";".join(style)
    for child in element:
        compute_values(child, variables)


def _resolve_variables(declared: dict[str, str], inherited: Mapping[str, str]) -> Mapping[str, str]:
    """Return the custom properties of an element. One in a reference cycle is empty."""
    if not declared:
        return inherited
    variables = {**inherited, **dict.fromkeys(declared, "")}
    for _ in range(_MAX_SUBSTITUTION_DEPTH):
        resolved = {name: _substitute_functions(text, variables) for name, text in declared.items()}
        if resolved.items() <= variables.items():
            break
        variables |= resolved
    return variables


def _substitute_functions(value: str, variables: Mapping[str, str]) -> str:
    """Evaluate `var()` and `light-dark()` in `value`; "" if a variable has no value or fallback."""

    def serialise_tokens(tokens: list[Any]) -> str:
        return "".join(map(serialise_token, tokens))[:MAX_VALUE_LENGTH]

    def serialise_token(token: Any) -> str:
        if token.type != "function":
            return str(token.serialize())
        arguments = token.arguments
        comma_index = arguments.index(",") if "," in arguments else len(arguments)
        if token.lower_name == "light-dark":
            return serialise_tokens(arguments[:comma_index])
        if token.lower_name != "var":
            return f"{token.name}({serialise_tokens(arguments)})"
        name = tinycss2.serialize(arguments[:comma_index]).strip()
        if not variables.get(name) and comma_index == len(arguments):
            raise KeyError(name)
        return variables.get(name) or serialise_tokens(arguments[comma_index + 1 :])

    if not _DYNAMIC_FUNCTION.search(value):
        return value
    try:
        tokens = tinycss2.parse_component_value_list(value[:MAX_VALUE_LENGTH], True)
        return _CONTROL_CHARACTER.sub(" ", serialise_tokens(tokens))
    except KeyError:
        return ""
