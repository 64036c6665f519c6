"""Shell completion, through Typer's protocol and in an interactive bash."""

import os
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fontid.cli.app import app


def get_completions(command_line):
    words = ["fontid", *command_line.split(" ")]
    environment = {
        "_FONTID_COMPLETE": "complete_bash",
        "COMP_WORDS": "\n".join(words),
        "COMP_CWORD": str(len(words) - 1),
    }
    result = CliRunner().invoke(app, env=environment, prog_name="fontid")
    assert result.exit_code == 0, result.output
    return result.stdout.split()


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("i", "identify index"),
        ("identify --only", "--only-mine --only-free"),
        ("identify --model ", "chinese deepfont latin large/ runs/"),
        ("identify --model l", "latin large/"),
        ("compress ch", "chinese"),
        ("train --pretrained le", "leveller"),
        ("similar Lato --category s", "serif sans-serif"),
        ("train --arch deep", "deepfont deepfont-mini"),
        ("train --device c", "cpu cuda"),
        ("train --charset g", "greek"),
        ("render --augment ", "none standard deepfont photo"),
        ("render --format ", "png jpeg webdataset"),
        ("render --charset c", "cyrillic chinese"),
        # With no candidates, the shell completes paths itself.
        ("identify --model ru", ""),
        ("identify la", ""),
        ("render --out ", ""),
    ],
)
def test_completion_candidates(tmp_path, monkeypatch, command_line, expected):
    for name in ("large", "runs", ".hidden"):
        (tmp_path / name).mkdir()
    (tmp_path / "label.png").touch()
    monkeypatch.chdir(tmp_path)
    assert get_completions(command_line) == expected.split()


def read_until(descriptor, marker, timeout=60):
    output, deadline = b"", time.monotonic() + timeout
    while marker not in output:
        is_ready = select.select([descriptor], [], [], max(0, deadline - time.monotonic()))[0]
        assert is_ready, f"expected {marker!r} within {timeout} s, got {output!r}"
        output += os.read(descriptor, 65536)
    return output


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("bash"), reason="needs bash 4.4")
def test_installed_completion_works_in_interactive_bash(tmp_path):
    (tmp_path / "runs" / "my model").mkdir(parents=True)
    (tmp_path / "poster.png").touch()
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "TERM": "dumb",
    }
    # The second command keeps bash as the parent process, which is how Typer detects the shell.
    script = "fontid --install-completion && fontid --show-completion; exit $?"
    installation = subprocess.run(
        ["bash", "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert "complete -o default" in installation.stdout
    with (tmp_path / ".bashrc").open("a") as file:
        file.write("PS1='ready> '\n")

    controller, terminal = os.openpty()
    shell = subprocess.Popen(
        ["bash", "-i"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        cwd=tmp_path,
        env=environment,
        start_new_session=True,
    )
    try:
        read_until(controller, b"ready> ")
        # Control-A moves to the start of the completed line, to print it instead of running it.
        os.write(controller, b"fontid ide\tpos\t--model lat\t--model ru\tm\t\x01printf '[%s]' \n")
        output = read_until(controller, b"]ready> ")
    finally:
        shell.kill()
        shell.wait()
        os.close(controller)
        os.close(terminal)
    assert b"[fontid][identify][poster.png][--model][latin][--model][runs/my model/]" in output
