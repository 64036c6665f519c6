"""The finishing steps: the files that each architecture writes next to its exported network."""

from contextlib import closing

import torch
from torch import nn

from fontid.catalogue import building
from fontid.catalogue.storage import VECTORS_FILE
from fontid.evaluation.calibration import calibrate_model
from fontid.inference.model import Model
from fontid.inference.tensor_file import save_arrays
from fontid.training import plots
from fontid.training.data.classifier_batches import ClassifierBatchSource
from fontid.training.data.dataloader import load_batches
from fontid.training.devices import resolve_device
from fontid.training.options import Run, TrainingOptions
from fontid.training.recipes.autoencoder import AutoEncoderRecipe
from fontid.training.recipes.classifier import ClassifierRecipe
from fontid.training.recipes.encoder import EncoderRecipe
from fontid.training.recipes.rectifier import RectifierRecipe
from fontid.training.recipes.script_classifier import fit_script_classifier
from fontid.utils.progress import ProgressCallback

_MIN_SCRIPT_CROPS, _SCRIPT_CROPS_PER_STEP = 20, 2


def finish_encoder(recipe: EncoderRecipe, model: Model, options: TrainingOptions) -> None:
    """Build the catalogue of `recipe`'s fonts in `model`, and calibrate it, if `options` ask."""
    if not options.builds_catalogue:
        return
    faces, on_progress = recipe.catalogue_faces, options.on_progress
    result = building.build_catalogue_files(model, faces, on_progress)
    recipe.skipped += result.skipped
    calibrate_model(model, result.added, on_progress=on_progress)


def finish_classifier(recipe: ClassifierRecipe, model: Model, options: TrainingOptions) -> None:
    """Write the class vectors of `recipe`'s network to `model`."""
    write_class_vectors(
        model, recipe.network, recipe.batch_source, options.run, options.on_progress
    )


def finish_rectifier(recipe: RectifierRecipe, model: Model, options: TrainingOptions) -> None:
    """Fit the script classifier of `model`, on a number of crops that grows with the run."""
    step_count = model.description["training"]["steps"]
    crop_count = max(_MIN_SCRIPT_CROPS, _SCRIPT_CROPS_PER_STEP * step_count)
    fit_script_classifier(model.directory, recipe.candidates, crop_count, options.on_progress)


def finish_autoencoder(recipe: AutoEncoderRecipe, model: Model, options: TrainingOptions) -> None:
    """Plot the reconstructions of `recipe`'s validation patches in `model`'s directory."""
    (patches,) = next(iter(recipe.generate_validation_batches()))
    plots.write_reconstructions(model.directory, recipe.network.cpu().eval(), patches)


@torch.no_grad()
def write_class_vectors(
    model: Model,
    network: nn.Module,
    batch_source: ClassifierBatchSource,
    run: Run,
    on_progress: ProgressCallback,
) -> None:
    """Write the mean features of `network` for each class of `batch_source` to `model`.

    `run` gives the device and the number of workers.
    """
    device, class_count = resolve_device(run.device), len(model.labels)
    network, means = network.to(device).eval(), []
    batches = load_batches(batch_source.create_class_batch, range(class_count), device, run.workers)
    with closing(batches):
        for (images,) in batches:
            means.append(network(images)[1].mean(0))
            on_progress(len(means), class_count, "class vectors")
    vectors = torch.stack(means).half().cpu().numpy()
    save_arrays(model.directory / VECTORS_FILE, {"classes": vectors}, model=model.id)
