"""A fake accelerator, backed by the CPU, that records operations which would synchronise a GPU.

It runs as a script, because torch cannot unregister a backend. It trains every recipe on the
device, and prints each step's record as JSON.
"""

import json
import runpy
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

from fontid.inference.model import Model
from fontid.training.finishing import write_class_vectors
from fontid.training.loop import fit_recipe
from fontid.training.options import Run


class FakeBackend(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend("fake", FakeBackend())
DEVICE = torch.device("fake:0")
#: On CUDA these copy a result, a result's size or an error code to the host.
SYNCHRONISING_OPERATIONS = {
    *("_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_dim", "unique_consecutive", "repeat_interleave"),
    *("_linalg_eigh", "_linalg_svd", "_linalg_check_errors"),
}


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, backing):
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            backing.shape,
            backing.stride(),
            backing.storage_offset(),
            dtype=backing.dtype,
            device=DEVICE,
        )
        self.backing = backing
        return self

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return RECORDER.__torch_dispatch__(func, types, args, kwargs)

    def tolist(self):
        return self.cpu().tolist()


class OperationRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.syncs, self.operation_count = [], 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.overloadpacket.__name__
        leaves, tree_spec = pytree.tree_flatten((args, kwargs))
        wrappers = {id(leaf.backing): leaf for leaf in leaves if isinstance(leaf, DeviceTensor)}
        target = kwargs.get("device")
        is_result_on_device = target.type == DEVICE.type if target else bool(wrappers)
        if not wrappers and not is_result_on_device:
            return func(*args, **kwargs)
        has_host_input = any(
            torch.is_tensor(leaf) and not isinstance(leaf, DeviceTensor) and leaf.dim()
            for leaf in leaves
        )
        self.operation_count += not func.is_view
        if name in ("_to_copy", "copy_"):
            is_non_blocking = kwargs.get("non_blocking") or args[2:] == (True,)
            is_to_device = (
                isinstance(args[0], DeviceTensor) if name == "copy_" else is_result_on_device
            )
            if not is_to_device or (has_host_input and not is_non_blocking):
                self.syncs.append(name)
        elif has_host_input:
            raise RuntimeError(f"{func} was given tensors on two devices")
        elif name in SYNCHRONISING_OPERATIONS or (
            name in ("index", "index_put", "index_put_")
            and any(index is not None and index.dtype == torch.bool for index in args[1])
        ):
            self.syncs.append(name)
        args, kwargs = pytree.tree_unflatten(
            [leaf.backing if isinstance(leaf, DeviceTensor) else leaf for leaf in leaves], tree_spec
        )
        result = func(*args, **kwargs | ({"device": torch.device("cpu")} if target else {}))
        if not is_result_on_device or (name == "copy_" and id(result) not in wrappers):
            return result

        def wrap_tensor(backing):
            is_in_place = id(backing) in wrappers and not func.is_view
            return wrappers[id(backing)] if is_in_place else DeviceTensor(backing)

        return pytree.tree_map_only(torch.Tensor, wrap_tensor, result)

    def pop_record(self):
        record = {"syncs": self.syncs, "operation_count": self.operation_count}
        self.syncs, self.operation_count = [], 0
        return record


RECORDER = OperationRecorder()


def record_operations(function, *arguments, interrupt_step=None):
    """Call `function`, and return the device's record before each of its progress callbacks."""
    records = []

    def on_progress(step, *_):
        records.append({"step": step, **RECORDER.pop_record()})
        if step == interrupt_step:
            signal.raise_signal(signal.SIGINT)

    RECORDER.pop_record()
    with suppress(KeyboardInterrupt):
        function(*arguments, on_progress)
    return records


def main(root, *font_paths):
    gpu_check = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "gpu_check.py")
    results, run = {}, Run(100, device=str(DEVICE), workers=0, reuse=2)
    for name, recipe in gpu_check["generate_recipes"](font_paths, 0.06, 4):
        (directory := Path(root, name)).mkdir()
        if name == "encoder":
            record_operations(recipe.warm_start, DEVICE)
            recipe._step_count = -3  # The third step then updates the whitening.
        recipe.validation_interval = 2
        recipe.generate_validation_batches = [recipe.batch_source(Random(0))].copy
        results[name] = {
            "steps": record_operations(fit_recipe, recipe, run, directory, interrupt_step=4),
            "resumed": record_operations(fit_recipe, recipe, replace(run, steps=6), directory),
            "difference": gpu_check["measure_output_difference"](recipe, DEVICE),
        }
    model = Model(directory, recipe.description | {"id": ""})
    vectors = record_operations(
        write_class_vectors, model, recipe.network, recipe.batch_source, run
    )
    print(json.dumps({"recipes": results, "vectors": vectors}))


if __name__ == "__main__":
    with RECORDER:
        main(*sys.argv[1:])
