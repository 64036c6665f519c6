"""Train every recipe briefly on a GPU, and compare its outputs there with those on the CPU.

`python benchmarks/gpu_check.py` takes about five minutes. `--device cpu --width 0.1` is a dry run.
"""

import argparse
import copy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random

import torch

from fontid.inference.model import Model
from fontid.synthesis.phrases import filter_renderable_faces
from fontid.synthesis.simulator import Simulator
from fontid.training.data.classifier_batches import create_sample_style
from fontid.training.data.datasets import RenderedImageDataset
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.training.devices import get_hardware_name, resolve_device, to_device
from fontid.training.loop import fit_recipe, run_forward_pass
from fontid.training.options import Run
from fontid.training.recipes.autoencoder import AutoEncoderRecipe
from fontid.training.recipes.base import Recipe
from fontid.training.recipes.classifier import ClassifierRecipe
from fontid.training.recipes.encoder import EncoderRecipe
from fontid.training.recipes.rank_constrained import RankConstrainedRecipe
from fontid.training.recipes.rectifier import RectifierRecipe
from fontid.training.registry import DEEPFONT_CONFIG, DEEPFONT_MINI_CONFIG, SWORDNET_CONFIG
from fontid.typefaces.collection import collect_faces
from fontid.utils.errors import FontidError
from fontid.utils.files import get_bundled_directory

TOLERANCE = 0.02  # Relative to an output's norm. TF32 convolutions have a ten-bit mantissa.


def generate_recipes(
    font_paths: Sequence[Path], width: float, batch_size: int | None
) -> Iterator[tuple[str, Recipe]]:
    """Yield the name and the recipe of each training mode, on `font_paths` at `width`."""
    fonts = filter_renderable_faces(collect_faces(font_paths))
    simulator = Simulator(fonts.faces)
    lines = RenderedImageDataset(fonts, create_sample_style("deepfont", False), "latin")
    tiles = RenderedImageDataset(fonts, create_sample_style("none", True), "latin")
    yield "encoder", EncoderRecipe(simulator, [], width, batch_size)
    yield "leveller", RectifierRecipe(LineCandidateGenerator(simulator, []), batch_size)
    yield "autoencoder", AutoEncoderRecipe(lines, [], 2, width, batch_size)
    yield "deepfont", ClassifierRecipe(DEEPFONT_CONFIG, lines, width, batch_size, fast=False)
    mini = ClassifierRecipe(DEEPFONT_MINI_CONFIG, lines, width, batch_size, fast=False)
    yield "deepfont-mini", mini
    model, network = Model(Path(), mini.description), mini.network.cpu()
    yield "rank 8", RankConstrainedRecipe(mini.config, model, network, lines, 8, batch_size)
    yield "swordnet", ClassifierRecipe(SWORDNET_CONFIG, tiles, width, batch_size, fast=False)
    yield "swordnet --fast", ClassifierRecipe(SWORDNET_CONFIG, tiles, width, batch_size, fast=True)


@torch.no_grad()
def measure_output_difference(recipe: Recipe, device: torch.device) -> float:
    """Return the largest relative difference between `recipe`'s outputs on `device` and the CPU."""
    inputs = torch.as_tensor(recipe.sample_inputs(Random(0))[:8])
    device_outputs = recipe.network.eval()(inputs.to(device))
    cpu_outputs = copy.deepcopy(recipe.network).cpu()(inputs)
    if not isinstance(cpu_outputs, tuple):
        device_outputs, cpu_outputs = [device_outputs], [cpu_outputs]
    differences = [
        (actual.cpu() - expected).norm() / (expected.norm() + 1e-6)
        for actual, expected in zip(device_outputs, cpu_outputs, strict=True)
    ]
    return float(torch.stack(differences).max())


@contextmanager
def record_utilisation(device: torch.device) -> Iterator[list[int]]:
    """Yield a list that, on exit, holds the GPU utilisation of `device` in percent, at 5 Hz."""
    readings: list[int] = []
    if device.type != "cuda":
        yield readings
        return
    command = ["nvidia-smi", f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"]
    command += ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield readings
        finally:
            process.terminate()
        readings += [int(word) for word in process.communicate()[0].split() if word.isdecimal()]


def warm_up_device(recipe: Recipe, device: torch.device) -> None:
    """Run `recipe` once on `device`, which takes seconds to load and select its kernels."""
    torch.backends.cudnn.benchmark = True
    recipe.to(device, memory_format=torch.channels_last)
    run_forward_pass(recipe, to_device(recipe.batch_source(Random(0)), device))[0].backward()
    recipe.zero_grad()


def check_recipe(name: str, recipe: Recipe, run: Run) -> bool:
    """Train `recipe` for `run`, print the row `name`, and return whether it matches the CPU."""
    device, times = resolve_device(run.device), []
    warm_up_device(recipe, device)
    with tempfile.TemporaryDirectory() as directory, record_utilisation(device) as readings:
        state = fit_recipe(
            recipe, run, Path(directory), lambda *_: times.append(time.perf_counter())
        )
    first, last = len(times) // 4, max(1, len(times) - 2)  # Excludes start-up and shutdown.
    throughput = recipe.batch_size * (last - first) / (times[last] - times[first])
    utilisation = f"{statistics.median(readings):.0f}%" if readings else "-"
    difference = measure_output_difference(recipe, device)
    print(
        f"{name:16}{state.step:>7}{throughput:>11,.0f}{utilisation:>6}"
        f"{state.data_wait_seconds / state.elapsed_seconds:>10.0%}"
        f"{state.metrics[-1]['validation_accuracy']:>10.1%}{difference:>10.1e}",
        flush=True,
    )
    return difference < TOLERANCE


def main() -> None:
    """Check every recipe, and raise FontidError if any differs from the CPU."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--fonts", type=Path, nargs="+", default=[get_bundled_directory("fonts")])
    parser.add_argument("--width", type=float, default=1)
    parser.add_argument("--batch-size", type=int)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--reuse", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=25, help="of training for each recipe")
    options = parser.parse_args()
    run = Run(
        minutes=options.seconds / 60,
        device=options.device,
        workers=options.workers,
        reuse=options.reuse,
    )
    print(f"{get_hardware_name(resolve_device(run.device))}, torch {torch.__version__}")
    print(" " * 18 + "steps  samples/s  busy  for data  accuracy  from CPU")
    recipes = generate_recipes(options.fonts, options.width, options.batch_size)
    if failures := [name for name, recipe in recipes if not check_recipe(name, recipe, run)]:
        raise FontidError(f"The device and the CPU disagree on {', '.join(failures)}.")


if __name__ == "__main__":
    try:
        main()
    except FontidError as error:
        sys.exit(str(error))
