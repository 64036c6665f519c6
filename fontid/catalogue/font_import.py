"""Read the faces and glyph sets of a file that a user indexes: a font, a zip archive or a PDF."""

import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fontid.catalogue.library import Library
from fontid.catalogue.outline_codec import pack_glyph_set, unpack_glyph_set
from fontid.inference.encoder import Encoder, ScriptEncoder
from fontid.inference.model import Model
from fontid.rendering.glyph_set import MIN_LETTER_COUNT, GlyphSet
from fontid.typefaces.collection import FaceCollection
from fontid.typefaces.discovery import FONT_SUFFIXES, get_skip_reason
from fontid.typefaces.face import Face, Skipped
from fontid.typefaces.font import MAX_FONT_BYTES, Font
from fontid.typefaces.listing import DirectoryListing
from fontid.typefaces.sampling import sample_variable_axes
from fontid.utils.errors import FontidError

ImportedFaces = Iterator[tuple[Face, GlyphSet | None] | Skipped]
"""A glyph set is None if another file has already supplied all of the face's letters."""

_MAX_EXTRACTED_BYTES = 2**31
#: Above this fraction of misrecognised letters, an embedded font's whole mapping is distrusted.
_MAX_MISRECOGNISED_FRACTION = 0.3


class _PdfSubset(NamedTuple):
    path: str
    glyph_set: GlyphSet


class FontImporter:
    """Imports files for `library`. Use an instance from one thread only, as FreeType requires."""

    def __init__(self, model: Model, library: Library) -> None:
        self._model, self._library = model, library

    def import_file(self, path: Path, listing: DirectoryListing) -> ImportedFaces:
        """Yield each face in `path` with its glyph set, or a `Skipped` if it cannot be read.

        `listing` supplies the metadata tables of the file's directory.
        """
        importers = {".pdf": self._import_pdf, ".zip": self._import_zip}
        try:
            yield from importers.get(path.suffix.lower(), self._import_font)(path, listing)
        except FontidError as error:
            yield Skipped(str(path), str(error).rstrip("."))
        except OSError as error:
            yield Skipped(str(path), (error.strerror or "unreadable").lower())

    def _import_font(self, path: Path, listing: DirectoryListing) -> ImportedFaces:
        collection = FaceCollection()
        collection.add_file(path, listing)
        yield from collection.skipped
        faces = collection.faces
        has_listed_axes = any(row.get("axes") for row in listing.get_rows(path))
        for face in faces if has_listed_axes else sample_variable_axes(faces):
            try:
                yield face, GlyphSet.from_font(Font(face))
            except FontidError as error:
                yield Skipped(str(path), str(error))

    def _import_zip(self, path: Path, _: DirectoryListing) -> ImportedFaces:
        """An archive often holds a face in several formats; import the first, with WOFF last.

        Faces that share a name are all imported if their cuts or their letters differ.
        """
        glyph_sets_by_name: dict[str, list[GlyphSet]] = {}
        for extracted in _extract_fonts(path):
            if isinstance(extracted, Skipped):
                yield extracted
                continue
            member_path, font_path = extracted
            for imported in self._import_font(font_path, DirectoryListing(path)):
                if isinstance(imported, Skipped):
                    yield Skipped(member_path, imported.reason)
                    continue
                face, glyph_set = imported
                glyph_sets = glyph_sets_by_name.setdefault(face.name, [])
                if glyph_set and not _is_subset_of_any(glyph_set, glyph_sets):
                    glyph_sets.append(glyph_set)
                    yield replace(face, path=str(path)), glyph_set

    def _import_pdf(self, path: Path, _: DirectoryListing) -> ImportedFaces:
        """Merge each embedded subset with the subsets of the same cut from earlier PDFs."""
        from fontid.typefaces.pdf import is_same_cut, read_embedded_fonts

        if not (fonts := read_embedded_fonts(path)):
            raise FontidError("it embeds no font with a name")
        for font in fonts:
            outlines = dict(self._drop_misrecognised(GlyphSet.from_letters(font.letters)).outlines)
            subsets = self._pdf_subsets.setdefault(font.face.name, [])
            for subset in subsets if outlines else ():
                if is_same_cut(outlines, dict(subset.glyph_set.outlines)):
                    outlines = dict(subset.glyph_set.outlines) | outlines
            glyph_set = GlyphSet(outlines)
            # The faces that `path` supplied before it was modified are about to be replaced.
            other_glyph_sets = (subset.glyph_set for subset in subsets if subset.path != str(path))
            is_redundant = _is_subset_of_any(glyph_set, other_glyph_sets)
            if not is_redundant:
                subsets.append(_PdfSubset(str(path), glyph_set))
            if glyph_set.scripts:
                face = replace(font.face, scripts=" ".join(glyph_set.scripts))
                yield face, None if is_redundant else glyph_set
            else:
                reason = f"it has fewer than {MIN_LETTER_COUNT} letters that can be read"
                yield Skipped(f"{font.declared_name} in {path}", reason)

    @cached_property
    def _pdf_subsets(self) -> dict[str, list[_PdfSubset]]:
        """The glyph sets already imported from PDFs, by face name."""
        subsets: dict[str, list[_PdfSubset]] = {}
        for face_id, face in self._library.get_faces_by_id().items():
            is_from_pdf = face.path.lower().endswith(".pdf")
            if is_from_pdf and (packed := self._library.get_outlines(face_id)):
                subset = _PdfSubset(face.path, unpack_glyph_set(packed))
                subsets.setdefault(face.name, []).append(subset)
        return subsets

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._model, threads=1)

    def _drop_misrecognised(self, glyph_set: GlyphSet) -> GlyphSet:
        """Drop the glyphs recognised as other letters: a subset's character map may be wrong."""
        misrecognised: set[str] = set()
        for script in set(glyph_set.scripts) & set(self._encoder.letters.scripts):
            encoder = ScriptEncoder(self._encoder, script)
            reference = encoder.compute_reference(unpack_glyph_set(pack_glyph_set(glyph_set)))
            misrecognised.update(reference.misrecognised)
        outlines = glyph_set.outlines
        if len(misrecognised) > _MAX_MISRECOGNISED_FRACTION * len(outlines):
            return GlyphSet({})
        return GlyphSet(
            {letter: outline for letter, outline in outlines.items() if letter not in misrecognised}
        )


