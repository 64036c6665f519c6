"""Text sources: the word list, character sets, and random Latin phrases."""

import re
import string
import unicodedata
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from random import Random

from fontid.utils.errors import FontidError

_ACCENTED_FORMS = dict(zip("aeioucn", ["àáâäå", "éèêë", "íî", "óöôø", "úü", "ç", "ñ"], strict=True))
# Rare letters are oversampled relative to prose, so that every letter has enough examples.
_WEIGHTED_LETTERS = string.ascii_lowercase * 2 + "aeiou" + "jkqvwxz"
_RUSSIAN, _GREEK = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя", "αβγδεζηθικλμνξοπρστυφχψω"
_CHARSETS = {
    "latin": string.ascii_letters,
    "digits": string.digits,
    "cyrillic": _RUSSIAN + _RUSSIAN.upper(),
    "greek": _GREEK + "ς" + _GREEK.upper(),
}
_UNSUPPORTED_NAMES = ("alnum", "alphanumeric", "cjk", "hex", "unicode")
_LANGUAGE_SUFFIXES = ("an", "ch", "ese", "ic", "ish", "di", "ji", "si", "zi")
_MAX_NAME_LENGTH = 24
_MIN_NAME_SIMILARITY = 0.8
_RANDOM_WORD_COUNT = 20_000


@cache
def load_words() -> list[str]:
    """Return common English words, without profanity, in descending order of frequency."""
    return Path(__file__).with_name("words.txt").read_text(encoding="utf-8").split()


def get_common_chinese() -> str:
    """Return the 3,755 characters of GB 2312 level 1."""
    codes = (bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    return "".join(code.decode("gb2312") for code in codes if code < b"\xd7\xfa")


def resolve_charset(name: str) -> str:
    """Return the characters of the set called `name`, or else the distinct characters of `name`.

    Raises `FontidError` if `name` resembles the name of a set, but is not a supported one.
    """
    key = name.strip().casefold()
    if key == "chinese":
        return get_common_chinese()
    if key not in _CHARSETS and _is_likely_charset_name(name.strip()):
        raise FontidError(
            f"{name!r} is not a character set; choose from {', '.join(_CHARSETS)} and chinese, "
            "or separate literal characters with spaces."
        )
    return _CHARSETS.get(key) or get_distinct_characters(name)


def get_distinct_characters(text: str) -> str:
    """Return the distinct non-whitespace characters of `text` in NFC, in order of occurrence."""
    return "".join(dict.fromkeys("".join(unicodedata.normalize("NFC", text).split())))


def _is_likely_charset_name(text: str) -> bool:
    """Return True for `hebrew`, `cyrilic`, `latin+digits` or `a-z`; False for `abc1` or `ACGT`."""
    if re.fullmatch(r"\[?(?:[^\W_]-[^\W_][ ,]*)+\]?|.*\w\.txt", text):
        return True
    if len(text) > _MAX_NAME_LENGTH or not re.fullmatch(r"[\w+,/ -]+", text):
        return False

    from fontTools.unicodedata import Scripts

    names = [*_CHARSETS, *_UNSUPPORTED_NAMES, *map(str.casefold, Scripts.NAMES.values())]
    for word in re.findall(r"[^\W\d_]{3,}", text):
        key = word.casefold()
        has_word_case = word.islower() or word.isupper() or word.istitle()
        if not has_word_case or list(key) == sorted(set(key)):
            continue
        if (
            len(set(word)) < len(word)  # A list of characters has no duplicates.
            or key in load_words()
            or key.endswith(_LANGUAGE_SUFFIXES)
            or get_close_matches(key, names, 1, _MIN_NAME_SIMILARITY)
        ):
            return True
    return False


def generate_latin_phrase(
    rng: Random, min_length: int, vocabulary: list[str], *, varied: bool = True
) -> str:
    """Return at least `min_length` characters of words from `vocabulary`, in one random case.

    Earlier words are more probable. `varied` adds numbers, accents, punctuation and random letters.
    """
    apply_case = rng.choices([str.lower, str.capitalize, str.upper], [42, 30, 28])[0]
    text = ""
    while len(text) <= min_length:
        selector = rng.random() if varied else 1.0
        if selector < 0.1:
            word = "".join(rng.choices(string.digits, k=rng.randint(2, 6)))
        elif selector < 0.3:
            word = "".join(rng.choices(_WEIGHTED_LETTERS, k=rng.randint(2, 7)))
        else:
            word = vocabulary[int(len(vocabulary) * rng.random() ** 2)]
        if varied and rng.random() < 0.03:
            word = "".join(
                rng.choice(_ACCENTED_FORMS.get(letter, letter)) if rng.random() < 0.4 else letter
                for letter in word
            )
        if varied and rng.random() < 0.16:
            word += rng.choice([*",,..!!??--:;)/%", " &", " &", "'s", "'s"])
        text += apply_case(word) + " "
    return text.rstrip()


def generate_random_words(characters: str, seed: int) -> list[str]:
    """Return 20,000 strings of 3 to 9 of `characters`, determined by `seed`."""
    rng = Random(seed)
    return [
        "".join(rng.choices(characters, k=rng.randint(3, 9))) for _ in range(_RANDOM_WORD_COUNT)
    ]
