"""Sampling faces along the axes of a variable font, between its named instances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from fontid.typefaces.face import WIDTH_NAMES, Face, format_axes
from fontid.typefaces.font import Font

# The weights sampled at other widths and optical sizes; the encoder generalises between them.
_COARSE_WEIGHTS = (300, 400, 700, 900)
_OPTICAL_SIZES = (6, 144, 14, 36)  # In points, extremes first.
# An axis whose maximum is lower uses a legacy scale, whose values map to no style names.
_MIN_AXIS_MAXIMA = {"wght": 250, "wdth": 50}
# Faces within all of these tolerances are duplicates.
_SLANT_TOLERANCE = 6  # In degrees.
_WEIGHT_TOLERANCE = 60
_WIDTH_TOLERANCE = 7  # In percent.
_OPTICAL_SIZE_TOLERANCE = 1.6  # As a ratio.


def sample_variable_axes(faces: Sequence[Face]) -> list[Face]:
    """Return the `faces` of one file, plus samples at other weights, widths, slants and sizes."""
    samples = list(faces)
    for font_index in dict.fromkeys(face.number for face in faces):
        font_faces = [face for face in faces if face.number == font_index]
        for candidate in _generate_grid(min(font_faces, key=lambda face: face.regularity_key)):
            if not any(_is_duplicate(candidate, face) for face in font_faces):
                font_faces.append(candidate)
                samples.append(candidate)
    return samples


def _generate_grid(regular_face: Face) -> Iterator[Face]:
    """Yield variations of `regular_face` on a grid of axis coordinates."""
    axes = {axis.tag: axis for axis in Font(regular_face).tables.axis_infos}
    defaults = {tag: axis.default_value for tag, axis in axes.items()} | regular_face.axis_values

    def clamp_values(tag: str, values: Sequence[float]) -> list[dict[str, float]]:
        if tag not in axes:
            return [{}]
        minimum, maximum = axes[tag].min_value, axes[tag].max_value
        clamped = dict.fromkeys(min(max(value, minimum), maximum) for value in values)
        return [{tag: value} for value in clamped]

    for tag, min_maximum in _MIN_AXIS_MAXIMA.items():
        if tag in axes and axes[tag].max_value < min_maximum:
            del axes[tag]
    slants = clamp_values("ital", [0, 1]) if "ital" in axes else clamp_values("slnt", [0, -12])
    coarse_weights = clamp_values("wght", _COARSE_WEIGHTS)
    grid = [
        *product(clamp_values("wght", range(100, 1000, 100)), slants, clamp_values("wdth", [100])),
        *product(coarse_weights, slants, clamp_values("wdth", [50, 200, *WIDTH_NAMES])),
        *product(coarse_weights, slants, clamp_values("opsz", _OPTICAL_SIZES)),
    ]
    for weight, slant, width_or_size in grid if axes else ():
        axis_values = defaults | weight | slant | width_or_size
        width = axis_values.get("wdth", 100) if "wdth" in axes else 100
        size = width_or_size.get("opsz")
        variant = WIDTH_NAMES[min(WIDTH_NAMES, key=lambda named_width: abs(named_width - width))]
        yield replace(
            regular_face,
            weight=round(weight.get("wght", regular_face.weight)),
            italic=any(map(abs, slant.values())) if slant else regular_face.italic,
            variant=f"{variant} {size:g}pt".strip() if size else variant or regular_face.variant,
            instance=0,
            axes=format_axes(axis_values),
        )


def _is_duplicate(first: Face, second: Face) -> bool:
    smaller_size, larger_size = sorted(face.optical_size or 1 for face in (first, second))
    return (
        abs(first.slant - second.slant) < _SLANT_TOLERANCE
        and abs(first.weight - second.weight) < _WEIGHT_TOLERANCE
        and abs(first.width - second.width) < _WIDTH_TOLERANCE
        and larger_size < _OPTICAL_SIZE_TOLERANCE * smaller_size
    )
