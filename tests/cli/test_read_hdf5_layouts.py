"""Imaris, BigDataViewer, and the labels, filters and links of other HDF5 files."""

import h5py
import numpy as np
import pytest
from image_files import assert_reads, pattern, pixel_size, probe, refusal

MOVIE = pattern((11, 2, 3, 9, 10))


def characters(group, **values):
    for key, value in values.items():
        group.attrs[key] = np.frombuffer(str(value).encode(), "S1")


def write_imaris(path, movie, linked=False, **sizes):
    with h5py.File(path, "w") as file:
        for t, c in np.ndindex(movie.shape[:2]):
            group = file.create_group(f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}")
            characters(group, **{"ImageSizeZ": 3, "ImageSizeY": 9, "ImageSizeX": 10, **sizes})
            padded = {"data": np.pad(movie[t, c], ((0, 1), (0, 7), (0, 6))), "chunks": (2, 8, 8)}
            if linked:
                with h5py.File(path.with_name(f"{t}-{c}.h5"), "w") as part:
                    part.create_dataset("Data", **padded)
                group["Data"] = h5py.ExternalLink(f"{t}-{c}.h5", "Data")
            else:
                group.create_dataset("Data", compression="gzip", **padded)
            date = f"2024-02-29 23:59:{50 + 2.5 * t:06.3f}"
            date = date if t < 4 else f"2024-03-01 00:00:{2.5 * t - 10:06.3f}"
            characters(file.require_group("DataSetInfo/TimeInfo"), **{f"TimePoint{t + 1}": date})
        file["DataSet/ResolutionLevel 1/TimePoint 0/Channel 0/Data"] = movie[0, 0, :, ::2, ::2]
        image = file.create_group("DataSetInfo/Image")
        characters(image, Unit="nm", ExtMin0=-1000, ExtMin1=0, ExtMin2=500)
        characters(image, ExtMax0=1500, ExtMax1=4500, ExtMax2=6500)


@pytest.mark.parametrize("linked", [False, True])
def test_imaris(rldecon, tmp_path, linked):
    (tmp_path / "day").mkdir()
    write_imaris(tmp_path / "day/a.ims", MOVIE, linked)
    info = assert_reads(rldecon, "day/a.ims", MOVIE, "TCZYX")
    assert pixel_size(info) == pytest.approx([2, 0.5, 0.25])
    assert info["frame_interval_s"] == 2.5
    one = "day/a.ims:/DataSet/ResolutionLevel 0/TimePoint 10/Channel 1/Data"
    assert_reads(rldecon, one, MOVIE[10, 1], "ZYX")
    if linked:
        (tmp_path / "day/7-1.h5").unlink()
        assert "linked file '7-1.h5'" in refusal(rldecon, "day/a.ims")


def test_imaris_without_a_unit_has_no_voxel_size(rldecon, tmp_path):
    write_imaris(tmp_path / "a.ims", MOVIE[:1])
    with h5py.File(tmp_path / "a.ims", "r+") as file:
        del file["DataSetInfo/Image"].attrs["Unit"]
    assert pixel_size(rldecon.json("info", "a.ims")) == [None] * 3


def test_imaris_that_claims_more_than_it_holds(rldecon, tmp_path):
    write_imaris(tmp_path / "a.ims", MOVIE[:1], ImageSizeX=10**9)
    assert "claims a size of '1000000000' along X" in refusal(rldecon, "a.ims")
    write_imaris(tmp_path / "a.ims", MOVIE[:3])
    with h5py.File(tmp_path / "a.ims", "r+") as file:
        del file["DataSet/ResolutionLevel 0/TimePoint 1"]
    assert "TimePoint 1/Channel 0" in refusal(rldecon, "a.ims")


def write_bigdataviewer(folder, movie, tiles):
    with h5py.File(folder / "a.h5", "w") as file:
        for t, s in np.ndindex(movie.shape[:2]):
            cells = movie[t, s].view("int16")
            file.create_dataset(f"t{t:05}/s{s:02}/0/cells", data=cells, chunks=(2, 4, 4))
            file[f"t{t:05}/s{s:02}/1/cells"] = cells[:, ::2, ::2]
        for s in range(movie.shape[1]):
            file[f"s{s:02}/resolutions"] = [[1.0, 1, 1], [2, 2, 1]]
    setups = "".join(
        f"<ViewSetup><id>{s}</id><voxelSize><unit>µm</unit><size>0.25 0.5 {2 + tile}</size>"
        f"</voxelSize><attributes><channel>{s}</channel><tile>{tile}</tile></attributes></ViewSetup>"
        for s, tile in enumerate(tiles)
    )
    (folder / "a.xml").write_text(
        '<SpimData><BasePath type="relative">.</BasePath><SequenceDescription>'
        '<ImageLoader format="bdv.hdf5"><hdf5 type="relative">a.h5</hdf5></ImageLoader>'
        f"<ViewSetups>{setups}</ViewSetups></SequenceDescription></SpimData>",
        encoding="utf-8",
    )


