"""The one-line call that makes a plan and uses it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ._arrays import Source, Volume, as_frame, gpu_holding, refuse_overlap, to_numpy
from ._options import (
    PlanOptions,
    as_number,
    asks_to_choose,
    given_options,
    needed_to_stop,
    start_from,
)
from ._plan import Plan, Progress
from ._plan_inputs import on_gpu
from ._run import auto_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


def deconvolve(
    image: Source,
    psf: Source,
    iterations: int | None = None,
    *,
    init: float | Source | None = None,
    stop: float | Literal["auto"] = 0,
    auto: bool = False,
    progress: Progress | None = None,
    out: Any = None,
    **options: Unpack[PlanOptions],
) -> Volume:
    """Deconvolves one frame: `image` [H, W] with `psf` [K, h, w] gives a volume [K, H, W].

    With model="volume", `image` is a z-stack and `psf` is 3D. The arguments and the result are
    those of Plan and Plan.run. For several frames, make the plan once.

    `auto` chooses every option that is not given, as `--auto` does. If it finds a support, the
    volume is that disc's bounding box. `auto_options` tells what it chooses.
    """
    refuse_overlap(out, image=image, psf=psf, init=init, **options)
    frame = as_frame(image)
    start = None if init is None else start_from(init)
    given = on_gpu(given_options(options), frame.gpu, getattr(start, "gpu", None), gpu_holding(out))
    if asks_to_choose(asked := given | {"auto": auto, "stop": stop or None}):
        given = auto_options(to_numpy(frame), psf, iterations=iterations, **asked)
        iterations, stop = given.pop("iterations", None), given.pop("stop", 0)
    stop = as_number(stop, "stop")
    given |= needed_to_stop(stop)
    with Plan(psf, frame.shape, **given) as plan:
        return plan.run(frame, iterations, init=start, stop=stop, progress=progress, out=out)
