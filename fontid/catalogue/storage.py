"""Load the catalogue of an encoder's directory: metadata, outlines and that model's vectors."""

from fontid.catalogue.metadata import FaceMetadata
from fontid.catalogue.migration import load_in_current_format
from fontid.catalogue.parts import Catalogue, References
from fontid.inference.model import Model
from fontid.inference.tensor_file import TensorFile
from fontid.utils.errors import FontidError

CATALOGUE_DIRECTORY = "catalogue"
METADATA_FILE = f"{CATALOGUE_DIRECTORY}/facts.safetensors"
OUTLINES_FILE = f"{CATALOGUE_DIRECTORY}/shapes.safetensors"
VECTORS_FILE = "vectors.safetensors"


def open_catalogue(model: Model) -> Catalogue:
    """Return the catalogue of `model`, converted to the current format if it is older."""
    vectors = TensorFile(model.directory / VECTORS_FILE)
    if vectors.metadata.get("model") != model.id:
        raise FontidError(f"The index in {model.directory} belongs to another model.")
    return load_in_current_format(model, vectors, _read_catalogue)


def _read_catalogue(model: Model, vectors: TensorFile) -> Catalogue:
    """Read the files of the current layout, and check that they are consistent with `vectors`."""
    metadata_file = TensorFile(model.directory / METADATA_FILE)
    outlines = TensorFile(model.directory / OUTLINES_FILE)
    metadata, catalogue_id = FaceMetadata(metadata_file), metadata_file["id"].tobytes().hex()
    if vectors.metadata.get("catalogue") != catalogue_id or len(outlines["spans"]) != len(metadata):
        raise FontidError(f"The vectors in {model.directory} belong to another catalogue.")
    by_script = {
        script: references
        for script in model.letters.scripts
        if (references := References.read(vectors, script))
    }
    if not by_script or not all(
        _has_valid_indices(references, len(metadata)) for references in by_script.values()
    ):
        raise vectors.make_corruption_error()
    family_ids = metadata.columns["family"]
    if not 0 <= family_ids.min() <= family_ids.max() < len(metadata.categories):
        raise metadata_file.make_corruption_error()
    return Catalogue(
        f"{model.id} {catalogue_id}", metadata, by_script, outlines["data"], outlines["spans"]
    )


def _has_valid_indices(references: References, row_count: int) -> bool:
    rows, representatives = references.rows, references.representative
    return bool(
        0 <= rows.min() <= rows.max() < row_count
        and 0 <= representatives.min() <= representatives.max() < len(rows)
    )
