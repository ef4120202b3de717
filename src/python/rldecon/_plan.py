"""A plan, for many frames with one PSF."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from ._arrays import (
    Source,
    Volume,
    as_frame,
    as_target,
    as_tensor,
    empty_volume,
    on_host,
    refuse_overlap,
)
from ._errors import InputError, warn
from ._native import Floats, core
from ._options import (
    PlanOptions,
    as_number,
    as_whole,
    given_options,
    keeps_going,
    start_from,
)
from ._plan_inputs import OpenPsf

if TYPE_CHECKING:
    from typing_extensions import Unpack

Progress: TypeAlias = Callable[[int, int], bool | None]


@dataclass(frozen=True)
class EngineInfo:
    """The device and engine that a plan runs on."""

    device: str
    """As the `device` option takes it."""
    device_name: str
    device_reason: str
    name: str
    """One of avx512, avx2, portable, cufft and fused."""
    reason: str
    threads: int
    bytes: int
    """The memory that the plan holds on its device."""


@dataclass(frozen=True)
class RunResult:
    iterations: int
    """Fewer than asked for if the run stopped early or the frame was dark."""
    divergence: list[float]
    """Element i is the I-divergence after i iterations. Empty unless it is tracked."""
    background: float
    saturated_pixels: int


def _counting_on(progress: Progress, batch: int, batches: int) -> Progress:
    return lambda done, total: progress(batch * total + done, batches * total)


class Plan:
    """Deconvolves any number of frames of one shape with one PSF.

    It holds the PSF's spectrum and the estimate on its device, until `close` or the end of a
    `with`. `frame_shape` is the PSF's own by default. Threads that share a plan take turns.
    """

    def __init__(
        self, psf: Source, frame_shape: Sequence[int] | None = None, **options: Unpack[PlanOptions]
    ) -> None:
        given = given_options(options)
        opened = psf if isinstance(psf, OpenPsf) else OpenPsf(psf, given)
        self.frame_shape = opened.frame_shape(frame_shape)
        arguments = opened.arguments(self.frame_shape, given)
        self._settings = arguments[2]
        try:
            native = core.Plan(*arguments)
        finally:
            warn(self._settings.warnings)
        self.volume_shape = opened.volume_shape(native.volume_shape, self.frame_shape)
        self._native: core.Plan | None = native
        self._turn = threading.RLock()
        self.corner: tuple[int, int, int] = native.corner
        """Where the volume's first voxel lies in the frame: not 0 with a support or a crop."""
        self.psf_origin: tuple[int, int, int] = native.psf_origin
        self.engine = EngineInfo(*native.engine)
        self.views: int = native.views
        """How many lenslet views it convolves, or 0 for the full grid."""
        self.batch: int = native.batch
        """How many frames `run_batch` solves together."""
        self.warnings = self._settings.warnings
        """What making the plan warned of, and then its frames."""
        self.last_run: RunResult | None = None
        self.last_batch: list[RunResult | InputError] = []
        """The result or error of each frame that `run_batch` was last given."""

    def run(
        self,
        image: Source,
        iterations: int | None = None,
        *,
        init: float | Source | None = None,
        warm_start: bool = False,
        stop: float = 0,
        progress: Progress | None = None,
        out: Any = None,
    ) -> Volume:
        """Deconvolves one frame, and leaves the details in `last_run`.

        `iterations` is 20 by default, or 8 with method="fast".
        Returns `out` if it is given; else a CardArray if `image` or `init` is on a GPU, and a
        float32 NumPy array if not. `progress(done, total)` may return False to raise Cancelled.
        """
        frame = as_frame(image)
        start = start_from(init, warm_start)
        gpu = start.gpu if frame.gpu is None and isinstance(start, core.Tensor) else frame.gpu
        # A wrong `out` should fail before the work, not after it.
        refuse_overlap(out, image=image, init=init)
        target = None if out is None else as_target(out, self.volume_shape)
        out_device = None if target is None or target.gpu is None else f"cuda:{target.gpu}"
        if out_device not in (None, self.engine.device):
            raise InputError(f"out is on {out_device}, but the plan on {self.engine.device}")
        with self._turn:
            self.last_run = None
            (outcome,) = self._solve([frame], iterations, start, stop, progress)
            if isinstance(outcome, InputError):
                raise outcome
            self.last_run = outcome
            if target is None:
                out = empty_volume(self.volume_shape, gpu)
                target = as_target(out, self.volume_shape)
            self._open().read_volume(target, 0)
        return out

    def run_batch(
        self,
        images: Any,
        iterations: int | None = None,
        *,
        init: float | Source | None = None,
        stop: float = 0,
        progress: Progress | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """Deconvolves a sequence or a stack of frames, `batch` at a time, to [T, *volume_shape].

        Each volume has the bits that `run` gives. A bad frame fails alone, with a warning: its
        volume is NaN, and its place in `last_batch` has the error. `progress(done, total)` counts
        iterations through all batches. The result is a NumPy array, and `out` if that is given.
        """
        if isinstance(images, str | bytes) or not hasattr(images, "__len__"):
            raise TypeError(f"images must be a sequence or an array of frames, not {images!r}")
        start = start_from(init)
        shape = (len(images), *self.volume_shape)
        if out is None:
            out = np.empty(shape, np.float32)
        elif not isinstance(out, np.ndarray) or out.shape != shape:
            raise InputError(f"out must be a NumPy array of shape {shape}")
        # Later batches read their inputs after earlier volumes are written, even from `init`.
        listed = images if isinstance(images, list | tuple) else [images]
        for source in (*listed, init):
            refuse_overlap(out, **{"an input": source})
        targets = [as_target(volume, self.volume_shape) for volume in out]
        batches = range(0, len(images), self.batch)
        ask = keeps_going(progress)
        with self._turn:
            self.last_run, self.last_batch = None, []
            for number, first in enumerate(batches):
                places = range(first, min(first + self.batch, len(images)))
                frames: dict[int, core.Tensor] = {}
                outcomes: dict[int, RunResult | InputError] = {}
                for place in places:
                    try:
                        frames[place] = as_frame(images[place])
                    except InputError as error:
                        outcomes[place] = error.with_traceback(None)
                told = None if ask is None else _counting_on(ask, number, len(batches))
                solved = self._solve(list(frames.values()), iterations, start, stop, told)
                outcomes.update(zip(frames, solved, strict=True))
                for place in places:
                    self.last_batch.append(outcome := outcomes[place])
                    if isinstance(outcome, InputError):
                        out[place] = np.nan
                        warn([f"frame {place} failed, and its volume is NaN: {outcome}"])
                    else:
                        self._open().read_volume(targets[place], list(frames).index(place))
        return out

    def _solve(
        self,
        frames: list[core.Tensor],
        iterations: int | None,
        start: bool | float | core.Tensor,
        stop: float,
        progress: Progress | None,
    ) -> list[RunResult | InputError]:
        default = self._settings.default_iterations
        count = default if iterations is None else as_whole(iterations, "iterations")
        # No local holds the native plan, or a traceback would keep its memory past `close`.
        outcomes = self._open().run(
            frames, count, start, as_number(stop, "stop"), keeps_going(progress)
        )
        news = self._settings.warnings[len(self.warnings) :]
        self.warnings += news
        warn(news)
        return [InputError(own) if isinstance(own, str) else RunResult(*own) for own in outcomes]

    def volume(self) -> Floats:
        """The estimate as it stands: within `progress`, or after a run was interrupted."""
        volume = np.empty(self.volume_shape, np.float32)
        with self._turn:
            self._open().read_volume(as_target(volume, self.volume_shape), 0)
        return volume

    def empty_volume(self) -> Floats:
        """An array for `out`, in the host memory that the device fills fastest."""
        with self._turn:
            return self._open().host_volume().reshape(self.volume_shape)

    def project(self, volume: Source) -> Floats:
        """A x, the frame that `volume` would give without background. Overwrites the estimate."""
        stack = on_host(as_tensor(volume, "the volume"))
        with self._turn:
            return self._open().project(stack).reshape(self.frame_shape)

    def back_project(self, image: Source) -> Floats:
        """The convention's back-projection, by default A's adjoint. Overwrites the estimate."""
        frame = on_host(as_frame(image))
        with self._turn:
            return self._open().back_project(frame).reshape(self.volume_shape)

    def close(self) -> None:
        """Frees the plan's memory. Volumes that it has returned stay valid."""
        with self._turn:
            self._native = None

    def _open(self) -> core.Plan:
        if self._native is None:
            raise InputError("the plan is closed")
        return self._native

    def __enter__(self) -> Plan:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a plan cannot leave its process. Make one in each, or use rldecon.dask.")

    def __repr__(self) -> str:
        return f"Plan({self.frame_shape} to {self.volume_shape}, on {self.engine.device})"
