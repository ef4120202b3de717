"""Arrays that a run reads a piece at a time, so that they need never be in memory whole."""

from __future__ import annotations

import math
import mmap
import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

_MOST_BLOCK_BYTES = 512_000_000

RECORDINGS: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
"""By their keys in Dask's graphs, those that rldecon.dask reads, with their `files`."""

Modality: TypeAlias = Literal[
    "unknown", "widefield", "confocal", "lightsheet", "transmitted", "other"
]


@dataclass(frozen=True)
class Channel:
    """What a file says of one channel. src/formats/metadata.hpp has the meanings and units."""

    name: str = ""
    colour: int | None = None
    modality: Modality = "unknown"
    method: str = ""
    objective: str = ""
    na: float | None = None
    index: float | None = None
    magnification: float | None = None
    emission: float | None = None
    excitation: float | None = None
    pinhole: float | None = None
    pinhole_airy: float | None = None


class Calibrated:
    """An array of ours that states its voxel size."""

    voxel_size: tuple[float | None, float | None, float | None] | None = None
    """(z, y, x) in micrometres, which `rldecon.run` compares with the image's."""
    channels: Sequence[Channel] = ()
    """If there are several, they are the first of four axes."""


def _files_behind(array: Any) -> tuple[list[bytes], bool]:
    """What a run must not replace while it reads `array`, and whether there may be more."""
    if isinstance(array, np.ndarray):
        while not isinstance(array, np.memmap) and getattr(array, "base", None) is not None:
            array = array.base
        if isinstance(array, np.memmap) and array.filename:
            return [os.fsencode(array.filename)], False
        return [], isinstance(getattr(array, "obj", array), mmap.mmap | np.memmap)
    if isinstance(root := getattr(getattr(array, "store", None), "root", None), Path):  # Zarr
        return [bytes(root / array.path)], False
    if type(array).__module__.startswith("h5py") and array.file.driver == "sec2":
        # Its name may be relative to a folder that the process has left.
        descriptor = f"/proc/self/fd/{array.file.id.get_vfd_handle()}"
        return [os.readlink(descriptor.encode())], bool(array.is_virtual or array.external)
    files = []
    for name, layer in getattr(getattr(array, "dask", None), "layers", {}).items():
        if name in RECORDINGS:
            files += RECORDINGS[name].files
        elif name.startswith("original-"):  # Dask's name for an array that it wraps.
            files += _files_behind(layer[name])[0]
    return files, True


def _chunk_depth(array: Any) -> int:
    """How many planes the array decodes or computes to give one."""
    # xarray keeps a file's chunks apart from Dask's, which are lists of sizes.
    chunks = getattr(array, "chunks", None) or getattr(array, "encoding", {}).get("chunks")
    if not isinstance(chunks, tuple) or len(chunks) < 3:
        return 1
    return min(int(np.max(chunks[-3])), int(array.shape[-3]))


class LazyArray:
    """Anything with a `shape`, a `dtype` and NumPy's slicing, as `_files.add_array` takes it."""

    def __init__(
        self,
        array: Any,
        name: str,
        voxel_size: Sequence[float] = (0, 0, 0),
        frame_interval: float = 0,
        channels: Sequence[Channel] = (),
    ) -> None:
        """Lengths are z, y and x in micrometres, the interval is in seconds, and 0 is unknown."""
        if any(map(math.isnan, array.shape)):
            raise InputError(f"{name} has an unknown shape. Call its compute_chunk_sizes() first.")
        self.shape = tuple(map(int, array.shape))
        dtype = np.dtype(array.dtype).newbyteorder("=")
        self.dtype = np.dtype(np.float64) if dtype.itemsize > 8 else dtype
        # xarray's are names, and h5py's are objects with a label.
        dims = getattr(array, "dims", None) or getattr(
            getattr(array, "metadata", None), "dimension_names", None
        )
        self.labels = [str(getattr(dim, "label", dim)) for dim in dims or [""] * len(self.shape)]
        self.voxel_size = tuple(map(float, voxel_size))
        self.frame_interval = float(frame_interval)
        self.channels = list(channels)
        """One for each channel, one for all, or none."""
        self.position: Sequence[float | None] = (None, None, None)
        """Of the first voxel's centre on the stage."""
        self.significant_bits = 0
        self.notes: list[str] = []
        self.image_count = 1
        """How many positions or scenes its file holds."""
        self.files, self.has_unknown_file = _files_behind(array)
        self._array = array
        self._depth = _chunk_depth(array)
        slab = self._depth * math.prod(self.shape[-2:]) * self.dtype.itemsize
        # Putting a block together from its chunks takes as much again.
        self.block_bytes = min(2 * slab, _MOST_BLOCK_BYTES) if self._depth > 1 else 0
        self._block: tuple[tuple[Any, ...], NDArray[Any]] | None = None

    def read(
        self, plane: int, top: int, left: int, height: int, width: int, room: int
    ) -> NDArray[np.uint8]:
        """Up to `room` bytes of the planes that share its chunks are kept for the next calls."""
        outer = tuple(map(int, np.unravel_index(plane, self.shape[:-2]))) if self.shape[2:] else ()
        window = (slice(top, top + height), slice(left, left + width))
        step = min(self._depth, room // (2 * height * width * self.dtype.itemsize))
        if step < 2:
            return self._fetch((*outer, *window)).view(np.uint8)
        z = outer[-1]
        first = z - z % self._depth % step
        end = min(first + step, z - z % self._depth + self._depth, self.shape[-3])
        key = (*outer[:-1], slice(first, end), *window)
        if self._block is None or self._block[0] != key:
            self._block = None  # There may be no room for two.
            self._block = key, self._fetch(key)
        return np.asarray(self._block[1][z - first]).view(np.uint8)

    def _fetch(self, key: tuple[Any, ...]) -> NDArray[Any]:
        return np.ascontiguousarray(self._array[key], self.dtype)
