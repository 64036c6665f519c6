"""The auto-encoder's batches: unlabelled patches of synthetic and real lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

from fontid.inference.model import Model
from fontid.io.loader import IMAGE_SUFFIXES, load_image
from fontid.pipeline.pipeline import Pipeline
from fontid.preprocessing import classifier_inputs
from fontid.training.data.batches import ALL_FACES, Batch, Shard
from fontid.training.data.classifier_batches import crop_and_squeeze
from fontid.training.data.datasets import ImageDataset
from fontid.typefaces.face import Skipped
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError
from fontid.utils.files import expand_paths
from fontid.utils.progress import ProgressCallback

_MAX_CROP_HEIGHT = 200  # Pixels. A taller image is a whole photo.


def load_real_lines(
    directory: Path, skipped: list[Skipped], on_progress: ProgressCallback
) -> list[Uint8Image]:
    """Return each crop in `directory`, and each line of its whole photos, rectified and squeezed.

    Unreadable files are appended to `skipped`.
    """
    pipeline = Pipeline(Model.open())
    paths, images = list(expand_paths([directory], IMAGE_SUFFIXES)), []
    for done_count, path in enumerate(paths, 1):
        try:
            pixels = load_image(path).pixels
        except FontidError as error:
            skipped.append(Skipped(str(path), str(error).rstrip(".").lower()))
            continue
        is_crop = len(pixels) <= _MAX_CROP_HEIGHT and pixels.shape[1] >= len(pixels)
        lines = (
            [pipeline.rectify_whole_image(pixels)]
            if is_crop
            else [recognised.line for recognised in pipeline.find_lines(pixels)]
        )
        images += [crop_and_squeeze(line.render_classifier_view()) for line in lines]
        on_progress(done_count, len(paths), "real images")
    if not images:
        raise FontidError(f"Found no text in {directory}.")
    return images


@dataclass(frozen=True)
class AutoEncoderBatchSource:
    """Creates patches (N, 1, 105, 105), half from `dataset` and half from `real_lines`.

    If either is absent, all patches come from the other.
    """

    dataset: ImageDataset | None
    real_lines: Sequence[Uint8Image]
    batch_size: int

    def __call__(self, rng: Random, shard: Shard = ALL_FACES) -> Batch:
        lines = [
            crop_and_squeeze(self.dataset.sample_example(rng)[0])
            if self.dataset and (index % 2 or not self.real_lines)
            else rng.choice(self.real_lines)
            for index in range(self.batch_size)
        ]
        patches = [classifier_inputs.sample_patch(line, rng) for line in lines]
        return (classifier_inputs.make_input_batch(patches),)
