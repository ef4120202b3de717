"""The choices and the camera in Python, against the command."""

import numpy as np
import pytest
from raw_scenes import Recipe, simulate
from run_scenes import beads, blurred_stack, relative_error, save_hyperstack, skewed_blur

import rldecon
import rldecon.dask

SCENE = simulate(Recipe("square 4", "cells", 30, (3, 96, 96)), seed=2)
DARKS = np.random.default_rng(0).normal(SCENE.expert["offset"], 3, (6, 96, 96)).astype(np.float32)
DARKS[:, 40, 41] += 500
MOVIE = np.array([SCENE.frame, SCENE.frame + 1])
OFF = {"auto": False}

pytestmark = pytest.mark.filterwarnings("ignore::rldecon.InputWarning")


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--auto -n 3 --offset darks.npy", {"auto": True, "iterations": 3, "offset": DARKS}),
        ("--stop 0.01", {"stop": 0.01}),
        ("--convention tf", {"convention": "tf"}),
        ("--no-auto --offset darks.npy --read-noise 2", OFF | {"offset": DARKS, "read_noise": 2}),
        (
            "--no-auto --stop auto -n 9 --offset auto",
            OFF | {"stop": "auto", "iterations": 9, "offset": "auto"},
        ),
        (
            "--no-auto --support auto --hot-pixels auto",
            OFF | {"support": "auto", "hot_pixels": "auto"},
        ),
        (
            "--no-auto --hot-pixels 3,4,5,6 --gain 2",
            OFF | {"hot_pixels": [(5, 6), (3, 4)], "gain": 2},
        ),
    ],
)
def test_deconvolve_and_run_give_the_commands_bits(command, flags, keywords):
    for name, array in {"frame": SCENE.frame, "psf": SCENE.raw_psf, "darks": DARKS}.items():
        np.save(command.folder / f"{name}.npy", array)
    command.as_typed("run", "frame.npy", "--psf", "psf.npy", "-o", "out.npy", *flags.split())
    expected = np.load(command.folder / "out.npy")
    assert np.array_equal(rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, **keywords), expected)
    volumes = rldecon.run(SCENE.frame, SCENE.raw_psf, True, **keywords).volumes
    assert np.array_equal(volumes, expected)


def test_a_plan_takes_what_was_chosen_but_cannot_choose():
    options = rldecon.auto_options(SCENE.frame, SCENE.raw_psf)
    iterations = options.pop("iterations")
    volume = rldecon.Plan(SCENE.raw_psf, **options).run(SCENE.frame, iterations)
    assert np.array_equal(volume, rldecon.deconvolve(SCENE.frame, SCENE.raw_psf))
    with pytest.raises(rldecon.InputError, match="auto_options"):
        rldecon.Plan(SCENE.raw_psf, support="auto")


def test_without_auto_the_one_liner_is_a_plan():
    expected = rldecon.Plan(SCENE.raw_psf).run(SCENE.frame, 3)
    for off in (False, "false", np.False_):
        assert np.array_equal(rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3, auto=off), expected)
    assert not np.array_equal(rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3), expected)


def test_an_option_that_is_auto_is_all_that_auto_options_chooses():
    options = rldecon.auto_options(SCENE.frame, SCENE.raw_psf, offset="auto")
    assert options.keys() & {"offset", "support", "iterations", "auto"} == {"offset"}
    assert "support" in rldecon.auto_options(SCENE.frame, SCENE.raw_psf, offset="auto", auto=True)


def test_another_programs_convention_is_refused_only_if_auto_is_asked_for(command):
    np.save(command.folder / "psf.npy", SCENE.raw_psf)
    command("spectrum", "psf.npy", "--convention", "tf", "-o", "tf.h5")
    spectrum = command.folder / "tf.h5"
    expected = rldecon.Plan(spectrum).run(SCENE.frame, 2)
    assert np.array_equal(rldecon.deconvolve(SCENE.frame, spectrum, 2), expected)
    with pytest.raises(rldecon.InputError, match="has no --auto"):
        rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, convention="tf", auto=True)


def test_out_may_have_the_size_of_the_chosen_box():
    expected = rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3)
    assert expected.shape != SCENE.raw_psf.shape
    out = np.empty_like(expected)
    assert rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3, out=out) is out
    assert np.array_equal(out, expected)


