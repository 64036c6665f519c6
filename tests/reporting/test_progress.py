"""The progress bar, and the periodic lines that replace it when standard error is not a TTY."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fontid.cli import output


@pytest.fixture
def replay_updates(monkeypatch, capsys):
    """A function that replays (seconds, completed, total, description) and returns the lines."""
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(output, "time", SimpleNamespace(monotonic=lambda: clock.seconds))

    def replay(*updates):
        clock.seconds = 0
        with output.show_progress() as on_progress:
            for seconds, *arguments in updates:
                clock.seconds = seconds
                on_progress(*arguments)
        return capsys.readouterr().err.splitlines()

    return replay


@given(st.integers(0, 1000), st.integers(1, 50), st.integers(10, 300))
def test_first_line_has_rate_of_resumed_run(replay_updates, start_count, rate, seconds):
    completed = start_count + rate * seconds
    total = completed + rate * 75
    lines = replay_updates((0, start_count, total, "images"), (seconds, completed, total, "images"))
    assert lines == [f"{completed:,} of {total:,} images, {rate:.1f} per second, 1:15 remaining"]


def test_lines_are_rate_limited(replay_updates):
    lines = replay_updates(*((second, second, 100, "files") for second in range(26)))
    assert [line.split()[0] for line in lines] == ["10", "20"]


def test_rate_is_kept_when_total_changes(replay_updates):
    lines = replay_updates((0, 0, 0, "steps"), (10, 20, 100, "steps"), (20, 40, 110, "steps (x)"))
    assert lines[-1] == "40 of 110 steps (x), 2.0 per second, 0:35 remaining"


@pytest.mark.parametrize("description", ["faces", "files"])
def test_rate_is_reset_for_new_phase(replay_updates, description):
    lines = replay_updates(
        (0, 0, 500, "files"),
        (10, 500, 500, "files"),
        (20, 1, 31, description),
        (30, 11, 31, description),
    )
    assert lines[1:] == [
        f"1 of 31 {description}",
        f"11 of 31 {description}, 1.0 per second, 0:20 remaining",
    ]


def test_bar_shows_rate_and_starts_no_thread(replay_updates, monkeypatch):
    def fail_on_start(thread):
        pytest.fail(f"{thread} was started")

    for name in ("CI", "TTY_COMPATIBLE", "TTY_INTERACTIVE", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(threading.Thread, "start", fail_on_start)
    text = "\n".join(replay_updates((0, 0, 10, "[b]images"), (1, 2, 10, "[b]images")))
    assert "━" in text and "2 of 10 [b]images, 2.0 per second, 0:04 remaining" in text


def test_rich_is_not_imported_before_output_is_due():
    script = (
        "import sys\n"
        "from fontid.cli.output import show_progress\n"
        "with show_progress() as on_progress: on_progress(1, 2, 'files')\n"
        "print('rich' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("False\n", "")
