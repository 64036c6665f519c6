"""Selecting the font of an SVG's text, from its `font-family` list and the `@font-face` rules."""

import base64
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote_to_bytes

import tinycss2

from fontid.io.image import REGULAR_WEIGHT
from fontid.io.svg.styles import parse_font_families, parse_numbers
from fontid.typefaces.face import normalise_name
from fontid.typefaces.names import is_real_name, parse_face_name, strip_subset_prefix
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from fontid.typefaces.font import Font

_GENERIC_FAMILY = re.compile(r"(sans-)?serif|sans|monospace|cursive|fantasy|system-ui", re.I)
_PLATFORM_FAMILY = re.compile(r"ui-.*|-.*|blinkmacsystemfont", re.I)  # Only some browsers have it.
_DEFAULT_FAMILY = "serif"
_SLANT_MISMATCH_COST = 1000  # More than any difference in weight.


@dataclass(frozen=True)
class SelectedFont:
    """The font in which a browser draws a character."""

    name: str  #: "" for an embedded font that has no real name.
    weight: int
    italic: bool
    doubt: str = ""
    program: "Font | None" = None  #: The font that the SVG embeds.


class _FontFaceRule:
    """A `@font-face` rule, from the tokens of its `descriptors`. Links are never followed."""

    def __init__(self, descriptors: dict[str, list[Any]]) -> None:
        values = {
            name: tinycss2.serialize(descriptors.get(name, []))
            for name in ("font-family", "font-weight", "font-style")
        }
        self.family = parse_font_families(values["font-family"])[0]
        self.weights = parse_numbers(values["font-weight"].replace("bold", "700"))
        self.italic = bool(re.search("italic|oblique", values["font-style"]))
        self.urls: list[str] = []
        self.local_names: list[str] = []
        for token in descriptors.get("src", []):
            if token.type == "url":
                self.urls.append(token.value)
            elif token.type == "function" and token.lower_name == "url":
                self.urls += [item.value for item in token.arguments if item.type == "string"]
            elif token.type == "function" and token.lower_name == "local":
                self.local_names += parse_font_families(tinycss2.serialize(token.arguments))

    def compute_distance(self, weight: int, italic: bool) -> float:
        """Return how far the rule's style is from the requested `weight` and `italic`."""
        weights = self.weights or [REGULAR_WEIGHT]
        weight_distance = max(min(weights) - weight, weight - max(weights), 0)
        return weight_distance + _SLANT_MISMATCH_COST * (italic != self.italic)

    @cached_property
    def program(self) -> "Font | None":
        """The first valid font among the `data:` URLs."""
        return next(filter(None, map(_load_data_url, self.urls)), None)


def _load_data_url(url: str) -> "Font | None":
    """Return the font in `url`, or None if that is a link or is corrupt."""
    header, _, payload = url.strip().partition(",")
    if not header.lower().startswith("data:"):
        return None
    from fontid.typefaces.font import Font, load_font_data
    from fontid.typefaces.font_reader import read_faces

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        path = Path(directory, "Untitled")  # The stem is the family of a font without names.
        try:
            data = unquote_to_bytes(payload)
            path.write_bytes(base64.b64decode(data + b"==") if "base64" in header else data)
            program = load_font_data(path)
            path.write_bytes(data := program if isinstance(program, bytes) else path.read_bytes())
            return Font(read_faces(path)[0], data)
        except (FontidError, ValueError):
            return None


class FontSelector:
    """Matches fonts as a browser does, assuming that every named family is installed."""

    def __init__(self, font_faces: Sequence[dict[str, list[Any]]]) -> None:
        self._rules: dict[str, list[_FontFaceRule]] = {}
        self._cache: dict[tuple[str, int, bool, str], SelectedFont] = {}
        for rule in map(_FontFaceRule, reversed(font_faces)):  # The last rule wins a tie.
            if rule.urls or rule.local_names:
                self._rules.setdefault(rule.family.casefold(), []).append(rule)

    def select_font(self, families: str, weight: int, italic: bool, character: str) -> SelectedFont:
        """Return the font for `character`, given the `font-family` value `families`."""
        key = families, weight, italic, character if self._rules else ""
        if key not in self._cache:
            self._cache[key] = self._match_families(*key)
        return self._cache[key]

    def _match_families(
        self, families: str, weight: int, italic: bool, character: str
    ) -> SelectedFont:
        doubt, generic_family = "", _DEFAULT_FAMILY
        for family in parse_font_families(families):
            name = strip_subset_prefix(family)
            if rules := self._rules.get(family.casefold()):
                rules = sorted(rules, key=lambda rule: rule.compute_distance(weight, italic))
                if font := _match_rules(rules, weight, italic, character):
                    return font
            elif _GENERIC_FAMILY.fullmatch(name):
                generic_family = name.lower()
                break
            elif _PLATFORM_FAMILY.fullmatch(name):
                doubt = "The SVG requests the system's font first, which depends on the viewer."
            elif is_real_name(name) and name.isprintable():
                return SelectedFont(name, weight, italic, doubt)
        doubt = f"The SVG names no font, so each viewer shows its own {generic_family} font."
        return SelectedFont(generic_family, weight, italic, doubt)


def _match_rules(
    rules: list[_FontFaceRule], weight: int, italic: bool, character: str
) -> SelectedFont | None:
    """Return the font of the first of `rules` that may have `character`."""
    for rule in rules:
        if program := rule.program:
            if not (character.isspace() or program.has_character(character)):
                continue
            face = program.face
            name = f"{strip_subset_prefix(face.family)} {face.variant}".strip()
            is_variable = any(axis.tag == "wght" for axis in program.tables.axis_infos)
            return SelectedFont(
                name if is_real_name(face.family) and name.isprintable() else "",
                weight if is_variable else face.weight,
                face.italic or (italic and not rule.italic),
                program=program,
            )
        links = [url for url in rule.urls if not url.lower().startswith("data:")]
        name = strip_subset_prefix([*rule.local_names, rule.family][0])
        if (links or rule.local_names) and name.isprintable() and is_real_name(name):
            family_key = normalise_name(parse_face_name(name).family)
            if rule.local_names or any(family_key in normalise_name(link) for link in links):
                return SelectedFont(name, weight, italic)
            doubt = f"“{name}” is the SVG's alias for a linked font file, which is not read."
            return SelectedFont(name, weight, italic, doubt)
    return None
