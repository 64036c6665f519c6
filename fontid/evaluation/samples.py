"""Lines with known fonts, encoded once so that several calibrations can score them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import numpy as np

from fontid.catalogue.index import FaceIndex
from fontid.detection.recognised_line import RecognisedLine
from fontid.evaluation.metrics import LabelledImage, resolve_typefaces
from fontid.io.loader import load_image
from fontid.matching.embedding import embed_line, encode_best_view
from fontid.matching.grouping import Group, group_lines
from fontid.matching.scoring import Scorer
from fontid.pipeline.pipeline import Pipeline
from fontid.rendering.renderer import UndrawableError
from fontid.synthesis.phrases import generate_phrase
from fontid.synthesis.samples import SampleStyle
from fontid.typefaces.face import Face
from fontid.typefaces.font import Font
from fontid.utils.arrays import BoolArray, Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.parallel import map_in_threads


@dataclass(frozen=True)
class CalibrationSample:
    """The output of the group stage for one image, with the correct answer."""

    groups: list[Group]  #: The label is about the first.
    is_correct: BoolArray  #: For each face of the index; all False if the index lacks the font.
    typefaces: frozenset[str]  #: The normalised names of the correct typefaces.
    label: LabelledImage | None = None  #: None for a synthetic line.


def _build_sample(
    groups: list[Group],
    families: Sequence[str],
    index: FaceIndex,
    label: LabelledImage | None = None,
) -> CalibrationSample:
    faces = np.concatenate([index.find_family_faces(family) for family in families])
    is_correct = np.isin(index.representative, index.representative[faces])
    return CalibrationSample(groups, is_correct, resolve_typefaces(families, index), label)


def generate_synthetic_samples(
    pipeline: Pipeline, scorer: Scorer, faces: Sequence[Face], count: int
) -> Iterator[CalibrationSample]:
    """Yield about `count` lines of 11 to 70 pixels with every effect, uniformly over `faces`."""
    rng, script = Random("calibration"), scorer.index.script
    faces = [face for face in faces if script in face.scripts]

    def render_images() -> Iterator[tuple[Face, str, Uint8Image]]:
        for face in rng.choices(faces, k=count) if faces else ():
            style = SampleStyle("photo", round(20 * math.exp(1.8 * rng.random())))
            with suppress(UndrawableError):  # A hairline can vanish at the smallest sizes.
                renderer, length = style.create_renderer(Font(face)), rng.choice([2, 6, 12, 20])
                text = generate_phrase(renderer.font, script, length, rng, varied=False)
                yield face, text, style.render_sample(renderer, text, rng).image

    def encode_image(job: tuple[Face, str, Uint8Image]) -> CalibrationSample:
        face, text, image = job  # The text is known, so the slow recognise stage is skipped.
        recognised = RecognisedLine(pipeline.rectify_whole_image(image), text, 1)
        line = encode_best_view(recognised, scorer, pipeline.config.embedding)
        return _build_sample([[line]], [face.family], scorer.index)

    return map_in_threads(encode_image, render_images())


def generate_real_samples(
    pipeline: Pipeline, scorer: Scorer, labels: Sequence[LabelledImage]
) -> Iterator[CalibrationSample]:
    """Yield a sample for each of `labels` whose image has text in the script of `scorer`."""

    def encode_image(label: LabelledImage) -> CalibrationSample:
        try:
            lines = pipeline.find_lines(load_image(label.read()).pixels)
        except FontidError as error:
            raise FontidError(f"{label.name}: {error}") from error
        lines = [line for line in lines if line.script.value == scorer.index.script]
        embedded = [embed_line(line, scorer, pipeline.config.embedding) for line in lines]
        groups = group_lines(embedded, scorer, pipeline.config.grouping)
        return _build_sample(groups, label.families, scorer.index, label)

    return (sample for sample in map_in_threads(encode_image, labels) if sample.groups)
