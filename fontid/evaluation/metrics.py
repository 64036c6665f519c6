"""Read labelled images, and compute the accuracy and calibration of their results."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fontid.catalogue.index import FaceIndex
from fontid.matching.matches import SURE, Match
from fontid.pipeline.results import Result
from fontid.typefaces.face import normalise_name
from fontid.typefaces.groups import get_typeface_name
from fontid.utils.errors import FontidError
from fontid.utils.tables import parse_integer, read_table, resolve_table_path

if TYPE_CHECKING:
    from fontid.synthesis.stored_dataset import Example

_CALIBRATION_BIN_COUNT = 10
_DECIMAL_COUNT = 4


@dataclass(frozen=True)
class LabelledImage:
    """An image with its ground truth. `weight` and `italic` are None if they are unknown."""

    source: "Path | Example"  #: A file, or a member of a shard.
    name: str
    families: tuple[str, ...]  #: Any of them is correct.
    kind: str = "all"  #: The subset under which the summary counts the image.
    weight: int | None = None
    italic: bool | None = None

    @property
    def path(self) -> Path:
        """The image file, or the shard that contains the image."""
        return self.source if isinstance(self.source, Path) else self.source.path

    def read(self) -> Path | bytes:
        """Return an input for `identify`: the file's path, or the shard member's bytes."""
        return self.source if isinstance(self.source, Path) else self.source.read()


def resolve_typefaces(families: Iterable[str], index: FaceIndex | None) -> frozenset[str]:
    """Return the normalised typeface names of `families`. `index` supplies `same_latin_as`."""

    def get_design(family: str) -> str:
        if index and len(face_indices := index.find_family_faces(family, include_user=False)):
            return index.get_face(int(face_indices[0])).design
        return family

    return frozenset(normalise_name(get_typeface_name(get_design(family))) for family in families)


@dataclass(frozen=True)
class Outcome:
    """The result for one labelled image, scored by its first region."""

    label: LabelledImage
    result: Result
    rank: int | None  #: Of the correct design among the matches, from 1; None if it is absent.
    is_typeface_correct: bool

    @staticmethod
    def from_result(
        label: LabelledImage, result: Result, index: FaceIndex | None = None
    ) -> "Outcome":
        """Score `result` against `label`. `index` is as for `resolve_typefaces`."""
        expected = set(map(normalise_name, label.families))
        matches = result.regions[0].matches if result.regions else ()
        correct_ranks = (
            rank
            for rank, match in enumerate(matches, 1)
            if expected & set(map(normalise_name, (match.family, *match.same_as)))
        )
        typeface = normalise_name(result.regions[0].typeface.name) if result.regions else None
        is_typeface_correct = typeface in resolve_typefaces(label.families, index)
        return Outcome(label, result, next(correct_ranks, None), is_typeface_correct)

    @property
    def best(self) -> Match | None:
        """The top match of the first region, or None if there is no region."""
        return self.result.regions[0].matches[0] if self.result.regions else None


@dataclass(frozen=True)
class Evaluation:
    """The outcomes of a labelled set, in its order."""

    outcomes: tuple[Outcome, ...]

    def summary(self) -> dict[str, Any]:
        """Return the metrics, overall and by kind: fractions from 0 to 1, or None if undefined."""
        kinds = sorted({outcome.label.kind for outcome in self.outcomes})
        by_kind = {
            kind: _compute_metrics([o for o in self.outcomes if o.label.kind == kind])
            for kind in kinds
        }
        return _compute_metrics(self.outcomes) | {"kinds": by_kind}


def _compute_fraction(values: Sequence[bool]) -> float | None:
    return round(sum(values) / len(values), _DECIMAL_COUNT) if values else None


def compute_calibration_error(probabilities: ArrayLike, is_correct: ArrayLike) -> float:
    """Return the expected calibration error of `probabilities`, over ten bins of equal width.

    `is_correct` has one Boolean for each probability.
    """
    scaled = np.asarray(probabilities) * _CALIBRATION_BIN_COUNT
    bins = np.minimum(scaled, _CALIBRATION_BIN_COUNT - 1).astype(int)
    residuals = np.asarray(probabilities, float) - np.asarray(is_correct, float)
    return float(np.abs(np.bincount(bins, residuals)).sum() / len(bins))


def _compute_metrics(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    answered = [(outcome, outcome.best) for outcome in outcomes if outcome.best]
    correct = [(outcome.label, match) for outcome, match in answered if outcome.rank == 1]
    family_confidence = _summarise_confidence(
        [match.probability for _, match in answered], [outcome.rank == 1 for outcome, _ in answered]
    )
    typeface_confidence = _summarise_confidence(
        [outcome.result.regions[0].typeface.probability for outcome, _ in answered],
        [outcome.is_typeface_correct for outcome, _ in answered],
    )
    return {
        "count": len(outcomes),
        "top1": _compute_fraction([outcome.rank == 1 for outcome in outcomes]),
        "top5": _compute_fraction([outcome.rank is not None for outcome in outcomes]),
        "no_answer": len(outcomes) - len(answered),
        "errors": sum(outcome.result.status == "error" for outcome in outcomes),
        "italic_right": _compute_fraction(
            [match.italic == label.italic for label, match in correct if label.italic is not None]
        ),
        "weight_within_100": _compute_fraction(
            [abs(match.weight - label.weight) <= 100 for label, match in correct if label.weight]
        ),
        **family_confidence,
        "typeface": {
            "top1": _compute_fraction([outcome.is_typeface_correct for outcome in outcomes]),
            **typeface_confidence,
        },
    }


def _summarise_confidence(
    probabilities: Sequence[float], is_correct: Sequence[bool]
) -> dict[str, float | None]:
    calibration_error = None
    if probabilities:
        error = compute_calibration_error(probabilities, is_correct)
        calibration_error = round(error, _DECIMAL_COUNT)
    is_sure = [probability >= SURE for probability in probabilities]
    return {
        "calibration_error": calibration_error,
        "sure": _compute_fraction(is_sure),
        "right_when_sure": _compute_fraction(list(compress(is_correct, is_sure))),
    }


def read_labels(path: Path) -> list[LabelledImage]:
    """Read `path`: a CSV file with `path` and `family` columns, or a directory.

    A directory holds `labels.csv`, or one subdirectory per class; if it has splits, only the test
    split is read.
    """
    if (path / "labels.csv").is_file():
        path = path / "labels.csv"
    if path.is_dir():
        return _read_class_directories(path)
    labels = []
    for row in read_table(path, ["path", "family"]):
        if not row["path"] or not row["family"]:
            raise FontidError(
                f"{path} has a row without its path or family: {row['path'] or row['family']}."
            )
        weight, italic = (parse_integer(row.get(key, ""), path) for key in ("weight", "italic"))
        families = (row["family"], *filter(None, map(str.strip, row.get("also", "").split("|"))))
        image_path = resolve_table_path(path, row["path"])
        kind = " ".join(row.get("kind", "").casefold().split()) or "all"
        is_italic = None if italic is None else bool(italic)
        labels.append(LabelledImage(image_path, row["path"], families, kind, weight, is_italic))
    if not labels:
        raise FontidError(f"{path} lists no images.")
    return labels


def _read_class_directories(path: Path) -> list[LabelledImage]:
    """If a directory is named for a face, such as `Cabin-Bold`, its family is also correct."""
    from fontid.synthesis.stored_dataset import StoredDataset
    from fontid.typefaces.names import parse_face_name

    dataset, labels = StoredDataset.open(path), []
    class_names, parse_cached = set(map(normalise_name, dataset.faces)), cache(parse_face_name)
    for example in dataset.list_test_examples():
        source, face = example if example.size >= 0 else example.path, dataset.faces[example.label]
        label = LabelledImage(
            source, str(example.path), (face.family,), "all", face.weight, face.italic
        )
        if face.family == example.label:  # The directory's name is the only metadata.
            parsed = parse_cached(example.label)
            is_ambiguous = parsed.variant or normalise_name(parsed.family) in class_names
            families = (face.family,) if is_ambiguous else (face.family, parsed.family)
            label = replace(label, families=families, weight=None, italic=None)
        labels.append(label)
    return labels
