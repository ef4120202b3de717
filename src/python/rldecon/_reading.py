"""Inputs that are given as file names. Importing this loads libtiff, HDF5 and the rest."""

import os

import numpy as np

from ._arrays import FileName, Floats, as_target
from ._errors import warn
from ._system import naming_missing_libraries

with naming_missing_libraries():
    from . import _files as files

__all__ = ["files", "read_frame", "read_stack"]


def read_frame(image: files.Image, index: int) -> Floats:
    """[Z, Y, X], even if there is one plane."""
    frame = np.empty(image.shape, np.float32)
    image.read(index, as_target(frame, image.shape))
    return frame


def read_stack(name: FileName) -> Floats:
    """A file that holds one image or one stack."""
    image = files.open_image(os.fsencode(name), None, None, "")
    warn(image.notes)
    stack = read_frame(image, 0)
    return stack[0] if len(stack) == 1 else stack
