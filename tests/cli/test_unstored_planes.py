"""A frame with a plane that its file never stored fails, in every format that can lack one."""

import json

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from image_files import ome_xml, write_micromanager

MOVIE = np.random.default_rng(0).integers(100, 200, (3, 4, 10, 12)).astype(np.uint16)
CHUNK = (1, 1, 5, 6)


def fill(array, arrange=lambda movie: movie):
    """The last time point stops after two of its planes."""
    array[:2] = arrange(MOVIE[:2])
    array[2:, :2] = arrange(MOVIE[2:, :2])


def write_zarr(path, chunks=CHUNK, **options):
    fill(zarr.create_array(path, shape=MOVIE.shape, dtype="u2", chunks=chunks, **options))


def write_depth_last(path):
    array = zarr.create_array(
        path, shape=(3, 10, 12, 4), dtype="u2", chunks=(1, 5, 6, 1), dimension_names=list("tyxz")
    )
    array[:2] = np.moveaxis(MOVIE[:2], 1, -1)
    array[2, ..., :2] = np.moveaxis(MOVIE[2, :2], 0, -1)


def write_deep_chunks(path):
    array = zarr.create_array(path, shape=MOVIE.shape, dtype="u2", chunks=(1, 4, 5, 6))
    array[:2], array[2, :, :5] = MOVIE[:2], MOVIE[2, :, :5]


def write_hdf5(path, chunks=CHUNK, **options):
    with h5py.File(path, "w") as file:
        fill(file.create_dataset("data", MOVIE.shape, "u2", chunks=chunks, **options))


def write_sparse_tiff(path, **options):
    planes = iter([*MOVIE.reshape(-1, 10, 12)[:10], None, None])
    tifffile.imwrite(
        path,
        planes,
        shape=MOVIE.shape,
        dtype="u2",
        photometric="minisblack",
        tile=(16, 16),
        **options,
    )


def write_virtual(path):
    layout = h5py.VirtualLayout(MOVIE.shape, "u2")
    for t, stack in enumerate(MOVIE):
        layout[t] = h5py.VirtualSource(f"{t}.h5", "data", stack.shape)
        with h5py.File(path.with_name(f"{t}.h5"), "w") as file:
            file["data"] = stack
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)
    path.with_name("2.h5").unlink()


def write_bigdataviewer(path):
    with h5py.File(path, "w") as file:
        for t, stack in enumerate(MOVIE):
            cells = file.create_dataset(f"t{t:05}/s00/0/cells", stack.shape, "i2")
            if t < 2:
                cells[:] = stack


def write_matlab(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        array = file.create_dataset("a", (3, 4, 12, 10), "u2", chunks=(1, 1, 6, 5))
        array.attrs["MATLAB_class"] = np.bytes_("uint16")
        fill(array, lambda movie: movie.swapaxes(2, 3))
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


WRITERS = {
    "v2": lambda path: write_zarr(path, zarr_format=2),
    "v3": write_zarr,
    "sharded": lambda path: write_zarr(path, shards=(1, 4, 10, 12)),
    "depth last": write_depth_last,
    "within a plane": write_deep_chunks,
    "hdf5": write_hdf5,
    "gzip": lambda path: write_hdf5(path, compression="gzip"),
    "virtual": write_virtual,
    "bigdataviewer": write_bigdataviewer,
    "matlab": write_matlab,
    "sparse tiff": write_sparse_tiff,
    "sparse deflated tiff": lambda path: write_sparse_tiff(path, compression="zlib"),
    "within a zarr chunk": lambda path: write_zarr(path, chunks=(1, 4, 10, 12)),
    "within an hdf5 chunk": lambda path: write_hdf5(path, chunks=(1, 4, 10, 12)),
    "contiguous hdf5": lambda path: write_hdf5(path, chunks=None),
    "mapped npy": lambda path: fill(np.lib.format.open_memmap(path, "w+", "u2", MOVIE.shape)),
    "mapped tiff": lambda path: fill(
        tifffile.memmap(path, shape=MOVIE.shape, dtype="u2", imagej=True, metadata={"axes": "TZYX"})
    ),
}


@pytest.fixture
def run(rldecon, tmp_path):
    """Gives each frame's status, and what was said."""
    np.save(tmp_path / "point.npy", np.ones((1, 1, 1)))

    def run(name, *flags, status=1, output="out.npy"):
        flags = ("--psf", "point.npy", "--model", "volume", "-n", 1, "--json", *flags)
        result = rldecon("run", name, *flags, "-o", output, "--overwrite", status=status)
        return [frame["status"] for frame in json.loads(result.stdout)["frames"]], result.stderr

    return run


@pytest.mark.parametrize("kind", WRITERS)
def test_only_the_frame_that_lacks_a_plane_fails(run, tmp_path, kind):
    WRITERS[kind](tmp_path / "a")
    statuses, said = run("a", "--axes", "TYXZ" if kind == "depth last" else "TZYX")
    assert statuses == ["done", "done", "failed"]
    assert "never stored" in said
    result = np.load(tmp_path / "out.npy")
    np.testing.assert_allclose(result[:2], MOVIE[:2], rtol=1e-4)
    assert np.isnan(result[2]).all()


@pytest.mark.parametrize("kind", ["sharded", "hdf5", "mapped npy"])
def test_the_user_may_say_that_such_planes_are_blank(run, tmp_path, kind):
    WRITERS[kind](tmp_path / "a")
    assert "a:filled" in run("a", "--axes", "TZYX")[1]
    run("a:filled", "--axes", "TZYX", status=0)
    expected = MOVIE.copy()
    expected[2, 2:] = 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=0.01)


