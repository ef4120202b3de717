"""DeltaVision's variant of MRC: a header, a record for each section, and then the sections."""

from __future__ import annotations

import functools
import math
import os
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._lazy import Channel
from .image import (
    Image,
    Malformed,
    median_step,
    number,
    plane_offsets,
    positive,
    read_bytes,
    read_window,
)
from .optics import completed

_HEADER_BYTES = 1024
_TYPES = {0: "u1", 1: "i2", 2: "f4", 3: "c8", 4: "c8", 5: "i2", 6: "u2", 7: "i4"}
# By the header's number, the fastest first. P is the panel or position.
_ORDERS = (
    *("ZTCP", "CZTP", "ZCTP", "ZPCT", "ZCPT", "CZPT", "CPTZ", "PCTZ"),
    *("PTCZ", "PZCT", "PCZT", "CPZT", "CTPZ", "TCPZ", "TPCZ"),
)
_WITH_PANELS = 100
_ELECTRON_TILT_SERIES = 5
# Places among a record's floats.
_TIME, _STAGE, _EXCITATION, _EMISSION = 1, slice(4, 1, -1), 10, 11


def list_images(lenses: Any, path: str) -> list[Callable[[], Image]]:
    file = _File(lenses, path)
    return [functools.partial(file.image, sections) for sections in file.positions()]


