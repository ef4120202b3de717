"""The commands that need no input: simulate, bench and selftest."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage, signal

DATA = Path(__file__).resolve().parents[2] / "data"
CLEAN = "--no-noise --background 0"
STACK = "--model volume --shape 12,40,48 --psf-shape 7,13,13"


@pytest.fixture
def simulate(rldecon, tmp_path):
    def simulate(flags):
        files = rldecon.json("simulate", "-o", ".", "--overwrite", *flags.split())["files"]
        return {key: tifffile.imread(tmp_path / path).astype(float) for key, path in files.items()}

    return simulate


def test_the_sample_in_data_is_what_its_seed_gives(rldecon, tmp_path):
    rldecon("simulate", "-o", "sample", "--shape", "15,256,256")
    for name in ("psf.tif", "specimen.tif", "frame.tif"):
        assert np.array_equal(
            tifffile.imread(tmp_path / "sample" / name), tifffile.imread(DATA / name)
        )


def test_the_sample_deconvolves_to_its_specimen(rldecon, tmp_path):
    rldecon(
        "run", DATA / "frame.tif", "--psf", DATA / "psf.tif", "--background", 10, "-n", 50,
        "-o", "volume.tif",
    )  # fmt: skip
    volume, truth = tifffile.imread(tmp_path / "volume.tif"), tifffile.imread(DATA / "specimen.tif")
    assert np.corrcoef(volume.ravel(), truth.ravel())[0, 1] > 0.95


def test_a_frame_is_the_specimen_convolved_with_the_psf(rldecon, tmp_path):
    rldecon("simulate", "-o", ".", "--shape", "3,61,97", "--no-noise", "--background", 4)
    psf, specimen, frame = (
        tifffile.imread(tmp_path / f"{name}.tif").astype(float)
        for name in ("psf", "specimen", "frame")
    )
    spectrum = np.fft.rfft2(np.fft.ifftshift(psf, axes=(1, 2))) * np.fft.rfft2(specimen)
    np.testing.assert_allclose(frame, np.fft.irfft2(spectrum.sum(0), (61, 97)) + 4, rtol=1e-5)


def test_simulate_makes_recordings_of_stacks_and_a_raw_psf(rldecon, tmp_path):
    report = rldecon.json(
        "simulate", "-o", "a/b", "--model", "volume", "--shape", "6,20,24", "--psf-shape", "5,9,9",
        "--frames", 3, "--raw-psf", "--beads", 7,
    )  # fmt: skip
    shapes = {key: tifffile.imread(tmp_path / path).shape for key, path in report["files"].items()}
    stacks = (3, 6, 20, 24)
    assert shapes == {"psf": (5, 9, 9), "raw-psf": (5, 9, 9), "specimen": stacks, "frame": stacks}
    assert len(report["scene"]["beads"]) == 7


def test_a_field_stop_cuts_each_view_to_its_own_disc(simulate):
    # With one plane, which is in focus, each spot is at the centre of its view.
    scene = f"--shape 1,160,160 --fill-frame --diffuse 50 {CLEAN}"
    files = simulate(f"{scene} --field-stop 0.4")
    psf, specimen = files["psf"], files["specimen"]
    assert np.array_equal(specimen, simulate(scene)["specimen"])
    spots, count = ndimage.label(psf > 0)
    assert count == 9
    y, x = np.indices(psf.shape)
    expected = np.zeros(psf.shape)
    for spot in range(1, count + 1):
        own = psf * (spots == spot)
        view_y, view_x = ndimage.center_of_mass(own)
        passed = np.clip(0.5 + (0.4 * 40 - np.hypot(y - view_y, x - view_x)) / 3, 0, 1)
        expected += passed * signal.fftconvolve(specimen, own)[80:240, 80:240]
    # The centroid of a spot that is cut off at three widths is good to 0.02 of a pixel.
    np.testing.assert_allclose(files["frame"], expected, atol=0.02 / 3 * expected.max())


def test_a_field_stop_stays_put_as_the_views_move_with_depth(simulate):
    scene = f"--fill-frame --diffuse 50 --field-stop 0.4 {CLEAN}"
    thin, thick = (simulate(f"{scene} --shape {depth},96,96")["frame"] > 0 for depth in (1, 9))
    assert np.array_equal(thin, thick)
    assert thin.mean() < 0.5


def test_neuropil_is_smooth_light_in_the_specimens_disc(simulate):
    scene = f"--shape 9,200,200 {CLEAN}"
    files = simulate(f"{scene} --diffuse 40")
    neuropil = files["specimen"] - simulate(scene)["specimen"]
    y, x = np.indices((200, 200))
    inside = np.hypot(y - 100, x - 100) <= 23
    assert not neuropil[:, ~inside].any()
    lit = neuropil[:, inside]
    assert 20 <= lit.min() < 32 and 48 < lit.max() <= 60
    # Four standard errors, for about 120 independent values with a deviation of 29%.
    assert lit.mean() == pytest.approx(40, rel=0.1)
    assert abs(np.diff(neuropil[:, 90:110, 90:110])).max() <= 40 / 8
    assert files["frame"].sum() == pytest.approx(files["specimen"].sum(), rel=1e-5)


def test_tissue_goes_on_past_the_faces_of_a_stack(simulate):
    files = simulate(f"{STACK} {CLEAN} --photons 0 --diffuse 100")
    frame, cut_off = files["frame"], signal.fftconvolve(files["specimen"], files["psf"], "same")
    inner = np.s_[3:-3, 6:-6, 6:-6]
    np.testing.assert_allclose(frame[inner], cut_off[inner], rtol=1e-4)
    # What the PSF takes from outside has between half and one and a half times the mean.
    outside = 1 - signal.fftconvolve(np.ones(frame.shape), files["psf"], "same")
    near_a_face = outside > 0.01
    level = (frame - cut_off)[near_a_face] / outside[near_a_face]
    assert 50 < level.min() < level.max() < 150


def test_haze_is_a_broad_glow_in_the_frame_alone(simulate):
    clear, hazy = (simulate(f"--shape 3,60,80 --no-noise --haze {haze}") for haze in (0, 500))
    y, x = np.indices((60, 80))
    glow = 500 * np.exp(-(((y - 30) / 24) ** 2 + ((x - 40) / 32) ** 2) / 2)
    np.testing.assert_allclose(hazy["frame"], clear["frame"] + glow, rtol=1e-6)
    assert np.array_equal(hazy["specimen"], clear["specimen"])


@pytest.mark.parametrize("light", [0, 20, 2000])
def test_a_camera_has_its_offset_gain_and_read_noise(simulate, light):
    scene = f"--shape 1,200,200 --photons 0 --background {light}"
    camera = "--offset 300 --gain 2.5 --read-noise 4"
    files = simulate(f"{scene} {camera} --raw-psf")
    # Rounding adds a twelfth to the variance. The margins are four standard errors.
    for pixels, level in ((files["frame"], light), (files["raw-psf"][files["psf"] == 0], 0)):
        variance = 2.5 * level + 4**2 + 1 / 12
        assert np.array_equal(pixels, pixels.round())
        assert pixels.mean() == pytest.approx(300 + level, abs=4 * variance**0.5 / 200)
        assert pixels.var() == pytest.approx(variance, rel=0.03)
    assert np.all(simulate(f"{scene} {camera} --no-noise")["frame"] == 300 + light)


def test_a_skew_leaves_two_wedges_of_zeros(simulate):
    whole, skewed = (simulate(f"{STACK} --offset 100 --skew {s}")["frame"] for s in (0, 2))
    z, _, x = np.indices(whole.shape)
    assert np.array_equal(skewed, whole * ((x >= 2 * z) & (x < 2 * z + 48 - 22)))


def test_a_dim_channel_is_another_specimen_through_the_same_psf(simulate, rldecon):
    scene = f"{STACK} {CLEAN} --beads 300 --frames 2"
    one, two = simulate(scene), simulate(f"{scene} --dim-channel 0.01")
    # ImageJ's order is T, Z, C, Y, X.
    assert np.array_equal(two["frame"][:, :, 0], one["frame"])
    bright, dim = two["specimen"][1, :, 0], two["specimen"][1, :, 1]
    assert dim.sum() / bright.sum() == pytest.approx(0.01, rel=0.1)
    assert abs(np.corrcoef(bright.ravel(), dim.ravel())[0, 1]) < 0.1
    expected = signal.fftconvolve(dim, one["psf"], "same")
    np.testing.assert_allclose(two["frame"][1, :, 1], expected, atol=1e-5 * expected.max())
    assert np.array_equal(two["psf"], np.stack([one["psf"]] * 2, axis=1))
    flags = "frame.tif --psf psf.tif --model volume -n 1 -o volume.npy"
    assert rldecon.json("run", *flags.split())["outputs"]["output"]["shape"] == [2, 2, 12, 40, 48]


@pytest.mark.parametrize(
    ("flags", "digest"),
    [
        ("--shape 3,48,48 --fill-frame --field-stop 0.45", "8d71d4dd1f174e45"),
        (f"{STACK} --skew 1.5", "da0032078b7f080b"),
    ],
)
def test_the_same_flags_give_the_same_bits_on_every_machine(simulate, flags, digest):
    rest = "--diffuse 30 --haze 70 --offset 90 --gain 1.7 --read-noise 3 --dim-channel 0.1"
    frames = [simulate(f"{flags} {rest} {noise}")["frame"] for noise in ("", "--no-noise")]
    assert hashlib.sha256(np.array(frames, "<f4").tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{STACK} --field-stop 0.45", "only a light field has a field stop"),
        ("--skew 1", "only a z-stack has a skew"),
        (f"{STACK} --skew 4.4", "the skew leaves nothing"),
        ("--gain 0", "--gain"),
    ],
)
def test_simulate_refuses_what_no_microscope_gives(rldecon, tmp_path, flags, message):
    assert message in rldecon("simulate", "-o", "out", *flags.split(), status=2).stderr
    assert not (tmp_path / "out").exists()


def test_simulate_writes_nothing_if_one_file_exists(rldecon, tmp_path):
    (tmp_path / "frame.tif").write_text("mine")
    assert "--overwrite" in rldecon("simulate", "-o", ".", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["frame.tif"]
    assert (tmp_path / "frame.tif").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "volume"),
    [
        (["--shape", "3,61,97", "--simd", "portable"], [3, 61, 97]),
        (["--shape", "3,64,64", "--support", "30,30,8", "--accelerate"], [3, 17, 17]),
        (["--shape", "8,20,20", "--model", "volume", "--psf-shape", "5,7,7"], [8, 20, 20]),
    ],
)
def test_bench_summarises_the_iterations_that_it_timed(rldecon, flags, volume):
    report = rldecon.json("bench", "--device", "cpu", "-n", 5, *flags)
    times = report["each_warm_iteration_seconds"]
    assert report["volume_shape"] == volume
    assert report["warm_iteration_seconds"] == pytest.approx(
        {
            "count": 5,
            "median": np.median(times),
            "mean": np.mean(times),
            "deviation": np.std(times, ddof=1),
            "minimum": min(times),
            "maximum": max(times),
        }
    )
    assert report["bytes_per_second"] == pytest.approx(
        report["least_traffic_bytes"] / np.median(times)
    )
    assert report["peak_resident_bytes"] > report["engine"]["bytes"] > 0


def test_bench_prints_a_table(rldecon):
    text = rldecon("bench", "--shape", "2,32,32").stdout
    for heading in ("set-up", "first iteration", "warm iterations", "bandwidth", "peak memory"):
        assert heading in text


def test_selftest_passes_at_every_size(rldecon):
    report = rldecon.json("selftest")
    assert report["passed"]
    assert all(check["error"] <= check["tolerance"] for check in report["checks"])
    assert any("2048, 2048" in check["name"] for check in report["checks"])


@pytest.mark.parametrize("command", ["bench", "selftest"])
def test_a_gpu_that_is_not_there_is_an_error(rldecon, command):
    assert "cuda:99" in rldecon(command, "--device", "cuda:99", status=3).stderr


def test_bench_reads_every_frame_of_a_recording(rldecon, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((9, 512, 512), "uint16"), compression="zlib")
    assert rldecon.json("bench", "--read", "a.tif", "--threads", 3)["frames_per_second"] > 0
    assert "--frames" in rldecon("bench", "--read", "a.tif", "--frames", 2, status=2).stderr
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        last = file.pages[-1].dataoffsets[0]
    with (tmp_path / "a.tif").open("r+b") as file:
        file.seek(last)
        file.write(bytes(4))
    assert "damaged" in rldecon("bench", "--read", "a.tif", "--threads", 3, status=2).stderr
