import os
import re
import time
from pathlib import Path
from textwrap import shorten
from typing import Annotated

from typer import BadParameter, Option, Typer

from fontid.cli import options
from fontid.cli.completion import create_completer
from fontid.cli.output import format_count, print_message, print_skipped, show_progress

_FILE_FORMATS = ("png", "jpeg", "webdataset")

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("render")
def render_dataset(
    *,
    output_directory: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="DIR",
            readable=False,
            description="A new or empty directory, or that of the same dataset.",
        ),
    ] = None,
    font_paths: options.Fonts = (),
    extra_font_paths: options.ExtraFonts = (),
    per_font: Annotated[
        int, Option(metavar="N", ge=1, description="Images per face, over both splits.")
    ] = 100,
    seed: options.Seed = 0,
    workers: Annotated[
        int | None,
        Option(metavar="N", ge=0, show_default="one per core", description="Rendering processes."),
    ] = None,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N",
            show_default="torchrun's rank",
            description="Render only shard I (from 0) of N.",
        ),
    ] = None,
    augment: Annotated[
        options.Augmentation, Option(description="The first three are DeepFont's N, S and F.")
    ] = "photo",
    height: Annotated[
        int | None,
        Option(
            metavar="N",
            ge=16,
            le=1024,
            show_default="105, or 96 with --glyphs",
            description="The image height in pixels.",
        ),
    ] = None,
    glyphs: Annotated[
        bool, Option("--glyphs", description="Render single characters on square tiles, not lines.")
    ] = False,
    texts: Annotated[
        tuple[str, ...],
        Option(
            "--text",
            metavar="TEXT",
            show_default="English words",
            description="Render this text; may be repeated.",
        ),
    ] = (),
    corpus_path: Annotated[
        Path | None,
        Option(
            "--corpus",
            metavar="FILE",
            readable=False,
            description="Render the lines of this UTF-8 file.",
        ),
    ] = None,
    charset: Annotated[
        str | None,
        Option(
            metavar="NAME|CHARACTERS",
            autocompletion=options.complete_charset,
            description="latin, digits, cyrillic, greek, chinese, or the characters themselves.",
        ),
    ] = None,
    validation_fraction: Annotated[
        float,
        Option(
            "--validation",
            metavar="X",
            ge=0,
            le=0.9,
            description="The fraction of images in the validation split.",
        ),
    ] = 0.1,
    file_format: Annotated[
        str,
        Option(
            "--format",
            metavar="FORMAT",
            autocompletion=create_completer(*_FILE_FORMATS),
            description="png, jpeg or webdataset.",
        ),
    ] = "png",
    backgrounds_directory: options.Backgrounds = None,
    preview: Annotated[
        bool, Option("--preview", description="Write only one contact sheet, next to --out.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Render a labelled dataset of text images."""
    if not output_directory and not preview:
        raise BadParameter("expected an output directory, or --preview", param_hint="--out")
    file_format = {"jpg": "jpeg"}.get(file_format.lower(), file_format.lower())
    options.check_choice(file_format, _FILE_FORMATS, "--format")
    shard_index, shard_count = _parse_shard(shard)
    output_path = output_directory or Path("preview.png")
    if preview:
        if output_path.suffix.lower() != ".png":
            output_path = output_path.resolve()
            output_path = output_path.with_name(f"{output_path.name}-preview.png")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        options.check_output_path(output_path, force)

    from fontid.synthesis import dataset
    from fontid.utils.parallel import get_core_count

    start_time = time.monotonic()
    with show_progress() as on_progress:
        result = dataset.render(
            output_path,
            font_paths + extra_font_paths,
            per_font=per_font,
            seed=seed,
            workers=get_core_count() if workers is None else workers,
            shard=(shard_index, shard_count),
            augment=augment,
            height=height,
            glyphs=glyphs,
            text=texts,
            corpus=corpus_path,
            charset=charset,
            validation=validation_fraction,
            file_format=file_format,
            backgrounds=backgrounds_directory,
            preview=preview,
            overwrite=force,
            report=on_progress,
        )
    elapsed_seconds = time.monotonic() - start_time
    splits = ", ".join(f"{count:,} {split}" for split, count in result.splits.items())
    summary = f"{format_count(result.images, 'image')} of {format_count(result.faces, 'face')}"
    print_message(
        f"A sheet of {summary} is in {output_path}."
        if preview
        else f"{summary} ({splits} each) in {output_path}, after {elapsed_seconds:.1f} s."
    )
    if result.train_only:
        print_message(
            f"No validation text can be rendered in {format_count(len(result.train_only), 'face')}"
            f", whose images are all in train: {shorten(', '.join(result.train_only), 200)}"
        )
    if not result.complete:
        print_message("The dataset is incomplete until its other shards have run.")
    print_skipped(result.skipped_fonts, "font")
    print_skipped(result.skipped_texts, "text")


def _parse_shard(shard: str | None) -> tuple[int, int]:
    """Return the index and count in `shard`, by default those of RANK and WORLD_SIZE."""
    shard = shard or f"{os.environ.get('RANK', 0)}/{os.environ.get('WORLD_SIZE', 1)}"
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)
    if not match or int(match[1]) >= int(match[2]):
        raise BadParameter(f"expected I/N with 0 <= I < N, got {shard!r}", param_hint="--shard")
    return int(match[1]), int(match[2])
