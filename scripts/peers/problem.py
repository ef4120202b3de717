"""The light field that every peer deconvolves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Shape = tuple[int, int, int]

HEADLINE: Shape = (41, 2048, 2048)
START = 0.5
BACKGROUND = 10.0  # keeps the unguarded step's model away from zero
BEADS = 200
SPOT_RADIUS = 5


@dataclass(frozen=True)
class Problem:
    """Beads behind 3 x 3 lenslets. The PSF is sparse and asymmetric, so a shift or flip shows.

    Its planes are drawn on demand, so only a peer that needs them all at once pays for that.
    """

    shape: Shape

    def psf_plane(self, depth: int) -> Floats:
        plane = np.zeros(self.shape[1:], np.float32)
        self._add_spots(plane, depth, 0, 0, light=1)
        return plane

    def psf(self) -> Floats:
        stack = np.empty(self.shape, np.float32)
        for depth in range(self.shape[0]):
            stack[depth] = self.psf_plane(depth)
        return stack

    def frame(self) -> Floats:
        frame = np.full(self.shape[1:], BACKGROUND, np.float32)
        random = np.random.default_rng(1)
        for depth, y, x in random.integers(self.shape, size=(BEADS, 3)):
            self._add_spots(frame, depth, y, x, light=random.uniform(2e4, 2e5))
        return frame

    def _add_spots(self, image: Floats, depth: int, y: int, x: int, light: float) -> None:
        planes, height, width = self.shape
        offsets = np.arange(-SPOT_RADIUS, SPOT_RADIUS + 1)
        spot = np.exp(-(offsets[:, None] ** 2) / 4 - offsets**2 / 7)
        shares = np.arange(5, 14).reshape(3, 3)
        spot *= light / spot.sum() / shares.sum()
        pitch = 0.27 + 0.06 * depth / planes
        for (row, column), share in np.ndenumerate(shares):
            rows = y + round(height * (0.5 + pitch * (row - 1))) + offsets
            columns = x + round(width * (0.5 + pitch * (column - 1))) + offsets
            np.add.at(image, np.ix_(rows % height, columns % width), share * spot)


def sample(volume: Floats) -> Floats:
    """The voxels that peers are compared on: one in 35, from every plane."""
    return np.array(volume[:, ::5, ::7])
