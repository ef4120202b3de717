"""`run` on several GPUs and on small ones. $RLDECON must be a build on the CUDA test double."""

import json
import os

import numpy as np
import pytest
from run_scenes import (
    beads,
    blurred_stack,
    light_field_frame,
    relative_error,
    save,
    skewed_blur,
    spotted_psf,
)
from sink_checks import SinkFiles, assert_match, scattered_labels

PSF = spotted_psf((3, 16, 24))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(10)]).astype(np.float32)
# What the engine leaves free on a GPU.
RESERVE = 48 << 20


@pytest.fixture
def run(rldecon, binary, tmp_path):
    """Returns the report and the volumes."""
    if b"RLDECON_DOUBLE_CARDS" not in binary.read_bytes():
        pytest.skip("the program was not built on the CUDA test double")
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "image.tif", MOVIE)

    def run(device, *flags, memory=1 << 30, status=0):
        gpus = {"RLDECON_DOUBLE_CARDS": "2", "RLDECON_DOUBLE_MEMORY": str(memory)}
        arguments = ("image.tif", "--psf", "psf.tif", "-o", "out.npy", "-n", 4, "--overwrite")
        flags = ("--device", device, "--json", *flags)
        result = rldecon("run", *arguments, *flags, status=status, env={**os.environ, **gpus})
        if status > 1:
            return result.stderr
        return json.loads(result.stdout), np.load(tmp_path / "out.npy")

    return run


def assert_same_volumes(actual, expected):
    for left, right in zip(actual, expected, strict=True):
        assert relative_error(left, right) < 1e-5


def test_two_gpus_share_a_recording_and_agree_with_the_cpu(run):
    report, volumes = run("cuda:0,1")
    assert report["plans"][0]["overlapped"]
    assert {frame["device"] for frame in report["frames"]} == {"cuda:0", "cuda:1"}
    assert_same_volumes(volumes, run("cpu")[1])


def test_views_on_two_gpus_agree_with_the_full_grid_and_keep_their_bits_in_any_batch(run):
    support = ("--support", "8,11,6")
    report, volumes = run("cuda:0,1", *support, "--views", "on", "--batch", 3)
    assert report["plans"][0]["views"] > 0
    assert {frame["device"] for frame in report["frames"]} == {"cuda:0", "cuda:1"}
    assert_same_volumes(volumes, run("cpu", *support, "--views", "off")[1])
    assert np.array_equal(volumes, run("cuda", *support, "--views", "on", "--batch", 1)[1])


def test_two_gpus_add_to_the_same_sinks(run, tmp_path):
    labels = scattered_labels(PSF.shape)
    save(tmp_path / "labels.tif", labels)
    files = SinkFiles(tmp_path)
    report, volumes = run("cuda:0,1", *files.flags)
    assert {frame["device"] for frame in report["frames"]} == {"cuda:0", "cuda:1"}
    assert_match(files.read(), volumes, labels)


def test_a_bad_frame_spoils_no_copy_in_flight(run, tmp_path):
    expected = run("cpu")[1]
    spoiled = MOVIE.copy()
    spoiled[4, 3, 3] = np.inf
    save(tmp_path / "image.tif", spoiled)
    report, volumes = run("cuda:1,0", status=1)
    assert report["counts"]["failed"] == 1
    assert_same_volumes(np.delete(volumes, 4, axis=0), np.delete(expected, 4, axis=0))


def test_with_a_warm_start_each_gpu_does_what_a_shard_would(run):
    report, volumes = run("cuda:0,1", "--warm-start")
    assert [frame["device"] for frame in report["frames"]] == ["cuda:0"] * 5 + ["cuda:1"] * 5
    shards = [run("cpu", "--warm-start", "--shard", f"{index}/2")[1] for index in range(2)]
    assert_same_volumes(volumes, np.concatenate(shards))


def test_a_gpu_that_is_too_small_says_how_much_is_needed(run):
    assert "bytes" in run("cuda", memory=10_000, status=3)
    assert "cuda:2" in run("cuda:0,2", status=3)


def test_a_stack_that_does_not_fit_the_gpu_is_tiled(run, tmp_path):
    psf = skewed_blur((5, 5, 7), width=0.8)
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "image.tif", blurred_stack(20 * beads((8, 60, 64), one_in=300), psf))
    report, whole = run("cuda", "--model", "volume")
    held = report["plans"][0]["devices"][0]["bytes"]
    report, tiled = run("cuda", "--model", "volume", memory=RESERVE + held * 2 // 3)
    assert report["plans"][0]["tiles"] > 1
    assert relative_error(tiled, whole) < 0.01
