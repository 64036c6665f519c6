"""Fitting the script classifier, on simulated crops that pass through the rectifier and the OCR."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from random import Random

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from fontid.detection.config import MIN_TEXT_LOGIT
from fontid.detection.script_classifier import (
    SCRIPT_CLASSES,
    SCRIPT_CLASSIFIER_FILE,
    compute_script_features,
)
from fontid.inference.ocr import Ocr
from fontid.inference.rectifier import Rectifier
from fontid.preprocessing.rectification import crop_line, get_image_corners
from fontid.synthesis.simulator import Frame
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.typefaces.scripts import Script
from fontid.utils.arrays import FloatArray, Uint8Image
from fontid.utils.files import write_bytes
from fontid.utils.progress import ProgressCallback

_HIDDEN_SIZE, _MAX_STEPS = 24, 1500
#: Latin and non-text are more frequent in real images than in the simulated crops.
_CLASS_WEIGHTS = {Script.LATIN: 2.0, None: 4.0}
_RENDER_SIZE = 30  # The letter height in pixels, before a crop is rescaled.


def fit_script_classifier(
    directory: Path,
    candidates: LineCandidateGenerator,
    crop_count: int,
    on_progress: ProgressCallback,
) -> None:
    """Fit the classifier for the rectifier in `directory` on `crop_count` crops, and write it."""
    rectifier, ocr, targets = Rectifier(directory), Ocr(), []
    features: list[FloatArray] = []
    crops = islice(_generate_crops(candidates), crop_count)
    for done_count, (script, pixels) in enumerate(crops, 1):
        line = rectifier.rectify_line(crop_line(pixels, get_image_corners(pixels)))
        if line.text_logit > MIN_TEXT_LOGIT or not features:
            features.append(compute_script_features(line, ocr.recognise_text(line)))
            targets.append(SCRIPT_CLASSES.index(script))
        on_progress(done_count, crop_count, "crops for the script classifier")
    layers = _fit_layers(np.stack(features), targets)
    write_bytes(directory / SCRIPT_CLASSIFIER_FILE, json.dumps(layers).encode())


def _generate_crops(
    candidates: LineCandidateGenerator,
) -> Iterator[tuple[Script | None, Uint8Image]]:
    """Yield script classes and RGB crops, with the margins that a detector would leave."""
    rng = Random("judge")  # The seed of the bundled classifier.
    while True:
        size = 6 * 6 ** rng.random() ** 0.7
        length = rng.uniform(0.3, 3) if rng.random() < 0.4 else rng.uniform(3, 12)
        script, line = candidates.render_line(length, rng, latin_probability=0.45)
        width = line.coverage.shape[1] * _RENDER_SIZE / line.size + rng.uniform(8, 30)
        height = round(_RENDER_SIZE * rng.uniform(1.4, 2))
        baseline = height / 2 + rng.gauss(13, 1.5)
        frame = Frame(height, round(width), _RENDER_SIZE, baseline, rng.gauss(0, 0.01))
        if rng.random() < 0.25:
            script, image = None, candidates.render_background(frame, rng)
        else:
            image = candidates.simulator.simulate_line(line, frame, rng).image
        scale = size / _RENDER_SIZE
        crop = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        yield script, np.dstack([255 - crop if rng.random() < 0.5 else crop] * 3).astype(np.uint8)


def _fit_layers(features: FloatArray, class_indices: list[int]) -> list[list[list[float]]]:
    """Return the two layers' weight matrices, each with its bias as the last column."""
    layers = (
        nn.Linear(features.shape[1], _HIDDEN_SIZE),
        nn.Linear(_HIDDEN_SIZE, len(SCRIPT_CLASSES)),
    )
    network = nn.Sequential(layers[0], nn.Tanh(), layers[1])
    optimiser = torch.optim.Adam(network.parameters(), 0.02, weight_decay=2e-4)
    class_weights = torch.tensor([_CLASS_WEIGHTS.get(script, 1.0) for script in SCRIPT_CLASSES])
    inputs, targets = torch.as_tensor(features), torch.tensor(class_indices)
    for _ in range(min(_MAX_STEPS, len(class_indices))):
        optimiser.zero_grad()
        loss = functional.cross_entropy(network(inputs), targets, class_weights)
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
    return [
        torch.cat([layer.weight, layer.bias[:, None]], 1).double().round(decimals=4).tolist()
        for layer in layers
    ]
