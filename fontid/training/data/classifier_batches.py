"""The classifiers' batches: SwordNet's tiles or DeepFont's patches, with their class indices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

import numpy as np

from fontid.preprocessing import classifier_inputs
from fontid.preprocessing.classifier_inputs import InputPreprocessing
from fontid.synthesis.samples import GLYPH_HEIGHT, LINE_HEIGHT, SampleStyle
from fontid.training.data.batches import ALL_FACES, Batch, Shard
from fontid.training.data.datasets import ImageDataset, LabelledArray
from fontid.training.data.tile_augmentation import degrade_character, scramble_tiles, splice_tiles
from fontid.utils.arrays import Uint8Image

_MAX_CLASS_VECTOR_IMAGES = 100
_PREPROCESSING_SAMPLE_SIZE = 100
_VALIDATION_BATCH_SIZE = 64
_PATCHES_PER_RENDERED_LINE = 4  # Rendering a line costs far more than cropping it.
_SMALL_CLASS_SIZE = 200  # With fewer characters per class, tiles are also scrambled.


def create_sample_style(augment: str, takes_tiles: bool) -> SampleStyle:
    """Return the style with the effects `augment`, of glyphs if `takes_tiles`, else of lines."""
    return SampleStyle(augment, GLYPH_HEIGHT if takes_tiles else LINE_HEIGHT, takes_tiles)


def crop_and_squeeze(image: Uint8Image) -> Uint8Image:
    """Return the line in `image` as DeepFont's patches are cropped from it."""
    return classifier_inputs.squeeze_line(classifier_inputs.crop_to_foreground(image))


@dataclass(frozen=True)
class ClassifierBatchSource:
    """Creates batches of images (N, C, H, W) and class indices (N,) from `dataset`."""

    dataset: ImageDataset
    takes_tiles: bool
    batch_size: int
    augments_tiles: bool = False

    @property
    def _scrambles_tiles(self) -> bool:
        has_small_classes = self.dataset.size < _SMALL_CLASS_SIZE * len(self.dataset.faces)
        return self.takes_tiles and self.augments_tiles and has_small_classes

    def __call__(self, rng: Random, shard: Shard = ALL_FACES) -> Batch:
        if self.dataset.is_rendered and not self.takes_tiles:
            return self._create_patch_batch(rng, shard)
        examples = [self._sample_example(rng, shard) for _ in range(self.batch_size)]
        return self._collate_examples(examples, rng, is_training=True)

    def _create_patch_batch(self, rng: Random, shard: Shard) -> Batch:
        patches, class_indices = [], []
        for index in range(self.batch_size):
            if index % _PATCHES_PER_RENDERED_LINE == 0:
                image, class_index = self._sample_example(rng, shard)
                line = crop_and_squeeze(image)
            patches.append(classifier_inputs.sample_patch(line, rng))
            class_indices.append(class_index)
        return classifier_inputs.make_input_batch(patches), np.array(class_indices)

    def _sample_example(self, rng: Random, shard: Shard) -> LabelledArray:
        shard_classes = range(shard.index, len(self.dataset.faces), shard.count)
        requested_class = rng.choice(shard_classes) if self.dataset.is_rendered else None
        image, class_index = self.dataset.sample_example(rng, requested_class)
        if not (self.takes_tiles and self.augments_tiles):
            return image, class_index
        weights = (20, 35, 45) if self._scrambles_tiles else (50, 50, 0)
        (tile_count,) = rng.choices((1, 2, 4), weights)
        tiles = [image]
        tiles += [self.dataset.sample_example(rng, class_index)[0] for _ in range(tile_count - 1)]
        if not all(map(classifier_inputs.is_tile, tiles)):
            return image, class_index
        if self._scrambles_tiles:
            return scramble_tiles(tiles, rng), class_index
        return splice_tiles(tiles, rng), class_index

    def _preprocess_image(self, image: Uint8Image, rng: Random, is_training: bool) -> Uint8Image:
        if not self.takes_tiles:
            return classifier_inputs.sample_patch(crop_and_squeeze(image), rng)
        # A character cropped from a line has no margins, so training crops some tiles too.
        crop_probability = 0.1 if self._scrambles_tiles else 0.45 if self.augments_tiles else 0.25
        if classifier_inputs.is_tile(image) and not (
            is_training and rng.random() < crop_probability
        ):
            return image
        character = rng.choice(classifier_inputs.split_characters(image, square=True))
        if is_training and self.augments_tiles:
            return degrade_character(character, rng)
        return classifier_inputs.make_tile(character)

    def _collate_examples(
        self, examples: list[LabelledArray], rng: Random, *, is_training: bool = False
    ) -> Batch:
        images = [self._preprocess_image(image, rng, is_training) for image, _ in examples]
        inputs = classifier_inputs.make_input_batch(images, 3 if self.takes_tiles else 1)
        return inputs, np.array([class_index for _, class_index in examples])

    def fit_preprocessing(self) -> InputPreprocessing:
        """Return the test-time preprocessing for a network that is trained on these batches."""
        images = [
            self.dataset.sample_example(Random(seed))[0]
            for seed in range(_PREPROCESSING_SAMPLE_SIZE)
        ]
        preprocessing = InputPreprocessing.fit_to_images(images, tiles=self.takes_tiles)
        if preprocessing.tiles == "raw" and self.augments_tiles and not self._scrambles_tiles:
            return replace(preprocessing, tiles="both")
        return preprocessing

    def generate_validation_batches(self) -> Iterator[Batch]:
        """Yield the dataset's validation examples in batches, identically on every call."""
        all_examples, rng = self.dataset.iterate_validation(), Random(0)
        while examples := list(islice(all_examples, _VALIDATION_BATCH_SIZE)):
            yield self._collate_examples(examples, rng)

    def create_class_batch(self, class_index: int) -> Batch:
        """Return the unlabelled images whose mean features represent `class_index` in `similar`."""
        rng, dataset = Random(class_index), self.dataset
        image_count = min(_MAX_CLASS_VECTOR_IMAGES, max(1, dataset.size // len(dataset.faces)))
        examples = [dataset.sample_example(rng, class_index) for _ in range(image_count)]
        return self._collate_examples(examples, rng)[:1]
