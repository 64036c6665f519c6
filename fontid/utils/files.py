"""Atomic writes, versioned JSON files and directory traversal."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fontid.utils.errors import FontidError

PARTIAL_SUFFIX = ".partial"
PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def parse_paths(paths: Paths) -> list[Path]:
    """Convert `paths`, one path or an iterable of paths, to a list.

    An empty string raises `FontidError`, because `Path("")` is the current directory.
    """
    path_list = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in path_list:
        raise FontidError("A path is empty.")
    return list(map(Path, path_list))


def get_bundled_directory(name: str) -> Path:
    """Return the data directory `name`, "models" or "fonts".

    It is inside the package when installed, and next to the package in a source checkout.
    """
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block raises no exception.

    A killed process or a full disk therefore leaves the previous file intact.
    """
    temporary_path = path.with_name(f".{path.name[:60]}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def write_json(path: Path, value: object) -> None:
    """Write `value` to `path` atomically, as indented UTF-8 JSON."""
    write_bytes(path, (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode())


def check_version(version: object, max_version: int, source: object) -> None:
    """Raise `FontidError`, naming `source`, unless `version` is an int from 1 to `max_version`."""
    if type(version) is not int or version < 1:
        raise FontidError(f"{source} is corrupt: it has no format version.")
    if version > max_version:
        raise FontidError(
            f"{source} was written by a newer fontid (format {version}); upgrade fontid."
        )


def read_versioned_json(path: Path, max_version: int) -> dict[str, Any]:
    """Read the JSON object in `path`, whose `format` key must be at most `max_version`."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise FontidError(f"{path} is corrupt: it is not valid JSON.") from error
    check_version(value.get("format") if isinstance(value, dict) else None, max_version, path)
    return dict(value)


def list_visible_entries(directory: Path) -> list[Path]:
    """Return the sorted entries of `directory`, except dotfiles (`.DS_Store`, temporary files)."""
    return sorted(entry for entry in directory.iterdir() if not entry.name.startswith("."))


def require_empty_directory(directory: Path) -> None:
    """Raise `FontidError` if `directory` is a file or has visible entries. It need not exist."""
    if directory.exists() and (not directory.is_dir() or list_visible_entries(directory)):
        raise FontidError(f"{directory} already holds other data; choose a new or empty directory.")


def walk_files(
    directory: Path, include_hidden: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """Yield the files under `directory` in sorted order, following symbolic links.

    Each real directory is visited once. Hidden entries are skipped, except in directories for
    which `include_hidden` returns true. AppleDouble files (`._*`) are always skipped.
    """
    visited = set()
    for root, subdirectories, file_names in os.walk(directory, followlinks=True):
        if (real_path := os.path.realpath(root)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        excluded_prefix = "._" if include_hidden(Path(root)) else "."
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(excluded_prefix)
        )
        yield from (
            Path(root, name) for name in sorted(file_names) if not name.startswith(excluded_prefix)
        )


def expand_paths(paths: Iterable[PathLike], suffixes: Collection[str]) -> Iterator[Path]:
    """Yield `paths`, replacing a directory with its files whose suffix is in `suffixes`.

    `suffixes` are lowercase and include the dot. Directories are searched recursively.
    """
    for path in map(Path, paths):
        if path.is_dir():
            yield from (file for file in walk_files(path) if file.suffix.lower() in suffixes)
        else:
            yield path
