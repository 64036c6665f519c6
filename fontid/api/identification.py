"""`identify`: a loaded pipeline, and running it on one image or on many."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from fontid.catalogue.library import Library
from fontid.inference.model import DEFAULT_MODEL, Model
from fontid.io.image import LoadedImage
from fontid.io.loader import ImageSource
from fontid.pipeline.matchers import Matchers
from fontid.pipeline.pipeline import Pipeline
from fontid.pipeline.request import Request
from fontid.pipeline.results import Box, Result
from fontid.utils.files import PathLike
from fontid.utils.parallel import get_core_count, map_in_processes, map_in_threads
from fontid.utils.progress import ProgressCallback, ignore_progress

__all__ = ["Identifier", "Request", "identify"]

_MAX_PROCESSES = 8  # Each loads its own copy of the model.
_MIN_IMAGES_PER_PROCESS = 24


class Identifier:
    """A model and an index, loaded once for any number of images.

    `model` is a bundled model's name or a model directory, and `library` holds the user's fonts.
    `only_mine` and `only_free` filter the matches. With `batch`, each image gets one core, and
    `identify_all` runs several at a time. `report` is called with the progress of encoding the
    user's fonts, if the model is new to them.
    """

    def __init__(
        self,
        model: PathLike = DEFAULT_MODEL,
        *,
        only_mine: bool = False,
        only_free: bool = False,
        library: Library | None = None,
        batch: bool = False,
        report: ProgressCallback = ignore_progress,
    ) -> None:
        self.model, self._is_batch = Model.open(model), batch
        library = library or Library()
        self._create_copy = partial(
            Identifier, model, only_mine=only_mine, only_free=only_free, library=library, batch=True
        )
        self.pipeline = Pipeline(
            self.model,
            library,
            only_mine=only_mine,
            only_free=only_free,
            threads=1 if batch else None,
            on_progress=report,
        )

    @property
    def matchers(self) -> Matchers:
        return self.pipeline.matchers

    def identify(self, source: ImageSource, request: Request = Request()) -> Result:
        """Return the result for `source`. An unreadable image gives the status `error`."""
        return self.pipeline.identify_source(source, request)[0]

    def identify_all(
        self, sources: Iterable[ImageSource], request: Request = Request()
    ) -> Iterator[tuple[Result, LoadedImage | None]]:
        """Yield the result for each of `sources` in order, with its loaded image."""
        identify_source = partial(self.pipeline.identify_source, request=request)
        yield from (map_in_threads if self._is_batch else map)(identify_source, sources)

    def identify_in_processes(
        self, sources: Sequence[ImageSource], request: Request = Request()
    ) -> Iterator[Result]:
        """Yield the result for each of `sources` in order. This is fastest for many images."""
        count = min(get_core_count(), _MAX_PROCESSES, len(sources) // _MIN_IMAGES_PER_PROCESS)
        if count > 1 and all(map(_is_transferable, sources)):
            return map_in_processes(_Worker(self._create_copy, request), sources, count)
        return (result for result, _ in self.identify_all(sources, request))


def _is_transferable(source: ImageSource) -> bool:
    """An open file, or a pipe such as /dev/stdin, does not mean the same in another process."""
    if isinstance(source, str | os.PathLike):
        return not os.fspath(source).startswith(("/dev/", "/proc/"))
    return not hasattr(source, "read")


@dataclass(frozen=True)
class _Worker:
    """The job of a worker process, which loads its identifier on the first call."""

    create_identifier: Callable[[], Identifier]
    request: Request

    @cached_property
    def _identifier(self) -> Identifier:
        from threadpoolctl import threadpool_limits

        threadpool_limits(1, "blas")
        return self.create_identifier()

    def __call__(self, source: ImageSource) -> Result:
        return self._identifier.identify(source, self.request)


@lru_cache(2)
def _get_cached_identifier(
    model: str, only_mine: bool, only_free: bool, _cache_key: object
) -> Identifier:
    return Identifier(model, only_mine=only_mine, only_free=only_free)


def identify(
    image: ImageSource,
    *,
    model: PathLike = DEFAULT_MODEL,
    only_mine: bool = False,
    only_free: bool = False,
    top: int = 5,
    crop: bool = False,
    box: Box | None = None,
    find: str | None = None,
    text: str | None = None,
    page: int = 1,
) -> Result:
    """Name the fonts in `image`: a path, a binary file, bytes, a Pillow image or an array.

    `model`, `only_mine` and `only_free` are as for `Identifier`, and the rest as for `Request`.
    The model stays loaded between calls.
    """
    opened_model, library = Model.open(model), Library()
    cache_key = opened_model.id, library.path, library.exists and library.get_state()
    directory = str(opened_model.directory.resolve())
    identifier = _get_cached_identifier(directory, only_mine, only_free, cache_key)
    return identifier.identify(image, Request(top, crop, box, find, text, page))
