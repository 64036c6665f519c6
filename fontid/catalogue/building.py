"""Build the catalogue in a model directory from fonts and specimens, without training."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from fontid.catalogue import deduplication, records, storage
from fontid.catalogue.encoding import encode_glyph_sets
from fontid.catalogue.index import FaceIndex
from fontid.catalogue.metadata import FaceMetadata, build_metadata_arrays
from fontid.catalogue.outline_codec import pack_glyph_set
from fontid.catalogue.parts import Catalogue, IndexPart, References
from fontid.catalogue.popularity import compute_popularity
from fontid.inference.embeddings import Reference
from fontid.inference.model import Model
from fontid.inference.tensor_file import save_arrays
from fontid.rendering.glyph_set import GlyphSet
from fontid.typefaces.face import Face, Skipped, normalise_name
from fontid.typefaces.font import Font
from fontid.typefaces.letters import LATIN
from fontid.typefaces.licences import REDISTRIBUTABLE_LICENCES
from fontid.utils.arrays import ArrayDict
from fontid.utils.errors import FontidError
from fontid.utils.progress import ProgressCallback

_CATALOGUE_ID_BYTES = 8
#: A catalogue stores these per family name, so a new face of that name must not reset them.
_FIELDS_INHERITED_BY_NAME = ("downloads", "collections", "category")
_FIELDS_INHERITED_BY_LETTERS = (
    *_FIELDS_INHERITED_BY_NAME,
    "licence",
    "url",
    "note",
    "same_latin_as",
)


@dataclass
class CatalogueBuild:
    """The faces that a build added to the catalogue, and those that it skipped."""

    added: list[Face] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def build_catalogue_files(
    model: Model,
    faces: Sequence[Face],
    on_progress: ProgressCallback,
    *,
    base: Catalogue | None = None,
) -> CatalogueBuild:
    """Encode `faces` with `model`, and write its catalogue: the rows of `base`, then `faces`.

    A face's outlines are stored only if its own licence permits redistribution.
    """
    build, directory = CatalogueBuild(), model.directory / storage.CATALOGUE_DIRECTORY
    base_faces = list(base.metadata) if base else []
    outlines = [base.get_outlines(row) for row in range(len(base_faces))] if base else []
    encoded: dict[str, dict[int, Reference]] = {}  # By script, then by row.
    notices = records.Notices()

    def generate_jobs() -> Iterator[tuple[Face, str, bytes]]:
        selected_faces = _drop_redundant_latin_faces(faces)
        for completed_count, face in enumerate(selected_faces, 1):
            try:
                font = Font(face)
                yield face, face.scripts, pack_glyph_set(GlyphSet.from_font(font))
                notices.add_font(font)
            except FontidError as error:
                build.skipped.append(Skipped(f"{face.name} ({face.path})", str(error)))
            on_progress(completed_count, len(selected_faces), "faces")

    for face, packed, references in encode_glyph_sets(model, generate_jobs()):
        if not references:
            build.skipped.append(Skipped(face.name, "it has none of this model's letters"))
            continue
        for script, reference in references.items():
            encoded.setdefault(script, {})[len(outlines)] = reference
        build.added.append(face)
        is_redistributable = face.licence in REDISTRIBUTABLE_LICENCES and not face.is_specimen
        outlines.append(packed if is_redistributable else b"")
    by_script = {
        script: References.from_references(
            list(by_row), list(by_row.values()), [bool(outlines[row]) for row in by_row]
        )
        for script, by_row in encoded.items()
    }
    if not by_script:
        raise FontidError("None of the fonts has letters that this model knows.")
    stored_faces = list(compress(build.added, outlines[len(base_faces) :]))
    if base:
        added = _inherit_metadata(build.added, base, base_faces, outlines, by_script)
        replacements = dict(zip(build.added, added, strict=True))
        build.added, faces = added, [replacements.get(face, face) for face in faces]
    for script, base_references in base.references.items() if base else ():
        writable = _copy_references(base_references)
        by_script[script] = writable + by_script[script] if script in by_script else writable

    write_catalogue(model, base_faces + build.added, outlines, by_script)
    # A model may be shared, so neither its description nor its tables may name local directories.
    # Release 0.2 stored the names of its font directories under `training`.
    if "fonts" in (training := model.description.get("training", {})):
        model.description["training"] = training | {"fonts": []}
    records.write_tables(
        directory, [replace(face, path=_make_relative_path(face.path)) for face in faces]
    )
    notices.write(directory, stored_faces)
    return build


def _copy_references(references: References) -> References:
    return References(*(array.copy() for array in vars(references).values()))


def _inherit_metadata(
    faces: Sequence[Face],
    base: Catalogue,
    base_faces: Sequence[Face],
    outlines: Sequence[bytes],
    by_script: dict[str, References],
) -> list[Face]:
    """Fill the empty fields of `faces` from the family of the same name in `base`.

    A licence is inherited only if the letters are equivalent too. `by_script` has the references
    of `faces`, whose rows in it and in `outlines` follow those of `base_faces`.
    """
    base_families = {normalise_name(face.family): face for face in base_faces}
    if not any(normalise_name(face.family) in base_families for face in faces):
        return list(faces)
    all_faces = [*base_faces, *faces]
    metadata = FaceMetadata(build_metadata_arrays(all_faces, compute_popularity(all_faces)))
    for script in by_script.keys() & base.references.keys():
        part = IndexPart(metadata, _copy_references(by_script[script]), outlines.__getitem__)
        index = FaceIndex(script, base.get_index_part(script), part)
        start = index.first_user_index
        deduplication.deduplicate_faces(index, start)
        for face_index, row in enumerate(part.references.rows.tolist(), start):
            equivalents = index.get_equivalent_faces(face_index)
            for source in map(index.get_face, equivalents[equivalents < start].tolist()):
                if normalise_name(source.family) == normalise_name(all_faces[row].family):
                    all_faces[row] = _fill_fields(
                        all_faces[row], source, _FIELDS_INHERITED_BY_LETTERS
                    )
                    break
    return [
        _fill_fields(
            face, base_families.get(normalise_name(face.family), face), _FIELDS_INHERITED_BY_NAME
        )
        for face in all_faces[len(base_faces) :]
    ]


def _fill_fields(face: Face, source: Face, field_names: Sequence[str]) -> Face:
    """Return `face`, with each empty field among `field_names` copied from `source`."""
    return replace(
        face, **{name: getattr(face, name) or getattr(source, name) for name in field_names}
    )


def _drop_redundant_latin_faces(faces: Sequence[Face]) -> list[Face]:
    """Drop the Latin-only faces whose style a more popular, redistributable `same_latin_as` has.

    Each family keeps its most regular face, so that its name stays in the catalogue.
    """
    parent_downloads = {
        (face.family, face.style): face.downloads
        for face in faces
        if face.licence in REDISTRIBUTABLE_LICENCES and LATIN in face.scripts
    }
    latin_faces = sorted(
        (face for face in faces if LATIN in face.scripts), key=lambda face: face.regularity_key
    )
    regular_faces = {face.family: face for face in reversed(latin_faces)}
    return [
        face
        for face in faces
        if face.scripts != LATIN
        or face is regular_faces[face.family]
        or face.downloads > parent_downloads.get((face.same_latin_as, face.style), -1)
    ]


def copy_catalogue(source: Model, target: Model) -> None:
    """Copy the catalogue and vectors of `source` to `target`, its compressed approximation.

    The vectors cannot all be recomputed, because some faces have no stored outlines.
    """
    catalogue = storage.open_catalogue(source)
    if (directory := source.directory / storage.CATALOGUE_DIRECTORY).is_dir():
        shutil.copytree(
            directory, target.directory / storage.CATALOGUE_DIRECTORY, dirs_exist_ok=True
        )
    outlines = [catalogue.get_outlines(row) for row in range(len(catalogue.metadata))]
    _save_catalogue(target, catalogue.metadata.arrays, outlines, catalogue.references)


def _make_relative_path(path: str) -> str:
    """Return `path` relative to a `faces.csv` in its directory or the parent; else its name."""
    directory = os.path.dirname(path)
    for root in (directory, os.path.dirname(directory)):
        if os.path.isfile(os.path.join(root, "faces.csv")):
            return os.path.relpath(path, root).replace(os.sep, "/")
    return os.path.basename(path)


def write_catalogue(
    model: Model, faces: Sequence[Face], outlines: Sequence[bytes], by_script: dict[str, References]
) -> None:
    """Deduplicate `faces`, and write the metadata, outlines and vectors files of `model`.

    `outlines` has one packed glyph set per face, empty if not stored. The references in
    `by_script` are modified in place.
    """
    metadata_arrays = build_metadata_arrays(
        [replace(face, path="") for face in faces], compute_popularity(faces)
    )
    metadata = FaceMetadata(metadata_arrays)
    for script, references in by_script.items():
        references.is_searched[:] = True
        deduplication.deduplicate_faces(
            FaceIndex(script, IndexPart(metadata, references, outlines.__getitem__))
        )
    shared_outlines = _share_duplicate_outlines(metadata, outlines, by_script)
    _save_catalogue(model, metadata_arrays, shared_outlines, by_script)


def _share_duplicate_outlines(
    metadata: FaceMetadata, outlines: Sequence[bytes], by_script: dict[str, References]
) -> list[bytes]:
    """Give each face that duplicates the same face in all its scripts that face's outlines."""
    source_rows: dict[int, set[int]] = {}
    for script, references in by_script.items():
        index = FaceIndex(script, IndexPart(metadata, references, outlines.__getitem__))
        rows = references.rows.tolist()
        for face_index, row in enumerate(rows):
            source_index = (
                face_index
                if references.is_searched[face_index]
                else deduplication.find_original_face(index, face_index)
            )
            source_rows.setdefault(row, set()).add(rows[source_index])
    shared = list(outlines)
    for row, (source_row, *other_rows) in source_rows.items():
        if outlines[row] and outlines[source_row] and not other_rows:
            shared[row] = outlines[source_row]
    return shared


