"""One position or scene of a vendor's file, and what the formats share in describing it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._lazy import Channel

Triple: TypeAlias = Sequence[float | None]
"""z, y and x in micrometres."""

# A damaged header must not exhaust memory. This many planes take days to record.
_MOST_PLANES = 30_000_000

OTHER_CHANNEL = "Choose another with --channel"


class Malformed(Exception):
    """Why a file cannot be read, without its name."""


@dataclass(frozen=True, kw_only=True)
class Image:
    stored: NDArray[np.bool_]
    """For each frame, channel and depth, whether the file has that plane."""
    shape: tuple[int, int]
    colours: int = 1
    dtype: np.dtype[Any]
    read: Callable[[int, int, int, int, slice, slice], NDArray[Any]]
    """Takes a frame, channel, colour and depth that were stored, and then rows and columns."""
    voxel_size: Triple
    centre: Triple = (None, None, None)
    """Where the middle of the first plane lies on the stage."""
    frame_interval: float | None = None
    bits: int = 0
    channels: Sequence[Channel] = ()
    notes: Sequence[str] = ()

    @property
    def position(self) -> Triple:
        # Without a motorised stage, files give zeros.
        if not any(self.centre):
            return None, None, None
        z, y, x = self.centre
        y, x = (
            at - (size - 1) / 2 * step if at is not None and step else None
            for at, size, step in zip((y, x), self.shape, self.voxel_size[1:], strict=True)
        )
        return z, y, x


def number(value: Any, factor: float = 1) -> float | None:
    """Files give nothing, NaN or any text for what they do not know."""
    try:
        # Twelve digits drop the rounding of a change of unit.
        return float(f"{float(value) * factor:.12g}") if math.isfinite(float(value)) else None
    except (TypeError, ValueError):
        return None


def positive(value: Any, factor: float = 1) -> float | None:
    """For a quantity that cannot be 0 or -1, they give those too."""
    known = number(value, factor)
    return known if known and known > 0 else None


def median_step(times: ArrayLike) -> float | None:
    """A pause, or a frame that has no time, does not move it."""
    steps = np.diff(np.asarray(times, float))
    steps = steps[steps > 0]
    return positive(np.median(steps)) if len(steps) else None


def plane_offsets(first: int, *axes: tuple[int, int]) -> NDArray[np.int64]:
    """Where each plane is, given the size and the stride of each axis."""
    sizes = [size for size, _ in axes]
    if min(sizes) < 1 or math.prod(sizes) > _MOST_PLANES:
        raise Malformed(f"its header is damaged: it states the sizes {sizes}")
    steps = np.ix_(*(np.arange(size) * stride for size, stride in axes))
    return np.asarray(sum(steps, first), np.int64)


def read_bytes(path: str, offset: int, count: int) -> bytes:
    with open(path, "rb") as file:
        if offset < 0 or count < 0 or offset + count > file.seek(0, 2):
            raise Malformed("the file was cut short")
        file.seek(offset)
        return file.read(count)


def read_window(
    path: str,
    offset: int,
    dtype: np.dtype[Any],
    strides: tuple[int, int],
    rows: slice,
    columns: slice,
) -> NDArray[Any]:
    """From an uncompressed plane that begins at `offset`. The strides are in bytes."""
    height, width = rows.stop - rows.start, columns.stop - columns.start
    first = offset + rows.start * strides[0] + columns.start * strides[1]
    row = (width - 1) * strides[1] + dtype.itemsize
    # Between the rows of an xzy scan lies the rest of the stack.
    if strides[0] > 8 * row:
        data = b"".join(read_bytes(path, first + y * strides[0], row) for y in range(height))
        strides = row, strides[1]
    else:
        data = read_bytes(path, first, (height - 1) * strides[0] + row)
    return np.ndarray((height, width), dtype, data, 0, strides)
