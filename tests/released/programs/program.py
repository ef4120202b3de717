"""Written against the first release. It must print the same in every later one, so do not edit it
to follow a change."""

import warnings
from pathlib import Path

import dask
import numpy as np

import rldecon
import rldecon.dask

i = np.arange(3 * 12 * 16).reshape(3, 12, 16)
psf = np.where(i * 37 % 41 == 0, 40 + i % 13, 1).astype(np.float32)
stack = (10 + i * i % 97 + (i % 23 == 0) * 400).astype(np.uint16)
frame = stack[0]
mask = i[0] % 11 != 0


def show(name, volume):
    """The type, the shape, and sums that change with any voxel's value or place."""
    values = np.asarray(volume, np.float64).ravel()
    sums = values.sum(), values @ (np.arange(values.size) % 7), values @ values
    print(f"{name}:", volume.dtype, volume.shape, *(f"{total:.7e}" for total in sums))


def raises(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind:
        return True
    return False


def try_options():
    show("default", rldecon.deconvolve(frame, psf))
    show("flat", rldecon.deconvolve(image=frame.tolist(), psf=psf[0], iterations=3))
    show("z-stack", rldecon.deconvolve(stack, psf, 4, model="volume", crop=(1, 2, 3, 2, 7, 9)))
    cases: dict[str, rldecon.PlanOptions] = {
        "tf": {"convention": "tf", "threads": 1, "simd": "portable", "engine": "auto"},
        "padded": {"normalize": "stack", "boundary": "pad", "planes": slice(1, None)},
        "planes": {"psf_background": 1, "psf_origin": (5, 9), "planes": [2, 0]},
        "estimated": {"psf_background": "auto", "psf_origin": "auto", "background": "auto"},
        "images": {"background": mask, "support": mask},
        "masked": {"background": 7.3, "mask": mask, "saturation": 300, "tv": 0.01},
        "region": {"support": (6, 8, 5.5), "crop": (2, 4, 7, 9)},
    }
    for name, options in cases.items():
        show(name, rldecon.deconvolve(frame, psf, 4, device="cpu", **options))
    np.save("psf.npy", np.stack([psf[::-1], psf]))
    from_file = {"psf_channel": 1, "psf_axes": "CZYX", "cache": "cache"}
    show("file", rldecon.deconvolve(frame, Path("psf.npy"), 4, init=2.5, **from_file))


def try_plans():
    options = {"background": 3, "saturation": 450, "track_divergence": True, "device": "cpu"}
    with rldecon.Plan(psf, frame_shape=frame.shape, **options) as plan:
        out = plan.empty_volume()
        print("out:", plan.run(frame, 10, out=out) is out)
        show("run", plan.volume())
        run: rldecon.RunResult = plan.last_run
        print("result:", run.iterations, len(run.divergence), run.divergence[1], run.background)
        print("saturated:", run.saturated_pixels)
        print("plan:", plan.frame_shape, plan.volume_shape, plan.corner, plan.psf_origin)
        engine: rldecon.EngineInfo = plan.engine
        words = engine.device_name, engine.device_reason, engine.name, engine.reason
        print("engine:", engine.device, any(words), engine.threads > 0, engine.bytes > 0)
        show("warm", plan.run(stack[1], iterations=1, warm_start=True))
        show("start", plan.run(frame, 1, init=stack))
        plan.run(frame, 99, stop=0.9)
        print("stopped:", plan.last_run.iterations, list(plan.warnings))
        cancelled = raises(rldecon.Cancelled, plan.run, frame, progress=lambda done, of: done < 2)
        print("errors:", cancelled, raises(rldecon.InputError, plan.run, frame[1:]))
        show("projected", plan.project(stack))
        show("back-projected", plan.back_project(frame))
    print("closed:", raises(ValueError, plan.run, frame))
    fast = rldecon.Plan(psf, accelerate=True, **options)
    fast.run(frame, 10)
    print("accelerated:", fast.last_run.divergence[-1] < run.divergence[-1])
    fast.close()

    data = np.full(psf.shape, 0.5, np.float32)
    show("step", rldecon.rl_step(data, frame[None], psf))
    rldecon.rl_step(data, frame[None], psf, convention="flfm", device="cpu", threads=1, out=data)
    show("step in place", data)
    rldecon.clear_step_cache()


def try_errors():
    kinds = {
        rldecon.InputError: ValueError,
        rldecon.DeviceError: RuntimeError,
        rldecon.OutOfMemory: MemoryError,
        rldecon.StorageError: OSError,
    }
    print("kinds:", *(issubclass(a, b) and issubclass(a, rldecon.Error) for a, b in kinds.items()))
    print("unknown:", raises(TypeError, rldecon.deconvolve, frame, psf, colour=1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rldecon.deconvolve(frame, (psf - 1) * (i >= frame.size))
    print("dark plane:", any(one.category is rldecon.InputWarning for one in caught))
    print("card:", rldecon.Card("cuda:0", "name", "uuid")._asdict())
    copies = [rldecon.CardArray(frame, card=0).numpy() for _ in rldecon.usable_cards()]
    print("copied:", all((copy == frame).all() for copy in copies), rldecon.__version__.count("."))


def try_dask():
    Path("raw").mkdir()
    for number, image in enumerate(stack):
        np.save(f"raw/f{number}.npy", image)
    frames = rldecon.dask.read_frames("raw/", model="light-field", channel=None, axes="")
    show("frames", frames.compute())
    volumes = rldecon.dask.deconvolve(frames, psf, 4, init=2.5, stop=0, background=7.3)
    print("chunks:", volumes.chunksize)
    show("lazy", volumes.compute())
    writing = {"format": "npy", "dtype": "uint16", "scale": 100, "compression": "none"}
    for how in ({"overwrite": True}, {"resume": True}):
        job = rldecon.dask.deconvolve_files("raw/", psf, "out/", 4, z_step=2, **writing, **how)
        written: list[rldecon.dask.WrittenFrame] = job.compute()
        last = written[-1]
        names = Path(last.input).name, Path(last.output).name
        print(f"{next(iter(how))}:", len(written), *names, last.index, last.skipped, last.clipped)
    stored = np.load(last.output)
    print(
        "written:",
        stored.dtype,
        np.abs(stored - 100 * rldecon.deconvolve(stack[2], psf, 4)).max() < 1,
    )


# The PSF has a floor, which is warned of.
warnings.simplefilter("ignore", rldecon.InputWarning)
try_options()
try_plans()
try_errors()
with dask.config.set(scheduler="threads"):
    try_dask()
