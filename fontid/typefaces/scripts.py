"""Detecting the writing system of a text."""

import re
from enum import Enum

from fontid.typefaces.letters import SCRIPTS

_LATIN = re.compile("[0-9A-Za-z\u00c0-\u024f\u1e00-\u1eff]")
_CYRILLIC, _GREEK = re.compile("[\u0400-\u04ff]"), re.compile("[\u0370-\u03ff\u1f00-\u1fff]")
_KANA = re.compile("[\u3041-\u30fa]")
_MIN_HAN_PER_KANA = 5  # Text with fewer Han characters per kana is Japanese.


class Script(Enum):
    """The writing systems that fontid distinguishes."""

    LATIN = "latin"
    CYRILLIC = "cyrillic"
    GREEK = "greek"
    CHINESE = "chinese"
    OTHER = "other"

    @property
    def has_fonts(self) -> bool:
        """Whether the catalogue identifies individual fonts in this script."""
        return self.value in SCRIPTS

    @staticmethod
    def detect(text: str) -> "Script":
        """Return the majority script of the letters in `text`; Latin if there are none."""
        letters = [c for c in text if c.isalpha()] or [c for c in text if c.isalnum()]
        non_latin = [c for c in letters if not _LATIN.match(c)]
        # A CJK character counts twice: it is as wide as two Latin letters and more informative.
        if sum(2 if c >= "\u3000" else 1 for c in non_latin) <= len(letters) - len(non_latin):
            return Script.LATIN
        for script, pattern in ((Script.CYRILLIC, _CYRILLIC), (Script.GREEK, _GREEK)):
            if 2 * len(pattern.findall(text)) > len(non_latin):
                return script
        han_count = sum("\u3400" <= c <= "\u9fff" for c in text)
        kana_count = len(_KANA.findall(text))
        is_chinese = 2 * han_count > len(non_latin) and _MIN_HAN_PER_KANA * kana_count <= han_count
        return Script.CHINESE if is_chinese else Script.OTHER


def has_kana(text: str) -> bool:
    """Return whether `text` has at least two kana, so that nearby Han characters are kanji."""
    return len(_KANA.findall(text)) > 1
