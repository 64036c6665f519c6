"""Choosing an inline image protocol from the environment."""

import io

import numpy as np
import pytest
from rich.console import Console

from fontid.reporting import terminal

KITTY, ITERM, GREY_BLOCKS = "\x1b_G", "\x1b]1337", "\x1b[38;5;"


@pytest.mark.parametrize(
    ("environment", "expected_prefix"),
    [
        ({"TERM": "xterm-ghostty"}, KITTY),
        ({"TERM": "xterm-256color", "TERM_PROGRAM": "ghostty"}, KITTY),
        ({"TERM": "xterm-256color", "TERM_PROGRAM": "iTerm.app"}, ITERM),
        ({"TERM": "screen-256color", "TERM_PROGRAM": "iTerm.app"}, GREY_BLOCKS),
        ({"TERM": "xterm-kitty", "STY": "1.pts-0", "COLORTERM": "truecolor"}, GREY_BLOCKS),
        ({"TERM": "screen", "STY": "1.pts-0", "TERM_PROGRAM": "iTerm.app"}, None),
        ({"TERM": "xterm-ghostty", "NO_COLOR": "1"}, None),
    ],
)
def test_image_protocol_matches_the_terminal(monkeypatch, environment, expected_prefix):
    monkeypatch.setattr("os.environ", environment)
    file = io.StringIO()
    file.isatty = lambda: True
    output = terminal.Terminal(Console(file=file, _environ=environment))
    assert terminal.can_show_images(output) == bool(expected_prefix)
    if expected_prefix:
        terminal._print_image(output, np.zeros((24, 24, 3), np.uint8))
        assert file.getvalue().lstrip().startswith(expected_prefix)