@pytest.mark.parametrize("blank", [np.s_[:, 5:, 6:], np.s_[2:, :, 4:]])
def test_a_mosaics_hole_or_a_blank_wedge_is_no_missing_plane(run, tmp_path, blank):
    mosaic = MOVIE[0].copy()
    mosaic[blank] = 0
    zarr.create_array(tmp_path / "a.zarr", data=mosaic, chunks=CHUNK[1:])
    run("a.zarr", status=0)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), mosaic, atol=0.01)


@pytest.mark.parametrize("output", ["b.tif", "b.ome.zarr"])
def test_a_volume_that_failed_is_no_input_though_it_holds_zeros(run, tmp_path, output):
    write_zarr(tmp_path / "a", dimension_names=list("tzyx"))
    run("a", "--dtype", "uint16", output=output)
    assert run(output)[0] == ["done", "done", "failed"]


def test_micromanager_may_skip_a_channels_frames(run, tmp_path):
    planes = {
        (c, z, t, 0): MOVIE[t, z] + c for t, c, z in np.ndindex(3, 2, 4) if c == 0 or t % 2 == 0
    }
    write_micromanager(tmp_path / "a.ome.tif", planes, {"Frames": 3, "Channels": 2, "Slices": 4})
    run("a.ome.tif", "--channel", 0, status=0)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), MOVIE, rtol=1e-4)
    assert run("a.ome.tif", "--channel", 1)[0] == ["done", "failed", "done"]


def test_a_recording_of_planes_may_stop_within_a_chunk(run, tmp_path):
    array = zarr.create_array(tmp_path / "a", shape=(4, 10, 12), dtype="u2", chunks=(4, 10, 12))
    array[:2] = MOVIE[0, :2]
    assert run("a", "--axes", "TYX")[0] == ["done", "done", "failed", "failed"]


@pytest.mark.parametrize(
    "blanks",
    [
        pytest.param([MOVIE < 190, np.s_[2, 2:]], id="photon counts"),
        pytest.param([np.s_[..., :2], np.s_[2, 2:]], id="deskewed"),
        pytest.param([np.s_[:, 2:]], id="padded"),
        pytest.param([np.s_[1, 3:], np.s_[2, 2:]], id="drift corrected"),
        pytest.param([np.s_[1]], id="a dark frame"),
    ],
)
def test_planes_may_really_be_blank(run, tmp_path, blanks):
    movie = MOVIE.copy()
    for blank in blanks:
        movie[blank] = 0
    zarr.create_array(tmp_path / "a", data=movie, chunks=movie.shape)
    run("a", "--axes", "TZYX", status=0)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), movie, atol=0.01)


def write_listed_planes(path, planes):
    """An OME-TIFF of 3 frames and 2 channels that has only `planes`, each a (t, c, z)."""
    runs = "".join(
        f'<TiffData IFD="{page}" FirstT="{t}" FirstC="{c}" FirstZ="{z}"/>'
        for page, (t, c, z) in enumerate(planes)
    )
    xml = ome_xml(MOVIE.shape[1:], runs).replace('SizeC="1" SizeT="1"', 'SizeC="2" SizeT="3"')
    pages = np.stack([MOVIE[t, z] for t, _, z in planes])
    tifffile.imwrite(path, pages, description=xml, metadata=None)


@pytest.mark.parametrize(("count", "statuses"), [(22, ["done"] * 2), (14, ["done", "failed"])])
def test_an_ome_tiff_may_stop_early(run, tmp_path, count, statuses):
    write_listed_planes(tmp_path / "a.tif", list(np.ndindex(3, 2, 4))[:count])
    found, said = run("a.tif", "--channel", 1, status=int("failed" in statuses))
    assert found == statuses
    assert ("never stored" if "failed" in statuses else "leaving out its last time") in said


def test_an_ome_tiff_may_have_a_channel_without_a_stack(run, tmp_path):
    write_listed_planes(
        tmp_path / "a.tif", [at for at in np.ndindex(3, 2, 4) if at[1] or at[2] == 2]
    )
    run("a.tif", "--channel", 1, status=0)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), MOVIE, rtol=1e-4)


def test_a_bead_scan_needs_every_plane(rldecon, tmp_path):
    zarr.create_array(tmp_path / "a", shape=MOVIE.shape[1:], dtype="u2", chunks=CHUNK[1:])[:2] = 100
    assert (
        "plane 2 was never stored" in rldecon("psf", "beads", "a", "-o", "p.tif", status=2).stderr
    )
    assert not (tmp_path / "p.tif").exists()
