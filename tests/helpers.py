"""Test fonts and images. Images are rendered with Pillow, independently of fontid's renderer."""

import io
import json
import math
import subprocess
import sys

import numpy as np
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from fontid.rendering.renderer import TextRenderer
from fontid.typefaces.font import Font
from fontid.typefaces.font_reader import read_faces
from fontid.utils.files import get_bundled_directory

FONTS = get_bundled_directory("fonts")
CABIN, CABIN_BOLD = FONTS / "Cabin-Regular.otf", FONTS / "Cabin-Bold.otf"
DEJAVU, LECKERLI = FONTS / "DejaVuSans.ttf", FONTS / "LeckerliOne-Regular.ttf"
DEVANAGARI, KARLA = FONTS / "Lohit-Devanagari.ttf", FONTS / "Karla[wght].ttf"
VOLLKORN, YANONE = FONTS / "Vollkorn-Italic.ttf", FONTS / "YanoneKaffeesatz-Regular.otf"
STANDARD = FONTS / "OldStandard-Regular.ttf"
DATA = FONTS.parent / "tests" / "data"


def build_cli_command(*arguments):
    """Return the command line that runs fontid with `arguments`."""
    return [sys.executable, "-m", "fontid", *map(str, arguments)]


def run_cli(*arguments, **options):
    """Run fontid with `arguments`, capturing its output. `options` go to `subprocess.run`."""
    return subprocess.run(
        build_cli_command(*arguments), capture_output=True, text=True, check=False, **options
    )


def create_renderer(path, size=40):
    """Return a renderer for the first face in `path`, with a cap height of `size` pixels."""
    return TextRenderer(Font(read_faces(path)[0]), size)


def render_text_image(
    text="Night Market opens",
    font=CABIN,
    size=64,
    foreground="black",
    background="white",
    margin=20,
    mode="RGB",
    axes=None,
):
    """Render `text` in the file `font` at `size` pixels per em, with a `margin` in pixels.

    `foreground` and `background` are colours in the Pillow `mode`. `axes` lists the coordinates
    of a variable font.
    """
    face = ImageFont.truetype(font, size)
    if axes:
        face.set_variation_by_axes(axes)
    left, top, right, bottom = face.getbbox(text)
    image = Image.new(mode, (right - left + 2 * margin, bottom - top + 2 * margin), background)
    ImageDraw.Draw(image).text((margin - left, margin - top), text, foreground, face)
    return image


def render_poster():
    """Return an RGB image with four lines of text in three fonts."""
    image = Image.new("RGB", (1000, 700), "#f3ead8")
    lines = [
        ("Night Market", LECKERLI, 130, 60),
        ("Lanterns, noodles and music", VOLLKORN, 56, 280),
        ("Every Friday from dusk by the old harbour", CABIN, 36, 460),
        ("Bring your friends and a good appetite", CABIN, 36, 520),
    ]
    for text, font, size, y in lines:
        ImageDraw.Draw(image).text((80, y), text, "#402018", ImageFont.truetype(font, size))
    return image


def get_top_families(result):
    """Return the family of the best match in each region of `result`."""
    return [region.matches[0].family for region in result.regions]


def save_renamed_font(source, target, family, style=None, weight_class=None):
    """Copy the font `source` to `target` with a new `family`, `style` and `weight_class`."""
    font = TTFont(source)
    for name_id in (16, 17):
        font["name"].removeNames(nameID=name_id)
    for record in font["name"].names:
        if record.nameID == 1 or (record.nameID == 2 and style):
            record.string = family if record.nameID == 1 else style
    if weight_class:
        font["OS/2"].usWeightClass = weight_class
    font.save(target)
    return target


