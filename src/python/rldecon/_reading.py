"""Inputs that are given as file names. Importing this loads libtiff, HDF5 and the rest."""

import math
import os
from collections.abc import Sequence

import numpy as np

from _rldecon_launcher.libraries import naming_missing_libraries

from ._errors import InputError, warn
from ._native import FileName, Floats

with naming_missing_libraries():
    from . import _files as files

__all__ = ["files", "read_frame", "read_output", "read_stack"]


def read_frame(image: files.Image, index: int) -> Floats:
    """[Z, Y, X], even if there is one plane."""
    frame = np.empty(image.shape, np.float32)
    image.read(index, frame)
    return frame


def read_stack(name: FileName, *, is_frame: bool) -> Floats:
    """A file that holds one image or one stack. Only in a frame does an axis labelled T count."""
    image = files.open_image(os.fsencode(name), is_frame or None, None, None, [])
    if image.frames > 1:
        raise InputError(
            f"{os.fspath(name)} is a recording of {image.frames} frames. Read it into an array and "
            "run a Plan on each, or use rldecon.run."
        )
    warn(image.notes)
    if is_frame:
        image.require_stored(0)
    stack = read_frame(image, 0)
    return stack[0] if len(stack) == 1 else stack


def read_output(name: str, shape: Sequence[int]) -> Floats:
    """One of a run's own outputs, whose shape its report gives."""
    if name.lower().endswith(".csv"):
        frames, labels = shape[-2:]
        table = np.loadtxt(name, np.float32, delimiter=",", skiprows=1, ndmin=2)[:, -labels:]
        return np.ascontiguousarray(table.reshape(frames, -1, labels).swapaxes(0, 1)).reshape(shape)
    planes = np.empty((math.prod(shape[:-2]), *shape[-2:]), np.float32)
    files.read_planes(os.fsencode(name), planes)
    return planes.reshape(shape)
