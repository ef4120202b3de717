"""Lazy arrays give what the same samples in memory do."""

import shutil

import dask.array as da
import h5py
import numpy as np
import pytest
import textbook
import zarr
from run_scenes import skewed_blur
from sink_checks import contents

import rldecon
import rldecon.dask

PSF = skewed_blur((5, 5, 7))
# Positions, T, C, Z, Y, X.
SAMPLES = np.random.default_rng(0).integers(1, 999, (2, 3, 2, 7, 12, 10), np.uint16)
STACKS = SAMPLES[1, :, 1]
OPTIONS = {"iterations": 2, "model": "volume", "threads": 1}


@pytest.fixture(scope="module")
def expected():
    return textbook.run(STACKS, PSF, True, axes="TZYX", **OPTIONS).volumes


@pytest.mark.filterwarnings("ignore:.*which a run follows")
@pytest.mark.parametrize("kind", ["dask", "zarr", "h5py", "xarray", "xarray by other axes"])
def test_a_lazy_array_is_an_input(expected, tmp_path, kind):
    # It is slow to import, and every worker of pytest reads this file.
    import xarray

    chunks, names = (2, 3, 5, 10), ("time", "z", "y", "x")
    lazy = da.from_array(STACKS, chunks)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        array, axes = {
            "dask": lambda: (lazy, "TZYX"),
            "zarr": lambda: (
                zarr.create_array({}, data=STACKS, chunks=chunks, dimension_names=names),
                None,
            ),
            "h5py": lambda: (file.create_dataset("a", data=STACKS, chunks=chunks), "TZYX"),
            "xarray": lambda: (xarray.DataArray(lazy, dims=names), None),
            "xarray by other axes": lambda: (
                xarray.DataArray(STACKS, dims=names).transpose("z", "x", "time", "y"),
                None,
            ),
        }[kind]()
        mask = da.ones(STACKS.shape[1:]) if kind == "dask" else None
        results = textbook.run(array, da.asarray(PSF), True, axes=axes, mask=mask, **OPTIONS)
    assert np.allclose(results.volumes, expected, rtol=1e-5 if mask is not None else 0, atol=0)


def test_only_the_chunks_of_the_chosen_frames_are_computed_and_not_once_a_plane():
    computed = []

    def note(block, block_id=None):
        computed.append(block_id)
        return block

    lazy = da.from_array(STACKS, (1, 7, 12, 10)).map_blocks(note, meta=STACKS[:0])
    textbook.run(lazy, PSF, True, axes="TZYX", frames="1", **OPTIONS)
    assert computed == [(1, 0, 0, 0)]


def test_a_run_does_not_replace_the_store_of_its_array_or_take_a_group_for_one(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    array = group.create_array("raw", data=STACKS[0])
    with pytest.raises(rldecon.InputError, match="holds an input"):
        textbook.run(array, PSF, tmp_path / "a.zarr", overwrite=True, **OPTIONS)
    assert np.array_equal(array[:], STACKS[0])
    with pytest.raises(TypeError, match=r"Pick one of \['raw'\]"):
        textbook.run(group, PSF, True)


def test_a_store_that_is_removed_during_a_run_is_not_read_as_zeros(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_array(path, data=np.tile(STACKS[0], (4, 1, 1)), chunks=(7, 12, 10))

    def remove(done, total):
        if done >= 1:
            shutil.rmtree(path, ignore_errors=True)

    with pytest.warns(rldecon.InputWarning, match="has changed since the run began"):
        results = textbook.run(path, PSF, True, iterations=1, threads=1, progress=remove)
    assert results.failed[-1] == 27


@pytest.mark.parametrize("kind", ["h5py", "memmap", "dask", "read_frames"])
def test_the_file_behind_a_lazy_array_is_never_replaced(tmp_path, frame, psf, kind):
    movie = np.stack([frame, frame])
    file = tmp_path / {"h5py": "a.h5", "dask": "a.zarr"}.get(kind, "a.npy")
    if kind == "h5py":
        lazy = h5py.File(file, "w").create_dataset("raw", data=movie)
    elif kind == "dask":
        lazy = da.from_zarr(zarr.create_array(file, data=movie))
    else:
        np.save(file, movie)
        lazy = np.load(file, "r")[::-1] if kind == "memmap" else rldecon.dask.read_frames(file)
    before = contents(tmp_path)
    with pytest.raises(rldecon.InputError, match="also an input"):
        textbook.run(lazy, psf, file, 1, overwrite=True)
    with pytest.raises(rldecon.InputError, match=r"did not write it"):
        textbook.run(
            da.map_blocks(lambda: movie, chunks=movie.shape, dtype=movie.dtype),
            psf,
            file,
            1,
            overwrite=True,
        )
    assert contents(tmp_path) == before
    # What rldecon made may be replaced whatever the input is.
    for _ in range(2):
        extras = {"preview": tmp_path / "p.png", "report": tmp_path / "r.json"}
        textbook.run(lazy, psf, tmp_path / "v.tif", 1, overwrite=True, **extras)


def test_an_array_in_memory_lets_a_named_file_be_replaced(tmp_path, frame, psf):
    np.save(tmp_path / "a.npy", frame)
    assert textbook.run(frame[::-1], psf, tmp_path / "a.npy", 1, overwrite=True).volumes.ndim == 3
