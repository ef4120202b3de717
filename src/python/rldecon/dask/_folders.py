"""A recording to a folder of volumes, named and checked as `rldecon run` does it."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import distributed
from dask.delayed import Delayed, delayed

from .._arrays import FileName, Floats, Source, as_tensor, three_sides
from .._errors import InputError, InputWarning, warn
from .._job import OpenPsf
from .._options import PlanOptions, as_number, as_switch
from .._reading import files
from . import _parameters
from ._recordings import Recording, surveyed
from ._worker_plan import PerWorker, WorkerPlan, absolute

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
    def __init__(
        self,
        parameters: dict[str, Any],
        names: dict[str, str],
        z_step: float | None,
        overwrite: bool,
    ) -> None:
        super().__init__()
        self.parameters, self.names, self.z_step = parameters, names, z_step
        self.overwrite = overwrite

    def options(self, *, overwrite: bool, resume: bool) -> files.WriteOptions:
        dtype, scale, compression = (
            self.parameters[key] for key in ("dtype", "scale", "compression")
        )
        fingerprint = _parameters.fingerprint_of(self.parameters)
        return files.WriteOptions(dtype, scale, compression, fingerprint, overwrite, resume)

    def write(
        self, output: str, volume: Floats, source: dict[str, Any], spacing: list[float | None]
    ) -> int:
        """Returns how many voxels were clipped."""
        recorded = self.parameters | source | {"files": self.names | source["files"]}
        # A worker may have died between writing this very file and saying so.
        name = os.fsencode(output)
        earlier = not self.overwrite and os.path.exists(name) and files.recorded_parameters(name)
        own = bool(earlier and json.loads(earlier) == recorded)
        options = self.options(overwrite=self.overwrite or own, resume=False)
        tensor = as_tensor(volume, "the volume")
        return files.write_volume(name, tensor, options, spacing, _parameters.to_json(recorded))


def _do_frame(
    recording: Recording, plan: WorkerPlan, writer: _Writer, number: int, output: str
) -> WrittenFrame | str:
    """Returns why, if the frame or its output is bad. Any other failure stops the run."""
    name, index, _, (own_z_step, *pixel) = recording.frames[number]
    plan.plan()
    try:
        frame = recording.read(number)
        source = {
            "files": {"image": name},
            "frame": index,
            "input_hash": files.content_hash(as_tensor(frame, "the frame")),
        }
        spacing = [writer.z_step or (own_z_step if recording.stacks else None), *pixel]
        clipped = writer.write(output, plan.run(frame), source, spacing)
    except InputError as error:
        return str(error) if str(error).startswith(name) else f"{name}, frame {index}: {error}"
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
    survey, recording = surveyed(
        inputs,
        plan.file_names.values(),
        stacks=opened.takes_stacks,
        stack_planes=opened.is_3d,
        channel=channel,
        axes=axes,
    )
    job = plan.fit(opened, recording.shape)
    psf_name = os.fsencode(plan.file_names.get("psf", "the PSF"))
    warn(survey.mismatches_with(psf_name, opened.native.shape, opened.spacing, opened.takes_stacks))
    z_step = None if z_step is None else float(z_step)
    writing = {"dtype": dtype, "scale": float(scale), "compression": compression, "z_step": z_step}
    reading = {"channel": recording.channel, "axes": axes or None}
    parameters = _parameters.decisive_parameters(plan, job, writing | reading)
    if z_step is None and not opened.takes_stacks:
        z_step = files.depth_spacing(opened.spacing[0], job.psf_options()["planes"])
    writer = _Writer(parameters, plan.file_names, z_step, bool(overwrite))
    outputs = survey.prepare_outputs(
        os.fsencode(absolute(output)),
        "" if format is None else f".{format.removeprefix('.')}",
        three_sides(job.volume_shape()),
        writer.options(overwrite=bool(overwrite), resume=as_switch(resume, "resume")),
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
