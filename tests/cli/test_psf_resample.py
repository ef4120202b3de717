"""`run --psf-resample`, against a PSF that was made at the right voxel size."""

import re

import numpy as np
import pytest
import tifffile
from run_scenes import beads, blurred_stack, relative_error, save, save_hyperstack


@pytest.fixture
def gaussian(rldecon):
    def made(name, z_step, pixel, *flags):
        sizes = ("--z-step", z_step, "--pixel-size", pixel)
        rldecon("psf", "gaussian", "--fwhm", "1.6,0.6,0.5", *sizes, "-o", name, *flags)
        return tifffile.imread(rldecon.folder / name)

    return made


@pytest.fixture
def solve(rldecon, gaussian):
    stack = blurred_stack(beads((12, 32, 32), one_in=200) * 50, gaussian("right.tif", 0.3, 0.1))
    save_hyperstack(rldecon.folder / "stack.tif", stack, "ZYX", 0.1, 0.3)

    def solved(psf, *flags, status=0):
        flags = ("--model", "volume", "-n", 5, "-o", "out.npy", "--overwrite", *flags)
        said = rldecon("run", "stack.tif", "--psf", psf, *flags, status=status).stderr
        return said if status else (np.load(rldecon.folder / "out.npy"), said)

    return solved


@pytest.mark.parametrize(
    "sizes", [(0.1, 0.04), (0.45, 0.16), (0.3, "0.1,0.065"), (0.2, 0.05, "--shape", "26,44,38")]
)
def test_it_gives_the_result_of_the_right_psf_and_keeps_the_light(solve, gaussian, sizes):
    gaussian("other.tif", *sizes)
    expected, _ = solve("right.tif", "--normalize", "none")
    wrong, said = solve("other.tif", "--normalize", "none")
    assert "Use --psf-resample" in said
    assert relative_error(wrong, expected) > 0.1
    volume, said = solve("other.tif", "--normalize", "none", "--psf-resample")
    assert "warning" not in said
    assert relative_error(volume, expected) < 0.02


def test_a_matching_psf_is_left_alone(solve):
    np.testing.assert_array_equal(solve("right.tif", "--psf-resample")[0], solve("right.tif")[0])


def test_the_origin_and_the_background_are_those_of_the_file(solve, gaussian, tmp_path):
    psf = gaussian("fine.tif", 0.15, 0.05)
    origin = ",".join(str(side // 2 + 9) for side in psf.shape)
    save_hyperstack(tmp_path / "raw.tif", np.pad(psf, (9, 0)) * 1e6 + 100, "ZYX", 0.05, 0.15)
    volume, _ = solve("raw.tif", "--psf-resample", "--psf-origin", origin, "--psf-background", 100)
    assert relative_error(volume, solve("right.tif")[0]) < 0.02


def test_auto_takes_the_background_off_before_resampling(solve, gaussian, tmp_path):
    psf = gaussian("fine.tif", 0.15, 0.05)
    save_hyperstack(tmp_path / "raw.tif", np.pad(psf, 9) * 1e6 + 100, "ZYX", 0.05, 0.15)
    volume, said = solve("raw.tif", "--psf-resample", "--auto")
    flags = " ".join(re.findall(r"(?m)^chose (.*?): ", said)).split()
    assert "--psf-background" in flags
    np.testing.assert_array_equal(volume, solve("raw.tif", "--psf-resample", *flags)[0])


def test_a_light_field_psf_keeps_its_depths_and_suits_a_binned_frame(rldecon, gaussian, tmp_path):
    right = gaussian("right.tif", 0.5, 0.2, "--shape", "3,20,24")
    gaussian("fine.tif", 0.5, 0.1, "--shape", "3,40,48")
    frames = blurred_stack(beads((3, 20, 24), one_in=30), right)
    save_hyperstack(tmp_path / "movie.tif", frames, "TYX", 0.2)
    flags = ("run", "movie.tif", "-n", 5, "--normalize", "none", "--psf")
    rldecon(*flags, "right.tif", "-o", "right.npy")
    resampled = (*flags, "fine.tif", "-o", "out.npy", "--psf-resample")
    rldecon(*resampled)
    assert relative_error(np.load(tmp_path / "out.npy"), np.load(tmp_path / "right.npy")) < 0.01
    rldecon(*resampled, "--resume")
    save_hyperstack(tmp_path / "movie.tif", frames, "TYX", 0.201)
    assert "the PSF has changed" in rldecon(*resampled, "--resume", status=2).stderr


def test_what_cannot_be_resampled_is_named(rldecon, solve, gaussian, tmp_path):
    psf = gaussian("fine.tif", 0.15, 0.05)
    save(tmp_path / "bare.tif", psf)
    assert "bare.tif does not state" in solve("bare.tif", "--psf-resample", status=2)
    assert "must be wrong" in solve("fine.tif", "--psf-resample", "--pixel-size", 6.5, status=2)
    rldecon("spectrum", "fine.tif", "--model", "volume", "--like", "stack.tif", "-o", "s.h5")
    assert "is a spectrum file" in solve("s.h5", "--psf-resample", status=2)
    save_hyperstack(tmp_path / "b.tif", tifffile.imread(tmp_path / "stack.tif"), "ZYX", 0.2, 0.3)
    assert "differ in voxel size" in solve("fine.tif", "b.tif", "--psf-resample", status=2)
