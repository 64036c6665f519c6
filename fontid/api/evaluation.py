"""`evaluate`: measure the accuracy of `identify` on labelled images."""

from pathlib import Path

from fontid.api.identification import Identifier
from fontid.evaluation.metrics import Evaluation, Outcome, read_labels
from fontid.inference.model import DEFAULT_MODEL
from fontid.pipeline.request import Request
from fontid.typefaces.letters import LATIN
from fontid.utils.files import PathLike
from fontid.utils.progress import ProgressCallback, ignore_progress


def evaluate(
    labels: PathLike,
    *,
    model: PathLike = DEFAULT_MODEL,
    crop: bool = False,
    report: ProgressCallback = ignore_progress,
) -> Evaluation:
    """Identify every image in `labels`, a CSV file or a directory per class, with `model`.

    Only the region with the largest text is scored, and an image without one is a miss. With
    `crop`, each image is treated as one cropped line. `report` is a progress callback.
    """
    images = read_labels(Path(labels))
    identifier = Identifier(model, batch=True, report=report)
    # A classifier's class directories hold cropped samples that OCR may not read (seal script).
    is_class_directory = Path(labels).is_dir() and not Path(labels, "labels.csv").exists()
    request = Request(crop=crop or (is_class_directory and not identifier.model.has_index))
    results = identifier.identify_all((image.read() for image in images), request)
    indexes, outcomes = identifier.matchers.indexes, []
    index = indexes.get(LATIN) if indexes else None
    for image, (result, _) in zip(images, results, strict=True):
        outcomes.append(Outcome.from_result(image, result, index))
        report(len(outcomes), len(images), "images")
    return Evaluation(tuple(outcomes))
