"""The `fontid` entry point, which maps exceptions to an error message and an exit status."""

import gc
import os
import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

from fontid import __version__
from fontid.cli.output import print_error
from fontid.utils.errors import FontidError, format_error

if TYPE_CHECKING:
    from typer._click import Command, Context

COMMAND_NAMES = (
    "identify",
    "similar",
    "index",
    "catalogue",
    "render",
    "train",
    "pretrain",
    "compress",
    "evaluate",
)


class LazyGroup(TyperGroup):
    """Load the subcommand NAME from `fontid.cli.NAME.app` on first use."""

    def list_commands(self, ctx: "Context") -> list[str]:
        return list(COMMAND_NAMES)

    def get_command(self, ctx: "Context", cmd_name: str) -> "Command | None":
        # An unknown name loads all subcommands, since Typer suggests only registered ones.
        for name in [cmd_name] if cmd_name in COMMAND_NAMES else COMMAND_NAMES:
            if name not in self.commands:
                self.add_command(get_command(import_module(f"fontid.cli.{name}").app))
        return super().get_command(ctx, cmd_name)


app = Typer(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"fontid {__version__}")
        raise Exit


@app.callback()
def parse_global_options(
    version: Annotated[
        bool,
        Option(
            "--version", callback=print_version, is_eager=True, description="Print the version."
        ),
    ] = False,
) -> None:
    """Name the font in an image, offline."""


def main() -> None:
    """Run the command line. Typer exits with 2 on a usage error and with 130 on an interrupt."""
    # The matrices are small, so BLAS threads would only contend with the inference threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # Imports allocate many objects and no garbage.
    warnings.filterwarnings("ignore", module="PIL")  # Corrupt EXIF data is not an error.
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="fontid")
    except (FontidError, OSError) as error:
        print_error(format_error(error))
        sys.exit(1)
    except MemoryError:
        print_error("Out of memory.")
        sys.exit(1)
    except Exception as error:
        if os.environ.get("FONTID_DEBUG"):
            raise
        print_error(f"Internal error {error!r}; set FONTID_DEBUG=1 for a traceback.")
        sys.exit(1)
    finally:
        # Skip the full collection at shutdown, unless torch's extensions would report it as a leak.
        if "torch" not in sys.modules:
            gc.freeze()
