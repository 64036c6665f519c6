"""`index`: add a user's fonts to their library, without training."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from fontid.catalogue.encoding import MIN_LEGIBILITY, encode_glyph_sets
from fontid.catalogue.font_import import FontImporter
from fontid.catalogue.library import FileVersion, Library, LibraryEntry
from fontid.catalogue.merged_index import MergedIndexes, serialise_references
from fontid.catalogue.outline_codec import pack_glyph_set
from fontid.inference.model import DEFAULT_MODEL, Model
from fontid.typefaces.face import Face, Skipped
from fontid.typefaces.listing import DirectoryListing
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, Paths, parse_paths
from fontid.utils.progress import ProgressCallback, ignore_progress

_COMMIT_INTERVAL_SECONDS = 1
_ILLEGIBLE_REASON = "its glyphs do not look like letters"
_UNSUPPORTED_SCRIPT_REASON = "it has none of the letters that this model knows"
_TABLE_REASON = "it is a metadata table"
_MISSING_VERSION = FileVersion(0, 0)
_CONTAINER_SUFFIXES = (".zip", ".pdf")


@dataclass
class IndexingResult:
    """The faces that `index_fonts` added, and the files that it left unchanged or skipped."""

    added: list[Face] = field(default_factory=list)
    unchanged: int = 0  #: The number of files that had nothing new.
    skipped: list[Skipped] = field(default_factory=list)


@dataclass
class _PendingFile:
    """A new or modified file, with the entries imported from it but not yet committed."""

    path: str
    version: FileVersion
    listing: DirectoryListing
    skipped: list[Skipped] = field(default_factory=list)
    entries: list[LibraryEntry] = field(default_factory=list)
    has_redundant_face: bool = False  #: Whether another file had already supplied one of its faces.

    @property
    def skip_reason(self) -> str:
        """Why the file has no usable face; empty if it has any."""
        is_usable = self.entries or self.has_redundant_face
        return "" if is_usable or not self.skipped else self.skipped[-1].reason


def index_fonts(
    paths: Paths,
    *,
    model: PathLike = DEFAULT_MODEL,
    library: Library | None = None,
    report: ProgressCallback = ignore_progress,
) -> IndexingResult:
    """Encode the fonts in `paths` with `model`, and add them to `library` (default: the user's).

    A path is a font, a zip archive of fonts, a PDF or a directory. Unchanged files are not
    opened. `report` is a progress callback.
    """
    library, encoder_model, result = library or Library(), Model.open(model), IndexingResult()
    if not encoder_model.has_index:
        raise FontidError(
            f"{model} is a {encoder_model.architecture} model, "
            "which cannot learn fonts without training."
        )
    files = _find_changed_files(parse_paths(paths), library, result)
    if not files:
        return result
    uncommitted: list[_PendingFile] = []
    last_commit_time, completed_count = time.monotonic(), 0
    jobs = _generate_encoding_jobs(files, FontImporter(encoder_model, library))
    for (file, face), outlines, references in encode_glyph_sets(encoder_model, jobs):
        legible = {
            script: reference
            for script, reference in references.items()
            if reference.legibility >= MIN_LEGIBILITY
        }
        if face and legible:
            file.entries.append(LibraryEntry(face, outlines, serialise_references(legible)))
        elif face:
            reason = _ILLEGIBLE_REASON if references else _UNSUPPORTED_SCRIPT_REASON
            file.skipped.append(Skipped(f"{face.name} in {file.path}", reason))
        else:  # The end-of-file sentinel.
            uncommitted.append(file)
            completed_count += 1
            is_commit_due = time.monotonic() > last_commit_time + _COMMIT_INTERVAL_SECONDS
            if is_commit_due or completed_count == len(files):
                _commit_files(uncommitted, encoder_model, library, result)
                uncommitted, last_commit_time = [], time.monotonic()
            report(completed_count, len(files), "files")
    if result.added:
        # Deduplicate and cache the new faces now, so that the next search does not have to.
        MergedIndexes(encoder_model, library, report)
    return result


def _commit_files(
    files: list[_PendingFile], model: Model, library: Library, result: IndexingResult
) -> None:
    """Store `files` in one transaction, record them in `result`, and release their entries."""
    library.store_files(
        model.id, [(file.path, file.version, file.skip_reason, file.entries) for file in files]
    )
    for file in files:
        result.added += [entry.face for entry in file.entries]
        if file.has_redundant_face and not file.entries:
            result.unchanged += 1
        if file.skip_reason and not file.path.lower().endswith(_CONTAINER_SUFFIXES):
            result.skipped.append(Skipped(file.path, file.skip_reason))
        else:
            result.skipped += dict.fromkeys(file.skipped)
        file.entries = []


def _find_changed_files(
    paths: list[Path], library: Library, result: IndexingResult
) -> list[_PendingFile]:
    """Return the new or modified files under `paths`, and record all others in `result`."""
    indexed_files, visited, changed = library.list_files(), set(), []
    for root in paths:
        if not os.path.lexists(root):
            raise FontidError(f"{root} does not exist.")
        listing = DirectoryListing(Path(os.path.realpath(root)))
        listed_files = list(listing.list_files())
        if table_versions := _find_changed_tables(listing, indexed_files):
            names = [str(path) for path, exclusion_reason in listed_files if not exclusion_reason]
            # Invalidate first, so that an interrupted run still applies the tables when resumed.
            library.invalidate_files(names)
            library.store_files(
                "", [(name, version, _TABLE_REASON, []) for name, version in table_versions.items()]
            )
            indexed_files = library.list_files()
        for path, exclusion_reason in listed_files:
            if (name := str(path)) in visited:
                continue
            visited.add(name)
            try:
                version = _read_version(path)
            except OSError as error:
                result.skipped.append(Skipped(name, (error.strerror or "unreadable").lower()))
                continue
            indexed_version, skip_reason = indexed_files.get(name, (None, ""))
            if exclusion_reason:
                visited.remove(name)  # A later path may name the file explicitly.
                if name not in indexed_files:
                    result.skipped.append(Skipped(name, exclusion_reason))
            elif indexed_version != version or skip_reason == "permission denied":
                changed.append(_PendingFile(name, version, listing))
            elif skip_reason:
                result.skipped.append(Skipped(name, skip_reason))
            else:
                result.unchanged += 1
    return changed


def _find_changed_tables(
    listing: DirectoryListing, indexed_files: dict[str, tuple[FileVersion, str]]
) -> dict[str, FileVersion]:
    """Return the version, by path, of each table of `listing` that is new, modified or deleted."""
    versions = {}
    for path in listing.table_paths:
        version = _read_version(path) if path.is_file() else _MISSING_VERSION
        if version != indexed_files.get(str(path), (_MISSING_VERSION, ""))[0]:
            versions[str(path)] = version
    return versions


def _read_version(path: Path) -> FileVersion:
    status = path.stat()
    return FileVersion(status.st_size, status.st_mtime_ns)


def _generate_encoding_jobs(
    files: list[_PendingFile], importer: FontImporter
) -> Iterator[tuple[tuple[_PendingFile, Face | None], str, bytes]]:
    """Yield one job per face, and after each file a sentinel job whose face is None."""
    for file in files:
        for imported in importer.import_file(Path(file.path), file.listing):
            if isinstance(imported, Skipped):
                file.skipped.append(imported)
                continue
            face, glyph_set = imported
            if glyph_set:
                yield (file, face), face.scripts, pack_glyph_set(glyph_set)
            else:
                file.has_redundant_face = True
        yield (file, None), "", b""
