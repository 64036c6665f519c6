import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from fontid.cli import options
from fontid.cli.output import (
    print_error,
    print_json,
    print_message,
    show_progress,
    suppress_broken_pipe,
)
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fontid.io.loader import ImageSource
    from fontid.pipeline.results import Box, Result
    from fontid.reporting.html_report import HtmlReport
    from fontid.reporting.png_report import PngReport
    from fontid.reporting.previews import Comparison
    from fontid.utils.arrays import Uint8Image

_DEFAULT_TOP = 5
_MAX_PREVIEWED_REGIONS = 3
_INDEX_HINT = "Is it a font of your own? `fontid index --system` would add yours to the search."

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("identify")
def identify_fonts(
    *,
    image_paths: Annotated[
        tuple[str, ...],
        Argument(metavar="IMAGE", hidden=True),
    ] = (),
    json_output: options.JsonOutput = False,
    top: Annotated[
        int | None,
        Option(
            metavar="N", ge=1, show_default=str(_DEFAULT_TOP), description="The number of matches."
        ),
    ] = None,
    model: options.Model = options.DEFAULT_MODEL,
    crop: options.Crop = False,
    box: Annotated[
        str | None,
        Option(metavar="X0,Y0,X1,Y1", description="Search only this rectangle, in pixels."),
    ] = None,
    find: Annotated[
        str | None, Option(metavar="WORD", description="Identify only this word.")
    ] = None,
    text: Annotated[
        str | None,
        Option("--text", metavar="TEXT", description="The correct text, if it was misrecognised."),
    ] = None,
    page: Annotated[int, Option(metavar="N", ge=1, description="The page of a PDF or a TIFF.")] = 1,
    clipboard: Annotated[
        bool, Option("--clipboard", description="Read the image from the clipboard.")
    ] = False,
    only_mine: options.OnlyMine = False,
    only_free: options.OnlyFree = False,
    previews: options.Previews = True,
    sample: options.Sample = None,
    report_path: Annotated[
        Path | None,
        Option(
            "--report",
            metavar="FILE",
            readable=False,
            description="Also write an .html page or a .png sheet.",
        ),
    ] = None,
    force: options.Force = False,
    verbose: Annotated[
        bool,
        Option("--verbose", description="Log each stage, its time and the candidates that won."),
    ] = False,
) -> None:
    """Name the fonts in images.

    Each IMAGE is an image, a PDF, an SVG, a directory, or - for standard input.
    """
    if not image_paths and not clipboard:
        raise BadParameter("expected at least one image, or --clipboard", param_hint="IMAGE")
    search_box = _parse_box(box) if box else None
    if report_path:
        options.check_choice(report_path.suffix.lower(), (".html", ".htm", ".png"), "--report")
        options.check_output_path(report_path, force)

    from fontid.api.identification import Identifier, Request
    from fontid.pipeline.results import convert_to_json
    from fontid.utils.files import write_bytes

    if verbose:
        _enable_stage_log()
    request = Request(top or _DEFAULT_TOP, crop, search_box, find, text, page)
    sources, has_error = _collect_sources(image_paths, clipboard)
    report = _create_report(report_path, sources) if report_path else None
    with show_progress() as on_progress:
        identifier = Identifier(
            model,
            only_mine=only_mine,
            only_free=only_free,
            batch=len(sources) > 2 and not verbose,  # Threads would interleave their logs.
            report=on_progress,
        )
    indexes, is_terminal = identifier.matchers.indexes, sys.stdout.isatty()
    previews = previews and not json_output and is_terminal
    should_hint = bool(indexes and not indexes.has_user_fonts and not json_output)
    results = (
        identifier.identify_all(sources, request)
        if report or previews or verbose
        else ((result, None) for result in identifier.identify_in_processes(sources, request))
    )
    for result, image in results:
        comparisons = []
        if image and (report or previews):
            from fontid.reporting.previews import build_comparison

            comparisons = [
                build_comparison(image, region, indexes, sample) for region in result.regions
            ]
        if report:
            report.add_result(result, image, comparisons)
        # The report must be written even if standard output is closed early, as by `head`.
        with suppress_broken_pipe() if report else nullcontext():
            if json_output:
                print_json(convert_to_json(result))
            else:
                _print_result(
                    result, comparisons if previews else [], brief=not top and is_terminal
                )
            if should_hint and _has_low_confidence(result):
                should_hint = False
                print_message(_INDEX_HINT)
        has_error |= result.status == "error"
    if report_path and report:
        write_bytes(report_path, report.finish())
    if has_error:
        raise Exit(1)


