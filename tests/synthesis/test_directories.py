"""A dataset's directory: resumption, concurrent runs, format 1, and the user's other files."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from helpers import CABIN, DATA, DEJAVU, read_tree, run_cli, save_renamed_font
from PIL import Image

from fontid import FontidError, render
from fontid.synthesis.stored_dataset import StoredDataset
from fontid.utils import parallel, worker

FONTS = [CABIN, DEJAVU]
SMALL_OPTIONS = {"per_font": 120, "height": 16, "augment": "none"}
#: The options that `dataset-1` was rendered with.
DATASET_1_OPTIONS = SMALL_OPTIONS | {
    "per_font": 4,
    "validation": 0.25,
    "text": ["one", "two", "six", "ten"],
}


def test_hidden_user_files_are_preserved(tmp_path):
    user_files = [".parts/lock", ".parts/train-000000", ".notes.partial", ".fontid-parts/notes"]
    for name in user_files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("user data")
    for _ in range(2):
        assert render(tmp_path, FONTS, **SMALL_OPTIONS).complete
        hidden = {name: data for name, data in read_tree(tmp_path).items() if name.startswith(".")}
        assert hidden == dict.fromkeys(user_files, b"user data")


@pytest.mark.parametrize(
    ("file_format", "deleted_pattern"),
    [
        ("png", "*/Cabin-Regular"),
        ("png", "validation"),
        ("png", "train/metadata.jsonl"),
        ("jpeg", "train/DejaVu*/000060.jpg"),
        ("webdataset", "train/*.tar"),
    ],
)
def test_rerun_restores_only_the_deleted_files(tmp_path, file_format, deleted_pattern):
    render(tmp_path, FONTS, file_format=file_format, **SMALL_OPTIONS)
    expected = read_tree(tmp_path)
    for path in list(tmp_path.glob(deleted_pattern)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert read_tree(tmp_path) != expected
    remaining_paths = [*tmp_path.glob("*/*/*"), *tmp_path.glob("*/*.tar")]
    inodes = [path.stat().st_ino for path in remaining_paths]
    assert render(tmp_path, FONTS, file_format=file_format, **SMALL_OPTIONS).complete
    assert read_tree(tmp_path) == expected
    assert inodes and [path.stat().st_ino for path in remaining_paths] == inodes


def test_rerun_restores_files_deleted_from_incomplete_dataset(tmp_path):
    render(tmp_path / "expected", FONTS, **SMALL_OPTIONS)
    render(tmp_path / "out", FONTS, shard=(0, 2), **SMALL_OPTIONS)
    shutil.rmtree(tmp_path / "out/train")
    assert not render(tmp_path / "out", FONTS, shard=(1, 2), **SMALL_OPTIONS).complete
    assert render(tmp_path / "out", FONTS, **SMALL_OPTIONS).complete
    assert read_tree(tmp_path / "out") == read_tree(tmp_path / "expected")


@pytest.mark.parametrize("file_format", ["png", "webdataset"])
def test_run_succeeds_if_identical_run_completes_first(tmp_path, file_format):
    output_directory, options = tmp_path / "out", SMALL_OPTIONS | {"file_format": file_format}

    def complete_dataset(*_):
        render(output_directory, FONTS, **options)

    render(tmp_path / "expected", FONTS, **options)
    assert render(output_directory, FONTS, report=complete_dataset, **options).complete
    assert read_tree(output_directory) == read_tree(tmp_path / "expected")


def test_concurrent_identical_runs_succeed(tmp_path):
    render(tmp_path / "expected", FONTS, **SMALL_OPTIONS)
    flags = ["--per-font", 120, "--height", 16, "--augment", "none", "--out", tmp_path / "out"]
    with ThreadPoolExecutor(3) as pool:
        processes = list(pool.map(lambda _: run_cli("render", "--fonts", *FONTS, *flags), range(3)))
    errors = [process.stderr for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], errors
    assert read_tree(tmp_path / "out") == read_tree(tmp_path / "expected")


def test_resuming_with_modified_font_is_rejected(tmp_path):
    font_path = save_renamed_font(CABIN, tmp_path / "a.otf", "User Font")
    render(tmp_path / "out", [font_path], shard=(0, 2), **SMALL_OPTIONS)
    data = bytearray(font_path.read_bytes())
    data[16] ^= 1  # A table's checksum: the size is unchanged, and the font still opens.
    font_path.write_bytes(data)
    with pytest.raises(FontidError, match="differs in its fonts"):
        render(tmp_path / "out", [font_path], **SMALL_OPTIONS)


def test_file_names_are_utf8_in_ascii_locale(tmp_path):
    font_path = save_renamed_font(CABIN, tmp_path / "a.otf", "Café")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    process = run_cli(
        "render", "--fonts", font_path, "--per-font", 2, "--out", tmp_path / "c", env=environment
    )
    assert process.returncode == 0, process.stderr
    render(tmp_path / "utf-8", [font_path], per_font=2)
    assert read_tree(tmp_path / "c") == read_tree(tmp_path / "utf-8")


def test_worker_count_is_limited_to_61_on_windows(tmp_path, monkeypatch):
    def raise_worker_count(worker_count, **_):
        raise InterruptedError(worker_count)

    monkeypatch.setattr(worker, "ProcessPoolExecutor", raise_worker_count)
    monkeypatch.setattr(parallel, "sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InterruptedError, match=r"^61$"):
        render(tmp_path / "out", FONTS, per_font=10_000, workers=64)


def test_format_1_dataset_opens_with_every_example():
    dataset = StoredDataset.open(DATA / "dataset-1")
    assert {label: face.family for label, face in dataset.faces.items()} == {
        "Cabin-Regular": "Cabin",
        "DejaVu-Sans-Regular": "DejaVu Sans",
    }
    assert {split: len(examples) for split, examples in dataset.splits.items()} == {
        "train": 6,
        "validation": 2,
    }
    for split, examples in dataset.splits.items():
        split_directory = DATA / "dataset-1" / split
        rows = map(json.loads, (split_directory / "metadata.jsonl").read_text().splitlines())
        assert {(example.label, example.path) for example in examples} == {
            (row["label"], split_directory / row["file_name"]) for row in rows
        }
        assert {Image.open(example.path).height for example in examples} == {16}


def test_format_1_dataset_is_never_modified(tmp_path):
    directory = shutil.copytree(DATA / "dataset-1", tmp_path / "out")
    assert render(directory, FONTS, **DATASET_1_OPTIONS).complete
    with pytest.raises(FontidError, match="seed"):
        render(directory, FONTS, seed=1, **DATASET_1_OPTIONS)
    assert read_tree(directory) == read_tree(DATA / "dataset-1")
    shutil.rmtree(directory / "train/Cabin-Regular")
    manifest = (directory / "dataset.json").read_text()
    for complete in ("true", "false"):
        (directory / "dataset.json").write_text(manifest.replace(": true", f": {complete}"))
        expected = read_tree(directory)
        with pytest.raises(FontidError, match="earlier fontid"):
            render(directory, FONTS, **DATASET_1_OPTIONS)
        assert read_tree(directory) == expected
