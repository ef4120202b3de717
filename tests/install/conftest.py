"""Fixtures for what users install. Each of these tests takes a while, so they need --all."""

import os

import numpy as np
import pytest
from installing import run
from run_scenes import light_field_frame, richardson_lucy, save, spotted_psf


@pytest.fixture(scope="session")
def build(binary):
    if "RLDECON_TEST_INSTALLS" not in os.environ:
        pytest.skip("installs are slow: scripts/test --all")
    return binary.parents[1]


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """An install that has since been moved."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved é")


class Job:
    """The main job, as TIFF and as raw float32, and its answer in float64."""

    def __init__(self, folder):
        self.folder = folder
        self.psf = spotted_psf((5, 61, 97))
        self.frame = light_field_frame(self.psf)
        self.expected = richardson_lucy(self.frame, self.psf, 20)
        for name, array in (("psf", self.psf), ("frame", self.frame)):
            save(folder / f"{name}.tif", array)
            array.astype(np.float32).tofile(folder / f"{name}.raw")

    def with_command(self, *program, **options):
        arguments = ("run", "frame.tif", "--psf", "psf.tif", "-o", "volume.npy", "--overwrite")
        run(*program, *arguments, "--no-auto", cwd=self.folder, **options)
        return np.load(self.folder / "volume.npy")

    def run_example(self, *program, iterations=20, **options):
        files = ("psf.raw", "frame.raw", "volume.raw")
        return run(*program, *files, *self.psf.shape, iterations, cwd=self.folder, **options)

    def raw_volume(self):
        return np.fromfile(self.folder / "volume.raw", np.float32).reshape(self.psf.shape)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)