def _enable_stage_log() -> None:
    import logging

    from fontid.utils.stage_log import logger

    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.DEBUG)


def _has_low_confidence(result: "Result") -> bool:
    confidences = {r.typeface.confidence for r in result.regions if r.names == "font"}
    return bool(confidences) and "sure" not in confidences


def _parse_box(text: str) -> "Box":
    try:
        x0, y0, x1, y1 = (
            round(float(number)) for number in text.strip("()[] ").replace(",", " ").split()
        )
    except (ValueError, OverflowError) as error:
        raise BadParameter(
            f"expected four numbers, such as 10,20,400,90, got {text!r}", param_hint="--box"
        ) from error
    if x0 >= x1 or y0 >= y1:
        raise BadParameter(f"expected X0 < X1 and Y0 < Y1, got {text!r}", param_hint="--box")
    return x0, y0, x1, y1


def _collect_sources(paths: tuple[str, ...], clipboard: bool) -> "tuple[list[ImageSource], bool]":
    """Return the image sources for `paths`, and whether a directory among them had no images.

    A directory's other files are listed on standard error.
    """
    from fontid.io.loader import get_skip_message, read_clipboard
    from fontid.utils.files import walk_files

    sources: list[ImageSource] = read_clipboard() if clipboard else []
    has_error = False
    for path in paths:
        if path == "-":
            sources.append(sys.stdin.buffer.read())
        elif not path or not os.path.isdir(path):
            sources.append(path)
        else:
            messages = {file: get_skip_message(file) for file in walk_files(Path(path))}
            for file, message in messages.items():
                if message:
                    print_error(f"Skipped {file}: {message}")
                else:
                    sources.append(file)
            if all(messages.values()):
                print_error(f"{path}: The directory contains no images.")
                has_error = True
    return sources, has_error


def _create_report(path: Path, sources: "Sequence[ImageSource]") -> "HtmlReport | PngReport":
    options.check_output_is_not_input(
        path, (source for source in sources if isinstance(source, str | Path))
    )
    if path.suffix.lower() != ".png":
        from fontid.reporting.html_report import HtmlReport

        return HtmlReport()
    from fontid.reporting.png_report import MAX_IMAGES, PngReport

    if len(sources) > MAX_IMAGES:
        raise FontidError(
            f"A PNG report is limited to {MAX_IMAGES} images, got {len(sources)}; "
            "write an .html report instead."
        )
    return PngReport()


def _print_result(result: "Result", comparisons: "Sequence[Comparison]", *, brief: bool) -> None:
    if result.status == "error":
        print_error(f"{result.image}: {result.message}")
        return
    from fontid.reporting.terminal import Terminal, can_show_images, print_line, print_region

    console = Terminal()
    status_suffix = ": no text found" if result.status == "no_text" else ""
    print_line(console, (result.image, "bold"), status_suffix)
    for region_index, region in enumerate(result.regions):
        previews: list[Uint8Image | None] = []
        if comparisons and can_show_images(console):
            from fontid.reporting.inline import has_image_protocol
            from fontid.reporting.previews import rasterise_specimen

            # Half-block previews need three times as many rows, so only the first match gets one.
            max_regions, max_matches = (
                (_MAX_PREVIEWED_REGIONS, len(region.matches)) if has_image_protocol() else (1, 1)
            )
            if region_index < max_regions:
                comparison = comparisons[region_index]
                previews = [
                    comparison.crop,
                    *map(rasterise_specimen, comparison.specimens[:max_matches]),
                ]
        print_region(console, region, previews[0] if previews else None, previews[1:], brief=brief)
    if result.message:
        print_line(console, "  ", result.message)
