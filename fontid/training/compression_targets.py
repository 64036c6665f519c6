"""The parts of `compress` that differ between the encoder and the classifiers."""

from itertools import islice
from pathlib import Path
from random import Random
from typing import Protocol

import numpy as np
from torch import nn

from fontid.catalogue import building
from fontid.catalogue.storage import VECTORS_FILE
from fontid.detection.recognised_line import RecognisedLine
from fontid.evaluation.metrics import Outcome, read_labels
from fontid.inference.model import Model
from fontid.inference.onnx_session import OnnxSession
from fontid.inference.tensor_file import TensorFile, save_arrays
from fontid.matching.calibration import Calibration
from fontid.matching.embedding import encode_best_view
from fontid.pipeline.pipeline import Pipeline
from fontid.pipeline.request import Request
from fontid.synthesis import effects, texts
from fontid.synthesis.simulator import Simulator
from fontid.training.data.classifier_batches import ClassifierBatchSource, create_sample_style
from fontid.training.data.datasets import RenderedImageDataset, StoredImageDataset
from fontid.training.data.encoder_batches import EncoderBatchSource
from fontid.training.finishing import write_class_vectors
from fontid.training.options import Run
from fontid.training.recipes.base import Recipe
from fontid.training.recipes.classifier import ClassifierConfig
from fontid.training.recipes.rank_constrained import RankConstrainedRecipe
from fontid.typefaces.collection import FaceCollection, collect_faces
from fontid.utils.arrays import FloatArray, IndexArray
from fontid.utils.errors import FontidError
from fontid.utils.files import get_bundled_directory
from fontid.utils.progress import ProgressCallback

BATCH_SIZE = BATCH_COUNT = 16
_RENDERED_LINE_COUNT = 200


class CompressionTarget(Protocol):
    """A model to compress, with the data to calibrate, fine-tune and measure it on."""

    input_batches: list[FloatArray]  #: Network inputs, of at most BATCH_SIZE each.
    test_set_name: str  #: What `measure_accuracy` uses, as a phrase for the user.

    def create_recipe(self, network: nn.Module, rank: int) -> Recipe | None:
        """Return the recipe that fine-tunes `network` at `rank`, or None if there is no data."""

    def write_references(
        self, compressed: Model, network: nn.Module, run: Run, on_progress: ProgressCallback
    ) -> None:
        """Write the files that the model `compressed` needs in addition to its `network`."""

    def measure_accuracy(self, model: Model) -> float:
        """Return the top-1 accuracy of `model`, the original or the compressed one."""


def _collect_bundled_faces() -> FaceCollection:
    return collect_faces([get_bundled_directory("fonts")])


class EncoderTarget:
    """The encoder `original`. The labelled images at `data_path` serve only to measure accuracy."""

    def __init__(self, original: Model, data_path: Path | None) -> None:
        self._original = original
        self._labelled_images = read_labels(data_path) if data_path else None
        self.test_set_name = "your images" if data_path else "lines rendered from the index"
        simulator = Simulator(_collect_bundled_faces().faces)
        batch_source = EncoderBatchSource(simulator, original.letters, BATCH_SIZE)
        self.input_batches: list[FloatArray] = [
            batch_source.sample_inputs(Random(seed)) for seed in range(BATCH_COUNT)
        ]

    def create_recipe(self, network: nn.Module, rank: int) -> None:
        """Return None: the encoder trains on font files, which `compress` does not take."""

    def write_references(
        self, compressed: Model, network: nn.Module, run: Run, on_progress: ProgressCallback
    ) -> None:
        """Copy the catalogue and the calibration to `compressed`."""
        building.copy_catalogue(self._original, compressed)
        Calibration.load(self._original).save(compressed)

    def measure_accuracy(self, model: Model) -> float:
        """Score `model` on the labelled images, or else on lines rendered from its catalogue."""
        pipeline = Pipeline(model)
        if self._labelled_images is None:
            return _measure_rendered_accuracy(pipeline, model)
        ranks = [
            Outcome.from_result(image, pipeline.identify_source(image.read(), Request())[0]).rank
            for image in self._labelled_images
        ]
        return float(np.mean([rank == 1 for rank in ranks]))


