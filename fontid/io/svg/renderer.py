"""Rendering an SVG in a child process, because resvg holds the GIL and cannot be interrupted."""

import io
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from PIL import Image

from fontid.io.svg.document import GRAPHICS_TAGS, NAMESPACE
from fontid.utils.arrays import Uint8Image
from fontid.utils.errors import FontidError

TIMEOUT_SECONDS = 30  #: For all renderings of one SVG together.

_LAYER_PROPERTIES = frozenset(("opacity", "mask", "clip-path", "filter", "mix-blend-mode"))
_MIN_DRAFT_LAYER_COUNT = 500  # With this many layers, a draft predicts the rendering time.
_DRAFT_REDUCTION = 5  # The factor by which each side of a draft is shorter.
# Without fonts, the renderer omits text. The default SIGINT handler ends native code too.
_CHILD_SCRIPT = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.path.append(sys.argv[1])
from resvg_py import svg_to_bytes
sys.stdout.buffer.write(
    svg_to_bytes(sys.stdin.buffer.read().decode(), skip_system_fonts=True, dpi=96)
)
"""


@dataclass(frozen=True)
class Region:
    """A rectangle of an SVG, and its resolution."""

    origin: tuple[int, int]  #: The top left, in CSS pixels.
    size: tuple[int, int]  #: The width and height, in rendered pixels.
    scale: float  #: Rendered pixels per CSS pixel.


class Renderer:
    """Renders the current state of the tree `root`, within `TIMEOUT_SECONDS` in total."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        self._layer_count = sum(
            not _LAYER_PROPERTIES.isdisjoint(element.attrib) for element in root.iter()
        )

    @property
    def has_layers(self) -> bool:
        """Whether any element is composited, as for a clip path, a mask or a filter."""
        return self._layer_count > 0

    def check_cost(self, region: Region) -> None:
        """Raise `FontidError` early if a draft shows that rendering `region` would time out."""
        if self._layer_count < _MIN_DRAFT_LAYER_COUNT:
            return
        start_time = time.monotonic()
        self.render_region(Region(region.origin, (1, 1), region.scale / max(region.size)))
        parsing_seconds = time.monotonic() - start_time
        width, height = (side // _DRAFT_REDUCTION + 1 for side in region.size)
        draft = Region(region.origin, (width, height), region.scale / _DRAFT_REDUCTION)
        self.render_region(draft, 2 * parsing_seconds + TIMEOUT_SECONDS / _DRAFT_REDUCTION**2)

    def render_region(self, region: Region, timeout: float = TIMEOUT_SECONDS) -> Uint8Image:
        """Return `region` as RGBA, of shape (height, width, 4). `timeout` is in seconds."""
        (x, y), (width, height) = region.origin, region.size
        view_box = f"{x} {y} {width / region.scale} {height / region.scale}"
        wrapper = Element(
            "svg", xmlns=NAMESPACE, width=str(width), height=str(height), viewBox=view_box
        )
        if (background := self._root.get("background-color", "")).startswith("#"):
            SubElement(
                wrapper, "rect", x=str(x), y=str(y), width="100%", height="100%", fill=background
            )
        wrapper.append(self._root)
        if not any(element.tag in (*GRAPHICS_TAGS, "filter") for element in wrapper.iter()):
            return np.zeros((height, width, 4), np.uint8)
        spec = find_spec("resvg_py")
        assert spec and spec.origin
        try:
            png = subprocess.run(
                [sys.executable, "-I", "-S", "-c", _CHILD_SCRIPT, Path(spec.origin).parents[1]],
                input=tostring(wrapper, "unicode").encode(),
                capture_output=True,
                timeout=max(min(timeout, self._deadline - time.monotonic()), 0),
                check=True,
            ).stdout
        except subprocess.TimeoutExpired as error:
            raise FontidError(
                f"The SVG is over the limit of {TIMEOUT_SECONDS} seconds of rendering; "
                "export it as a PNG."
            ) from error
        except subprocess.CalledProcessError as error:
            raise FontidError("The SVG cannot be rendered.") from error
        return np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
