"""Versioned safetensors files: written by the safetensors library, and read as zero-copy views.

The library (0.8) is not used for reading, because it has no zero-copy NumPy access. For each of the
bundled `vectors.safetensors` (29 MB) and `shapes.safetensors` (32 MB), `get_tensor` on every array
takes over 20 ms and copies the whole file into private memory, which is repeated in each worker
process. `TensorFile` takes 0.2 ms and copies nothing. The library's `get_slice` is lazy, but copies
on every access and rejects index arrays, and `safe_open` cannot read the in-memory blobs of the
user's library.
"""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fontid.utils.errors import FontidError
from fontid.utils.files import check_version, write_bytes

FORMAT = 1
_HEADER_START = 8  # The JSON header follows its length, a little-endian 64-bit integer.
_NUMPY_DTYPES = {
    "F64": "<f8",
    "F32": "<f4",
    "F16": "<f2",
    "I64": "<i8",
    "I32": "<i4",
    "I16": "<i2",
    "I8": "i1",
    "U8": "u1",
    "BOOL": "?",
}


def serialise_arrays(arrays: Mapping[str, Any], **metadata: str) -> bytes:
    """Return the safetensors encoding of `arrays`, with `metadata` and the format version."""
    import safetensors.numpy

    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {"format": str(FORMAT), **metadata})


def save_arrays(path: Path, arrays: Mapping[str, Any], **metadata: str) -> None:
    """Write `arrays` and `metadata` to the safetensors file `path`, atomically."""
    write_bytes(path, serialise_arrays(arrays, **metadata))


def _map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


class TensorFile:
    """The arrays of the safetensors file at `path`, as read-only views of a memory map.

    If `data` is given, it is read instead, and `path` appears only in error messages.
    """

    def __init__(self, path: Path, data: bytes | None = None) -> None:
        self._path = path
        try:
            self._buffer = _map_file(path) if data is None else data
            header_size = int.from_bytes(self._buffer[:_HEADER_START], "little")
            self._data_start = _HEADER_START + header_size
            self._entries = json.loads(self._buffer[_HEADER_START : self._data_start])
            self.metadata: dict[str, str] = self._entries.pop("__metadata__")
            version = int(self.metadata["format"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise self.make_corruption_error() from error
        check_version(version, FORMAT, path)

    def make_corruption_error(self) -> FontidError:
        """Return the error to raise when the file's content is invalid."""
        return FontidError(f"{self._path} is missing or corrupt.")

    def list_names(self) -> list[str]:
        """Return the names of the stored arrays."""
        return list(self._entries)

    def __getitem__(self, name: str) -> Any:
        """Return the array `name`. Raises `FontidError` if it is missing or corrupt."""
        try:
            entry = self._entries[name]
            offset, shape = self._data_start + entry["data_offsets"][0], entry["shape"]
            dtype = _NUMPY_DTYPES[entry["dtype"]]
            return np.frombuffer(self._buffer, dtype, math.prod(shape), offset).reshape(shape)
        except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
            raise self.make_corruption_error() from error
