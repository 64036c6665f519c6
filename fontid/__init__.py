"""Name the font in an image.

>>> import fontid
>>> fontid.identify("photo.jpg").regions[0].matches[0].family  # doctest: +SKIP
'Oswald'

Each name is imported on first use, so that `import fontid` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from fontid.api.cataloguing import build_catalogue as build_catalogue
    from fontid.api.evaluation import evaluate as evaluate
    from fontid.api.identification import Identifier as Identifier
    from fontid.api.identification import Request as Request
    from fontid.api.identification import identify as identify
    from fontid.api.indexing import index_fonts as index_fonts
    from fontid.api.similarity import similar as similar
    from fontid.catalogue.library import Library as Library
    from fontid.matching.matches import Match as Match
    from fontid.pipeline.results import Region as Region
    from fontid.pipeline.results import Result as Result
    from fontid.synthesis.dataset import render as render
    from fontid.training.api import pretrain as pretrain
    from fontid.training.api import train as train
    from fontid.training.compression import compress as compress
    from fontid.training.options import Run as Run
    from fontid.utils.errors import FontidError as FontidError

_EXPORTS_BY_MODULE = {
    "api.cataloguing": ["build_catalogue"],
    "api.evaluation": ["evaluate"],
    "api.identification": ["Identifier", "Request", "identify"],
    "api.indexing": ["index_fonts"],
    "api.similarity": ["similar"],
    "catalogue.library": ["Library"],
    "matching.matches": ["Match"],
    "pipeline.results": ["Region", "Result"],
    "synthesis.dataset": ["render"],
    "training.api": ["pretrain", "train"],
    "training.compression": ["compress"],
    "training.options": ["Run"],
    "utils.errors": ["FontidError"],
}


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"fontid.{module}"), name)
    raise AttributeError(f"module 'fontid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _EXPORTS_BY_MODULE.values() for name in names)
