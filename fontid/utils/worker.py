"""The lifecycle of the worker processes of `parallel.map_in_processes`."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import cv2

_job_function: list[Callable[[Any], Any]] = []  # Has one element in a worker process.


def create_pool(function: Callable[[Any], Any], process_count: int) -> ProcessPoolExecutor:
    """Return a pool of `process_count` workers in which `run_job` calls `function`."""
    return ProcessPoolExecutor(process_count, initializer=_start_worker, initargs=(function,))


def run_job(job: Any) -> Any:
    """Call the function that was passed to `create_pool` with `job`, in a worker process."""
    return _job_function[0](job)


def initialise_worker() -> None:
    """Ignore SIGINT, which the parent process handles, and make OpenCV single-threaded."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if cv2.getNumThreads() > 1:  # A spawned worker; a forked one inherits the setting.
        cv2.setNumThreads(1)


def _start_worker(function: Callable[[Any], Any]) -> None:
    initialise_worker()
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.filterwarnings("ignore", module="PIL")  # They do not name the image concerned.
    _job_function.append(function)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
