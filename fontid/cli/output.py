"""Output that the subcommands share: messages, errors, JSON lines and progress."""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, Task

    from fontid.typefaces.face import Skipped
    from fontid.utils.progress import ProgressCallback

_MAX_SKIPPED_LISTED = 12
_BAR_INTERVAL_SECONDS = 0.1
_LOG_INTERVAL_SECONDS = 10


def print_message(message: str) -> None:
    """Print `message` to standard output, with control characters replaced."""
    from fontid.reporting.formatting import sanitise_text

    print(sanitise_text(message), flush=True)


def print_error(message: str) -> None:
    """Print `message` to standard error, with the program name and control characters replaced."""
    from fontid.reporting.formatting import sanitise_text

    print(sanitise_text(f"fontid: {message}"), file=sys.stderr)


def print_json(value: object) -> None:
    """Print `value` to standard output as one line of JSON."""
    import json

    print(json.dumps(value), flush=True)


@contextmanager
def suppress_broken_pipe() -> Iterator[None]:
    """On a `BrokenPipeError`, redirect standard output to the null device and continue."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return `count` with `noun`, or with `plural` (by default `noun` + "s") unless it is 1."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def print_skipped(skipped: Sequence["Skipped"], noun: str) -> None:
    """List the first entries of `skipped`, and count the remainder by reason."""
    if skipped:
        print_message(f"Skipped {format_count(len(skipped), noun)}:")
    for entry in skipped[:_MAX_SKIPPED_LISTED]:
        print_message(f"  {entry.what}: {entry.reason}")
    reason_counts = Counter(entry.reason for entry in skipped[_MAX_SKIPPED_LISTED:])
    for reason, count in reason_counts.most_common(5):
        print_message(f"  {count:,} more: {reason}")


class _ProgressDisplay:
    """Rate-limited progress on standard error: a bar if `is_bar`, and otherwise plain lines.

    Rich computes the rate and the time remaining. It is imported when the first output is due.
    """

    def __init__(self, is_bar: bool) -> None:
        self._is_bar = is_bar
        self._interval = _BAR_INTERVAL_SECONDS if is_bar else _LOG_INTERVAL_SECONDS
        self._next_output_time = -math.inf if is_bar else time.monotonic() + self._interval
        self._progress: Progress | None = None
        self._task: Task | None = None
        self._phase, self._phase_start_count, self._phase_start_time = "", 0.0, 0.0
        self._previous_count = 0.0
        self._sample_time = 0.0  # Rich's clock, so that a phase's first sample can be backdated.

    def update_progress(self, completed: float, total: float, description: str) -> None:
        """Show `completed` of `total`, if output is due.

        A new phase, with a separate rate, starts when the first word of `description` changes or
        `completed` decreases.
        """
        now, phase = time.monotonic(), description.split()[0]
        if phase != self._phase or completed < self._previous_count:
            self._phase, self._phase_start_count, self._phase_start_time = phase, completed, now
            self._task = None
        self._previous_count = completed
        if now < self._next_output_time or not total:
            return
        self._next_output_time = now + self._interval
        progress = self._progress = self._progress or self._create_progress()
        task = self._task = self._task or self._start_task(progress)
        # `Progress.update` discards the rate if the total changes, as a timed run's estimate does.
        task.total, self._sample_time = total, now
        progress.update(task.id, completed=completed)
        line = f"{completed:,.0f} of {total:,.0f} {description}"
        if task.speed and task.time_remaining is not None:
            minutes, seconds = divmod(round(task.time_remaining), 60)
            line += f", {task.speed:,.1f} per second, {minutes}:{seconds:02} remaining"
        if self._is_bar:
            progress.start()
            progress.update(task.id, description=line, refresh=True)
        else:
            print(line, file=sys.stderr, flush=True)

    def close(self) -> None:
        """Erase the bar, if it is shown."""
        if self._is_bar and self._progress:
            self._progress.stop()

    def _create_progress(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        return Progress(
            BarColumn(24),
            TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,  # No background thread, so worker processes can be forked safely.
            speed_estimate_period=math.inf,  # One step may exceed the default of 30 seconds.
            get_time=lambda: self._sample_time,
        )

    def _start_task(self, progress: "Progress") -> "Task":
        """Replace the task of `progress` by one whose first sample is the start of the phase."""
        for task_id in progress.task_ids:
            progress.remove_task(task_id)
        self._sample_time = self._phase_start_time
        # Rich records a sample only when the count increases, and ignores the first increment.
        task_id = progress.add_task("", total=None, completed=-1)
        progress.update(task_id, completed=self._phase_start_count)
        return progress.tasks[0]


@contextmanager
def show_progress(*, resumable: bool = True) -> Iterator["ProgressCallback"]:
    """Yield a progress callback that writes to standard error.

    It draws a bar on a terminal, and otherwise logs a line periodically. If `resumable`, an
    interrupt prints how to resume.
    """
    display = _ProgressDisplay(is_bar=sys.stderr.isatty() and not os.environ.get("CI"))
    try:
        yield display.update_progress
    except KeyboardInterrupt:
        if resumable:
            print_error("Interrupted; run the same command again to resume.")
        raise
    finally:
        display.close()
