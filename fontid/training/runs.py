"""The life cycle of a run's output directory, from its settings to the finished model."""

import json
import zlib
from pathlib import Path
from typing import Any

from fontid.inference.model import CHECKPOINT_FILE, DESCRIPTION_FILE, FORMAT, Model
from fontid.training import export, plots
from fontid.training.checkpoint import TrainingState, check_resumable
from fontid.training.devices import get_hardware_name, join_process_group, resolve_device, to_device
from fontid.training.loop import fit_recipe, validate_recipe
from fontid.training.options import Run
from fontid.training.recipes.base import CORRECTNESS_LABELS, Recipe
from fontid.utils.errors import FontidError
from fontid.utils.files import (
    PARTIAL_SUFFIX,
    PathLike,
    read_versioned_json,
    require_empty_directory,
    write_json,
)
from fontid.utils.progress import ProgressCallback

SETTINGS_FILE = "settings.json"
_PATH_SETTINGS = ("fonts", "data", "real", "pretrained", "backgrounds", "emblems", "model")


def resolve_paths(*paths: PathLike | None) -> list[str]:
    """Return the absolute form of `paths`, without None, as the value of a path setting."""
    return [str(Path(path).resolve()) for path in paths if path]


def check_output_directory(directory: Path, settings: dict[str, Any]) -> None:
    """Require `directory` to be new, empty, or an unfinished run with the same `settings`."""
    if (directory / DESCRIPTION_FILE).exists():
        raise FontidError(
            f"{directory} already holds a finished model; choose another directory, and continue "
            "from this one with --pretrained."
        )
    if not (directory / SETTINGS_FILE).exists():
        try:
            require_empty_directory(directory)
        except FontidError:
            # Under torchrun, rank 0 may have started the run in the meantime.
            if not (directory / SETTINGS_FILE).exists():
                raise
        return
    stored = read_versioned_json(directory / SETTINGS_FILE, FORMAT)
    check_resumable(stored["format"], directory)
    for key, value in json.loads(json.dumps(settings)).items():
        if stored.get(key) != value:
            raise FontidError(
                f"{directory} holds a run with {key.replace('_', '-')} {stored.get(key)}, not "
                f"{value}; give the same value to resume it, or choose another directory."
            )


def write_settings(directory: Path, settings: dict[str, Any]) -> None:
    """Create `directory`, and mark it as an unfinished run with `settings`."""
    directory.mkdir(parents=True, exist_ok=True)
    write_json(directory / SETTINGS_FILE, {"format": FORMAT, **settings})


def _check_inputs_unchanged(directory: Path, inputs_hash: str) -> None:
    """Other classes would mislabel the outputs, and other images might leak into validation."""
    if (directory / CHECKPOINT_FILE).exists() and (
        read_versioned_json(directory / SETTINGS_FILE, FORMAT).get("inputs") != inputs_hash
    ):
        raise FontidError(
            f"The classes or images have changed since the run in {directory} began; restore them "
            "to resume it, or choose another directory."
        )


def run_recipe(
    recipe: Recipe,
    run: Run,
    directory: Path,
    settings: dict[str, Any],
    on_progress: ProgressCallback,
) -> TrainingState | None:
    """Train `recipe` in `directory`, then write its curves and its confusion matrix.

    `settings` and a summary of `run` go into `recipe.description["training"]`. Return None on
    every rank but 0.
    """
    device, labels = resolve_device(run.device), recipe.description["labels"]
    inputs_hash = f"{zlib.crc32(ascii((labels, recipe.fingerprint)).encode()):x}"
    _check_inputs_unchanged(directory, inputs_hash)
    with join_process_group(device) as rank:
        if rank == 0:
            write_settings(directory, settings | {"inputs": inputs_hash})
        state = fit_recipe(recipe, run, directory, on_progress)
    if rank:
        return None
    recipe.prepare_export()
    plots.write_curves(directory, state.metrics)
    batches = (to_device(batch, device) for batch in recipe.generate_validation_batches())
    _, predictions, targets = validate_recipe(recipe, batches)
    if labels != CORRECTNESS_LABELS:
        plots.write_confusion_matrix(directory, labels, predictions.cpu(), targets.cpu())
    # A model may be shared, and the names of its author's directories are private.
    public_settings = {key: value for key, value in settings.items() if key not in _PATH_SETTINGS}
    recipe.description["training"] = public_settings | {
        "steps": state.step,
        "examples": state.example_count,
        "reuse": run.reuse,
        "minutes": round(state.elapsed_seconds / 60, 1),
        "share_waiting_for_data": round(state.data_wait_seconds / state.elapsed_seconds, 3),
        "hardware": get_hardware_name(device),
        "validation_accuracy": state.metrics[-1]["validation_accuracy"],
        "validation_examples": len(targets),
    }
    return state


def create_model(directory: Path, description: dict[str, Any]) -> Model:
    """Return the model of the network in `directory`. `Model.open` fails until `finalise_model`."""
    network_id = export.compute_network_id(directory)
    return Model(directory, description | {"format": FORMAT, "id": network_id})


def finalise_model(model: Model) -> None:
    """Write the description of `model`, which marks it as complete, and delete the run's files."""
    write_json(model.directory / DESCRIPTION_FILE, model.description)
    for path in (
        model.directory / CHECKPOINT_FILE,
        model.directory / SETTINGS_FILE,
        *model.directory.glob(f".*{PARTIAL_SUFFIX}"),
    ):
        path.unlink(missing_ok=True)
