"""The query of `similar`, from an image. The pipeline is imported on first use."""

from typing import TYPE_CHECKING

from fontid.catalogue.index import FaceIndex
from fontid.catalogue.similarity import Appearance
from fontid.inference.model import Model
from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from fontid.detection.recognised_line import RecognisedLine
    from fontid.pipeline.matchers import IndexMatcher


def detect_largest_line(path: str, model: Model) -> "tuple[IndexMatcher | None, RecognisedLine]":
    """Return the largest line in the image `path` that `model` can compare, with its matcher.

    The matcher is None for a classifier, which takes any line.
    """
    from fontid.catalogue.library import Library
    from fontid.io.loader import load_image
    from fontid.pipeline.pipeline import Pipeline

    pipeline = Pipeline(model, Library())
    try:
        pixels = load_image(path).pixels
    except FontidError as error:
        raise FontidError(f"{path}: {error}") from error
    for line in pipeline.find_lines(pixels):
        matcher = pipeline.matchers.get_index_matcher(line.script.value)
        if matcher or not model.has_index:
            return matcher, line
    raise FontidError(f"Found no text in {path} that this model can compare.")


def encode_query_image(path: str, model: Model) -> tuple[FaceIndex, Appearance]:
    """Return the index to search and the appearance of the largest line in the image `path`."""
    from fontid.matching.embedding import encode_best_view

    matcher, line = detect_largest_line(path, model)
    assert matcher, "the model has an index"
    embedding = encode_best_view(line, matcher.scorer).embedding
    return matcher.index, matcher.scorer.get_appearance(embedding)