def test_an_out_or_an_init_of_the_frames_size_keeps_the_whole_frame():
    options = rldecon.auto_options(SCENE.frame, SCENE.raw_psf, iterations=3)
    del options["iterations"]
    plan = rldecon.Plan(SCENE.raw_psf, **options)
    (_, top, left), (_, height, width) = plan.corner, plan.volume_shape
    expected, out = np.zeros((2, *SCENE.raw_psf.shape), np.float32)
    box = expected[:, top : top + height, left : left + width]
    assert box.shape != expected.shape

    box[:] = plan.run(SCENE.frame, 3)
    out[:] = np.nan
    rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3, out=out)
    assert relative_error(out, expected) < 1e-5

    box[:] = plan.run(SCENE.frame, 3, init=2)
    start = np.full_like(out, 2)
    assert (
        relative_error(rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, 3, init=start), expected)
        < 1e-5
    )
    lazy = rldecon.dask.deconvolve(SCENE.frame[None], SCENE.raw_psf, 3, init=start)
    assert relative_error(lazy.compute(scheduler="synchronous")[0], expected) < 1e-5


def test_the_one_liner_resamples_a_psf_as_a_run_does(tmp_path):
    psf = rldecon.psf.gaussian(fwhm=0.4, pixel_size=0.05, z_step=0.1)
    stack = blurred_stack(beads((8, 20, 20)), skewed_blur((5, 5, 5)))
    file = save_hyperstack(tmp_path / "stack.tif", stack, "ZYX", 0.1, 0.2)
    options = {"model": "volume", "iterations": 4, "init": np.full(stack.shape, 2.0), **OFF}
    expected = rldecon.run(file, psf, True, psf_resample=True, **options).volumes
    assert not np.array_equal(rldecon.deconvolve(file, psf, **options), expected)
    options["psf_resample"] = True
    assert np.array_equal(rldecon.deconvolve(file, psf, **options), expected)
    out, calls = np.empty_like(expected), []
    rldecon.deconvolve(file, psf, out=out, progress=lambda *call: calls.append(call), **options)
    assert np.array_equal(out, expected)
    assert calls[-1] == (4, 4)
    with pytest.raises(TypeError, match=r"rldecon\.run"):
        rldecon.Plan(psf, psf_resample=True)


def test_a_z_stack_needs_no_model_and_its_psf_no_resampling_by_hand(tmp_path):
    psf = skewed_blur((11, 13, 13))
    stacks = np.array([blurred_stack(beads((12, 40, 40), seed, 900), psf) for seed in (0, 1)])
    expected = rldecon.run(stacks[0], psf, True, 2, model="volume").volumes
    assert np.array_equal(rldecon.deconvolve(stacks[0], psf, 2), expected)
    expected = rldecon.run(stacks, psf, True, 2, model="volume", axes="TZYX").volumes
    lazy = rldecon.dask.deconvolve(stacks, psf, 2)
    assert np.array_equal(lazy.compute(scheduler="synchronous"), expected)

    file = save_hyperstack(tmp_path / "stack.tif", stacks[0], "ZYX", 0.1, 0.2)
    finer = rldecon.psf.gaussian(fwhm=0.4, pixel_size=0.05, z_step=0.1)
    expected = rldecon.run(file, finer, True, 2, model="volume", psf_resample=True).volumes
    assert np.array_equal(rldecon.deconvolve(file, finer, 2), expected)


def test_a_plan_takes_the_axes_of_an_array():
    expected = rldecon.Plan(SCENE.psf).run(SCENE.frame, 2)
    depths_last = np.moveaxis(SCENE.psf, 0, -1)
    assert np.array_equal(rldecon.Plan(depths_last, psf_axes="YXZ").run(SCENE.frame, 2), expected)
    with pytest.raises(rldecon.InputError, match="not ZYX in some order"):
        rldecon.Plan(depths_last, psf_axes="YXC")


@pytest.mark.parametrize("keywords", [{}, OFF, OFF | {"offset": "auto"}, {"convention": "tf"}])
def test_dask_chooses_once_for_all_frames_as_a_run_does(tmp_path, keywords):
    np.save(tmp_path / "movie.npy", MOVIE)
    files = (tmp_path / "movie.npy", SCENE.raw_psf)
    expected = rldecon.run(*files, True, **keywords)
    assert ("auto" in expected.report) == (keywords == {} or "offset" in keywords)
    job = rldecon.dask.deconvolve_files(*files, tmp_path / "out", shards=2, **keywords)
    written = job.compute(scheduler="synchronous")
    assert np.array_equal([np.load(frame.output) for frame in written], expected.volumes)
    lazy = rldecon.dask.deconvolve(MOVIE, SCENE.raw_psf, **keywords)
    assert lazy.shape == expected.volumes.shape
    assert np.array_equal(lazy.compute(scheduler="synchronous"), expected.volumes)
