"""Random training phrases in each supported script, restricted to a face's characters."""

import string
from contextlib import suppress
from dataclasses import replace
from random import Random

from fontid.rendering.renderer import TextRenderer, UndrawableError
from fontid.synthesis import texts
from fontid.typefaces.collection import FaceCollection
from fontid.typefaces.face import Skipped
from fontid.typefaces.font import Font
from fontid.typefaces.letters import ALPHABETS, CYRILLIC, GREEK, LATIN
from fontid.utils.errors import FontidError

# Rare letters are oversampled relative to prose, so that every letter has enough examples.
_VOWELS_AND_CONSONANTS = {
    CYRILLIC: ("ааеоииууыыэюяяьъєійё", "ббввггдджжззккллммннппрсттффхццччшшщщ"),
    GREEK: ("ααεεηηιιουυωωάέίόύ", "ββγγδδζζθθκκλλμμννξξππρρσσττφφχχψψ"),
}
# Inserted at random, so that the encoder distinguishes $ from S and handles punctuation in a word.
_DISTRACTORS = string.punctuation + string.digits + string.ascii_uppercase + "..--,,''ßæÆ£©®°«»·"
_MAX_RENDER_ATTEMPTS = 3


def _generate_pseudoword(script: str, rng: Random) -> str:
    """Return 2 to 8 letters of `script` that mostly alternate between vowels and consonants."""
    class_index, letters = rng.randrange(2), []
    for _ in range(rng.randint(2, 8)):
        letters.append(rng.choice(_VOWELS_AND_CONSONANTS[script][class_index]))
        class_index ^= rng.random() < 0.75
    return "".join(letters) + "ς" * (script == GREEK and rng.random() < 0.25)


def generate_phrase(
    font: Font,
    script: str,
    min_length: int,
    rng: Random,
    *,
    varied: bool = True,
    excluded_characters: str = "",
) -> str:
    """Return a random phrase in `script` of at least `min_length` characters.

    `varied` adds digits, punctuation and random letters. A character that is missing from `font`,
    or is in `excluded_characters`, is replaced by a random letter of the same case.
    """
    if script == LATIN:
        text = texts.generate_latin_phrase(rng, min_length, texts.load_words(), varied=varied)
    else:
        apply_case, text = rng.choices([str.lower, str.capitalize, str.upper], [42, 25, 33])[0], ""
        while len(text) <= min_length:
            is_number = rng.random() < 0.04
            word = str(rng.randrange(3000)) if is_number else _generate_pseudoword(script, rng)
            text += apply_case(word) + rng.choice([" "] * 12 + [", ", ". ", "-"])
    if varied and rng.random() < 0.15:
        index = rng.randrange(len(text))
        text = text[:index] + rng.choice(_DISTRACTORS) + text[index:]

    def is_available(character: str) -> bool:
        return character not in excluded_characters and font.has_character(character)

    if all(map(is_available, text.replace(" ", ""))):
        return text.rstrip()
    letters = list(filter(is_available, ALPHABETS[script])) or ["a"]
    letters_by_case = [
        [letter for letter in letters if letter.isupper() == is_upper] or letters
        for is_upper in (False, True)
    ]
    return "".join(
        character
        if character == " " or is_available(character)
        else rng.choice(letters_by_case[text.isupper() or character.isupper()])
        for character in text.rstrip()
    )


def filter_renderable_faces(fonts: FaceCollection) -> FaceCollection:
    """Return the faces of `fonts` that render text, with `scripts` reduced to those they render."""
    usable_fonts = FaceCollection(skipped=list(fonts.skipped))
    for face in fonts.faces:
        try:
            renderer = TextRenderer(Font(face), 12)
            scripts = [name for name in face.scripts.split() if _can_render_script(renderer, name)]
            if not scripts:
                raise FontidError("it has no Latin, Cyrillic or Greek letters")
            usable_fonts.faces.append(replace(face, scripts=" ".join(scripts)))
        except FontidError as error:
            usable_fonts.skipped.append(Skipped(f"{face.name} ({face.path})", str(error)))
    return usable_fonts


def _can_render_script(renderer: TextRenderer, script: str) -> bool:
    for seed in range(_MAX_RENDER_ATTEMPTS):
        with suppress(UndrawableError):
            phrase = generate_phrase(renderer.font, script, 6, Random(seed), varied=False)
            return bool(renderer.render_line(phrase))
    return False
