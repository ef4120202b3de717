"""Small scenes for the tests of `run`, and plain Richardson-Lucy to hold it to."""

import numpy as np
import tifffile
from scipy import ndimage, signal


def save(path, array, **options):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, array, photometric="minisblack", **options)
    return path


def save_hyperstack(path, array, axes, pixel=None, z_step=None):
    metadata = {"axes": axes, "unit": "um", **({"spacing": z_step} if z_step else {})}
    resolution = {"resolution": (1 / pixel, 1 / pixel)} if pixel else {}
    return save(path, array, imagej=True, metadata=metadata, **resolution)


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected.astype(np.float64)) / np.linalg.norm(expected)


def correlation(left, right):
    return np.corrcoef(left.ravel(), right.ravel())[0, 1]


def spotted_psf(shape, seed=0):
    """A few soft spots on each plane, with no symmetry."""
    rng = np.random.default_rng(seed)
    psf = np.zeros(shape)
    for plane in psf:
        plane[tuple(rng.integers(0, side, 4) for side in shape[1:])] = rng.uniform(1, 3, 4)
    return ndimage.gaussian_filter(psf, (0, 0.7, 0.7), mode="wrap").astype(np.float32)


def beads(shape, seed=0, one_in=60):
    rng = np.random.default_rng(seed)
    return rng.uniform(500, 3000, shape) * (rng.integers(0, one_in, shape) == 0)


def light_field_frame(psf, seed=0):
    """Camera counts of beads through `psf`, which has the frame's size."""
    model = WrappedModel(psf / psf.sum(axis=(1, 2), keepdims=True))
    light = model.project(beads(psf.shape, seed)) + 10
    return np.random.default_rng(seed).poisson(light).astype(np.uint16)


class WrappedModel:
    """Circular convolution about the middle pixel, in float64."""

    def __init__(self, psf):
        self.spectrum = np.fft.fft2(np.fft.ifftshift(psf.astype(np.float64), axes=(1, 2)))

    def project(self, volume):
        return np.fft.ifft2(self.spectrum * np.fft.fft2(volume)).real.sum(axis=0)

    def back_project(self, frame):
        return np.fft.ifft2(self.spectrum.conj() * np.fft.fft2(frame)).real


def richardson_lucy(frame, psf, iterations, background=0, mask=None):
    """The default convention, for scenes where no guard comes into play."""
    model = WrappedModel(psf / psf.sum(axis=(1, 2), keepdims=True, dtype=np.float64))
    seen = np.ones(frame.shape) if mask is None else mask.astype(np.float64)
    sensitivity = model.back_project(seen)
    light = (seen * (frame.astype(np.float64) - background)).sum()
    volume = np.full(psf.shape, light / sensitivity.sum())
    for _ in range(iterations):
        ratio = seen * frame / (model.project(volume) + background)
        volume *= model.back_project(ratio) / sensitivity
    return volume


def skewed_blur(shape, width=1.3):
    """A 3D PSF with a faint lobe to one side."""
    psf = np.zeros(shape)
    middle = np.array(shape) // 2
    psf[tuple(middle)] = 1
    psf[tuple(middle + np.array([1, -1, 2]))] = 0.3
    psf = ndimage.gaussian_filter(psf, (1.4 * width, width, width), mode="constant")
    return (psf / psf.sum()).astype(np.float32)


def blurred_stack(truth, psf, background=10, seed=0):
    """Camera counts of `truth` through a 3D PSF whose sides are odd."""
    light = np.maximum(signal.fftconvolve(truth, psf, mode="same"), 0) + background
    return np.random.default_rng(seed).poisson(light).astype(np.uint16)
