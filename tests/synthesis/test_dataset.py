"""The contents of a rendered dataset, and its reproducibility."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from collections import Counter

import pytest
from helpers import (
    CABIN,
    DEJAVU,
    LECKERLI,
    build_cli_command,
    read_tree,
    run_cli,
    save_renamed_font,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from synthesis.made_fonts import save_wedge_font

from fontid import FontidError, render
from fontid.synthesis.corpus import Corpus
from fontid.synthesis.stored_dataset import StoredDataset

FONTS = [CABIN, DEJAVU, LECKERLI]
SMALL_OPTIONS = {"per_font": 120, "height": 32}


def read_records(directory, split="train"):
    lines = (directory / split / "metadata.jsonl").read_text().splitlines()
    return list(map(json.loads, lines))


@pytest.mark.parametrize(("file_format", "per_font"), [("png", 120), ("webdataset", 800)])
def test_output_is_independent_of_worker_and_shard_counts(tmp_path, file_format, per_font):
    options = {"per_font": per_font, "height": 24, "file_format": file_format}
    render(tmp_path / "serial", FONTS, **options)
    render(tmp_path / "parallel", FONTS, workers=2, **options)
    results = [
        render(tmp_path / "sharded", FONTS, shard=(shard_index, 3), **options)
        for shard_index in (2, 0, 1)
    ]
    expected = read_tree(tmp_path / "serial")
    assert read_tree(tmp_path / "parallel") == expected
    assert read_tree(tmp_path / "sharded") == expected
    assert sum(result.images for result in results) == 3 * per_font
    assert [result.complete for result in results] == [False, False, True]


def test_concurrent_ranks_and_spawned_workers_write_identical_output(tmp_path):
    render(tmp_path / "serial", FONTS, **SMALL_OPTIONS)
    command = build_cli_command(
        "render", "--fonts", *FONTS, "--per-font", 120, "--height", 32, "--out", tmp_path / "ranks"
    )
    processes = [
        subprocess.Popen(command, env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "3"})
        for rank in range(3)
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    script = "import multiprocessing, sys, fontid; multiprocessing.set_start_method('spawn'); "
    script += f"fontid.render(sys.argv[1], sys.argv[2:], workers=2, **{SMALL_OPTIONS})"
    subprocess.run([sys.executable, "-c", script, tmp_path / "spawned", *FONTS], check=True)
    expected = read_tree(tmp_path / "serial")
    assert read_tree(tmp_path / "ranks") == expected
    assert read_tree(tmp_path / "spawned") == expected


def test_killed_run_leaves_no_partial_images_and_resumes(tmp_path):
    output_directory, options = tmp_path / "killed", {"per_font": 700, "height": 32}
    flags = ["--per-font", 700, "--height", 32, "--workers", 2, "--out", output_directory]
    process = subprocess.Popen(build_cli_command("render", "--fonts", *FONTS, *flags))
    while len(list(output_directory.glob("train/*/*.png"))) < 120 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.wait()
    render(tmp_path / "expected", FONTS, **options)
    expected = read_tree(tmp_path / "expected")
    written = {
        name: data for name, data in read_tree(output_directory).items() if name.startswith("train")
    }
    assert len(written) >= 120
    assert written.items() <= expected.items()
    render(output_directory, FONTS, **options)
    assert read_tree(output_directory) == expected


def test_metadata_describes_every_image_and_splits_share_no_words(tmp_path):
    render(tmp_path, FONTS, per_font=40, file_format="jpeg")
    train, validation = read_records(tmp_path), read_records(tmp_path, "validation")
    assert set(Counter(row["label"] for row in train).values()) == {36} and len(validation) == 12
    assert not {row["text"].lower() for row in train} & {row["text"].lower() for row in validation}
    row = train[0]
    expected = {"label": "Cabin-Regular", "family": "Cabin", "weight": 400, "italic": False}
    assert {key: row[key] for key in expected} == expected
    assert "".join(row["letters"]) == row["text"] and len(row["boxes"]) == len(row["letters"])
    image = Image.open(tmp_path / "train" / row["file_name"])
    assert (image.format, image.height) == ("JPEG", 105)


@given(
    st.lists(
        st.lists(
            st.sampled_from(["the", "The", "cat", "cat.", "dog", *"vwxyz", "sun"]),
            min_size=2,
            max_size=4,
        ).map(" ".join),
        min_size=1,
    )
)
def test_splits_of_sentence_corpus_share_no_words(lines):
    splits = Corpus.from_texts(lines, 0.4).splits
    train_words, validation_words = (
        {word.strip(".").lower() for text in splits.get(split, []) for word in text.split()}
        for split in ("train", "validation")
    )
    assert not train_words & validation_words
    assert set(splits["train"]) <= set(lines)


def test_webdataset_and_png_formats_contain_the_same_examples(tmp_path):
    def read_examples(dataset):
        return sorted((example.label, example.read()) for example in dataset.splits["train"])

    render(tmp_path / "files", FONTS, per_font=10, glyphs=True)
    render(tmp_path / "shards", FONTS, per_font=10, glyphs=True, file_format="webdataset")
    files, shards = (StoredDataset.open(tmp_path / name) for name in ("files", "shards"))
    assert files.faces == shards.faces
    assert read_examples(files) == read_examples(shards)
    with tarfile.open(tmp_path / "shards/train/train-000000.tar") as shard:
        assert shard.getnames()[:3] == [
            f"Cabin-Regular/000000.{suffix}" for suffix in ("png", "cls", "json")
        ]
    assert Image.open(files.splits["train"][0].path).size == (96, 96)


def test_font_with_missing_glyphs_gets_the_same_sample_count(tmp_path):
    partial_font = save_wedge_font(tmp_path / "partial.ttf", "abc", blank="c")
    result = render(tmp_path / "out", [partial_font, CABIN], per_font=12, text=["ab", "abc", "xyz"])
    rows = read_records(tmp_path / "out")
    assert Counter(row["family"] for row in rows) == {"Blocks": 12, "Cabin": 12}
    assert {row["text"] for row in rows if row["family"] == "Blocks"} == {"ab"}
    assert {skipped.what for skipped in result.skipped_texts} == {"'abc'", "'xyz'"}


def test_labels_are_sanitised_and_unique_and_unusable_fonts_are_skipped(tmp_path):
    font_directory = tmp_path / "fonts"
    font_directory.mkdir()
    for stem, family in (("a", "Sample"), ("b", "sample"), ("c", "../../A/B\x1b[31m")):
        save_renamed_font(CABIN, font_directory / f"{stem}.otf", family)
    (font_directory / "d.ttf").write_bytes(DEJAVU.read_bytes()[:3000])
    save_wedge_font(font_directory / "e.ttf", "中")
    process = run_cli(
        "render", "--fonts", font_directory, "--per-font", 2, "--out", tmp_path / "out"
    )
    assert process.returncode == 0
    assert "Skipped 2 fonts" in process.stdout and "none of the text" in process.stdout
    assert sorted(path.name for path in (tmp_path / "out/train").glob("*/")) == [
        "A-B-31m-Regular",
        "Sample-Regular",
        "sample-Regular-2",
    ]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fonts", "out"]


def test_corpus_whitespace_bom_and_unicode_form_are_normalised(tmp_path):
    corpora = {
        "normalised": "café au lait\nback\\slash\n",
        "raw": "\ufeff\r\ncafe\u0301  au lait \r\n\r\nback\\slash",
    }
    for name, text in corpora.items():
        (tmp_path / f"{name}.txt").write_bytes(text.encode())
        render(tmp_path / name, [CABIN], per_font=4, corpus=tmp_path / f"{name}.txt")
    assert read_tree(tmp_path / "normalised") == read_tree(tmp_path / "raw")
    texts = {row["text"] for row in read_records(tmp_path / "normalised")}
    assert texts == {"café au lait", "back\\slash"}


def test_conflicting_output_path_is_rejected_and_unmodified(tmp_path):
    render(tmp_path / "data", [CABIN], per_font=2)
    shutil.copy(CABIN, tmp_path / "user.otf")
    expected = read_tree(tmp_path)
    for output_path, options, message in [
        (tmp_path, {}, "neither an empty directory nor a dataset"),
        (tmp_path / "data", {"seed": 1}, "differs in its seed"),
        (tmp_path / "user.otf", {"preview": True}, "already exists"),
    ]:
        with pytest.raises(FontidError, match=message):
            render(output_path, [CABIN], per_font=2, **options)
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("augment", "sepia"),
        ("file_format", "gif"),
        ("per_font", 0),
        ("validation", 1),
        ("shard", (2, 2)),
        ("height", 15),
        ("height", 1025),
    ],
)
def test_invalid_argument_is_named_with_its_value(tmp_path, name, value):
    with pytest.raises(FontidError, match=f"`{name}` must be") as raised:
        render(tmp_path / "out", [CABIN], **{name: value})
    assert str(raised.value).endswith(f"got {value!r}.")
    assert not (tmp_path / "out").exists()


def test_text_over_length_limit_is_rejected(tmp_path):
    with pytest.raises(FontidError, match="limit of 500"):
        render(tmp_path, [CABIN], text=["a" * 501])


def test_preview_writes_one_sheet_with_bundled_fonts(tmp_path):
    assert run_cli("render", "--preview", "--out", tmp_path / "data").returncode == 0
    assert [path.name for path in tmp_path.iterdir()] == ["data-preview.png"]
