"""Everything that imports torch: training, compression and export.

`api` and `compression` are the entry points. They look an architecture up in `registry`, which
ties together `networks/`, `recipes/` and the batch sources of `data/`.
"""

from importlib.util import find_spec

from fontid.utils.errors import FontidError

if missing := [name for name in ("torch", "onnxscript", "matplotlib") if not find_spec(name)]:
    raise FontidError(
        f"Training needs {missing[0]}, which comes with the extra fontid[train]: "
        'in a clone of fontid, run uv tool install ".[train]".'
    )