def _save_catalogue(
    model: Model,
    metadata_arrays: ArrayDict,
    outlines: Sequence[bytes],
    by_script: dict[str, References],
) -> None:
    """Write the three catalogue files. Identical entries of `outlines` are stored once."""
    vectors: ArrayDict = {}
    for script, references in by_script.items():
        vectors |= references.to_arrays(script)
    distinct = dict.fromkeys(outlines)
    offsets = dict(zip(distinct, np.cumsum([0, *map(len, distinct)]).tolist(), strict=False))
    spans = [(offsets[packed], offsets[packed] + len(packed)) for packed in outlines]
    data = b"".join(distinct)
    content = metadata_arrays["lines"].tobytes() + metadata_arrays["halves"].tobytes() + data
    catalogue_id = hashlib.sha256(content).digest()[:_CATALOGUE_ID_BYTES]
    (model.directory / storage.CATALOGUE_DIRECTORY).mkdir(exist_ok=True)
    save_arrays(
        model.directory / storage.METADATA_FILE,
        metadata_arrays | {"id": np.frombuffer(catalogue_id, np.uint8)},
    )
    save_arrays(
        model.directory / storage.OUTLINES_FILE,
        {"data": np.frombuffer(data, np.uint8), "spans": np.array(spans, np.int64)},
    )
    save_arrays(
        model.directory / storage.VECTORS_FILE,
        vectors,
        model=model.id,
        catalogue=catalogue_id.hex(),
    )
