"""The tables and plots that a run writes for inspection."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from fontid.utils.arrays import FloatArray, RealArray
from fontid.utils.files import replace_atomically, write_bytes

_MAX_CONFUSION_BINS = 400


def _save_figure(figure: Figure, path: Path) -> None:
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, format="png", dpi=90)


def _escape_formula(cell: object) -> object:
    """A spreadsheet would evaluate a class label that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@")) else cell


def _write_csv(path: Path, rows: Sequence[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_escape_formula, row) for row in rows)
    write_bytes(path, text.getvalue().encode())


def write_curves(directory: Path, metrics: list[dict[str, float]]) -> None:
    """Write the rows `metrics` to `metrics.csv` and `curves.png` in `directory`."""
    rows = [list(row.values()) for row in metrics]
    _write_csv(directory / "metrics.csv", [list(metrics[0]), *rows])
    figure, steps = Figure((9, 3.4), layout="constrained"), [row["step"] for row in metrics]
    for axes, name in zip(figure.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for label, key in (("training", name), ("validation", f"validation_{name}")):
            axes.plot(steps, [row[key] for row in metrics], ".-", label=label)
        axes.set(xlabel="step", ylabel=name)
        axes.legend()
    _save_figure(figure, directory / "curves.png")


def write_confusion_matrix(
    directory: Path, labels: list[str], predictions: Tensor, targets: Tensor
) -> None:
    """Write `confusion.csv` (non-zero counts) and `confusion.png` (by class index) to `directory`.

    `predictions` and `targets` (N,) are indices into `labels`, on the CPU.
    """
    counts = Counter(zip(targets.tolist(), predictions.tolist(), strict=True))
    rows = [
        (labels[target], labels[prediction], count)
        for (target, prediction), count in sorted(counts.items())
    ]
    _write_csv(directory / "confusion.csv", [("true", "guessed", "count"), *rows])
    edges = np.linspace(-0.5, len(labels) - 0.5, min(len(labels), _MAX_CONFUSION_BINS) + 1)
    matrix = np.histogram2d(targets.numpy(), predictions.numpy(), (edges, edges))[0]
    fractions = matrix / np.maximum(matrix.sum(1, keepdims=True), 1)
    figure = Figure((6, 5), layout="constrained")
    axes, extent = figure.subplots(), (edges[0], edges[-1], edges[-1], edges[0])
    figure.colorbar(axes.imshow(fractions, "Blues", vmin=0, vmax=1, extent=extent))
    axes.set(xlabel="predicted class", ylabel="true class")
    _save_figure(figure, directory / "confusion.png")


def _write_grid(path: Path, rows: list[list[RealArray]]) -> None:
    """Write `rows` of 2-D arrays with values from 0 (white) to 1 (black) as one PNG."""
    height, width = rows[0][0].shape
    cells = [
        [
            np.pad(
                cv2.resize(cell, (width, height), interpolation=cv2.INTER_NEAREST),
                2,
                constant_values=0.5,
            )
            for cell in row
        ]
        for row in rows
    ]
    image = (255 - 255 * np.block(cells).clip(0, 1)).astype(np.uint8)
    write_bytes(path, cv2.imencode(".png", image)[1].tobytes())


@torch.no_grad()
def write_reconstructions(directory: Path, network: nn.Module, patches: FloatArray) -> None:
    """Plot the first 24 `patches` (N, 1, H, W), each above its reconstruction by `network`."""
    reconstructions = network(torch.as_tensor(patches[:24])).numpy()
    rows = [
        list(images[start : start + 8, 0])
        for start in (0, 8, 16)
        for images in (patches, reconstructions)
    ]
    _write_grid(directory / "reconstructions.png", rows)


@torch.no_grad()
def write_feature_maps(directory: Path, network: nn.Module, images: FloatArray) -> None:
    """Plot a row for each ReLU of `network`: the first of `images` (N, C, H, W), and 8 channels."""
    rows: list[list[RealArray]] = []

    def record_output(_module: nn.Module, _inputs: object, output: Tensor) -> None:
        maps = output[0, torch.arange(8) % output.shape[1]]
        rows.append([images[0, 0], *(maps / (maps.amax((1, 2), keepdim=True) + 1e-6)).numpy()])

    hooks = [
        module.register_forward_hook(record_output)
        for module in network.modules()
        if isinstance(module, nn.ReLU)
    ]
    network(torch.as_tensor(images[:1]))
    for hook in hooks:
        hook.remove()
    _write_grid(directory / "feature-maps.png", rows)
