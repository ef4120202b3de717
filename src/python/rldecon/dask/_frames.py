"""A lazy array of frames to a lazy array of volumes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NoReturn, cast

import dask.array as da
import numpy as np

from .._arrays import Source, three_sides
from .._errors import InputError
from .._native import Floats
from .._options import PlanOptions, given_options
from .._plan_inputs import OpenPsf
from ._worker_plan import WorkerPlan

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _deconvolve_block(block: Any, plan: WorkerPlan, block_id: tuple[int, ...] = ()) -> Floats:
    plan.plan()  # A fault of the plan is not this frame's.
    try:
        volume = plan.run(block[0])
    except InputError as error:
        raise InputError(f"frame {block_id[0]}: {error}") from None
    return volume.reshape(1, *three_sides(volume.shape))


def _refuse_shape(frames: da.Array, wanted: str) -> NoReturn:
    raise InputError(f"frames must be {wanted}, but has shape {frames.shape}")


def deconvolve(
    frames: Any,
    psf: Source,
    iterations: int | None = None,
    *,
    init: float | Source | None = None,
    stop: float | Literal["auto"] = 0,
    auto: bool | None = None,
    **options: Unpack[PlanOptions],
) -> da.Array:
    """Maps a plan over `frames`, [T, Y, X], to give a lazy [T, Z, Y, X] with a chunk a frame.

    For z-stacks, `frames` is [T, Z, Y, X]. It may be a Dask array or anything that Dask can wrap.
    The other arguments are those of rldecon.deconvolve. Unless auto=False, this call computes a few
    frames, and chooses from them once for all.
    """
    if "warm_start" in options:
        raise InputError("warm_start needs frames in order, and a cluster takes them in any")
    of_run = {"iterations": iterations, "stop": stop or None, "auto": auto}
    plan = WorkerPlan(psf, init, given_options(options) | given_options(of_run, for_plan=False))
    lazy = da.asarray(frames)
    if lazy.ndim not in (3, 4) or not all(side > 0 for side in lazy.shape):
        _refuse_shape(lazy, "[T, Y, X] or [T, Z, Y, X], of a known size")
    plan.choose(lazy)
    opened = OpenPsf(plan.psf, plan.options)
    stacks = opened.takes_stacks and opened.ndim == 3
    if stacks != (lazy.ndim == 4):
        _refuse_shape(lazy, "[T, Z, Y, X]" if stacks else "[T, Y, X] for this model and PSF")
    shape = plan.fit(opened, lazy.shape[1:])

    blocks = lazy.rechunk((1, *lazy.shape[1:]))
    volumes = da.map_blocks(
        _deconvolve_block,
        blocks if stacks else blocks[:, None],
        plan.as_key("worker-plan"),
        chunks=(1, *three_sides(shape)),
        meta=np.empty((0, 0, 0, 0), np.float32),
    )
    return cast(da.Array, volumes if len(shape) == 3 else volumes[:, 0])
