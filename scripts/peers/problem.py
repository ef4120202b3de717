"""The light field that every peer deconvolves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Shape = tuple[int, int, int]

HEADLINE: Shape = (41, 2048, 2048)
BACKGROUND = 10.0
START = 3.0
BEADS = 200
# These shares of the frame's side give a specimen of radius 230 on 2048 pixels, behind lenslets 540
# apart, whose spots are 27 wide and move 72 through the depths.
RADIUS, PITCH, PARALLAX, SPOT_RADIUS = (pixels / 2048 for pixels in (230, 540, 72, 13))


@dataclass(frozen=True)
class Problem:
    """Beads in a disc behind 3 x 3 lenslets. The PSF is asymmetric, so a shift or flip shows.

    Its planes are drawn on demand, so only a peer that needs them all at once pays for that.
    """

    shape: Shape

    @property
    def support(self) -> tuple[int, int, int]:
        """The disc's centre and radius."""
        _, height, width = self.shape
        return height // 2, width // 2, round(RADIUS * min(height, width))

    def psf_plane(self, depth: int) -> Floats:
        """With its origin at the corner, as a Fourier transform wants it."""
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
        y, x, radius = self.support
        for depth in random.integers(self.shape[0], size=BEADS):
            down, right = random.integers(-(radius // 2), radius // 2 + 1, 2)
            self._add_spots(frame, depth, y + down, x + right, light=random.uniform(2e4, 2e5))
        return frame

    def start(self) -> Floats:
        """Flat within the disc. A voxel that starts at 0 stays there."""
        y, x, radius = self.support
        rows, columns = np.ogrid[: self.shape[1], : self.shape[2]]
        disc = (rows - y) ** 2 + (columns - x) ** 2 <= radius**2
        return np.repeat((START * disc).astype(np.float32)[None], self.shape[0], axis=0)

    def in_support(self, volume: Floats) -> Floats:
        y, x, radius = self.support
        return volume[:, y - radius : y + radius + 1, x - radius : x + radius + 1]

    def _add_spots(self, image: Floats, depth: int, y: int, x: int, light: float) -> None:
        planes, height, width = self.shape
        reach = max(round(SPOT_RADIUS * min(height, width)), 1)
        offsets = np.arange(-reach, reach + 1)
        spot = np.exp(-(2 * offsets[:, None] ** 2 + offsets**2) / reach**2)
        shares = np.arange(5, 14).reshape(3, 3)
        spot *= light / spot.sum() / shares.sum()
        pitch = PITCH + PARALLAX * (depth / planes - 0.5)
        for (row, column), share in np.ndenumerate(shares):
            rows = y + round(height * pitch * (row - 1)) + offsets
            columns = x + round(width * pitch * (column - 1)) + offsets
            np.add.at(image, np.ix_(rows % height, columns % width), share * spot)


def sample(box: Floats) -> Floats:
    """The voxels of the support's box that peers are compared on: the middle, where the beads are.

    rldecon also leaves out the pixels that the disc hardly lights, which changes its rim.
    """
    margin = box.shape[1] // 4
    return np.array(box[:, margin : -margin or None, margin : -margin or None])
