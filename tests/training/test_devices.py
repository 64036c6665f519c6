"""The training loop's requirements for a GPU, tested without one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import CABIN_BOLD, LECKERLI
from torch import distributed

from fontid import FontidError
from fontid.training.data.dataloader import get_default_worker_count, load_batches
from fontid.training.devices import gather_across_processes
from fontid.training.recipes.muon import Muon


def test_every_recipe_runs_on_another_device_and_synchronises_only_to_validate(tmp_path):
    script = Path(__file__).with_name("fake_device.py")
    output = json.loads(
        subprocess.check_output([sys.executable, script, tmp_path, CABIN_BOLD, LECKERLI])
    )
    assert {"encoder", "leveller", "autoencoder", "deepfont", "swordnet"} < set(output["recipes"])
    for name, result in output["recipes"].items():
        # Steps 2 and 4 are followed by a validation, and step 2 by a checkpoint as well.
        first, _, third, fourth = result["steps"][1:5]
        assert (first["syncs"], third["syncs"], fourth["syncs"]) == ([], [], ["_to_copy"]), name
        assert [record["step"] for record in result["resumed"]] == [5, 6]
        assert result["difference"] < 1e-4
    assert output["vectors"][1]["operation_count"] and not output["vectors"][1]["syncs"]


@pytest.mark.parametrize("available_name", ["all_gather_single", "all_gather_into_tensor"])
def test_gather_uses_the_collective_that_torch_provides(monkeypatch, available_name):
    def gather_from_two_processes(output, tensor):
        output.copy_(torch.cat([tensor, tensor + 10]))

    for name in ("all_gather_single", "all_gather_into_tensor"):
        monkeypatch.delattr(distributed, name, raising=False)
    monkeypatch.setattr(distributed, available_name, gather_from_two_processes, raising=False)
    monkeypatch.setattr(distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(distributed, "get_world_size", lambda: 2)
    assert gather_across_processes(torch.tensor([1, 2])).tolist() == [1, 2, 11, 12]


def test_muon_orthogonalises_each_batched_weight_independently():
    torch.manual_seed(0)
    shapes = [(8, 4, 3, 3), (32, 8), (8, 4, 3, 3)]
    weights = [torch.zeros(shape, requires_grad=True) for shape in shapes]
    for scale, weight in zip((1, 1, 1000), weights, strict=True):
        weight.grad = torch.randn_like(weight) * scale
    Muon(weights, lr=1).step()
    for gain, weight in zip((1, 2, 1), weights, strict=True):
        u, _, v = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
        assert torch.linalg.matrix_norm(weight.detach().flatten(1) / gain + u @ v, 2) < 0.36


def test_default_worker_count_follows_cpu_affinity(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert [get_default_worker_count(torch.device(name)) for name in ("cuda", "cpu")] == [7, 0]
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert get_default_worker_count(torch.device("cpu")) == (4 if sys.platform == "linux" else 0)


def raise_read_error(_index):
    raise FontidError("It cannot be read.")


def test_worker_error_message_has_no_traceback():
    with pytest.raises(FontidError, match=r"^It cannot be read\.$"):
        next(load_batches(raise_read_error, range(3), torch.device("cpu"), 1))