def _measure_rendered_accuracy(pipeline: Pipeline, model: Model) -> float:
    matchers = map(pipeline.matchers.get_index_matcher, model.letters.scripts)
    scorer = next(filter(None, matchers)).scorer
    index, rng, correct_count = scorer.index, Random(0), 0
    face_indices = np.flatnonzero(index.has_outlines).tolist() or [0]
    for face_index in rng.choices(face_indices, k=_RENDERED_LINE_COUNT):
        if glyph_set := index.get_glyph_set(face_index):
            text = texts.generate_latin_phrase(rng, 10, texts.load_words(), varied=False)
            line = glyph_set.render_text(text, 36)
            image = effects.simulate_photograph(
                np.pad(line.coverage, 6), line.size, rng, {}, colour=True
            )
            recognised = RecognisedLine(pipeline.rectify_whole_image(image), line.text, 1)
            best_index = scorer.score_embedding(
                encode_best_view(recognised, scorer).embedding
            ).best_face
            correct_count += index.design_ids[best_index] == index.design_ids[face_index]
    return float(correct_count / _RENDERED_LINE_COUNT)


class ClassifierTarget:
    """The classifier `original` of `config`, with its dataset at `data_path`.

    Without a dataset, the inputs are rendered in the bundled fonts, and the original's predictions
    are the targets.
    """

    def __init__(self, config: ClassifierConfig, original: Model, data_path: Path | None) -> None:
        self._config, self._original = config, original
        self._dataset = StoredImageDataset(data_path) if data_path else None
        if self._dataset and list(self._dataset.faces) != original.labels:
            raise FontidError(
                f"{data_path} does not have the classes that {original.directory} was trained on."
            )
        takes_tiles = config.architecture.takes_tiles
        dataset = self._dataset or RenderedImageDataset(
            _collect_bundled_faces(), create_sample_style("photo", takes_tiles), "latin"
        )
        self._batch_source = ClassifierBatchSource(dataset, takes_tiles, BATCH_SIZE)
        batches = list(islice(self._batch_source.generate_validation_batches(), BATCH_COUNT))
        self.input_batches: list[FloatArray] = [
            images[start : start + BATCH_SIZE]
            for images, _ in batches
            for start in range(0, len(images), BATCH_SIZE)
        ]
        self._targets: IndexArray = np.concatenate([targets for _, targets in batches])
        self.test_set_name = (
            "validation images"
            if data_path
            else "rendered text, against the original's predictions"
        )

    def _predict_classes(self, model: Model) -> IndexArray:
        session = OnnxSession(model.network_path)
        return np.concatenate([session(batch)[0].argmax(1) for batch in self.input_batches])

    def create_recipe(self, network: nn.Module, rank: int) -> Recipe | None:
        """Return the recipe that fine-tunes `network` at `rank`, or None without a dataset."""
        if not self._dataset:
            return None
        return RankConstrainedRecipe(self._config, self._original, network, self._dataset, rank)

    def write_references(
        self, compressed: Model, network: nn.Module, run: Run, on_progress: ProgressCallback
    ) -> None:
        """Recompute the class vectors if `compressed` is factorised, given a dataset; else copy."""
        if self._dataset and compressed.description.get("rank"):
            write_class_vectors(compressed, network, self._batch_source, run, on_progress)
        else:
            vectors = TensorFile(self._original.directory / VECTORS_FILE)["classes"]
            path = compressed.directory / VECTORS_FILE
            save_arrays(path, {"classes": vectors}, model=compressed.id)

    def measure_accuracy(self, model: Model) -> float:
        """Return the fraction of `input_batches` for which `model` predicts the target."""
        targets = self._targets if self._dataset else self._predict_classes(self._original)
        return float((self._predict_classes(model) == targets).mean())
