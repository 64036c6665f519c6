"""The piecewise linear path that a line of text follows through an image."""

from dataclasses import dataclass

import numpy as np

from fontid.utils.arrays import PointArray


@dataclass(frozen=True)
class Centreline:
    """Maps a dewarped patch to the source image, by linear interpolation between N knots."""

    columns: PointArray  #: Shape (N,): each knot's x in the patch, ascending.
    row: float  #: The y of all knots in the patch.
    points: PointArray  #: Shape (N, 2): each knot's position in the image.
    normals: PointArray  #: Shape (N, 2): the offset in the image for one row down the patch.
    removed_gap: float = 0  #: The image pixels that were omitted between adjacent letters.

    @staticmethod
    def create_horizontal(origin: PointArray, width: float, scale: float) -> "Centreline":
        """Return the centreline of an axis-aligned crop whose top left is `origin` in the image.

        `width` is in patch pixels, and `scale` is patch pixels per image pixel.
        """
        columns = np.array([-width, 2.0 * width])
        points = origin + np.c_[columns, [0, 0]] / scale
        return Centreline(columns, 0, points, np.array([[0, 1 / scale]] * 2))

    @property
    def is_bent(self) -> bool:
        """Whether the path has several segments, as for an arc or letters moved together."""
        return len(self.columns) > 2

    def map_to_image(self, x: PointArray, y: PointArray) -> PointArray:
        """Map patch coordinates `x` and `y`, which broadcast, to image points of shape (..., 2)."""
        points, normals = (
            np.stack([np.interp(x, self.columns, knots[:, axis]) for axis in (0, 1)], axis=-1)
            for knots in (self.points, self.normals)
        )
        return np.asarray(points + (y - self.row)[..., None] * normals)
