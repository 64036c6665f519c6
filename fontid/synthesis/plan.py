"""The contents of a dataset, computed before rendering and identical on every machine."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from fontid.rendering.renderer import UndrawableError
from fontid.synthesis.corpus import TRAIN, VALIDATION, Corpus, CorpusRenderer
from fontid.synthesis.samples import Sample, SampleStyle
from fontid.typefaces.collection import FaceCollection
from fontid.typefaces.face import Face, Skipped
from fontid.typefaces.font import Font
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

#: Incremented when the file layout changes, or the same settings render different images.
FORMAT_VERSION = 2
MANIFEST_NAME = "dataset.json"
FILE_FORMATS = ("png", "jpeg", "webdataset")
_SAMPLES_PER_RANGE = 50  # Consecutive samples of one face, to amortise opening its font.
_MIN_SAMPLES_PER_TAR = 2000
_MAX_LABEL_LENGTH = 60


class SampleRange(NamedTuple):
    """Consecutive samples of one face."""

    face_index: int
    sample_indices: range


class Chunk(NamedTuple):
    """The unit of parallelism, sharding and resumption. In WebDataset it is one tar file."""

    split: str
    chunk_index: int
    sample_ranges: list[SampleRange]

    @property
    def name(self) -> str:
        """The stem of the chunk's file name."""
        return f"{self.split}-{self.chunk_index:06d}"

    @property
    def sample_count(self) -> int:
        """The number of samples in all ranges."""
        return sum(len(sample_indices) for _, sample_indices in self.sample_ranges)


@dataclass(frozen=True)
class DatasetPlan:
    """All the inputs that determine a dataset's bytes."""

    faces: Sequence[Face]
    labels: Sequence[str]  #: A unique name for each face, valid as a directory name.
    corpus: Corpus
    sample_style: SampleStyle
    split_counts: dict[str, int]  #: The sample count per face, by split.
    seed: int
    file_format: str
    backgrounds: Sequence[Uint8Image] = ()
    #: The indices of the faces that can render no validation text.
    train_only: frozenset[int] = frozenset()

    def count_samples(self, split: str, face_index: int) -> int:
        """Return the number of samples of the face at `face_index` in `split`."""
        if face_index in self.train_only:
            return sum(self.split_counts.values()) if split == TRAIN else 0
        return self.split_counts[split]

    def list_chunks(self) -> Iterator[Chunk]:
        """Yield the chunks of each split, interleaving the faces."""
        is_webdataset = self.file_format == "webdataset"
        min_chunk_size = _MIN_SAMPLES_PER_TAR if is_webdataset else _SAMPLES_PER_RANGE
        for split in self.split_counts:
            chunk, chunk_size = Chunk(split, 0, []), 0
            sample_counts = [self.count_samples(split, index) for index in range(len(self.faces))]
            for start in range(0, max(sample_counts), _SAMPLES_PER_RANGE):
                for face_index, sample_count in enumerate(sample_counts):
                    if start >= sample_count:
                        continue
                    sample_indices = range(start, min(start + _SAMPLES_PER_RANGE, sample_count))
                    chunk.sample_ranges.append(SampleRange(face_index, sample_indices))
                    chunk_size += len(sample_indices)
                    if chunk_size >= min_chunk_size:
                        yield chunk
                        chunk, chunk_size = Chunk(split, chunk.chunk_index + 1, []), 0
            if chunk_size:
                yield chunk

    def create_renderer(self, face_index: int) -> CorpusRenderer:
        """Open the face at `face_index`, and return a renderer of the corpus in it."""
        return _create_renderer(Font(self.faces[face_index]), self.corpus, self.sample_style)

    def render_sample(
        self, renderer: CorpusRenderer, split: str, face_index: int, sample_index: int
    ) -> Sample:
        """Render sample `sample_index` of `split` with `renderer`, created for `face_index`.

        Its random state depends only on the seed, label, split and index, not on earlier samples.
        """
        face_key = f"{self.seed} {self.labels[face_index]}"
        rng = Random(f"{face_key} {split} {sample_index}")
        text_index = zlib.crc32(face_key.encode()) + sample_index
        try:
            return renderer.render_sample(split, text_index, rng, self.backgrounds)
        except UndrawableError as error:
            raise FontidError(f"Cannot render {self.faces[face_index].name}: {error}.") from error

    def build_manifest(self) -> dict[str, Any]:
        """Return the contents of `dataset.json`: settings and input checksums, but no paths."""
        inputs = (
            [Path(face.path).stat().st_size for face in self.faces],
            self.corpus.compute_fingerprint(),
            [zlib.crc32(background.tobytes()) for background in self.backgrounds],
        )
        font_checksum = 0
        for path in dict.fromkeys(face.path for face in self.faces):
            font_checksum = zlib.crc32(Path(path).read_bytes(), font_checksum)
        return {
            "format": FORMAT_VERSION,
            "augment": self.sample_style.augment,
            "height": self.sample_style.height,
            "glyphs": self.sample_style.glyphs,
            "file_format": self.file_format,
            "seed": self.seed,
            "per_font": self.split_counts,
            "inputs": f"{zlib.crc32(repr(inputs).encode()):08x}",
            "fonts": f"{font_checksum:08x}",
            "train_only": [self.labels[face_index] for face_index in sorted(self.train_only)],
            "classes": dict(zip(self.labels, map(get_face_metadata, self.faces), strict=True)),
        }


