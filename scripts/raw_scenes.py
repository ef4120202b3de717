"""Simulated specimens, optics and cameras, as raw files and as an expert would describe them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Array = NDArray[Any]


@dataclass(frozen=True)
class Recipe:
    optics: str
    """"square N", "hex N", "ring N", "lensless", "widefield" or "confocal"."""
    specimen: str
    """"beads" or "cells"."""
    electrons: float
    """What the brightest hundredth of the pixels exceed."""
    shape: tuple[int, int, int] = (11, 256, 256)


@dataclass
class Scene:
    frame: Array
    raw_psf: Array
    psf: Array
    truth: Array
    hot: Array
    """Rows of y, x."""
    expert: dict[str, Any] = field(default_factory=dict)
    """The keywords of someone who knows all of the above."""


def lenslet_places(optics: str) -> Array:
    """In pitches, as y + ix."""
    pattern, count = optics.split()[0], int(optics.split()[1])
    if pattern == "ring":
        return np.asarray(np.exp(2j * np.pi * np.arange(count) / count) / np.sin(np.pi / count) / 2)
    rows, columns = np.mgrid[-4:5, -4:5].reshape(2, -1)
    if pattern == "hex":
        places = rows + columns * np.exp(1j * np.pi / 3)
        return np.asarray(places[np.argsort(abs(places))[:count]])
    side = round(count**0.5)
    keep = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
    return np.asarray((rows + 1j * columns)[keep] - (side - 1) / 2 * (1 + 1j))


def light_field(recipe: Recipe, rng: np.random.Generator) -> tuple[Array, complex, float]:
    """The PSF of a bead that sat off centre, and the centre and radius of the field."""
    depth, height, width = recipe.shape
    places = lenslet_places(recipe.optics) * np.exp(2j * np.pi * rng.random())
    pitch = rng.uniform(0.85, 1) * min(height, width) / (2 * abs(places).max() + 1.2)
    axis, bead = (rng.uniform(-0.12, 0.12, (2, 2)) @ [1, 1j]) * pitch * [0.5, 1.5]
    parallax = rng.uniform(0.1, 0.22) * pitch / abs(places).max()
    sigma, blur = rng.uniform(0.8, 1.4), rng.uniform(0.3, 1)
    shares = rng.uniform(0.4, 1, len(places))
    psf = np.zeros(recipe.shape)
    for plane, defocus in zip(psf, np.linspace(-1, 1, depth), strict=True):
        spots = axis + bead + places * (pitch + defocus * parallax)
        spread = 2 * (sigma * (1 + blur * defocus**2)) ** 2
        down = np.exp(-((np.arange(height) - height // 2 - spots.real[:, None]) ** 2) / spread)
        across = np.exp(-((np.arange(width) - width // 2 - spots.imag[:, None]) ** 2) / spread)
        plane += (shares * down.T) @ across
    return psf, complex(height // 2, width // 2) - bead, pitch / 2


def diffuser(shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
    """Caustics that grow with depth."""
    depth, height, width = shape
    ridges = ndimage.gaussian_filter(rng.normal(size=(height, width)), rng.uniform(3, 5))
    pattern = np.exp(-((ridges / (0.15 * ridges.std())) ** 2))
    offsets = np.mgrid[:height, :width] - np.array([height // 2, width // 2])[:, None, None]
    pattern *= np.abs(offsets).max(axis=0) < rng.uniform(0.25, 0.42) * min(height, width)
    middle = np.array([height // 2, width // 2])[:, None, None]
    scales = np.linspace(0.9, 1.1, depth)
    planes = [ndimage.map_coordinates(pattern, middle + offsets / s, order=1) for s in scales]
    return np.asarray(ndimage.gaussian_filter(np.array(planes), (0, 0.8, 0.8)))


def blur_3d(optics: str, rng: np.random.Generator) -> Array:
    z, y, x = np.ogrid[-10:11, -16:17, -16:17]
    spread = 2 * rng.uniform(1, 1.5) ** 2 * (1 + (z / rng.uniform(1.8, 2.8)) ** 2)
    cone = np.exp(-(y**2 + x**2) / spread) / spread
    return np.asarray(cone if optics == "widefield" else cone**2 * np.exp(-(z**2) / 20))


def specimen(kind: str, inside: Array, depth: int, rng: np.random.Generator) -> Array:
    places = np.argwhere(np.broadcast_to(inside, (depth, *inside.shape)))
    voxels_each, sigma = (1500, rng.uniform(0.7, 1.2)) if kind == "beads" else (250, 2.0)
    count = max(round(len(places) / voxels_each * rng.uniform(0.7, 1.4)), 8)
    volume = np.zeros((depth, *inside.shape))
    volume[tuple(places[rng.choice(len(places), count)].T)] = rng.uniform(0.3, 1, count)
    return np.asarray(ndimage.gaussian_filter(volume, (0.45 * sigma, sigma, sigma)))


def image_of(truth: Array, psf: Array, axes: tuple[int, ...]) -> Array:
    """A linear convolution along `axes`, so that light that leaves the frame is lost."""
    grid = [fft.next_fast_len(truth.shape[a] + psf.shape[a], True) for a in axes]
    spectrum = fft.rfftn(truth, grid, axes) * fft.rfftn(psf, grid, axes)
    whole = fft.irfftn(spectrum if len(axes) == 3 else spectrum.sum(axis=0), grid)
    window = tuple(slice(psf.shape[a] // 2, psf.shape[a] // 2 + truth.shape[a]) for a in axes)
    return np.asarray(np.maximum(whole[window], 0))


def simulate(recipe: Recipe, seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    depth, height, width = recipe.shape
    gain = float(np.exp(rng.uniform(np.log(0.5), np.log(4))))
    offset, noise = float(rng.integers(80, 500)), gain * rng.uniform(1, 3.5)
    expert: dict[str, Any] = {"offset": offset, "gain": gain, "read_noise": noise}
    centre, radius = complex(height // 2, width // 2), 0.4 * min(height, width)
    axes: tuple[int, ...] = (1, 2)
    if recipe.optics in ("widefield", "confocal"):
        psf, axes, radius = blur_3d(recipe.optics, rng), (0, 1, 2), height + width
        expert["model"] = "volume"
    elif recipe.optics == "lensless":
        psf = diffuser(recipe.shape, rng)
        expert["boundary"] = "pad"
    else:
        psf, centre, radius = light_field(recipe, rng)
        expert |= {"support": (centre.real, centre.imag, radius), "boundary": "pad"}
    psf /= psf.sum(axis=axes, keepdims=True)

    # The specimen fills all or a part of the field, to one side.
    filled = rng.uniform(0.65, 1)
    middle = centre + (1 - filled) * radius * np.exp(2j * np.pi * rng.random())
    y, x = np.ogrid[:height, :width]
    truth = specimen(recipe.specimen, abs(y + 1j * x - middle) < filled * radius - 2, depth, rng)
    truth *= abs(y + 1j * x - centre) <= radius

    def record(electrons: Array) -> Array:
        counts = gain * rng.poisson(electrons) + rng.normal(offset, noise, electrons.shape)
        return np.asarray(np.clip(np.round(counts), 0, 65535).astype(np.uint16))

    light = image_of(truth, psf, axes)
    frame = record(light * recipe.electrons / np.percentile(light, 99))
    hot = rng.integers(0, (height, width), (height * width // 2000, 2))
    excess = np.exp(rng.uniform(np.log(100), np.log(1e5), len(hot)))
    frame[..., hot[:, 0], hot[:, 1]] = np.minimum(frame[..., hot[:, 0], hot[:, 1]] + excess, 65535)
    raw_psf = record(psf * rng.uniform(1000, 5000) / psf.max())
    if psf.shape[1:] == (height, width):
        seen = raw_psf[:, hot[:, 0], hot[:, 1]] + excess
        raw_psf[:, hot[:, 0], hot[:, 1]] = np.minimum(seen, 65535)
    return Scene(frame, raw_psf, psf.astype(np.float32), truth, hot, expert | {"hot_pixels": hot})


def correlation(truth: Array, volume: Array, corner: Any) -> float:
    """Over the whole frame, with zeros around the volume."""
    whole = np.zeros(truth.shape, np.float32)
    whole[:, corner[1] :, corner[2] :][:, : volume.shape[1], : volume.shape[2]] = volume
    return float(np.corrcoef(truth.ravel(), whole.ravel())[0, 1])
