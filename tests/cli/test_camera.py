"""--offset, --gain, --read-noise and --hot-pixels, against plain Richardson-Lucy."""

import json
import re

import numpy as np
import pytest
from run_scenes import (
    beads,
    blurred_stack,
    light_field_frame,
    relative_error,
    richardson_lucy,
    skewed_blur,
    spotted_psf,
)
from scipy import ndimage

PSF = spotted_psf((3, 40, 52))
RNG = np.random.default_rng(0)
OFFSETS = RNG.uniform(97, 103, PSF.shape[1:]).astype(np.float32)
FRAME = np.round(2 * light_field_frame(PSF) + RNG.normal(OFFSETS, 6)).astype(np.uint16)


@pytest.fixture
def run(rldecon, tmp_path):
    """Saves each keyword as a file of that name, and gives the volume and the report."""

    def run(flags, **arrays):
        for name, array in ({"frame": FRAME, "psf": PSF} | arrays).items():
            np.save(tmp_path / f"{name}.npy", array)
        files = "frame.npy --psf psf.npy -o out.npy --overwrite --device cpu -n 10"
        report = rldecon.json("run", *files.split(), *flags.split())
        return np.load(tmp_path / "out.npy"), report

    return run


@pytest.mark.parametrize("background", ["7", "stray.npy"])
@pytest.mark.parametrize(("flag", "offset"), [("130", 130), ("offsets.npy", OFFSETS)])
def test_the_fit_is_to_the_shifted_frame(run, flag, offset, background):
    flags = f"--offset {flag} --gain 2 --read-noise 6 --background {background}"
    volume, report = run(flags, offsets=OFFSETS, stray=np.full(FRAME.shape, 7.0))
    shifted = np.maximum(FRAME - np.float64(1) * offset + 18.0, 0)
    assert relative_error(volume, richardson_lucy(shifted, PSF, 10, background=7 + 18)) < 1e-5
    assert report["frames"][0]["channels"][0]["background"] == pytest.approx(7)


@pytest.mark.parametrize("offset", ["100", "level.npy"])
def test_saturation_is_in_raw_counts_and_an_estimated_background_is_not(run, offset):
    def measured(flags):
        flags += " --background auto --saturation 400"
        return run(flags, level=np.full(FRAME.shape, 100.0))[1]["frames"][0]["channels"][0]

    raw, shifted = measured(""), measured(f"--offset {offset} --read-noise 6")
    assert shifted["saturated_pixels"] == (FRAME >= 400).sum() > 0
    assert shifted["background"] == pytest.approx(raw["background"] - 100, abs=1e-3)


def test_dark_frames_give_the_offset_the_noise_and_the_hot_pixels(run):
    darks = np.random.default_rng(1).normal(OFFSETS, 6, (20, *OFFSETS.shape))
    darks[:, 5, 7] += 900
    darks[::2, 30, 2] += np.tile([200, -200], 5)
    volume, report = run("--offset darks.npy", darks=darks)
    noise = report["parameters"]["read_noise"]
    assert noise == pytest.approx(6, rel=0.02)
    mask = np.ones(FRAME.shape)
    mask[[5, 30], [7, 2]] = 0
    shifted = np.maximum(FRAME - darks.mean(axis=0) + noise**2, 0)
    assert relative_error(volume, richardson_lucy(shifted, PSF, 10, noise**2, mask)) < 1e-5
    assert run("--offset darks.npy --read-noise 1")[1]["parameters"]["read_noise"] == 1


@pytest.mark.parametrize("cache", ["", "--cache spectra"])
def test_a_raw_psf_loses_the_cameras_hot_pixels(run, cache):
    raw = np.round(1e4 * PSF + 100)
    y, x = np.argwhere(ndimage.maximum_filter(raw.max(axis=0), 5) == 100)[0]
    flags = f"--psf-background 100 --hot-pixels {y},{x} {cache}"
    expected, _ = run(flags, psf=raw)
    raw[:, y, x] = 60000
    assert np.array_equal(run(flags, psf=raw)[0], expected)


def test_tiles_have_the_same_camera(run, rldecon):
    psf = skewed_blur((5, 5, 7))
    stack = blurred_stack(20 * beads((16, 70, 80), one_in=400), psf) + 100
    stack[:, [3, 60], [70, 9]] = 60000
    arrays = {"frame": stack, "psf": psf, "dark": RNG.normal(100, 1, (3, 70, 80))}
    flags = "--model volume --offset dark.npy --read-noise 3 --hot-pixels 3,70,60,9"
    whole, report = run(flags, **arrays)
    assert whole.max() < 1e5
    command = f"run frame.npy --psf psf.npy -o no.npy --device cpu --memory 1 {flags}"
    least = int(re.search(r"\((\d+) bytes", rldecon(*command.split(), status=3).stderr)[1])
    memory = (least + report["plans"][0]["host_bytes"]) // 2
    tiled, report = run(f"{flags} --memory {memory}", **arrays)
    assert report["plans"][0]["tiles"] > 1
    assert relative_error(tiled, whole) < 0.01


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--offset -1", "--offset: '-1' is not a number of 0 or more"),
        ("--gain 0", "--gain: '0' is not a number above 0"),
        ("--read-noise 1e30", "overflows"),
        ("--hot-pixels 1,2,3", "pairs of Y,X"),
        ("--hot-pixels 40,2", "the hot pixel 40,2 lies outside"),
        ("--offset small.npy", "its shape is [1, 4, 4]"),
        ("--offset holed.npy", "dark frames has NaN at plane 0"),
        ("--offset 100 --convention tf", "has no --offset"),
        ("--auto --convention flfm", "has no --auto"),
    ],
)
def test_a_wrong_camera_is_refused(run, rldecon, flags, complaint):
    run("", small=np.ones((5, 4, 4)), holed=np.full((5, *FRAME.shape), np.nan))
    files = "frame.npy --psf psf.npy -o new.npy"
    assert complaint in rldecon("run", *files.split(), *flags.split(), status=2).stderr


def test_defaults_are_not_recorded(run):
    recorded = json.dumps(run("--offset 0 --gain 1 --read-noise 0")[1]["parameters"])
    assert recorded == json.dumps(run("")[1]["parameters"])
    assert "offset" not in recorded