def get_face_metadata(face: Face) -> dict[str, Any]:
    """Return the fields of `face` that datasets and classifiers store for a class."""
    keys = ("family", "weight", "italic", "variant", "same_latin_as", "licence", "url")
    return {key: getattr(face, key) for key in keys}


def make_unique_labels(faces: Sequence[Face]) -> list[str]:
    """Return a portable directory name for each of `faces`, unique when case is ignored."""
    labels, used_labels = [], set()
    for face in faces:
        slug = re.sub(r"[^\w]+", "-", unicodedata.normalize("NFC", face.name))
        label = slug = slug[:_MAX_LABEL_LENGTH].strip("-_") or "unnamed"
        suffix = 1
        while label.casefold() in used_labels:
            suffix += 1
            label = f"{slug}-{suffix}"
        used_labels.add(label.casefold())
        labels.append(label)
    return labels


def select_usable_faces(
    fonts: FaceCollection, corpus: Corpus, sample_style: SampleStyle
) -> FaceCollection:
    """Return the faces of `fonts` that render a text of every split of `corpus` in `sample_style`.

    All of them can therefore have the same sample counts.
    """

    def can_render_every_split(renderer: CorpusRenderer) -> bool:
        return all(any(renderer.filter_renderable(texts)) for texts in corpus.splits.values())

    return _filter_faces(fonts, corpus, sample_style, can_render_every_split)


def split_corpus(
    fonts: FaceCollection, corpus: Corpus, sample_style: SampleStyle
) -> tuple[FaceCollection, Corpus]:
    """Return the faces of `fonts` that render any text in `sample_style`, and the new `corpus`.

    If a face can render only held-out texts, those are moved to the training split.
    """
    moved_texts: list[str] = []

    def ensure_training_text(renderer: CorpusRenderer) -> bool:
        if any(renderer.filter_renderable(corpus.splits[TRAIN])):
            return True
        renderable_texts = list(renderer.filter_renderable(corpus.held_out))
        moved_texts.extend(renderable_texts)
        return bool(renderable_texts)

    usable_fonts = _filter_faces(fonts, corpus, sample_style, ensure_training_text)
    return usable_fonts, corpus.add_training_texts(moved_texts) if moved_texts else corpus


def find_train_only_faces(
    faces: Sequence[Face], corpus: Corpus, sample_style: SampleStyle
) -> frozenset[int]:
    """Return the indices of `faces` that render no validation text of `corpus`."""
    texts = corpus.splits.get(VALIDATION, [])
    return frozenset(
        face_index
        for face_index, face in enumerate(faces)
        if not texts
        or not any(_create_renderer(Font(face), corpus, sample_style).filter_renderable(texts))
    )


def _create_renderer(font: Font, corpus: Corpus, sample_style: SampleStyle) -> CorpusRenderer:
    return CorpusRenderer(sample_style.create_renderer(font), sample_style, corpus)


def _filter_faces(
    fonts: FaceCollection,
    corpus: Corpus,
    sample_style: SampleStyle,
    predicate: Callable[[CorpusRenderer], bool],
) -> FaceCollection:
    """Keep the faces whose renderer satisfies `predicate`, and add the others to `skipped`."""
    usable_fonts = FaceCollection(skipped=list(fonts.skipped))
    code_points = list(map(ord, corpus.get_characters()))
    for face in fonts.faces:
        try:
            font = Font(face)
            if not any(map(font.shaper.get_nominal_glyph, code_points)):
                raise FontidError("it has none of the text's characters")
            renderer = _create_renderer(font, corpus, sample_style)
            if not predicate(renderer):
                raise FontidError(renderer.last_skip_reason)
            usable_fonts.faces.append(face)
        except FontidError as error:
            usable_fonts.skipped.append(Skipped(f"{face.name} ({face.path})", str(error)))
    return usable_fonts


def compute_split_counts(per_font: int, validation_fraction: float) -> dict[str, int]:
    """Divide `per_font` samples between the splits, rounding `validation_fraction` of them down."""
    validation_count = int(per_font * validation_fraction)
    if not validation_count:
        return {TRAIN: per_font}
    return {TRAIN: per_font - validation_count, VALIDATION: validation_count}
