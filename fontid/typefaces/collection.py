"""Collecting the faces under a list of paths, and selecting subsets of them."""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fontid.typefaces.face import Face, Skipped
from fontid.typefaces.letters import LATIN
from fontid.typefaces.listing import DirectoryListing, read_listed_faces
from fontid.typefaces.stand_ins import load_stand_ins
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike

_MIN_POPULAR_DOWNLOADS, _MIN_POPULAR_COLLECTIONS = 5000, 2
_MIN_DESIGNS_FOR_HOLDOUT = 30
_HOLDOUT_BUCKET_COUNT = 10  # The designs in one hash bucket are held out.


@dataclass
class FaceCollection:
    """The faces that were read, and the files that were skipped."""

    faces: list[Face] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def add_file(self, path: Path, listing: DirectoryListing) -> None:
        """Add the faces in `path` with their metadata from `listing`, or record it as skipped."""
        rows = listing.get_rows(path)
        try:
            faces = read_listed_faces(path, rows)
        except FontidError as error:
            self.skipped.append(Skipped(str(path), str(error)))
        except OSError as error:
            self.skipped.append(Skipped(str(path), (error.strerror or "unreadable").lower()))
        else:
            self.faces += map(listing.apply_family_metadata, faces)

    def require_faces(self) -> list[Face]:
        """Return the faces; if there are none, raise `FontidError` with the first skip reason."""
        if not self.faces:
            cause = "".join(
                f": {entry.what} was skipped because {entry.reason}" for entry in self.skipped[:1]
            )
            raise FontidError(f"Found no usable font{cause}.")
        return self.faces


def collect_faces(paths: Iterable[PathLike]) -> FaceCollection:
    """Read the font files and directories in `paths`. An unusable font is skipped, not an error."""
    collection = FaceCollection()
    visited: set[str] = set()
    for path in map(Path, paths):
        if not os.path.lexists(path):
            raise FontidError(f"{path} does not exist.")
        listing = DirectoryListing(path)
        for file, skip_reason in listing.list_files():
            if skip_reason:
                collection.skipped.append(Skipped(str(file), skip_reason))
            elif (real_path := os.path.realpath(file)) not in visited:
                visited.add(real_path)
                collection.add_file(file, listing)
    return collection


def select_distinct_faces(faces: Sequence[Face], scripts: Sequence[str] = (LATIN,)) -> list[Face]:
    """Deduplicate `faces` to one per design, style and script in `scripts`.

    The `scripts` field of a returned face lists only the scripts that it was selected for. The
    family that a design is named after takes precedence. All specimens are kept, because two
    with the same name are different cuts.
    """
    used_keys: set[object] = set()
    selected = []
    for face in sorted(faces, key=lambda face: bool(face.same_latin_as)):
        style = face.weight, face.italic, face.variant, face.path * face.is_specimen
        keys = {
            script: (script, face.design if script == LATIN else face.family, style)
            for script in scripts
        }
        new_scripts = [
            script
            for script in face.scripts.split()
            if script in keys and keys[script] not in used_keys
        ]
        if new_scripts:
            used_keys.update(keys[script] for script in new_scripts)
            selected.append(replace(face, scripts=" ".join(new_scripts)))
    return sorted(selected, key=lambda face: (face.design, face.weight, face.italic, face.variant))


def select_popular_designs(faces: Sequence[Face]) -> set[str]:
    """Return the designs of `faces` that are widely downloaded or used, or are stand-ins."""
    return {
        face.design
        for face in faces
        if face.downloads >= _MIN_POPULAR_DOWNLOADS
        or face.collections >= _MIN_POPULAR_COLLECTIONS
        or face.family in load_stand_ins()
    }


def select_held_out_designs(faces: Sequence[Face]) -> set[str]:
    """Return a tenth of the non-popular designs of `faces`, chosen by a stable hash of the name."""
    designs = {face.design for face in faces}
    if len(designs) < _MIN_DESIGNS_FOR_HOLDOUT:
        return set()
    return {
        design
        for design in designs - select_popular_designs(faces)
        if zlib.crc32(design.encode()) % _HOLDOUT_BUCKET_COUNT == 0
    }
