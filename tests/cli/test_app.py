"""The entry point: lazy loading, help, and exit statuses."""

import re
import subprocess
import sys

import pytest
from helpers import FONTS, run_cli
from typer.testing import CliRunner

from fontid import __version__
from fontid.cli.app import COMMAND_NAMES, app


def run_main(*arguments, setup=""):
    """Run `main` after the statements in `setup`; return the process and its imported modules."""
    script = (
        f"import sys\n{setup}\nfrom fontid.cli.app import main\n"
        "try: main()\nfinally: print('\\n', *sys.modules)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False
    )
    return process, set(process.stdout.splitlines()[-1].split())


def test_help_lists_every_subcommand_without_heavy_imports():
    process, modules = run_main("--help")
    assert process.returncode == 0
    assert tuple(re.findall(r"^  (\w+)  ", process.stdout, re.M)) == COMMAND_NAMES
    assert not modules & {"numpy", "torch", "rich", "pydantic"}


def test_subcommand_imports_no_other_subcommand():
    process, modules = run_main("index", "--list")
    assert process.returncode == 0
    assert [name for name in COMMAND_NAMES if f"fontid.cli.{name}" in modules] == ["index"]


def test_every_flag_in_an_option_table_exists():
    help_text = "".join(CliRunner().invoke(app, [name, "-h"]).stdout for name in COMMAND_NAMES)
    documented_flags = {
        flag
        for page in (FONTS.parent / "docs").glob("*.md")
        for cell in re.findall(r"^\| (`--.*?) \|", page.read_text(encoding="utf-8"), re.M)
        for flag in re.findall(r"--[\w-]+", cell)
    }
    assert len(documented_flags) > 20
    assert documented_flags <= set(re.findall(r"--[\w-]+", help_text))


def test_version_is_printed():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"fontid {__version__}\n"


def test_misspelt_subcommand_gets_a_suggestion():
    result = CliRunner().invoke(app, ["idntify"])
    assert result.exit_code == 2 and "Did you mean 'identify'?" in result.stderr


def test_usage_error_does_not_interpret_markup():
    process = run_cli("identify", "a.png", "--box", "[/bold][red]:smile:")
    assert process.returncode == 2 and "'[/bold][red]:smile:'" in process.stderr


@pytest.mark.parametrize(
    ("exception", "expected_status", "expected_line_count"),
    [("KeyboardInterrupt", 130, 0), ("MemoryError", 1, 1), ("ZeroDivisionError", 1, 1)],
)
def test_exception_maps_to_exit_status(
    monkeypatch, exception, expected_status, expected_line_count
):
    monkeypatch.delenv("FONTID_DEBUG")
    setup = (
        f"import fontid\ndef raise_error(self): raise {exception}\n"
        "fontid.Library.faces = raise_error"
    )
    process, _ = run_main("index", "--list", setup=setup)
    assert process.returncode == expected_status
    assert len(process.stderr.splitlines()) == expected_line_count


def test_training_exits_without_leak_warnings(tmp_path):
    dataset = FONTS.parent / "tests" / "data" / "dataset-1"
    options = "--width", 0.03, "--steps", 1, "--batch-size", 2, "--workers", 0
    process = run_cli("pretrain", "--data", dataset, "--out", tmp_path / "out", *options)
    assert process.returncode == 0 and "leaked" not in process.stderr
