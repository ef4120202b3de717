"""How a plan gets to every worker: as one key of the graph, which each turns into a plan."""

from __future__ import annotations

import contextlib
import copy
import gc
import os
import threading
import uuid
from collections.abc import Sequence
from typing import Any, cast

import distributed
import numpy as np
from dask.delayed import Delayed, delayed

from .._arrays import Source, as_tensor, is_file_name, three_sides, to_numpy
from .._errors import InputError, InputWarning
from .._lazy import LazyArray
from .._native import FileName, Floats, core
from .._options import (
    as_number,
    as_whole,
    asks_to_choose,
    is_image,
    needed_to_stop,
    start_from,
)
from .._plan import Plan
from .._plan_inputs import OpenPsf, fit_to_volumes
from .._run import choose
from ._gpus import gpu_of

# A machine that only checks the job need not have the device or the memory.
ANYWHERE = {"device": "cpu", "engine": "auto", "simd": "auto", "memory": 10**18}


def absolute(name: FileName) -> str:
    """For workers in another folder. It is not normalised, since `a.h5:/set` is no path."""
    return os.path.join(os.getcwd(), name)


def on_this_worker(options: dict[str, Any]) -> dict[str, Any]:
    """`options`, with the worker's share of the cores and its own GPU unless they name others."""
    try:
        worker = distributed.get_worker()
    except ValueError:  # a local scheduler, whose one plan has the whole machine
        return options
    # Dask sets OMP_NUM_THREADS to 1 in its workers, whatever their share of the cores.
    options = {"threads": worker.state.nthreads} | options
    if options.get("device", "auto") in ("auto", "cuda") and (gpu := gpu_of(worker.id)):
        options["device"] = gpu
    return options


def _tell_client(warnings: list[str]) -> None:
    with contextlib.suppress(ValueError):  # Without a worker, the plan has warned it already.
        distributed.get_worker()
        for line in warnings:
            distributed.warn(line, InputWarning)


def _snapshot(image: object, name: str) -> Floats:
    """A copy, so that every worker has the same whatever happens to the array or the file."""
    return to_numpy(as_tensor(image, name))


class PerWorker:
    """Holds something that each worker makes for itself, and drops when Dask drops this."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._made: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        PerWorker.__init__(self)
        vars(self).update(state)

    def as_key(self, name: str) -> Delayed:
        """As a task's result, so that the scheduler can bring it back after a worker's death.

        It is a copy, or a local scheduler would leave what was made in the caller's graph.
        """
        key = f"{name}-{uuid.uuid4().hex}"
        return cast(Delayed, delayed(copy.copy)(self, dask_key_name=key))


class WorkerPlan(PerWorker):
    """The arguments of a plan and of its runs."""

    def __init__(self, psf: Source, init: object, options: dict[str, Any]) -> None:
        """`options` may also have `auto`, `iterations` and `stop`, until `choose` takes them."""
        super().__init__()
        self.psf = absolute(psf) if is_file_name(psf) else _snapshot(psf, "the PSF")
        self.options = dict(options)
        images = {name: value for name, value in self.options.items() if is_image(name, value)}
        self.options |= {name: _snapshot(image, name) for name, image in images.items()}
        if "cache" in self.options:
            self.options["cache"] = absolute(self.options["cache"])
        self.iterations: int | None = None
        self.stop = 0.0
        start = None if init is None else start_from(init)
        self.init = to_numpy(start) if isinstance(start, core.Tensor) else start
        self.frame_shape: tuple[int, ...] = ()
        self.psf_file_hash = ""

    def choose(self, frames: Any) -> None:
        """Chooses the options, once for all of `frames`, of which it computes a few."""
        options = self.options
        if asks_to_choose(options):
            recording = LazyArray(frames, "frames")
            recording.labels = list("TZYX" if frames.ndim == 4 else "TYX")
            chosen = choose(recording, self.psf, options, **ANYWHERE)
            options = fit_to_volumes(chosen, options, frames.shape, self.init)
        options.pop("auto", None)
        if "iterations" in options:
            self.iterations = as_whole(options.pop("iterations"), "iterations")
        self.stop = as_number(options.pop("stop", 0), "stop")
        self.options = options | needed_to_stop(self.stop)

    def fit(self, psf: OpenPsf, frame_shape: Sequence[int]) -> tuple[int, ...]:
        """Sets the frame's shape, raises now what every frame would, and gives the volume's."""
        self.frame_shape, self.psf_file_hash = psf.frame_shape(frame_shape), psf.native.hash
        start = start_from(self.init)
        arguments = psf.arguments(self.frame_shape, self.options)
        sides = core.check_run(*arguments, self.iterations or 0, start, self.stop)
        shape = psf.volume_shape(sides, self.frame_shape)
        if isinstance(start, core.Tensor) and three_sides(start.shape) != sides:
            raise InputError(f"init has shape {tuple(start.shape)}, but the result {shape}")
        return shape

    def plan(self) -> Plan:
        with self._turn:
            if self._made is None:
                self._made = self._make_plan()
            return cast(Plan, self._made)

    def run(self, frame: Any) -> Floats:
        plan = self.plan()
        told = len(plan.warnings)
        volume = plan.run(frame, self.iterations, init=self.init, stop=self.stop)
        _tell_client(plan.warnings[told:])
        return np.asarray(volume)

    def _make_plan(self) -> Plan:
        # After a failure, an earlier plan may live on in a cycle through the traceback.
        gc.collect()
        psf: Any = OpenPsf(self.psf, self.options)
        if psf.native.hash != self.psf_file_hash:
            raise InputError(f"{self.psf}: the PSF has changed since the graph was built")
        plan = Plan(psf, self.frame_shape, **on_this_worker(self.options))
        _tell_client(plan.warnings)
        return plan
