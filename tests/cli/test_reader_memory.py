"""Readers keep to --memory, and notice a file that shrinks under them."""

import os
import signal

import h5py
import numpy as np
import pytest
import scipy.io
from image_files import write_mat73

LIMIT = 56_000_000


def write_hdf5(path, data, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=data, **options)


def write_fortran(path, data):
    with path.open("wb") as file:
        np.save(file, np.asfortranarray(data))


WRITERS = {
    "deep chunks": lambda path, data: write_hdf5(
        path, data, chunks=(len(data), 32, 32), compression="lzf"
    ),
    "narrow chunks": lambda path, data: write_hdf5(path, data, chunks=(len(data), 3, 3)),
    "fortran": write_fortran,
    "matlab": lambda path, data: scipy.io.savemat(
        path, {"a": data.transpose(1, 2, 0)}, appendmat=False, do_compression=True
    ),
}


@pytest.fixture(autouse=True)
def point_psf(tmp_path):
    np.save(tmp_path / "psf.npy", np.pad([[[1.0]]], ((0, 0), (1, 1), (1, 1))))


def ramp(frames, side):
    return np.add.outer(np.arange(frames), np.arange(side * side) % 251 + 1.0).reshape(
        -1, side, side
    )


@pytest.mark.parametrize("kind", WRITERS)
def test_a_reader_keeps_to_the_limit(rldecon, tmp_path, plain_build, kind):
    data = ramp(100, 256)  # 52 MB, which does not fit beside the program.
    WRITERS[kind](tmp_path / "input", data)
    flags = ("-n", 1, "-o", "v.npy", "--frames", "1,2,99", "--memory", LIMIT, "--threads", 1)
    assert rldecon.json("run", "input", "--psf", "psf.npy", *flags)["peak_host_bytes"] <= LIMIT
    # A point PSF gives the frames back, to the rounding of float32 transforms.
    np.testing.assert_allclose(np.load(tmp_path / "v.npy")[:, 0], data[[1, 2, 99]], atol=1e-2)


def test_a_chunk_that_cannot_fit_is_refused(rldecon, tmp_path):
    data = ramp(50, 256)
    write_hdf5(tmp_path / "input", data, chunks=data.shape, compression="lzf")
    flags = ("-o", "v.npy", "--memory", LIMIT)
    assert "out of memory" in rldecon("run", "input", "--psf", "psf.npy", *flags, status=3).stderr


@pytest.mark.parametrize("kind", ["hdf5", "5", "7.3"])
def test_a_file_that_shrinks_is_not_read_as_zeros(rldecon, tmp_path, kind):
    path, data = tmp_path / "input", ramp(200, 32)
    if kind == "hdf5":
        write_hdf5(path, data)
    elif kind == "5":
        scipy.io.savemat(path, {"a": data.T}, appendmat=False)
    else:
        write_mat73(path, {"a": data.T})
    with rldecon.start("run", "input", "--psf", "psf.npy", "-o", "v.npy", "-n", 50) as process:
        while not (tmp_path / "v.npy.partial").exists():
            assert process.poll() is None
        process.send_signal(signal.SIGSTOP)
        os.truncate(path, path.stat().st_size // 2)
        process.send_signal(signal.SIGCONT)
        assert "input" in process.stderr.read()
    assert process.returncode != 0
