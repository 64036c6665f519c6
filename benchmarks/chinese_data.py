"""Generate the `chinese` model's data: NCFS with printed styles added, and two harder test sets.

python benchmarks/chinese_data.py NCFS FONTS OUT, where FONTS holds the files named below.
"""

import shutil
import sys
from pathlib import Path
from random import Random

import cv2
import numpy as np

from fontid.preprocessing.classifier_inputs import crop_to_foreground
from fontid.rendering.renderer import UndrawableError
from fontid.synthesis import effects, texts
from fontid.synthesis.samples import SampleStyle
from fontid.typefaces.font import Font
from fontid.typefaces.font_reader import read_faces

# The number of characters to render, by style and font file. The files are from
# Debian's fonts-noto-cjk, -arphic-*, -wqy-*, -cwtex-*, -cns11643-* and texlive-lang-chinese.
TRAINING_FONTS = {
    "宋体": {
        "NotoSerifCJK-Regular.ttc": 300,
        "NotoSerifCJK-Bold.ttc": 300,
        "gbsn00lp.ttf": 300,
        "uming.ttc": 200,
        "cwming.ttf": 150,
    },
    "仿宋": {"FandolFang-Regular.otf": 800},
    "黑体": {
        "NotoSansCJK-Regular.ttc": 200,
        "NotoSansCJK-Bold.ttc": 250,
        "wqy-microhei.ttc": 150,
        "cwheib.ttf": 100,
    },
    "楷体": {"gkai00mp.ttf": 200, "cwkai.ttf": 150, "LXGWWenKai-Regular.ttf": 150},
}
HELD_OUT_FONTS = {
    "宋体": {"FandolSong-Regular.otf": 100, "FandolSong-Bold.otf": 100},
    "仿宋": {"cwfs.ttf": 200},
    "黑体": {"FandolHei-Regular.otf": 100, "wqy-zenhei.ttc": 100},
    "楷体": {"FandolKai-Regular.otf": 200},
}


def render_characters(
    counts_by_style: dict[str, dict[str, int]], font_directory: Path, output_directory: Path
) -> None:
    """Render `counts_by_style[style][file_name]` characters into `output_directory / style`."""
    sample_style = SampleStyle("none", 96, glyphs=True)
    for style, counts in counts_by_style.items():
        (output_directory / style).mkdir(parents=True, exist_ok=True)
        for file_name, count in counts.items():
            faces = read_faces(next(font_directory.rglob(file_name)))
            face = next((face for face in faces if face.family.endswith(" SC")), faces[0])
            renderer = sample_style.create_renderer(Font(face))
            rng, rendered_count = Random(file_name), 0
            for character in rng.sample(texts.get_common_chinese(), 3755):
                try:
                    image = sample_style.render_sample(renderer, character, rng).image
                except UndrawableError:
                    continue
                path = output_directory / style / f"{file_name}-{rendered_count}.png"
                path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
                if (rendered_count := rendered_count + 1) == count:
                    break


def degrade_tiles(tile_directory: Path, output_directory: Path) -> None:
    """Crop, rescale and recolour each tile in `tile_directory`, to a JPEG in `output_directory`."""
    for path in sorted(tile_directory.glob("*/*")):
        rng = Random(path.parent.name + path.name)
        grey = crop_to_foreground(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE))
        scale = rng.uniform(48, 160) / max(grey.shape)
        size = [max(2, round(side * scale)) for side in grey.shape[::-1]]
        background_alpha = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)[..., None] / 255
        background, foreground = (
            np.array([rng.randint(*bounds) for _ in "bgr"]) for bounds in ((160, 255), (0, 100))
        )
        if rng.random() < 0.3:
            background, foreground = foreground, background
        image = effects.convert_to_uint8(foreground + background_alpha * (background - foreground))
        data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, rng.randint(50, 90)])[1]
        (output_directory / path.parent.name).mkdir(parents=True, exist_ok=True)
        (output_directory / path.parent.name / f"{path.stem}.jpg").write_bytes(data.tobytes())


def main() -> None:
    """Write the training set `styles`, and the test sets `unseen-fonts` and `rough`."""
    ncfs_directory, font_directory, output_directory = map(Path, sys.argv[1:])
    shutil.copytree(ncfs_directory / "train", output_directory / "styles")
    render_characters(TRAINING_FONTS, font_directory, output_directory / "styles")
    render_characters(HELD_OUT_FONTS, font_directory, output_directory / "unseen-fonts")
    degrade_tiles(ncfs_directory / "val", output_directory / "rough")


if __name__ == "__main__":
    main()
