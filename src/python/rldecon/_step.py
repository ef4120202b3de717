"""The step that TensorFlow programs call in a loop."""

from __future__ import annotations

import os
import threading
from typing import Any, Literal

from ._arrays import Source, Volume, as_frame, as_tensor, gpu_holding, refuse_overlap, three_sides
from ._errors import InputError
from ._options import as_whole
from ._plan import Plan
from ._plan_inputs import on_gpu

_turn = threading.Lock()
# At most one, since a plan is as large as two volumes.
_plans: dict[object, Plan] = {}
# Never freed, since a child of fork may not call CUDA.
_inherited: list[Plan] = []


def _close_plans() -> None:
    while _plans:
        _plans.popitem()[1].close()


def _start_afresh() -> None:
    """After a fork, the lock and the plan may be in the hands of a thread that no longer exists."""
    global _turn
    _turn = threading.Lock()
    _inherited.extend(_plans.values())
    _plans.clear()


os.register_at_fork(after_in_child=_start_afresh)


def rl_step(
    data: Source,
    image: Source,
    psf: Source,
    *,
    convention: Literal["tf", "flfm", "centered"] = "tf",
    device: str = "auto",
    threads: int = 0,
    out: Any = None,
) -> Volume:
    """One Richardson-Lucy update of `data` [K, H, W], for `image` [1, H, W] and `psf` [K, H, W].

    The plan is kept for as long as calls bring the same PSF, which is told by its content. The
    result is as Plan.run's, and `out` may be `data`.
    """
    refuse_overlap(out, image=image, psf=psf, init=data)
    estimate = as_tensor(data, "data")
    frame = as_frame(image)
    kernels = as_tensor(psf, "the PSF")
    threads = as_whole(threads, "threads")
    given = {"convention": convention, "device": device, "threads": threads}
    options = on_gpu(given, estimate.gpu, frame.gpu, gpu_holding(out))
    depth, *_ = three_sides(kernels.shape)
    if three_sides(estimate.shape) != (depth, *frame.shape[-2:]):
        raise InputError(
            f"data has shape {tuple(estimate.shape)}, but the PSF {tuple(kernels.shape)} and the "
            f"image {tuple(frame.shape)}. The arguments are data, image, psf."
        )
    content = kernels.fingerprint(min(threads, os.cpu_count() or 1))
    key = repr((content, kernels.shape, kernels.gpu, estimate.shape, options))
    with _turn:
        if key not in _plans:
            _close_plans()
            _plans[key] = Plan(kernels, (1, *frame.shape[-2:])[-len(estimate.shape) :], **options)
        return _plans[key].run(frame, 1, init=estimate, out=out)


def clear_step_cache() -> None:
    """Frees the plan that rl_step has kept."""
    with _turn:
        _close_plans()
