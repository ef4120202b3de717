"""A plan's arguments, as the planner of a run takes them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ._arrays import Source, as_tensor, is_file_name, on_host, three_sides, to_numpy
from ._errors import InputError, warn
from ._native import core
from ._options import OPTIONS, as_wholes, is_auto, is_image, picked_planes, set_option, text_of


class OpenPsf:
    """An array, an image file or a spectrum file."""

    def __init__(self, psf: Source, given: dict[str, Any]) -> None:
        self.gpu: int | None = None
        reading = {k: v for k, v in given.items() if k in ("psf_channel", "psf_axes")}
        if is_file_name(psf):
            from ._reading import files

            self.native, notes = files.open_psf(os.fsencode(psf), _settings(reading, 0))
            warn(notes)
            self.ndim = 2 if self.native.shape[0] == 1 else 3
        elif "psf_channel" in reading:
            raise InputError("psf_channel is for a file. Index the array instead.")
        else:
            tensor = as_tensor(psf, "the PSF")
            if reading:
                tensor = _depths_first(tensor, text_of("psf_axes", reading["psf_axes"], "word"))
            self.native, self.gpu, self.ndim = core.Psf(tensor), tensor.gpu, len(tensor.shape)
        self.takes_stacks = (self.native.stored_model or given.get("model")) == "volume"

    def frame_shape(self, given: Sequence[int] | None) -> tuple[int, ...]:
        own = self.native.shape[-self.ndim if self.takes_stacks else 1 :]
        return tuple(as_wholes(own if given is None else given, "frame_shape", (2, 3)))

    def arguments(
        self, frame_shape: Sequence[int], given: dict[str, Any]
    ) -> tuple[core.Psf, tuple[int, ...], core.Settings, dict[str, core.Tensor]]:
        images = {k: on_host(as_tensor(v, k)) for k, v in given.items() if is_image(k, v)}
        others = {name: value for name, value in given.items() if name not in images}
        settings = _settings(on_gpu(others, self.gpu), self.native.shape[0])
        if "cache" in given:
            from ._reading import files

            files.use_cache(settings)
        return self.native, three_sides(frame_shape), settings, images

    def volume_shape(self, sides: Sequence[int], frame_shape: Sequence[int]) -> tuple[int, ...]:
        """2D if both the PSF and the frame are."""
        return tuple(sides[-max(self.ndim, len(frame_shape)) :])


def _depths_first(psf: core.Tensor, axes: object) -> core.Tensor:
    letters, wanted = str(axes).upper(), "ZYX"[-len(psf.shape) :]
    if sorted(letters) != sorted(wanted):
        raise InputError(f"psf_axes: {axes!r} is not {wanted} in some order, as this array needs")
    if letters == wanted:
        return psf
    ordered = as_tensor(to_numpy(psf).transpose(*map(letters.index, wanted)), "the PSF")
    return ordered if psf.gpu is None else core.on_gpu(psf.gpu, ordered.shape, ordered)


def _settings(given: dict[str, Any], psf_depth: int) -> core.Settings:
    settings = core.Settings()
    for name, value in given.items():
        is_slice = name == "planes" and isinstance(value, slice)
        set_option(settings, OPTIONS[name], picked_planes(value, psf_depth) if is_slice else value)
    return settings


def on_gpu(given: dict[str, Any], *gpus: int | None) -> dict[str, Any]:
    """Unless a device is named, the work goes to the first GPU that holds some of the data."""
    gpu = next((gpu for gpu in gpus if gpu is not None), None)
    if gpu is None or given.get("device", "auto") != "auto":
        return given
    return {**given, "device": f"cuda:{gpu}"}


def fit_to_volumes(
    chosen: dict[str, Any], given: dict[str, Any], frame_shape: Sequence[int], *volumes: object
) -> dict[str, Any]:
    """The box of a chosen support gives way to the frame, if one of `volumes` has its size."""
    sides = tuple(frame_shape[-2:])
    is_whole = any(tuple(getattr(volume, "shape", ()))[-2:] == sides for volume in volumes)
    names_box = bool(given.keys() & {"crop", "box"}) or not is_auto(given.get("support", "auto"))
    if names_box or not is_whole or "support" not in chosen:
        return chosen
    return {k: v for k, v in chosen.items() if k != "box"} | {"crop": (0, 0, *sides)}
