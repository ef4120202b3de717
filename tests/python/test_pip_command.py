"""The command that pip installs, which reads the vendors' files."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_gradient_magnitude
from vendor_files import WRITERS

import rldecon

SAMPLES = np.random.default_rng(0).poisson(200, (2, 1, 2, 7, 12, 10)).astype(np.uint16)
OPTICS = ("--microscope", "widefield", "--index", 1.518, "--wavelength", "460/520")


@pytest.fixture
def pip_command(tmp_path):
    def call(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-m", "rldecon", *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(rldecon.__file__).parents[1])},
        )
        assert done.returncode == status, done.stderr
        return done

    return call


def test_every_command_takes_a_vendors_file(pip_command, tmp_path):
    WRITERS["nd2"](tmp_path / "a.nd2", SAMPLES)
    assert "[2, 7, 12, 10] (CZYX)" in pip_command("info", "a.nd2:1").stdout
    pip_command("psf", "widefield", "--like", "a.nd2", "-o", "p.ome.tif")
    assert tifffile.imread(tmp_path / "p.ome.tif").ndim == 4
    assert "--offset" in pip_command("inspect", "a.nd2", *OPTICS).stdout
    assert "no image '2'" in pip_command("run", "a.nd2:2", "-o", "v.tif", status=2).stderr


@pytest.mark.parametrize("extension", ["nd2", "czi", "lif"])
def test_a_folder_of_them_gives_every_position(pip_command, tmp_path, extension):
    (tmp_path / "raw").mkdir()
    for name in "ab":
        WRITERS[extension](tmp_path / f"raw/{name}.{extension}", SAMPLES)
    run = ("run", "raw", *OPTICS, "--no-auto", "-n", 2, "-o", "raw/")
    pip_command(*run)
    names = sorted(path.name for path in (tmp_path / "raw").glob("*.tif"))
    assert names == ["a.tif", "a_1.tif", "b.tif", "b_1.tif"]
    optics = {"microscope": "widefield", "index": 1.518, "wavelength": [460, 520]}
    second = rldecon.run(
        f"{tmp_path}/raw/b.{extension}:1", output=True, iterations=2, auto=False, **optics
    )
    written = tifffile.imread(tmp_path / "raw/b_1.tif")
    assert np.array_equal(written.swapaxes(0, 1), second.volumes)
    assert "4 done before" in pip_command(*run, "--resume").stderr


def edges(image):
    return np.percentile(gaussian_gradient_magnitude(image, 1), 99.5)


@pytest.mark.skipif("RLDECON_TEST_DATA" not in os.environ, reason="RLDECON_TEST_DATA is not set")
def test_a_real_nd2_needs_no_flag(pip_command, tmp_path):
    import nd2

    path = Path(os.environ["RLDECON_TEST_DATA"]) / "nikon/four_channels.nd2"
    pip_command("run", path, "-o", "a.ome.tif")
    raw = nd2.imread(path).astype(float)
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file, nd2.ND2File(path) as source:
        result = file.asarray().astype(float)
        names = [each.channel.name for each in source.metadata.channels]
        assert all(f'Name="{name}"' in file.ome_metadata for name in names)
    copied = [np.array_equal(*pair) for pair in zip(raw, result, strict=True)]
    assert sum(copied) == 1
    for before, after in zip(
        raw[np.logical_not(copied)], result[np.logical_not(copied)], strict=True
    ):
        assert edges(after) > 1.05 * edges(before)
        # The camera's offset is about 100.
        assert after.mean() == pytest.approx(before.mean() - 100, rel=0.1)


def test_an_earlier_releases_upside_down_deltavision_frames_are_done_again(pip_command, tmp_path):
    samples = np.concatenate([SAMPLES, SAMPLES + 1], axis=1)
    run = ("run", "a.dv", *OPTICS, "--no-auto", "-n", 1, "--format", "npy", "-o")
    WRITERS["dv"](tmp_path / "a.dv", samples[..., ::-1, :])
    pip_command(*run, "out/", "--frames", 0)
    WRITERS["dv"](tmp_path / "a.dv", samples)
    assert "other data" in pip_command(*run, "out/", "--resume", status=2).stderr
    first = tmp_path / "out/a_0000.npy"
    first.write_bytes(first.read_bytes().replace(rldecon.__version__.encode(), b"0.1.0"))
    assert "upside down" in pip_command(*run, "out/", "--resume").stderr
    pip_command(*run, "new/")
    assert np.array_equal(np.load(first), np.load(tmp_path / "new/a_0000.npy"))


def test_a_file_that_was_deconvolved_gets_no_psf_from_its_optics(pip_command, tmp_path):
    WRITERS["dv"](tmp_path / "a.dv", SAMPLES, [("8s", 384, b"DECON3D:")])
    assert "softWoRx's deconvolution" in pip_command("run", "a.dv", "-o", "v.tif", status=2).stderr
