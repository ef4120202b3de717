"""napari shows each channel as a layer. These are the layers that make one image."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import dask.array
import numpy as np

FILE = "rldecon_file"
"""In a layer's metadata, the name by which the command opens its image."""
CHANNEL = "rldecon_channel"
"""And which channel of that it is."""
PLANES = "rldecon-planes-"
"""How the Dask arrays of our reader are named."""
IS_SOLVING = ContextVar("is_solving", default=False)
"""Set while a run reads, for which a plane that was never stored must be an error."""


def file_of(layer: Any) -> str | None:
    return layer.metadata.get(FILE) or layer.source.path  # type: ignore[no-any-return]


def channel_groups(layers: Iterable[Any]) -> list[list[Any]]:
    """Layers of one origin and grid. Unless they are numbered, all but the first are additive."""
    groups: list[list[Any]] = []
    latest: dict[Any, list[Any]] = {}
    for layer in layers:
        origin = file_of(layer), id(layer.metadata.get("rldecon"))
        key = origin, tuple(layer.data.shape), tuple(layer.scale), tuple(layer.translate)
        group, number = latest.get(key, []), layer.metadata.get(CHANNEL)
        is_taken = number in (other.metadata.get(CHANNEL) for other in group)
        if not group or (layer.blending != "additive" if number is None else is_taken):
            group = latest[key] = []
            groups.append(group)
        group.append(layer)
    return [sorted(group, key=lambda one: one.metadata.get(CHANNEL, 0)) for group in groups]


def name_of(layers: Sequence[Any]) -> str:
    if len(layers) == 1:
        return str(layers[0].name)
    if file := file_of(layers[0]):
        return re.sub(r"(\.ome)?\.\w+(?=(:\d+)?$)", "", os.path.basename(file.rstrip("/")))
    names = [layer.name for layer in layers]
    common = os.path.commonprefix(names)  # noqa: RUF071 (these are no paths)
    return common.rstrip(" :_-[(") or "+".join(names)


def is_from_reader(array: Any) -> bool:
    """Also if it was computed from such an array."""
    return isinstance(array, dask.array.Array) and any(PLANES in name for name in array.dask.layers)


class StackedChannels:
    """Arrays of one shape along a new first axis, for a run. None of them is copied."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self._arrays = arrays
        self.shape = (len(arrays), *arrays[0].shape)
        self.dtype = np.result_type(*(array.dtype for array in arrays))
        chunks = getattr(arrays[0], "chunks", None)
        self.chunks = (1, *chunks) if isinstance(chunks, tuple) else None

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        part = self._arrays[key[0]][key[1:]]
        if not is_from_reader(part):
            return part
        token = IS_SOLVING.set(True)
        try:
            # On this thread, and past the cache in which napari keeps what it has shown.
            return part.compute(scheduler="synchronous", callbacks=[])
        finally:
            IS_SOLVING.reset(token)
