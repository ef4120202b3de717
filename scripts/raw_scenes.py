"""Simulated specimens, optics and cameras, as raw files and as an expert would describe them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

Array = NDArray[Any]

# A field stop's image goes from open to closed within this many pixels either side of its radius.
SOFT_EDGE = 1.5


@dataclass(frozen=True)
class Recipe:
    optics: str
    """"square N", "hex N", "ring N", "lensless", "widefield" or "confocal"."""
    specimen: str
    """"beads", "cells" or "nuclei"."""
    electrons: float
    """What the brightest hundredth of the pixels exceed."""
    shape: tuple[int, int, int] = (11, 256, 256)
    field_stop: float = 0
    """The radius that cuts each view, over the lenslets' spacing."""
    extent: float = 0
    """The specimen's radius over the field's. With 0 it fills a part of the field, to one side."""
    diffuse: float = 0
    """The share of the light that is neuropil, or tissue that goes on past a stack's faces."""
    haze: float = 0
    """The peak of the stray light over the frame, as a share of `electrons`."""
    photon_counts: bool = False
    """No offset, read noise or hot pixels, and a gain of 1."""
    skew: float = 0
    """Pixels along x for each plane. Deskewing by whole pixels has left two wedges of zeros."""
    computed_psf: bool = False
    """The user has the exact PSF, and no raw one."""


@dataclass
class Scene:
    frame: Array
    raw_psf: Array
    psf: Array
    truth: Array
    hot: Array
    """Rows of y, x."""
    expert: dict[str, Any]
    """The keywords of someone who knows all of the above."""
    scored: Array
    """The voxels of `truth` that were in view."""
    offset_can_be_known: bool
    """From a dark region, a raw PSF of the same camera, or as the data are photon counts."""


@dataclass(frozen=True)
class Lenslets:
    """Places are in pixels, as y + ix."""

    down: Array
    across: Array
    """The profiles of the spots along y and x: [depth, lenslet, pixel]."""
    centres: Array
    """Of the views, in the frame."""
    centre: complex
    """Of the field, in the volume."""
    pitch: float
    parallax: float
    """How far the outermost view moves from the middle depth to the last."""

    def psf(self, views: slice = slice(None)) -> Array:
        profiles = zip(self.down[:, views], self.across[:, views], strict=True)
        return np.array([down.T @ across for down, across in profiles])


def distances(shape: tuple[int, ...], point: complex) -> Array:
    y, x = np.ogrid[: shape[-2], : shape[-1]]
    return np.asarray(abs(y + 1j * x - point))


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


