"""Checking that an existing dataset matches the requested one, so that two are never mixed."""

from pathlib import Path
from typing import Any

from fontid.synthesis.plan import FORMAT_VERSION, DatasetPlan
from fontid.utils.errors import FontidError

_KEY_DESCRIPTIONS = {"inputs": "fonts or texts", "classes": "fonts", "train_only": "fonts or texts"}
# In format 1 these are absent or have other values. Its directory names identify its classes.
_KEYS_IGNORED_IN_FORMAT_1 = ("format", "fonts", "train_only", "classes")


def check_manifest(
    directory: Path,
    stored: dict[str, Any],
    expected: dict[str, Any],
    plan: DatasetPlan,
    *,
    is_intact: bool,
) -> None:
    """Raise `FontidError` if the `stored` manifest of `directory` differs from `expected`.

    A dataset in an earlier format is never extended. It is accepted only if `is_intact` (complete,
    with no file missing), and if that format rendered `plan` correctly.
    """
    keys = list(expected)
    if stored["format"] < FORMAT_VERSION:
        if not (is_intact and _is_correct_in_format_1(plan)):
            raise FontidError(
                f"{directory} contains a dataset from an earlier fontid, which rendered some texts "
                "differently; choose another directory."
            )
        keys = [key for key in expected if key not in _KEYS_IGNORED_IN_FORMAT_1]
    for key in keys:
        if stored.get(key) != expected[key]:
            description = _KEY_DESCRIPTIONS.get(key, key.replace("_", "-"))
            raise FontidError(
                f"{directory} contains a dataset that differs in its {description}; "
                "choose another directory."
            )


def _is_correct_in_format_1(plan: DatasetPlan) -> bool:
    """Return whether the corpus of `plan` is ASCII, and every face has all its characters."""
    characters = plan.corpus.get_characters()
    return "".join(characters).isascii() and all(
        list(plan.create_renderer(face_index).filter_renderable(characters)) == characters
        for face_index in range(len(plan.faces))
    )
