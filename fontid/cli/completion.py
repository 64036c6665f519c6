"""Shell completion of option values.

Typer keeps the candidates that start with the incomplete word. If there is none, the shell falls
back to completing paths.
"""

import os
from collections.abc import Callable


def create_completer(*choices: str) -> Callable[[], list[str]]:
    """Return a completer that suggests `choices`, for an option that also accepts other values."""
    return lambda: list(choices)


def complete_model(incomplete: str) -> list[str]:
    """Suggest the bundled models that identify fonts, and directories."""
    from fontid.inference.architectures import RECTIFIER

    return [name for name in complete_pretrained_model(incomplete) if name != RECTIFIER.name]


def complete_pretrained_model(incomplete: str) -> list[str]:
    """Suggest all bundled models, and directories."""
    from fontid.utils.files import get_bundled_directory

    names = sorted(
        path.parent.name for path in get_bundled_directory("models").glob("*/model.json")
    )
    if not any(name.startswith(incomplete) for name in names):
        return []  # The shell's own path completion handles quoting, `~` and subdirectories.
    try:
        entries = sorted(os.listdir())
    except OSError:
        return names
    return names + [f"{name}/" for name in entries if name[0] != "." and os.path.isdir(name)]