def light_field(recipe: Recipe, rng: np.random.Generator) -> Lenslets:
    """As recorded from a bead that sat off centre."""
    depth, height, width = recipe.shape
    places = lenslet_places(recipe.optics) * np.exp(2j * np.pi * rng.random())
    pitch = rng.uniform(0.85, 1) * min(height, width) / (2 * abs(places).max() + 1.2)
    axis, bead = (rng.uniform(-0.12, 0.12, (2, 2)) @ [1, 1j]) * pitch * [0.5, 1.5]
    parallax = rng.uniform(0.1, 0.22) * pitch / abs(places).max()
    sigma, blur = rng.uniform(0.8, 1.4), rng.uniform(0.3, 1)
    shares = rng.uniform(0.4, 1, len(places))
    defocus = np.linspace(-1, 1, depth)[:, None, None]
    spots = axis + bead + places[:, None] * (pitch + defocus * parallax)
    spread = 2 * (sigma * (1 + blur * defocus**2)) ** 2
    down = shares[:, None] * np.exp(-((np.arange(height) - height // 2 - spots.real) ** 2) / spread)
    across = np.exp(-((np.arange(width) - width // 2 - spots.imag) ** 2) / spread)
    middle = complex(height // 2, width // 2)
    centres = middle + axis + places * pitch
    return Lenslets(down, across, centres, middle - bead, pitch, parallax * abs(places).max())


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


def texture(shape: tuple[int, ...], contrast: float, rng: np.random.Generator) -> Array:
    """Log-normal about 1, with fine and coarse structure in equal parts."""
    parts = [ndimage.gaussian_filter(rng.normal(size=shape), (s / 2, s, s)) for s in (2, 6)]
    return np.asarray(np.exp(contrast * sum(part / part.std() for part in parts) / 2**0.5))


def nuclei(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """A layer of evenly stained ellipsoids, many times as wide as the PSF."""
    z, y, x = np.ogrid[: shape[0], : shape[1], : shape[2]]
    volume = np.zeros(shape)
    for _ in range(max(shape[1] * shape[2] // 2500, 1)):
        cz, cy, cx = rng.uniform((0.4, 0.1, 0.1), (0.6, 0.9, 0.9)) * shape
        rz, ry, rx = rng.uniform((4, 10, 10), (6, 18, 18))
        inside = ((z - cz) / rz) ** 2 + ((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2 < 1
        volume[inside] = rng.uniform(0.5, 1)
    return np.asarray(ndimage.gaussian_filter(volume * texture(shape, 0.1, rng), 0.8))


def specimen(recipe: Recipe, inside: Array, depth: int, rng: np.random.Generator) -> Array:
    shape = (depth, *inside.shape)
    if recipe.specimen == "nuclei":
        volume = nuclei(shape, rng) * inside
    else:
        volume = points(recipe.specimen, inside, depth, rng)
    if recipe.diffuse:
        glow = texture(shape, 0.4, rng) * ndimage.gaussian_filter(inside.astype(float), 1.5)
        volume = (1 - recipe.diffuse) * volume + recipe.diffuse * glow * volume.sum() / glow.sum()
    return volume


def points(kind: str, inside: Array, depth: int, rng: np.random.Generator) -> Array:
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


def through_field_stop(truth: Array, lenslets: Lenslets, radius: float) -> Array:
    """Each view is cut to its own disc, so what lies outside the field reaches no other view."""
    light = np.zeros(truth.shape[1:])
    total = lenslets.psf().sum(axis=(1, 2), keepdims=True)
    for view, centre in enumerate(lenslets.centres):
        past_edge = np.clip((distances(light.shape, centre) - radius) / SOFT_EDGE, -1, 1)
        passed = (1 - np.sin(past_edge * np.pi / 2)) / 2
        light += passed * image_of(truth, lenslets.psf(slice(view, view + 1)) / total, (1, 2))
    return light


def stray_light(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """A broad glow that peaks at 1, somewhere near the frame's centre."""
    peak = complex(*rng.uniform(0.35, 0.65, 2) * shape[-2:])
    width = rng.uniform(0.3, 0.6) * min(shape[-2:])
    return np.asarray(np.exp(-((distances(shape, peak) / width) ** 2) / 2))


def outside_wedges(shape: tuple[int, ...], skew: float) -> Array:
    z, _, x = np.indices(shape)
    first = np.round(skew * z)
    return np.asarray((x >= first) & (x < first + shape[2] - first.max()))


def expose(
    recipe: Recipe, expert: dict[str, Any], rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """The PSF, the specimen, its image, and the voxels in view. Tells `expert` of the optics."""
    depth, height, width = recipe.shape
    centre, radius = complex(height // 2, width // 2), 0.4 * min(height, width)
    axes: tuple[int, ...] = (1, 2)
    margin = np.zeros(3, int)
    if recipe.optics in ("widefield", "confocal"):
        psf, axes, radius = blur_3d(recipe.optics, rng), (0, 1, 2), height + width
        expert["model"] = "volume"
        if recipe.diffuse:
            margin = np.array(psf.shape) // 2
    elif recipe.optics == "lensless":
        psf = diffuser(recipe.shape, rng)
        expert["boundary"] = "pad"
    else:
        lenslets = light_field(recipe, rng)
        psf, centre = lenslets.psf(), lenslets.centre
        radius = (recipe.field_stop or 0.5) * lenslets.pitch
        expert |= {"support": (centre.real, centre.imag, radius), "boundary": "pad"}
    psf /= psf.sum(axis=axes, keepdims=True)

    filled = recipe.extent or rng.uniform(0.65, 1)
    middle = centre + max(1 - filled, 0) * radius * np.exp(2j * np.pi * rng.random())
    shape, origin = tuple(recipe.shape + 2 * margin), complex(*margin[1:])
    truth = specimen(recipe, distances(shape, origin + middle) < filled * radius - 2, shape[0], rng)
    if not recipe.field_stop:
        truth *= distances(shape, origin + centre) <= radius
        stack = tuple(slice(m, m + size) for m, size in zip(margin, recipe.shape, strict=True))
        light = image_of(truth, psf, axes)[stack[-len(axes) :]]
        return psf, truth[stack], light, np.ones(recipe.shape, bool)

    clear = radius - SOFT_EDGE
    expert["mask"] = np.any([distances(shape, view) <= clear for view in lenslets.centres], axis=0)
    expert["support"] = (centre.real, centre.imag, radius + lenslets.parallax)
    in_view = np.broadcast_to(distances(shape, centre) <= clear, (depth, height, width))
    return psf, truth, through_field_stop(truth, lenslets, radius), in_view


def simulate(recipe: Recipe, seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    _, height, width = recipe.shape
    gain, offset, noise = 1.0, 0.0, 0.0
    if not recipe.photon_counts:
        gain = float(np.exp(rng.uniform(np.log(0.5), np.log(4))))
        offset, noise = float(rng.integers(80, 500)), gain * rng.uniform(1, 3.5)
    expert: dict[str, Any] = {"offset": offset, "gain": gain, "read_noise": noise}
    psf, truth, light, scored = expose(recipe, expert, rng)
    light = light * recipe.electrons / np.percentile(light, 99)
    if recipe.haze:
        haze = recipe.haze * recipe.electrons * stray_light(light.shape, rng)
        light, expert["background"] = light + haze, (gain * haze).astype(np.float32)

    def record(electrons: Array) -> Array:
        counts = gain * rng.poisson(electrons) + rng.normal(offset, noise, electrons.shape)
        return np.asarray(np.clip(np.round(counts), 0, 65535).astype(np.uint16))

    frame = record(light)
    # Deskewing would move a hot pixel from plane to plane, so they are corrected before it.
    count = 0 if recipe.photon_counts or recipe.skew else height * width // 2000
    hot = rng.integers(0, (height, width), (count, 2))
    excess = np.exp(rng.uniform(np.log(100), np.log(1e5), len(hot)))
    frame[..., hot[:, 0], hot[:, 1]] = np.minimum(frame[..., hot[:, 0], hot[:, 1]] + excess, 65535)
    raw_psf = record(psf * rng.uniform(1000, 5000) / psf.max())
    if psf.shape[1:] == (height, width):
        seen = raw_psf[:, hot[:, 0], hot[:, 1]] + excess
        raw_psf[:, hot[:, 0], hot[:, 1]] = np.minimum(seen, 65535)
    if count:
        expert["hot_pixels"] = hot
    if recipe.skew:
        scored = expert["mask"] = outside_wedges(recipe.shape, recipe.skew)
        frame, light = frame * scored, light[scored]

    # Dark: a twentieth of the pixels, whose level taken as the offset costs under 5% of the light.
    has_dark_region = bool(np.percentile(light, 5) < 0.05 * light.mean())
    known = has_dark_region or recipe.photon_counts or not recipe.computed_psf
    return Scene(frame, raw_psf, psf.astype(np.float32), truth, hot, expert, scored, known)


def placed(volume: Array, corner: Any, shape: tuple[int, ...]) -> Array:
    """The whole frame, with zeros around the volume."""
    whole = np.zeros(shape, np.float32)
    whole[tuple(slice(at, at + size) for at, size in zip(corner, volume.shape, strict=True))] = (
        volume
    )
    return whole


def correlation(truth: Array, volume: Array, corner: Any, scored: Any = ...) -> float:
    """Over the voxels `scored`, by default those of the whole frame."""
    whole = placed(volume, corner, truth.shape)
    return float(np.corrcoef(truth[scored].ravel(), whole[scored].ravel())[0, 1])
