"""Order-preserving parallel maps with bounded memory use."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fontid.utils.errors import FontidError

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_MAX_THREADS = 8  # More threads only contend for the GIL.
_MAX_WINDOWS_PROCESSES = 61  # The limit of ProcessPoolExecutor on Windows.


def get_core_count() -> int:
    """Return OMP_NUM_THREADS if it is set, or else the number of cores this process may use."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def disable_opencv_threads() -> Iterator[None]:
    """Make OpenCV single-threaded within the block, so that forking is safe.

    A forked child that stops OpenCV's thread pool deadlocks on threads that it did not inherit.
    """
    import cv2

    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(thread_count)


def _map_with_prefetch[Job, Result](
    pool: "Executor", function: Callable[[Job], Result], jobs: Iterable[Job], prefetch_count: int
) -> Iterator[Result]:
    """Like `pool.map`, but submit only `prefetch_count` jobs ahead of the consumer."""
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(function, job))
            if len(pending) > prefetch_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """Yield `function(job)` for `jobs` in order, using one thread per core.

    BLAS is limited to one thread meanwhile, to avoid oversubscription.
    """
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    thread_count = min(get_core_count(), _MAX_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(thread_count) as pool:
        yield from _map_with_prefetch(pool, function, jobs, 2 * thread_count)


def map_in_processes[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], process_count: int
) -> Iterator[Result]:
    """Yield `function(job)` for `jobs` in order, using `process_count` worker processes.

    Each worker receives `function` once, so its caches persist between jobs. If `process_count`
    is at most 1, the jobs run in the calling process.
    """
    from concurrent.futures import BrokenExecutor

    from fontid.utils import worker

    if sys.platform == "win32":
        process_count = min(process_count, _MAX_WINDOWS_PROCESSES)
    with disable_opencv_threads():
        if process_count <= 1:
            yield from map(function, jobs)
            return
        try:
            with worker.create_pool(function, process_count) as pool:
                yield from _map_with_prefetch(pool, worker.run_job, jobs, 8 * process_count)
        except BrokenExecutor as error:
            raise FontidError("A worker was killed; run the same command again.") from error
