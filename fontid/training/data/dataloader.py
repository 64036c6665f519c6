"""Prefetching batches in worker processes."""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable
from functools import partial

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fontid.training.data.batches import Batch
from fontid.training.devices import to_device
from fontid.utils import worker
from fontid.utils.errors import FontidError
from fontid.utils.parallel import disable_opencv_threads, get_core_count

DeviceBatches = Generator[list[Tensor], None, None]

_MAX_WORKERS = 24  # Each keeps fonts open, and batches in shared memory.
# Only a forked worker starts immediately, and from a script without `if __name__ == "__main__"`.
_CAN_FORK = sys.platform == "linux"


def get_default_worker_count(device: torch.device) -> int:
    """Return the number of worker processes for training on `device`.

    For a GPU it is this process's share of the CPUs in its affinity mask, minus one for itself.
    `get_core_count` does not apply there, as it follows the OMP_NUM_THREADS=1 that torchrun sets.
    """
    if device.type == "cpu":  # Rendering is a fifth of the work.
        return (get_core_count() + 2) // 4 if _CAN_FORK else 0
    cpu_count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return max(1, min(_MAX_WORKERS, cpu_count // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1))


class _BatchDataset(Dataset[Batch | FontidError]):
    def __init__(self, create_batch: Callable[[int], Batch]) -> None:
        self.create_batch = create_batch

    def __getitem__(self, index: int) -> Batch | FontidError:
        try:
            return self.create_batch(index)
        except FontidError as error:  # If it were raised, torch would put a traceback in its text.
            return error


def _initialise_worker(may_exit: ctypes.c_bool, _worker_id: int) -> None:
    """Ignore SIGTERM until `may_exit` is set, so that the parent can write a checkpoint first."""
    worker.initialise_worker()
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0) if may_exit.value else None)


def load_batches(
    create_batch: Callable[[int], Batch],
    indices: Iterable[int],
    device: torch.device,
    worker_count: int | None,
) -> DeviceBatches:
    """Yield `create_batch(index)` on `device` for each of `indices`, in order.

    `worker_count` of None selects the default. Closing the generator stops the workers.
    """
    may_exit = multiprocessing.RawValue(ctypes.c_bool)
    worker_count = get_default_worker_count(device) if worker_count is None else worker_count
    loader = DataLoader(
        _BatchDataset(create_batch),
        batch_size=None,
        sampler=indices,
        num_workers=worker_count,
        multiprocessing_context="fork" if worker_count and _CAN_FORK else None,
        worker_init_fn=partial(_initialise_worker, may_exit),
        pin_memory=device.type == "cuda",
    )
    with disable_opencv_threads():
        try:
            batches = iter(loader)  # The name keeps the workers alive until `may_exit` is set.
            for batch in batches:
                if isinstance(batch, FontidError):
                    raise batch
                yield to_device(batch, device)
        finally:
            may_exit.value = True
