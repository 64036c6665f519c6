"""The HTML report: one self-contained file with no script, rendered from `templates/`."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fontid.io.image import LoadedImage
from fontid.pipeline.results import Region, Result
from fontid.reporting import formatting
from fontid.reporting.previews import (
    BASELINE,
    HEIGHT,
    MARGIN,
    SIZE,
    Comparison,
    encode_image,
    fit_image,
)
from fontid.reporting.typesetting import format_svg_paths
from fontid.utils.arrays import Uint8Image

_MAX_FIGURE_WIDTH, _MAX_FIGURE_HEIGHT = 1000, 4000
_MIN_VIEW_WIDTH = 11 * SIZE


class _Marker(NamedTuple):
    """The outlines of a region's lines, and the centre of its number, in the figure's pixels."""

    region: Region
    polygons: list[str]  #: Values of the SVG `points` attribute.
    x: float
    y: float


class _Figure(NamedTuple):
    """The input image, with a marker for each region."""

    data_uri: str
    width: int
    height: int
    font_size: float
    markers: list[_Marker]


class HtmlReport:
    """Accumulates results, and renders them as one HTML page."""

    def __init__(self) -> None:
        self._environment = _create_environment()
        self._articles: list[str] = []

    def add_result(
        self, result: Result, image: LoadedImage | None, comparisons: Sequence[Comparison]
    ) -> None:
        """Append `result`, with its `image` if that loaded, and one of `comparisons` per region."""
        # Rendered immediately, so that the decoded images of a large batch are not retained.
        article = self._environment.get_template("article.html").render(
            id_prefix=f"image-{len(self._articles) + 1}-font",
            result=result,
            figure=_build_figure(image, result.regions) if image else None,
            comparisons=comparisons,
        )
        self._articles.append(article)

    def finish(self) -> bytes:
        """Return the page, encoded in UTF-8."""
        return self._environment.get_template("page.html").render(articles=self._articles).encode()


def _create_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        finalize=_sanitise_expression,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        BASELINE=BASELINE,
        HEIGHT=HEIGHT,
        MARGIN=MARGIN,
        SIZE=SIZE,
        formatting=formatting,
        basename=lambda path: Path(path).name,
        compute_view_width=_compute_view_width,
        encode_data_uri=_encode_data_uri,
        format_svg_paths=format_svg_paths,
    )
    return environment


def _sanitise_expression(value: object) -> object:
    """Sanitise `value` before it is escaped, unless it is the output of a template or a macro."""
    return value if hasattr(value, "__html__") else formatting.sanitise_text(value)


def _encode_data_uri(pixels: Uint8Image) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode_image(pixels, '.jpeg')).decode()}"


def _compute_view_width(comparison: Comparison) -> float:
    """Return a `viewBox` width that fits the crop and every specimen, so all have one scale."""
    widths = (specimen.width * SIZE + 2 * MARGIN for specimen in comparison.specimens if specimen)
    return float(max([comparison.crop.shape[1], *widths, _MIN_VIEW_WIDTH]))


def _build_figure(image: LoadedImage, regions: Sequence[Region]) -> _Figure:
    height, width = image.pixels.shape[:2]
    font_size, markers = width / 36, []
    max_position = width - font_size, max(font_size, height - font_size)
    for region in regions:
        outlines = [(np.array(line.corners) - image.origin) / image.scale for line in region.lines]
        polygons = [" ".join(f"{x:.0f},{y:.0f}" for x, y in corners) for corners in outlines]
        x, y = np.clip(outlines[0][0] - (0.7 * font_size, 0), font_size, max_position)
        markers.append(_Marker(region, polygons, x, y))
    pixels = fit_image(image.pixels, _MAX_FIGURE_WIDTH, _MAX_FIGURE_HEIGHT)
    return _Figure(_encode_data_uri(pixels), width, height, font_size, markers)
