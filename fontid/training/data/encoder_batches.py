"""The encoder's batches: strips of text, with their faces and the positions of their letters."""

import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from fontid.preprocessing import strips
from fontid.synthesis.simulator import Frame, SimulatedLine, Simulator
from fontid.training.data.batches import ALL_FACES, Batch, Shard
from fontid.typefaces.collection import select_popular_designs
from fontid.typefaces.face import Face
from fontid.typefaces.letters import LATIN, SCRIPTS, LetterClasses
from fontid.utils.arrays import FloatArray

STRIP_WIDTH = 160
SPAN_COUNT, _SPACE_COUNT = 32, 8  # Per strip, including padding.
_PADDING_POSITION = -100  # An x coordinate outside every strip.
_MAX_PLAIN_LOG_SCALE = 0.1
_NON_LATIN_WEIGHT = 1.1  # Fewer faces have the other scripts, so each is sampled more often.


def _compute_sampling_weight(face: Face, popular_designs: set[str]) -> float:
    """Favour text faces, the hardest to distinguish, and the common upright and popular ones."""
    is_decorative = face.category in ("display", "handwriting")
    category_weight = 0.6 if is_decorative else 1 if face.category else 0.7
    style_weight = (0.5 if face.italic else 1) * (1 if 300 <= face.weight <= 700 else 0.7)
    popularity_weight = (
        3 + math.log1p(face.collections)
        if face.is_specimen
        else 1 + (face.design in popular_designs)
    )
    return category_weight * style_weight * popularity_weight


class EncoderBatch[Array](NamedTuple):
    """N strips, each with S spans of letters, including padding. Positions are in pixels."""

    images: Array  #: (N, 1, strips.HEIGHT, W), in 0..255.
    face_indices: Array  #: (N,)
    script_indices: Array  #: (N,), into SCRIPTS.
    distortions: Array  #: (N, 3): the logarithms of the stretch and the size, and the slant.
    is_plain: Array  #: (N,): whether the letters' shapes are close to the font's outlines.
    span_classes: Array  #: (N, S)
    span_bounds: Array  #: (N, S, 2): the start and end x coordinates.
    is_accented: Array  #: (N, S)
    space_centres: Array  #: (N, 8): x coordinates.


def _sample_frame(rng: Random) -> Frame:
    """Return a strip's frame, with the errors in size, baseline and slope of the rectifier."""
    size = strips.SIZE * math.exp(rng.gauss(0, 0.12 if rng.random() < 0.2 else 0.035))
    baseline = strips.BASELINE + rng.gauss(0, 1.8 if rng.random() < 0.12 else 0.8)
    return Frame(strips.HEIGHT, STRIP_WIDTH, size, baseline, rng.gauss(0, 0.006))


class EncoderBatchSource:
    """Creates an `EncoderBatch` of `batch_size` strips from `simulator`, labelled by `letters`."""

    def __init__(self, simulator: Simulator, letters: LetterClasses, batch_size: int) -> None:
        self.simulator, self.letters, self.batch_size = simulator, letters, batch_size
        popular_designs = select_popular_designs(simulator.faces)
        self.face_script_pairs = [
            (face_index, script)
            for face_index, face in enumerate(simulator.faces)
            for script in face.scripts.split()
            if script in letters.scripts
        ]
        self._weights = [
            _compute_sampling_weight(simulator.faces[face_index], popular_designs)
            * (1 if script == LATIN else _NON_LATIN_WEIGHT)
            for face_index, script in self.face_script_pairs
        ]

    def __call__(self, rng: Random, shard: Shard = ALL_FACES) -> Batch:
        weights = [
            weight * (face_index in shard)
            for (face_index, _), weight in zip(self.face_script_pairs, self._weights, strict=True)
        ]
        pairs = rng.choices(self.face_script_pairs, weights, k=self.batch_size)
        frames = [_sample_frame(rng) for _ in pairs]
        lines = [
            self.simulator.simulate_sample(face_index, frame, rng, script)
            for (face_index, script), frame in zip(pairs, frames, strict=True)
        ]
        return self._collate_lines(pairs, lines, frames, SPAN_COUNT)

    def sample_inputs(self, rng: Random) -> FloatArray:
        """Return the images of a batch from `rng`, standardised as the network takes them."""
        return np.stack([strips.standardise(image) for (image,) in self(rng)[0]])[:, None]

    def generate_specimen_batches(self) -> Iterator[Batch]:
        """Yield a batch of one long, clean strip for each of `face_script_pairs`."""
        frame = Frame(strips.HEIGHT, 0, strips.SIZE, strips.BASELINE)
        for face_index, script in self.face_script_pairs:
            line = self.simulator.render_specimen(face_index, frame, Random(face_index), script)
            yield self._collate_lines([(face_index, script)], [line], [frame], len(line.spans))

    def _collate_lines(
        self,
        pairs: Sequence[tuple[int, str]],
        lines: Sequence[SimulatedLine],
        frames: Sequence[Frame],
        span_count: int,
    ) -> Batch:
        """Stack `lines`, and truncate or pad the visible spans of each to `span_count`."""
        shape, width = (len(lines), span_count), lines[0].image.shape[1]
        classes, is_accented = np.full(shape, self.letters.other), np.zeros(shape, bool)
        bounds = np.full((*shape, 2), _PADDING_POSITION, np.float32)
        space_centres = np.full((len(lines), _SPACE_COUNT), _PADDING_POSITION, np.float32)
        for row, line in enumerate(lines):
            visible_spans = [
                (self.letters.get_class(text), (start, end), has_accent)
                for (text, start, end), has_accent in zip(line.spans, line.accented, strict=True)
                if end > max(start, 0) and start < width
            ]
            for index, span in enumerate(visible_spans[:span_count]):
                classes[row, index], bounds[row, index], is_accented[row, index] = span
            spaces = [centre for centre in line.spaces if 0 <= centre < width][:_SPACE_COUNT]
            space_centres[row, : len(spaces)] = spaces
        distortions = np.array(
            [
                (
                    math.log(line.stretch),
                    math.log(frame.size / strips.SIZE) + line.log_size,
                    line.slant,
                )
                for line, frame in zip(lines, frames, strict=True)
            ],
            np.float32,
        )
        has_plain_size = np.abs(distortions[:, 1]) < _MAX_PLAIN_LOG_SCALE
        return EncoderBatch(
            images=np.stack([line.image for line in lines])[:, None],
            face_indices=np.array([face_index for face_index, _ in pairs]),
            script_indices=np.array([SCRIPTS.index(script) for _, script in pairs]),
            distortions=distortions,
            is_plain=np.array([line.is_plain for line in lines]) & has_plain_size,
            span_classes=classes,
            span_bounds=bounds,
            is_accented=is_accented,
            space_centres=space_centres,
        )
