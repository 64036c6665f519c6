"""The classifiers' datasets: stored images, or images rendered from fonts on demand."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Protocol

import cv2
from torch.utils.data import get_worker_info

from fontid.io.loader import load_image
from fontid.preprocessing import classifier_inputs
from fontid.synthesis import plan, texts
from fontid.synthesis.corpus import TRAIN, VALIDATION, Corpus, CorpusRenderer
from fontid.synthesis.samples import SampleStyle
from fontid.synthesis.stored_dataset import Example, StoredDataset
from fontid.typefaces.collection import FaceCollection
from fontid.typefaces.face import Face, Skipped
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

_MAX_CACHE_BYTES = 2**30  # For all workers of a process together.
_MAX_OPEN_FACES = 4096  # Per worker.
_MAX_CACHED_GLYPHS = 300_000  # For all workers of a process together; each takes about 4 kB.
_MAX_VALIDATION_SIZE, _MAX_VALIDATION_PER_CLASS = 2000, 100
_MAX_RENDERED_PER_CLASS = 1000  # Per epoch.
_HOLD_OUT_DIVISOR = 30
_MAX_LOAD_ATTEMPTS = 100

#: A greyscale image, dark on light, and the index of its class in `ImageDataset.faces`.
LabelledArray = tuple[Uint8Image, int]


class ImageDataset(Protocol):
    """Labelled images, split into training and validation examples."""

    faces: dict[str, Face]  #: By label, in the order of the class indices.
    size: int  #: The number of training examples in an epoch.
    validation_size: int
    fingerprint: str  #: Changes with the examples, and so with the validation split.
    skipped: list[Skipped]
    is_rendered: bool  #: Whether examples are rendered on demand, from open fonts.

    def sample_example(self, rng: Random, class_index: int | None = None) -> LabelledArray:
        """Return a random training example of `class_index`, or of any class if it is None."""

    def iterate_validation(self) -> Iterator[LabelledArray]:
        """Yield the validation examples, or raise FontidError if there is none."""


def _normalise_image(image: Uint8Image) -> Uint8Image:
    return classifier_inputs.normalise_polarity(
        cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    )


def _get_worker_count() -> int:
    worker = get_worker_info()
    return worker.num_workers if worker else 1


def _hash_example(example: Example) -> int:
    return zlib.crc32(f"{example.label}{example.path.name}{example.start}".encode(errors="replace"))


def _group_by_label(examples: Iterable[Example]) -> dict[str, list[Example]]:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.label, []).append(example)
    return groups


def _select_held_out(examples: list[Example]) -> list[Example]:
    """Select a fraction of `examples` by hash, with one at least from each class that has two."""
    groups = [group[:-1] for group in _group_by_label(sorted(examples, key=_hash_example)).values()]
    eligible = sorted((example for group in groups for example in group), key=_hash_example)
    selected = eligible[: len(examples) // _HOLD_OUT_DIVISOR]
    return sorted({*selected, *(group[0] for group in groups if group)})


class StoredImageDataset:
    """The images in `directory`.

    Only a split named `validation` is used to validate: `val` and `test` are kept for testing.
    """

    is_rendered = False

    def __init__(self, directory: Path) -> None:
        stored = StoredDataset.open(directory)
        self._directory, examples = directory, stored.list_training_examples()
        held_out = stored.splits.get(VALIDATION) or _select_held_out(examples)
        self._training = sorted(set(examples) - set(held_out))
        self._training_by_label = _group_by_label(self._training)
        self.faces = {
            label: face for label, face in stored.faces.items() if label in self._training_by_label
        }
        self._labels = list(self.faces)
        self._class_indices = {label: index for index, label in enumerate(self.faces)}
        held_out = [example for example in held_out if example.label in self.faces]
        self._validation = Random(0).sample(held_out, min(_MAX_VALIDATION_SIZE, len(held_out)))
        self.size, self.validation_size = len(self._training), len(self._validation)
        self.fingerprint = " ".join(
            f"{sum(map(_hash_example, split)):x}" for split in (self._training, held_out)
        )
        self.skipped = [
            Skipped(label, "the class has no training images")
            for label in stored.faces
            if label not in self.faces
        ]
        self._cache: dict[Example, Uint8Image | None] = {}
        self._cached_bytes = 0

    def _load_image(self, example: Example) -> Uint8Image | None:
        if example in self._cache:
            return self._cache[example]
        try:
            image = _normalise_image(load_image(example.read()).pixels)
        except (FontidError, OSError):
            self.skipped.append(Skipped(str(example.path), "it cannot be read as an image"))
            self._cache[example] = None
            return None
        max_bytes = _MAX_CACHE_BYTES // _get_worker_count()
        if self._cached_bytes + image.size <= max_bytes:
            self._cache[example] = image
            self._cached_bytes += image.size
        return image

    def sample_example(self, rng: Random, class_index: int | None = None) -> LabelledArray:
        """Return a random readable training example of `class_index`, or of any class."""
        examples = (
            self._training
            if class_index is None
            else self._training_by_label[self._labels[class_index]]
        )
        for _ in range(_MAX_LOAD_ATTEMPTS):
            example = rng.choice(examples)
            if (image := self._load_image(example)) is not None:
                return image, self._class_indices[example.label]
        raise FontidError(f"The images in {example.path.parent} cannot be read.")

    def iterate_validation(self) -> Iterator[LabelledArray]:
        """Yield the readable validation examples, or raise FontidError if there is none."""
        has_readable_image = False
        for example in self._validation:
            if (image := self._load_image(example)) is not None:
                has_readable_image = True
                yield image, self._class_indices[example.label]
        if not has_readable_image:
            raise FontidError(
                f"{self._directory} has no image to validate on; give each class at least two "
                "readable images."
            )


class RenderedImageDataset:
    """The images that `render` would write for `fonts` in `sample_style`, rendered on demand.

    `charset` applies to single glyphs only. `backgrounds` are greyscale photos.
    """

    is_rendered = True

    def __init__(
        self,
        fonts: FaceCollection,
        sample_style: SampleStyle,
        charset: str,
        backgrounds: Sequence[Uint8Image] = (),
    ) -> None:
        self._corpus = (
            Corpus.from_texts(texts.resolve_charset(charset), 0.2)
            if sample_style.glyphs
            else Corpus.create_default(0.1)
        )
        usable = plan.select_usable_faces(fonts, self._corpus, sample_style)
        labels = plan.make_unique_labels(usable.require_faces())
        # Sorted as in a stored dataset of the same fonts, so that the class indices agree.
        self.faces = dict(sorted(zip(labels, usable.faces, strict=True), key=lambda pair: pair[0]))
        self._faces, self.skipped = list(self.faces.values()), usable.skipped
        self.size = len(self._faces) * min(_MAX_RENDERED_PER_CLASS, len(self._corpus.splits[TRAIN]))
        validation_text_count = len(self._corpus.splits.get(VALIDATION, ()))
        self.validation_size = min(
            _MAX_VALIDATION_SIZE,
            len(self._faces) * min(validation_text_count, _MAX_VALIDATION_PER_CLASS),
        )
        self.fingerprint = f"{self._corpus.compute_fingerprint():x}"
        self._sample_style, self._backgrounds = sample_style, backgrounds
        self._glyph_count = len(set("".join(self._corpus.splits[TRAIN])))
        self._renderers: dict[int, CorpusRenderer] = {}

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_renderers": {}}

    def _render_example(
        self, class_index: int, split: str, sample_index: int, rng: Random
    ) -> LabelledArray:
        if class_index not in self._renderers:
            max_count = _MAX_CACHED_GLYPHS // _get_worker_count() // self._glyph_count
            while len(self._renderers) >= max(1, min(_MAX_OPEN_FACES, max_count)):
                self._renderers.popitem()  # Access is uniformly random, so any eviction will do.
            self._renderers[class_index] = CorpusRenderer(
                self._sample_style.create_renderer(Font(self._faces[class_index])),
                self._sample_style,
                self._corpus,
            )
        renderer = self._renderers[class_index]
        sample = renderer.render_sample(split, sample_index, rng, self._backgrounds)
        return _normalise_image(sample.image), class_index

    def sample_example(self, rng: Random, class_index: int | None = None) -> LabelledArray:
        """Render a random training example of `class_index`, or of any class."""
        class_index = rng.randrange(len(self._faces)) if class_index is None else class_index
        return self._render_example(class_index, TRAIN, rng.getrandbits(30), rng)

    def iterate_validation(self) -> Iterator[LabelledArray]:
        """Render the validation examples, or raise FontidError if there is none."""
        if not self.validation_size:
            raise FontidError(
                "The character set leaves no character to validate on; give at least five."
            )
        rng = Random("validation")
        for index in range(self.validation_size):
            index_in_class, class_index = divmod(index, len(self._faces))
            sample_index = index_in_class + class_index * _MAX_VALIDATION_PER_CLASS
            yield self._render_example(class_index, VALIDATION, sample_index, rng)
