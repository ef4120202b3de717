"""Images of points by MicroscPSF, an independent program, for the tests of `rldecon psf`."""

import functools

import numpy as np
from microscPSF import microscPSF

NA, INDEX, WAVELENGTH = 0.9, 1.33, 0.52
VOXEL = np.array([0.4, 0.1, 0.1])
OPTICS = ("--na", NA, "--index", INDEX, "--wavelength", 520)
SIZES = ("--z-step", VOXEL[0], "--pixel-size", VOXEL[2])


def independent_profile(radii, focus, na=NA, index=INDEX, sample_index=INDEX, depth=0.0):
    """[focus, radius]. The focus is how far the lens has moved towards the coverslip."""
    lens = microscPSF.m_params | {"NA": na, "ni": index, "ni0": index, "ns": sample_index}
    return microscPSF.gLZRFocalScan(lens, radii, -focus, pz=depth, wvl=WAVELENGTH)


def over_pixels(profile, shape, pixel, centre=None, points=5):
    """The mean of profile(radii) over each pixel, with any leading axes that it adds."""
    centre = np.array(shape) // 2 if centre is None else centre
    y, x = (np.arange(side) - middle for side, middle in zip(shape, centre, strict=True))
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return sum(
        float(weights[i] * weights[j] / 4) * profile(pixel * np.hypot(y[:, None] + dy, x + dx))
        for i, dy in enumerate(nodes / 2)
        for j, dx in enumerate(nodes / 2)
    )


@functools.cache
def _fine_profile():
    return independent_profile(np.arange(0, 15, 0.01), np.arange(0, 18, 0.02)).astype(np.float32)


def point_image(shape, centre):
    """A point at `centre`, in voxels, with a peak of nearly 1."""
    planes = _fine_profile()[np.rint(abs(np.arange(shape[0]) - centre[0]) * 20).astype(int)]
    nearest = lambda radii: planes.take(np.rint(radii * 100).astype(int), axis=1, mode="clip")  # noqa: E731
    return over_pixels(nearest, shape[1:], VOXEL[2], centre[1:], points=2)


def bead_field(peak=600, seed=0):
    """Camera counts, and where the 10 good beads are. Others are clumped (3), saturated and cut."""
    rng = np.random.default_rng(seed)
    shape = (36, 220, 220)
    places = [(18, y, x) for y in (32, 84, 136, 188) for x in (32, 84, 136, 188)]
    places = rng.permutation(places) + rng.uniform(-1, 1, (16, 3)) * (2, 6, 6)
    good, (pair, merged, bright, shallow) = places[:10], places[10:14]
    points = [(place, peak * rng.uniform(0.7, 1.3)) for place in good]
    points += [(place, peak) for place in (pair, pair + np.array([0, 6, 5]))]
    points += [(place, peak) for place in (merged, merged + np.array([0, 1.6, -1.6]))]
    points += [(bright, 6000), ((1, *shallow[1:]), peak), ((18, 110, 1), peak)]
    light = sum(height * point_image(shape, place) for place, height in points)
    light += np.linspace(10, 40, shape[2])
    counts = rng.poisson(light) + rng.normal(100, 3, shape)
    counts[:, rng.integers(0, 220, 12), rng.integers(0, 220, 12)] += 900
    return np.clip(counts, 0, 4095).round().astype(np.uint16), good
