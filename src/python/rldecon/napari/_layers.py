"""Layers as the inputs of a run."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from .._arrays import as_sliceable
from .._errors import Error
from .._lazy import LazyArray
from .._reading import files, read_stack

_SAMPLE_FILE = "rldecon_sample_file"

Lengths = tuple[float | None, float | None, float | None]


def sample_light_field() -> list[tuple[Any, dict[str, Any], str]]:
    layers = []
    for name in ("psf", "frame"):
        file = str(Path(__file__).with_name("sample") / f"{name}.tif")
        looks = {"name": name, "visible": name == "frame", "metadata": {_SAMPLE_FILE: file}}
        layers.append((read_stack(file, is_frame=False), looks, "image"))
    return layers


class Header(NamedTuple):
    """What a file states, and napari's own reader drops."""

    letters: str = ""
    sizes: list[int] | None = None
    voxel_size: Lengths = (None, None, None)
    frame_interval: float | None = None


@functools.lru_cache(maxsize=32)
def _header_of(file: str, modified: int) -> Header:
    """The command line is rewritten at every keystroke, and a folder's header is slow to read."""
    return Header(*files.describe(os.fsencode(file)))


class LayerInput:
    """A layer as it was when a run began. The run's thread may use this, but not the layer."""

    def __init__(self, layer: Any) -> None:
        self.name: str = layer.name
        self.data = layer.data[0] if layer.multiscale else layer.data
        self.scale = [float(step) for step in layer.scale]
        self.translate = [float(start) for start in layer.translate]
        self.units = list(layer.units)
        self.axes = [*map(str, layer.axis_labels), *["s"] * getattr(layer, "rgb", False)]
        self._long_axes = [axis for axis, size in enumerate(self.data.shape) if size > 1]
        self.file: str | None = None
        """The file that holds just this layer, if the command can read it."""
        self.header = Header()
        if file := layer.source.path or layer.metadata.get(_SAMPLE_FILE):
            with contextlib.suppress(Error, OSError):
                self._adopt(file, _header_of(file, os.stat(file).st_mtime_ns))

    def _adopt(self, file: str, header: Header) -> None:
        # Otherwise the layer is one channel or scene of the file.
        if [self.data.shape[axis] for axis in self._long_axes] != header.sizes:
            return
        self.file, self.header = os.path.abspath(file), header
        self.name_axes(header.letters)

    def name_axes(self, letters: str) -> None:
        """As a file or --axes does, which both pass over axes of size 1."""
        if len(letters) == len(self._long_axes):
            for axis, letter in zip(self._long_axes, letters.upper(), strict=True):
                if letter in "TCZYX":
                    self.axes[axis] = letter

    @property
    def letters(self) -> str | None:
        """The value of --axes, if every axis has a name."""
        letters = "".join(self.axes[axis][:1].upper() for axis in self._long_axes)
        return letters if re.fullmatch("[TCZ]+YX", letters) else None

    def _axis(self, letter: str, otherwise: int) -> int | None:
        initials = [name[:1].upper() for name in self.axes[: len(self.scale)]]
        if letter in initials:
            return initials.index(letter)
        is_free = len(initials) > 2 and initials[otherwise] not in ("T", "C", "Z")
        return otherwise if is_free else None

    @property
    def z_axis(self) -> int | None:
        """Where it is if the layer is a z-stack."""
        return self._axis("Z", -3)

    @property
    def t_axis(self) -> int | None:
        """Where it is if the layer is a recording."""
        return self._axis("T", 0)

    def _step(self, axis: int | None, unit: str) -> float | None:
        if axis is None:
            return None
        own = self.units[axis]
        if own.is_compatible_with(unit):
            return float(f"{(abs(self.scale[axis]) * own).m_as(unit):.9g}")
        # By napari's custom, a scale without units is in micrometres.
        is_scaled = unit == "um" and str(own) == "pixel" and abs(self.scale[-1]) != 1
        return abs(self.scale[axis]) if is_scaled else None

    @property
    def voxel_size(self) -> Lengths:
        """z, y and x in micrometres: the layer's, or else its file's."""
        z, y, x = self.header.voxel_size
        own_z, own_y, own_x = (self._step(axis, "um") for axis in (self.z_axis, -2, -1))
        return own_z or z, own_y or y, own_x or x

    @property
    def frame_interval(self) -> float | None:
        return self._step(self.t_axis, "s") or self.header.frame_interval

    def array(self) -> Any:
        """As `rldecon.run` takes it, with its axes and its sizes."""
        name = f"the layer {self.name}"
        lengths = [length or 0 for length in self.voxel_size]
        array = LazyArray(as_sliceable(self.data, name), name, lengths, self.frame_interval or 0)
        array.labels = self.axes
        return array
