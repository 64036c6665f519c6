"""Time every subcommand, through the command line and the API, against baselines from the same run.

python benchmarks/speed.py [SECTION...] [--fonts DIR] [--lines DIR...] [--released DIR]

`--fonts` is the directory of the catalogue's fonts, `--lines` are directories of real single-line
images (default: rendered ones), and `--released` is a checkout of fontid 0.1, whose dependencies
must be installed. A measurement is skipped if the option that it needs is not given.
"""

import argparse
import io
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from random import Random

import cv2
import torch
from PIL import Image, ImageDraw, ImageFont

import fontid
from fontid.inference.model import Model
from fontid.synthesis import effects, texts
from fontid.training.networks.deepfont import DeepFont
from fontid.utils.files import get_bundled_directory

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from helpers import DEJAVU, render_text_image
from pdfs import Page, Text, pdf

SECTIONS = "startup batch files memory render scale index catalogue training"
# The option has a value because Typer imports pydantic only when it has one to convert.
BASELINE_SCRIPT = """
import numpy, cv2, onnxruntime, PIL.Image, typer
def run_command(top: int = 5): pass
typer.run(run_command)
"""
BASELINE_DESCRIPTION = (
    "importing numpy, OpenCV, onnxruntime and Pillow, and running an empty Typer command"
)
# Runs in a small intermediate process, because a child's peak RSS starts at its parent's size.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
EXAMPLE_IMAGE = Path(__file__).parent.parent / "docs" / "example.jpg"
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}
ONE_CORE = {"OMP_NUM_THREADS": "1"}
LINE_COUNT = 250
PHRASES = [
    "Fresh bread daily",
    "Harbour Lights",
    "OPEN UNTIL NINE",
    "Quiet reading room",
    "Marketplace",
]
SENTENCE = "Lanterns, noodles and music by the old harbour"


