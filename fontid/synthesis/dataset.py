"""`render`: labelled text images for training font and OCR models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from fontid.synthesis.corpus import TRAIN, VALIDATION, Corpus
from fontid.synthesis.plan import (
    FILE_FORMATS,
    Chunk,
    DatasetPlan,
    compute_split_counts,
    find_train_only_faces,
    make_unique_labels,
    split_corpus,
)
from fontid.synthesis.samples import AUGMENTATIONS, GLYPH_HEIGHT, LINE_HEIGHT, SampleStyle
from fontid.synthesis.texts import generate_random_words, get_distinct_characters, resolve_charset
from fontid.synthesis.writer import DatasetWriter
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.face import Skipped
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.files import (
    PathLike,
    Paths,
    expand_paths,
    get_bundled_directory,
    parse_paths,
    write_bytes,
)
from fontid.utils.parallel import map_in_processes
from fontid.utils.progress import ProgressCallback, ignore_progress
from fontid.utils.tables import read_text

_MIN_HEIGHT, _MAX_HEIGHT = 16, 1024
_MAX_SKIPPED_TEXTS = 1000
_IMAGES_PER_EXTRA_WORKER = 200
_BACKGROUND_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
_MAX_BACKGROUNDS = 300
_MIN_BACKGROUND_SIDE, _MAX_BACKGROUND_SIDE = 64, 1280
_MAX_BACKGROUND_ASPECT_RATIO = 20
_PREVIEW_ROW_COUNT, _PREVIEW_GAP = 12, 6


@dataclass(frozen=True)
class Rendered:
    """The result of `render`."""

    images: int  #: The image count of this shard, including those written by earlier runs.
    faces: int
    splits: dict[str, int]  #: The image count per face, by split.
    complete: bool  #: False while other shards are missing.
    skipped_fonts: list[Skipped]
    skipped_texts: list[Skipped]
    #: The labels of the faces that can render no validation text. All their images are in `train`.
    train_only: list[str] = field(default_factory=list)


def render(
    out: PathLike,
    fonts: Paths = (),
    *,
    per_font: int = 100,
    seed: int = 0,
    workers: int = 1,
    shard: tuple[int, int] = (0, 1),
    augment: str = "photo",
    height: int | None = None,
    glyphs: bool = False,
    text: Sequence[str] = (),
    corpus: PathLike | None = None,
    charset: str | None = None,
    validation: float = 0.1,
    file_format: str = "png",
    backgrounds: PathLike | None = None,
    preview: bool = False,
    overwrite: bool = False,
    report: ProgressCallback = ignore_progress,
) -> Rendered:
    """Write a dataset of labelled text images, or resume an incomplete one.

    Args:
        out: The output directory, or with `preview` the path of a PNG file.
        fonts: Font files or directories; by default the bundled fonts.
        per_font: The image count per face, over both splits.
        seed: The random seed. The output does not depend on `workers` or `shard`.
        workers: The maximum number of rendering processes.
        shard: `(index, count)`, the part of the dataset that this call renders.
        augment: "none", "standard", "deepfont" or "photo".
        height: The image height in pixels; by default 105, or 96 with `glyphs`.
        glyphs: Render single characters on square tiles instead of lines.
        text: The texts to render; by default common English words.
        corpus: A UTF-8 file with one text per line.
        charset: The name of a character set, or its characters. Excludes `text` and `corpus`.
        validation: The fraction of images in the validation split.
        file_format: "png", "jpeg" or "webdataset".
        backgrounds: A directory of photos to use as background textures.
        preview: Write only a contact sheet of the first samples.
        overwrite: Allow `preview` to replace an existing file.
        report: The progress callback.
    """
    output_path, on_progress = Path(out), report
    height = height or (GLYPH_HEIGHT if glyphs else LINE_HEIGHT)
    _validate_options(augment, file_format, per_font, validation, shard, height)
    sample_style = SampleStyle(augment, height, glyphs, jpeg=file_format == "jpeg")
    text_corpus = _build_corpus(_collect_texts(text, corpus), charset, glyphs, validation, seed)
    font_paths = parse_paths(fonts) or [get_bundled_directory("fonts")]
    usable_fonts, text_corpus = split_corpus(collect_faces(font_paths), text_corpus, sample_style)
    faces = usable_fonts.require_faces()
    split_counts, labels = compute_split_counts(per_font, validation), make_unique_labels(faces)
    train_only = frozenset[int]()
    if VALIDATION in split_counts:
        train_only = find_train_only_faces(faces, text_corpus, sample_style)
    if len(train_only) == len(faces):
        split_counts, train_only = {TRAIN: per_font}, frozenset()
    plan = DatasetPlan(
        faces=faces,
        labels=labels,
        corpus=text_corpus,
        sample_style=sample_style,
        split_counts=split_counts,
        seed=seed,
        file_format=file_format,
        backgrounds=read_backgrounds(backgrounds),
        train_only=train_only,
    )
    if preview:
        if output_path.exists() and not overwrite:
            raise FontidError(f"{out} already exists; choose another name.")
        image_count = _write_preview(plan, output_path)
        return Rendered(
            image_count, len(faces), split_counts, True, usable_fonts.skipped, text_corpus.skipped
        )

    writer = DatasetWriter(output_path, plan)
    is_complete = writer.prepare_directory()
    shard_chunks = list(islice(plan.list_chunks(), shard[0], None, shard[1]))
    skipped_texts: list[Skipped] = []
    if not is_complete:
        skipped_texts = _write_missing_chunks(writer, shard_chunks, workers, on_progress)
        is_complete = writer.finalise_dataset()
    return Rendered(
        images=sum(chunk.sample_count for chunk in shard_chunks),
        faces=len(faces),
        splits=split_counts,
        complete=is_complete,
        skipped_fonts=usable_fonts.skipped,
        skipped_texts=text_corpus.skipped + skipped_texts,
        train_only=[labels[face_index] for face_index in sorted(train_only)],
    )


def _validate_options(
    augment: str,
    file_format: str,
    per_font: int,
    validation: float,
    shard: tuple[int, int],
    height: int,
) -> None:
    """Raise `FontidError`, naming the parameter of `render`, if an argument is invalid."""
    height_range = f"from {_MIN_HEIGHT} to {_MAX_HEIGHT}"
    for name, value, is_valid, requirement in (
        ("augment", augment, augment in AUGMENTATIONS, f"one of {AUGMENTATIONS}"),
        ("file_format", file_format, file_format in FILE_FORMATS, f"one of {FILE_FORMATS}"),
        ("per_font", per_font, per_font > 0, "at least 1"),
        ("validation", validation, 0 <= validation < 1, "at least 0 and less than 1"),
        ("shard", shard, 0 <= shard[0] < shard[1], "(index, count) with 0 <= index < count"),
        ("height", height, _MIN_HEIGHT <= height <= _MAX_HEIGHT, height_range),
    ):
        if not is_valid:
            raise FontidError(f"`{name}` must be {requirement}, got {value!r}.")


def _collect_texts(texts: Sequence[str], corpus_path: PathLike | None) -> list[str]:
    """Return `texts`, which may be a single string, followed by the lines of `corpus_path`."""
    user_texts = [texts] if isinstance(texts, str) else list(texts)
    if corpus_path:
        user_texts += read_text(Path(corpus_path)).splitlines()
    if (corpus_path or texts) and not "".join(user_texts).strip():
        raise FontidError(f"There is no text to render in {corpus_path or '--text'}.")
    return user_texts


def _build_corpus(
    user_texts: list[str], charset: str | None, glyphs: bool, validation_fraction: float, seed: int
) -> Corpus:
    if user_texts and charset:
        raise FontidError("Specify either a character set or texts, not both.")
    if user_texts and not glyphs:
        return Corpus.from_texts(user_texts, validation_fraction, seed)
    if not glyphs and not charset:
        return Corpus.create_default(validation_fraction)
    characters = (
        get_distinct_characters(" ".join(user_texts))
        if user_texts
        else resolve_charset(charset or "latin")
    )
    if not characters:
        raise FontidError("The character set is empty.")
    texts = characters if glyphs else generate_random_words(characters, seed)
    return Corpus.from_texts(texts, validation_fraction, seed)


def read_backgrounds(directory: PathLike | None) -> list[Uint8Image]:
    """Load the photos in `directory` as greyscale (height, width) arrays, at most 1280 px a side.

    Files that are corrupt, too small or too elongated are ignored.
    """
    backgrounds: list[Uint8Image] = []
    paths = expand_paths([directory] if directory else [], _BACKGROUND_SUFFIXES)
    for path in islice(paths, _MAX_BACKGROUNDS):
        data = np.fromfile(path, np.uint8)
        photo = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if data.size else None
        if (
            photo is not None
            and min(photo.shape) >= _MIN_BACKGROUND_SIDE
            and max(photo.shape) < _MAX_BACKGROUND_ASPECT_RATIO * min(photo.shape)
        ):
            scale = min(1, _MAX_BACKGROUND_SIDE / max(photo.shape))
            resized = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            backgrounds.append(np.asarray(resized))
    if directory and not backgrounds:
        raise FontidError(f"{directory} contains no usable JPEG, PNG or WebP background image.")
    return backgrounds


def _write_preview(plan: DatasetPlan, path: Path) -> int:
    """Write a contact sheet of the first training samples to `path`, and return their count."""
    row_height, width = plan.sample_style.height + _PREVIEW_GAP, 16 * plan.sample_style.height
    sheet = np.full((_PREVIEW_ROW_COUNT * row_height, width, 3), 128, np.uint8)
    x = y = image_count = 0
    for image_count in range(len(plan.faces) * plan.split_counts[TRAIN] + 1):
        sample_index, face_index = divmod(image_count, len(plan.faces))
        renderer = plan.create_renderer(face_index)
        image = plan.render_sample(renderer, TRAIN, face_index, sample_index).image[:, :width]
        if x + image.shape[1] > width:
            x, y = 0, y + row_height
        if y >= len(sheet) or sample_index == plan.split_counts[TRAIN]:
            break
        sheet[y : y + len(image), x : x + image.shape[1]] = np.atleast_3d(image)
        x += image.shape[1] + _PREVIEW_GAP
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, cv2.imencode(".png", sheet[: y + row_height])[1].tobytes())
    return image_count


def _write_missing_chunks(
    writer: DatasetWriter, chunks: list[Chunk], max_workers: int, on_progress: ProgressCallback
) -> list[Skipped]:
    """Write those of `chunks` that are not on disk yet, and return the skipped texts."""
    missing_chunks = [chunk for chunk in chunks if not writer.has_chunk(chunk)]
    written_count, total_count = 0, sum(chunk.sample_count for chunk in missing_chunks)
    worker_count = min(max_workers, 1 + total_count // _IMAGES_PER_EXTRA_WORKER)
    skip_reasons: dict[str, str] = {}
    results = map_in_processes(partial(_write_chunk, writer), missing_chunks, worker_count)
    for chunk, chunk_skip_reasons in results:
        written_count += chunk.sample_count
        if len(skip_reasons) < _MAX_SKIPPED_TEXTS:
            skip_reasons |= chunk_skip_reasons
        on_progress(written_count, total_count, "images")
    return [Skipped(repr(text), reason) for text, reason in skip_reasons.items()]


def _write_chunk(writer: DatasetWriter, chunk: Chunk) -> tuple[Chunk, dict[str, str]]:
    return chunk, writer.write_chunk(chunk)
