"""`similar` for classifiers, as in DeepFont: rank classes by distance between mean fc7 vectors."""

import os
from itertools import islice
from pathlib import Path
from random import Random

import numpy as np

from fontid.api.query_font import read_regular_face
from fontid.api.query_image import detect_largest_line
from fontid.catalogue.names import resolve_face_name
from fontid.catalogue.storage import VECTORS_FILE
from fontid.inference.model import Model
from fontid.inference.tensor_file import TensorFile
from fontid.matching.classifier import Classifier
from fontid.matching.matches import Similar
from fontid.typefaces.discovery import has_font_signature
from fontid.typefaces.face import Face
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

_SAMPLE_COUNT = 100  # As many images as each stored class vector averages.


def find_similar_classes(query: str, top: int, model: Model) -> Similar:
    """Return the `top` designs of the classifier `model` that are nearest to `query`.

    `query` is a class or face name, or the path of a font file or an image.
    """
    classifier = Classifier(model)
    class_vectors = TensorFile(model.directory / VECTORS_FILE)["classes"].astype(np.float32)
    description, query_design = None, None
    if not os.path.isfile(query):
        query_class = _resolve_class_name(query, classifier)
        query_vector = class_vectors[query_class]
        description = classifier.describe_class(query_class)
        query_design = classifier.faces[query_class].design
    elif has_font_signature(Path(query)):
        face = read_regular_face(query)
        query_design = face.design
        try:
            query_vector = classifier.predict(_render_inputs(face, classifier))[1]
        except FontidError as error:
            raise FontidError(f"Cannot use {query}: {error}.") from error
    else:
        _, line = detect_largest_line(query, model)
        query_vector = classifier.predict(classifier.prepare_inputs(line))[1]
    distances = np.linalg.norm(class_vectors - query_vector, axis=1)
    neighbours = (
        classifier.describe_class(class_index).to_neighbour(distances[class_index])
        for class_index in classifier.select_best_per_design(-distances)
        if classifier.faces[class_index].design != query_design
    )
    return Similar(query, description, tuple(islice(neighbours, top)))


def _resolve_class_name(name: str, classifier: Classifier) -> int:
    """Return the index of the class whose label or face is `name`."""

    def list_family_faces(family: str) -> list[tuple[int, Face]]:
        return [(i, face) for i, face in enumerate(classifier.faces) if face.family == family]

    if name in classifier.model.labels:
        return classifier.model.labels.index(name)
    return resolve_face_name(name, (face.family for face in classifier.faces), list_family_faces)[0]


def _render_inputs(face: Face, classifier: Classifier) -> list[Uint8Image]:
    """Render unaugmented text in `face`, and preprocess it into inputs of `classifier`."""
    from fontid.synthesis import texts
    from fontid.synthesis.corpus import TRAIN, Corpus, CorpusRenderer
    from fontid.synthesis.samples import GLYPH_HEIGHT, SampleStyle
    from fontid.typefaces.font import Font

    if classifier.takes_tiles:
        style = SampleStyle("none", GLYPH_HEIGHT, glyphs=True)
        corpus = Corpus.from_texts(
            texts.resolve_charset("chinese" if classifier.predicts_styles else "latin"), 0
        )
    else:
        style, corpus = SampleStyle("none"), Corpus.create_default(0)
    renderer, rng = CorpusRenderer(style.create_renderer(Font(face)), style, corpus), Random(0)
    images = (renderer.render_sample(TRAIN, i, rng).image for i in range(_SAMPLE_COUNT))
    if classifier.takes_tiles:
        return list(map(classifier.preprocessing.prepare_segmented_character, images))
    return [rng.choice(classifier.preprocessing.extract_patches(image)) for image in images]
