"""Recordings on a file system that the workers share, read as `rldecon run` reads them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Literal, cast

import dask.array as da
import numpy as np

from .._arrays import is_file_name
from .._errors import InputError, warn
from .._lazy import RECORDINGS
from .._native import FileName, Floats
from .._options import as_whole
from .._reading import files, read_frame
from ._worker_plan import PerWorker, absolute


class Recording(PerWorker):
    """The frames of some files. A worker keeps the last file open, since it may hold thousands."""

    def __init__(
        self, names: list[FileName], stacks: bool, channel: int | None, axes: str, pattern: str
    ) -> None:
        super().__init__()
        self.stacks, self.channel, self.axes = stacks, channel, axes
        inputs = [os.fsencode(absolute(name)) for name in names]
        self.frames, self.shape, notes = files.list_frames(
            inputs, stacks, channel, axes, os.fsencode(pattern)
        )
        warn(notes)
        self.files = sorted(
            {os.fsencode(f) for name, *_, planes in self.frames for f in (name, *planes)}
        )

    def read(self, number: int) -> Floats:
        name, index, problem, planes = self.frames[number]
        if problem:
            raise InputError(problem)
        with self._turn:
            if self._made is None or self._made[0] != name:
                parts = list(map(os.fsencode, planes))
                image = files.open_image(
                    os.fsencode(name), self.stacks, self.channel, self.axes, parts
                )
                self._made = name, image
            image = self._made[1]
        if image.shape != self.shape:
            raise InputError(f"{name}: its shape has changed since the run began")
        image.require_stored(index)
        return read_frame(image, index)


def _read_block(recording: Recording, block_id: tuple[int, ...] = ()) -> Floats:
    frame = recording.read(block_id[0])
    return frame[None] if recording.stacks else frame


def read_frames(
    inputs: FileName | Iterable[FileName],
    *,
    model: Literal["light-field", "volume"] = "light-field",
    channel: int | None = None,
    axes: str = "",
    pattern: str = "",
) -> da.Array:
    """Files, folders and stacks as a lazy float32 [T, Y, X], or [T, Z, Y, X] for volumes."""
    if model not in ("light-field", "volume"):
        raise InputError(f"model: {model!r} is not one of light-field, volume")
    stacks = model == "volume"
    names = [inputs] if is_file_name(inputs) else list(cast(Iterable[FileName], inputs))
    channel = None if channel is None else as_whole(channel, "channel")
    recording = Recording(names, stacks, channel, axes, pattern)
    sides = recording.shape if stacks else recording.shape[1:]
    key = recording.as_key("recording")
    RECORDINGS[str(key.key)] = recording
    frames = da.map_blocks(
        _read_block,
        key,
        chunks=((1,) * len(recording.frames), *((side,) for side in sides)),
        meta=np.empty((0,) * (1 + len(sides)), np.float32),
    )
    return cast(da.Array, frames)
