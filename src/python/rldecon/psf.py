"""PSFs from the optics or from beads, as `rldecon psf` makes them.

Every flag is a keyword of the same name, `output` and `preview` too. Wavelengths are in
nanometres, and other lengths in micrometres. `like` and the beads may be files or arrays.
`cancel` is that of `rldecon.run`.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

import numpy as np

from ._arrays import Floats, Source, is_file_name
from ._errors import warn
from ._native import core
from ._options import as_switch, refuse_unknown, text_of
from ._run import lend_array, lend_vendor_files, stop_on

__all__ = ["Psf", "beads", "confocal", "gaussian", "lightsheet", "widefield"]


class Psf(np.ndarray[Any, np.dtype[np.float32]]):
    """An array that adds up to 1. In its slices and copies, these attributes are None."""

    voxel_size: tuple[float | None, float | None, float | None] | None = None
    """(z, y, x) in micrometres, which `rldecon.run` compares with the image's."""
    report: dict[str, Any] | None = None
    """What `rldecon psf --json` prints."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is a plain array or number."""
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_psf, (np.asarray(self), self.report)


def _as_psf(samples: Floats, report: dict[str, Any] | None) -> Psf:
    psf = samples.view(Psf)
    if report is not None:
        psf.voxel_size, psf.report = tuple(report["voxel_size_um"]), report
    return psf


def _make(kind: str, options: dict[str, Any]) -> Psf:
    from ._reading import files

    settings = core.Settings()
    stop_on(options.pop("cancel", None), settings)
    types = {name: option.type for name, option in files.psf_options(kind).items()}
    refuse_unknown(options, list(types), f"psf.{kind}")
    texts = []
    for name, value in options.items():
        if value is None or (types[name] == "toggle" and not as_switch(value, name)):
            continue
        if types[name] == "inputs":
            text = value if is_file_name(value) else lend_array(settings, name, value)
        else:
            text = "" if types[name] == "toggle" else text_of(name, value, types[name])
        texts.append((name, os.fsencode(text)))
    with contextlib.ExitStack() as open_files:
        lend_vendor_files(settings, [options.get("like"), options.get("image")], open_files)
        try:
            samples, printed = files.make_psf(kind, texts, settings)
        finally:
            warn(settings.warnings)
    report = json.loads(printed)
    stack = np.frombuffer(samples, np.float32).reshape(report["shape"])
    return _as_psf(stack[0] if len(stack) == 1 else stack, report)


def widefield(**options: Any) -> Psf:
    """Needs `na`, `index`, `wavelength`, `pixel_size` and `z_step`, unless `like` states them.

    `sample_index` and `depth` add spherical aberration.
    """
    return _make("widefield", options)


def confocal(**options: Any) -> Psf:
    """As `widefield`, with `excitation`, and `pinhole` in Airy units."""
    return _make("confocal", options)


def lightsheet(**options: Any) -> Psf:
    """As `widefield`, with the sheet's `thickness` at half maximum."""
    return _make("lightsheet", options)


def gaussian(**options: Any) -> Psf:
    """Needs `fwhm` as (z, y, x), (y, x) or one width, and the voxel size or `like`."""
    return _make("gaussian", options)


def beads(image: Source, **options: Any) -> Psf:
    """The mean of the good beads in a field. Its `report["beads"]` counts and lists them."""
    return _make("beads", {"image": image, **options})
