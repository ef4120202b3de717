"""Recordings on a file system that the workers share, read and written as `rldecon run` does."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import dask.array as da
import distributed
import numpy as np
from dask.delayed import Delayed, delayed

from .._arrays import FileName, Floats, Source, as_tensor, is_file_name, three_sides
from .._errors import InputError, InputWarning, warn
from .._job import OpenPsf
from .._options import PlanOptions, as_number, as_switch, as_whole
from .._reading import files, read_frame
from . import _parameters
from ._worker_plan import PerWorker, WorkerPlan, absolute

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Recording(PerWorker):
    """The frames of some files. A worker keeps the last file open, since it may hold thousands."""

    def __init__(self, survey: files.Survey, stacks: bool, channel: int | None, axes: str) -> None:
        super().__init__()
        self.frames, self.shape = survey.frames, survey.shape
        self.stacks, self.channel, self.axes = stacks, channel, axes

    def read(self, number: int) -> Floats:
        name, index, problem, _ = self.frames[number]
        if problem:
            raise InputError(problem)
        with self._turn:
            if self._made is None or self._made[0] != name:
                image = files.open_image(os.fsencode(name), self.stacks, self.channel, self.axes)
                self._made = name, image
            image = self._made[1]
        if image.shape != self.shape:
            raise InputError(f"{name}: its shape has changed since the run began")
        return read_frame(image, index)


def _surveyed(
    inputs: FileName | Iterable[FileName],
    other_inputs: Iterable[str],
    *,
    stacks: bool,
    stack_planes: bool,
    channel: int | None,
    axes: str,
) -> tuple[files.Survey, _Recording]:
    names = [inputs] if is_file_name(inputs) else list(cast(Iterable[FileName], inputs))
    channel = None if channel is None else as_whole(channel, "channel")
    survey = files.Survey(
        [os.fsencode(absolute(name)) for name in names],
        [os.fsencode(name) for name in other_inputs],
        stacks,
        stack_planes,
        channel,
        axes,
    )
    warn(survey.notes)
    return survey, _Recording(survey, stacks, channel, axes)


def _read_block(recording: _Recording, block_id: tuple[int, ...] = ()) -> Floats:
    frame = recording.read(block_id[0])
    return frame[None] if recording.stacks else frame


def read_frames(
    inputs: FileName | Iterable[FileName],
    *,
    model: Literal["light-field", "volume"] = "light-field",
    channel: int | None = None,
    axes: str = "",
) -> da.Array:
    """Files, folders and stacks as a lazy float32 [T, Y, X], or [T, Z, Y, X] for volumes."""
    if model not in ("light-field", "volume"):
        raise InputError(f"model: {model!r} is not one of light-field, volume")
    stacks = model == "volume"
    _, recording = _surveyed(
        inputs, (), stacks=stacks, stack_planes=stacks, channel=channel, axes=axes
    )
    sides = recording.shape if stacks else recording.shape[1:]
    frames = da.map_blocks(
        _read_block,
        recording.as_key("recording"),
        chunks=((1,) * len(recording.frames), *((side,) for side in sides)),
        meta=np.empty((0,) * (1 + len(sides)), np.float32),
        token="read-frame",
    )
    return cast(da.Array, frames)


@dataclass(frozen=True)
class WrittenFrame:
    input: str
    index: int
    """Counted from 0 within the input."""
    output: str
    skipped: bool = False
    """True if an earlier run had written it."""
    clipped: int = 0
    """The voxels that did not fit uint16."""


class _Writer(PerWorker):
    def __init__(self, parameters: dict[str, Any], names: dict[str, str], z_step: float | None):
        super().__init__()
        self.parameters, self.names, self.z_step = parameters, names, z_step

    def options(self, *, overwrite: bool, resume: bool) -> files.WriteOptions:
        dtype, scale, compression = (
            self.parameters[key] for key in ("dtype", "scale", "compression")
        )
        fingerprint = _parameters.fingerprint_of(self.parameters)
        return files.WriteOptions(dtype, scale, compression, fingerprint, overwrite, resume)


def _do_frame(
    recording: _Recording, plan: WorkerPlan, writer: _Writer, number: int, output: str
) -> WrittenFrame | str:
    """Returns why, if the frame is bad. Any other failure is raised, and stops the run."""
    name, index, _, (own_z_step, *pixel) = recording.frames[number]
    plan.plan()
    try:
        frame = recording.read(number)
    except InputError as error:
        return str(error)
    try:
        volume = plan.run(frame)
    except InputError as error:
        return f"{name}, frame {index}: {error}"
    recorded = writer.parameters | {
        "files": writer.names | {"image": name},
        "frame": index,
        "input_hash": files.content_hash(as_tensor(frame, "the frame")),
    }
    # A worker may have died between writing this file and saying so.
    clipped = files.write_volume(
        os.fsencode(output),
        as_tensor(volume, "the volume"),
        writer.options(overwrite=True, resume=False),
        [writer.z_step or (own_z_step if recording.stacks else None), *pixel],
        _parameters.to_json(recorded),
    )
    return WrittenFrame(name, index, output, clipped=clipped)


def _conclude(outcomes: list[WrittenFrame | str]) -> list[WrittenFrame]:
    written = [outcome for outcome in outcomes if isinstance(outcome, WrittenFrame)]
    if failures := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        summary = f"{len(failures)} of {len(outcomes)} frames failed, and the rest are written:"
        raise InputError("\n".join([summary, *failures]))
    if clipped := sum(frame.clipped for frame in written):
        distributed.warn(f"uint16 clipped {clipped} voxels. Use a lower scale.", InputWarning)
    return written


def deconvolve_files(
    inputs: FileName | Iterable[FileName],
    psf: Source,
    output: FileName,
    iterations: int = 20,
    *,
    init: float | Source | None = None,
    stop: float = 0,
    channel: int | None = None,
    axes: str = "",
    format: Literal["tif", "ome.tif", "h5", "npy"] | None = None,
    dtype: Literal["float32", "uint16"] = "float32",
    scale: float = 1,
    compression: Literal["none", "deflate"] = "none",
    z_step: float | None = None,
    overwrite: bool = False,
    resume: bool = False,
    **options: Unpack[PlanOptions],
) -> Delayed:
    """`rldecon run INPUTS --psf PSF -o OUTPUT/`, as a task for each frame.

    This call checks the inputs and the outputs' names, and makes the folder. Computing its result
    writes the volumes and gives a list of WrittenFrame. Bad frames do not stop the others: an
    InputError lists them at the end.
    """
    if as_switch(overwrite, "overwrite") and as_switch(resume, "resume"):
        raise InputError("resume keeps finished frames and overwrite replaces them: give only one")
    if scale != 1 and dtype != "uint16":
        raise InputError('scale needs dtype="uint16": float32 volumes are never rescaled')
    for name, number in (("scale", scale), ("z_step", 1 if z_step is None else z_step)):
        if not 0 < as_number(number, name) < math.inf:
            raise InputError(f"{name} must be above 0, not {number}")

    plan = WorkerPlan(psf, iterations, init, stop, options)
    opened = OpenPsf(plan.psf, plan.options)
    names = _parameters.file_names(plan)
    survey, recording = _surveyed(
        inputs,
        [*names.values(), *([absolute(init)] if is_file_name(init) else [])],
        stacks=opened.takes_stacks,
        stack_planes=opened.takes_stacks and opened.ndim == 3,
        channel=channel,
        axes=axes,
    )
    job = plan.fit(opened, recording.shape)
    writing = {"dtype": dtype, "scale": float(scale), "compression": compression, "z_step": z_step}
    reading = {"channel": recording.channel, "axes": axes or None, "written_by": "rldecon.dask"}
    parameters = _parameters.decisive_parameters(plan, job, writing | reading)
    if z_step is None and not opened.takes_stacks:
        z_step = files.depth_spacing(opened.z_step, job.psf_options()["planes"])
    writer = _Writer(parameters, names, z_step)
    outputs = survey.prepare_outputs(
        os.fsencode(absolute(output)),
        "" if format is None else f".{format.removeprefix('.')}",
        three_sides(job.volume_shape()),
        writer.options(overwrite=overwrite, resume=as_switch(resume, "resume")),
        lambda earlier: _parameters.explain_change(earlier, parameters),
        _parameters.recorded_input_hash,
    )

    shared = recording.as_key("recording"), plan.as_key("worker-plan"), writer.as_key("writer")
    task = delayed(_do_frame, name="deconvolve-file", pure=False)
    outcomes = [
        WrittenFrame(*recording.frames[number][:2], file, skipped=True)
        if done
        else task(*shared, number, file)
        for number, (file, done) in enumerate(outputs)
    ]
    return cast(Delayed, delayed(_conclude, pure=False)(outcomes))
