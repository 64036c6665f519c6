"""The `compress` subcommand."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from fontid.cli import options
from fontid.cli.completion import complete_model
from fontid.cli.output import print_message, show_progress

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("compress")
def compress_model(
    *,
    model: Annotated[
        str,
        Argument(metavar="MODEL", autocompletion=complete_model, hidden=True),
    ],
    output_directory: options.RunDirectory,
    rank: Annotated[
        int | None,
        Option(metavar="K", ge=1, description="Factorise the largest layer to this rank."),
    ] = None,
    int8: Annotated[bool, Option("--int8", description="Quantise to 8 bits.")] = False,
    data_directory: options.DataDirectory = None,
    steps: options.Steps = None,
    minutes: options.Minutes = None,
    device: options.Device = "auto",
) -> None:
    """Make a model smaller and faster.

    MODEL is a bundled model's name, or a model directory. With --rank and --data, it is
    fine-tuned under the rank constraint, for 500 steps by default.
    """
    if not rank and not int8:
        raise BadParameter("expected --rank, --int8 or both", param_hint="--rank")
    from fontid.training import compression
    from fontid.training.options import Run

    with show_progress() as on_progress:
        result = compression.compress(
            model,
            output_directory,
            rank=rank,
            int8=int8,
            data=data_directory,
            run=Run(steps, minutes, device),
            report=on_progress,
        )
    if result:
        print_message(f"{'':8}{'size':>12}{'parameters':>14}{'speed':>12}{'accuracy':>10}")
        for label, metrics in (("before", result.before), ("after", result.after)):
            print_message(
                f"{label:8}{metrics.bytes / 1e6:>9.2f} MB{metrics.parameters:>14,}"
                f"{metrics.milliseconds:>9.1f} ms{metrics.accuracy:>10.1%}"
            )
        print_message(
            f"Speed is for 16 inputs on one core; accuracy is on {result.measured_on}. "
            f"The model is in {output_directory}."
        )
