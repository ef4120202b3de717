"""PSFs from the optics or from beads, as `rldecon psf` makes them.

Every flag is a keyword of the same name, `output` and `preview` too. Wavelengths are in
nanometres, and other lengths in micrometres. `like` and the beads may be files or arrays.
`cancel` is that of `rldecon.run`.

The PSF of several channels is [C, Z, Y, X]. A list gives each its own `wavelength`, `excitation`,
`pinhole` or `thickness`.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ._arrays import Source
from ._errors import warn
from ._lazy import Calibrated, Channel
from ._native import Floats, core
from ._options import refuse_unknown
from ._run import settings_for

__all__ = ["Psf", "beads", "confocal", "gaussian", "lightfield", "lightsheet", "widefield"]


class Psf(np.ndarray[Any, np.dtype[np.float32]], Calibrated):
    """Each channel adds up to 1. In its slices and copies, these attributes are unset."""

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
        psf.channels = [
            Channel(emission=(report | own).get("wavelength"))
            for own in report.get("channels", [{}])
        ]
    return psf


def _make(kind: str, options: dict[str, Any]) -> Psf:
    from ._reading import files

    cancel = options.pop("cancel", None)
    table = {option.name: option for option in core.psf_option_table(kind)}
    refuse_unknown(options, list(table), f"psf.{kind}")
    given = {name: value for name, value in options.items() if value is not None}
    settings = settings_for(given, cancel, table)
    try:
        samples, printed = files.make_psf(kind, settings)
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


def lightfield(**options: Any) -> Psf:
    """That of a Fourier light-field microscope.

    Needs `na`, `index`, `wavelength`, `magnification`, `z_step` and `shape`; in millimetres
    `fourier_lens`, `lenslet_pitch` and `lenslet_focal_length`; `camera_pixel`, in micrometres at
    the camera; and `lenslets`: "square", "hexagonal", or each one's (y, x) in millimetres.
    """
    return _make("lightfield", options)


def gaussian(**options: Any) -> Psf:
    """Needs `fwhm` as (z, y, x), (y, x) or one width, and the voxel size or `like`."""
    return _make("gaussian", options)


def beads(image: Source, **options: Any) -> Psf:
    """The mean of the good beads in a field. Its `report["beads"]` counts and lists them.

    The scan of one bead behind lenslets gives a light field's PSF, with all its spots.
    """
    return _make("beads", {"image": image, **options})
