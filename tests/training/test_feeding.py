"""Sharding faces across workers, and replaying examples."""

import os
from contextlib import closing
from itertools import islice
from random import Random

import numpy as np
import pytest
import torch
from helpers import CABIN_BOLD, LECKERLI, STANDARD, YANONE
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid import Run
from fontid.synthesis.samples import SampleStyle
from fontid.synthesis.simulator import Simulator
from fontid.training.data import replay
from fontid.training.data.batches import ALL_FACES, Shard, compute_shard_count
from fontid.training.data.classifier_batches import ClassifierBatchSource
from fontid.training.data.datasets import RenderedImageDataset
from fontid.training.data.encoder_batches import EncoderBatchSource
from fontid.training.data.line_candidates import LineCandidateGenerator
from fontid.training.data.rectifier_batches import RectifierBatchSource
from fontid.training.loop import load_training_batches
from fontid.training.recipes.base import Recipe
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.letters import LetterClasses, get_canonical_letters

FONTS = [CABIN_BOLD, LECKERLI, STANDARD, YANONE]


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 20_000), st.integers(0, 32))
def test_shard_count_divides_the_workers_and_leaves_enough_faces(face_count, worker_count):
    count = compute_shard_count(face_count, worker_count)
    assert worker_count % count == 0 and (count == 1 or face_count // count >= 64)
    assert count == worker_count or not 0 < 64 * worker_count <= face_count


def test_sources_open_only_the_faces_of_their_shard():
    fonts, letters = collect_faces(FONTS), LetterClasses(get_canonical_letters("latin"))
    simulators = Simulator(fonts.faces), Simulator(fonts.faces)
    dataset = RenderedImageDataset(fonts, SampleStyle("none"), "latin")
    for source in (
        EncoderBatchSource(simulators[0], letters, 48),
        RectifierBatchSource(LineCandidateGenerator(simulators[1], []), 48),
        ClassifierBatchSource(dataset, False, 48),
    ):
        assert {len(array) for array in source(Random(0), Shard(1, 2))} == {48}
    assert set(simulators[0]._renderers) == set(dataset._renderers) == {1, 3}
    candidates = LineCandidateGenerator(Simulator(fonts.faces), []).select_shard(Shard(1, 2))
    assert set(candidates._latin_faces) == {1, 3}


def create_probe_batch(rng, shard=ALL_FACES):
    return (np.array([[os.getpid(), shard.index, rng.getrandbits(30)]] * 2),)


def load_probe_rows(run, first_step, step_count):
    recipe = Recipe()
    recipe.batch_source, recipe.rendered_face_count = create_probe_batch, 1000
    batches = load_training_batches(recipe, run, torch.device("cpu"), 0, first_step)
    with closing(batches):
        return [rows[0].tolist() for (rows,) in islice(batches, step_count)]


@pytest.mark.parametrize("reuse_count", [1, 2])
def test_each_worker_keeps_one_shard(reuse_count):
    rows = load_probe_rows(Run(workers=2, reuse=reuse_count), 3, 12)
    assignments = {(process_id, shard_index) for process_id, shard_index, _ in rows}
    assert sorted(shard_index for _, shard_index in assignments) == [0, 1]


def test_resumed_run_with_the_same_workers_gets_the_same_batches():
    expected, resumed = (load_probe_rows(Run(workers=2), step, 8 - step) for step in (0, 3))
    assert [row[1:] for row in resumed] == [row[1:] for row in expected[3:]]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(4, 9), st.integers(1, 6))
def test_replay_yields_every_example_and_mixes_only_recent_ones(batch_size, reuse_count):
    torch.manual_seed(0)
    ids = torch.arange(30 * batch_size).view(30, batch_size)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(replay, "_BUFFER_BYTES", 5 * 2 * ids[0].nbytes)  # Five batches.
        batches = list(replay.replay_examples(([row, -row] for row in ids), reuse_count))
    inputs, labels = map(torch.stack, zip(*batches, strict=True))
    assert inputs.shape == (30 * reuse_count, batch_size) and torch.equal(inputs, -labels)
    assert torch.equal(inputs.unique(), ids.flatten())
    ages = torch.arange(len(inputs))[:, None] // reuse_count - inputs // batch_size
    assert ages.unique().tolist() == (list(range(5)) if reuse_count > 1 else [0])


def test_deepfont_takes_several_patches_from_each_rendered_line():
    dataset = RenderedImageDataset(collect_faces(FONTS), SampleStyle("none"), "latin")
    patches, class_indices = ClassifierBatchSource(dataset, False, 32)(Random(0))
    assert (class_indices.reshape(8, 4) == class_indices[::4, None]).all()
    assert len({patch.tobytes() for patch in patches}) > 24
