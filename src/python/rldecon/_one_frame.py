"""The one-line call that chooses the settings, makes a plan and uses it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ._arrays import (
    Source,
    Volume,
    as_frame,
    as_target,
    as_tensor,
    as_writable,
    empty_volume,
    is_file_name,
    refuse_overlap,
)
from ._native import Floats
from ._options import (
    PlanOptions,
    as_number,
    as_switch,
    as_whole,
    asks_to_choose,
    given_options,
    keeps_going,
    needed_to_stop,
    start_from,
)
from ._plan import Plan, Progress
from ._plan_inputs import OpenPsf, fit_to_volumes, on_gpu
from ._run import choose, run

if TYPE_CHECKING:
    from typing_extensions import Unpack


def deconvolve(
    image: Source,
    psf: Source,
    iterations: int | None = None,
    *,
    init: float | Source | None = None,
    stop: float | Literal["auto"] = 0,
    auto: bool | None = None,
    psf_resample: bool | None = None,
    progress: Progress | None = None,
    out: Any = None,
    **options: Unpack[PlanOptions],
) -> Volume:
    """Deconvolves one frame: `image` [H, W] with `psf` [K, h, w] gives a volume [K, H, W].

    `image` may also be a z-stack, with a 3D PSF. The arguments and the result are those of Plan and
    Plan.run. For several frames, make the plan once.

    The options that are not given are chosen from the data, unless auto=False, and `auto_options`
    tells their values. With a support, the volume is a box about it. If that support was chosen, an
    `out` or an `init` of the frame's size keeps the whole frame.
    """
    refuse_overlap(out, image=image, psf=psf, init=init, **options)
    frame = as_frame(image)
    start = None if init is None else start_from(init)
    target = None if out is None else as_writable(out)
    gpus = (frame.gpu, getattr(start, "gpu", None))
    given = on_gpu(given_options(options), *gpus, getattr(target, "gpu", None))
    of_run = {"iterations": iterations, "stop": stop or None, "psf_resample": psf_resample}
    given |= given_options(of_run | {"auto": auto}, for_plan=False)
    # A file has its axes and its voxel size, and an array its own type.
    source = image if is_file_name(image) or isinstance(image, np.ndarray) else frame
    if asks_to_choose(given):
        given = fit_to_volumes(choose(source, psf, given), given, frame.shape, start, target)
    given.pop("auto", None)

    if as_switch(given.pop("psf_resample", False), "psf_resample"):
        volume = _with_resampled_psf(source, psf, given | {"init": start}, progress)
        shape = OpenPsf(psf, given).volume_shape(volume.shape, frame.shape)
        if out is None:
            out = empty_volume(shape, next((gpu for gpu in gpus if gpu is not None), None))
        as_target(out, shape).fill_from(as_tensor(volume, "the volume"))
        return out
    iterations, stop = given.pop("iterations", None), as_number(given.pop("stop", 0), "stop")
    with Plan(psf, frame.shape, **given | needed_to_stop(stop)) as plan:
        return plan.run(frame, iterations, init=start, stop=stop, progress=progress, out=out)


def _with_resampled_psf(
    image: Source, psf: Source, options: dict[str, Any], progress: Progress | None
) -> Floats:
    """Only a job knows voxel sizes. It counts frames, where `progress` expects iterations."""
    total = as_whole(options.get("iterations", 1), "iterations")
    ask = keeps_going(progress)
    told = None if ask is None else lambda done, _: ask(round(done * total), total)
    results = run(image, psf, True, progress=told, auto=False, psf_resample=True, **options)
    assert results.volumes is not None
    return results.volumes.reshape(results.report["plans"][0]["volume"])
