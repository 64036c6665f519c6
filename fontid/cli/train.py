"""The `train` subcommand."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option, Typer

from fontid.cli import options
from fontid.cli.completion import complete_pretrained_model
from fontid.cli.output import format_count, print_message, print_skipped, show_progress
from fontid.inference.architectures import ENCODER, TRAINABLE_ARCHITECTURES

if TYPE_CHECKING:  # A type checker cannot evaluate a computed Literal.
    ArchitectureName = str
else:
    ArchitectureName = Literal[*TRAINABLE_ARCHITECTURES]

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("train")
def train_model(
    *,
    output_directory: options.RunDirectory,
    font_paths: options.Fonts = (),
    extra_font_paths: options.ExtraFonts = (),
    data_directory: options.DataDirectory = None,
    architecture: Annotated[
        ArchitectureName | None,
        Option(
            "--arch",
            show_default=f"{ENCODER}, or inferred from the images of --data",
            description="The network architecture.",
        ),
    ] = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    device: options.Device = "auto",
    pretrained: Annotated[
        str | None,
        Option(
            metavar="NAME|DIR",
            autocompletion=complete_pretrained_model,
            description="Initialise from this model, or from a `pretrain` output.",
        ),
    ] = None,
    frozen_layer_count: Annotated[
        int | None,
        Option(
            "--frozen",
            metavar="K",
            ge=0,
            le=5,
            show_default="2",
            description="The number of DeepFont layers to import and freeze.",
        ),
    ] = None,
    width: options.Width = None,
    batch_size: options.BatchSize = None,
    fast: Annotated[
        bool,
        Option(
            "--fast", description="Train DeepFont or SwordNet with our recipe, not the paper's."
        ),
    ] = False,
    augment: Annotated[
        options.Augmentation | None,
        Option(description="As in `render`, for DeepFont or SwordNet on --fonts."),
    ] = None,
    charset: Annotated[
        str,
        Option(
            metavar="NAME|CHARACTERS",
            autocompletion=options.complete_charset,
            description="As in `render`, for SwordNet on --fonts.",
        ),
    ] = "latin",
    backgrounds_directory: options.Backgrounds = None,
    emblem_paths: Annotated[
        tuple[Path, ...],
        Option(
            "--emblems",
            metavar="FONT|DIR",
            readable=False,
            description="Icon fonts to draw beside the encoder's text; may be repeated.",
        ),
    ] = (),
    layout: Annotated[
        Literal["standard", "large"] | None,
        Option(
            show_default="standard, or that of --pretrained",
            description="The encoder's layout. The large one is for a GPU.",
        ),
    ] = None,
    skips_catalogue: Annotated[
        bool,
        Option(
            "--no-catalogue",
            description="Write only the encoder's network, for `catalogue --fresh` to complete.",
        ),
    ] = False,
    feature_maps: Annotated[
        bool, Option("--feature-maps", description="Also plot each layer's feature maps.")
    ] = False,
    workers: options.Workers = None,
    reuse_count: Annotated[
        int,
        Option(
            "--reuse",
            metavar="N",
            ge=1,
            description="Replay each example about N times, if data loading is the bottleneck.",
        ),
    ] = 1,
    seed: options.Seed = 0,
    learning_rate_scale: Annotated[
        float,
        Option(
            "--rate", metavar="X", ge=0, description="Scale the learning rate, as for fine-tuning."
        ),
    ] = 1.0,
) -> None:
    """Train a model on fonts or on labelled images."""
    font_paths += extra_font_paths
    takes_both = architecture and TRAINABLE_ARCHITECTURES[architecture].takes_fonts_and_data
    if bool(font_paths) == bool(data_directory) and not takes_both:
        raise BadParameter("expected either --fonts or --data", param_hint="--fonts")

    from fontid.training import api

    with show_progress() as on_progress:
        result = api.train(
            output_directory,
            fonts=font_paths,
            data=data_directory,
            architecture=architecture,
            run=api.Run(steps, minutes, device, workers, seed, learning_rate_scale, reuse_count),
            width=width,
            batch_size=batch_size,
            fast=fast,
            pretrained=pretrained,
            frozen=frozen_layer_count,
            augment=augment,
            charset=charset,
            backgrounds=backgrounds_directory,
            emblems=emblem_paths,
            layout=layout,
            catalogue=not skips_catalogue,
            feature_maps=feature_maps,
            report=on_progress,
        )
    if result:
        print_message(
            f"Trained for {format_count(result.steps, 'step')}, to "
            f"{result.validation_accuracy:.1%} on "
            f"{format_count(result.validation_examples, 'validation example')}. "
            f"The model is in {output_directory}."
        )
        if skips_catalogue:
            print_message(
                "It has no catalogue yet: run "
                f"`fontid catalogue FONTS --fresh --model {output_directory} --out DIR`."
            )
        print_skipped(result.skipped, "file")