def time_call(function, repeat_count: int = 1) -> float:
    """Return the minimum duration of `repeat_count` calls of `function`, in seconds."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return min(durations)


def time_interleaved(functions, repeat_count: int) -> list[float]:
    """Time each of `functions`, interleaved so that a change in machine load affects them all."""
    rounds = [[time_call(function) for function in functions] for _ in range(repeat_count)]
    return [min(durations) for durations in zip(*rounds, strict=True)]


def run_process(*arguments, env=None) -> str:
    """Run the command `arguments` with the extra variables `env`, and return its output."""
    return subprocess.run(
        list(map(str, arguments)),
        check=True,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
    ).stdout


def run_cli(*arguments, env=None) -> None:
    """Run fontid with `arguments` and the extra variables `env`."""
    run_process(sys.executable, "-m", "fontid", *arguments, env=env)


def run_released_cli(checkout: Path, *arguments) -> None:
    """Run the fontid in the directory `checkout` with `arguments`."""
    run_process(sys.executable, "-P", "-m", "fontid", *arguments, env={"PYTHONPATH": str(checkout)})


def time_cli(*arguments, repeat_count: int = 1, env=None) -> float:
    """Return the minimum duration of `run_cli`, in seconds."""
    return time_call(partial(run_cli, *arguments, env=env), repeat_count)


def measure_peak_megabytes(*arguments) -> float:
    """Return the peak resident memory of fontid when run with `arguments`."""
    command = sys.executable, "-m", "fontid", *arguments
    return int(run_process(sys.executable, "-c", PEAK_MEMORY_SCRIPT, *command)) / 1000


def print_comparison(name: str, seconds: float, baseline: str, baseline_seconds: float) -> None:
    """Print the duration of `name`, and its ratio to that of `baseline`."""
    print(
        f"{name}: {seconds * 1000:,.2f} ms, {seconds / baseline_seconds:.2f}× {baseline} "
        f"({baseline_seconds * 1000:,.2f} ms)"
    )


def format_milliseconds(durations) -> str:
    """Format `durations`, which are in seconds, as a list of milliseconds."""
    return ", ".join(f"{seconds * 1000:,.0f} ms" for seconds in durations)


def render_with_pillow(output_directory: Path, image_count: int, height: int) -> None:
    """The baseline for `render --augment none`: a simple, efficient Pillow loop."""
    font, rng = ImageFont.truetype(DEJAVU, round(0.85 * height)), Random(0)
    words = [word for word in texts.load_words() if len(word) >= 6]
    output_directory.mkdir()
    for i in range(image_count):
        left, top, right, bottom = font.getbbox(word := rng.choice(words))
        image = Image.new("L", (right - left + 2, bottom - top + 2), 255)
        ImageDraw.Draw(image).text((1 - left, 1 - top), word, 0, font)
        size = round(image.width * height / image.height), height
        image.resize(size, Image.BILINEAR).save(output_directory / f"{i}.png", compress_level=1)


def create_png(line_count: int) -> bytes:
    """Return a PNG page with `line_count` lines."""
    line = render_text_image(SENTENCE, size=28)
    image, buffer = Image.new("RGB", (900, 120 * line_count), "white"), io.BytesIO()
    for i in range(line_count):
        image.paste(line, (10, 120 * i))
    image.save(buffer, "png")
    return buffer.getvalue()


def create_pdf(line_count: int) -> bytes:
    """Return a PDF page with `line_count` lines of embedded text."""
    positions = ((10 + 200 * (i % 5), 8 + 8 * (i // 5)) for i in range(line_count))
    lines = (Text(SENTENCE, size=6, at=position) for position in positions)
    return pdf(Page(*lines), size=(1020, 850))


def create_svg(line_count: int) -> bytes:
    """Return an SVG document with `line_count` text elements."""
    lines = (
        f'<text y="{20 * i + 20}" font-family="Lato">{SENTENCE}</text>' for i in range(line_count)
    )
    size = f'width="600" height="{20 * line_count + 20}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(lines)}</svg>'.encode()


class SpeedBenchmark:
    """Creates its inputs in `directory`, and has one `measure_` method for each of `SECTIONS`."""

    def __init__(self, directory: Path, options: argparse.Namespace) -> None:
        self.directory, self.options, self._path_numbers = directory, options, itertools.count()
        os.environ["FONTID_HOME"] = str(directory / "home")
        self.dataset = directory / "lines"
        fontid.render(self.dataset, per_font=30, text=PHRASES, validation=0, height=64, seed=7)
        self.rendered_lines = sorted(self.dataset.rglob("*.png"))[:LINE_COUNT]
        real_lines = [path for root in options.lines for path in sorted(root.iterdir())]
        self.lines = (
            Random(0).sample(real_lines, min(LINE_COUNT, len(real_lines))) or self.rendered_lines
        )
        photo = cv2.imread(str(EXAMPLE_IMAGE))
        photo = cv2.resize(photo, (4000, 3000), interpolation=cv2.INTER_CUBIC)
        photo = effects.convert_to_uint8(photo + 3 * effects.sample_noise(Random(0), photo.shape))
        self.photo = directory / "photo.jpg"
        cv2.imwrite(str(self.photo), photo)

    def _allocate_path(self) -> Path:
        return self.directory / f"out-{next(self._path_numbers)}"

    def measure_startup(self) -> None:
        """Time single commands. "One line" is the mean over ten lines, some needing PP-OCR."""
        lines, checkout = self.lines[:10], self.options.released

        def time_with_baselines(image: Path) -> list[float]:
            functions = [
                partial(run_process, sys.executable, "-c", BASELINE_SCRIPT, env=NO_TELEMETRY),
                partial(run_cli, "identify", image),
            ]
            if checkout:
                functions.append(partial(run_released_cli, checkout, "identify", image))
            return time_interleaved(functions, 3)

        by_function = zip(*map(time_with_baselines, lines), strict=True)
        baseline, line_seconds, *released_line = map(statistics.mean, by_function)
        _, photo_seconds, *released_photo = time_with_baselines(self.photo)
        for name, seconds in (
            ("identify, one line", line_seconds),
            ("identify, a 12 MP photo", photo_seconds),
            ("similar", time_cli("similar", "Lato", repeat_count=5)),
            ("--help", time_cli("--help", repeat_count=5)),
        ):
            print_comparison(name, seconds, BASELINE_DESCRIPTION, baseline)
        if checkout:
            print_comparison("identify, one line", line_seconds, "0.1", *released_line)
            print_comparison("identify, a 12 MP photo", photo_seconds, "0.1", *released_photo)
        warm_line = statistics.mean(time_call(partial(fontid.identify, path), 3) for path in lines)
        for name, seconds in (
            ("one line", warm_line),
            ("the photo", time_call(partial(fontid.identify, self.photo), 4)),
            ("similar", time_call(partial(fontid.similar, "Lato"), 4)),
        ):
            print(f"API, warm, {name}: {seconds * 1000:.0f} ms")

    @torch.inference_mode()
    def measure_batch(self) -> None:
        """Time a batch of lines, per line, against a forward pass of DeepFont."""
        line_count, deepfont = len(self.lines), DeepFont(2383).eval()
        arguments = "identify", "--json", *self.lines
        functions = [partial(run_cli, *arguments)]
        if checkout := self.options.released:
            functions.append(partial(run_released_cli, checkout, *arguments))
        cli_seconds, *released = (total / line_count for total in time_interleaved(functions, 4))
        name = f"{line_count} lines, per line"
        deepfont_seconds = time_call(lambda: deepfont(torch.rand(15, 1, 105, 105)), 6)
        print_comparison(name, cli_seconds, "DeepFont's 15 patches in torch", deepfont_seconds)
        if checkout:
            print_comparison(name, cli_seconds, "0.1", *released)
        identifier = fontid.Identifier(batch=True)
        for method in (identifier.identify_in_processes, identifier.identify_all):
            api_seconds = time_call(lambda method=method: list(method(self.lines))) / line_count
            print_comparison(
                f"{name}, by {method.__name__}", api_seconds, "the command", cli_seconds
            )

    def measure_files(self) -> None:
        """Time each input and report format at a typical size, and at ten times that."""
        for name, create_file, line_count in (
            ("PNG", create_png, 15),
            ("PDF", create_pdf, 50),
            ("SVG", create_svg, 50),
        ):
            durations = []
            for data in (create_file(line_count), create_file(10 * line_count)):
                (path := self._allocate_path()).write_bytes(data)
                fontid.identify(path)  # Warm up.
                durations.append(time_cli("identify", path, repeat_count=2))
                durations.append(time_call(partial(fontid.identify, path)))
            sizes = f"{line_count} and {10 * line_count} lines"
            print(f"{name}, {sizes}, command and API: {format_milliseconds(durations)}")
        for suffix in ("html", "png"):
            durations = [
                time_cli("identify", *lines, "--report", f"{self._allocate_path()}.{suffix}")
                for lines in (self.lines[:2], self.lines[:20])
            ]
            print(f"a report as {suffix}, of 2 and 20 lines: {format_milliseconds(durations)}")

    def measure_memory(self) -> None:
        """Measure the peak memory of `identify` on a photo, and on batches of two sizes."""
        peak = measure_peak_megabytes("identify", self.photo)
        print(f"identify's peak on the photo: {peak:.0f} MB")
        for paths in (self.rendered_lines * 2, self.rendered_lines * 20):
            peak = measure_peak_megabytes("identify", "--json", *paths)
            print(f"identify's peak on {len(paths)} files: {peak:.0f} MB")

    def measure_render(self) -> None:
        """Time `render` against writing its images, with two workers, and against Pillow."""
        directory, command = self._allocate_path(), ("render", "--per-font", 400)
        serial_seconds = time_cli(*command, "--workers", 1, "--out", directory, env=ONE_CORE)
        images = [cv2.imread(str(path)) for path in sorted(directory.rglob("*.png"))]
        write_seconds = time_call(
            lambda: [cv2.imwrite(f"{directory}/{i}.png", image) for i, image in enumerate(images)]
        )
        print_comparison(
            "render by default, per image",
            serial_seconds / len(images),
            "cv2.imwrite",
            write_seconds / len(images),
        )
        parallel_seconds = time_cli(*command, "--workers", 2, "--out", self._allocate_path())
        print(
            f"render with two workers: {serial_seconds / parallel_seconds:.2f}× the images per "
            f"second ({len(images) / parallel_seconds:,.0f})"
        )
        image_count = 3000
        for height in (105, 32):
            options = {"per_font": image_count, "height": height, "augment": "none"}
            seconds = time_call(partial(fontid.render, self._allocate_path(), [DEJAVU], **options))
            pillow_seconds = time_call(
                partial(render_with_pillow, self._allocate_path(), image_count, height)
            )
            print_comparison(
                f"render, plain, height {height}",
                seconds / image_count,
                "a Pillow loop",
                pillow_seconds / image_count,
            )

    def measure_scale(self) -> None:
        """Measure the peak memory of `render` as the image and face counts grow."""
        if not (paths := sorted(self.options.fonts.glob("*/*.?tf")) if self.options.fonts else []):
            return
        for face_count, image_count in ((100, 10_000), (100, 100_000), (len(paths), 10_000)):
            directory, per_font = self._allocate_path(), image_count // face_count
            options = "--per-font", per_font, "--height", 32, "--out", directory
            fonts = paths[:: len(paths) // face_count][:face_count]
            peak = measure_peak_megabytes("render", *options, "--fonts", *fonts)
            size = f"{per_font * face_count:,} images of {face_count:,} faces"
            print(f"render's peak for {size}: {peak:.0f} MB")
            shutil.rmtree(directory)

    def measure_index(self) -> None:
        """Time `index`. `--fonts` is indexed with a copy of it, for about 20,000 user faces."""
        env = {"FONTID_HOME": str(self._allocate_path())}
        library = fontid.Library(Path(env["FONTID_HOME"], "library.sqlite"))
        directories = [get_bundled_directory("fonts")]
        if fonts := self.options.fonts:
            directories += [fonts, shutil.copytree(fonts, self._allocate_path())]
        for directory in directories:
            previous_count = len(library.faces())
            seconds, repeat_seconds = (time_cli("index", directory, env=env) for _ in range(2))
            face_count = len(library.faces()) - previous_count
            print(
                f"index, {face_count:,} faces: {face_count / seconds:.0f} per second; "
                f"again, {format_milliseconds([repeat_seconds])}"
            )
        with_library = time_cli("identify", self.lines[0], repeat_count=9, env=env)
        without_library = time_cli("identify", self.lines[0], repeat_count=9)
        name = f"one line with {len(library.faces()):,} user faces"
        print_comparison(name, with_library, "none", without_library)

    def measure_catalogue(self) -> None:
        """Time `catalogue --fresh` on samples of the families in `--fonts`."""
        directories = sorted(self.options.fonts.glob("*/")) if self.options.fonts else []
        for family_count in (20, 200) if directories else ():
            sample = Random(0).sample(directories, family_count)
            seconds = time_cli("catalogue", *sample, "--fresh", "--out", self._allocate_path())
            print(f"catalogue, {family_count} families, calibrated: {seconds:.0f} s")

    def measure_training(self) -> None:
        """Time the training commands at two step counts, and the encoder's data loading."""
        for step_count in (10, 100):
            trained, pretrained, compressed = (self._allocate_path() for _ in range(3))
            options = "--data", self.dataset, "--steps", step_count
            durations = {
                "pretrain": time_cli("pretrain", *options, "--width", 0.25, "--out", pretrained),
                "train": time_cli("train", *options, "--width", 0.25, "--out", trained),
                "compress": time_cli(
                    "compress", trained, *options, "--rank", 10, "--out", compressed
                ),
            }
            summary = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in durations.items())
            print(f"{step_count} steps: {summary}")
        directory, fonts = self._allocate_path(), [get_bundled_directory("fonts")]
        fontid.train(directory, fonts=fonts, run=fontid.Run(40), batch_size=160)
        wait_fraction = Model.open(directory).description["training"]["share_waiting_for_data"]
        print(f"the encoder waits for data {wait_fraction:.0%} of the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS.split())
    parser.add_argument("--fonts", type=Path)
    parser.add_argument("--lines", type=Path, nargs="+", default=[])
    parser.add_argument("--released", type=Path)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as directory:
        benchmark = SpeedBenchmark(Path(directory), options)
        for section in options.sections:
            getattr(benchmark, f"measure_{section}")()


if __name__ == "__main__":
    main()