def test_bigdataviewer_channels(rldecon, tmp_path):
    write_bigdataviewer(tmp_path, MOVIE, tiles=[0, 0])
    for name in "a.h5", "a.xml":
        assert pixel_size(assert_reads(rldecon, name, MOVIE, "TCZYX")) == [2, 0.5, 0.25]
    assert_reads(rldecon, "a.h5:s01", MOVIE[:, 1], "TZYX")
    small = assert_reads(rldecon, "a.h5:/t00002/s01/1/cells", MOVIE[2, 1, :, ::2, ::2], "ZYX")
    assert pixel_size(small) == [2, 1, 0.5]
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["s00/resolutions"][0] = 4, 2, 3
    assert pixel_size(rldecon.json("info", "a.xml")) == [6, 1, 1]
    (tmp_path / "a.xml").write_text("<SpimData><Sequence")
    assert "a.xml is truncated" in refusal(rldecon, "a.h5")
    (tmp_path / "a.xml").unlink()
    assert "taken as channels" in assert_reads(rldecon, "a.h5", MOVIE, "TCZYX", 1)["notes"][0]


def test_bigdataviewer_tiles_are_not_channels(rldecon, tmp_path):
    write_bigdataviewer(tmp_path, MOVIE[:1], tiles=[0, 1])
    (note,) = assert_reads(rldecon, "a.h5", MOVIE[0, 0], "ZYX", notes=1)["notes"]
    assert "0 'tile 0', 1 'tile 1'; reading the first" in note
    assert "pick one, as in a.h5:0" in refusal(rldecon, "a.h5:2")
    assert pixel_size(assert_reads(rldecon, "a.xml:1", MOVIE[0, 1], "ZYX"))[0] == 3
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["s00"].attrs["dataType"] = "int16"
    assert_reads(rldecon, "a.h5:0", MOVIE[0, 0].view("int16"), "ZYX")


@pytest.mark.parametrize(
    ("labels", "axes"),
    [
        (["Time (s)", "channels", "slice", "row", "column"], "TCZYX"),
        (["frame", "", "depth", "", ""], "TQZYX"),
        ("time, channel, z, height, width", "TCZYX"),
    ],
)
def test_labels_that_are_words(rldecon, tmp_path, labels, axes):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=MOVIE).attrs["axes"] = labels
    assert_reads(rldecon, "a.h5", MOVIE, axes)


@pytest.mark.parametrize("last", ["depth", "defocus"])
def test_words_that_put_depth_last(rldecon, tmp_path, last):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["psf"] = MOVIE[0, 0].T
        for dimension, label in zip(file["psf"].dims, ["x", "y", last], strict=True):
            dimension.label = label
    probe(rldecon, "copy", "a.h5", "b.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), MOVIE[0, 0])


@pytest.mark.parametrize("extra", [{}, {"shuffle": True, "fletcher32": True}])
def test_lzf(rldecon, tmp_path, extra):
    data = pattern((4, 40, 50))
    data[:2] //= 20000  # The other planes do not compress, and are stored as they are.
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=data, chunks=(2, 32, 32), compression="lzf", **extra)
    assert_reads(rldecon, "a.h5", data, "QYX")


def test_an_lzf_chunk_that_is_short(rldecon, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("data", (4, 4), "uint8", compression="lzf", chunks=(4, 4))
        dataset.id.write_direct_chunk((0, 0), b"\2abc")
    assert "damaged: HDF5 reports 'filter returned failure" in refusal(rldecon, "a.h5")


def test_a_filter_is_named_by_its_number(rldecon, tmp_path, monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PATH", str(tmp_path))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (4, 4), "uint16", compression=32015, allow_unknown_filter=True)
    assert "'zstd' (32015)" in refusal(rldecon, "a.h5")


def test_external_samples_that_are_cut_short(rldecon, tmp_path):
    raw = tmp_path / "raw"
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=MOVIE[0], external=[(raw, 0, h5py.h5f.UNLIMITED)])
    assert_reads(rldecon, "a.h5", MOVIE[0], "QQYX")
    raw.write_bytes(raw.read_bytes()[:-1])
    assert "truncated" in refusal(rldecon, "a.h5")
