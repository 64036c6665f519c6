"""The two papers' experiments. Each prints its results, and caches its models so it can resume.

The defaults are the papers' full sizes, for a GPU; the Makefile also has the settings for a CPU.
"""

import argparse
import csv
import math
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
import torch

import fontid
from fontid.api.identification import Identifier, Request
from fontid.evaluation.metrics import LabelledImage, Outcome
from fontid.inference.model import Model
from fontid.preprocessing import classifier_inputs
from fontid.training.data.autoencoder_batches import load_real_lines
from fontid.training.registry import load_network
from fontid.typefaces.collection import collect_faces, select_distinct_faces
from fontid.typefaces.face import Face
from fontid.utils.progress import ignore_progress

#: The paper does not name its 21 fonts. Both sets were fixed before any training on them.
LETTER_FONTS = {
    "hard": "Roboto, Lato, Montserrat, Oswald, Raleway, Merriweather, Playfair Display, Lora, "
    "Roboto Slab, Nimbus Roman, Nimbus Sans, Courier Prime, Pacifico, Lobster, Dancing Script, "
    "Comic Neue, Bebas Neue, Abril Fatface, Caveat, UnifrakturMaguntia, Orbitron",
    "varied": "Roboto, Merriweather, Courier Prime, Oswald, Abril Fatface, Alfa Slab One, "
    "Pacifico, Great Vibes, Caveat, Comic Neue, UnifrakturMaguntia, Orbitron, Press Start 2P, "
    "Special Elite, Black Ops One, Poiret One, Rye, Chewy, Kaushan Script, Londrina Outline, "
    "Cabin Sketch",
}


