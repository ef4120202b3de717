"""Labels as people have them give the traces that a volume of uint16 does."""

import pickle
import zipfile

import numpy as np
import pytest
import zarr

CELLS = np.zeros((5, 16, 24), np.uint16)
CELLS[:, 3:7, 4:9], CELLS[:, 9:12, 14:20] = 1, 7


@pytest.fixture
def traces(rldecon, tmp_path):
    """Gives the table or, for a refusal, the error."""
    rng = np.random.default_rng(0)
    np.save(tmp_path / "psf.npy", rng.random((5, 3, 3)))
    np.save(tmp_path / "frame.npy", rng.poisson(50, CELLS.shape[1:]))
    np.save(tmp_path / "stack.npy", rng.poisson(50, CELLS.shape))

    def traces(labels, *flags, image="frame.npy", status=0):
        if not isinstance(labels, str):
            np.save(tmp_path / "labels.npy", labels)
            labels = "labels.npy"
        flags = ("--psf", "psf.npy", "-n", 2, "--labels", labels, "--overwrite", *flags)
        result = rldecon("run", image, *flags, "--traces", "t.csv", status=status)
        return result.stderr if status else (tmp_path / "t.csv").read_text()

    return traces


def write_image(path, samples, **attributes):
    """With time and channel axes of size 1, as most writers have them."""
    group = zarr.open_group(path, mode="a")
    group.create_array("0", data=samples[None, None], chunks=(1, 1, 1, 8, 8))
    pyramid = {"axes": [{"name": name} for name in "tczyx"], "datasets": [{"path": "0"}]}
    group.attrs["ome"] = {"version": "0.5", "multiscales": [pyramid], **attributes}


def test_floats_and_one_plane(traces):
    expected = traces(CELLS)
    assert traces(CELLS.astype(np.float32)) == traces(CELLS[0]) == expected


def test_one_plane_serves_the_depths_of_a_crop(traces):
    flags = ("--model", "volume", "--crop", "1,2,2,3,12,20")
    expected = traces(CELLS[1:4, 2:14, 2:22], *flags, image="stack.npy")
    for flat in CELLS[0], CELLS[0, 2:14, 2:22]:
        assert traces(flat, *flags, image="stack.npy") == expected


def test_a_store_stands_for_its_one_label_image(traces, tmp_path):
    store, sparse = tmp_path / "a.zarr", CELLS * (np.arange(5) % 2)[:, None, None]
    write_image(store, CELLS + 100)
    assert "only intensities" in traces("a.zarr", "--model", "volume", image="a.zarr", status=2)
    zarr.open_group(store / "labels", mode="w")
    assert "only intensities" in traces("a.zarr", status=2)
    write_image(store / "labels/cells", sparse, **{"image-label": {}})
    assert traces("a.zarr") == traces("a.zarr/labels") == traces(sparse)
    write_image(store / "labels/nuclei", CELLS, **{"image-label": {}})
    assert "a.zarr/labels/cells, a.zarr/labels/nuclei" in traces("a.zarr", status=2)
    assert traces("a.zarr/labels/nuclei") == traces(CELLS)


def test_other_programs_cells_are_answered_with_what_to_export(traces, tmp_path):
    np.save(tmp_path / "a_seg.npy", {"masks": CELLS})
    np.save(tmp_path / "stat.npy", np.array([{"ypix": [1], "xpix": [2]}]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(CELLS))
    (tmp_path / "a.roi").write_bytes(b"Iout" + bytes(60))
    with zipfile.ZipFile(tmp_path / "RoiSet.zip", "w") as archive:
        archive.write(tmp_path / "a.roi", "0001-0002.roi")
    for name, advice in {
        "a_seg.npy": "Cellpose's masks",
        "stat.npy": "suite2p's cells",
        "a.pkl": "just the array",
        "a.roi": "fill each ROI",
        "RoiSet.zip": "fill each ROI",
    }.items():
        assert advice in traces(name, status=2)
