"""The encoder's targets, on-device augmentation, negatives and compilation."""

import copy
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest
import torch
from helpers import CABIN_BOLD, LECKERLI, STANDARD
from hypothesis import given, settings
from hypothesis import strategies as st

from fontid.preprocessing import strips
from fontid.synthesis.simulator import Simulator
from fontid.training.data import strip_augmentation
from fontid.training.data.encoder_batches import EncoderBatch
from fontid.training.data.encoder_targets import compute_targets, standardise_strips
from fontid.training.devices import to_device
from fontid.training.loop import compile_recipe, run_forward_pass, validate_recipe
from fontid.training.recipes.encoder import EncoderRecipe
from fontid.typefaces.collection import collect_faces
from fontid.typefaces.letters import LetterClasses
from fontid.utils.progress import ignore_progress

CPU = torch.device("cpu")
QUICK = settings(max_examples=15, derandomize=True, deadline=None)


def create_recipe(families=("Cabin", "Leckerli One", "Old Standard TT")):
    torch.manual_seed(0)
    faces = collect_faces([CABIN_BOLD, LECKERLI, STANDARD]).faces
    faces = [replace(face, family=family) for face, family in zip(faces, families, strict=True)]
    return EncoderRecipe(Simulator(faces), [], 0.05, 8)


def sample_batch(recipe, seed=0):
    return EncoderBatch(*to_device(recipe.batch_source(Random(seed)), CPU))


def create_batch(classes, bounds, image=None):
    """Return a batch of identical strips, one for each row of `classes` and of `bounds`."""
    count, classes = len(classes), torch.tensor(classes)
    return EncoderBatch(
        images=(torch.zeros(40, 160) if image is None else image).repeat(count, 1, 1, 1),
        face_indices=torch.zeros(count, dtype=torch.long),
        script_indices=torch.zeros(count, dtype=torch.long),
        distortions=torch.zeros(count, 3),
        is_plain=torch.ones(count, dtype=torch.bool),
        span_classes=classes,
        span_bounds=torch.tensor(bounds).float(),
        is_accented=classes == 1,
        space_centres=torch.full((count, 1), 82.0),
    )


@QUICK
@given(st.integers(0, 1000), st.integers(24, 400))
def test_device_standardisation_matches_inference(seed, width):
    image = np.random.default_rng(seed).integers(0, 256, (40, width), np.uint8)
    image[:, : width // 2] //= 20
    actual = standardise_strips(torch.as_tensor(image)[None, None])[0, 0]
    np.testing.assert_allclose(actual, strips.standardise(image), atol=1e-3)


def test_targets_label_columns_and_select_only_complete_letters():
    letters = LetterClasses("abc")
    batch = create_batch(
        [[0, 1, 2], [2, 2, letters.other]],
        [[(8, 16), (16, 28), (28, 36)], [(-10, 4), (40, 48), (48, 56)]],
    )
    targets, gap = compute_targets(batch, letters, 5), letters.gap
    assert targets.column_classes[0, :10].tolist() == [gap, gap, 0, 0, 1, 1, 1, 2, 2, gap]
    assert targets.column_classes[1, [0, 1, 12]].tolist() == [2, gap, letters.other]
    assert sorted(targets.span_indices[targets.is_valid].tolist()) == [0, 1, 2, 4]
    assert targets.spelling[0].sum(0).tolist() == [3, 1, 3]
    assert targets.spelling[0, 5].tolist() == [1, 0, 1] and targets.spelling[0, 20, 1] == 1
    assert sorted(compute_targets(batch, letters, 2).strip_indices.tolist()) == [0, 1]


@QUICK
@given(st.integers(0, 1000))
def test_spans_follow_the_warped_image(seed):
    torch.manual_seed(seed)
    image = torch.full((40, 160), 255.0)
    image[:, 60:70] = 0
    warped, curvature = strip_augmentation._warp_strips(image.repeat(8, 1, 1, 1))
    darkness = (255 - warped[:, 0]).mean(1)
    actual = darkness @ (torch.arange(160) + 0.5) / darkness.sum(1)
    expected = strip_augmentation._warp_positions(torch.full((8, 1), 65.0), curvature, 160)
    torch.testing.assert_close(actual, expected[:, 0], atol=1, rtol=0)


def test_augmentation_is_new_at_each_call_and_leaves_its_input_unchanged():
    recipe = create_recipe()
    batch = create_batch([[0]] * 100, [[(60, 70)]] * 100, sample_batch(recipe).images[0, 0])
    original = copy.deepcopy(batch)
    first, second = recipe.augment_batch(batch), recipe.augment_batch(batch)
    torch.testing.assert_close(batch, original)
    assert first.images.isfinite().all() and not torch.equal(first.images, second.images)
    is_changed = (first.images - batch.images).abs().amax((1, 2, 3)) > 0.01
    is_moved = (first.span_bounds != batch.span_bounds).any((1, 2))
    assert 25 < is_changed.sum() < 80 and is_moved.sum() == 25
    assert not first.is_plain[is_moved].any() and first.is_plain[~is_changed].all()


@pytest.mark.parametrize(("family", "is_negative"), [("Nimbus Sans", False), ("Lato", True)])
def test_other_family_of_the_same_typeface_is_not_a_negative(family, is_negative):
    recipe = create_recipe(("Helvetica", family, "Helvetica"))
    recipe.warm_start(CPU, ignore_progress)
    face_indices = torch.zeros(8, dtype=torch.long)
    batch = sample_batch(recipe)._replace(face_indices=face_indices, script_indices=face_indices)
    recipe.memory.requires_grad_()
    recipe(*batch)[0].backward()
    assert [bool(row.any()) for row in recipe.faces.grad] == [True, is_negative, True]
    letter_gradients = recipe.memory.grad[recipe.memory_rows[:, :26]]
    assert [bool(rows.any()) for rows in letter_gradients] == [True, is_negative, True]


def test_step_compiles_once_as_one_graph(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager", fullgraph=True))
    recipe = create_recipe()
    weights = copy.deepcopy(recipe.state_dict())
    compiled = compile_recipe(recipe, sample_batch(recipe))
    assert compiled is not recipe and recipe.faces.grad is None
    torch.testing.assert_close(recipe.state_dict(), weights, rtol=0, atol=0)
    for seed in (1, 2):
        with torch.compiler.set_stance("fail_on_recompile"):
            run_forward_pass(compiled, recipe.augment_batch(sample_batch(recipe, seed)))
        previous_memory = recipe.memory.clone()
        recipe.finish_step()
        assert not torch.equal(recipe.memory, previous_memory)
        validate_recipe(recipe, [sample_batch(recipe)])


def test_failed_compilation_falls_back_to_eager(monkeypatch):
    def raise_compiler_error(*_):
        raise OSError("no C compiler")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: raise_compiler_error)
    recipe = create_recipe()
    with pytest.warns(UserWarning, match="no C compiler"):
        assert compile_recipe(recipe, sample_batch(recipe)) is recipe
