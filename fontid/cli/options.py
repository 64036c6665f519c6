"""Options that several subcommands share, and their validation.

Paths are declared with `readable=False`, so that an unreadable one is reported by the subcommand
with exit status 1, and not as a usage error. Positional arguments are `hidden` and described in
the subcommand's docstring, since Typer would list them with their Python types.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from fontid.cli.completion import complete_model, create_completer
from fontid.utils.errors import FontidError

DEFAULT_MODEL = "latin"
_MAX_SAMPLE_LENGTH = 100

Augmentation = Literal["none", "standard", "deepfont", "photo"]
complete_charset = create_completer("latin", "digits", "cyrillic", "greek", "chinese")


def validate_sample(sample: str | None) -> str | None:
    if sample and len(sample) > _MAX_SAMPLE_LENGTH:
        raise BadParameter(f"expected at most {_MAX_SAMPLE_LENGTH} characters, got {len(sample)}")
    return sample


JsonOutput = Annotated[
    bool, Option("--json", description="Print JSON, and nothing else, on standard output.")
]
Model = Annotated[
    str,
    Option(
        "--model",
        metavar="NAME|DIR",
        autocompletion=complete_model,
        description="A bundled model (latin, chinese, deepfont) or a model directory.",
    ),
]
OnlyMine = Annotated[
    bool, Option("--only-mine", description="List only the fonts that you indexed.")
]
OnlyFree = Annotated[
    bool, Option("--only-free", description="List only fonts that are free for commercial work.")
]
Previews = Annotated[
    bool,
    Option("--previews/--no-previews", description="Render each font, if output is a terminal."),
]
Sample = Annotated[
    str | None,
    Option("--sample", metavar="TEXT", callback=validate_sample, description="The previews' text."),
]
Force = Annotated[bool, Option("--force", description="Overwrite the output file, if it exists.")]
Crop = Annotated[
    bool, Option("--crop", description="Treat each whole image as one text region, legible or not.")
]
Fonts = Annotated[
    tuple[Path, ...],
    Option(
        "--fonts",
        metavar="PATH",
        readable=False,
        description="A font file or a directory; may be repeated.",
    ),
]
#: The paths after the first when a shell expands `--fonts *.ttf`.
ExtraFonts = Annotated[tuple[Path, ...], Argument(metavar="FONT", readable=False, hidden=True)]
Backgrounds = Annotated[
    Path | None,
    Option("--backgrounds", metavar="DIR", readable=False, description="Background photographs."),
]
Seed = Annotated[
    int,
    Option(
        "--seed", metavar="N", ge=0, le=2**32 - 1, description="The same seed gives the same data."
    ),
]
RunDirectory = Annotated[
    Path,
    Option(
        "--out",
        metavar="DIR",
        readable=False,
        description="A new or empty directory, or one with a run to resume.",
    ),
]
DataDirectory = Annotated[
    Path | None,
    Option(
        "--data",
        metavar="DIR",
        readable=False,
        description="A `render` output, or a directory with a subdirectory of images per class.",
    ),
]
Steps = Annotated[
    int | None, Option("--steps", metavar="N", ge=1, description="Stop after this many steps.")
]
Minutes = Annotated[
    float | None,
    Option(
        "--minutes", metavar="X", ge=0.001, description="Stop after this many minutes of training."
    ),
]
Device = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE",
        autocompletion=create_completer("auto", "cpu", "cuda", "mps"),
        description="auto, cpu, cuda or another torch device.",
    ),
]
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        metavar="N",
        ge=0,
        show_default="by CPU count",
        description="Processes that prepare batches.",
    ),
]
Width = Annotated[
    float | None,
    Option(
        "--width",
        metavar="X",
        ge=0.01,
        le=8,
        show_default="1, or that of --pretrained",
        description="Scale the channel counts.",
    ),
]
BatchSize = Annotated[
    int | None,
    Option(
        "--batch-size",
        metavar="N",
        ge=2,
        show_default="by architecture",
        description="Examples per step, in each process.",
    ),
]


def check_choice(value: str, choices: tuple[str, ...], option_name: str) -> None:
    if value not in choices:
        raise BadParameter(
            f"expected one of {', '.join(choices)}, got {value!r}", param_hint=option_name
        )


def check_output_path(path: Path, force: bool) -> None:
    """Raise if `path` is a directory, has no parent directory, or exists without `force`."""
    if path.is_dir() or (path.exists() and not force):
        raise FontidError(
            f"{path} already exists; choose another "
            f"name{'' if path.is_dir() else ', or add --force'}."
        )
    if not path.parent.is_dir():
        raise FontidError(f"The directory {path.parent} does not exist.")


def check_output_is_not_input(output_path: Path, input_paths: Iterable[str | Path]) -> None:
    """Raise if `output_path` is the same file as one of `input_paths`, regardless of --force."""
    if output_path.exists() and any(
        os.path.exists(input_path) and output_path.samefile(input_path)
        for input_path in input_paths
    ):
        raise FontidError(f"Writing {output_path} would overwrite one of the inputs.")
