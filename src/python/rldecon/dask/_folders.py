"""A recording from its files to its outputs: `rldecon.run` on a shard for each task."""

from __future__ import annotations

import contextlib
import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import distributed
import numpy as np
from dask.delayed import Delayed, delayed

from .._arrays import Source, as_sliceable, is_file_name
from .._errors import InputError, InputWarning, warn
from .._native import FileName
from .._options import OPTIONS, as_switch, as_whole, given_options, is_image, with_choices
from .._run import SINKS, merge, names_in, run_job
from ._worker_plan import ANYWHERE, PerWorker, absolute, on_this_worker

# Each would be every shard's.
_NOT_FOR_A_CLUSTER = ("shard", "preview", "report", "dry_run")
_ONLY_FOR_VOLUMES = ("output", "format", "dtype", "scale")


@dataclass(frozen=True)
class WrittenFrame:
    input: str
    index: int
    """Counted from 0 within the input."""
    output: str
    """Empty if no volumes were asked for."""
    skipped: bool = False
    """True if an earlier run had written it."""
    clipped: int = 0
    """Always 0, since a frame that uint16 would clip fails."""


def _portable(name: str, value: Any) -> Any:
    """As a worker in another folder needs it, and safe from later changes to an array."""
    if OPTIONS[name].type == "inputs" and (names := names_in(value)) is not None:
        return [absolute(file) for file in names]
    holds_data = OPTIONS[name].type in ("inputs", "path") or is_image(name, value)
    if not holds_data:
        return value
    return absolute(value) if is_file_name(value) else np.array(as_sliceable(value, name))


class _ShardedJob(PerWorker):
    def __init__(self, options: dict[str, Any], shards: int | None) -> None:
        super().__init__()
        self.told: list[str] = []
        try:
            report = run_job(options | ANYWHERE | {"dry_run": True}, self.told.extend)
        finally:
            warn(self.told)
        # The settings are chosen once, here.
        self.options = options = with_choices(options, report)
        self.overwrites = as_switch(options.get("overwrite", False), "overwrite")
        if options.get("dtype") == "uint16":
            options["scale"] = report["parameters"]["scale"]
        self.expected = json.dumps(report["parameters"] | {"frames": report["selection"]})
        self.skipped = [frame["status"] == "skipped" for frame in report["frames"]]
        if shards is None:
            # Each shard makes a plan, so they grow with the recording as well as in number.
            shards = math.ceil(math.sqrt(len(self.skipped)))
            with contextlib.suppress(ValueError):  # There may be no client yet.
                shards = max(shards, len(distributed.get_client().nthreads()))
        self.shards = 1 if all(self.skipped) else min(shards, len(self.skipped))
        self.merged = [name for name in SINKS if name in options and self.shards > 1]

    def part(self, sink: str, shard: int) -> str:
        """In a folder beside the output. It is .npy whatever that is, until it is merged."""
        return os.path.join(f"{self.options[sink]}.shards", f"{shard}-of-{self.shards}.npy")

    def begin(self) -> None:
        """Before any shard, so that resume=True carries on with an overwrite wherever it stops."""
        if not self.overwrites:
            return
        run_job(self.options | ANYWHERE, self.told.extend, only_marks_overwrite=True)
        for sink in self.merged:
            self.remove_parts(sink)

    def remove_parts(self, sink: str) -> None:
        """Whatever else is in their folder stays."""
        folder = Path(self.part(sink, 0)).parent
        for file in folder.glob("*"):
            if re.fullmatch(r"\.?\d+-of-\d+\.npy(\.[\w.-]+)?", file.name):
                file.unlink()
        with contextlib.suppress(OSError):
            folder.rmdir()

    def run(self, shard: int, _begun: None) -> list[dict[str, Any]]:
        options = on_this_worker(self.options) | {"shard": (shard, self.shards)}
        # A worker may have died in this very task.
        options["resume"] = not self.overwrites
        for sink in self.merged:
            options[sink] = self.part(sink, shard)
            os.makedirs(os.path.dirname(self.part(sink, shard)), exist_ok=True)

        def tell(lines: list[str]) -> None:
            for line in lines:
                if line not in self.told:
                    distributed.warn(line, InputWarning)

        # A run has all of its worker's cores and its GPU.
        with self._turn:
            return list(run_job(options, tell, expected=self.expected)["frames"])

    def conclude(self, shards: list[list[dict[str, Any]]]) -> list[WrittenFrame]:
        frames = [frame for shard in shards for frame in shard]
        failures = [frame["error"] for frame in frames if "error" in frame]
        replaces = self.overwrites or as_switch(self.options.get("resume", False), "resume")
        outcome = "the rest are written"
        if self.merged and replaces and not self.overwrites:
            # Merging replaces what is there, which may no longer be what the job found.
            sinks = {k: v for k, v in self.options.items() if k not in _ONLY_FOR_VOLUMES}
            run_job(sinks | ANYWHERE | {"dry_run": True}, self.told.extend)
        for sink in self.merged:
            parts = [self.part(sink, shard) for shard in range(self.shards)]
            if all(map(os.path.exists, parts)):  # A shard of nothing but bad frames has none.
                compression = self.options.get("compression", "none")
                merge(parts, self.options[sink], overwrite=replaces, compression=compression)
            else:
                outcome = "the shards are kept unmerged, as one has no good frame. Fix and resume"
            if not failures:
                self.remove_parts(sink)
        if failures:
            summary = f"{len(failures)} of {len(frames)} frames failed, and {outcome}:"
            raise InputError("\n".join([summary, *failures]))
        return [
            WrittenFrame(f["input"], f["index"], f["output"] or "", skipped)
            for f, skipped in zip(frames, self.skipped, strict=True)
        ]


def deconvolve_files(
    inputs: FileName | Iterable[FileName],
    psf: Source,
    output: FileName | None = None,
    iterations: int | None = None,
    *,
    shards: int | None = None,
    **options: Any,
) -> Delayed:
    """`rldecon run INPUTS --psf PSF -o OUTPUT/`, as a task for each of `shards` runs of frames.

    The keywords are those of rldecon.run. This call checks the inputs and the outputs' names, and
    makes the folder. Computing its result writes the outputs and gives a list of WrittenFrame. Bad
    frames do not stop the others: an InputError lists them at the end.
    """
    folder = None if output is None else os.path.join(output, "")
    given = {"image": names_in(inputs), "psf": psf, "output": folder, "iterations": iterations}
    given = given_options(given | options, for_plan=False)
    if given.get("scale") == 1 and given.get("dtype") != "uint16":
        # It rescales nothing, so it needs no dtype.
        del given["scale"]
    for name in given.keys() & _NOT_FOR_A_CLUSTER:
        raise TypeError(f"deconvolve_files has no option {name!r}")
    if shards is not None and as_whole(shards, "shards") < 1:
        raise InputError(f"shards must be 1 or more, not {shards}")
    job = _ShardedJob({name: _portable(name, value) for name, value in given.items()}, shards)
    if folder is not None:
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from None
    key = job.as_key("job")
    task = delayed(_ShardedJob.run, name="deconvolve-shard", pure=False)
    begun = delayed(_ShardedJob.begin, pure=False)(key)
    reports = [task(key, shard, begun) for shard in range(job.shards)]
    return cast(Delayed, delayed(_ShardedJob.conclude, pure=False)(key, reports))
