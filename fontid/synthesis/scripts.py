"""Random non-Latin text and rows of icons: negative examples for the script classifier."""

from collections.abc import Sequence
from random import Random

from fontid.synthesis.texts import get_common_chinese
from fontid.typefaces.face import Face
from fontid.typefaces.font import Font


def _list_characters(first: int, last: int) -> list[str]:
    """Return the characters from code point `first` to `last`, inclusive."""
    return list(map(chr, range(first, last + 1)))


def _list_syllables(block_start: int) -> list[str]:
    """Return consonants with vowel signs, whose offsets are the same in every Indic block."""
    consonants = [0x15, 0x1A, 0x1C, 0x1F, 0x24, 0x28, 0x2A, 0x2E, 0x2F, 0x30, 0x32, 0x38]
    signs = [
        "",
        "",
        *(chr(block_start + offset) for offset in (0x3E, 0x3F, 0x40, 0x41, 0x47, 0x4D)),
    ]
    return [chr(block_start + offset) + sign for offset in consonants for sign in signs]


_HANGUL_CODES = (bytes([row, cell]) for row in range(0xB0, 0xC9) for cell in range(0xA1, 0xFF))
_KANJI = [
    bytes([row, cell]).decode("euc-jp") for row in range(0xB0, 0xCF) for cell in range(0xA1, 0xFF)
]
#: The scripts that have no spaces, and whose characters are approximately square.
SQUARE_SCRIPTS = ("han", "kana", "icons", "symbols")
#: For each script, its sampling weight and the graphemes that its words are sampled from.
SCRIPTS: dict[str, tuple[float, Sequence[str]]] = {
    "han": (7, get_common_chinese()),
    "cyrillic": (8, "оооееаааииинннттссрввллккммддппууяыьгзбчйхжшюцщэф"),
    "greek": (1.5, "αααεειιοοττνσςηυρπκμλωδγχθφβξζψάέίό"),
    "arabic": (3, "ااالللممننووييرربتةدسعفقكهجحخشصضطغ"),
    "hebrew": (1.5, _list_characters(0x5D0, 0x5EA)),
    "hangul": (2, [code.decode("euc-kr") for code in _HANGUL_CODES]),
    "kana": (1.5, _list_characters(0x3042, 0x3093) + _list_characters(0x30A2, 0x30F3)),
    "thai": (
        1.5,
        [base + mark for base in _list_characters(0xE01, 0xE2E) for mark in ("", "", "า", "ิ", "่")],
    ),
    "armenian": (1.5, _list_characters(0x561, 0x586)),
    "georgian": (0.4, _list_characters(0x10D0, 0x10F0)),
    "ethiopic": (0.3, _list_characters(0x1200, 0x1246)),
    "devanagari": (1.5, _list_syllables(0x900)),
    "bengali": (0.5, _list_syllables(0x980)),
    "gujarati": (0.3, _list_syllables(0xA80)),
    "tamil": (0.5, _list_syllables(0xB80)),
    "telugu": (0.4, _list_syllables(0xC00)),
    "malayalam": (0.3, _list_syllables(0xD00)),
    # Icon fonts' private-use ranges, then Unicode's symbols, arrows and geometric shapes.
    "icons": (5, _list_characters(0xF040, 0xF07E) + _list_characters(0xF100, 0xF2D0)),
    "symbols": (
        2,
        _list_characters(0x2600, 0x266F)
        + _list_characters(0x2190, 0x21E9)
        + _list_characters(0x25A0, 0x25CA),
    ),
}
_PROBE_GRAPHEME_COUNT = 12


def group_faces_by_script(faces: Sequence[Face]) -> tuple[list[int], dict[str, list[int]]]:
    """Return the indices of the `faces` that support Latin, and those for each of `SCRIPTS`."""
    latin_indices: list[int] = []
    indices_by_script: dict[str, list[int]] = {}
    for face_index, face in enumerate(faces):
        get_glyph = Font(face).shaper.get_nominal_glyph
        for script, (_, graphemes) in SCRIPTS.items():
            if all(get_glyph(ord(grapheme[0])) for grapheme in graphemes[:_PROBE_GRAPHEME_COUNT]):
                indices_by_script.setdefault(script, []).append(face_index)
        if all(get_glyph(ord(letter)) for letter in "aeAE"):
            latin_indices.append(face_index)
    return latin_indices, indices_by_script


def generate_random_text(script: str, length: int, rng: Random) -> str:
    """Return about `length` characters of `script`, a key of `SCRIPTS`, sampled from `rng`."""
    graphemes = SCRIPTS[script][1]
    if script == "kana":  # Japanese text mixes kana and kanji.
        kanji = [rng.choice(_KANJI) for _ in range(int(length * rng.uniform(0, 0.7)))]
        return "".join(rng.sample(kanji + rng.choices(graphemes, k=length - len(kanji)), length))
    if script in SQUARE_SCRIPTS:
        return "".join(rng.choices(graphemes, k=length))
    apply_case = rng.choice([str.lower, str.capitalize, str.upper]) if script != "georgian" else str
    text = ""
    while len(text) < length:
        text += apply_case("".join(rng.choices(graphemes, k=rng.randint(3, 9)))) + " "
    return text.rstrip()
