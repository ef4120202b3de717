"""Inputs that are given as file names. Importing this loads libtiff, HDF5 and the rest."""

import os

import numpy as np

from _rldecon_launcher.libraries import naming_missing_libraries

from ._arrays import FileName, Floats, as_target
from ._errors import InputError, warn

with naming_missing_libraries():
    from . import _files as files

__all__ = ["files", "read_frame", "read_stack"]


def read_frame(image: files.Image, index: int) -> Floats:
    """[Z, Y, X], even if there is one plane."""
    frame = np.empty(image.shape, np.float32)
    image.read(index, as_target(frame, image.shape))
    return frame


def read_stack(name: FileName, *, is_frame: bool) -> Floats:
    """A file that holds one image or one stack. Only in a frame does an axis labelled T count."""
    image = files.open_image(os.fsencode(name), is_frame or None, None, None)
    if image.frames > 1:
        raise InputError(
            f"{os.fspath(name)} is a recording of {image.frames} frames. Read it into an array and "
            "run a Plan on each, or use rldecon.dask or the command."
        )
    warn(image.notes)
    stack = read_frame(image, 0)
    return stack[0] if len(stack) == 1 else stack
