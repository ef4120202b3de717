"""auto=True and the camera in Python, against the command."""

import numpy as np
import pytest
from raw_scenes import Recipe, simulate

import rldecon

SCENE = simulate(Recipe("square 4", "cells", 30, (3, 96, 96)), seed=2)
DARKS = np.random.default_rng(0).normal(SCENE.expert["offset"], 3, (6, 96, 96)).astype(np.float32)
DARKS[:, 40, 41] += 500


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--auto", {"auto": True}),
        ("--auto -n 3 --offset darks.npy", {"auto": True, "iterations": 3, "offset": DARKS}),
        ("--offset darks.npy --read-noise 2", {"offset": DARKS, "read_noise": 2}),
        ("--stop auto -n 9 --offset auto", {"stop": "auto", "iterations": 9, "offset": "auto"}),
        ("--support auto --hot-pixels auto", {"support": "auto", "hot_pixels": "auto"}),
        ("--hot-pixels 3,4,5,6 --gain 2", {"hot_pixels": [(5, 6), (3, 4)], "gain": 2}),
    ],
)
@pytest.mark.filterwarnings("ignore::rldecon.InputWarning")
def test_deconvolve_and_run_give_the_commands_bits(command, flags, keywords):
    for name, array in {"frame": SCENE.frame, "psf": SCENE.raw_psf, "darks": DARKS}.items():
        np.save(command.folder / f"{name}.npy", array)
    command("run", "frame.npy", "--psf", "psf.npy", "-o", "out.npy", *flags.split())
    expected = np.load(command.folder / "out.npy")
    assert np.array_equal(rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, **keywords), expected)
    volumes = rldecon.run(SCENE.frame, SCENE.raw_psf, True, **keywords).volumes
    assert np.array_equal(volumes, expected)


def test_a_plan_takes_what_was_chosen_but_cannot_choose():
    options = rldecon.auto_options(SCENE.frame, SCENE.raw_psf)
    iterations = options.pop("iterations")
    volume = rldecon.Plan(SCENE.raw_psf, **options).run(SCENE.frame, iterations)
    assert np.array_equal(volume, rldecon.deconvolve(SCENE.frame, SCENE.raw_psf, auto=True))
    with pytest.raises(rldecon.InputError, match="auto_options"):
        rldecon.Plan(SCENE.raw_psf, support="auto")


def test_dask_chooses_once_for_all_shards(tmp_path):
    from rldecon.dask import deconvolve_files

    np.save(tmp_path / "movie.npy", np.array([SCENE.frame, SCENE.frame + 1]))
    files = (tmp_path / "movie.npy", SCENE.raw_psf)
    job = deconvolve_files(*files, tmp_path / "out", shards=2, auto=True)
    written = job.compute(scheduler="synchronous")
    expected = rldecon.run(*files, True, auto=True).volumes
    assert np.array_equal([np.load(frame.output) for frame in written], expected)
