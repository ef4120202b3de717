"""The commands that need no input: simulate, bench and selftest."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

DATA = Path(__file__).resolve().parents[2] / "data"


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
