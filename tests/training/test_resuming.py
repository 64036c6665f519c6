"""Interrupting and resuming runs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest
import safetensors
import safetensors.torch
import torch
from helpers import CABIN_BOLD, LECKERLI, build_cli_command

import fontid
from fontid import FontidError, Run
from fontid.inference.model import CHECKPOINT_FILE
from fontid.training.checkpoint import TrainingState, load_checkpoint
from fontid.training.data.datasets import StoredImageDataset
from fontid.training.loop import fit_recipe
from fontid.training.recipes.classifier import ClassifierRecipe
from fontid.training.registry import SWORDNET_CONFIG
from fontid.utils.progress import ignore_progress

TINY = {"width": 0.03, "batch_size": 4}
TIMEOUT_SECONDS = 300
#: Runs the command after OpenCV has started its thread pool, as it does on any large machine. It
#: also restores SIGINT, which a process inherits as ignored if the tests run as a background job.
CLI_SCRIPT = """
import cv2, numpy, signal
from fontid.cli.app import main
signal.signal(signal.SIGINT, signal.default_int_handler)
cv2.setNumThreads(4)
cv2.GaussianBlur(numpy.zeros((2000, 2000), "f"), (0, 0), 3)
main()
"""


def read_state(directory):
    with safetensors.safe_open(directory / CHECKPOINT_FILE, "pt") as file:
        return TrainingState.from_json(file.metadata()["state"])


@contextmanager
def run_until_checkpoint(data_directory, output_directory, *extra_options):
    """Yield a long `train` process, in a new process group, once it has written a checkpoint."""
    options = ["--width", 0.03, "--batch-size", 4, "--steps", 10**6, *extra_options]
    arguments = map(str, ["train", "--data", data_directory, "--out", output_directory, *options])
    command = [sys.executable, "-c", CLI_SCRIPT, *arguments]
    process = subprocess.Popen(command, start_new_session=True)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (output_directory / CHECKPOINT_FILE).exists():
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def create_interrupter(interrupt_step):
    """Return a progress callback that raises SIGINT at `interrupt_step`."""
    return lambda step, *_: step == interrupt_step and signal.raise_signal(signal.SIGINT)


def test_killed_run_resumes_from_its_checkpoint(data_root, tmp_path):
    with run_until_checkpoint(data_root / "glyphs", tmp_path):
        pass
    state, steps = read_state(tmp_path), []
    result = fontid.train(
        tmp_path,
        data=data_root / "glyphs",
        run=Run(state.step + 2),
        report=lambda step, _, label: label.startswith("steps") and steps.append(step),
        **TINY,
    )
    assert state.step >= 50 and steps == [state.step, state.step + 1, result.steps]
    first_row = (tmp_path / "metrics.csv").read_text().splitlines()[1]
    assert list(map(float, first_row.split(","))) == list(state.metrics[0].values())


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_signal_to_the_process_group_saves_a_checkpoint_and_exits(
    data_root, tmp_path, capfd, signal_name
):
    with run_until_checkpoint(data_root / "glyphs", tmp_path, "--workers", 1) as process:
        first_inode = (tmp_path / CHECKPOINT_FILE).stat().st_ino
        os.killpg(process.pid, signal.Signals[signal_name])
        assert process.wait(TIMEOUT_SECONDS) == 130
    assert (tmp_path / CHECKPOINT_FILE).stat().st_ino != first_inode
    assert read_state(tmp_path).step >= 50
    assert "Traceback" not in capfd.readouterr().err


def test_resuming_requires_the_same_settings_and_images(data_root, tmp_path):
    data_directory = shutil.copytree(data_root / "glyphs" / "train", tmp_path / "data")
    output_directory = tmp_path / "out"

    def run_training(steps=100, rate=0.5, report=ignore_progress, **overrides):
        run, options = Run(steps, rate=rate), TINY | overrides
        return fontid.train(
            output_directory, data=data_directory, run=run, report=report, **options
        )

    with pytest.raises(KeyboardInterrupt):
        run_training(report=create_interrupter(3))
    with pytest.raises(FontidError, match=r"width 0\.03, not 0\.5"):
        run_training(width=0.5)
    with pytest.raises(FontidError, match=r"rate 0\.5, not 1"):
        run_training(rate=1)
    for old, new in (("Cabin-Bold", "Zebra"), ("Cabin-Bold/000000.png", "Cabin-Bold/new.png")):
        (data_directory / old).rename(data_directory / new)
        with pytest.raises(FontidError, match="classes or images have changed"):
            run_training()
        (data_directory / new).rename(data_directory / old)

    result = run_training(steps=2)  # The budget is already spent, before the first validation.
    lines = (output_directory / "confusion.csv").read_text().splitlines()[1:]
    rows = [line.split(",") for line in lines]
    correct_count = sum(int(count) for target, prediction, count in rows if target == prediction)
    assert result.steps == 4 and (output_directory / "curves.png").exists()
    expected_accuracy = correct_count / result.validation_examples
    assert result.validation_accuracy == pytest.approx(expected_accuracy, abs=1e-4)


def test_diverged_run_writes_no_checkpoint(data_root, tmp_path):
    run, on_progress = Run(100, rate=1e30), create_interrupter(3)
    with pytest.raises(FontidError, match="diverged"):
        fontid.train(tmp_path, data=data_root / "lines", run=run, report=on_progress, **TINY)
    assert not (tmp_path / CHECKPOINT_FILE).exists()


@pytest.mark.parametrize("fast", [False, True])
def test_resumed_run_ends_with_the_weights_of_an_uninterrupted_run(data_root, tmp_path, fast):
    def train_weights(directory, interrupt_step=None):
        torch.manual_seed(0)
        dataset = StoredImageDataset(data_root / "glyphs")
        recipe = ClassifierRecipe(SWORDNET_CONFIG, dataset, 0.06, 4, fast)
        directory.mkdir(exist_ok=True)
        fit_recipe(recipe, Run(8), directory, create_interrupter(interrupt_step))
        return recipe.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train_weights(tmp_path / "resumed", interrupt_step=3)
    torch.testing.assert_close(
        train_weights(tmp_path / "resumed"), train_weights(tmp_path / "reference"), rtol=0, atol=0
    )


def test_encoder_run_resumes_with_the_settings_and_tensors_of_version_0_2(tmp_path):
    options = {"fonts": [CABIN_BOLD, LECKERLI], "catalogue": False, **TINY}
    with pytest.raises(KeyboardInterrupt):
        fontid.train(tmp_path, run=Run(100), report=create_interrupter(1), **options)
    names = safetensors.torch.load_file(tmp_path / CHECKPOINT_FILE)
    recipe_names = {name for name in names if name.startswith("model/") and "network." not in name}
    assert recipe_names == {"model/faces", "model/log_scales", "model/memory"}
    settings = json.loads((tmp_path / "settings.json").read_text())
    del settings["emblems"], settings["layout"]
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    with pytest.raises(FontidError, match="layout None, not large"):
        fontid.train(tmp_path, run=Run(1), layout="large", **options)
    assert fontid.train(tmp_path, run=Run(1), **options).steps == 2


def test_two_ranks_with_separate_directories_resume_from_rank_0(data_root, tmp_path):
    directories, data_directory = [tmp_path / "0", tmp_path / "1"], data_root / "glyphs"
    with pytest.raises(KeyboardInterrupt):
        fontid.train(
            directories[0], data=data_directory, run=Run(100), report=create_interrupter(2), **TINY
        )
    environment = os.environ | {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": "29732",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    options = ["--data", data_directory, "--width", 0.03, "--batch-size", 4, "--steps", 5]
    processes = [
        subprocess.Popen(
            build_cli_command("train", *options, "--workers", 0, "--out", directory),
            env=environment | {"RANK": str(rank)},
        )
        for rank, directory in enumerate(directories)
    ]
    try:
        assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    training = json.loads((directories[0] / "model.json").read_text())["training"]
    assert (training["steps"], training["examples"]) == (5, 3 * 4 + 2 * 2 * 4)


def test_truncated_checkpoint_is_reported_as_corrupt(tmp_path):
    (tmp_path / CHECKPOINT_FILE).write_bytes(b"cut")
    with pytest.raises(FontidError, match="corrupt"):
        load_checkpoint(tmp_path / CHECKPOINT_FILE, torch.nn.ReLU(), [])


def test_unfinished_run_of_format_1_is_rejected(data_root, tmp_path):
    expected_message = r"unfinished run of fontid 0\.1, which cannot be resumed"
    (tmp_path / "settings.json").write_text(json.dumps({"format": 1}))
    with pytest.raises(FontidError, match=expected_message):
        fontid.train(tmp_path, data=data_root / "glyphs", **TINY)
    safetensors.torch.save_file({}, tmp_path / CHECKPOINT_FILE, {"format": "1"})
    with pytest.raises(FontidError, match=expected_message):
        load_checkpoint(tmp_path / CHECKPOINT_FILE, torch.nn.ReLU(), [])