class _File:
    def __init__(self, lenses: Any, path: str) -> None:
        self.path, self.header = path, read_bytes(path, 0, _HEADER_BYTES)
        if self.header[96:98] not in (b"\xa0\xc0", b"\xc0\xa0"):
            raise Malformed("it lacks the magic number of a DeltaVision file")
        self.order = "<" if self.header[96] == 0xA0 else ">"
        self.width, self.height, self.count, mode = self.fields("4i", 0)
        if mode not in _TYPES:
            raise Malformed(f"its pixel type {mode} is not known")
        if min(self.width, self.height, self.count) < 1:
            raise Malformed("its header states an empty image")
        self.dtype = np.dtype(self.order + _TYPES[mode])
        self.kind, lens = self.fields("hH", 160)
        self.lens = lenses.D.get(lens, {})
        (extended,) = self.fields("i", 92)
        self.start = _HEADER_BYTES + extended
        self.section_bytes = self.width * self.height * self.dtype.itemsize
        self.whole_sections = (os.path.getsize(path) - self.start) // self.section_bytes
        integers, floats = self.fields("2H", 128)
        self.records: NDArray[Any] | None = None
        if floats > _EMISSION and extended >= (size := 4 * (integers + floats) * self.count):
            records = np.frombuffer(read_bytes(path, _HEADER_BYTES, size), self.order + "f4")
            self.records = records.reshape(self.count, -1)[:, integers:]
        # The header has them as float32, in which 0.2 is 0.20000000298.
        self.voxel_size = [positive(f"{size:.7g}") for size in reversed(self.fields("3f", 40))]
        # Programs that know no size write 1, and electron microscopes write angstroms.
        if self.voxel_size == [1, 1, 1] or self.kind == _ELECTRON_TILT_SERIES:
            self.voxel_size = [None] * 3

    def fields(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack_from(self.order + layout, self.header, offset)

    def positions(self) -> NDArray[np.int64]:
        """The sections' numbers, as positions, T, C, Z."""
        frames, sequence = self.fields("Hh", 180)
        sizes = {"P": 1, "T": frames or 1, "C": self.fields("H", 196)[0] or 1}
        # Other programs keep this kind of header, and write their titles over its counts.
        if self.kind == _WITH_PANELS and 0 <= self.fields("i", 880)[0] <= self.count:
            sizes["P"] = self.fields("i", 880)[0] or 1
            if frames in (0, 0xFFFF):
                sizes["T"] = self.fields("i", 852)[0] or sizes["T"]
        if not 0 <= sequence < len(_ORDERS):
            raise Malformed(f"its order of sections, number {sequence}, is not known")
        sizes["Z"], left = divmod(self.count, math.prod(sizes.values()))
        if left:
            raise Malformed(
                f"its {self.count} sections make no whole stacks for {sizes['C']} channels, "
                f"{sizes['T']} frames and {sizes['P']} panels"
            )
        order = _ORDERS[sequence]
        strides = {
            axis: math.prod(map(sizes.__getitem__, order[: order.index(axis)])) for axis in order
        }
        sections = plane_offsets(0, *((sizes[axis], strides[axis]) for axis in "PTCZ"))
        points = self.visited_points(sections[0, :, 0, 0]) if sizes["P"] == 1 else 1
        if points > 1:
            sections = sections.reshape(-1, points, *sections.shape[2:]).swapaxes(0, 1)
        return sections

    def visited_points(self, sections: NDArray[np.int64]) -> int:
        """Without panels, the points that the stage visits in turn are counted as frames."""
        if self.records is None or not self.voxel_size[2]:
            return 1
        places = self.records[sections[sections < self.whole_sections], _STAGE][:, 1:]
        # Drift and tracking move it by far less than this.
        apart = self.voxel_size[2] * min(self.width, self.height) / 4
        is_elsewhere = np.abs(places - places[:1]).max(axis=1) > apart
        points = 1 + int(np.argmin([*is_elsewhere[1:], False]))
        repeats = (np.abs(places[points:] - places[:-points]) <= apart).all()
        return points if repeats and places.any(axis=1).all() and not len(sections) % points else 1

    def image(self, sections: NDArray[np.int64]) -> Image:
        records, size = self.records, self.dtype.itemsize

        def read(t: int, c: int, _: int, z: int, rows: slice, columns: slice) -> NDArray[Any]:
            offset = self.start + int(sections[t, c, z]) * self.section_bytes
            # The bottom row is stored first.
            rows = slice(self.height - rows.stop, self.height - rows.start)
            strides = self.width * size, size
            return read_window(self.path, offset, self.dtype, strides, rows, columns)[::-1]

        stored = sections < self.whole_sections
        if records is not None and records[0].any():
            # Room that was set aside and never filled has neither a record nor a sample.
            for place in zip(*np.nonzero(stored & ~records[sections].any(axis=-1)), strict=True):
                t, c, z = map(int, place)
                stored[place] = read(t, c, 0, z, slice(0, self.height), slice(0, self.width)).any()
        first = np.zeros((sections.shape[1], 12)) if records is None else records[sections[0, :, 0]]
        waves = self.fields("5h", 198)
        # Raw structured illumination has several phases at each depth, as sections along z.
        depths = np.empty(0) if records is None else records[sections[0, 0], _STAGE][:, 0]
        has_phases = len(set(depths[:5])) == 1 < len(set(depths)) <= len(depths) / 5
        return Image(
            stored=stored,
            shape=(self.height, self.width),
            dtype=self.dtype,
            read=read,
            voxel_size=self.voxel_size,
            centre=[number(f"{at:.7g}") for at in first[0, _STAGE]],
            frame_interval=None
            if records is None
            else median_step(records[sections[:, 0, 0], _TIME]),
            notes=[f"it was cut short after {self.whole_sections} of its {self.count} sections"]
            if self.whole_sections < self.count
            else [],
            channels=[
                self.channel(
                    waves[c] if c < len(waves) else record[_EMISSION],
                    record[_EXCITATION],
                    has_phases,
                )
                for c, record in enumerate(first)
            ],
        )

    def channel(self, emission: float, excitation: float, has_phases: bool) -> Channel:
        # softWoRx notes in the header's titles what it has done to the samples.
        processed = "softWoRx's deconvolution" if b"DECON3D:" in self.header else ""
        method = "structured illumination" if has_phases else processed
        channel = Channel(
            # The polariser, which is in place for transmitted light, has a negative wavelength.
            modality="transmitted" if emission < 0 else "other" if method else "widefield",
            method=method,
            objective=self.lens.get("name", ""),
            na=self.lens.get("lensNA"),
            magnification=self.lens.get("magnification"),
            emission=positive(emission),
            excitation=positive(excitation),
        )
        return completed(channel, self.lens.get("immersion", ""))
