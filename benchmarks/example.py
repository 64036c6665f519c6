"""Render the documentation's images: a poster and a sign, as if photographed on a wall.

python benchmarks/example.py HEROS OUTPUT_DIRECTORY, where HEROS is the TeX Gyre Heros Bold file.
"""

import sys
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fontid.synthesis import effects
from fontid.utils.files import get_bundled_directory

FONTS = get_bundled_directory("fonts")
PANEL_WIDTH = 1300
POSTER_LINES = [
    ("Night Market", FONTS / "LeckerliOne-Regular.ttf", 170, 250, "#f6c445"),
    ("Lanterns, noodles & music", FONTS / "Vollkorn-Italic.ttf", 78, 455, "#f7efe2"),
    ("EVERY FRIDAY BY THE OLD HARBOUR", FONTS / "LeagueSpartan-Bold.otf", 50, 660, "#f08a6c"),
]


def render_scene(lines, panel_height: int, image_size: tuple[int, int], corners) -> Image.Image:
    """Draw `lines` on a panel, and project it to `corners` in an image of `image_size` (w, h).

    A line is (text, font path, em size, centre y, colour). All lengths are in pixels.
    """
    panel, rng = Image.new("RGB", (PANEL_WIDTH, panel_height), "#1f3a4d"), Random(3)
    for text, font_path, em_size, y, colour in lines:
        font = ImageFont.truetype(font_path, em_size)
        ImageDraw.Draw(panel).text((PANEL_WIDTH // 2, y), text, colour, font, "mm")
    fine_noise = effects.sample_smooth_noise(rng, *image_size[::-1], 5)
    coarse_noise = effects.sample_smooth_noise(rng, *image_size[::-1], 90)
    background = np.array([188, 178, 164]) + (3 * fine_noise + 5 * coarse_noise)[..., None]
    panel_corners = [[0, 0], [PANEL_WIDTH, 0], [PANEL_WIDTH, panel_height], [0, panel_height]]
    homography = cv2.getPerspectiveTransform(np.float32(panel_corners), np.float32(corners))
    layer = cv2.warpPerspective(np.asarray(panel.convert("RGBA")), homography, image_size)
    illumination = np.linspace(1.08, 0.8, image_size[0])[:, None]
    scene = (layer[..., :3] + background * (1 - layer[..., 3:] / 255)) * illumination
    photo = effects.blur_image(scene, 0.9) + 2 * effects.sample_noise(rng, scene.shape)
    return Image.fromarray(effects.convert_to_uint8(photo))


def main(heros_path: Path, output_directory: Path) -> None:
    poster_corners = [[70, 110], [1120, 80], [1140, 810], [85, 790]]
    poster = render_scene(POSTER_LINES, 860, (1200, 900), poster_corners)
    poster.save(output_directory / "example.jpg", quality=80)
    sign_lines = [("Regent Square Gardens", heros_path, 104, 115, "#f7efe2")]
    sign = render_scene(sign_lines, 230, (900, 210), [[30, 36], [868, 22], [872, 178], [34, 184]])
    sign.save(output_directory / "sign.jpg", quality=80)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
