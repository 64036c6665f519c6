"""Generate test sets with held-out words and backgrounds, in the format of `fontid evaluate`.

python benchmarks/synthetic.py KIND FONTS WORDS PHOTOS OUTPUT_DIRECTORY [COUNT] [SEED]

WORDS is a word list (Debian's wamerican-small), and PHOTOS a directory of backgrounds not used in
training. KIND is `lines`, `signs`, `street` or `axes`; see the `generate_` methods.
"""

import csv
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

import cv2
import numpy as np

from fontid.preprocessing.rectification import get_image_corners
from fontid.rendering.renderer import TextRenderer, UndrawableError
from fontid.synthesis import effects, texts
from fontid.synthesis.dataset import read_backgrounds
from fontid.synthesis.samples import SampleStyle
from fontid.typefaces.collection import (
    collect_faces,
    select_distinct_faces,
    select_held_out_designs,
)
from fontid.typefaces.face import Face, format_axes
from fontid.typefaces.font import Font

Samples = Iterator[tuple[Face, str, np.ndarray]]  # The face, the text and the image.

MIN_SIGN_FONT_DOWNLOADS = 20_000
MAX_SIGN_ANGLES = 0.9, 0.5, 0.3  # Yaw, pitch and roll, in radians.


def render_coverage(face: Face, text: str, cap_height: float) -> np.ndarray:
    """Return the uint8 coverage of `text` in `face`, at `cap_height` pixels."""
    return TextRenderer(Font(face), cap_height).render_line(text).coverage


