"""Convert older catalogues in memory, at load. No other module checks a catalogue's format."""

import json
import zlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fontid.catalogue.metadata import FaceMetadata, build_metadata_arrays
from fontid.catalogue.parts import Catalogue, References
from fontid.catalogue.popularity import compute_popularity
from fontid.inference.embeddings import METRICS, Reference, pack_glyph_embeddings
from fontid.inference.model import Model
from fontid.inference.tensor_file import TensorFile
from fontid.typefaces.face import Face
from fontid.typefaces.letters import LATIN

_FORMAT_1_FILE = "alphabets.safetensors"


def load_in_current_format(
    model: Model, vectors: TensorFile, read_catalogue: Callable[[Model, TensorFile], Catalogue]
) -> Catalogue:
    """Return the catalogue of `model`, whose vectors file is `vectors`, in the current format.

    `read_catalogue` reads the file layout that is in use since format 2.
    """
    version = model.description["format"]
    if version == 1:
        return _convert_format_1(model, vectors)
    catalogue = read_catalogue(model, vectors)
    return _convert_format_2(catalogue) if version == 2 else catalogue


def _convert_format_2(catalogue: Catalogue) -> Catalogue:
    """Recompute `is_free`, which format 2 derived from a substring search of the licence."""
    metadata = catalogue.metadata
    family_record_ids = metadata.arrays["halves"][:, 0]
    _, rows, inverse = np.unique(family_record_ids, return_index=True, return_inverse=True)
    is_free = np.array([metadata[row].is_free for row in rows.tolist()])
    return replace(
        catalogue, metadata=FaceMetadata(metadata.arrays | {"is_free": is_free[inverse]})
    )


def _convert_format_1(model: Model, vectors: TensorFile) -> Catalogue:
    """Convert a Latin-only catalogue with 8-bit glyph embeddings, bitmaps and no metrics.

    Format 1 lists a family with `same_latin_as` as an alias, without data. Each alias becomes an
    unsearched row that shares the data of its design's most regular face.
    """
    stored = TensorFile(model.directory / _FORMAT_1_FILE)
    try:
        records = json.loads(zlib.decompress(stored["facts"]))
        faces, aliases = ([Face(*row) for row in records[key]] for key in ("faces", "aliases"))
        # The most regular face comes last, so that it is the one that a dict retains.
        order = sorted(range(len(faces)), key=lambda i: faces[i].regularity_key, reverse=True)
        regular_by_design = {faces[i].design: i for i in order}
        aliases = [face for face in aliases if face.design in regular_by_design]
        source_rows = [*range(len(faces)), *(regular_by_design[face.design] for face in aliases)]
        styles = vectors["styles"][source_rows].astype(np.float32)
        embeddings = vectors["keys"][source_rows].astype(np.float32)
        spans = np.stack([stored["ends"][:-1], stored["ends"][1:]], axis=1)[source_rows]
    except (zlib.error, ValueError, KeyError, TypeError, IndexError) as error:
        raise stored.make_corruption_error() from error
    # The metrics only flag which letters are present; see `FaceIndex.has_metrics`.
    metrics = np.repeat(embeddings.any(2, keepdims=True), len(METRICS), axis=2).astype(np.uint8)
    all_faces = faces + aliases
    references = References.from_references(
        range(len(all_faces)),
        list(map(Reference, styles, pack_glyph_embeddings(embeddings), metrics)),
        [True] * len(all_faces),
    )
    regular_by_series = {(faces[i].design, faces[i].variant): i for i in order}
    references.representative[:] = [
        regular_by_series.get((face.design, face.variant), regular_by_design[face.design])
        for face in all_faces
    ]
    references.is_searched[len(faces) :] = False
    metadata = FaceMetadata(build_metadata_arrays(all_faces, compute_popularity(all_faces)))
    return Catalogue(model.id, metadata, {LATIN: references}, stored["pictures"], spans)
