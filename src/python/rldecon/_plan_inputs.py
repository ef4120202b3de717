"""All that a plan is made from, checked against itself but with nothing yet computed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ._arrays import Source, as_tensor, is_file_name, three_sides
from ._errors import InputError, warn
from ._native import core
from ._options import PlanOptions, as_wholes, given_options, plan_settings, start_from
from ._vendors import is_vendor_file


class OpenPsf:
    """An array, an image file or a spectrum file."""

    def __init__(self, psf: Source, given: dict[str, Any]) -> None:
        self.gpu: int | None = None
        self.file_hash: str | None = None
        if is_file_name(psf) and not is_vendor_file(psf):
            from ._reading import files

            # A spectrum file compares its own options later, once the depth is known.
            reading = {k: v for k, v in given.items() if k in ("psf_channel", "psf_axes")}
            self.native, self.file_hash, notes = files.open_psf(
                os.fsencode(psf), plan_settings(reading, 0)
            )
            warn(notes)
            self.ndim = 2 if self.native.shape[0] == 1 else 3
        elif given.keys() & {"psf_channel", "psf_axes"}:
            if is_file_name(psf):
                raise InputError("With a vendor's file, psf_channel and psf_axes need rldecon.run.")
            raise InputError("psf_channel and psf_axes are for a file. Index the array instead.")
        else:
            self._tensor = as_tensor(psf, "the PSF")
            self.native = core.Psf(self._tensor)
            self.gpu, self.ndim = self._tensor.gpu, len(self._tensor.shape)
        self.takes_stacks = (self.native.stored_model or given.get("model")) == "volume"
        self.is_3d = self.takes_stacks and self.ndim == 3


class PlanInputs:
    def __init__(
        self, psf: Source | OpenPsf, frame_shape: Sequence[int] | None, options: PlanOptions
    ) -> None:
        self.given = given_options(options)
        self.psf = psf if isinstance(psf, OpenPsf) else OpenPsf(psf, self.given)
        psf_shape = self.psf.native.shape
        if frame_shape is None:
            frame_shape = psf_shape[-self.psf.ndim :] if self.psf.takes_stacks else psf_shape[1:]
        self.frame_shape = tuple(as_wholes(frame_shape, "frame_shape", (2, 3)))
        self._frame = three_sides(self.frame_shape)
        self._ndim = max(self.psf.ndim, len(self.frame_shape))
        self.settings = plan_settings(on_gpu(self.given, self.psf.gpu), psf_shape[0])

    def volume_shape(self) -> tuple[int, ...]:
        """2D if both the PSF and the frame are. It needs no device."""
        return core.volume_shape_for(self.psf.native, self._frame, self.settings)[-self._ndim :]

    def check_run(self, iterations: int | None, init: object, stop: float) -> None:
        """Raises now what every frame would."""
        start = start_from(init)
        core.check_run(self.psf.native, self.settings, iterations or 0, start, stop)
        wanted = self.volume_shape()
        if isinstance(start, core.Tensor) and three_sides(start.shape) != three_sides(wanted):
            raise InputError(f"init has shape {tuple(start.shape)}, but the result {wanted}")

    def make_plan(self) -> core.Plan:
        psf = self.psf.native
        try:
            if "cache" in self.given and psf.stored_model is None:
                from ._reading import files

                psf = files.through_cache(psf, self._frame, self.settings)
            return core.Plan(psf, self._frame, self.settings)
        finally:
            warn(self.settings.warnings)


def on_gpu(given: dict[str, Any], *gpus: int | None) -> dict[str, Any]:
    """Unless a device is named, the work goes to the first GPU that holds some of the data."""
    gpu = next((gpu for gpu in gpus if gpu is not None), None)
    if gpu is None or given.get("device", "auto") != "auto":
        return given
    return {**given, "device": f"cuda:{gpu}"}