class SampleGenerator:
    """Samples images from a font directory, a word list and a photo directory, under `seed`."""

    def __init__(self, fonts: Path, word_list: Path, photos: Path, seed: str) -> None:
        faces = collect_faces([fonts]).faces
        self.held_out_designs = select_held_out_designs(faces)
        self.faces = select_distinct_faces(faces)
        self.faces_by_design: dict[str, list[Face]] = {}
        for face in self.faces:
            self.faces_by_design.setdefault(face.design, []).append(face)
        training_words = set(texts.load_words())
        self.words = [
            word
            for word in word_list.read_text().split()
            if word.isascii() and word.isalpha() and word not in training_words
        ]
        self.grey_backgrounds = read_backgrounds(photos)
        self.photos = [cv2.imread(str(path)) for path in sorted(photos.iterdir())]
        self.rng = Random(seed)

    def _sample_face_by_design(self) -> Face:
        return self.rng.choice(self.faces_by_design[self.rng.choice(list(self.faces_by_design))])

    def _sample_phrase(self, min_length: int, max_length: int) -> str:
        apply_case = self.rng.choice([str.lower, str.capitalize, str.capitalize, str.upper])
        while True:
            word_count = self.rng.randint(1, 1 + max_length // 8)
            text = " ".join(self.rng.choices(self.words, k=word_count))
            if min_length <= len(text) <= max_length:
                return apply_case(text)

    def _sample_background(self, height: int, width: int) -> np.ndarray:
        photo = self.rng.choice(self.photos)
        scale = min(len(photo) / height, photo.shape[1] / width) * self.rng.uniform(0.3, 1)
        crop_height, crop_width = int(height * scale), int(width * scale)
        y = self.rng.randint(0, len(photo) - crop_height)
        x = self.rng.randint(0, photo.shape[1] - crop_width)
        crop = photo[y : y + crop_height, x : x + crop_width]
        return cv2.resize(crop, (width, height)).astype(np.float32)

    def _composite_text(self, background: np.ndarray, coverage: np.ndarray) -> np.ndarray:
        """Blend a random colour that contrasts with `background` into it, by `coverage`."""
        is_dark = cv2.mean(background, coverage)[1] < 128
        colour = [self.rng.randint(205, 255) if is_dark else self.rng.randint(0, 55) for _ in "bgr"]
        alpha = coverage[..., None] / np.float32(255)
        return background + (np.array(colour, np.float32) - background) * alpha

    def _simulate_camera(self, image: np.ndarray, cap_height: float) -> np.ndarray:
        """Apply uneven illumination, blur, noise and JPEG compression, scaled to `cap_height`."""
        rng, (height, width) = self.rng, image.shape[:2]
        illumination = 1 + 0.12 * effects.sample_smooth_noise(rng, height, width, 3 * cap_height)
        blur_sigma = rng.uniform(0.006, 0.022) * cap_height
        blurred = effects.blur_image(image * illumination[..., None], blur_sigma)
        noisy = blurred + effects.sample_noise(rng, blurred.shape) * rng.uniform(1, 6)
        return effects.compress_jpeg(effects.convert_to_uint8(noisy), rng.randint(45, 90))

    def generate_lines(self, count: int) -> Samples:
        """Yield up to `count` lines of 1-5 words, 11-70 px high, with every augmentation."""
        for i in range(count):
            # Alternate sampling by design and by face: text families have more faces and more use.
            face = self._sample_face_by_design() if i % 2 else self.rng.choice(self.faces)
            style = SampleStyle("photo", round(20 * 6 ** self.rng.random()))
            text = self._sample_phrase(3, self.rng.choice([8, 14, 32]))
            try:
                renderer = style.create_renderer(Font(face))
                sample = style.render_sample(renderer, text, self.rng, self.grey_backgrounds)
            except UndrawableError:  # A hairline face can have no coverage at the smallest sizes.
                continue
            yield face, text, sample.image

    def generate_signs(self, count: int) -> Samples:
        """Yield up to `count` words of 7-12 letters on photos, with a cap height over 100 px."""
        rng = self.rng
        for _ in range(count):
            face, cap_height = self._sample_face_by_design(), rng.uniform(105, 140)
            while " " in (text := self._sample_phrase(7, 12)):
                pass
            try:
                coverage = render_coverage(face, text, cap_height)
            except UndrawableError:
                continue
            margins = [round(cap_height * rng.uniform(0.4, 1.2)) for _ in range(4)]
            coverage = np.pad(coverage, [margins[:2], margins[2:]])
            size = coverage.shape[::-1]
            rotation = cv2.getRotationMatrix2D(np.array(size) / 2, rng.uniform(-3, 3), 1)
            coverage = cv2.warpAffine(coverage, rotation, size)
            image = self._composite_text(self._sample_background(*coverage.shape), coverage)
            yield face, text, self._simulate_camera(image, cap_height)

    def generate_street(self, count: int) -> Samples:
        """Yield `count` framed signs of two or three short lines, from 9 px, in perspective."""
        rng = self.rng
        sign_faces = [
            face
            for face in self.faces
            if face.downloads > MIN_SIGN_FONT_DOWNLOADS
            and 400 <= face.weight <= 800
            and not face.italic
        ]
        for face in rng.choices(sign_faces, k=count):
            lines = [(self._sample_phrase(3, 12), 60) for _ in range(rng.randint(1, 2))]
            if rng.random() < 0.4:
                lines.append((str(rng.randint(10, 99)), 130))
            else:
                lines.append((self._sample_phrase(3, 12), 60))
            rows = [render_coverage(face, text, cap_height) for text, cap_height in lines]
            width = max(row.shape[1] for row in rows) + 50
            rows = [np.pad(row, [(14, 14), ((width - row.shape[1]) // 2,) * 2]) for row in rows]
            coverage = np.vstack([row[:, : width - 1] for row in rows])
            coverage = np.pad(np.pad(np.pad(coverage, 8), 6, constant_values=255), 8)  # The frame.
            panel = np.full((*coverage.shape, 3), [rng.randint(0, 255) for _ in "bgr"], np.float32)

            corners = get_image_corners(coverage)
            yaw, pitch, roll = (rng.uniform(-limit, limit) for limit in MAX_SIGN_ANGLES)
            rotation = cv2.Rodrigues(np.array([pitch, yaw, roll]))[0]
            rotated = (corners - corners.mean(0)) @ rotation[:, :2].T
            scale = 0.18 * 5 ** rng.random()
            projected = rotated[:, :2] / (1 + rotated[:, 2:] / (3 * max(coverage.shape)))
            projected = projected - projected.min(0) + 60
            size = (projected.max(0) + 60).astype(int)
            scene = cv2.warpPerspective(
                self._composite_text(panel, coverage),
                cv2.getPerspectiveTransform(corners, projected.astype(np.float32)),
                size,
                self._sample_background(*size[::-1]),
                borderMode=cv2.BORDER_TRANSPARENT,
            )
            image = cv2.resize(scene, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            yield face, " ".join(text for text, _ in lines), self._simulate_camera(image, 45)

    def generate_axes(self, count: int) -> Samples:
        """Yield `count` lines in variable fonts at random widths, optical sizes and weights."""
        variable = [face for face in self.faces if {"wdth", "opsz"} & set(face.axis_values)]
        by_family = {face.family: face for face in sorted(variable, key=lambda f: not f.italic)}
        for _ in range(count):
            face = self.rng.choice(list(by_family.values()))
            axis_values = face.axis_values
            for axis in Font(face).tables.axis_infos:
                low, high = max(axis.min_value, 1), axis.max_value
                if axis.tag == "wght":
                    axis_values["wght"] = self.rng.uniform(max(low, 300), min(high, 800))
                elif axis.tag in ("wdth", "opsz"):
                    axis_values[axis.tag] = low * (high / low) ** self.rng.random()
            weight = round(axis_values.get("wght", 400))
            face = replace(face, axes=format_axes(axis_values), weight=weight)
            text, cap_height = self._sample_phrase(10, 28), self.rng.uniform(18, 50)
            yield face, text, 255 - np.pad(render_coverage(face, text, cap_height), 12)


def main(
    kind: str,
    fonts: str,
    word_list: str,
    photos: str,
    output_directory: str,
    count: str = "1000",
    seed: str = "0",
) -> None:
    generator = SampleGenerator(Path(fonts), Path(word_list), Path(photos), kind + seed)
    Path(output_directory).mkdir(parents=True)
    with Path(output_directory, "labels.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "family", "weight", "italic", "kind", "text"])
        for i, (face, text, image) in enumerate(getattr(generator, f"generate_{kind}")(int(count))):
            name = f"{i:05d}.png"
            cv2.imwrite(f"{output_directory}/{name}", image)
            split = "held-out" if face.design in generator.held_out_designs else "trained"
            writer.writerow([name, face.family, face.weight, int(face.italic), split, text])


if __name__ == "__main__":
    main(*sys.argv[1:])
