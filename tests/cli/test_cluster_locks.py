"""File systems that refuse locks or enforce them."""

import errno
import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from image_files import pattern, refusal, write_mat73

FRAMES = pattern((1000, 16, 16))
NFS_NOT_SUPPORTED = 524
# With a point for a PSF, every volume is its frame, to the rounding of float32 transforms.
ROUNDING = 1e-5 * FRAMES.max()
RUN = ("run", "frames.npy", "--psf", "psf.npy", "-n", 1, "--threads", 1)


@pytest.fixture(scope="session")
def shim(tmp_path_factory, plain_build):
    library = tmp_path_factory.mktemp("shim") / "locks.so"
    source = Path(__file__).with_name("cluster_locks.c")
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    return {**os.environ, "LD_PRELOAD": str(library)}


@pytest.fixture
def no_locks(shim):
    return {**shim, "LOCKS_FAIL": str(errno.ENOSYS)}


@pytest.fixture(autouse=True)
def scene(tmp_path):
    np.save(tmp_path / "frames.npy", FRAMES)
    np.save(tmp_path / "psf.npy", np.pad([[[1.0]]], ((0, 0), (8, 7), (8, 7))))


def assert_holds(volumes, frames):
    np.testing.assert_allclose(np.reshape(volumes, frames.shape), frames, rtol=0, atol=ROUNDING)


def stopped_writer(rldecon, environment, *flags):
    """Its outputs are open, and its frames still to do."""
    process = rldecon.start(*RUN, *flags, env=environment)
    assert any(line.startswith("device: ") for line in process.stderr)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    return process


@pytest.mark.parametrize(
    "failure", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, NFS_NOT_SUPPORTED, None]
)
def test_every_kind_of_hdf5_is_read_and_written(rldecon, tmp_path, shim, failure):
    environment = {**shim, "LOCKS_FAIL": str(failure)} if failure else shim
    frames = FRAMES[:2]
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["frames"] = frames
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["frames"] = h5py.ExternalLink("plain.h5", "frames")
    write_mat73(tmp_path / "frames.mat", {"frames": frames.transpose(1, 2, 0)})
    rldecon("spectrum", "psf.npy", "-o", "spectrum.h5", env=environment)
    before = set(os.listdir(tmp_path))
    for name, compression in [
        ("plain.h5", "none"),
        ("linked.h5", "deflate"),
        ("frames.mat", "deflate"),
    ]:
        flags = ("-n", 1, "-o", "v.h5", "--overwrite", "--compression", compression)
        rldecon("run", name, "--psf", "spectrum.h5", *flags, env=environment)
        with h5py.File(tmp_path / "v.h5") as file:
            assert_holds(file["volume"], frames)
    assert set(os.listdir(tmp_path)) == before | {"v.h5"}


def test_a_virtual_dataset_is_never_read_as_zeros(rldecon, tmp_path, shim):
    frames = FRAMES[:2]
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["frames"] = frames
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(frames.shape, frames.dtype)
        layout[:] = h5py.VirtualSource("plain.h5", "frames", frames.shape)
        file.create_virtual_dataset("frames", layout)
    environment = {**shim, "LOCKS_FAIL": str(errno.ENOLCK)}
    # Old versions of HDF5 lock the sources, whatever they were told for the file itself.
    if (
        "HDF5_USE_FILE_LOCKING"
        in rldecon("info", "virtual.h5", env=environment, status=None).stderr
    ):
        environment["HDF5_USE_FILE_LOCKING"] = "FALSE"
    assert rldecon.json("info", "virtual.h5", env=environment)["max"] == frames.max()


def test_hdf5_that_is_being_written_is_still_refused(rldecon, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["frames"] = FRAMES
    with (tmp_path / "a.h5").open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "another program is writing it" in refusal(rldecon, "a.h5")


@pytest.mark.parametrize("flags", [("-o", "v.npy"), ("--summary", "v.npy")])
def test_a_second_writer_is_refused(rldecon, tmp_path, no_locks, flags):
    with stopped_writer(rldecon, no_locks, *flags) as first:
        try:
            results = [
                rldecon(*RUN, *flags, "--overwrite", env=environment, status=None)
                for environment in (no_locks, os.environ)
            ]
        finally:
            first.send_signal(signal.SIGCONT)
        first.communicate()
    assert all("another process" in result.stderr for result in results)
    assert first.returncode == 0
    rldecon(*RUN, flags[0], "alone.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), np.load(tmp_path / "alone.npy"))


def test_a_killed_run_is_resumed(rldecon, tmp_path, no_locks):
    flags = ("-o", "v.npy", "--resume")
    with stopped_writer(rldecon, no_locks, *flags) as first:
        first.kill()
    rldecon(*RUN, *flags, env=no_locks)
    assert_holds(np.load(tmp_path / "v.npy"), FRAMES)
    assert [path.name for path in tmp_path.glob("*v.npy*")] == ["v.npy"]


def test_a_writer_on_another_machine_counts_for_as_long_as_it_stirs(rldecon, tmp_path, no_locks):
    flags = ("-o", "v.npy", "--overwrite")
    with stopped_writer(rldecon, no_locks, *flags) as first:
        try:
            (note,) = tmp_path.glob(".v.npy.claim-*.owner")
            note.write_text("elsewhere 1 1 1 0")
            with rldecon.start(*RUN, *flags, env=no_locks) as refused:
                while refused.poll() is None:
                    note.write_text(f"elsewhere 1 1 1 {time.monotonic_ns()}")
                    time.sleep(0.05)
                assert "another process" in refused.stderr.read()
            rldecon(*RUN, *flags, "--frames", "0:2", env=no_locks)  # It waits for ten seconds.
            taken_over = (tmp_path / "v.npy").read_bytes()
        finally:
            first.send_signal(signal.SIGCONT)
        assert "took it over" in first.stderr.read()
    assert first.returncode != 0
    assert (tmp_path / "v.npy").read_bytes() == taken_over
    assert_holds(np.load(tmp_path / "v.npy"), FRAMES[:2])
