"""`run --model volume`: z-stacks, hyperstacks and tiles."""

import json
import re

import numpy as np
import pytest
import tifffile
from run_scenes import (
    beads,
    blurred_stack,
    correlation,
    relative_error,
    save,
    save_hyperstack,
    skewed_blur,
)

PSF = skewed_blur((9, 9, 11))
TRUTH = 20 * beads((12, 30, 34), one_in=300)
STACK = blurred_stack(TRUTH, PSF)


@pytest.fixture
def run(rldecon, tmp_path):
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "stack.tif", STACK)

    def run(*flags, image="stack.tif", psf="psf.tif", output="out.tif", **options):
        arguments = (image, "--psf", psf, "-o", output, "--model", "volume", "--overwrite")
        return rldecon("run", *arguments, *flags, **options)

    return run


@pytest.fixture
def volume(run, tmp_path):
    def volume(*flags, **options):
        run(*flags, **options)
        return tifffile.imread(tmp_path / "out.tif")

    return volume


def test_a_stack_is_sharpened_where_its_beads_are(volume):
    sharpened = volume("-n", 50, "--accelerate", "--background", 10, "--preview", "p.png")
    assert correlation(STACK, TRUTH) < 0.3
    assert correlation(sharpened, TRUTH) > 0.7


def test_slices_without_a_model_are_a_stack_unless_nothing_is_chosen(rldecon, run, tmp_path):
    save_hyperstack(tmp_path / "slices.tif", STACK, "ZYX")
    arguments = ("run", "slices.tif", "--psf", "psf.tif", "-o", "out.h5", "--dry-run", "-n", 1)
    assert rldecon.as_typed.json(*arguments)["plans"][0]["volume"] == list(STACK.shape)
    assert len(rldecon.json(*arguments)["frames"]) == 12
    assert "note" not in run(image="slices.tif").stderr


def test_slices_labelled_as_time_bring_a_warning(run, volume, tmp_path):
    save_hyperstack(tmp_path / "times.tif", STACK, "TYX")
    assert "--axes ZYX" in run("--dry-run", image="times.tif").stderr
    assert np.array_equal(volume("--axes", "ZYX", image="times.tif"), volume())


def test_a_psf_that_does_not_match_brings_a_warning(run, tmp_path):
    save_hyperstack(tmp_path / "stack.tif", STACK, "ZYX", pixel=0.1, z_step=0.3)
    save_hyperstack(tmp_path / "psf.tif", PSF, "ZYX", pixel=0.1, z_step=0.3)
    assert "warning" not in run().stderr
    save_hyperstack(tmp_path / "psf.tif", PSF, "ZYX", pixel=0.1, z_step=0.2)
    assert re.search(r"warning: .*voxel size.*\(z 0.2 against 0.3 ", run().stderr)
    save(tmp_path / "psf.tif", np.pad(PSF, ((0, 0), (0, 20), (0, 0))))
    assert "--psf-origin" in run().stderr


@pytest.mark.parametrize("psf_files", [["narrow.tif", "wide.tif"], ["both.tif"]])
def test_a_hyperstack_keeps_its_axes_and_each_channel_has_its_psf(run, volume, tmp_path, psf_files):
    psfs = np.stack([PSF, skewed_blur(PSF.shape, width=2)])
    save(tmp_path / "narrow.tif", psfs[0])
    save(tmp_path / "wide.tif", psfs[1])
    save_hyperstack(tmp_path / "both.tif", psfs.swapaxes(0, 1), "ZCYX")
    movie = np.array([[blurred_stack(TRUTH, psf, seed=t) for psf in psfs] for t in range(3)])
    save_hyperstack(tmp_path / "movie.tif", movie.swapaxes(1, 2), "TZCYX", pixel=0.1, z_step=0.3)
    save(tmp_path / "one.tif", movie[2, 1])

    flags = [word for name in psf_files[1:] for word in ("--psf", name)]
    run(*flags, "--preview", "p.png", image="movie.tif", psf=psf_files[0], output="all.tif")
    with tifffile.TiffFile(tmp_path / "all.tif") as file:
        assert (file.series[0].axes, file.series[0].shape) == ("TZCYX", (3, 12, 2, 30, 34))
        assert file.imagej_metadata["spacing"] == pytest.approx(0.3)
        assert file.pages[0].get_resolution() == pytest.approx((10, 10))
        everything = file.asarray()
    assert np.array_equal(everything[2, :, 1], volume(image="one.tif", psf="wide.tif"))
    alone = volume(*flags, "--frames", 1, image="movie.tif", psf=psf_files[0])
    assert np.array_equal(everything[1], alone)
    assert "--psf once for each channel" in run(image="movie.tif", status=2).stderr


def test_a_folder_may_hold_stacks_of_different_depths(run, volume, tmp_path):
    save(tmp_path / "raw/a.tif", STACK)
    save(tmp_path / "raw/b.tif", STACK[:7])
    run("--crop", "2,3,10,11", image="raw", output="done/")
    for name in ["a.tif", "b.tif"]:
        expected = volume(image=f"raw/{name}")[:, 2:12, 3:14]
        assert np.array_equal(tifffile.imread(tmp_path / "done" / name), expected)


def test_a_folder_of_planes_is_one_stack(volume, tmp_path):
    for z, plane in enumerate(STACK):
        save(tmp_path / f"planes/z{z}.tif", plane)
    assert np.array_equal(volume(image="planes"), volume())


