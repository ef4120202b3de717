"""The command line on the CUDA test double, whose environment variables choose the GPUs."""

import json
import os

import numpy as np
import pytest


@pytest.fixture
def run_on_double(binary, rldecon, tmp_path):
    if b"RLDECON_DOUBLE_CARDS" not in binary.read_bytes():
        pytest.skip("the program was not built on the CUDA test double")
    random = np.random.default_rng(1)
    np.save(tmp_path / "frame.npy", random.uniform(1, 100, (256, 256)).astype(np.float32))
    np.save(tmp_path / "psf.npy", (random.random((2, 256, 256)) < 1e-4).astype(np.float32))

    def run(output, *arguments, status=0, **double):
        settings = {f"RLDECON_DOUBLE_{name.upper()}": str(value) for name, value in double.items()}
        job = ["run", "frame.npy", "--psf", "psf.npy", "-n", 2, "-o", output]
        return rldecon(*job, *arguments, status=status, env={**os.environ, **settings})

    return run


def test_auto_takes_the_gpu_and_names_its_engine(run_on_double, tmp_path):
    said = run_on_double("gpu.npy", cards=1).stderr
    assert "cuda:0" in said
    assert "fused" in said
    assert "no CUDA GPU was found" in run_on_double("cpu.npy", cards=0).stderr
    gpu, cpu = np.load(tmp_path / "gpu.npy"), np.load(tmp_path / "cpu.npy")
    assert np.linalg.norm(gpu - cpu) < 1e-5 * np.linalg.norm(cpu)


@pytest.mark.parametrize(
    ("device", "double", "cause"),
    [
        ("cuda", {"cards": 0}, "no CUDA GPU"),
        ("cuda:2", {"cards": 2}, "the last GPU is cuda:1"),
        ("cuda", {"model": "sm_61"}, "compute capability 6.1"),
        ("cuda", {"memory": 1_000_000}, "bytes) of GPU memory"),
    ],
)
def test_a_gpu_that_cannot_do_the_job_is_status_3(run_on_double, tmp_path, device, double, cause):
    assert cause in run_on_double("volume.npy", "--device", device, status=3, **double).stderr
    assert not (tmp_path / "volume.npy").exists()


@pytest.mark.parametrize(("device", "side"), [("cpu", 300), ("cuda", 512)])
def test_a_spectrum_file_has_the_grid_of_the_device_named(rldecon, tmp_path, device, side):
    np.save(tmp_path / "frame.npy", np.ones((260, 260), np.float32))
    np.save(tmp_path / "psf.npy", np.ones((2, 31, 31), np.float32))
    flags = ["--like", "frame.npy", "--device", device, "--json"]
    written = rldecon("spectrum", "psf.npy", "-o", "psf.h5", *flags)
    assert json.loads(written.stdout)["grid"] == [1, side, side]
