"""Scenes for the tests of what a run chooses, and a way to run arrays with the true default."""

import functools
import json
from dataclasses import dataclass

import numpy as np
import tifffile
from raw_scenes import Recipe, image_of, placed, points, simulate, texture

RECIPES = {
    "dim": Recipe("hex 7", "cells", 20, (5, 128, 128)),
    "bright": Recipe("ring 3", "beads", 2000, (5, 112, 128)),
    "lensless": Recipe("lensless", "beads", 1000, (2, 96, 96)),
    "stack": Recipe("confocal", "cells", 40, (12, 48, 48)),
}
OFFSET, GAIN, READ_NOISE = 100, 2, 3
STACK = (12, 48, 48)
# The light field has 3 x 3 lenslets this far apart, about the frame's centre.
PITCH, MIDDLE, FIELD = 40, 64, (5, 128, 128)


@functools.cache
def scene_of(name):
    return simulate(RECIPES[name], seed=5)


def expose(electrons, seed=0, offset=OFFSET, gain=GAIN, read_noise=READ_NOISE):
    rng = np.random.default_rng(seed)
    counts = gain * rng.poisson(electrons) + rng.normal(offset, read_noise, np.shape(electrons))
    return np.uint16(np.round(counts).clip(0, 65535))


def as_recorded(psf, **camera):
    return expose(3000 * psf / psf.max(), seed=99, **camera)


def spot(shape=(11, 13, 13), sigma=(1.6, 1.2, 1.2), shift=(0, 0, 0)):
    """A 3D PSF."""
    axes = zip(np.indices(shape), shape, sigma, shift, strict=True)
    psf = np.exp(-sum(((at - side // 2 - by) / width) ** 2 for at, side, width, by in axes) / 2)
    return np.float32(psf / psf.sum())


def cells_in_stack(peak, seed=0, psf=None):
    """The specimen and its image, in electrons. Most of the stack is dark."""
    inside = np.pad(np.ones((20, 20), bool), 14)
    truth = points("beads", inside, STACK[0] - 4, np.random.default_rng(seed))
    truth = np.pad(truth, ((2, 2), (0, 0), (0, 0)))
    light = image_of(truth, spot() if psf is None else psf, (0, 1, 2))
    return truth * peak / light.max(), light * peak / light.max()


def tissue(mean):
    """The same for a specimen that fills the stack, and goes on past its faces."""
    truth = mean * texture(tuple(np.add(STACK, 12)), 0.3, np.random.default_rng(0))
    within = np.s_[6:-6, 6:-6, 6:-6]
    return truth[within], image_of(truth, spot(), (0, 1, 2))[within]


@functools.cache
def lenslets(sigma=1.0, defocus=0.15, pitch=PITCH):
    """A light field's PSF, whose spots widen by `defocus` times `sigma` for each plane."""
    depth = np.arange(FIELD[0])[:, None, None] - FIELD[0] // 2
    places = MIDDLE + np.array([-1, 0, 1])[:, None] * (pitch + 1.7 * depth)
    away = (np.arange(FIELD[1]) - places) / (sigma * (1 + defocus * abs(depth)))
    profiles = (np.exp(-(away**2) / 2) * (abs(away) < 5)).sum(axis=1)
    psf = profiles[:, :, None] * profiles[:, None, :]
    return np.float32(psf / psf.sum(axis=(1, 2), keepdims=True))


def from_middle(y=0, x=0):
    rows, columns = np.indices(FIELD[1:])
    return np.hypot(rows - MIDDLE - y, columns - MIDDLE - x)


def cells_in_field(peak, inside=None, seed=0, psf=None):
    """A light field's specimen and its frame, in electrons."""
    inside = from_middle() < 12 if inside is None else inside
    truth = points("cells", inside, FIELD[0], np.random.default_rng(seed))
    light = image_of(truth, lenslets() if psf is None else psf, (1, 2))
    return truth * peak / light.max(), light * peak / light.max()


@dataclass
class Stated:
    """An array for a file that states its axes, and a voxel size unless that is None."""

    array: np.ndarray
    axes: str
    voxel: tuple[float, float, float] | None = (0.3, 0.1, 0.1)


@dataclass
class Result:
    volume: np.ndarray
    report: dict
    said: str

    @property
    def options(self):
        return self.report["auto"]["options"]

    @property
    def whole(self):
        """On the whole frame."""
        plan = self.report["plans"][0]
        shape = (*self.volume.shape[:-2], *plan["frame"][1:])
        return placed(self.volume, (*[0] * (len(shape) - 2), *plan["corner"][1:]), shape)


class Runner:
    """Arrays become files. A list is several files, and a keyword is a flag that takes a file."""

    def __init__(self, program):
        self.program = program.as_typed

    def save(self, name, data):
        if not isinstance(data, Stated):
            np.save(self.program.folder / f"{name}.npy", data)
            return f"{name}.npy"
        sizes = zip("ZYX", data.voxel, strict=True) if data.voxel else ()
        metadata = {"axes": data.axes} | {f"PhysicalSize{axis}": size for axis, size in sizes}
        path = self.program.folder / f"{name}.ome.tif"
        tifffile.imwrite(path, data.array, photometric="minisblack", metadata=metadata)
        return path.name

    def files(self, image, psf, **others):
        def names(stem, data):
            each = data if isinstance(data, list) else [data]
            return [self.save(f"{stem}{number or ''}", one) for number, one in enumerate(each)]

        flagged = [
            word
            for flag, data in ({"psf": psf} | others).items()
            for name in names(flag, data)
            for word in (f"--{flag}", name)
        ]
        return (*names("image", image), *flagged, "--threads", 1)

    def run(self, image, psf, flags="", status=0, **others):
        files = self.files(image, psf, **others)
        output = ("-o", "out.npy", "--overwrite", "--json")
        return self.program("run", *files, *output, *flags.split(), status=status)

    def solve(self, image, psf, flags="", **others):
        done = self.run(image, psf, flags, **others)
        volume = np.load(self.program.folder / "out.npy")
        return Result(volume, json.loads(done.stdout), done.stderr)

    def choices(self, image, psf, flags="", **others):
        return json.loads(self.run(image, psf, f"{flags} --dry-run", **others).stdout)["auto"]

    def options(self, image, psf, flags="-n 1", **others):
        """By default without the trial for the count."""
        return self.choices(image, psf, flags, **others)["options"]

    def refusal(self, image, psf, flags="", **others):
        return self.run(image, psf, flags, status=2, **others).stderr
