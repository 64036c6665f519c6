"""The `pretrain` subcommand."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option, Typer

from fontid.cli import options
from fontid.cli.output import format_count, print_message, print_skipped, show_progress

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("pretrain")
def pretrain_autoencoder(
    *,
    output_directory: options.RunDirectory,
    data_directory: options.DataDirectory = None,
    unlabelled_directory: Annotated[
        Path | None,
        Option(
            "--real",
            metavar="DIR",
            readable=False,
            description="Unlabelled crops of real text, or whole photos.",
        ),
    ] = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    layer_count: Annotated[
        int,
        Option(
            "--frozen",
            "--depth",
            metavar="K",
            ge=1,
            le=5,
            description="The number of layers to train.",
        ),
    ] = 2,
    width: options.Width = None,
    batch_size: options.BatchSize = None,
    device: options.Device = "auto",
    workers: options.Workers = None,
    seed: options.Seed = 0,
) -> None:
    """Train DeepFont's auto-encoder, for `train --pretrained`."""
    if not data_directory and not unlabelled_directory:
        raise BadParameter("expected --data, --real or both", param_hint="--data")
    from fontid.training import api

    run = api.Run(steps, minutes, device, workers, seed)
    with show_progress() as on_progress:
        result = api.pretrain(
            output_directory,
            data=data_directory,
            real=unlabelled_directory,
            run=run,
            depth=layer_count,
            width=width or 1,
            batch_size=batch_size,
            report=on_progress,
        )
    if result:
        print_message(
            f"Trained for {format_count(result.steps, 'step')}, to a mean squared error of "
            f"{result.validation_loss:.4f}. See {output_directory / 'reconstructions.png'}."
        )
        print_skipped(result.skipped, "file")
