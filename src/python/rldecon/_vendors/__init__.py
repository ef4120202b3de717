"""ND2, CZI, LIF and DeltaVision files, read a plane at a time.

Each format's module has `list_images(package, path)`, which gives a function for each position or
scene that describes it. So one that cannot be read spoils no other. No file is kept open.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._lazy import LazyArray
from . import czi, deltavision, lif, nd2
from .image import OTHER_CHANNEL, Image, Malformed

# src/formats/vendor_files.cpp has these extensions too.
_READERS = {
    ".nd2": ("nd2", nd2.list_images),
    ".czi": ("pylibCZIrw.czi", czi.list_images),
    ".lif": ("liffile", lif.list_images),
    ".dv": ("mrc.lenses", deltavision.list_images),
    ".r3d": ("mrc.lenses", deltavision.list_images),
}


@contextlib.contextmanager
def _naming_errors(name: str) -> Iterator[None]:
    """Each package has exceptions of its own for a damaged file, and none promises which."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = error if isinstance(error, Malformed) else f"{type(error).__name__}: {error}"
        raise InputError(f"{name}: cannot read it: {cause}") from error


class _Planes:
    """An image as an array of T, C, S, Z, Y, X, without those of the first four that are 1."""

    def __init__(self, image: Image, frames: int, name: str) -> None:
        _, channels, depth = image.stored.shape
        sizes = {"T": frames, "C": channels, "S": image.colours, "Z": depth}
        sizes = {axis: size for axis, size in sizes.items() if size > 1}
        self.dims = [*sizes, "Y", "X"]
        self.shape = (*sizes.values(), *image.shape)
        self.dtype = image.dtype
        self._image, self._name = image, name

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        place = dict(zip(self.dims, key[:-2], strict=False))
        t, c, s, z = (place.get(axis, 0) for axis in "TCSZ")
        with _naming_errors(self._name):
            if not self._image.stored[t, c, z]:
                raise Malformed(_lack(self._image, t, c, z))
            return self._image.read(t, c, s, z, *key[-2:])


def _lack(image: Image, t: int, c: int, z: int) -> str:
    planes, depth = image.stored[:, c].sum(axis=1), image.stored.shape[2]
    # Some channels are taken at one depth, or skip frames.
    if planes.max() < depth or image.stored[t + 1 :].all(axis=2).any():
        advice = f". {OTHER_CHANNEL}" if image.stored[t].all(axis=1).any() else ""
        return f"channel {c} has only {planes[t]} of the stack's {depth} planes{advice}"
    return (
        f"plane {z} of channel {c} was never stored: the acquisition stopped before this frame "
        "was complete, or the file was cut short"
    )


@functools.lru_cache(maxsize=1)
def _list_images(
    reader: Callable[[Any, str], list[Callable[[], Image]]], package: Any, path: str, *_stamp: int
) -> list[Callable[[], Image]]:
    """A run opens a file once for each position, and need not index all of it each time."""
    return reader(package, path)


def _split(name: str) -> tuple[str, str]:
    """The file, and what follows its colon. A name that exists as it stands is never split."""
    path, colon, number = name.rpartition(":")
    return (path, number) if colon and not os.path.exists(name) else (name, "")


def images_in(path: str, name: str) -> list[Callable[[], Image]]:
    """One for each position or scene, and at least one. Errors call the file `name`."""
    module, reader = _READERS[os.path.splitext(path)[1].lower()]
    try:
        package = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{name}: {error}. Reading it needs: pip install {module.partition('.')[0]}"
        ) from None
    with _naming_errors(name):
        stat = os.stat(path)
        stamp = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        images = _list_images(reader, package, os.path.realpath(path), *stamp)
    if not images:
        raise InputError(f"{name}: it holds no image with a y and an x axis")
    return images


def open_vendor_file(name: str) -> LazyArray:
    """`a.nd2`, or `a.nd2:2` for one of its positions or scenes."""
    path, number = _split(name)
    images = images_in(path, name)
    choices = f"it holds the images 0 to {len(images) - 1}"
    if number and not (number.isdecimal() and int(number) < len(images)):
        raise InputError(f"{name}: there is no image {number!r}; {choices}")
    try:
        lazy = _lazy_array(images[int(number or 0)], name)
    except InputError as error:
        if len(images) > 1 and not number:
            raise InputError(f"{error}; {choices}. Name another as in {path}:1") from error
        raise
    lazy.files, lazy.has_unknown_file = [os.fsencode(path)], False
    lazy.image_count = len(images)
    if len(images) > 1 and not number:
        lazy.notes.append(f"{choices}; reading the first. Name another as in {path}:1")
    return lazy


def _lazy_array(describe: Callable[[], Image], name: str) -> LazyArray:
    with _naming_errors(name):
        image = describe()
        if image.dtype.kind not in "biuf":
            raise Malformed(f"it must hold real numbers, not {image.dtype}")
        if not image.stored.all(axis=2).any():
            raise Malformed(
                f"only {image.stored.sum()} of its {image.stored.size} planes were stored, and no "
                "whole stack: the acquisition stopped early, or the file was cut short"
            )
    planned = len(image.stored)
    frames = int(np.flatnonzero(image.stored.any(axis=(1, 2)))[-1]) + 1
    voxel_size = [size or 0 for size in image.voxel_size]
    interval = image.frame_interval or 0
    lazy = LazyArray(_Planes(image, frames, name), name, voxel_size, interval, image.channels)
    lazy.position = image.position
    if image.dtype.kind in "iu" and 0 < image.bits <= 8 * image.dtype.itemsize:
        lazy.significant_bits = image.bits
    lazy.notes = list(image.notes)
    if frames < planned:
        lazy.notes.append(
            f"it ends after {frames} of its {planned} frames: the acquisition stopped early, or "
            "the file was cut short"
        )
    return lazy