def _is_subset_of_any(glyph_set: GlyphSet, candidates: Iterable[GlyphSet]) -> bool:
    """Return whether one of `candidates` has every letter of `glyph_set`, in the same cut."""
    from fontid.typefaces.pdf import is_same_cut

    return any(
        glyph_set.outlines.keys() <= candidate.outlines.keys()
        and is_same_cut(dict(glyph_set.outlines), dict(candidate.outlines))
        for candidate in candidates
    )


def _extract_fonts(path: Path) -> Iterator[tuple[str, Path] | Skipped]:
    """Yield the display path and a temporary copy of each font in the zip archive `path`."""
    with path.open("rb") as file, tempfile.TemporaryDirectory() as directory:
        try:
            archive = zipfile.ZipFile(file)
        except Exception as error:  # A corrupt archive raises arbitrary exception types.
            raise FontidError("it is a corrupt zip file") from error
        members = [
            member
            for member in archive.infolist()
            if not PurePosixPath(member.filename).name.startswith(".")
        ]
        for member in members:
            if skip_reason := get_skip_reason(member.filename):
                yield Skipped(f"{path}/{member.filename}", skip_reason)
        for member_index, member in enumerate(_select_font_members(members)):
            member_path = f"{path}/{member.filename}"
            try:  # Each member has its own directory, because member names need not be unique.
                font_path = archive.extract(member, Path(directory, str(member_index)))
            except Exception:  # Each decompressor has its own exception types.
                yield Skipped(member_path, "it is corrupt, or needs a password")
            else:
                yield member_path, Path(font_path)


def _select_font_members(members: Iterable[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    """Return the fonts in `members`, WOFF last; raise if there are none or they are too large."""
    fonts = [
        member
        for member in members
        if PurePosixPath(member.filename).suffix.lower() in FONT_SUFFIXES and not member.is_dir()
    ]
    if not fonts:
        raise FontidError("it holds no font")
    sizes = [member.file_size for member in fonts]
    if max(sizes) > MAX_FONT_BYTES or sum(sizes) > _MAX_EXTRACTED_BYTES:
        raise FontidError("its fonts are over the limit of 256 MB each, or 2 GB in all")
    return sorted(fonts, key=lambda member: ".woff" in member.filename.lower())
