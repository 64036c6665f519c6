"""Splitting text into runs of one script and one direction, as HarfBuzz requires."""

import re
import unicodedata
from itertools import accumulate, groupby
from typing import NamedTuple

_JOINING_SCRIPTS = frozenset({"Arab", "Syrc", "Deva", "Beng", "Guru", "Gujr", "Mong", "Nkoo"})
# Common and Inherited: punctuation, digits and accents take the script of adjacent characters.
_NEUTRAL_SCRIPTS = ("Zyyy", "Zinh")
_RIGHT_TO_LEFT_CLASSES = frozenset({"R", "AL", "AN", "RLE", "RLO", "RLI"})


class DirectionRun(NamedTuple):
    """The characters `text[start:end]`, which share a script and a direction."""

    start: int
    end: int
    embedding_level: int  #: From the Unicode bidirectional algorithm; odd is right to left.
    is_joining: bool  #: Whether letters or half forms connect, so that tracking does not apply.

    @property
    def is_right_to_left(self) -> bool:
        """Whether the run is laid out from right to left."""
        return self.embedding_level % 2 == 1


def split_direction_runs(text: str) -> list[DirectionRun]:
    """Split `text` into runs, in visual order from left to right."""
    if text.isascii():
        return [DirectionRun(0, len(text), 0, False)]
    runs, start = [], 0
    properties = zip(_resolve_embedding_levels(text), _resolve_scripts(text), strict=True)
    for (embedding_level, script), characters in groupby(properties):
        end = start + len(list(characters))
        runs.append(DirectionRun(start, end, embedding_level, script in _JOINING_SCRIPTS))
        start = end
    # Rule L2: from the highest embedding level down to 1, reverse the runs at or above it.
    for embedding_level in range(max(run.embedding_level for run in runs), 0, -1):
        groups = groupby(runs, key=lambda run: run.embedding_level >= embedding_level)
        runs = [
            run for is_reversed, group in groups for run in list(group)[:: -1 if is_reversed else 1]
        ]
    return runs


def _resolve_embedding_levels(text: str) -> list[int]:
    """Return one embedding level per character. The first letter sets the base direction."""
    if _RIGHT_TO_LEFT_CLASSES.isdisjoint(map(unicodedata.bidirectional, text)):
        return [0] * len(text)

    from bidi import get_display  # type: ignore[import-untyped]

    # python-bidi has no structured API for embedding levels: `debug=True` is the documented way
    # to get them, as text with one entry per UTF-8 byte. The reordered string does not suffice,
    # as HarfBuzz needs logical order and a direction. The pure-Python `bidi.algorithm` exposes
    # them, but implements neither isolates nor paired brackets. pyproject.toml therefore pins the
    # minor version, and a test checks the parsed values.
    byte_levels = re.findall(r"Level\(\n *(\d+)", str(get_display(text, debug=True)))
    byte_ends = accumulate(len(character.encode()) for character in text)
    return [int(byte_levels[end - 1]) for end in byte_ends]


def _resolve_scripts(text: str) -> list[str]:
    """Return one ISO 15924 code per character. Neutral characters take the preceding script."""
    from fontTools.unicodedata import script

    scripts = list(map(script, text))
    first_script = next((code for code in scripts if code not in _NEUTRAL_SCRIPTS), scripts[0])
    resolved = accumulate(
        scripts,
        lambda previous, code: previous if code in _NEUTRAL_SCRIPTS else code,
        initial=first_script,
    )
    return list(resolved)[1:]