def save_block_font(path, characters, *, blank="", names=None, bars=False):
    """Save a font to `path` whose `characters` are triangles, or rectangles if `bars` is true.

    Characters in `blank` are mapped to empty glyphs. `names` overrides the glyph names.
    """
    names = names or [f"uni{ord(c):04X}" for c in characters]
    glyphs = {}
    for name, character in zip([".notdef", *names], f"?{characters}", strict=True):
        glyph_builder = TTGlyphPen(None)
        if character not in blank + " " and name != ".notdef":
            glyph_builder.moveTo((50, 0))
            for point in [(50, 700), (450, 700), (450, 0)] if bars else [(250, 700), (450, 0)]:
                glyph_builder.lineTo(point)
            glyph_builder.closePath()
        glyphs[name] = glyph_builder.glyph()
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict(zip(map(ord, characters), names, strict=True)))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (500, 50)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Blocks", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return path


def save_novel_font(path, family="Harbour Wide", width=1.45, also=(), wave=0):
    """Save a font that is in no catalogue to `path`: Old Standard, widened and back-slanted.

    `width` is the horizontal scale, and `also` lists code points to include besides ASCII. `wave`
    is the amplitude of a sinusoidal distortion in font units; without it, the font is only an
    affine transform of a known design.
    """
    from fontTools import subset
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.transformPen import TransformPen

    font = TTFont(save_renamed_font(STANDARD, path, family))
    options = subset.Options(layout_features=[], hinting=False)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=[*range(32, 127), *also])
    subsetter.subset(font)
    font["name"].removeNames(nameID=13)  # The licence description.
    glyphs, transformed_glyphs = font.getGlyphSet(), {}
    for name in glyphs:
        outline, glyph_builder = DecomposingRecordingPen(glyphs), TTGlyphPen(None)
        glyphs[name].draw(outline)
        outline.replay(TransformPen(glyph_builder, (width, 0, -0.12, 1, 0, 0)))
        transformed_glyphs[name] = glyph_builder.glyph()
    for name, glyph in transformed_glyphs.items():
        for index, (x, y) in enumerate(getattr(glyph, "coordinates", ())):
            glyph.coordinates[index] = round(x + wave * math.sin(y / 90)), y
        glyph.recalcBounds(None)
        font["glyf"][name] = glyph
        font["hmtx"][name] = round(font["hmtx"][name][0] * width), glyph.xMin
    font.save(path)
    return path


def save_variable_font(path):
    """Save the novel font to `path` with a width axis and no named instances."""
    from fontTools import varLib
    from fontTools.designspaceLib import DesignSpaceDocument

    design_space = DesignSpaceDocument()
    design_space.addAxisDescriptor(tag="wdth", name="Width", minimum=62.5, default=100, maximum=125)
    for width in (62.5, 100, 125):
        master = TTFont(io.BytesIO(save_novel_font(path, width=1.45 * width / 100).read_bytes()))
        design_space.addSourceDescriptor(font=master, location={"Width": width})
    varLib.build(design_space)[0].save(path)
    return path


def save_specimen_directory(directory, font, family, letters):
    """Save `letters` of the file `font` to `directory` as a specimen of `family`, with tables."""
    directory.mkdir(exist_ok=True)
    face, sheet, metrics = ImageFont.truetype(font, 128), Image.new("L", (20_000, 260), 255), {}
    for index, letter in enumerate(letters):
        x, advance = 300 * index, face.getlength(letter)
        left, top, right, bottom = face.getbbox(letter, anchor="ls")
        ImageDraw.Draw(sheet).text((x - left, -top), letter, 0, face, anchor="ls")
        metrics[letter] = [x, 0, right - left, bottom - top, left, -top, advance]
    sheet.save(directory / "a.png")
    (directory / "a.json").write_text(json.dumps({"pixels_per_em": 128, "letters": metrics}))
    (directory / "faces.csv").write_text(f"path,family\na.png,{family}\n")
    (directory / "families.csv").write_text(f"family,licence\n{family},commercial\n")
    return directory


def read_tree(directory):
    """Return the contents of the files under `directory`, by relative path."""
    paths = sorted(path for path in directory.rglob("*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def convert_to_grey(image):
    """Convert the Pillow `image` to a uint8 array of shape (height, width)."""
    return np.asarray(image.convert("L"))
