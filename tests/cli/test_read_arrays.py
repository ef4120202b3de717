"""HDF5, .npy and MATLAB files, folders of planes, and what `info` says of the samples."""

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from image_files import assert_reads, pattern, pixel_size, probe, refusal, write_mat73

SHAPE = (5, 19, 23)
TYPES = ["u1", "<u2", ">u2", "<i2", ">i4", "<u4", "<i8", "<f2", "<f4", ">f4", "<f8", "?"]


@pytest.mark.parametrize("dtype", TYPES)
def test_npy_and_hdf5_types(rldecon, tmp_path, dtype):
    data = pattern(SHAPE, dtype)
    np.save(tmp_path / "a.npy", data)
    assert_reads(rldecon, "a.npy", data, "QYX")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = data
    assert_reads(rldecon, "a.h5", data, "QYX")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("chunks", "shuffle"), [((1, 8, 23), False), ((2, 7, 9), True)])
def test_hdf5_with_gzip(rldecon, tmp_path, dtype, chunks, shuffle):
    data = pattern(SHAPE, dtype)
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file.create_dataset("data", data=data, chunks=chunks, compression="gzip", shuffle=shuffle)
    assert_reads(rldecon, "a.h5", data, "QYX")


def test_hdf5_with_gzip_on_several_threads(rldecon, tmp_path):
    data = (np.arange(2 * 1501 * 1400) % 251).astype("u1").reshape(2, 1501, 1400)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=data, chunks=(2, 300, 300), compression="gzip")
    np.save(tmp_path / "psf.npy", np.ones((1, 1, 1)))
    rldecon("run", "a.h5", "--psf", "psf.npy", "-n", 1, "--threads", 2, "-o", "v.npy")
    np.testing.assert_allclose(np.load(tmp_path / "v.npy").squeeze(), data, atol=0.01)


@pytest.mark.parametrize("depth", [1, 2])
def test_hdf5_with_gzip_chunks_that_are_missing_plain_or_damaged(rldecon, tmp_path, depth):
    data = pattern(SHAPE)
    data[4] = 7
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"chunks": (depth, 19, 23), "compression": "gzip", "fillvalue": 7}
        dataset = file.create_dataset("data", SHAPE, "uint16", **options)
        dataset[depth:4] = data[depth:4]
        dataset.id.write_direct_chunk((0, 0, 0), data[:depth].tobytes(), filter_mask=1)
    assert_reads(rldecon, "a.h5", data, "QYX", notes=1)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        stored = file["data"].id.read_direct_chunk((2, 0, 0))[1]
        file["data"].id.write_direct_chunk((2, 0, 0), stored[:-1] + bytes([stored[-1] ^ 1]))
    assert "a.h5: the file is truncated or damaged" in rldecon("info", "a.h5", status=2).stderr


@pytest.mark.parametrize("shape", [(19, 23), SHAPE, (2, 3, 4, 5)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_in_fortran_order(rldecon, tmp_path, shape, version):
    data = np.asfortranarray(pattern(shape, "float64"))
    with (tmp_path / "A.NPY").open("wb") as file:
        np.lib.format.write_array(file, data, version)
    assert_reads(rldecon, "A.NPY", data, "QQYX"[-len(shape) :])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.zeros((4, 4), "complex64"), "neither integer nor real"),
        (np.zeros((4, 4), "object"), "neither integer nor real"),
        (np.zeros((4, 4), "i4,f4"), "neither integer nor real"),
        (np.zeros(4), "1 axes"),
        (np.zeros((0, 4, 4)), "empty"),
    ],
)
def test_npy_that_is_no_image(rldecon, tmp_path, data, cause):
    np.save(tmp_path / "a.npy", data)
    assert cause in refusal(rldecon, "a.npy")


def test_hdf5_chunks_labels_and_voxel_size(rldecon, tmp_path):
    data = pattern((2, *SHAPE))
    with h5py.File(tmp_path / "a b.H5", "w", userblock_size=512, libver=("v110", "v110")) as file:
        file["times"] = np.arange(2)
        options = {"chunks": (2, 3, 8, 8), "compression": "gzip", "shuffle": True}
        dataset = file.create_dataset("run 1/细胞", data=data, fletcher32=True, **options)
        dataset.attrs["element_size_um"] = [2, 0.5, 0.25]
        for dimension, label in zip(dataset.dims, "tzyx", strict=True):
            dimension.label = label
    assert pixel_size(assert_reads(rldecon, "a b.H5", data, "TZYX")) == [2, 0.5, 0.25]
    assert_reads(rldecon, "a b.H5:/run 1/细胞", data, "TZYX")


