"""Face metadata.

A face is one weight and slant of a family. A design is a set of families with identical Latin
letters.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fontid.typefaces.licences import Usage, get_usage

WEIGHT_NAMES = {
    100: "Thin",
    200: "ExtraLight",
    300: "Light",
    400: "Regular",
    500: "Medium",
    600: "SemiBold",
    700: "Bold",
    800: "ExtraBold",
    900: "Black",
}
#: OpenType's width classes, in percent.
WIDTH_NAMES = {
    50: "UltraCondensed",
    62.5: "ExtraCondensed",
    75: "Condensed",
    87.5: "SemiCondensed",
    100: "",
    112.5: "SemiExpanded",
    125: "Expanded",
    150: "ExtraExpanded",
    200: "UltraExpanded",
}
# Longest first, so that "SemiCondensed" does not match "Condensed".
_WIDTH_WORDS = {
    name.lower()[:-4]: width for width, name in WIDTH_NAMES.items() if len(name) > 10
} | {"compressed": 62.5, "cond": 75, "narrow": 82, "exp": 125, "extended": 125, "wide": 125}
_REGULAR_WEIGHT_TARGET = 410  # Above 400, so that Medium sorts before Light.
_DEFAULT_ITALIC_SLANT = 12  # In degrees.


@dataclass(frozen=True)
class Face:
    """The metadata of one face, and the location of its outlines.

    The field names are serialised, so renaming one changes the file formats.
    """

    family: str
    weight: int = 400
    italic: bool = False
    path: str = ""
    number: int = 0  #: The index in a TTC or OTC collection.
    instance: int = 0  #: The 1-based named instance of a variable font; 0 for none.
    variant: str = ""  #: The style name without weight and slant: "Condensed".
    same_latin_as: str = ""  #: The family whose Latin letters this family reuses.
    category: str = ""
    licence: str = ""
    url: str = ""
    downloads: int = 0  #: Monthly downloads of the family's web font packages.
    collections: int = 0  #: The number of document collections that use the family.
    axes: str = ""  #: Variable font coordinates: "wght=700 wdth=75".
    scripts: str = "latin"  #: The scripts that it is used for: "latin cyrillic greek".
    note: str = ""  #: A remark on the family: "comes with Windows".

    @staticmethod
    def from_fields(fields: Mapping[str, Any]) -> "Face":
        """Build a face from stored `fields`; raise TypeError or ValueError if one is invalid."""
        face = Face(**fields)
        if list(map(type, vars(face).values())) != _FIELD_TYPES:
            raise TypeError(f"a field has the wrong type in {fields}")
        face.axis_values  # noqa: B018  (Raises ValueError if `axes` is malformed.)
        return face

    @property
    def usage(self) -> Usage:
        """The usage that the licence permits."""
        return get_usage(self.licence)

    @property
    def is_free(self) -> bool:
        """Whether the licence is known to permit commercial use at no cost."""
        return self.usage == "free"

    @property
    def regularity_key(self) -> tuple[bool, bool, int]:
        """A sort key that is smallest for the representative (regular) face of a family."""
        return self.italic, bool(self.variant), abs(self.weight - _REGULAR_WEIGHT_TARGET)

    @property
    def axis_values(self) -> dict[str, float]:
        """The coordinates in `axes`, by axis tag."""
        pairs = (pair.split("=") for pair in self.axes.split())
        return {tag: float(value) if "." in value else int(value) for tag, value in pairs}

    @property
    def width(self) -> float:
        """The width, in percent of the family's normal width."""
        named_widths = (
            width for word, width in _WIDTH_WORDS.items() if word in normalise_name(self.variant)
        )
        return self.axis_values.get("wdth") or next(named_widths, 100)

    @property
    def optical_size(self) -> float | None:
        """The optical size in points, or None without an `opsz` coordinate."""
        return self.axis_values.get("opsz")

    @property
    def slant(self) -> float:
        """The slant in degrees to the right; a default for an italic without `slnt`."""
        return -self.axis_values.get("slnt", 0) or _DEFAULT_ITALIC_SLANT * self.italic

    @property
    def is_specimen(self) -> bool:
        """Whether the source is an image of its letters instead of a font file."""
        return self.path.lower().endswith(".png")

    @property
    def design(self) -> str:
        """The name of the family that its Latin letters originate from."""
        return self.same_latin_as or self.family

    @property
    def style(self) -> str:
        """The style name: "Condensed Bold Italic"."""
        weight_name = WEIGHT_NAMES[min(WEIGHT_NAMES, key=lambda weight: abs(weight - self.weight))]
        words = [
            self.variant,
            "" if weight_name == "Regular" else weight_name,
            "Italic" * self.italic,
        ]
        return " ".join(filter(None, words)) or "Regular"

    @property
    def name(self) -> str:
        """The family name followed by the style name."""
        return f"{self.family} {self.style}"


_FIELD_TYPES = list(map(type, vars(Face("")).values()))


@dataclass(frozen=True)
class Skipped:
    """A font or a text that was skipped."""

    what: str  #: The path, name or text.
    reason: str  #: A clause that follows "skipped because".


def format_axes(axis_values: Mapping[str, float]) -> str:
    """Format `axis_values`, keyed by axis tag, as in `Face.axes`."""
    return " ".join(f"{tag}={round(value, 2):g}" for tag, value in axis_values.items())


def normalise_name(name: str) -> str:
    """Return `name` case-folded and without spaces or punctuation, for comparison."""
    return "".join(filter(str.isalnum, name.casefold()))
