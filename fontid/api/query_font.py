"""Extract the query of `similar` from a font file. Rendering is imported on first use."""

from fontid.catalogue.index import FaceIndex
from fontid.catalogue.merged_index import MergedIndexes
from fontid.catalogue.similarity import Appearance, compute_letter_weights
from fontid.inference.embeddings import ADVANCE, unpack_glyph_embeddings
from fontid.typefaces.face import Face
from fontid.utils.errors import FontidError

#: Above this glyph similarity, an indexed face with the query's family name is the query's family.
_MIN_SAME_FAMILY_SIMILARITY = 0.8


def read_regular_face(path: str) -> Face:
    """Return the face in the font file `path` whose style is nearest to upright regular."""
    from fontid.typefaces.collection import collect_faces

    return min(collect_faces([path]).require_faces(), key=lambda face: face.regularity_key)


def encode_query_font(
    path: str, indexes: MergedIndexes
) -> tuple[FaceIndex, Appearance, int | None]:
    """Encode the regular face of the font file `path` in its first script that `indexes` has.

    Return that script's index, the face's appearance, and the index of a face of the same family
    in it, or None.
    """
    from fontid.inference.encoder import Encoder, ScriptEncoder
    from fontid.rendering.glyph_set import GlyphSet
    from fontid.typefaces.font import Font

    face = read_regular_face(path)
    try:
        glyph_set = GlyphSet.from_font(Font(face))
    except FontidError as error:
        raise FontidError(f"Cannot use {path}: {error}.") from error
    scripts = [script for script in glyph_set.scripts if script in indexes.model.letters.scripts]
    if not (index := next(filter(None, map(indexes.get, scripts)), None)):
        raise FontidError(f"Cannot use {path}: no font in the index has its letters.")
    reference = ScriptEncoder(Encoder(indexes.model), index.script).compute_reference(glyph_set)
    appearance = Appearance(
        reference.style,
        unpack_glyph_embeddings(reference.glyph_embeddings),
        compute_letter_weights(index, reference.metrics[:, ADVANCE] > 0),
        reference.metrics,
    )
    same_name = index.find_family_faces(face.family)
    similarities = index.compute_similarities(
        same_name, appearance.glyph_embeddings, appearance.weights
    )
    same_family = same_name[similarities > _MIN_SAME_FAMILY_SIMILARITY]
    return index, appearance, int(same_family[0]) if len(same_family) else None