def test_a_spectrum_file_brings_its_model(rldecon, volume, tmp_path):
    rldecon("spectrum", "psf.tif", "--model", "volume", "--like", "stack.tif", "-o", "psf.h5")
    rldecon("run", "stack.tif", "--psf", "psf.h5", "-o", "from-file.tif")
    assert relative_error(tifffile.imread(tmp_path / "from-file.tif"), volume()) < 1e-5


def test_a_bright_face_leaves_no_ghost_at_the_opposite_one(volume, tmp_path):
    truth = np.zeros(TRUTH.shape)
    truth[0, 15, 17] = 1e6
    save(tmp_path / "stack.tif", blurred_stack(truth, PSF))
    near = volume()
    assert near[0].max() > 1e4
    # Noise alone brings a few voxels to some times the background of 10.
    assert near[-3:].max() < 100


class TestTiles:
    TRUTH = 20 * beads((40, 90, 100), seed=2, one_in=400)

    @pytest.fixture
    def tight(self, run, tmp_path):
        """Gives flags that leave about a third of the memory that the stack itself takes."""
        save(tmp_path / "stack.tif", blurred_stack(self.TRUTH, PSF))

        def tight(*flags):
            flags = (*flags, "--device", "cpu")
            needed = json.loads(run(*flags, "--dry-run", "--json").stdout)["host_bytes"]
            least = re.search(r"\((\d+) bytes", run(*flags, "--memory", 1, status=3).stderr)
            return (*flags, "--memory", (needed + 2 * int(least[1])) // 3)

        return tight

    @pytest.mark.parametrize(
        "flags",
        [
            "",
            "--accelerate --background auto",
            "--method fast --background 10",
            "--method fast -n 15",
            "--background glow.tif --mask mask.tif --saturation 300 --tv 0.002",
            "--crop 3,5,7,30,80,90 --psf-origin 3,5,4",
            "--boundary wrap --background glow.tif --mask mask.tif",
            "--support 40,55,42 --background 10",
            "--support 10,15,70 --boundary wrap --crop 2,3,70,75",
            "--support 40,55,30 --background 10 --crop 2,3,85,95",
            "--support corners.tif --background 10 --accelerate",
        ],
    )
    def test_tiles_come_within_one_percent_of_the_whole(self, run, volume, tight, tmp_path, flags):
        save(tmp_path / "glow.tif", np.tile(np.linspace(5, 9, 100, dtype=np.float32), (90, 1)))
        save(tmp_path / "mask.tif", (beads(self.TRUTH.shape) == 0).astype(np.uint8))
        corners = np.zeros(self.TRUTH.shape[1:], np.uint8)
        corners[3:25, 2:30] = corners[-20:, -20:] = 1
        save(tmp_path / "corners.tif", corners)
        report = json.loads(run(*tight(*flags.split()), "--json").stdout)
        assert report["plans"][0]["tiles"] > 3
        tiled = tifffile.imread(tmp_path / "out.tif")
        assert relative_error(tiled, volume(*flags.split())) < 0.01

    def test_a_bad_voxel_is_placed_in_the_stack_and_not_in_its_tile(self, run, tight, tmp_path):
        flags = tight()
        stack = self.TRUTH.astype(np.float32)
        stack[33, 80, 91] = np.nan
        save(tmp_path / "stack.tif", stack)
        assert "plane 33, row 80, column 91" in run(*flags, status=2).stderr
        assert not (tmp_path / "out.tif").exists()

    def test_what_tiles_cannot_do_is_named(self, run, tight):
        assert "--warm-start" in run(*tight(), "--warm-start", status=3).stderr

    def test_all_tiles_stop_at_the_same_iteration(self, run, volume, tight, tmp_path):
        report = json.loads(run(*tight(), "--stop", 0.02, "-n", 500, "--json").stdout)
        iterations = report["frames"][0]["channels"][0]["iterations"]
        assert 1 < iterations < 500
        tiled = tifffile.imread(tmp_path / "out.tif")
        assert relative_error(tiled, volume("-n", iterations)) < 0.01

    def test_tiles_that_are_wholly_masked_out_stay_dark(self, volume, tight, tmp_path):
        mask = np.zeros(self.TRUTH.shape[1:], np.uint8)
        mask[-20:, -20:] = 1
        save(tmp_path / "mask.tif", mask)
        flags = ("--mask", "mask.tif", "-n", 5)
        assert relative_error(volume(*tight(*flags)), volume(*flags)) < 0.01

    def test_the_process_stays_under_its_limit(self, run, tmp_path, plain_build):
        save(tmp_path / "stack.tif", np.tile(STACK, (8, 12, 12)))
        flags = ("-n", 2, "--device", "cpu", "--json")
        assert json.loads(run(*flags).stdout)["peak_host_bytes"] > 160e6
        assert json.loads(run(*flags, "--memory", "80M").stdout)["peak_host_bytes"] < 80e6


@pytest.mark.parametrize(
    ("folder", "image", "flags", "bar"),
    [
        ("bars3d", "stack.tif", ("-n", 50, "--accelerate"), 0.709),
        ("matlab2d", "image.tif", (), 0.97),
    ],
)
def test_public_stacks_come_close_to_their_truth(volume, public_data, folder, image, flags, bar):
    data = public_data / folder
    result = volume(*flags, image=data / image, psf=data / "psf.tif")
    assert correlation(result, tifffile.imread(data / "truth.tif")) >= bar
