"""Running DeepFont and SwordNet, each by its own paper's test procedure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from fontid.catalogue.index import select_best_per_group
from fontid.detection.recognised_line import RecognisedLine
from fontid.inference.model import DESCRIPTION_FILE, Model
from fontid.inference.onnx_session import OnnxSession
from fontid.matching.answers import Answer, select_typeface
from fontid.matching.descriptions import describe_plain_face
from fontid.matching.matches import FontDescription, Match, TypefaceMatch
from fontid.preprocessing.classifier_inputs import (
    InputPreprocessing,
    make_input_batch,
    normalise_polarity,
    split_characters,
)
from fontid.preprocessing.rectification import crop_line, get_image_corners
from fontid.typefaces.face import Face
from fontid.typefaces.groups import get_typeface_name
from fontid.typefaces.scripts import Script
from fontid.utils.arrays import FloatArray, IndexArray, RealArray, Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.files import get_bundled_directory
from fontid.utils.numerics import compute_softmax
from fontid.utils.tables import read_table

_MAX_CHARACTERS = 24


@cache
def load_chinese_styles() -> dict[str, str]:
    """Return the English name of each Chinese style."""
    rows = read_table(get_bundled_directory("fonts") / "chinese-styles.csv", ["style"])
    return {row["style"]: row["english"] for row in rows}


class Classifier:
    """A model with one class for each face that it was trained on."""

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.model, self.takes_tiles = model, model.architecture.takes_tiles
        self._session = OnnxSession(model.network_path, threads)
        path = model.directory / DESCRIPTION_FILE
        try:
            self.faces = list(map(Face.from_fields, model.description["faces"]))
        except (KeyError, TypeError, ValueError) as error:
            raise FontidError(f"{path} is corrupt: `faces` is missing or invalid.") from error
        if len(self.faces) != len(model.labels):
            raise FontidError(f"{path} is corrupt: `faces` must have one item for each label.")
        try:
            stored = model.description["preprocessing"]
            keys = vars(InputPreprocessing()).keys() & stored.keys()
            self.preprocessing = InputPreprocessing(**{key: stored[key] for key in keys})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            message = f"{path} is corrupt: `preprocessing` is missing or invalid."
            raise FontidError(message) from error
        self.predicts_styles = all(face.family in load_chinese_styles() for face in self.faces)
        self._design_ids = np.unique([face.design for face in self.faces], return_inverse=True)[1]

    def predict(self, images: list[Uint8Image]) -> tuple[RealArray, FloatArray]:
        """Return the mean class probabilities and the mean features of some tiles or patches."""
        logits, features = self._session(make_input_batch(images, 3 if self.takes_tiles else 1))
        return compute_softmax(logits).mean(0), features.mean(0)

    def prepare_inputs(self, recognised: RecognisedLine) -> list[Uint8Image]:
        """Return DeepFont's 15 squeezed patches of a line, or SwordNet's single characters."""
        view = recognised.line.render_classifier_view()
        if not self.takes_tiles:
            return self.preprocessing.extract_patches(view)
        is_square = self.predicts_styles or recognised.script is Script.CHINESE
        is_single = len(recognised.text) == 1
        characters = [view] if is_single else split_characters(view, square=is_square)
        dx, dy = recognised.line.corners[1] - recognised.line.corners[0]
        # In a column of Chinese, the characters are perpendicular to the line.
        turns = -int(np.sign(dy)) if is_square and abs(dy) > 2 * abs(dx) else 0
        upright = (np.ascontiguousarray(np.rot90(c, turns)) for c in characters[:_MAX_CHARACTERS])
        return list(map(self.preprocessing.prepare_segmented_character, upright))

    def classify_lines(self, lines: Sequence[RecognisedLine], top: int) -> list[Answer]:
        """Return an answer with `top` matches for each set of `lines` that get the same class."""
        groups: dict[int, list[tuple[RecognisedLine, RealArray]]] = {}
        for line in lines:
            probabilities = self.predict(self.prepare_inputs(line))[0]
            groups.setdefault(int(probabilities.argmax()), []).append((line, probabilities))
        return [
            self._build_answer([line for line, _ in group], np.mean([p for _, p in group], 0), top)
            for group in groups.values()
        ]

    def classify_character(self, pixels: Uint8Image, text: str, top: int) -> Answer:
        """Classify RGB `pixels` that show the one character `text`, without rectifying them."""
        line = crop_line(pixels, get_image_corners(pixels))
        views = self.preprocessing.prepare_character(normalise_polarity(line.grey[2:-2, 2:-2]))
        return self._build_answer([RecognisedLine(line, text, 1)], self.predict(views)[0], top)

    def select_best_per_design(self, scores: RealArray) -> IndexArray:
        """Return the class with the highest of `scores` in each design, best first."""
        return select_best_per_group(self._design_ids, scores)

    def describe_class(self, class_index: int) -> FontDescription:
        """Describe the face of a class; a Chinese style gets its English name as its note."""
        face = self.faces[class_index]
        return replace(
            describe_plain_face(face),
            same_as=(face.same_latin_as,) if face.same_latin_as else (),
            note=load_chinese_styles().get(face.family, ""),
        )

    def _build_answer(
        self, lines: list[RecognisedLine], probabilities: RealArray, top: int
    ) -> Answer:
        totals = np.bincount(self._design_ids, probabilities)[self._design_ids]
        classes = sorted(self.select_best_per_design(probabilities), key=lambda i: -totals[i])

        def build_match(class_index: int) -> Match:
            return self.describe_class(class_index).to_match(totals[class_index])

        typefaces = [get_typeface_name(self.faces[i].design) for i in classes]
        row, total = select_typeface(typefaces, totals[classes].tolist(), [True] * len(classes))
        return Answer(
            lines,
            list(map(build_match, classes[:top])),
            TypefaceMatch.from_closest(build_match(classes[row]), total),
            names="style" if self.predicts_styles else "font",
        )
