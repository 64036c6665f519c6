"""What a user asks of an image, and which of its lines and words that selects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from fontid.pipeline.results import Box
from fontid.typefaces.face import normalise_name
from fontid.typefaces.letters import get_canonical_letter, strip_accents
from fontid.utils.errors import FontidError

MAX_TEXT = 500  #: In characters, for `find` and `text`.
_MIN_FUZZY_SIMILARITY = 0.75


class HasText(Protocol):
    """A recognised line or an embedded text."""

    @property
    def text(self) -> str: ...


@dataclass(frozen=True)
class Request:
    """What to identify in each image, and how many matches to return."""

    top: int = 5
    crop: bool = False  #: Whether the whole image is one piece of text, legible or not.
    box: Box | None = None  #: The area to search, in the upright image's pixels.
    find: str | None = None  #: The words to identify, in place of all text.
    text: str | None = None  #: The correct text, in place of the recognised one.
    page: int = 1  #: Of a PDF or a TIFF, from 1.

    def __post_init__(self) -> None:
        if self.top < 1:
            raise FontidError(f"`top` must be at least 1, got {self.top}.")
        for name, value in (("text", self.text), ("find", self.find)):
            if value and len(value) > MAX_TEXT:
                raise FontidError(
                    f"`{name}` has {len(value)} characters, over the limit of {MAX_TEXT}."
                )

    def select_lines[LineT: HasText](self, lines: Sequence[LineT]) -> list[LineT]:
        """Return the `lines` that contain `find`; with `text`, only the most similar of them."""
        if self.find:
            lines = _filter_lines(lines, self.find)
        if self.text and lines:
            return [max(lines, key=lambda line: _compute_similarity(line.text, self.text or ""))]
        return list(lines)

    def find_requested_words(self, text: str) -> range | None:
        """Return the indices of the fewest words of `text` that match `find`; None for all."""
        words, query = text.split(), _normalise_text(self.find or "")
        if not query or self.text or not words:
            return None
        max_length = len((self.find or "").split()) + 1
        phrases = {
            range(start, start + length): " ".join(words[start : start + length])
            for length in range(1, max_length + 1)
            for start in range(len(words) - length + 1)
        }
        exact = (run for run, phrase in phrases.items() if query in _normalise_text(phrase))
        best = next(exact, None) or max(
            phrases, key=lambda run: _compute_similarity(phrases[run], query)
        )
        return best if len(best) < len(words) else None


def _normalise_text(text: str) -> str:
    """Remove case, accents, spaces and punctuation, and unify letters that look the same."""
    return "".join(map(get_canonical_letter, normalise_name(strip_accents(text))))


def _compute_similarity(first: str, second: str) -> float:
    from difflib import SequenceMatcher

    return SequenceMatcher(None, _normalise_text(first), _normalise_text(second)).ratio()


def _filter_lines[LineT: HasText](lines: Sequence[LineT], words: str) -> list[LineT]:
    """Return the lines that contain `words`; or, as recognition may err, that nearly do."""
    if not (query := _normalise_text(words)):  # Only punctuation, such as "&".
        marks = "".join(words.split())
        return [line for line in lines if marks and marks in "".join(line.text.split())]
    return [line for line in lines if query in _normalise_text(line.text)] or [
        line
        for line in lines
        if any(
            _compute_similarity(part, words) >= _MIN_FUZZY_SIMILARITY
            for part in [line.text, *line.text.split()]
        )
    ]
