"""Replaying examples from a buffer on the device, for a GPU that is faster than its workers."""

from contextlib import closing
from itertools import pairwise

import torch
from torch import Tensor

from fontid.training.data.dataloader import DeviceBatches

_BUFFER_BYTES = 2**30  # On devices other than CUDA.
_CUDA_MEMORY_FRACTION = 0.25


class _ReplayBuffer:
    """A ring buffer of the latest examples, for batches of the shapes and device of `batch`."""

    def __init__(self, batch: list[Tensor]) -> None:
        self._batch_size, self._device = len(batch[0]), batch[0].device
        batch_count = _get_buffer_bytes(self._device) // sum(tensor.nbytes for tensor in batch)
        self._capacity = max(1, batch_count) * self._batch_size
        self._columns = [tensor.new_empty((self._capacity, *tensor.shape[1:])) for tensor in batch]
        self._added_count = 0

    def add_batch(self, batch: list[Tensor]) -> int:
        """Overwrite the oldest examples with `batch`, and return the index of its first."""
        start = self._added_count % self._capacity
        for column, tensor in zip(self._columns, batch, strict=True):
            column[start : start + self._batch_size].copy_(tensor)
        self._added_count += self._batch_size
        return start

    def sample_batch(self, start: int, end: int) -> list[Tensor]:
        """Return a batch of the examples at the indices `start` to `end`, and random others."""
        stored_count = min(self._added_count, self._capacity)
        indices = torch.randint(stored_count, (self._batch_size,), device=self._device)
        indices[: end - start] = torch.arange(start, end, device=self._device)
        return [column[indices] for column in self._columns]


def _get_buffer_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return _BUFFER_BYTES
    return int(torch.cuda.get_device_properties(device).total_memory * _CUDA_MEMORY_FRACTION)


def replay_examples(batches: DeviceBatches, reuse_count: int) -> DeviceBatches:
    """Yield `reuse_count` batches for each of `batches`, which must all have the same shapes.

    Each has an equal share of the new examples, and is filled with random recent ones.
    """
    with closing(batches):
        if reuse_count == 1:
            yield from batches
            return
        buffer: _ReplayBuffer | None = None
        for batch in batches:
            buffer = buffer or _ReplayBuffer(batch)
            offset = buffer.add_batch(batch)
            bounds = (len(batch[0]) * part // reuse_count for part in range(reuse_count + 1))
            for start, end in pairwise(bounds):
                yield buffer.sample_batch(offset + start, offset + end)
