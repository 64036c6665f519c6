"""`catalogue`: copy a model directory with more fonts in its catalogue, without training."""

import gc
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from fontid.catalogue import building, records, storage
from fontid.catalogue.building import CatalogueBuild
from fontid.evaluation.calibration import calibrate_model
from fontid.evaluation.metrics import read_labels
from fontid.inference import model as models
from fontid.inference.model import Model
from fontid.matching.calibration import Calibration
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.listing import DirectoryListing, read_families
from fontid.utils.errors import FontidError
from fontid.utils.files import PathLike, Paths, parse_paths, require_empty_directory, write_json
from fontid.utils.progress import ProgressCallback, ignore_progress


def build_catalogue(
    out: PathLike,
    fonts: Paths,
    *,
    model: PathLike = models.DEFAULT_MODEL,
    fresh: bool = False,
    facts: Paths = (),
    real: Paths = (),
    report: ProgressCallback = ignore_progress,
) -> CatalogueBuild:
    """Copy the encoder `model` to the directory `out`, adding `fonts` to its catalogue.

    `fonts` are font files and specimens; with `fresh` they replace the existing catalogue.
    `facts` are family metadata tables that override those in the font directories. `real` are
    labelled images to calibrate on, in the format of `evaluate`. `report` is a progress callback.
    """
    output_directory, source, font_paths = Path(out), Model.open(model), parse_paths(fonts)
    if not source.has_index:
        raise FontidError(f"{model} is a {source.architecture} model, which has no catalogue.")
    require_empty_directory(output_directory)
    labels = [label for table in parse_paths(real) for label in read_labels(table)]
    if missing := [label.name for label in labels if not os.path.exists(label.path)]:
        raise FontidError(f"{missing[0]} is labelled, but does not exist.")
    collection = collect_faces(font_paths)
    # The `usage.csv` of one directory also applies to the families of the others.
    usage_tables = filter(None, (DirectoryListing(path).usage_path for path in font_paths))
    overrides = read_families([*usage_tables, *parse_paths(facts)])
    faces = [replace(face, **overrides.get(face.family, {})) for face in collection.require_faces()]
    base = None if fresh else storage.open_catalogue(source)

    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", output_directory.parent) as temporary:
        staged = Model(Path(temporary, "model"), source.description | {"format": models.FORMAT})
        _copy_model_files(source, staged, include_records=base is not None)
        build = building.build_catalogue_files(staged, faces, report, base=base)
        if base and not labels:  # The network is unchanged, so its calibration is still valid.
            Calibration.load(source).save(staged)
        else:
            calibrate_model(staged, build.added, labels, report)
        write_json(staged.directory / models.DESCRIPTION_FILE, staged.description)
        # Calibration leaves memory maps in reference cycles, and Windows cannot move a mapped file.
        gc.collect()
        _move_model_files(staged.directory, output_directory)
    build.skipped[:0] = collection.skipped
    return build


def _copy_model_files(source: Model, target: Model, *, include_records: bool) -> None:
    """Copy the network and, with `include_records`, the catalogue's tables and notices."""
    (target.directory / storage.CATALOGUE_DIRECTORY).mkdir(parents=True)
    file_names = [models.NETWORK_FILE, models.WEIGHTS_FILE, "metrics.csv"]
    if include_records:
        file_names += [f"{storage.CATALOGUE_DIRECTORY}/{name}" for name in records.FILES]
    for name in file_names:
        if (source.directory / name).exists():
            shutil.copyfile(source.directory / name, target.directory / name)


def _move_model_files(staging_directory: Path, output_directory: Path) -> None:
    """Move the description file last, so that an interrupted move leaves no openable model."""
    output_directory.mkdir(exist_ok=True)
    for path in sorted(
        staging_directory.iterdir(), key=lambda path: path.name == models.DESCRIPTION_FILE
    ):
        path.rename(output_directory / path.name)
