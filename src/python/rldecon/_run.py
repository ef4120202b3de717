"""A whole job, from inputs to outputs, as `rldecon run` does it."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal, TypeAlias

from ._arrays import Source, as_sliceable, is_file_name
from ._errors import InputError, warn
from ._lazy import Calibrated, LazyArray
from ._native import FileName, Floats, core
from ._options import (
    OPTIONS,
    given_options,
    has_auto_value,
    is_image,
    keeps_going,
    picked_planes,
    set_option,
    with_choices,
)
from ._plan_inputs import OpenPsf

Inputs: TypeAlias = Source | Iterable[FileName]
Output: TypeAlias = FileName | Literal[True] | None

SINKS = ("projections", "summary", "traces")


class Results:
    """What a run made. An array is read when it is first asked for, and is None if it was not made.

    A frame that failed is NaN, or 0 in uint16 `volumes`, and is left out of `summary`.
    """

    def __init__(self, report: dict[str, Any], names: dict[str, Any]) -> None:
        self.report = report
        """What `rldecon run --json` prints."""
        self.frames: list[int] = [frame["frame"] for frame in report["frames"]]
        """The number of each frame along the T axes."""
        self.failed: list[int] = [f["frame"] for f in report["frames"] if "error" in f]
        self.labels: list[int] = report["outputs"].get("traces", {}).get("label_numbers", [])
        """The number of each label along the last axis of `traces`."""
        self._names = names

    @cached_property
    def volumes(self) -> Floats | None:
        """[T, Z, Y, X] as stored, without T for a lone frame. A folder of them is not read."""
        return self._read("output")

    @cached_property
    def projections(self) -> Floats | None:
        """[T, Y, X]."""
        return self._read("projections")

    @cached_property
    def summary(self) -> Floats | None:
        """[3, Z, Y, X]: the mean, the standard deviation and the maximum over time."""
        return self._read("summary")

    @cached_property
    def traces(self) -> Floats | None:
        """[T, labels]."""
        return self._read("traces")

    def _read(self, output: str) -> Floats | None:
        from ._reading import read_output

        counts = self.report["counts"]
        if output not in self.report["outputs"] or self.report["status"] == "dry-run":
            return None
        shape = self.report["outputs"][output]["shape"]
        if counts["done"] + counts["skipped"] == 0:
            raise InputError(f"every frame failed, so there is no {output}")
        return read_output(self._names[output], shape)


def _lend_array(
    settings: core.Settings, option: core.Option, value: object, number: str = ""
) -> None:
    """A memory map or an HDF5 dataset stays on disk."""
    from ._reading import files

    name = f"<{option.name}{number}>".encode()
    if not isinstance(value, LazyArray):
        stated = value if isinstance(value, Calibrated) else Calibrated()
        voxel_size = [length or 0 for length in stated.voxel_size or (0, 0, 0)]
        array = as_sliceable(value, option.name)
        value = LazyArray(array, option.name, voxel_size, channels=stated.channels)
        if len(stated.channels) > 1:
            value.labels = list("CZYX")
    files.add_array(settings, name, value)
    settings.set_image(option, name)


def names_in(inputs: Any) -> list[FileName] | None:
    """None if it is an array."""
    if is_file_name(inputs):
        return [inputs]
    if hasattr(inputs, "shape") or not isinstance(inputs, Iterable):
        return None
    # Zarr's and h5py's groups and xarray's datasets would pass for lists of files.
    if hasattr(inputs, "keys") and hasattr(inputs, "attrs"):
        raise TypeError(f"this {type(inputs).__name__} is no array. Pick one of {list(inputs)}.")
    names = list(inputs)
    return names if all(map(is_file_name, names)) else None


def settings_for(
    options: dict[str, Any],
    cancel: threading.Event | None = None,
    table: dict[str, core.Option] = OPTIONS,
) -> core.Settings:
    """Those of a job, whose images stay in their files or arrays until it runs."""
    settings = core.Settings()
    if cancel is not None:
        settings.keeps_going = lambda *_: not cancel.is_set()
    for name, value in options.items():
        option = table[name]
        is_side_image = option.takes_image and is_image(name, value)
        if option.type == "inputs" and (names := names_in(value)) is not None:
            for file in names:
                settings.set(option, os.fsencode(file))
        elif name == "psf" and isinstance(value, list | tuple) and isinstance(value[0], Calibrated):
            for channel, psf in enumerate(value):
                _lend_array(settings, option, psf, f" {channel}")
        elif option.type == "inputs" or (is_side_image and not is_file_name(value)):
            _lend_array(settings, option, value)
        elif name == "planes" and isinstance(value, slice) and "psf" in options:
            psf = (names_in(options["psf"]) or [options["psf"]])[0]
            depth = OpenPsf(psf, options).native.shape[0]
            set_option(settings, option, picked_planes(value, depth))
        else:
            set_option(settings, option, value)
    return settings


def run_job(
    options: dict[str, Any],
    tell: Callable[[list[str]], None],
    progress: Callable[[float, int], bool] | None = None,
    expected: str = "",
    cancel: threading.Event | None = None,
    only_marks_overwrite: bool = False,
) -> dict[str, Any]:
    """Returns the report. `tell` gets the notes and warnings, also of a run that fails."""
    from ._reading import files

    settings = settings_for(options, cancel)
    try:
        text, names = files.run(settings, expected, only_marks_overwrite, progress)
    finally:
        tell(settings.warnings)
    report: dict[str, Any] = json.loads(text)
    # JSON has no room for names that are not UTF-8.
    for frame, (source, output) in zip(report["frames"], names, strict=False):
        frame.update(input=source, output=output or None)
    return report


def run(
    image: Inputs,
    psf: Inputs | None = None,
    output: Output = None,
    iterations: int | None = None,
    *,
    progress: Callable[[float, int], bool | None] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> Results:
    """`rldecon run IMAGE --psf PSF -o OUTPUT`. Every other flag is a keyword of the same name.

    The settings that are not given are chosen from the data, unless auto=False. Without `psf`,
    each channel's is made from the optics.

    Each input may be an array in place of a file. `output`, `projections`, `summary` and `traces`
    may be True, to get the array and keep no file. `progress(done, total)` is told of frames, parts
    of one included. If it returns False, or on Ctrl-C, the run stores what is done and raises.
    Setting `cancel` from another thread does the same, even before the first frame.
    """
    given: dict[str, Any] = {"image": image, "psf": psf, "output": output, "iterations": iterations}
    given = given_options(given | options, for_plan=False)
    kept = {name: given[name] for name in ("output", *SINKS) if name in given}
    in_memory = [name for name, value in kept.items() if value is True]
    with contextlib.ExitStack() as stack:
        if in_memory:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rldecon-"))
            given |= {name: os.path.join(folder, f"{name}.npy") for name in in_memory}
        report = run_job(given, warn, keeps_going(progress), cancel=cancel)
        warn(frame["error"] for frame in report["frames"] if "error" in frame)
        results = Results(report, {name: os.path.abspath(given[name]) for name in kept})
        for name in in_memory:
            getattr(results, "volumes" if name == "output" else name)
    return results


def choose(image: Any, psf: Inputs | None, options: dict[str, Any], **here: Any) -> dict[str, Any]:
    """`options` with what a run would choose, and without `auto`. `here` is only for choosing."""
    # A dry run writes nothing, but needs a name to plan for.
    with tempfile.TemporaryDirectory(prefix="rldecon-") as folder:
        job = {"image": image, "projections": os.path.join(folder, "none.npy")}
        job |= {} if psf is None else {"psf": psf}
        chosen = with_choices(options, run_job(options | here | job | {"dry_run": True}, warn))
    del chosen["auto"]
    if "pixel_size" not in options:
        chosen.pop("pixel_size", None)  # A plan knows no lengths.
    # A plan has one channel, and so picks one PSF.
    if "psf_order" not in options and chosen.get("psf_order", "").isdecimal():
        chosen["psf_channel"] = int(chosen.pop("psf_order"))
    return chosen


def auto_options(image: Inputs, psf: Inputs | None = None, **options: Any) -> dict[str, Any]:
    """`options`, with the values that a run chooses for this frame or recording.

    If some options are "auto", only those are chosen, unless auto=True. All but `iterations` suit a
    Plan, except `psf_resample`, which is chosen if the two state different voxel sizes.
    """
    given = given_options(options, for_plan=False)
    return choose(image, psf, {"auto": not has_auto_value(given)} | given)


def merge(
    shards: Iterable[FileName],
    output: FileName,
    *,
    overwrite: bool = False,
    compression: Literal["none", "deflate"] = "none",
) -> None:
    """`rldecon merge`: joins one output of all shards into the file that one run would write."""
    from ._reading import files

    options = {"output": output, "overwrite": overwrite, "compression": compression}
    settings = settings_for(options)
    files.merge([os.fsencode(shard) for shard in shards], settings)
    warn(settings.warnings)
