"""Printing results. Untrusted strings are passed to Rich as `Text`, so markup is not parsed."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import cell_len

from fontid.matching.matches import Match, Neighbour
from fontid.pipeline.results import Region
from fontid.reporting.formatting import (
    COLLAPSE_PROBABILITY,
    count_expanded_matches,
    format_alternative,
    format_licence,
    format_percent,
    format_preview_note,
    format_remarks,
    format_verdict,
    format_verdict_detail,
    sanitise_text,
    truncate_text,
)

if TYPE_CHECKING:
    from rich.console import Console

    from fontid.utils.arrays import Uint8Image

_INDENT = " " * 6
_CONFIDENCE_COLOURS = {"sure": "green", "likely": "yellow", "only similar": "red"}
_DEFAULT_WIDTH = 80
_MAX_QUOTED_LENGTH = 48


class Terminal:
    """Standard output, or `console`. Rich is imported only for a terminal or with FORCE_COLOR."""

    def __init__(self, console: "Console | None" = None) -> None:
        if not console and (sys.stdout.isatty() or os.environ.get("FORCE_COLOR")):
            from rich.console import Console

            console = Console(highlight=False)
        self.console, self.file = console, console.file if console else sys.stdout
        self.width = console.width if console else _DEFAULT_WIDTH
        self.colour_system = console.color_system if console and not console.no_color else None

    @property
    def indented_width(self) -> int:
        """The number of columns available after the indent, excluding the last column."""
        return self.width - len(_INDENT) - 1


def print_line(terminal: Terminal, *parts: str | tuple[str, str]) -> None:
    """Print `parts`, each a string or a (text, Rich style) pair, as one line on `terminal`.

    The line is never wrapped, so that URLs stay intact.
    """
    segments = [
        (sanitise_text(part), "") if isinstance(part, str) else (sanitise_text(part[0]), part[1])
        for part in parts
    ]
    if not terminal.console:
        print("".join(text for text, _ in segments).rstrip(), flush=True)
        return
    from rich.text import Text

    line = Text.assemble(*segments)
    line.rstrip()
    with terminal.console.capture() as capture:  # Rich exits the process on a broken pipe.
        terminal.console.print(line, soft_wrap=True)
    print(capture.get(), end="", file=terminal.file, flush=True)


def _print_with_suffix(
    terminal: Terminal, segments: list[tuple[str, str]], suffix: tuple[str, str]
) -> None:
    """Print `segments` and `suffix`, the latter on a second line if the terminal is too narrow."""
    line_width = sum(cell_len(text) for text, _ in [*segments, suffix])
    if terminal.file.isatty() and suffix[0] and line_width > terminal.width:
        print_line(terminal, *segments)
        print_line(terminal, _INDENT[: max(0, terminal.width - cell_len(suffix[0]))], suffix)
    else:
        print_line(terminal, *segments, suffix)


def can_show_images(terminal: Terminal) -> bool:
    """Return whether `terminal` is a TTY with at least 256 colours or an image protocol."""
    if not terminal.file.isatty() or not terminal.colour_system:
        return False
    from fontid.reporting.inline import has_image_protocol

    return terminal.colour_system in ("256", "truecolor") or has_image_protocol()


def print_region(
    terminal: Terminal,
    region: Region,
    crop: "Uint8Image | None" = None,
    specimens: "Sequence[Uint8Image | None]" = (),
    *,
    brief: bool = False,
) -> None:
    """Print the verdict and matches of `region`, with the RGB `crop` and `specimens` if given.

    With `brief`, the matches below `COLLAPSE_PROBABILITY` are collapsed into one line.
    """
    quoted_text = f"“{truncate_text(region.text, _MAX_QUOTED_LENGTH)}”  " if region.text else ""
    box = ",".join(map(str, region.box))
    print_line(terminal, "  ", quoted_text, (f"at {box}", "dim"))
    verdict = format_verdict(region), f"bold {_CONFIDENCE_COLOURS[region.typeface.confidence]}"
    print_line(terminal, "  ", verdict, format_verdict_detail(region))
    _print_image(terminal, crop)
    matches = region.matches
    expanded_count = count_expanded_matches(region) if brief else len(matches)
    print_matches(terminal, matches[:expanded_count], specimens, are_fonts=region.names == "font")
    if collapsed_families := ", ".join(match.family for match in matches[expanded_count:]):
        summary = f"under {COLLAPSE_PROBABILITY:.0%}: {collapsed_families}"
        print_line(terminal, _INDENT, (truncate_text(summary, terminal.indented_width), "dim"))


def print_matches(
    terminal: Terminal,
    matches: Sequence[Match | Neighbour],
    specimens: "Sequence[Uint8Image | None]" = (),
    *,
    are_fonts: bool = True,
) -> None:
    """Print `matches` as a table, each followed by its image in `specimens` if it has one.

    `are_fonts` is False for Chinese writing styles, which have a note but no style or licence.
    """
    rows = [
        (match.family, match.style, format_licence(match.licence))
        if are_fonts
        else (match.family, match.note, "")
        for match in matches
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for index, (match, row) in enumerate(zip(matches, rows, strict=True)):
        family, style, licence = (
            cell + " " * (width - cell_len(cell) + 2)
            for cell, width in zip(row, widths, strict=True)
        )
        score = (
            format_percent(match.probability)
            if isinstance(match, Match)
            else f"{match.distance:.2f}"
        )
        segments = [
            (f"  {index + 1:>2}  ", ""),
            (family, "bold"),
            (style, ""),
            (f"{score:>4}  ", "cyan"),
            (licence, "dim"),
        ]
        _print_with_suffix(terminal, segments, (match.path or match.url, "blue"))
        if are_fonts and (remarks := format_remarks(match)):
            print_line(terminal, _INDENT, (remarks, "italic"))
        if match.alternative:
            segments = [(_INDENT, ""), (f"{format_alternative(match)}  ", "green")]
            _print_with_suffix(terminal, segments, (match.alternative.url, "blue"))
        if index < len(specimens) and specimens[index] is not None:
            if note := format_preview_note(match):
                print_line(terminal, _INDENT, (f"{note}:", "dim"))
            _print_image(terminal, specimens[index])


def _print_image(terminal: Terminal, pixels: "Uint8Image | None") -> None:
    if pixels is not None:
        from fontid.reporting.inline import encode_preview

        # GNU screen inherits COLORTERM, but has 24-bit colour only as an option of version 5.
        truecolor = terminal.colour_system == "truecolor" and "STY" not in os.environ
        terminal.file.write(
            encode_preview(pixels, terminal.indented_width, _INDENT, truecolor=truecolor)
        )
