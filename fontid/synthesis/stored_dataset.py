"""Reading labelled images: the output of `render` in any format, or one directory per class."""

import os
import tarfile
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fontid.synthesis.corpus import TRAIN, VALIDATION
from fontid.synthesis.plan import FORMAT_VERSION, MANIFEST_NAME
from fontid.typefaces.face import Face
from fontid.utils.errors import FontidError
from fontid.utils.files import expand_paths, list_visible_entries, read_versioned_json

_IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".webp", ".avif", ".gif", ".tif", ".tiff", ".bmp"}
)
#: The split for each case-folded directory name.
_SPLIT_ALIASES = {
    "train": TRAIN,
    "training": TRAIN,
    "validation": VALIDATION,
    "valid": "val",
    "val": "val",
    "test": "test",
    "testing": "test",
}


class Example(NamedTuple):
    """A labelled image: a file, or a member of a tar shard."""

    label: str
    path: Path
    start: int = 0  #: The byte offset in the shard.
    size: int = -1  #: The byte count in the shard, or -1 for the entire file.

    def read(self) -> bytes:
        """Return the encoded image."""
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


@dataclass(frozen=True)
class StoredDataset:
    """The examples and classes of a dataset on disk."""

    directory: Path
    splits: dict[str, list[Example]]  #: Without split directories, all examples are in `train`.
    faces: dict[str, Face]  #: By label. Without a manifest, the label is the family.
    is_split: bool  #: Whether there is a directory for each split.

    @staticmethod
    def open(directory: Path) -> "StoredDataset":
        """List the examples in `directory`. Raises `FontidError` if it is not a usable dataset."""
        if not directory.is_dir():
            raise FontidError(f"{directory} is not a directory.")
        manifest_faces = _read_manifest_faces(directory)
        splits = _find_splits(directory)
        is_split = splits is not None
        if splits is None:
            splits = {TRAIN: _list_examples(directory)}
        labels = sorted({example.label for examples in splits.values() for example in examples})
        if not labels:
            location = " inside each split" * is_split
            raise FontidError(f"{directory} needs a directory of images for each class{location}.")
        faces = {label: manifest_faces.get(label) or Face(label) for label in labels}
        return StoredDataset(directory, splits, faces, is_split)

    def list_training_examples(self) -> list[Example]:
        """Return the training split. Raises `FontidError` if there is none."""
        if TRAIN not in self.splits:
            raise FontidError(f"{self.directory} has no training split.")
        return self.splits[TRAIN]

    def list_test_examples(self) -> list[Example]:
        """Return the examples to evaluate on: a held-out split, or all if there are no splits."""
        for split in ("test", "val", VALIDATION) if self.is_split else (TRAIN,):
            if split in self.splits:
                return self.splits[split]
        raise FontidError(
            f"{self.directory} has only a training split; add a test split, or pass the training "
            "split's directory to evaluate on that."
        )


def _read_manifest_faces(directory: Path) -> dict[str, Face]:
    """Return the faces by label, if `directory` is the output of `render` or one of its splits."""
    resolved = directory.resolve()
    is_split_directory = resolved.name in _SPLIT_ALIASES and not (resolved / MANIFEST_NAME).exists()
    root = resolved.parent if is_split_directory else directory
    manifest_path = root / MANIFEST_NAME
    if not manifest_path.exists():
        return {}
    manifest = read_versioned_json(manifest_path, FORMAT_VERSION)
    try:
        if not manifest["complete"]:
            raise FontidError(
                f"The dataset {root} is unfinished; run its render command again, with no --shard."
            )
        return {
            label: Face.from_fields(metadata) for label, metadata in manifest["classes"].items()
        }
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FontidError(f"{manifest_path} is corrupt.") from error


def _find_splits(directory: Path) -> dict[str, list[Example]] | None:
    """Return the examples by split, or None if the subdirectories are classes.

    The name of a subdirectory is not sufficient, because a font may be called Train.
    """
    subdirectories = [entry for entry in list_visible_entries(directory) if entry.is_dir()]
    candidates = [entry for entry in subdirectories if entry.name.casefold() in _SPLIT_ALIASES]
    splits: dict[str, list[Example]] = {}
    for candidate in candidates:
        if examples := _list_examples(candidate):
            if (split := _SPLIT_ALIASES[candidate.name.casefold()]) in splits:
                raise FontidError(
                    f"{directory} has two directories for its {split} split; keep one."
                )
            splits[split] = examples
    return splits if TRAIN in splits or (candidates and candidates == subdirectories) else None


def _list_examples(directory: Path) -> list[Example]:
    """Return the images in the class subdirectories and the tar shards of `directory`."""
    examples = []
    for entry in list_visible_entries(directory):
        if entry.is_dir():
            label = unicodedata.normalize("NFC", os.fsencode(entry.name).decode(errors="replace"))
            examples += [Example(label, path) for path in expand_paths([entry], _IMAGE_SUFFIXES)]
        elif entry.suffix == ".tar":
            examples += _list_shard_examples(entry)
    return examples


def _list_shard_examples(path: Path) -> list[Example]:
    try:
        with tarfile.open(path, "r:") as shard:
            return [
                Example(member.name.rpartition("/")[0], path, member.offset_data, member.size)
                for member in shard
                if Path(member.name).suffix in _IMAGE_SUFFIXES and "/" in member.name
            ]
    except tarfile.TarError as error:
        raise FontidError(f"{path} is a corrupt tar shard.") from error
