"""`run` on data that is awkward but right, and on data that does not suit its flags."""

import json
import re

import numpy as np
import pytest
from run_scenes import beads, blurred_stack, relative_error, save, save_hyperstack, skewed_blur

PSF = skewed_blur((7, 7, 9))
STACK = blurred_stack(20 * beads((24, 70, 80), one_in=400), PSF).astype(np.float32)


@pytest.fixture
def run(rldecon, tmp_path):
    """Saves each keyword as a file of that name, and gives the volume and the finished process."""

    def run(*flags, status=0, **arrays):
        for name, array in arrays.items():
            np.save(tmp_path / f"{name}.npy", array)
        files = ("image.npy", "--psf", "psf.npy", "-o", "out.npy", "--overwrite")
        done = rldecon("run", *files, "--device", "cpu", *flags, status=status)
        wrote = status == 0 and "--dry-run" not in flags
        return np.load(tmp_path / "out.npy") if wrote else None, done

    return run


@pytest.fixture
def in_tiles(run):
    """The same with half of the memory that tiles can save."""

    def in_tiles(*flags, status=0, **arrays):
        needed = json.loads(run(*flags, "--dry-run", "--json", **arrays)[1].stdout)["host_bytes"]
        least = re.search(r"\((\d+) bytes", run(*flags, "--memory", 1, status=3)[1].stderr)
        volume, done = run(
            *flags, "--memory", (needed + int(least[1])) // 2, "--json", status=status
        )
        assert status or json.loads(done.stdout)["plans"][0]["tiles"] > 1
        return volume, done

    return in_tiles


def widefield_psf():
    """A cone of light whose every slice holds the same total."""
    z, y, x = np.ogrid[-7:8, -15:16, -15:16]
    psf = np.exp(-(y**2 + x**2) / (2 + z**2))
    return psf / psf.sum(axis=(1, 2), keepdims=True)


def test_a_uniform_stack_stays_uniform_whole_and_in_tiles(run, in_tiles):
    flags = ("--model", "volume", "-n", 50)
    whole, _ = run(*flags, image=np.full((8, 60, 200), 700.0), psf=widefield_psf())
    assert np.abs(whole / 700 - 1).max() < 0.01
    assert np.abs(in_tiles(*flags)[0] / 700 - 1).max() < 0.01


@pytest.mark.parametrize("background", ["auto", "dark.npy"])
def test_tiles_ignore_what_lies_under_the_mask(in_tiles, background):
    image, dark, mask = STACK.copy(), np.full(STACK.shape, 9.0), np.ones(STACK.shape)
    dead = ([2, 20], [5, 60], [70, 3])
    mask[dead] = 0
    flags = ("--model", "volume", "--mask", "mask.npy", "--background", background, "--stop", 0.05)
    expected, _ = in_tiles(*flags, image=image, psf=PSF, dark=dark, mask=mask)
    image[dead] = dark[dead] = np.nan, -np.inf
    assert np.array_equal(in_tiles(*flags, image=image, dark=dark)[0], expected)
    image[21, 60, 3] = np.inf
    assert "Inf at plane 21, row 60, column 3" in in_tiles(*flags, image=image, status=2)[1].stderr


def test_a_later_channel_may_have_nan_under_its_own_mask(rldecon, tmp_path):
    movie = np.full((3, 2, 16, 16), 50, np.float32)
    movie[:, 1, 4, 5] = np.nan
    save_hyperstack(tmp_path / "movie.tif", movie, "TCYX")
    save(tmp_path / "psf.tif", np.ones((3, 3), np.float32))
    files = ("movie.tif", "--psf", "psf.tif", "--psf", "psf.tif", "-o", "out.npy", "--overwrite")
    flags = ("--model", "volume", "--mask", "mask.tif")
    mask = np.isfinite(movie[0]).astype(np.uint8)
    save_hyperstack(tmp_path / "mask.tif", mask, "CYX")
    rldecon("run", *files, *flags)
    assert np.allclose(np.load(tmp_path / "out.npy"), 50, rtol=1e-4)
    save_hyperstack(tmp_path / "mask.tif", mask[::-1], "CYX")
    assert "NaN at plane 0, row 4, column 5" in rldecon("run", *files, *flags, status=None).stderr


def test_a_zero_border_changes_neither_the_tiles_nor_the_result(run, in_tiles):
    flags = ("--model", "volume", "-n", 3)
    bordered = np.pad(PSF, ((20, 20), (30, 30), (30, 30)))
    for solve in (run, in_tiles):
        tight, first = solve(*flags, "--json", image=STACK, psf=PSF)
        loose, second = solve(*flags, "--json", psf=bordered)
        assert np.array_equal(loose, tight)
        plans = [json.loads(done.stdout)["plans"][0] for done in (first, second)]
        assert (plans[0]["grid"], plans[0]["tiles"]) == (plans[1]["grid"], plans[1]["tiles"])
    assert relative_error(run(*flags, "--cache", "cache")[0], run(*flags)[0]) < 1e-5


@pytest.mark.parametrize("shape", [(5, 21, 21), (45, 15, 15), (6, 17, 25), (30, 24, 40)])
def test_a_psf_with_its_depths_last_is_pointed_out(run, shape):
    psf = skewed_blur(shape)
    expected, done = run(image=STACK[0, :24, :40], psf=psf)
    assert "--psf-axes" not in done.stderr
    assert "--psf-axes YXZ" in run("--dry-run", psf=np.moveaxis(psf, 0, -1))[1].stderr
    assert "--psf-axes" not in run("--dry-run", "--psf-axes", "ZYX")[1].stderr
    assert np.array_equal(run("--psf-axes", "YXZ")[0], expected)


@pytest.mark.parametrize(
    ("image", "psf", "flags"),
    [
        ("leech/frame.tif", "leech/psf.tif", "--support 375,540,76 --planes ::15"),
        ("bars3d/stack.tif", "bars3d/psf.tif", "--model volume"),
        ("matlab2d/image.tif", "matlab2d/psf.tif", "--model volume"),
        ("matlab2d/image.tif", "matlab2d/psf.tif", "--model light-field"),
    ],
)
def test_public_data_brings_no_warning(rldecon, public_data, image, psf, flags):
    files = (public_data / image, "--psf", public_data / psf, "-o", "out.npy")
    assert "warning" not in rldecon("run", *files, "-n", 0, *flags.split()).stderr
