from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from fontid.cli import options
from fontid.cli.output import print_error, print_json, print_message, show_progress

_OPTIONAL_METRICS = (
    "italic_right",
    "weight_within_100",
    "sure",
    "right_when_sure",
    "calibration_error",
)

app = Typer(add_completion=False, rich_markup_mode=None)


@app.command("evaluate")
def evaluate_model(
    *,
    labels_path: Annotated[
        Path,
        Argument(metavar="LABELS.csv|DIR", readable=False, hidden=True),
    ],
    model: options.Model = options.DEFAULT_MODEL,
    json_output: options.JsonOutput = False,
    crop: options.Crop = False,
    misses_path: Annotated[
        Path | None,
        Option(
            "--misses",
            metavar="FILE.png",
            readable=False,
            description="Write a contact sheet of the misclassified images.",
        ),
    ] = None,
    force: options.Force = False,
) -> None:
    """Measure accuracy by family and by typeface on labelled images.

    The labels are a CSV of path and family, or a directory with a subdirectory per class.
    """
    if misses_path:
        options.check_choice(misses_path.suffix.lower(), (".png",), "--misses")
        options.check_output_path(misses_path, force)
        from fontid.evaluation.metrics import read_labels

        options.check_output_is_not_input(
            misses_path, [labels_path, *(label.path for label in read_labels(labels_path))]
        )
    from fontid.api.evaluation import evaluate

    with show_progress() as on_progress:
        evaluation = evaluate(labels_path, model=model, crop=crop, report=on_progress)
    summary = evaluation.summary()
    for outcome in evaluation.outcomes:
        if outcome.result.status == "error":
            print_error(f"{outcome.label.name}: {outcome.result.message}")
    if misses_path:
        from fontid.reporting.png_report import render_miss_sheet
        from fontid.utils.files import write_bytes

        misses = [outcome for outcome in evaluation.outcomes if outcome.rank != 1]
        write_bytes(misses_path, render_miss_sheet(misses))
    if json_output:
        print_json(summary)
    else:
        _print_summary(summary)
    if summary["errors"]:
        raise Exit(1)


def _print_summary(summary: dict[str, Any]) -> None:
    """Print accuracy by kind, then the other metrics of the first match and of the typeface."""
    print_message(
        f"{'kind':14}{'images':>9}{'top-1':>8}{'top-5':>8}{'typeface':>10}{'no answer':>11}"
    )
    for kind, row in (summary["kinds"] | {"all": summary}).items():
        print_message(
            f"{kind:14}{row['count']:>9}{row['top1']:>8.1%}{row['top5']:>8.1%}"
            f"{row['typeface']['top1']:>10.1%}{row['no_answer']:>11}"
        )
    for key in _OPTIONAL_METRICS:
        if summary[key] is not None:
            typeface_value = summary["typeface"].get(key)
            typeface_cell = "" if typeface_value is None else f"{typeface_value:>18.1%}"
            print_message(f"{key.replace('_', ' '):23}{summary[key]:>8.1%}{typeface_cell}")
