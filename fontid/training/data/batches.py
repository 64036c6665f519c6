"""The interface between a recipe and its data."""

from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

#: Arrays whose first axis is the example, so that examples can be replayed individually.
Batch = tuple[Any, ...]

_MIN_FACES_PER_SHARD = 64  # A batch from fewer faces would bias batch normalisation.


@dataclass(frozen=True)
class Shard:
    """The faces whose index is `index` modulo `count`, which one worker keeps open."""

    index: int
    count: int

    def __contains__(self, face_index: int) -> bool:
        return face_index % self.count == self.index


ALL_FACES = Shard(0, 1)


class BatchSource(Protocol):
    """Creates batches. It is pickled for worker processes."""

    def __call__(self, rng: Random, shard: Shard = ALL_FACES) -> Batch:
        """Create one batch from `rng`, rendering only the faces of `shard` if it is possible."""


def compute_shard_count(face_count: int, worker_count: int) -> int:
    """Return the largest divisor of `worker_count` that leaves enough of `face_count` per shard.

    Workers take batches in rotation, so with a divisor each always gets the same shard.
    """
    max_count = min(worker_count, face_count // _MIN_FACES_PER_SHARD)
    return max((count for count in range(1, max_count + 1) if worker_count % count == 0), default=1)


def generate_validation_batches(source: BatchSource, batch_count: int) -> Iterable[Batch]:
    """Yield the same `batch_count` batches of `source` on every call, from non-training seeds."""
    return (source(Random(f"validation {index}")) for index in range(batch_count))
