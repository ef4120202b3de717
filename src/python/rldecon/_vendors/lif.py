"""Leica's LIF. Each image is one block of memory, whose strides are in the XML."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from .._lazy import Channel
from .image import (
    Image,
    Malformed,
    Triple,
    median_step,
    number,
    plane_offsets,
    positive,
    read_bytes,
    read_window,
)
from .lif_channels import lif_channels, main_settings

# Values of DimID.
_X, _Y, _Z, _T, _EMISSION, _EXCITATION, _TILE = "1", "2", "3", "4", "5", "9", "10"
_MICROMETRES = {"m": 1e6, "mm": 1e3, "um": 1, "µm": 1, "μm": 1, "nm": 1e-3}
_SECONDS = {"s": 1, "ms": 1e-3, "min": 60, "h": 3600}
# An uncalibrated image has pixels of one metre.
_LARGEST_VOXEL = 1e5


def list_images(liffile: Any, path: str) -> list[Callable[[], Image]]:
    size = os.path.getsize(path)
    head = read_bytes(path, 0, min(size, 513))[13:].decode("utf-16-le", "replace")
    version = re.match(r'<LMSDataContainerHeader Version="([^"]*)"', head)
    if version and version[1] not in ("1", "2"):
        raise Malformed(f"it is of LIF version {version[1]}, and only 1 and 2 are known")
    with liffile.LifFile(path) as file:
        blocks = {name: (block.offset, block.size) for name, block in file.memory_blocks.items()}
    images: list[Callable[[], Image]] = []
    # The package's own list keeps only one of the images that share a name.
    for element in file.xml_element.iter("Element"):
        stated = element.iterfind("Data/Image/ImageDescription/Dimensions/DimensionDescription")
        axes = {axis.get("DimID", ""): axis for axis in stated if _size(axis) > 1}
        # Lifetime data and scans of a line or of x and z are no images to deconvolve.
        if not {_X, _Y} <= axes.keys():
            continue
        memory = next(element.iterfind("Memory"), Element("")).get("MemoryBlockID")
        start, length = blocks.get(memory, (0, 0))
        series = _Series(path, element.findall("Data/Image")[0], axes, start, length, size)
        others = sorted(axes.keys() - {_X, _Y, _Z, _T}, key=lambda axis: -series.along(axis)[1])
        for at in itertools.product(*(range(_size(axes[axis])) for axis in others)):
            images.append(functools.partial(series.image, dict(zip(others, at, strict=True))))
    return images


def _size(axis: Element) -> int:
    return int(number(axis.get("NumberOfElements")) or 0)


def _dtype(channel: Element) -> np.dtype[Any]:
    kind, bits = channel.get("DataType", "0"), int(channel.attrib["Resolution"])
    if kind not in ("0", "1") or not 0 < bits <= 64:
        raise Malformed(f"its data type {kind} of {bits} bits is not known")
    return np.dtype(f"<{'uf'[int(kind)]}{next(n for n in (1, 2, 4, 8) if bits <= 8 * n)}")


@dataclass
class _Series:
    path: str
    xml: Element
    axes: dict[str, Element]
    start: int
    length: int
    file_size: int

    def along(self, axis: str) -> tuple[int, int]:
        """Its size and its stride."""
        if axis not in self.axes:
            return 1, 0
        return _size(self.axes[axis]), int(number(self.axes[axis].get("BytesInc")) or 0)

    def coordinate(self, axis: str, name: str, units: dict[str, float]) -> float | None:
        stated = self.axes.get(axis, Element(""))
        factor = units.get(stated.get("Unit", ""))
        return number(stated.get(name), factor) if factor else None

    def step(self, axis: str, units: dict[str, float]) -> float | None:
        length = self.coordinate(axis, "Length", units)
        return positive(abs(length) / (self.along(axis)[0] - 1)) if length else None

    def wavelength(self, axis: str, place: dict[str, int]) -> float | None:
        """In a spectral scan."""
        first, span = (self.coordinate(axis, name, {"m": 1e9}) for name in ("Origin", "Length"))
        return first + span * place[axis] / (self.along(axis)[0] - 1) if first and span else None

    @functools.cached_property
    def groups(self) -> list[list[Element]]:
        """For each channel, its description, or those of its red, green and blue."""
        stated = self.xml.findall("ImageDescription/Channels/ChannelDescription")
        if not stated:
            raise Malformed("it has no channel")
        is_colour = {channel.get("ChannelTag") for channel in stated} == {"1", "2", "3"}
        colours = 3 if is_colour and len(stated) % 3 == 0 else 1
        return [
            sorted(stated[i : i + colours], key=lambda channel: channel.get("ChannelTag", ""))
            for i in range(0, len(stated), colours)
        ]

    @functools.cached_property
    def channels(self) -> list[Channel]:
        return lif_channels(self.xml, [group[0] for group in self.groups])

    @functools.cached_property
    def times(self) -> NDArray[np.float64]:
        """In seconds, of each plane as it is stored. The file counts tenths of microseconds."""
        ticks = [int(word, 16) for word in self.xml.findtext("TimeStampList", "").split()]
        for stamp in self.xml.iterfind("TimeStampList/TimeStamp"):
            ticks.append(int(stamp.attrib["HighInteger"]) << 32 | int(stamp.attrib["LowInteger"]))
        return np.array([(tick - ticks[0]) / 1e7 for tick in ticks if tick])

    @functools.cached_property
    def plane_bytes(self) -> int:
        return self.along(_Y)[0] * self.along(_Y)[1]

    @functools.cached_property
    def end(self) -> int:
        """Of what was recorded. A stopped series ends in zeros that have no time stamps."""
        end = min(self.start + self.length, self.file_size)
        stamped = self.start + len(self.times) * self.plane_bytes
        if self.start < stamped <= end - self.plane_bytes:
            rest = (
                read_bytes(self.path, at, self.plane_bytes)
                for at in (stamped, end - self.plane_bytes)
            )
            if not any(plane.strip(b"\0") for plane in rest):
                return stamped
        return end

    def image(self, place: dict[str, int]) -> Image:
        (height, y_stride), (width, x_stride) = self.along(_Y), self.along(_X)
        groups = self.groups
        channels = [channel for group in groups for channel in group]
        dtype = np.result_type(*map(_dtype, channels))
        first = self.start + sum(self.along(axis)[1] * i for axis, i in place.items())
        planes = plane_offsets(first, self.along(_T), (1, 0), self.along(_Z))
        ends = [
            max(int(each.attrib["BytesInc"]) + _dtype(each).itemsize for each in group)
            + (height - 1) * y_stride
            + (width - 1) * x_stride
            for group in groups
        ]

        def read(t: int, c: int, s: int, z: int, rows: slice, columns: slice) -> NDArray[Any]:
            channel = groups[c][s]
            offset = int(planes[t, 0, z]) + int(channel.attrib["BytesInc"])
            return read_window(
                self.path, offset, _dtype(channel), (y_stride, x_stride), rows, columns
            )

        stored = planes + np.array(ends)[:, None] <= self.end
        measured = None
        if len(self.times) * self.plane_bytes == self.end - self.start:
            numbers = (planes[stored[:, 0, 0], 0, 0] - self.start) // self.plane_bytes
            measured = median_step(self.times[numbers])
        steps = (self.step(axis, _MICROMETRES) for axis in (_Z, _Y, _X))
        emission, excitation = (self.wavelength(axis, place) for axis in (_EMISSION, _EXCITATION))
        return Image(
            stored=stored,
            shape=(height, width),
            colours=len(groups[0]),
            dtype=dtype,
            read=read,
            voxel_size=[step if step and step < _LARGEST_VOXEL else None for step in steps],
            centre=self.centres[min(place.get(_TILE, 0), len(self.centres) - 1)],
            frame_interval=measured or self.step(_T, _SECONDS),
            bits=max(int(channel.attrib["Resolution"]) for channel in channels),
            channels=[
                replace(
                    each,
                    emission=emission or each.emission,
                    excitation=excitation or each.excitation,
                )
                for each in self.channels
            ],
        )

    @functools.cached_property
    def centres(self) -> list[Triple]:
        """Of each tile, or of the one field."""
        settings = main_settings(self.xml)
        z = self.coordinate(_Z, "Origin", _MICROMETRES)
        z = number(settings.get("ZPosition"), 1e6) if z is None else z
        points = [(settings.get("StagePosY"), settings.get("StagePosX"))]
        for scan in self.xml.iterfind("Attachment[@Name='TileScanInfo'][Tile]"):
            points = [(tile.get("PosY"), tile.get("PosX")) for tile in scan.iterfind("Tile")]
            settings = scan.attrib
        # The image's axes may be turned against the stage's.
        if settings.get("SwapXY") == "1":
            points = [(x, y) for y, x in points]
        down, right = (-1e6 if settings.get(flip) == "1" else 1e6 for flip in ("FlipY", "FlipX"))
        return [(z, number(y, down), number(x, right)) for y, x in points]
