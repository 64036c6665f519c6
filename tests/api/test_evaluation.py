"""`evaluate` and its metrics."""

import json

import pytest
from helpers import DEJAVU, LECKERLI, render_text_image, run_cli
from PIL import Image

import fontid
from fontid.evaluation.metrics import compute_calibration_error


def test_summary_groups_by_kind_accepts_aliases_and_counts_no_answer_as_a_miss(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    render_text_image(font=LECKERLI).save(tmp_path / "b.png")
    Image.new("L", (90, 30)).save(tmp_path / "c.png")
    rows = [
        "path,family,also,weight,italic,kind",
        "a.png,cabin,,400,0,x",
        "b.png,Other,Leckerli One,,,x",
        "a.png,Bangers,,,,y",
        "c.png,Cabin,,,,y",
    ]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    process = run_cli(
        "evaluate", tmp_path / "labels.csv", "--json", "--misses", tmp_path / "misses.png"
    )
    summary = json.loads(process.stdout)
    assert [
        (kind["top1"], kind["top5"], kind["no_answer"]) for kind in summary["kinds"].values()
    ] == [(1, 1, 0), (0, 0, 1)]
    assert (summary["top1"], summary["weight_within_100"], process.returncode) == (0.5, 1, 0)
    assert Image.open(tmp_path / "misses.png").height > 100


def test_labels_are_read_from_class_directories(tmp_path):
    for family, font in (("Leckerli One", LECKERLI), ("DejaVu Sans", DEJAVU), ("Anton", DEJAVU)):
        (tmp_path / family).mkdir()
        render_text_image(font=font).save(tmp_path / family / "1.PNG")
    assert fontid.evaluate(tmp_path).summary()["top1"] == pytest.approx(2 / 3, abs=1e-3)


def test_directory_named_for_a_face_accepts_its_family(tmp_path):
    for name, font in (("LeckerliOne-Regular", LECKERLI), ("DejaVu Sans Condensed", DEJAVU)):
        (tmp_path / name).mkdir()
        render_text_image(font=font).save(tmp_path / name / "1.png")
    ranks = {o.label.families[0]: o.rank for o in fontid.evaluate(tmp_path).outcomes}
    assert ranks["LeckerliOne-Regular"] == 1 != ranks["DejaVu Sans Condensed"]


def test_calibration_error_is_the_weighted_mean_over_bins():
    assert compute_calibration_error(
        [0.95] * 4 + [0.25] * 4, [1, 1, 0, 0, 1, 0, 0, 0]
    ) == pytest.approx(0.225)


def test_kinds_are_case_insensitive_and_misses_report_never_overwrites_an_input(tmp_path):
    render_text_image().save(tmp_path / "a.png")
    before = (tmp_path / "a.png").read_bytes()
    (tmp_path / "labels.csv").write_text(
        "path,family,kind\na.png,Cabin,Shop  sign\na.png,X,shop sign"
    )
    assert list(fontid.evaluate(tmp_path).summary()["kinds"]) == ["shop sign"]
    process = run_cli("evaluate", "labels.csv", "--misses", "./a.png", "--force", cwd=tmp_path)
    assert process.returncode == 1 and (tmp_path / "a.png").read_bytes() == before


def test_training_split_is_never_scored(tmp_path):
    (tmp_path / "train" / "Cabin").mkdir(parents=True)
    render_text_image().save(tmp_path / "train" / "Cabin" / "1.png")
    with pytest.raises(fontid.FontidError, match="train"):
        fontid.evaluate(tmp_path)
