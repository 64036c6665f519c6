"""Writing a dataset's chunks to a directory that any number of processes may share."""

import io
import json
import os
import re
import tarfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
from filelock import FileLock

from fontid.synthesis.compatibility import check_manifest
from fontid.synthesis.corpus import CorpusRenderer
from fontid.synthesis.plan import FORMAT_VERSION, MANIFEST_NAME, Chunk, DatasetPlan
from fontid.utils.errors import FontidError
from fontid.utils.files import (
    PARTIAL_SUFFIX,
    list_visible_entries,
    read_versioned_json,
    replace_atomically,
    write_json,
)

METADATA_NAME = "metadata.jsonl"
PARTS_DIRECTORY_NAME = ".fontid-parts"
_MAX_CACHED_RENDERERS = 16
# Apart from the lock file, only files whose names match these patterns are ever deleted.
_PART_FILE_PATTERN = re.compile(
    rf"(train|validation)-\d{{6,}}(\.[0-9a-f]{{32}}{re.escape(PARTIAL_SUFFIX)})?"
)
_TEMPORARY_FILE_PATTERN = re.compile(
    rf"\.({MANIFEST_NAME}|{METADATA_NAME})\.\w+{re.escape(PARTIAL_SUFFIX)}"
)


class DatasetWriter:
    """Writes the dataset that `plan` describes to `directory`.

    Until it is complete, the parts directory contains temporary files and the metadata of each
    written chunk. The first process to find the dataset complete removes that directory, even
    while other processes are using it.
    """

    def __init__(self, directory: Path, plan: DatasetPlan) -> None:
        self.directory, self.plan = directory, plan
        self._parts_directory = directory / PARTS_DIRECTORY_NAME
        self._manifest_path = directory / MANIFEST_NAME
        self._is_webdataset = plan.file_format == "webdataset"
        self._image_suffix = ".jpg" if plan.file_format == "jpeg" else ".png"
        self._renderers: dict[int, CorpusRenderer] = {}

    def prepare_directory(self) -> bool:
        """Create the dataset or join an identical one, and return whether it is already complete.

        Raises `FontidError` if the directory contains other files or a different dataset.
        """
        expected = self.plan.build_manifest()
        if self.directory.exists() and (
            not self.directory.is_dir()
            or (list_visible_entries(self.directory) and not self._manifest_path.exists())
        ):
            raise FontidError(
                f"{self.directory} exists and is neither an empty directory nor a dataset; "
                "choose another directory."
            )
        if self._manifest_path.exists():
            stored, is_intact = self._read_manifest(), self._is_intact()
            check_manifest(self.directory, stored, expected, self.plan, is_intact=is_intact)
            if is_intact:
                self._remove_temporary_files()
                return True
        with self._suppress_error_if_intact(), self._create_lock():
            if not self._manifest_path.exists():
                # Any existing parts belong to a deleted dataset.
                _remove_matching_files(self._parts_directory, _PART_FILE_PATTERN)
                write_json(self._manifest_path, expected | {"complete": False})
        # Another process may have written the manifest first, with different settings.
        check_manifest(self.directory, self._read_manifest(), expected, self.plan, is_intact=False)
        with self._suppress_error_if_intact(), self._create_lock():
            if self._is_marked_complete() and not self._is_intact():
                self._split_metadata()
                write_json(self._manifest_path, expected | {"complete": False})
        return False

    def has_chunk(self, chunk: Chunk) -> bool:
        """Return whether the metadata and all the files of `chunk` have been written."""
        return (self._parts_directory / chunk.name).exists() and self._has_files(chunk)

    def write_chunk(self, chunk: Chunk) -> dict[str, str]:
        """Render and store `chunk`, and return the reason for each text that was skipped."""
        skip_reasons: dict[str, str] = {}
        if not self._parts_directory.exists() and self._is_marked_complete():
            return skip_reasons
        part_path = self._parts_directory / chunk.name
        # A UUID, because process IDs are not unique across containers.
        temporary_path = f"{part_path}.{uuid.uuid4().hex}{PARTIAL_SUFFIX}"
        with self._suppress_error_if_intact():
            write_files = self._write_shard if self._is_webdataset else self._write_images
            metadata = write_files(chunk, temporary_path, skip_reasons)
            Path(temporary_path).write_bytes(metadata.encode())
            os.replace(temporary_path, part_path)
        return skip_reasons

    def finalise_dataset(self) -> bool:
        """Merge the written chunks' metadata, and return whether the dataset is complete.

        If it is, the temporary files are removed.
        """
        with self._suppress_error_if_intact(), self._create_lock():
            manifest = self._read_manifest()
            if not manifest.get("complete"):
                # One snapshot, because another process may write a chunk concurrently.
                chunks = list(self.plan.list_chunks())
                written_chunks = list(filter(self.has_chunk, chunks))
                for split in self.plan.split_counts:
                    if not self._is_webdataset and (self.directory / split).exists():
                        self._merge_metadata(split, written_chunks)
                has_all_chunks = len(written_chunks) == len(chunks)
                write_json(self._manifest_path, manifest | {"complete": has_all_chunks})
        if is_complete := self._is_marked_complete():
            self._remove_temporary_files()
        return is_complete

    def _create_lock(self) -> FileLock:
        self._parts_directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self._parts_directory / "lock")

    @contextmanager
    def _suppress_error_if_intact(self) -> Iterator[None]:
        """Suppress `OSError` if another process has completed the dataset and removed the parts."""
        try:
            yield
        except OSError:
            if not (self._manifest_path.exists() and self._is_intact()):
                raise

    def _read_manifest(self) -> dict[str, Any]:
        return read_versioned_json(self._manifest_path, FORMAT_VERSION)

    def _is_marked_complete(self) -> bool:
        return bool(self._read_manifest().get("complete"))

    def _is_intact(self) -> bool:
        """Return whether the dataset is marked complete, and none of its files is missing."""
        metadata_paths = [
            self.directory / split / METADATA_NAME for split in self.plan.split_counts
        ]
        return (
            self._is_marked_complete()
            and (self._is_webdataset or all(map(_is_nonempty_file, metadata_paths)))
            and all(map(self._has_files, self.plan.list_chunks()))
        )

    def _has_files(self, chunk: Chunk) -> bool:
        paths = (self._get_path(chunk, name) for name in self._list_file_names(chunk))
        return all(map(_is_nonempty_file, paths))

    def _list_file_names(self, chunk: Chunk) -> list[str]:
        """Return the paths of the files of `chunk`, relative to its split's directory."""
        if self._is_webdataset:
            return [f"{chunk.name}.tar"]
        return [
            self._get_image_name(face_index, sample_index)
            for face_index, sample_indices in chunk.sample_ranges
            for sample_index in sample_indices
        ]

    def _get_image_name(self, face_index: int, sample_index: int) -> str:
        return f"{self.plan.labels[face_index]}/{sample_index:06d}{self._image_suffix}"

    def _get_path(self, chunk: Chunk, name: str) -> str:
        """Return the path of `name`, encoded on disk in UTF-8 like the metadata, in any locale."""
        return f"{self.directory}/{chunk.split}/{os.fsdecode(name.encode())}"

    def _write_shard(self, chunk: Chunk, temporary_path: str, skip_reasons: dict[str, str]) -> str:
        """Write `chunk` as a tar file, and return "" because that contains the metadata."""
        if self._has_files(chunk):
            return ""
        (self.directory / chunk.split).mkdir(exist_ok=True)
        with tarfile.open(
            temporary_path, "w", format=tarfile.PAX_FORMAT, encoding="utf-8"
        ) as shard:
            for face_index, name, data, record in self._encode_samples(chunk, skip_reasons):
                members = {
                    "png": data,
                    "cls": b"%d" % face_index,
                    "json": json.dumps(record).encode(),
                }
                for suffix, content in members.items():
                    entry = tarfile.TarInfo(f"{name.rpartition('.')[0]}.{suffix}")
                    entry.size = len(content)
                    shard.addfile(entry, io.BytesIO(content))
        os.replace(temporary_path, self._get_path(chunk, *self._list_file_names(chunk)))
        return ""

    def _write_images(self, chunk: Chunk, temporary_path: str, skip_reasons: dict[str, str]) -> str:
        """Write the missing images of `chunk`, and return the JSON Lines metadata of all."""
        for face_index, _ in chunk.sample_ranges:
            os.makedirs(self._get_path(chunk, self.plan.labels[face_index]), exist_ok=True)
        lines = []
        for _, name, data, record in self._encode_samples(chunk, skip_reasons):
            if not _is_nonempty_file(path := self._get_path(chunk, name)):
                with open(temporary_path, "wb") as file:
                    file.write(data)
                os.replace(temporary_path, path)
            lines.append(json.dumps({"file_name": name} | record) + "\n")
        return "".join(lines)

    def _get_renderer(self, face_index: int) -> CorpusRenderer:
        if face_index not in self._renderers:
            if len(self._renderers) >= _MAX_CACHED_RENDERERS:
                self._renderers.clear()
            self._renderers[face_index] = self.plan.create_renderer(face_index)
        return self._renderers[face_index]

    def _encode_samples(
        self, chunk: Chunk, skip_reasons: dict[str, str]
    ) -> Iterator[tuple[int, str, bytes, dict[str, Any]]]:
        """Yield (face index, file name, encoded image, metadata), and update `skip_reasons`."""
        for face_index, sample_indices in chunk.sample_ranges:
            renderer, face = self._get_renderer(face_index), self.plan.faces[face_index]
            for sample_index in sample_indices:
                sample = self.plan.render_sample(renderer, chunk.split, face_index, sample_index)
                record = {
                    "label": self.plan.labels[face_index],
                    "family": face.family,
                    "weight": face.weight,
                    "italic": face.italic,
                    "text": sample.text,
                    "letters": sample.letters,
                    "boxes": sample.boxes,
                    # A string, because the keys vary and Arrow requires one type per column.
                    "augmentation": json.dumps(sample.settings),
                }
                data = cv2.imencode(self._image_suffix, sample.image)[1].tobytes()
                yield face_index, self._get_image_name(face_index, sample_index), data, record
            for text, reason in renderer.skip_reasons.items():
                skip_reasons[text] = f"{face.name} cannot render it: {reason}"
            renderer.skip_reasons.clear()

    def _merge_metadata(self, split: str, chunks: list[Chunk]) -> None:
        with (
            replace_atomically(self.directory / split / METADATA_NAME) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            for chunk in chunks:
                if chunk.split == split:
                    file.write((self._parts_directory / chunk.name).read_bytes())

    def _split_metadata(self) -> None:
        """Invert `_merge_metadata`, so that only chunks with missing files are rendered again."""
        for split in self.plan.split_counts:
            metadata_path = self.directory / split / METADATA_NAME
            if self._is_webdataset or not metadata_path.exists():
                continue
            with metadata_path.open("rb") as file:
                for chunk in self.plan.list_chunks():
                    if chunk.split != split:
                        continue
                    lines = list(islice(file, chunk.sample_count))
                    names = self._list_file_names(chunk)
                    prefixes = (json.dumps({"file_name": name})[:-1] for name in names)
                    if len(lines) == chunk.sample_count and all(
                        line.startswith(prefix.encode()) and line.endswith(b"\n")
                        for line, prefix in zip(lines, prefixes, strict=True)
                    ):
                        (self._parts_directory / chunk.name).write_bytes(b"".join(lines))

    def _remove_temporary_files(self) -> None:
        _remove_matching_files(self.directory, _TEMPORARY_FILE_PATTERN)
        for split in self.plan.split_counts:
            _remove_matching_files(self.directory / split, _TEMPORARY_FILE_PATTERN)
        _remove_matching_files(self._parts_directory, _PART_FILE_PATTERN)
        with suppress(OSError):  # A process that is still using the directory will remove it.
            (self._parts_directory / "lock").unlink(missing_ok=True)
            self._parts_directory.rmdir()


def _is_nonempty_file(path: str | Path) -> bool:
    """An empty file, which a power failure can leave, is treated as missing."""
    try:
        return os.stat(path).st_size > 0
    except (FileNotFoundError, NotADirectoryError):
        return False


def _remove_matching_files(directory: Path, name_pattern: re.Pattern[str]) -> None:
    with suppress(FileNotFoundError):
        for name in filter(name_pattern.fullmatch, os.listdir(directory)):
            with suppress(OSError):
                (directory / name).unlink()
