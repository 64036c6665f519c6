"""A dataset's texts, split so that training and validation share no words."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from random import Random
from typing import TypeVar

from fontid.rendering.renderer import TextRenderer, UndrawableError
from fontid.synthesis.samples import Sample, SampleStyle
from fontid.synthesis.texts import load_words
from fontid.typefaces.face import Skipped
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

MAX_TEXT_LENGTH = 500
TRAIN, VALIDATION = "train", "validation"
_MIN_DEFAULT_WORD_LENGTH = 6
_ResultT = TypeVar("_ResultT")


@dataclass(frozen=True)
class Corpus:
    """The texts to render, by split."""

    splits: dict[str, list[str]]  #: `VALIDATION` is absent if it would be empty.
    vary_case: bool = False  #: Whether each sample gets a random letter case.
    skipped: list[Skipped] = field(default_factory=list)
    #: The validation texts, before the words that occur in training are removed.
    held_out: list[str] = field(default_factory=list)

    @staticmethod
    def create_default(validation_fraction: float) -> "Corpus":
        """Return common English words in random case, holding out `validation_fraction`."""
        words = [word for word in load_words() if len(word) >= _MIN_DEFAULT_WORD_LENGTH]
        return Corpus(Corpus.from_texts(words, validation_fraction).splits, vary_case=True)

    @staticmethod
    def from_texts(texts: Iterable[str], validation_fraction: float, seed: int = 0) -> "Corpus":
        """Normalise and deduplicate `texts`, shuffle by `seed`, and hold out `validation_fraction`.

        Training texts are not truncated. Words that occur in them are removed from validation.
        """
        valid_texts, skipped = [], []
        normalised = (unicodedata.normalize("NFC", " ".join(text.split())) for text in texts)
        for text in dict.fromkeys(normalised):
            if len(text) > MAX_TEXT_LENGTH:
                reason = f"it is over the limit of {MAX_TEXT_LENGTH} characters"
                skipped.append(Skipped(f"{text[:30]}…", reason))
            elif "Cs" in map(unicodedata.category, text):
                skipped.append(Skipped(ascii(text), "it is not in this terminal's encoding"))
            elif "Cc" in map(unicodedata.category, text):
                skipped.append(Skipped(ascii(text), "it contains a control character"))
            elif text:
                valid_texts.append(text)
        if not valid_texts:
            cause = f": {skipped[0].reason}" if skipped else ""
            raise FontidError(f"There is no text to render{cause}.")
        Random(seed).shuffle(valid_texts)
        held_out_count = int(len(valid_texts) * validation_fraction)
        train, held_out = valid_texts[held_out_count:], valid_texts[:held_out_count]
        return Corpus({TRAIN: train}, skipped=skipped, held_out=held_out).add_training_texts([])

    def add_training_texts(self, texts: Sequence[str]) -> "Corpus":
        """Return a copy with the held-out `texts` moved to training, and validation rebuilt."""
        moved_texts = dict.fromkeys(texts)
        train = [*self.splits[TRAIN], *moved_texts]
        held_out = [text for text in self.held_out if text not in moved_texts]
        # Words are compared case-insensitively, but the two cases of a letter are distinct glyphs.
        if not held_out or all(len(text) == 1 for text in chain(train, held_out)):
            validation = held_out
        else:
            train_tokens = {token for text in train for token in _tokenise_text(text)}
            filtered_texts = (
                " ".join(
                    word for word in text.split() if train_tokens.isdisjoint(_tokenise_text(word))
                )
                for text in held_out
            )
            validation = list(dict.fromkeys(filter(None, filtered_texts)))
        if not validation:
            return replace(self, splits={TRAIN: held_out + train}, held_out=[])
        return replace(self, splits={TRAIN: train, VALIDATION: validation}, held_out=held_out)

    def get_characters(self) -> list[str]:
        """Return the sorted distinct characters of all texts, excluding the space."""
        return sorted(set("".join(chain(*self.splits.values(), self.held_out))) - {" "})

    def compute_fingerprint(self) -> int:
        """Return the CRC-32 of the splits."""
        return zlib.crc32(repr(self.splits).encode())


def _tokenise_text(text: str) -> list[str]:
    """Return the case-folded words of `text`, both without and with their punctuation."""
    return re.findall(r"\w+", text.casefold()) + text.casefold().split()


class CorpusRenderer:
    """Renders a corpus in one face, skipping the texts for which it has no glyphs."""

    def __init__(self, renderer: TextRenderer, sample_style: SampleStyle, corpus: Corpus) -> None:
        self.renderer, self.sample_style, self.corpus = renderer, sample_style, corpus
        self.skip_reasons: dict[str, str] = {}  #: By skipped text.
        self.last_skip_reason = ""

    def render_sample(
        self, split: str, text_index: int, rng: Random, backgrounds: Sequence[Uint8Image] = ()
    ) -> Sample:
        """Render the text at `text_index` (modulo the size of `split`), or else a random other one.

        `rng` seeds the augmentation, which takes textures from the greyscale `backgrounds`.
        Raises `UndrawableError` if the face can render no text of the split.
        """
        texts = self.corpus.splits[split]
        fallback_start = rng.randrange(len(texts))
        apply_case = (
            rng.choice([str.lower, str.capitalize, str.upper]) if self.corpus.vary_case else str
        )
        sample_seed = rng.getrandbits(64)
        fallback_indices = (
            (fallback_start + offset) % len(texts) for offset in range(1, len(texts) + 1)
        )
        candidates = (
            text
            for index in chain([text_index % len(texts)], fallback_indices)
            for text in dict.fromkeys((apply_case(texts[index]), texts[index]))
        )
        for _, sample in self._map_renderable(
            candidates,
            lambda text: self.sample_style.render_sample(
                self.renderer, text, Random(sample_seed), backgrounds
            ),
        ):
            return sample
        raise UndrawableError(self.last_skip_reason)

    def filter_renderable(self, texts: Iterable[str]) -> Iterator[str]:
        """Yield those of `texts` that the face can render."""
        results = self._map_renderable(
            texts, lambda text: self.sample_style.check_text(self.renderer, text)
        )
        return (text for text, _ in results)

    def _map_renderable(
        self, texts: Iterable[str], function: Callable[[str], _ResultT]
    ) -> Iterator[tuple[str, _ResultT]]:
        """Yield `(text, function(text))`, skipping the texts that raise `UndrawableError`."""
        missing_characters = set[str]()
        for text in texts:
            if missing_characters.isdisjoint(text):
                try:
                    yield text, function(text)
                except UndrawableError as error:
                    self.last_skip_reason = self.skip_reasons[text] = str(error)
                    missing_characters.add(error.character)