@pytest.mark.parametrize("name", ["a.h5", "a.tif"])
def test_labels_that_put_depth_last_are_followed(rldecon, tmp_path, name):
    data = pattern((19, 23, 5))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=data[None]).attrs["axes"] = "tyxz"
    tifffile.imwrite(tmp_path / "a.tif", data, metadata={"axes": "YXZ"})
    assert "labelled 'YXZ'" in assert_reads(rldecon, name, data, "QYX", notes=1)["notes"][0]
    probe(rldecon, "copy", name, "b.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), np.moveaxis(data, 2, 0))


def test_a_psf_that_tifffile_stored_as_colours(rldecon, tmp_path):
    psf = np.zeros((3, 16, 16), "float32")
    psf[:, 8, 8] = 1
    tifffile.imwrite(tmp_path / "psf.tif", psf, photometric="rgb", planarconfig="separate")
    np.save(tmp_path / "frame.npy", np.ones((16, 16)))
    result = rldecon("run", "frame.npy", "--psf", "psf.tif", "-o", "v.npy", "-n", 1)
    assert "3 colours as planes" in result.stderr
    assert np.load(tmp_path / "v.npy").shape == psf.shape
    result = rldecon("run", "psf.tif", "--psf", "psf.tif", "-o", "w.npy", status=2)
    assert "--axes TYX" in result.stderr


def test_hdf5_with_several_datasets_needs_a_name(rldecon, tmp_path):
    data = pattern(SHAPE)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["psf"], file["raw/frames"] = data[0], data
    assert "/psf, /raw/frames; name one, as in a.h5:/psf" in refusal(rldecon, "a.h5")
    assert "no dataset '/raw'" in refusal(rldecon, "a.h5:/raw")
    assert_reads(rldecon, "a.h5:raw/frames", data, "QYX")


def test_hdf5_that_was_not_filled_says_so(rldecon, tmp_path):
    data = pattern(SHAPE)
    data[3:] = 0
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", SHAPE, "uint16", chunks=(1, 19, 23))[:3] = data[:3]
    assert "fill value" in assert_reads(rldecon, "a.h5", data, "QYX", notes=1)["notes"][0]


def test_hdf5_names_a_filter_that_it_lacks(rldecon, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (4, 4), "uint16", compression=511, allow_unknown_filter=True)
    assert "(511)" in refusal(rldecon, "a.h5")


@pytest.mark.parametrize("version", ["5", "5 compressed", "7.3"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "uint16", "int8"])
@pytest.mark.parametrize("shape", [(19, 70), (19, 70, 5), (6, 7, 3, 2)])
def test_matlab(rldecon, tmp_path, version, dtype, shape):
    array = pattern(shape, dtype)
    variables = {"step": np.array([[0.5]]), "psf": array, "z": np.arange(5.0)[None]}
    if version == "7.3":
        write_mat73(tmp_path / "a.MAT", variables)
    else:
        scipy.io.savemat(tmp_path / "a.mat", variables, do_compression=version != "5")
        (tmp_path / "a.mat").rename(tmp_path / "a.MAT")
    expected = array.T.swapaxes(-1, -2)
    info = assert_reads(rldecon, "a.MAT", expected, "QQYX"[-len(shape) :], notes=1)
    assert "'psf'" in info["notes"][0]
    assert "rows as Y" in info["notes"][0]


def test_matlab_with_several_arrays_needs_a_name(rldecon, tmp_path):
    data = pattern((4, 5), "float64")
    scipy.io.savemat(tmp_path / "a.mat", {"a": data[:2], "b": data, "c": data * 1j, "s": {"x": 1}})
    assert "a (2 x 5), b (4 x 5); name one, as in a.mat:a" in refusal(rldecon, "a.mat")
    assert "real numbers" in refusal(rldecon, "a.mat:c")
    assert_reads(rldecon, "a.mat:b", data, "YX", notes=1)


def test_folder_of_planes_in_natural_order(rldecon, tmp_path):
    data = pattern((12, 5, 6))
    folder = tmp_path / "psf"
    folder.mkdir()
    assert "holds no" in refusal(rldecon, "psf")
    for i, plane in enumerate(data):
        tifffile.imwrite(folder / (f"z{i}.tif" if i % 2 else f"Z{i}.TIFF"), plane)
    (folder / "notes.txt").write_text("bead 3")
    (folder / "._z1.tif").write_text("left by a Mac")
    assert "Z0.TIFF to z11.tif" in assert_reads(rldecon, "psf", data, "IYX", 1)["notes"][0]

    tifffile.imwrite(folder / "z5.tif", data[0, :4])
    assert "z5.tif is uint16 [4, 6]" in refusal(rldecon, "psf")


def test_info_leaves_out_and_counts_what_is_not_finite(rldecon, tmp_path):
    np.save(tmp_path / "a.npy", [[1, np.nan], [np.inf, 4]])
    info = rldecon.json("info", "a.npy")
    assert [info[key] for key in ("min", "max", "mean", "non_finite")] == [1, 4, 2.5, 2]
    np.save(tmp_path / "a.npy", [[np.nan]])
    assert rldecon.json("info", "a.npy")["mean"] is None


@pytest.mark.parametrize(
    ("mean", "ceiling", "dtype", "saturated"),
    [
        (65000, 65535, "uint16", True),
        (4000, 4095, "uint16", True),
        (3000, 2990, "float32", True),
        (240, 255, "uint8", True),
        (4000, 65535, "uint16", False),
        (2, 255, "uint8", False),
        (0, 255, "uint8", False),
        (9, 1, "uint8", False),
    ],
)
def test_info_tells_saturation(rldecon, tmp_path, mean, ceiling, dtype, saturated):
    counts = np.random.default_rng(1).poisson(mean, (100, 100))
    np.save(tmp_path / "a.npy", np.minimum(counts, ceiling).astype(dtype))
    assert rldecon.json("info", "a.npy")["saturated"] is saturated
    assert (f"--saturation {ceiling}" in rldecon("info", "a.npy").stdout) is saturated
