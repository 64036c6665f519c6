import json
import os
import re
import subprocess
import sys

import pytest
from helpers import FONTS, LECKERLI, build_cli_command, render_text_image, run_cli, save_novel_font
from PIL import Image, ImageGrab
from typer.testing import CliRunner

from fontid.cli.app import app


def test_json_has_one_line_per_image_in_order_despite_invalid_files(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    render_text_image(font=LECKERLI).save(tmp_path / "b.png")
    Image.new("L", (80, 80)).save(tmp_path / "blank.png")
    (tmp_path / "bad.jpg").write_text("oops")
    with (tmp_path / "b.png").open("rb") as piped:
        process = run_cli(
            "identify",
            "a.png",
            "bad.jpg",
            "-",
            "blank.png",
            "gone.png",
            "--json",
            "--top",
            3,
            cwd=tmp_path,
            stdin=piped,
        )
    lines = [json.loads(line) for line in process.stdout.splitlines()]
    assert [(line["image"], line["status"]) for line in lines] == [
        ("a.png", "ok"),
        ("bad.jpg", "error"),
        ("-", "ok"),
        ("blank.png", "no_text"),
        ("gone.png", "error"),
    ]
    assert (process.returncode, process.stderr) == (1, "")
    matches = lines[2]["regions"][0]["matches"]
    assert (len(matches), matches[0]["family"]) == (3, "Leckerli One")
    assert {
        "family",
        "style",
        "weight",
        "italic",
        "probability",
        "same_as",
        "licence",
        "url",
    } <= set(matches[0])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_worker_processes_give_same_results_as_single_process(tmp_path, start):
    render_text_image().save(tmp_path / "a.png")
    render_text_image(font=LECKERLI).save(tmp_path / "b.png")
    names = ["a.png", "b.png", *(f"gone-{number}.png" for number in range(50)), "b.png"]
    script = (
        f"import multiprocessing as m, resource; m.set_start_method({start!r})\n"
        "from fontid.cli.app import main\n"
        "try: main()\n"
        "finally: print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime > 0)"
    )
    serial_lines, parallel_lines = (
        subprocess.run(
            [sys.executable, "-c", script, "identify", "--json", "--only-free", *names],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": cores},
        ).stdout.splitlines()
        for cores in "12"
    )
    assert (serial_lines.pop(), parallel_lines.pop()) == ("False", "True")
    assert serial_lines == parallel_lines
    assert json.loads(parallel_lines[-1])["regions"][0]["matches"][0]["family"] == "Leckerli One"


def test_piped_output_is_plain_and_directories_are_searched(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    Image.new("L", (80, 80)).save(tmp_path / "blank.png")
    process = run_cli("identify", tmp_path)
    assert re.search(
        r"1 +Cabin +Regular +>?\d+% +free for commercial work \(OFL-1.1\) +https://", process.stdout
    )
    assert (
        "no text found" in process.stdout
        and "\x1b" not in process.stdout
        and process.returncode == 0
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_output_includes_previews(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    reader, writer = os.openpty()
    environment = {
        key: value for key, value in os.environ.items() if key not in ("NO_COLOR", "TERM_PROGRAM")
    }
    process = subprocess.Popen(
        build_cli_command("identify", tmp_path / "a.png"),
        stdout=writer,
        env=environment | {"TERM": "xterm-256color"},
    )
    os.close(writer)
    output = b""
    while "▀".encode() not in output:
        output += os.read(reader, 65536)
    process.kill()
    process.wait()
    os.close(reader)
    assert b"Night Market" in output


def test_clipboard_image_is_identified(monkeypatch):
    monkeypatch.setattr(ImageGrab, "grabclipboard", lambda: render_text_image(font=LECKERLI))
    assert (
        '"family": "Leckerli One"'
        in CliRunner().invoke(app, ["identify", "--clipboard", "--json"]).stdout
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "identify",
        "identify a.png --box 1,2,3",
        "identify a.png --top 0",
        "identify a.png --report a.txt",
        "index",
        "render",
        "render --out x --shard 2/2",
        "train --out x",
        "compress latin --out x",
    ],
)
def test_usage_error_exits_with_2(arguments):
    assert CliRunner().invoke(app, arguments.split()).exit_code == 2


@pytest.mark.parametrize(
    "arguments",
    [
        "identify a.png --model nope",
        "similar Zzyzx",
        "index nowhere",
        "index --remove Nothing",
        "evaluate no.csv",
        "render --out x --corpus no.txt",
    ],
)
def test_invalid_input_prints_one_error_line(tmp_path, arguments):
    process = run_cli(*arguments.split(), cwd=tmp_path)
    assert (process.returncode, process.stdout, len(process.stderr.splitlines())) == (1, "", 1)
    assert not list(tmp_path.iterdir())


def test_broken_pipe_prints_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run(
        build_cli_command("similar", "Lato"), stdout=writer, stderr=subprocess.PIPE, check=False
    )
    os.close(writer)
    assert process.stderr == b""


def test_training_without_torch_names_the_extra(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from fontid.cli.app import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, "train", "--fonts", FONTS, "--out", tmp_path],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (
        process.returncode == 1
        and "fontid[train]" in process.stderr
        and "Traceback" not in process.stderr
    )


def test_the_readme_shows_real_output():
    root = FONTS.parent
    example = re.search(
        r"\$ fontid (identify .*)\n((?:.*\n)+?)```",
        (root / "README.md").read_text(encoding="utf-8"),
    )
    printed = run_cli(*example[1].split(), cwd=root).stdout

    def get_first_rows(text):
        return [row.split()[:3] for row in text.splitlines() if row.startswith("   1")]

    assert (
        get_first_rows(example[2])
        and get_first_rows(example[2]) == get_first_rows(printed)[: len(get_first_rows(example[2]))]
    )


def test_report_is_written_despite_broken_pipe(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    for number, options in enumerate([[], ["--json"]]):
        reader, writer = os.pipe()
        os.close(reader)
        arguments = "identify", "a.png", "a.png", "--report", f"{number}.html", *options
        process = subprocess.run(
            build_cli_command(*arguments), stdout=writer, cwd=tmp_path, check=False
        )
        os.close(writer)
        assert process.returncode == 0
        assert (tmp_path / f"{number}.html").read_text(encoding="utf-8").count("<article") == 2


def test_index_hint_is_printed_once_for_low_confidence(tmp_path):
    render_text_image(font=save_novel_font(tmp_path / "a.ttf", wave=90)).save(tmp_path / "a.png")
    render_text_image(font=LECKERLI).save(tmp_path / "b.png")
    assert run_cli("identify", "a.png", "a.png", cwd=tmp_path).stdout.count("index --system") == 1
    assert "index --system" not in run_cli("identify", "b.png", cwd=tmp_path).stdout
    run_cli("index", LECKERLI)
    assert "index --system" not in run_cli("identify", "a.png", cwd=tmp_path).stdout


def test_non_ascii_names_work_in_ascii_locale(tmp_path):
    render_text_image(font=save_novel_font(tmp_path / "café.ttf", "Café Wide")).save(
        tmp_path / "é.png"
    )
    (tmp_path / "faces.csv").write_text("path,family\ncafé.ttf,Café Ñ", "utf-8")
    (tmp_path / "labels.csv").write_text("path,family\né.png,Café Ñ", "utf-8")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in ("index .", "index --list", "identify é.png --report r.html"):
        assert run_cli(*arguments.split(), cwd=tmp_path, env=environment).returncode == 0
    assert (
        json.loads(run_cli("evaluate", ".", "--json", cwd=tmp_path, env=environment).stdout)["top1"]
        == 1
    )


def test_documented_python_examples_run(capsys, monkeypatch):
    monkeypatch.chdir(FONTS.parent)
    page = (FONTS.parent / "docs" / "python.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    printed = capsys.readouterr().out
    assert "Night Market Leckerli One" in printed and printed.endswith("ok\n")
