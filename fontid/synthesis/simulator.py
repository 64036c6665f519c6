"""Text lines rendered on demand, positioned in a frame and degraded, for training and tests."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from fontid.rendering.lines import RenderedLine, compose_line
from fontid.rendering.renderer import TextRenderer, UndrawableError
from fontid.synthesis import effects, treatments, typography
from fontid.synthesis.emblems import add_emblem
from fontid.synthesis.phrases import generate_phrase
from fontid.typefaces.face import Face
from fontid.typefaces.font import Font
from fontid.typefaces.letters import LATIN, get_script_characters, strip_accents
from fontid.utils.arrays import FloatArray, ImageArray, Uint8Image
from fontid.utils.errors import FontidError

_DEFAULT_RENDER_SIZE = 54  # The letter height in pixels, except for simulated screen text.
# Opening a face costs up to 20 ms. An open one takes about 250 kB and two memory mappings, of the
# 65,530 that Linux allows a process.
_MAX_CACHED_RENDERERS = 16_000
_LOG_STRETCH_RANGE = math.log(0.62), math.log(1.55)
_MAX_RENDER_ATTEMPTS, _MAX_VARIED_ATTEMPTS = 200, 5
_MIN_PHOTOGRAPHED_SIZE = 12  # Smaller text is always simulated as a screenshot.
# The exclusive limits for `SimulatedLine.is_plain`, on the size and on |stretch - 1| + |slant|.
_MIN_PLAIN_SIZE, _MAX_PLAIN_DISTORTION = 11, 0.1
_MAX_SHORT_LENGTH = 4  # Of the minimum length that is requested for a short phrase.
_TINY_SIZE_RANGE, _SCAN_SIZE_RANGE = (5.5, 10), (14, 45)  # Letter heights in pixels.
_MIN_SCAN_AREA_RATIO, _MAX_SCAN_AREA_RATIO = 0.6, 2.4  # Of the foreground, after thresholding.

_SHORT_PHRASE_PROBABILITY = 0.09
_EMBLEM_PROBABILITY = 0.06
# The remaining probabilities apply only to lines at the default size, not to screen text.
_SMALL_CAPITALS_PROBABILITY = 0.06
_TIGHT_TRACKING_PROBABILITY = 0.06
_LETTER_TONES_PROBABILITY = 0.03
_TINY_TEXT_PROBABILITY = 0.03
_BITONAL_SCAN_PROBABILITY = 0.05
_TREATMENT_PROBABILITY = 0.2


@dataclass(frozen=True)
class Frame:
    """The dimensions of an image and the position of its text, in pixels."""

    height: int
    width: int
    size: float  #: The letter height.
    baseline: float  #: The baseline's y coordinate at the centre column.
    slope: float = 0  #: The baseline's dy/dx.


@dataclass(frozen=True)
class SimulatedLine:
    """A simulated image of a text line, with its ground truth."""

    image: Uint8Image  #: (height, width) greyscale, dark on light.
    spans: list[tuple[str, float, float]]  #: (letter, start x, end x); x may be outside the image.
    accented: list[bool]  #: For each letter.
    spaces: list[float]  #: The centre x coordinate of each space between words.
    stretch: float = 1  #: The horizontal scale, relative to the font's design.
    slant: float = 0  #: The horizontal shear.
    is_plain: bool = True  #: Whether the letters' outlines are approximately undistorted.
    #: The logarithm of most letters' height relative to `Frame.size`; negative for small capitals.
    log_size: float = 0


class Simulator:
    """Renders and degrades text in any of `faces`, with textures from greyscale `backgrounds`.

    `emblems` are the results of `read_emblems`, which `simulate_sample` draws beside some lines.
    Fonts are opened lazily and are not pickled, so an instance can be sent to another process.
    """

    def __init__(
        self,
        faces: Sequence[Face],
        backgrounds: Sequence[Uint8Image] = (),
        emblems: Sequence[Uint8Image] = (),
    ) -> None:
        self.faces, self.backgrounds, self.emblems = faces, backgrounds, emblems
        self._renderers: OrderedDict[int, TextRenderer] = OrderedDict()

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_renderers": OrderedDict()}

    def get_renderer(self, face_index: int) -> TextRenderer:
        """Return the renderer of the face at `face_index`, from an LRU cache."""
        if face_index not in self._renderers:
            font = Font(self.faces[face_index])
            self._renderers[face_index] = TextRenderer(font, _DEFAULT_RENDER_SIZE)
        self._renderers.move_to_end(face_index)
        if len(self._renderers) > _MAX_CACHED_RENDERERS:
            self._renderers.popitem(last=False)
        return self._renderers[face_index]

    def simulate_sample(
        self, face_index: int, frame: Frame, rng: Random, script: str = LATIN
    ) -> SimulatedLine:
        """Render a random phrase of `script` in face `face_index`, and simulate it in `frame`.

        Unlike `simulate_line`, it may add an emblem, vary the typesetting, and make the text tiny.
        """
        has_emblem = bool(self.emblems) and rng.random() < _EMBLEM_PROBABILITY
        if has_emblem or rng.random() < _SHORT_PHRASE_PROBABILITY:
            min_length = rng.randint(1, _MAX_SHORT_LENGTH)
        else:
            min_length = int(frame.width / frame.size * 2)
        line = self.render_phrase(face_index, script, min_length, rng)
        is_large, is_plain, log_size = _is_large(line), True, 0.0
        if is_large and rng.random() < _SMALL_CAPITALS_PROBABILITY:
            with suppress(UndrawableError):
                renderer, tracking = self.get_renderer(face_index), _sample_tracking(rng)
                capitals = renderer.render_line(line.text.upper(), tracking * renderer.size)
                line, log_size = typography.enlarge_initials(capitals, rng)
                is_plain = False
        if is_large and rng.random() < _LETTER_TONES_PROBABILITY:
            line, is_plain = typography.vary_letter_tones(line, rng), False
        if is_large and rng.random() < _TIGHT_TRACKING_PROBABILITY:
            line = typography.tighten_tracking(line, rng)
        if has_emblem:
            line = add_emblem(line, rng.choice(self.emblems), rng)
        sample = self.simulate_line(line, frame, rng)
        if is_large and rng.random() < _TINY_TEXT_PROBABILITY:
            sample = replace(sample, image=_simulate_tiny_text(sample.image, frame, rng))
            is_plain = False
        return replace(sample, is_plain=is_plain and sample.is_plain, log_size=log_size)

    def simulate_line(self, line: RenderedLine, frame: Frame, rng: Random) -> SimulatedLine:
        """Position `line` in `frame`, and degrade it as a camera, a scanner or a screen would."""
        is_large, selector = _is_large(line), rng.random()
        if is_large and selector < 0.3:  # Deliberate scaling, or an oblique view.
            stretch = math.exp(rng.uniform(*_LOG_STRETCH_RANGE))
            slant = rng.gauss(0, rng.choices([0.01, 0.09, 0.22], [5, 3, 2])[0])
        else:
            is_high_variance = selector > 0.85
            stretch = math.exp(rng.gauss(0, 0.06 if is_high_variance else 0.015))
            slant = rng.gauss(0, 0.05 if is_high_variance else 0.01)
        slack = frame.width - line.coverage.shape[1] * frame.size / line.size * stretch
        left = rng.uniform(min(slack, 0) - frame.size * 0.2, max(slack, 0) + frame.size * 0.2)
        is_pixelated = not is_large and rng.random() < 0.15
        warped = _warp_to_frame(line, frame, left, stretch, slant, is_pixelated)
        coverage = _add_clutter(warped.image, frame, rng)
        is_scanned = is_large and rng.random() < _BITONAL_SCAN_PROBABILITY
        if is_scanned and (scan := _simulate_bitonal_scan(coverage, frame, rng)) is not None:
            return replace(warped, image=scan, is_plain=False)
        is_treated = is_large and rng.random() < _TREATMENT_PROBABILITY
        if is_treated:
            normalised = _normalise_coverage(coverage)
            coverage = treatments.apply_treatment(normalised, 2 * frame.size, rng) * 255
        elif is_large or rng.random() < 0.3:
            coverage = effects.degrade_outline(coverage, 2 * frame.size, rng, {})
        if rng.random() < 0.07:
            box = left, frame.baseline - frame.size, left + frame.width - slack, frame.baseline
            x0, y0, x1, y1 = (2 * coordinate for coordinate in box)
            normalised = _normalise_coverage(coverage)
            coverage = treatments.add_panel(normalised, (x0, y0, x1, y1), rng) * 255
        coverage = cv2.resize(coverage, (frame.width, frame.height), interpolation=cv2.INTER_AREA)
        if is_large or (line.size > _MIN_PHOTOGRAPHED_SIZE and rng.random() < 0.5):
            image = effects.simulate_photograph(
                coverage,
                frame.size,
                rng,
                {},
                backgrounds=self.backgrounds,
                min_size=8 if is_large and not is_treated else 16,
                decoration_probability=0,
            )
        else:
            image = _simulate_screenshot(coverage, rng)
        is_plain = (
            not is_treated
            and line.size > _MIN_PLAIN_SIZE
            and abs(stretch - 1) + abs(slant) < _MAX_PLAIN_DISTORTION
        )
        return replace(warped, image=image, is_plain=is_plain)

    def render_specimen(
        self, face_index: int, frame: Frame, rng: Random, script: str = LATIN
    ) -> SimulatedLine:
        """Render, undegraded, every letter of `script` that the face at `face_index` has.

        `rng` shuffles the letters. `frame.width` is ignored: the image is as wide as the text.
        """
        renderer = self.get_renderer(face_index)
        letters = list(filter(renderer.font.has_character, get_script_characters(script)))
        rng.shuffle(letters)
        letters.sort(key=lambda letter: (letter.isupper(), letter.isdigit()))
        while True:
            try:
                line = renderer.render_line("".join(letters), ligatures=False)
                break
            except UndrawableError as error:
                if error.character not in letters:
                    raise
                letters.remove(error.character)
        width = 8 * int(line.coverage.shape[1] * frame.size / line.size / 8 + 3)
        warped = _warp_to_frame(line, replace(frame, width=width), 8)
        coverage = cv2.resize(warped.image, (width, frame.height), interpolation=cv2.INTER_AREA)
        return replace(warped, image=255 - effects.blur_image(np.asarray(coverage, np.uint8), 0.5))

    def render_phrase(
        self, face_index: int, script: str, min_length: int, rng: Random
    ) -> RenderedLine:
        """Render at least `min_length` random characters of `script` in face `face_index`.

        The size, hinting and spacing are sampled from `rng`. No image degradation is applied.
        """
        renderer, is_small = self.get_renderer(face_index), rng.random() < 0.26
        if is_small:  # Fitted to the pixel grid of a screen or an e-paper display.
            hinting = rng.choice(
                ["none", "none", "light", "light", "light", "full", "full", "mono"]
            )
            min_size = 10 if hinting == "mono" else 5.7
            size = min_size * (26 / min_size) ** rng.random() ** 0.8
            renderer = TextRenderer(renderer.font, size, hinting)
        tracking = _sample_tracking(rng)
        excluded_characters = ""
        for attempt in range(_MAX_RENDER_ATTEMPTS):
            try:
                phrase = generate_phrase(
                    renderer.font,
                    script,
                    min_length,
                    rng,
                    varied=attempt < _MAX_VARIED_ATTEMPTS,
                    excluded_characters=excluded_characters,
                )
                line = renderer.render_line(
                    phrase,
                    tracking * renderer.size,
                    word_spacing=renderer.size * rng.uniform(-0.05, 0.4) * (rng.random() < 0.3),
                    kerning=rng.random() < 0.75,
                    ligatures=rng.random() < 0.6,
                )
            except UndrawableError as error:
                renderer = self.get_renderer(face_index)
                excluded_characters += error.character
                continue
            if rng.random() < 0.08:
                line = _add_synthetic_accents(line, renderer, rng)
            if is_small and rng.random() < 0.45:
                return replace(line, coverage=_apply_subpixel_filter(line.coverage, rng))
            is_jittered = not is_small and rng.random() < 0.05
            return typography.jitter_glyphs(line, rng) if is_jittered else line
        raise FontidError(f"{self.faces[face_index].name} cannot render {script.title()} text.")


def _is_large(line: RenderedLine) -> bool:
    return line.size >= _DEFAULT_RENDER_SIZE - 1


def _sample_tracking(rng: Random) -> float:
    """Return a random letter spacing, in letter heights."""
    selector = rng.random()
    if selector < 0.55:
        return 0
    if selector < 0.88:
        return rng.gauss(0, 0.03)
    return rng.uniform(0, 0.4 if selector < 0.975 else 1.3)


def _warp_to_frame(
    line: RenderedLine,
    frame: Frame,
    left: float,
    stretch: float = 1,
    slant: float = 0,
    is_pixelated: bool = False,
) -> SimulatedLine:
    """Position `line` in `frame`, starting at the x coordinate `left`.

    The result's `image` is coverage, supersampled 2x so that an edge can move by under a pixel.
    """
    scale = 2 * frame.size / line.size
    x_scale = scale * stretch
    top = 2 * frame.baseline - line.baseline * scale + (2 * left - frame.width) * frame.slope
    matrix = np.array(
        [
            [x_scale, -slant * scale, 2 * left + slant * scale * (line.baseline - line.size / 3)],
            [frame.slope * x_scale, scale, top],
        ]
    )
    matrix[:, 2] += (scale - 1) / 2  # OpenCV maps pixel centres, whereas `matrix` maps corners.
    interpolation = (
        cv2.INTER_NEAREST if is_pixelated else cv2.INTER_CUBIC if scale > 1.5 else cv2.INTER_LINEAR
    )
    output_size = 2 * frame.width, 2 * frame.height
    coverage = cv2.warpAffine(line.coverage, matrix, output_size, flags=interpolation)
    spans = [
        (letter, start * x_scale / 2 + left, end * x_scale / 2 + left)
        for letter, start, end in line.get_spans()
    ]
    letters = line.group_letters()
    accented = [len(glyphs) > 1 or strip_accents(letter) != letter for letter, glyphs in letters]
    spaces = [
        (previous[2] + current[1]) / 2
        for previous, current, (_, glyphs) in zip(spans, spans[1:], letters[1:], strict=False)
        if line.text[glyphs[0].cluster - 1] == " "
    ]
    return SimulatedLine(np.asarray(coverage), spans, accented, spaces, stretch, slant)


def _normalise_coverage(coverage: ImageArray) -> FloatArray:
    """Scale `coverage` from 0..255 to 0..1."""
    return np.asarray(coverage * np.float32(1 / 255), np.float32)


def _apply_subpixel_filter(coverage: Uint8Image, rng: Random) -> Uint8Image:
    """Blur horizontally only, like LCD subpixel rendering after conversion to greyscale."""
    left_weight, right_weight = rng.uniform(0.03, 0.25), rng.uniform(0.03, 0.25)
    kernel = np.array([[left_weight, 1 - left_weight - right_weight, right_weight]])
    return np.asarray(cv2.filter2D(coverage, -1, kernel, borderType=cv2.BORDER_CONSTANT))


def _add_synthetic_accents(line: RenderedLine, renderer: TextRenderer, rng: Random) -> RenderedLine:
    """Add punctuation above, below or through some letters, as few training fonts have ż or ł."""
    marks = []
    bases = [glyphs[0] for letter, glyphs in line.group_letters() if letter.isalpha()]
    for base in rng.sample(bases, min(len(bases), 2)):
        height, width = base.coverage.shape
        is_stroke = line.text[base.cluster] in "lLdD" and rng.random() < 0.6
        with suppress(UndrawableError):
            mark = renderer.render_line("-" if is_stroke else rng.choice("..,,^^`'-~")).coverage
            mark = mark[:: rng.choice([1, -1]), :: rng.choice([1, -1])]
            gap, is_below = round(line.size * 0.09), rng.random() < 0.3
            y = height + gap * rng.randrange(2) if is_below else -gap - len(mark)
            x = (width - mark.shape[1]) * (rng.uniform(0.4, 1) if is_below else 0.5)
            if is_stroke:
                x, y = min(x, 0), round(height * rng.uniform(0.25, 0.5))
            marks.append(base._replace(coverage=mark, x=base.x + round(x), y=base.y + y))
    return compose_line([*line.glyphs, *marks], line.text, line.size)


def _simulate_bitonal_scan(coverage: ImageArray, frame: Frame, rng: Random) -> Uint8Image | None:
    """Threshold the supersampled `coverage` at a low resolution, and return an image of `frame`.

    The result is None if the strokes vanish or merge, so that the font is not recognisable.
    """
    size = 2 * frame.size
    scale = min(1, rng.uniform(*_SCAN_SIZE_RANGE) / size)
    blurred = effects.blur_image(_normalise_coverage(coverage), size * rng.uniform(0.013, 0.033))
    scan_size = round(2 * frame.width * scale), round(2 * frame.height * scale)
    scan = cv2.resize(blurred, scan_size, interpolation=cv2.INTER_AREA)
    noise = effects.sample_noise(rng, scan.shape) * rng.uniform(0.02, 0.1) * (scan > 0.03)
    bits = (scan + noise > rng.uniform(0.2, 0.58) * scan.max()).astype(np.float32)
    if not _MIN_SCAN_AREA_RATIO < bits.sum() / (scan.sum() + 1) < _MAX_SCAN_AREA_RATIO:
        return None
    interpolation = rng.choice([cv2.INTER_NEAREST_EXACT, cv2.INTER_LINEAR])
    enlarged = cv2.resize(bits, coverage.shape[::-1], interpolation=interpolation)
    reduced = cv2.resize(enlarged, (frame.width, frame.height), interpolation=cv2.INTER_AREA)
    return effects.convert_to_uint8(240 - 225 * reduced)


def _simulate_tiny_text(image: Uint8Image, frame: Frame, rng: Random) -> Uint8Image:
    """Reduce `image` until its letters are barely legible, compress it, and enlarge it again."""
    scale = rng.uniform(*_TINY_SIZE_RANGE) / frame.size
    blurred = effects.blur_image(image, rng.uniform(0.5, 1.6))
    reduced_size = round(frame.width * scale), round(frame.height * scale)
    reduced = cv2.resize(blurred, reduced_size, interpolation=cv2.INTER_AREA)
    compressed = effects.compress_jpeg(reduced, rng.randint(60, 95))
    return np.asarray(cv2.resize(compressed, image.shape[::-1], interpolation=cv2.INTER_CUBIC))


def _simulate_screenshot(coverage: ImageArray, rng: Random) -> Uint8Image:
    """Apply only a rasteriser's gamma, a random contrast, and sometimes JPEG compression."""
    gamma = math.exp(rng.uniform(-0.7, 0.4))
    corrected = cv2.pow(np.clip(coverage * np.float32(1 / 255), 0, 1), gamma)
    image = effects.convert_to_uint8(235 - corrected * rng.uniform(90, 225))
    return effects.compress_jpeg(image, rng.randint(35, 90)) if rng.random() < 0.2 else image


def _add_clutter(coverage: ImageArray, frame: Frame, rng: Random) -> ImageArray:
    """Randomly add parts of adjacent lines, or a rule, to the supersampled `coverage` in place."""
    if rng.random() < 0.25:
        original, row_count = coverage.copy(), len(coverage)
        leading = round(2 * frame.size * rng.uniform(1.15, 1.9))
        lower, upper = slice(leading, None), slice(max(row_count - leading, 0))
        for target, source in ((lower, upper), (upper, lower)):
            if rng.random() < 0.7:
                adjacent_line = np.roll(original[source], rng.randrange(400), axis=1)
                coverage[target] = np.maximum(coverage[target], adjacent_line)
    if rng.random() < 0.06:
        offset = rng.choice([rng.uniform(0.1, 0.5), -rng.uniform(1.15, 1.5)])
        y, rise = 2 * (frame.baseline + frame.size * offset), frame.slope * frame.width
        endpoints = (0, round(y - rise)), (2 * frame.width, round(y + rise))
        cv2.line(coverage, *endpoints, rng.randint(90, 255), rng.randint(1, 6))
    return coverage