def copy_fonts(faces: Sequence[Face], directory: Path) -> Path:
    """Copy the files of `faces` and their metadata tables to `directory`, unless it exists."""
    if not directory.exists():
        directory.mkdir(parents=True)
        with (directory / "faces.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["path", "family", "weight", "italic", "axes"])
            for face in faces:
                file_name = Path(face.path).name
                shutil.copyfile(face.path, directory / file_name)
                writer.writerow([file_name, face.design, face.weight, int(face.italic), face.axes])
        with (directory / "families.csv").open("w", newline="") as file:
            rows = {face.design: [face.design, face.licence, face.url] for face in faces}
            csv.writer(file).writerows([["family", "licence", "url"], *rows.values()])
    return directory


def ensure_model(create_model: Callable[..., object], directory: Path, *args, **options) -> Path:
    """Call `create_model(*args, directory, **options)`, unless `directory` has a finished model."""
    if not (directory / "model.json").exists():
        create_model(*args, directory, **options)
    return directory


def read_validation_error(model_directory: Path) -> float:
    """Return the validation error of the model in `model_directory`, in percent."""
    return 100 - 100 * Model.open(model_directory).description["training"]["validation_accuracy"]


class Experiments:
    """The method `run_NAME` is the experiment NAME. `options` is the parsed command line."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.output_directory = options, options.out
        self.budget = fontid.Run(steps=options.steps)

    # SwordNet

    def _evaluate_swordnet(
        self, name: str, training_directory: Path, test_directory: Path, **options
    ) -> None:
        model = ensure_model(
            fontid.train,
            self.output_directory / name,
            data=training_directory,
            run=self.budget,
            architecture="swordnet",
            width=self.options.width,
            fast=self.options.fast,
            **options,
        )
        accuracy = fontid.evaluate(test_directory, model=model).summary()["top1"]
        print(f"{name}: {accuracy:.2%}", flush=True)

    def run_ncfs(self) -> None:
        """Train and test on NCFS."""
        ncfs = self.options.ncfs
        self._evaluate_swordnet("ncfs", ncfs, ncfs / "val", feature_maps=True)

    def run_fractions(self) -> None:
        """Train on fractions of NCFS's training split."""
        ncfs = self.options.ncfs
        for fraction in (0.7, 0.5, 0.2, 0.1):
            directory = self.output_directory / f"ncfs-{fraction}-data"
            for style in [] if directory.exists() else sorted((ncfs / "train").iterdir()):
                paths = sorted(style.iterdir())
                (directory / style.name).mkdir(parents=True)
                for path in Random(0).sample(paths, round(len(paths) * fraction)):
                    shutil.copyfile(path, directory / style.name / path.name)
            self._evaluate_swordnet(f"ncfs-{fraction}", directory, ncfs / "val")

    def run_letters(self) -> None:
        """Use 21 fonts of 52 letters, split 8:2 at random within each font, in batches of 4."""
        all_faces, split = collect_faces([self.options.fonts]).faces, self.options.split
        for name in self.options.sets:
            families = LETTER_FONTS[name].split(", ")
            faces = select_distinct_faces(
                [face for face in all_faces if face.style == "Regular" and face.family in families]
            )
            fonts = copy_fonts(faces, self.output_directory / f"{name}-fonts")
            data = self.output_directory / f"{name}-data{split}"
            if not data.exists():
                fontid.render(data, [fonts], per_font=52, glyphs=True, augment="none", validation=0)
                for class_directory in sorted((data / "train").glob("*/")):
                    label, paths = class_directory.name, sorted(class_directory.iterdir())
                    (data / "test" / label).mkdir(parents=True)
                    for path in Random(label + split).sample(paths, 10):
                        path.rename(data / "test" / label / path.name)
            self._evaluate_swordnet(
                f"{name}-{len(faces)}{split}{'-fast' * self.options.fast}",
                data,
                data,
                batch_size=None if self.options.fast else 4,
            )

    # DeepFont

    @cached_property
    def _classes(self) -> tuple[Path, list[dict[str, str]]]:
        """The directory of the classes' fonts, and the label rows of their real crops.

        The classes are the regular and bold faces of the families with the most upright crops or,
        with --popular, the most downloads.
        """
        faces = collect_faces([self.options.fonts]).faces
        design_by_family = {face.family: face.design for face in faces}
        with (self.options.labelled / "labels.csv").open(encoding="utf-8") as file:
            rows = [
                row | {"design": design_by_family[row["family"]]}
                for row in csv.DictReader(file)
                if row["kind"] in ("photo", "artwork", "screenshot") and row["italic"] != "1"
            ]
        crop_counts = Counter(row["design"] for row in rows).most_common()
        ranking = [] if self.options.popular else [design for design, _ in crop_counts]
        ranking += [face.design for face in sorted(faces, key=lambda face: -face.downloads)]
        top_designs = set(list(dict.fromkeys(ranking))[: self.options.families])
        selected_faces = [
            face
            for face in select_distinct_faces(faces)
            if face.design in top_designs and face.style in ("Regular", "Bold")
        ]
        designs = {face.design for face in selected_faces}
        font_directory = copy_fonts(selected_faces, self.output_directory / "fonts")
        return font_directory, [row for row in rows if row["design"] in designs]

    def _format_real_errors(self, model: Path | str) -> str:
        font_directory, rows = self._classes
        identifier = Identifier(model, library=fontid.Library(self.output_directory / "no-library"))
        if matcher := identifier.matchers.get_index_matcher("latin"):  # Restrict the classes.
            classes = {(face.family, face.style) for face in collect_faces([font_directory]).faces}
            faces = map(matcher.scorer.index.get_face, range(len(matcher.scorer.index)))
            matcher.scorer.allowed = np.array(
                [(face.design, face.style) in classes for face in faces]
            )
        results = identifier.identify_all(
            (self.options.labelled / row["path"] for row in rows), Request(crop=True)
        )
        ranks = [
            Outcome.from_result(LabelledImage(Path(), "", (row["design"],)), result).rank
            or math.inf
            for row, (result, _) in zip(rows, results, strict=True)
        ]
        errors = [100 * np.mean(np.array(ranks) > top) for top in (1, 5)]
        return f"real top-1 error {errors[0]:.1f}, top-5 error {errors[1]:.1f} ({len(rows)} crops)"

    def _render_dataset(self, augment: str) -> Path:
        directory = self.output_directory / augment
        fontid.render(
            directory, [self._classes[0]], per_font=self.options.per_font, augment=augment
        )
        return directory

    def _train_autoencoder(self, sources: str, depth: int = 2) -> Path:
        """`sources` has the paper's letters: N, S or F for the effects, and R for real images."""
        augment = {"N": "none", "S": "standard", "F": "deepfont"}.get(sources[0])
        return ensure_model(
            fontid.pretrain,
            self.output_directory / f"autoencoder-{sources}-{depth}",
            data=augment and self._render_dataset(augment),
            real=self.options.real if "R" in sources else None,
            depth=depth,
            width=self.options.width,
            run=fontid.Run(steps=self.options.autoencoder_steps),
        )

    def _train_deepfont(
        self, name: str, augment: str = "deepfont", pretrained: Path | None = None, frozen: int = 2
    ) -> Path:
        return ensure_model(
            fontid.train,
            self.output_directory / f"deepfont-{name}{'-fast' * self.options.fast}",
            fonts=[self._classes[0]],
            run=self.budget,
            pretrained=pretrained,
            frozen=frozen,
            architecture=self.options.arch,
            width=self.options.width,
            augment=augment,
            fast=self.options.fast,
        )

    def _print_row(self, name: str, model: Path) -> None:
        synthetic_error, real_errors = read_validation_error(model), self._format_real_errors(model)
        print(f"{name}: synthetic error {synthetic_error:.1f}, {real_errors}", flush=True)

    def run_classes(self) -> None:
        """Only copy the classes' fonts, for a separate `train` command."""
        directory, rows = self._classes
        face_count = len(collect_faces([directory]).faces)
        print(f"{directory}: {face_count} faces, with {len(rows)} real crops")

    def run_rows(self) -> None:
        """Compare the paper's augmentations and pretraining data, and the `photo` effects."""
        self._print_row("S", self._train_deepfont("S", "standard"))
        self._print_row("F", self._train_deepfont("F"))
        self._print_row("our photo effects", self._train_deepfont("photo", "photo"))
        for sources in ("FR", "R"):
            model = self._train_deepfont(sources, pretrained=self._train_autoencoder(sources))
            self._print_row(f"auto-encoder on {sources}", model)

    def run_recipe(self) -> None:
        """Print row F alone, to compare it with and without --fast."""
        self._print_row("F", self._train_deepfont("F"))

    def run_encoder(self) -> None:
        """Test the bundled encoder on the same classes and crops."""
        faces = collect_faces([self._classes[0]]).faces
        family_count = len({face.family for face in faces})
        print(
            f"our encoder, {len(faces)} faces of {family_count} families: "
            f"{self._format_real_errors('latin')}"
        )

    def run_shipped(self) -> None:
        """Test the models of `make deepfont`, given its classes and its output directory."""
        for model in (self.output_directory / "whole", "deepfont", "latin"):
            print(f"{model}: {self._format_real_errors(model)}")

    def run_depth(self) -> None:
        """Vary the number of pretrained, frozen layers."""
        for depth in range(6):
            pretrained = self._train_autoencoder("FR", depth) if depth else None
            model = self._train_deepfont(f"K{depth}", pretrained=pretrained, frozen=depth)
            self._print_row(f"K = {depth}", model)

    def run_reconstruction(self) -> None:
        """Measure each auto-encoder's reconstruction error on real patches."""
        rng, lines = Random(1), load_real_lines(self.options.real, [], ignore_progress)
        images = [classifier_inputs.sample_patch(line, rng) for line in lines]
        patches = torch.as_tensor(classifier_inputs.make_input_batch(images))
        for sources in ("N", "S", "F", "R", "FR"):
            network = load_network(Model.open(self._train_autoencoder(sources)))
            error = (network(patches).detach() - patches).square().sum() / patches.square().sum()
            print(f"{sources}: relative error on real patches {error:.2%}", flush=True)

    def run_compression(self) -> None:
        """Compare lossy and lossless compression at the paper's ranks."""
        model = self._train_deepfont("FR", pretrained=self._train_autoencoder("FR"))
        run = fontid.Run(steps=self.options.compression_steps)
        for rank in (5, 10, 50, 100):
            for name, data in (("lossy", None), ("lossless", self._render_dataset("deepfont"))):
                directory = self.output_directory / f"{name}-{rank}"
                ensure_model(fontid.compress, directory, model, rank=rank, data=data, run=run)
                print(f"k = {rank}, {name}: {self._format_real_errors(directory)}", flush=True)


def main() -> None:
    """Run the experiments that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name.removeprefix("run_") for name in vars(Experiments) if name.startswith("run_")]
    parser.add_argument("experiments", nargs="+", choices=names)
    for name in ("fonts", "ncfs", "labelled", "real", "out"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--arch", default="deepfont")
    parser.add_argument("--width", type=float, default=1)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--popular", action="store_true")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--sets", nargs="+", choices=LETTER_FONTS, default=list(LETTER_FONTS))
    parser.add_argument(
        "--split", default="", help="the name of another random split of the letters, for tuning"
    )
    default_counts = {
        "families": 1805,
        "per-font": 1100,
        "autoencoder-steps": 20_000,
        "compression-steps": 10_000,
    }
    for name, default in default_counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    for name in options.experiments:
        getattr(Experiments(options), f"run_{name}")()


if __name__ == "__main__":
    main()
