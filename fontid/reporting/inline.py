"""Inline terminal images: the iTerm2 or kitty protocol if available, otherwise half blocks."""

import base64
import os

import cv2
import numpy as np

from fontid.reporting.previews import encode_image
from fontid.utils.arrays import Uint8Image

_IMAGE_ROW_COUNT, _HALF_BLOCK_ROW_COUNT = 3, 9
_KITTY_CHUNK_SIZE = 4096


def has_image_protocol() -> bool:
    """Return whether the environment indicates a terminal that can display PNG images."""
    is_iterm = os.environ.get("TERM_PROGRAM") in ("iTerm.app", "WezTerm")
    # A multiplexer inherits the outer terminal's variables, but does not forward its protocols.
    is_multiplexed = bool({"TMUX", "STY", "ZELLIJ"} & os.environ.keys()) or os.environ.get(
        "TERM", ""
    ).startswith(("screen", "tmux"))
    return not is_multiplexed and (is_iterm or _is_kitty())


def _is_kitty() -> bool:
    is_ghostty = os.environ.get("TERM_PROGRAM") == "ghostty"
    return is_ghostty or os.environ.get("TERM") in ("xterm-kitty", "xterm-ghostty")


def encode_preview(pixels: Uint8Image, max_columns: int, indent: str, *, truecolor: bool) -> str:
    """Return the escape sequences that display `pixels`, (height, width, 3) RGB, after `indent`.

    The image is cropped on the right to `max_columns` cells. Half blocks use 24-bit colour if
    `truecolor`, and otherwise greyscale.
    """
    if not has_image_protocol():
        return _encode_half_blocks(pixels, max(max_columns, 1), indent, truecolor)
    cell_width = len(pixels) / _IMAGE_ROW_COUNT / 2  # A cell's aspect ratio is about 1:2.
    png = encode_image(pixels[:, : max(1, int(max_columns * cell_width))])
    data = base64.b64encode(png).decode()
    if not _is_kitty():
        return (
            f"{indent}\x1b]1337;File=inline=1;size={len(png)};height={_IMAGE_ROW_COUNT}:{data}\a\n"
        )
    sequences = []
    for start in range(0, len(data), _KITTY_CHUNK_SIZE):
        end = start + _KITTY_CHUNK_SIZE
        header = f"a=T,f=100,q=2,r={_IMAGE_ROW_COUNT}," if start == 0 else ""
        sequences.append(f"\x1b_G{header}m={int(end < len(data))};{data[start:end]}\x1b\\")
    return f"{indent}{''.join(sequences)}\n"


def _encode_half_blocks(pixels: Uint8Image, max_columns: int, indent: str, truecolor: bool) -> str:
    """Encode two pixels per cell. A wide image is cropped, not shrunk, to stay legible."""
    pixels = pixels[len(pixels) // 6 :]  # Remove the top margin that is reserved for accents.
    height = 2 * _HALF_BLOCK_ROW_COUNT
    width = max(1, round(pixels.shape[1] * height / len(pixels)))
    resized = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)[:, :max_columns]
    if truecolor:
        codes = [[f"2;{r};{g};{b}" for r, g, b in row] for row in resized.tolist()]
    else:  # Indices 232 to 255 are the greyscale ramp of the 256-colour palette.
        grey = cv2.cvtColor(resized, cv2.COLOR_RGB2GRAY)
        palette_indices = cv2.normalize(grey, np.empty_like(grey), 232, 255, cv2.NORM_MINMAX)
        codes = [[f"5;{index}" for index in row] for row in palette_indices.tolist()]
    rows = (
        "".join(
            f"\x1b[38;{upper};48;{lower}m▀"
            for upper, lower in zip(codes[y], codes[y + 1], strict=True)
        )
        for y in range(0, height, 2)
    )
    return "".join(f"{indent}{row}\x1b[0m\n" for row in rows)
