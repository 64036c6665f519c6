"""The device of a run, its precision, and communication between torchrun's processes."""

import os
import platform
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from numpy.typing import ArrayLike
from torch import Tensor, distributed

from fontid.utils.errors import FontidError


def resolve_device(name: str) -> torch.device:
    """Return the device `name`, or raise FontidError. "auto" selects CUDA if it is available."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FontidError(f"The device {name} is not available; try --device cpu.") from error
    return probe.device


def get_hardware_name(device: torch.device) -> str:
    """Return the GPU model of `device`, or else the machine and device types."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {device.type.upper()}"


def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively, else float32, which beats emulation."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


def to_device(batch: Iterable[ArrayLike | Tensor], device: torch.device) -> list[Tensor]:
    """Copy the arrays of `batch` to `device` without blocking, which requires pinned memory."""
    tensors = [torch.as_tensor(array) for array in batch]
    if device.type == "cuda":
        tensors = [tensor.pin_memory() for tensor in tensors]
    return [tensor.to(device, non_blocking=True) for tensor in tensors]


@contextmanager
def join_process_group(device: torch.device) -> Iterator[int]:
    """Join torchrun's process group, if any, with the backend for `device`; yield the rank."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield 0
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield distributed.get_rank()
    finally:
        distributed.destroy_process_group()


def reduce_across_processes(values: Sequence[float], *, mean: bool = False) -> list[float]:
    """Return the maximum of each of `values` over all processes, or the `mean`, via the CPU."""
    if not distributed.is_initialized():
        return list(values)
    reduced = torch.tensor(values, dtype=torch.float64)
    distributed.all_reduce(reduced, distributed.ReduceOp.SUM if mean else distributed.ReduceOp.MAX)
    return (reduced / distributed.get_world_size() if mean else reduced).tolist()


def broadcast_bytes(data: bytes) -> bytes:
    """Return rank 0's `data` in every process, via the CPU. Other ranks must pass b""."""
    if not distributed.is_initialized():
        return data
    (size,) = reduce_across_processes([len(data)])
    buffer = bytearray(data or int(size))
    if buffer:
        distributed.broadcast(torch.frombuffer(buffer, dtype=torch.uint8), 0)
    return bytes(buffer)


def gather_across_processes(tensor: Tensor) -> Tensor:
    """Concatenate every process's `tensor` along axis 0. All must have the same shape."""
    if not distributed.is_initialized():
        return tensor
    gathered = tensor.new_empty((distributed.get_world_size() * len(tensor), *tensor.shape[1:]))
    # torch 2.11 has only the second name, which later releases deprecate.
    gather = getattr(distributed, "all_gather_single", None) or distributed.all_gather_into_tensor
    gather(gathered, tensor.contiguous())
    return gathered
