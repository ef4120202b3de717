"""A wheel of scripts/build-wheel, which check-wheel has installed into this environment."""

import os
import re
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest
from installing import PROMISED_ACCURACY, run, volume_from_imagej
from run_scenes import relative_error

WHEEL = os.environ.get("RLDECON_WHEEL", "")
SITE = Path(sysconfig.get_path("platlib"))
COMMAND = Path(sys.executable).with_name("rldecon")
CLEAN = {"PATH": "/usr/bin:/bin", "OMP_WAIT_POLICY": "passive"}

pytestmark = pytest.mark.skipif(not WHEEL, reason="needs a wheel: tests/install/check-wheel")


def python(script, folder):
    return run(sys.executable, "-c", script, cwd=folder, env=CLEAN, timeout=600).stdout


def test_it_is_manylinux_2_28_and_small_enough_for_pypi():
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", WHEEL).stdout.split())
    (minor,) = re.findall(r'following platform tag: "manylinux_2_(\d+)_x86_64"', verdict)
    assert int(minor) <= 28
    assert WHEEL.endswith("-manylinux_2_28_x86_64.whl")
    assert os.path.getsize(WHEEL) < 100e6


def test_it_has_licences_and_neither_a_network_stack_nor_gpl_code():
    with zipfile.ZipFile(WHEEL) as wheel:
        names = " ".join(wheel.namelist())
    assert not re.search("curl|crypto|ssl|aws|jbig|fftw", names)
    for package in ("hdf5", "libtiff", "libgomp", "cuda-cudart", "nanobind"):
        assert re.search(rf"dist-info/licenses/bundled/{package}\S*/\w", names)


# Each uses the library that rldecon has a copy of.
NEIGHBOURS = {
    "h5py": """
import h5py, numpy
with h5py.File("theirs.h5", "w") as file:
    file.create_dataset("x", data=numpy.arange(9), compression="gzip")
with h5py.File("theirs.h5") as file:
    assert file["x"][8] == 8
""",
    "imagecodecs": """
import imagecodecs, numpy, tifffile
tifffile.imwrite("theirs.tif", numpy.eye(9, dtype="u2"), compression="zstd")
assert imagecodecs.tiff_decode(open("theirs.tif", "rb").read()).sum() == 9
""",
    "torch": """
import torch
assert (torch.ones(2000, 2000) + 1).sum() == 8e6
""",
    "napari": """
import napari, numpy
from qtpy import QtWidgets
viewer = napari.components.ViewerModel()
viewer.add_image(numpy.eye(9))
""",
}
THROUGH_FILES = """
import rldecon
rldecon.run("frame.tif", "psf.tif", "volume.h5", auto=False, overwrite=True)
rldecon.run("frame.h5", "psf.h5", "volume.tif", auto=False, overwrite=True)
"""


@pytest.fixture
def hdf5_job(job):
    import h5py

    for name in ("frame", "psf"):
        with h5py.File(job.folder / f"{name}.h5", "w") as file:
            file.create_dataset(name, data=getattr(job, name), compression="gzip")
    return job


def assert_right_volumes(job):
    import h5py
    import tifffile

    with h5py.File(job.folder / "volume.h5") as file:
        assert relative_error(file["volume"][...].squeeze(), job.expected) < PROMISED_ACCURACY
    volume = tifffile.imread(job.folder / "volume.tif")
    assert relative_error(volume, job.expected) < PROMISED_ACCURACY


@pytest.mark.parametrize(
    "ours", ["", "import rldecon", THROUGH_FILES], ids=["last", "first", "used"]
)
@pytest.mark.parametrize("neighbour", [*NEIGHBOURS, "all"])
def test_it_works_before_and_after_its_neighbours(hdf5_job, neighbour, ours):
    theirs = NEIGHBOURS.get(neighbour, "".join(NEIGHBOURS.values()))
    python("\n".join([ours, theirs, THROUGH_FILES, theirs]), hdf5_job.folder)
    assert_right_volumes(hdf5_job)


def test_pytorch_neither_takes_its_threads_nor_hangs_a_fork(job):
    script = """
import os, signal, torch
torch.set_num_threads(1)
import rldecon
print(rldecon.Plan("psf.tif", device="cpu").engine.threads, flush=True)
solve = lambda: rldecon.deconvolve("frame.tif", "psf.tif", 2, auto=False, threads=2)
solve()
if os.fork() == 0:
    signal.alarm(60)
    solve()
    os._exit(0)
assert os.wait()[1] == 0
"""
    alone = 'import rldecon; print(rldecon.Plan("psf.tif", device="cpu").engine.threads)'
    assert python(script, job.folder) == python(alone, job.folder)


@pytest.mark.parametrize("codec", ["Bitshuffle", "Blosc", "LZ4", "Zstd"])
def test_hdf5_takes_filters_from_the_plugin_path(job, codec):
    import h5py
    import hdf5plugin

    with h5py.File(job.folder / "frame.h5", "w") as file:
        file.create_dataset("x", data=job.frame, **getattr(hdf5plugin, codec)())
    environment = {**CLEAN, "HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}
    arguments = ("run", "frame.h5", "--psf", "psf.tif", "--no-auto", "-o", "volume.npy")
    run(COMMAND, *arguments, cwd=job.folder, env=environment)
    assert relative_error(np.load(job.folder / "volume.npy"), job.expected) < PROMISED_ACCURACY


def test_the_cuda_extra_has_cufft_where_it_is_looked_for(tmp_path):
    # `wheel_folders` gives this folder for any file in site-packages/rldecon.
    python(f"import ctypes; ctypes.CDLL('{SITE}/nvidia/cu13/lib/libcufft.so.12')", tmp_path)
    binaries = list((SITE / "rldecon").glob("*.so*"))
    assert len(binaries) == 3
    assert all(b".nv_fatbin" in binary.read_bytes() for binary in binaries)


def test_imagej_runs_the_plugin_that_the_command_gives_it(job):
    assert relative_error(volume_from_imagej(COMMAND, job), job.expected) < PROMISED_ACCURACY
