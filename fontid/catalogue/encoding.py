"""Compute the references of many glyph sets in parallel."""

from collections.abc import Iterable, Iterator

from fontid.catalogue.outline_codec import unpack_glyph_set
from fontid.inference.embeddings import Reference
from fontid.inference.encoder import Encoder, ScriptEncoder
from fontid.inference.model import Model
from fontid.utils.parallel import map_in_threads

#: Dingbats have a legibility near random guessing; the most decorative letters are far above this.
MIN_LEGIBILITY = 0.12


def encode_glyph_sets[Tag](
    model: Model, jobs: Iterable[tuple[Tag, str, bytes]]
) -> Iterator[tuple[Tag, bytes, dict[str, Reference]]]:
    """Encode `jobs` with `model`, and yield (tag, packed glyph set, references by script) in order.

    A job is (any tag, space-separated scripts, packed glyph set). References always come from the
    packed outlines, so that recomputing them from stored data gives the same values.
    """
    encoder = Encoder(model, threads=1)
    encoders = {script: ScriptEncoder(encoder, script) for script in encoder.letters.scripts}

    def encode_job(job: tuple[Tag, str, bytes]) -> tuple[Tag, bytes, dict[str, Reference]]:
        tag, scripts, packed = job
        if not packed:
            return tag, packed, {}
        glyph_set = unpack_glyph_set(packed)
        references = {
            script: encoders[script].compute_reference(glyph_set)
            for script in glyph_set.scripts
            if script in scripts.split() and script in encoders
        }
        return tag, packed, references

    return map_in_threads(encode_job, jobs)
