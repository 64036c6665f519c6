"""The characters that the catalogue stores references for, and their scripts."""

import string
import unicodedata
from collections.abc import Callable
from functools import cache, lru_cache

LATIN, CYRILLIC, GREEK = SCRIPTS = ("latin", "cyrillic", "greek")
PUNCTUATION = "&?!,.'-"

#: The letters of each script. Digits and `PUNCTUATION` belong to every script.
ALPHABETS = {
    LATIN: string.ascii_letters,
    CYRILLIC: "абвгдежзиклмнопрстуфхцчшщъыьэюяєіАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯЄІ",
    GREEK: "αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩ",
}

#: Maps a character to the identical-looking character of an earlier script.
_HOMOGLYPHS = dict(
    zip(
        "аеорсухіјѕАВЕКМНОРСТХІЈЅ" + "οΑΒΕΖΗΙΚΜΝΟΡΤΥΧΓΠΦ" + "’‘‐‑",
        "aeopcyxijsABEKMHOPCTXIJS" + "oABEZHIKMNOPTYXГПФ" + "''--",
        strict=True,
    )
)
#: The base letters of stroked and dotless letters, which have no Unicode decomposition.
_UNDECOMPOSABLE_LETTERS = dict(zip("łŁđĐøØħĦŧŦıðÐґҐ", "lLdDoOhHtTidDгГ", strict=True))

_CAPITALS_AND_ASCENDERS, _FLAT_TOPPED_CAPITALS = "bdhklBDEHKT", "BDEFHIKLMNPRTZГПНΗ"
_MIN_LETTER_TOP = 0.1  # In ems; a lower glyph counts as missing.
_CAP_TO_ASCENDER_RATIO = 0.94
_DEFAULT_CAP_HEIGHT = 0.75  # In ems.


def get_base_letter(character: str) -> str:
    """Return `character` without diacritics."""
    return _UNDECOMPOSABLE_LETTERS.get(character) or unicodedata.normalize("NFD", character)[0]


def strip_accents(text: str) -> str:
    """Return `text` without diacritics and with ligatures decomposed."""
    decomposed = unicodedata.normalize("NFKD", text)
    return "".join(get_base_letter(c) for c in decomposed if not unicodedata.combining(c))


@lru_cache(4096)
def get_canonical_letter(character: str) -> str:
    """Return the letter that `character` is matched as: e for é, Latin H for Cyrillic Н."""
    base_letter = get_base_letter(character)
    return _HOMOGLYPHS.get(base_letter, base_letter)


def get_script_characters(script: str) -> str:
    """Return the letters of `script`, followed by the digits and punctuation marks."""
    return ALPHABETS[script] + string.digits + PUNCTUATION


@cache
def get_canonical_letters(scripts: str) -> str:
    """Return the distinct canonical letters of the space-separated `scripts`."""
    characters = "".join(map(get_script_characters, scripts.split()))
    return "".join(dict.fromkeys(map(get_canonical_letter, characters)))


def measure_cap_height(get_top: Callable[[str], float | None]) -> float:
    """Return the median height of a face's capitals and ascenders, in ems.

    `get_top` returns the top of a letter in ems, or None if it is missing. An incomplete face is
    measured by its capitals only, or by its ascenders if it has no capitals.
    """

    def get_sorted_tops(letters: str) -> list[float]:
        return sorted(top for top in map(get_top, letters) if top and top > _MIN_LETTER_TOP)

    tops = get_sorted_tops(_CAPITALS_AND_ASCENDERS)
    if len(tops) < len(_CAPITALS_AND_ASCENDERS):
        tops = (
            get_sorted_tops(_FLAT_TOPPED_CAPITALS)
            or [_CAP_TO_ASCENDER_RATIO * top for top in tops]
            or [_DEFAULT_CAP_HEIGHT]
        )
    return tops[len(tops) // 2]


class LetterClasses:
    """The output classes of a model: its canonical `letters` in order, then `other` and `gap`."""

    def __init__(self, letters: str) -> None:
        self.letters = letters
        self.other = len(letters)  #: The class index of any other character.
        self.gap = self.other + 1  #: The class index of spaces and margins.
        self._class_indices = {letter: index for index, letter in enumerate(letters)}
        self.scripts = [
            script for script in SCRIPTS if set(get_canonical_letters(script)) <= set(letters)
        ]

    def __len__(self) -> int:
        return len(self.letters)

    def get_class(self, text: str) -> int:
        """Return the class index of the character `text`, ignoring accents.

        The result is `other` for several characters, such as a ligature.
        """
        if len(text) != 1:
            return self.other
        return self._class_indices.get(get_canonical_letter(text), self.other)

    def get_script_classes(self, scripts: str) -> list[int]:
        """Return the sorted class indices of the letters of the space-separated `scripts`."""
        return sorted(
            self._class_indices[letter]
            for letter in get_canonical_letters(scripts)
            if letter in self._class_indices
        )
