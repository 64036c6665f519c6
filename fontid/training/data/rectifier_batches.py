"""The rectifier's batches: loose crops of mostly Latin text, other scripts, and no text."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np

from fontid.preprocessing.strips import RECTIFIER_HEIGHT, standardise
from fontid.synthesis.simulator import Frame
from fontid.training.data.batches import ALL_FACES, Batch, Shard
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.typefaces.scripts import Script

_CROP_WIDTH, _STRIDE = 128, 8  # Pixels.
_CROPS_PER_LINE = 3  # Rendering a line takes longer than degrading it.


@dataclass(frozen=True)
class RectifierBatchSource:
    """Creates crops (N, 1, RECTIFIER_HEIGHT, 128) and their targets (N, 8, 16).

    The target rows are the outputs of `RectifierNetwork` without the two expected errors.
    """

    candidates: LineCandidateGenerator
    batch_size: int

    def __call__(self, rng: Random, shard: Shard = ALL_FACES) -> Batch:
        candidates = self.candidates.select_shard(shard)
        centres = np.arange(_STRIDE / 2, _CROP_WIDTH, _STRIDE)
        images, targets = [], np.zeros((self.batch_size, 8, len(centres)), np.float32)
        for index, target in enumerate(targets):
            frame = _sample_frame(rng)
            if index % _CROPS_PER_LINE == 0:
                length = rng.uniform(0.6, 3) if rng.random() < 0.2 else rng.uniform(6, 13)
                script, line = candidates.render_line(length, rng, latin_probability=0.62)
            if rng.random() < 0.04:
                images.append(standardise(candidates.render_background(frame, rng)))
                continue
            simulated = candidates.simulator.simulate_line(line, frame, rng)
            is_light, is_upside_down = rng.random() < 0.5, rng.random() < 0.17
            image = standardise(simulated.image) * (-1 if is_light else 1)
            _, starts, ends = zip(*simulated.spans, strict=True)
            text_mask = (centres > min(starts)) & (centres < max(ends)) & bool(script)
            baselines = frame.baseline + frame.slope * (centres - _CROP_WIDTH / 2)
            rows = (
                baselines * 2 / RECTIFIER_HEIGHT - 1,
                math.log(frame.size * 2 / RECTIFIER_HEIGHT),
                is_light,
                is_upside_down,
                text_mask[::-1] if is_upside_down else text_mask,
                script is not Script.LATIN,
                script is Script.CHINESE,
                script is Script.CYRILLIC,
            )
            target[:] = np.broadcast_arrays(*rows)
            images.append(image[::-1, ::-1] if is_upside_down else image)
        return np.stack(images)[:, None], targets


def _sample_frame(rng: Random) -> Frame:
    if rng.random() < 0.45:  # As in a second pass, when the line is almost rectified.
        size, baseline, slope = rng.gauss(19, 1.5), rng.gauss(23.5, 1.2), rng.gauss(0, 0.015)
    else:
        size, slope = rng.uniform(9, 30), rng.gauss(0, 0.04 if rng.random() < 0.8 else 0.12)
        baseline = RECTIFIER_HEIGHT / 2 + size * 0.42 + rng.gauss(0, 1 + (30 - size) * 0.12)
    return Frame(RECTIFIER_HEIGHT, _CROP_WIDTH, size, baseline, slope)
