"""Formatting results as text, and sanitising untrusted text for display."""

import re

from fontid.matching.matches import FontDescription, Setting
from fontid.pipeline.results import Region
from fontid.typefaces.licences import get_usage

# Control characters, lone surrogates from undecodable file names, and bidirectional controls.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
COLLAPSE_PROBABILITY = 0.01  #: Matches with a lower probability are collapsed.
_MAX_LISTED_EQUIVALENTS = 2
_USAGE_PHRASES = {
    "free": "free for commercial work",
    "personal": "personal use only",
    "paid": "paid",
    "unknown": "licence unknown",
}
_GENERIC_FAMILIES = {"serif": "serif", "monospace": "monospace", "handwriting": "cursive"}


def sanitise_text(text: object) -> str:
    """Return `str(text)` with control characters and lone surrogates replaced by U+FFFD."""
    return _UNSAFE_CHARACTERS.sub("\ufffd", str(text))


def truncate_text(text: str, max_length: int) -> str:
    """Shorten `text` to `max_length` characters, including an ellipsis."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_percent(probability: float) -> str:
    """Format `probability` as a percentage, but never as 0% or 100%, which imply certainty."""
    return "<1%" if probability < 0.005 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def count_expanded_matches(region: Region) -> int:
    """Return how many matches of `region` are not collapsed. The first never is."""
    return 1 + sum(match.probability >= COLLAPSE_PROBABILITY for match in region.matches[1:])


def format_verdict(region: Region) -> str:
    """Return the typeface of `region` with its confidence, such as "Helvetica, sure"."""
    return f"{region.typeface.name}, {region.typeface.confidence}"


def format_verdict_detail(region: Region) -> str:
    """Return the suffix of the verdict on `region`: the closest face, and any qualification."""
    if region.names == "style":
        return "; a style of Chinese writing, not a font"
    closest, confidence = region.typeface.closest, region.typeface.confidence
    detail = f"; closest: {closest.family} {closest.style}"
    if region.stated_font and confidence == "sure":
        return f"{detail}; the file says {region.stated_font}"
    return f"{detail}; the real font may be another" if confidence == "only similar" else detail


def format_licence(licence: str) -> str:
    """Return what `licence` permits in plain words, and its name if that adds information."""
    phrase = _USAGE_PHRASES[get_usage(licence)]
    return phrase if licence.casefold() in ("", "commercial", phrase) else f"{phrase} ({licence})"


def format_remarks(font: FontDescription) -> str:
    """Return the note of `font`, such as what it is a clone of, and its equivalent families."""
    equivalents = font.same_as
    names = (
        ", ".join(equivalents)
        if len(equivalents) <= _MAX_LISTED_EQUIVALENTS
        else f"{equivalents[0]} and {len(equivalents) - 1} more"
    )
    return "; ".join(filter(None, [font.note, f"same letters as {names}" if equivalents else ""]))


def format_alternative(font: FontDescription) -> str:
    """Return the name and licence of the free alternative to `font`, or "" if it has none."""
    if not (alternative := font.alternative):
        return ""
    licence = format_licence(alternative.licence)
    return f"free alternative: {alternative.family} {alternative.style}, {licence}"


def format_preview_note(font: FontDescription) -> str:
    """Return a note that names the substitute face in the preview of `font`, or "" if none."""
    return f"shown in {font.preview.name}" if font.preview and font.preview.name else ""


def format_css(font: FontDescription, setting: Setting | None = None) -> str:
    """Return CSS declarations, one per line, for `font` and the size and colours of `setting`."""
    families = [font.family, *([font.alternative.family] if font.alternative else [])]
    generic_family = _GENERIC_FAMILIES.get(font.category, "sans-serif")
    lines = [f"font-family: {', '.join(map(_quote_css_string, families))}, {generic_family};"]
    lines += [f"font-weight: {font.weight};"] + ["font-style: italic;"] * font.italic
    axes = [
        f"{_quote_css_string(tag)} {value}" for tag, value in font.axes.items() if tag != "wght"
    ]
    if axes:
        lines.append(f"font-variation-settings: {', '.join(axes)};")
    if setting:
        lines += [f"font-size: {setting.font_px}px;", f"letter-spacing: {setting.tracking_em}em;"]
        lines += [f"color: {setting.colour};", f"background: {setting.background};"]
        if setting.width_scale != 1:
            lines += ["display: inline-block;", "transform-origin: left;"]
            lines.append(f"transform: scaleX({setting.width_scale});")
    return "\n".join(lines)


def _quote_css_string(text: str) -> str:
    escaped = re.sub(r"[^\w .&+-]", lambda match: f"\\{ord(match[0]):x} ", text)
    return f'"{escaped}"'
