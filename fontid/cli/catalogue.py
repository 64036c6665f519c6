from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from fontid.cli import options
from fontid.cli.output import format_count, print_message, print_skipped, show_progress

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("catalogue")
def catalogue_fonts(
    *,
    font_paths: Annotated[
        tuple[Path, ...],
        Argument(metavar="PATH", readable=False, hidden=True),
    ],
    output_directory: Annotated[
        Path,
        Option(
            "--out",
            metavar="DIR",
            readable=False,
            description="A new or empty directory, to pass to --model later.",
        ),
    ],
    model: options.Model = options.DEFAULT_MODEL,
    fresh: Annotated[
        bool, Option("--fresh", description="Start from an empty catalogue, not the model's.")
    ] = False,
    metadata_paths: Annotated[
        tuple[Path, ...],
        Option(
            "--facts",
            metavar="CSV",
            readable=False,
            description="A table that overrides each `families.csv`; may be repeated.",
        ),
    ] = (),
    label_paths: Annotated[
        tuple[Path, ...],
        Option(
            "--real",
            metavar="LABELS.csv",
            readable=False,
            description="Labelled images to calibrate on; may be repeated.",
        ),
    ] = (),
) -> None:
    """Build or extend a model's catalogue, with no training.

    Each PATH is a font, or a directory of fonts and specimens.
    """
    from fontid.api.cataloguing import build_catalogue

    with show_progress(resumable=False) as on_progress:
        result = build_catalogue(
            output_directory,
            font_paths,
            model=model,
            fresh=fresh,
            facts=metadata_paths,
            real=label_paths,
            report=on_progress,
        )
    families = format_count(len({face.family for face in result.added}), "family", "families")
    print_message(
        f"Catalogued {format_count(len(result.added), 'face')} of {families}. "
        f"The model is in {output_directory}."
    )
    print_skipped(result.skipped, "face")
