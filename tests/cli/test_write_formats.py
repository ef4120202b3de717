"""Every kind of output, opened with tifffile, h5py and NumPy."""

import json
import xml.etree.ElementTree as ET

import h5py
import numpy as np
import pytest
import tifffile
from image_files import pattern, pixel_size, probe

NAMES = ["v.tif", "v.OME.TIFF", "v.h5", "v.npy"]
OUTPUTS = [(name, "none") for name in NAMES] + [(name, "deflate") for name in NAMES[:3]]
OME = "{http://www.openmicroscopy.org/Schemas/OME/2016-06}"


def convert(rldecon, data, axes, output, *settings):
    """Writes `data`, with voxels of 2.5 x 0.325 x 0.1625, and returns how much was clipped."""
    sizes = {"PhysicalSizeZ": 2.5, "PhysicalSizeY": 0.325, "PhysicalSizeX": 0.1625}
    path = rldecon.folder / "input.ome.tif"
    tifffile.imwrite(path, data, photometric="minisblack", metadata={"axes": axes, **sizes})
    return int(probe(rldecon, "copy", path, output, *settings))


def load(path):
    """The array, its axes, its voxel size and rldecon's record, without rldecon's help."""
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            volume = file["volume"]
            assert volume.chunks[:-2] == (1,) * (volume.ndim - 2)
            record = json.loads(volume.attrs["rldecon"])
            return volume[()], volume.attrs["axes"], list(volume.attrs["element_size_um"]), record
    if path.suffix == ".npy":
        with path.open("rb") as file:
            data, record = np.load(file), json.load(file)
        return data, record["axes"], record["voxel_size_um"], record
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        if file.is_ome:
            image = ET.fromstring(file.ome_metadata).find(OME + "Image")
            size = [float(image.find(OME + "Pixels").get("PhysicalSize" + axis)) for axis in "ZYX"]
            return series.asarray(), series.axes, size, json.loads(image[0].text)
        metadata = file.imagej_metadata
        assert metadata["unit"] == "micron"
        # Java properties double a backslash. Only newer versions of tifffile undo that.
        escaped = metadata["Info"].replace("\\", "\\\\")
        assert f"\nrldecon={escaped}\n" in file.pages[0].description + "\n"
        size = [metadata["spacing"], *(1 / value for value in file.pages[0].resolution[::-1])]
        return series.asarray(), series.axes, size, json.loads(metadata["Info"])


@pytest.mark.parametrize(("name", "compression"), OUTPUTS)
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("ZYX", (3, 601, 499)),
        ("TZYX", (2, 3, 7, 9)),
        ("CZYX", (2, 3, 7, 9)),
        ("TCZYX", (4, 2, 3, 7, 9)),
    ],
)
def test_samples_axes_and_metadata(rldecon, tmp_path, caplog, name, compression, axes, shape):
    data = pattern(shape, "float32")
    parameters = {"iterations": 20, "psf": 'a\nslices=9 "<&>" 细胞.tif'}
    settings = f"compression={compression}", "parameters=" + json.dumps(parameters)
    convert(rldecon, data, axes, name, *settings)

    stored, stored_axes, size, record = load(tmp_path / name)
    assert stored_axes == (axes.replace("CZ", "ZC") if name == "v.tif" else axes)
    assert stored.dtype == np.float32
    np.testing.assert_array_equal(stored.transpose([stored_axes.index(a) for a in axes]), data)
    assert size == pytest.approx([2.5, 0.325, 0.1625], rel=1e-12)
    assert record["parameters"] == parameters
    assert record["version"] in rldecon("--version").stdout
    assert not caplog.records

    info = rldecon.json("info", name)
    assert (info["axes"], info["provenance"]) == (stored_axes, record)
    assert pixel_size(info) == pytest.approx(size, rel=1e-12)


@pytest.mark.parametrize(("name", "compression"), OUTPUTS)
def test_uint16_is_scaled_rounded_and_clipped(rldecon, tmp_path, name, compression):
    data = np.array([[[0, 0.1, 0.2, 7], [16383.75, 16384, 1e30, -1]]] * 2, "float32")
    settings = "dtype=uint16", "scale=4", f"compression={compression}"
    assert convert(rldecon, data, "ZYX", name, *settings) == 6
    stored, _, _, record = load(tmp_path / name)
    assert (stored.dtype, record["scale"]) == (np.uint16, 4)
    assert stored.tolist() == [[[0, 0, 1, 28], [65535, 65535, 65535, 0]]] * 2


@pytest.mark.parametrize("name", NAMES[:3])
def test_compression_compresses(rldecon, tmp_path, name):
    data = np.zeros((4, 200, 200), "float32")
    convert(rldecon, data, "ZYX", name, "compression=deflate")
    assert (tmp_path / name).stat().st_size < data.nbytes / 20


def test_imagej_planes_are_one_block(rldecon, tmp_path):
    """ImageJ reads them so, whatever the later directories say."""
    data = pattern((3, 7, 9), "float32")
    convert(rldecon, data, "ZYX", "v.tif")
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        start = file.pages[0].dataoffsets[0]
        np.testing.assert_array_equal([page.asarray() for page in file.pages], data)
    assert (tmp_path / "v.tif").read_bytes()[start : start + data.nbytes] == data.tobytes()


@pytest.mark.parametrize("name", NAMES)
def test_over_4_gb(rldecon, tmp_path, name):
    """Only the last frame is written, so the file is sparse."""
    data = pattern((2, 1024, 1024), "float32")
    frames = 520
    convert(rldecon, data, "ZYX", name, f"frames={frames}")
    path = tmp_path / name
    assert path.stat().st_size > 1 << 32
    if name == "v.h5":
        with h5py.File(path) as file:
            shape, last = file["volume"].shape, file["volume"][-1]
    else:
        stored = np.load(path, "r") if name == "v.npy" else tifffile.memmap(path, mode="r")
        shape, last = stored.shape, stored[-1]
    assert shape == (frames, *data.shape)
    np.testing.assert_array_equal(last, data)
    if name in NAMES[:2]:
        with tifffile.TiffFile(path) as file:
            expected = (False, 1) if name == "v.tif" else (True, 2 * frames)
            assert (file.is_bigtiff, len(file.pages)) == expected

    read_back = probe(rldecon, "read", name, 1024, 2 * frames - 2)
    np.testing.assert_array_equal(np.frombuffer(read_back).reshape(data.shape), data)
    path.unlink()
