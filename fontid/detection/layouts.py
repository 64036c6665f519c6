"""Proposals from chains of letters: arcs, columns, spaced letters, panels and monograms."""

import math
import string
from weakref import WeakKeyDictionary

from fontid.detection.candidates import LineSearch, Proposal
from fontid.detection.components import find_chains
from fontid.detection.recognised_line import RecognisedLine
from fontid.preprocessing.dewarping import dewarp_chain
from fontid.preprocessing.layout_fitting import Layout, LayoutPath, fit_layout
from fontid.preprocessing.letter_chain import LetterChain

_PUNCTUATION = string.punctuation + "“”‘’…"

#: Every layout's generator takes its share of one fit.
_FITTED: WeakKeyDictionary[LineSearch, list[tuple[LetterChain, LayoutPath]]] = WeakKeyDictionary()


def propose_layout(layout: Layout, search: LineSearch) -> list[Proposal]:
    """Propose a dewarped line for each of the image's largest chains that has `layout`."""
    if search not in _FITTED:
        _FITTED[search] = _fit_layouts(search)
    config, proposals = search.config, []
    priors = {Layout.COLUMN: config.column_prior, Layout.LARGE: config.monogram_prior}
    for chain, path in _FITTED[search]:
        if path.layout is layout:
            count, is_monogram = len(chain.boxes), layout is Layout.LARGE
            proposals.append(
                Proposal(
                    dewarp_chain(search.pixels, chain, path),
                    prior=priors.get(layout, config.layout_prior),
                    min_text_logit=-math.inf,
                    min_confidence=1 - count / 10 if is_monogram else config.min_chain_confidence,
                    min_letter_count=config.min_chain_letter_fraction * count,
                    is_alphabetic=True,
                    monogram=chain if is_monogram else None,
                )
            )
    return proposals


def _fit_layouts(search: LineSearch) -> list[tuple[LetterChain, LayoutPath]]:
    config, lines = search.config, search.lines
    if search.is_declared_crop or _is_plain_crop(search):
        return []
    excluded = set() if lines and _has_symbol(lines[0]) else {Layout.PLAIN}
    # A monogram is measured by its upright boxes, which are too large on a tilted sign.
    tilts = [abs(recognised.line.tilt) for recognised in lines if recognised.letter_count > 3]
    if tilts and config.max_monogram_tilt < min(tilts) < 1:
        excluded.add(Layout.LARGE)
    min_size = config.min_chain_size * lines[0].line.size if lines else 0
    return [
        (chain, path)
        for chain in find_chains(search.pixels)[: config.max_chains]
        if chain.size > min_size * chain.scale
        and (path := fit_layout(chain))
        and path.layout not in excluded
    ][: config.max_layouts]


def _is_plain_crop(search: LineSearch) -> bool:
    """Return whether the image is a crop of one clear, closely set line."""
    if len(search.lines) != 1:
        return False
    config, (recognised,) = search.config, search.lines
    line = recognised.line
    return (
        recognised.confidence > config.plain_crop_confidence
        and line.is_clear
        and not _has_symbol(recognised)
        and recognised.letter_count > 3
        and line.length < 1.05 * len(recognised.text)
        and line.size > config.min_crop_size * len(search.pixels)
    )


def _has_symbol(recognised: RecognisedLine) -> bool:
    """Return whether an icon at either end was recognised as a character of the line."""
    ends = recognised.text[:1] + recognised.text[-1:]
    return any(c not in recognised.script_characters and c not in _PUNCTUATION for c in ends)
