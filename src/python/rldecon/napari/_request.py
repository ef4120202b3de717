"""What the form asks for, as a command line and as a call of `rldecon.run`. There is no Qt here."""

from __future__ import annotations

import math
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil

from .._errors import warn
from .._options import with_choices
from .._run import Results, run
from ._layers import LayerInput
from ._outcome import Grid, Outcome

# For each output, the end of its name in the command line.
_ENDINGS = {
    "output": "deconvolved.tif",
    "projections": "projections.tif",
    "summary": "summary.tif",
    "traces": "traces.csv",
}

Options = dict[str, str | bool]


def _flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words.append(flag if value else flag.replace("--", "--no-", 1))
        else:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return words


def _file_name(layer: LayerInput, ending: str) -> str:
    """The shell takes any name in quotes, but the command would see a folder or a flag."""
    return re.sub("[/:]", "_", layer.name).lstrip("-") + ending


def _read_if_it_fits(results: Results, output: str) -> Any:
    samples = math.prod(results.report["outputs"].get(output, {}).get("shape", ()))
    if samples * np.float32().itemsize > psutil.virtual_memory().available / 2:
        warn([f"The {output} is on disk, but too large for memory, so it has no layer."])
        return None
    return getattr(results, "volumes" if output == "output" else output)


@dataclass
class Request:
    image: LayerInput
    psf: LayerInput | str | None
    """With None, the run makes it from the optics."""
    labels: LayerInput | None
    shown: list[str]
    """The outputs that become layers, or a plot."""
    options: Options

    def __post_init__(self) -> None:
        """What only the layer knows becomes flags, so that the command line has it too."""
        self.image.name_axes(str(self.options.get("axes", "")))
        (z, y, x), stated = self.image.voxel_size, self.image.header
        known: Options = {}
        letters = self.image.letters + "S" * self.image.is_rgb
        if re.fullmatch("[TCZ]+YX", letters) and letters != stated.letters:
            known["axes"] = letters
        if y and x and (y, x) != stated.voxel_size[1:]:
            known["pixel_size"] = str(y if y == x else f"{y},{x}")
        by_default = "" if self.options.get("auto", True) else "light-field"
        model = self.options.get("model", "volume" if self.psf is None else by_default)
        if model == "light-field" or not (model or z):
            # A light field's depths are those of its PSF.
            psf = self.psf if isinstance(self.psf, LayerInput) else None
            z, stated = (psf.voxel_size[0], psf.header) if psf else (None, stated)
        elif not model and "Z" not in letters:
            z = None  # That axis may turn out to be time. The run has both layers' scales.
        if z and z != stated.voxel_size[0]:
            known["z_step"] = str(z)
        if self.image.frame_interval != self.image.header.frame_interval:
            known["frame_interval"] = str(self.image.frame_interval)
        self.options = known | self.options

    def _files(self) -> dict[str, str]:
        """What the command line calls each layer. Labels may have been edited since they opened."""
        layers = {"image": self.image, "psf": self.psf, "labels": self.labels}
        return {
            name: (name != "labels" and layer.file) or _file_name(layer, ".tif")
            for name, layer in layers.items()
            if isinstance(layer, LayerInput)
        }

    def unsaved(self) -> list[str]:
        """The files that the command line needs, and the user has yet to save."""
        return [file for file in self._files().values() if not os.path.isabs(file)]

    def command_line(self) -> str:
        inputs = self._files()
        image = inputs.pop("image")
        outputs = {name: _file_name(self.image, "-" + _ENDINGS[name]) for name in self.shown}
        # A layer may be one channel of its file.
        layers = {"channel": self.image, "psf_channel": self.psf}
        picked = {
            name: str(layer.channel)
            for name, layer in layers.items()
            if isinstance(layer, LayerInput) and layer.channel is not None
        }
        if isinstance(self.psf, str):
            inputs["psf"] = self.psf
        flags = _flags(inputs | picked | outputs | self.options)
        return shlex.join(["rldecon", "run", image, *flags])

    def run(self, progress: Callable[[float, int], None], cancel: threading.Event) -> Outcome:
        psf = self.psf.array() if isinstance(self.psf, LayerInput) else self.psf

        def run_with(options: dict[str, Any]) -> Results:
            return run(self.image.array(), psf, progress=progress, cancel=cancel, **options)

        with tempfile.TemporaryDirectory(prefix="rldecon-") as folder:
            scratch = {name: os.path.join(folder, f"{name}.npy") for name in _ENDINGS}
            options: dict[str, Any] = {name: scratch[name] for name in self.shown} | self.options
            if "output" not in self.options:
                options.pop("compression", None)  # It is for the command line's files.
            planned, labels = {}, None
            if self.labels is not None:
                # Painted labels lie on napari's grid, and the run chooses the volume's depths.
                trial = {"traces": None, "projections": scratch["projections"], "dry_run": True}
                planned = run_with(options | trial).report
                options = with_choices(options, planned)
                labels = options["labels"] = Grid(self.image, planned).fit(self.labels)
            results = run_with(options)
            # A mapped file outlives its name, so a recording's volumes need not fit in memory.
            arrays = {
                name: np.load(scratch[name], mmap_mode="r")
                if options[name] == scratch[name]
                else _read_if_it_fits(results, name)
                for name in self.shown
            }
        interval = float(options.get("frame_interval") or self.image.frame_interval or 0)
        return Outcome(self.image, planned | results.report, arrays, labels, interval)
