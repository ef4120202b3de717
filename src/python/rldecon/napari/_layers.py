"""Layers as the inputs of a run."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._arrays import as_sliceable
from .._errors import Error
from .._lazy import Channel, LazyArray
from .._reading import files
from ._axes import Axis
from ._channels import CHANNEL, StackedChannels, file_of, is_from_reader, name_of

Lengths = tuple[float | None, float | None, float | None]


class Header(NamedTuple):
    """What a file states, and napari's own reader drops."""

    letters: str = ""
    sizes: Sequence[int] = ()
    voxel_size: Lengths = (None, None, None)
    position: Lengths = (None, None, None)
    frame_interval: float | None = None
    significant_bits: int = 0
    channels: Sequence[Channel] = ()


@functools.lru_cache(maxsize=32)
def _header_of(name: str, modified: int) -> Header:
    """The command line is rewritten at every keystroke, and a folder's header is slow to read."""
    header = files.describe(os.fsencode(name))
    header["channels"] = [Channel(**channel) for channel in header["channels"]]
    return Header(**header)


def header_of(name: str) -> Header:
    """Empty if the command cannot read the file. The name may end in a scene, after a colon."""
    with contextlib.suppress(Error, OSError):
        file = name if os.path.exists(name) else name.rpartition(":")[0]
        return _header_of(name, os.stat(file).st_mtime_ns)
    return Header()


def _channel_numbers(layers: Sequence[Any], channels: Sequence[Channel]) -> list[int] | None:
    """Which of a file's channels the layers are. Other plugins' readers name layers after them."""

    def number(layer: Any) -> int | None:
        named = [
            i for i, channel in enumerate(channels) if channel.name and channel.name in layer.name
        ]
        longest = max(named, key=lambda i: len(channels[i].name), default=None)
        return layer.metadata.get(CHANNEL, longest)  # type: ignore[no-any-return]

    numbers = [found for found in map(number, layers) if found in range(len(channels))]
    if len(set(numbers)) == len(layers):
        return numbers  # type: ignore[return-value]
    return list(range(len(layers))) if len(layers) == len(channels) else None


class LayerInput:
    """A layer, or one for each channel, as it was when a run began.

    The run's thread may use this, but not the `layers`.
    """

    def __init__(self, layers: Sequence[Any]) -> None:
        first = layers[0]
        self.layers, self.name = layers, name_of(layers)
        arrays = [layer.data[0] if layer.multiscale else layer.data for layer in layers]
        self.data = arrays[0]
        places = first.axis_labels, self.data.shape, first.scale, first.translate, first.units
        self.axes = [
            Axis(str(name), size, float(scale), float(translate), unit)
            for name, size, scale, translate, unit in zip(*places, strict=False)
        ]
        """Without that of an RGB layer's colours."""
        self.is_rgb: bool = getattr(first, "rgb", False)
        self.is_stacked = len(layers) > 1 or is_from_reader(self.data)
        """Whether its first axis goes through the layers."""
        if self.is_stacked:
            self.data = StackedChannels(arrays)
            self.axes.insert(0, Axis("C", len(layers)))
        self._long_axes = [i for i, axis in enumerate(self.axes) if axis.size > 1]
        self.file: str | None = None
        """The file from which the command reads just this."""
        self.channel: int | None = None
        """Its channel, if this is one of several."""
        self.header = Header()
        if file := file_of(first):
            self._adopt(os.path.abspath(file), header_of(file))

    def _adopt(self, file: str, header: Header) -> None:
        sizes = [size for size in self.data.shape if size > 1]
        if sizes == header.sizes and len(self.layers) == 1:
            self.file, self.header = file, header
        elif colours := re.search("[CS]", header.letters):
            others = list(header.sizes)
            count = others.pop(colours.start())
            is_split = len(self.layers) > 1
            if others != sizes[is_split:]:
                return
            stated = list(header.channels or [Channel()])
            stated = stated if len(stated) == count else stated[:1] * count
            numbers = _channel_numbers(self.layers, stated) or []
            if numbers == list(range(count)) or len(numbers) == 1:
                self.file, self.channel = file, None if is_split else numbers[0]
            letters = "C" * is_split + header.letters.replace(colours[0], "")
            self.header = header._replace(letters=letters, channels=[stated[i] for i in numbers])
        self.name_axes(self.header.letters.removesuffix("S"), keep=True)

    def name_axes(self, letters: str, *, keep: bool = False) -> None:
        """As a file or --axes does, which both pass over axes of size 1."""
        if len(letters) == len(self._long_axes):
            for axis, letter in zip(self._long_axes, letters.upper(), strict=True):
                if letter in "TCZYX" and not (keep and self._letter(axis) in "TCZ"):
                    self.axes[axis] = replace(self.axes[axis], name=letter)

    def _letter(self, axis: int) -> str:
        """Q if the axis has no name that tells what it is."""
        if (from_end := axis - len(self.axes)) >= -2:
            return "YX"[from_end]
        initial = self.axes[axis].name[:1].upper()
        return initial if initial in ("T", "C", "Z") else "Q"

    @property
    def letters(self) -> str:
        return "".join(map(self._letter, self._long_axes))

    def roles(self, *, is_stack: bool) -> dict[str, int]:
        """Where T, C and Z are, for a run that takes it as z-stacks or else as frames."""
        outer = [axis for axis in self._long_axes if axis < len(self.axes) - 2]
        letters = {self._letter(axis): axis for axis in outer}
        roles = {
            "C": letters.get("C"),
            "Z": letters.get("Z", letters.get("Q")) if is_stack else None,
        }
        roles["T"] = next((axis for axis in outer if axis not in roles.values()), None)
        return {letter: axis for letter, axis in roles.items() if axis is not None}

    def _step(self, axis: int | None, unit: str, stated: float | None) -> float | None:
        """The layer's, or else its file's."""
        if axis is None:
            return stated
        step, own, x = abs(self.axes[axis].scale), self.axes[axis].unit, self.axes[-1]
        if own.is_compatible_with(unit):
            step = float(f"{(step * own).m_as(unit):.9g}")
        # By napari's custom, a scale without units is in micrometres.
        elif not (unit == "um" and str(own) == str(x.unit) == "pixel" and abs(x.scale) != 1):
            return stated
        return stated if stated and math.isclose(step, stated, rel_tol=1e-6) else step

    @property
    def voxel_size(self) -> Lengths:
        """z, y and x in micrometres."""
        axes = self.roles(is_stack=True).get("Z"), -2, -1
        z, y, x = map(self._step, axes, ["um"] * 3, self.header.voxel_size)
        return z, y, x

    @property
    def frame_interval(self) -> float | None:
        time = self.roles(is_stack="Z" in self.letters).get("T")
        return self._step(time, "s", self.header.frame_interval)

    def array(self) -> Any:
        """As `rldecon.run` takes it, with its axes, its sizes and its optics."""
        name = f"the layer {self.name}" if len(self.layers) == 1 else self.name
        lengths = [length or 0 for length in self.voxel_size]
        data = as_sliceable(self.data, name)
        array = LazyArray(data, name, lengths, self.frame_interval or 0, self.header.channels)
        array.labels = [axis.name for axis in self.axes] + ["s"] * self.is_rgb
        array.position, array.significant_bits = self.header.position, self.header.significant_bits
        return array
