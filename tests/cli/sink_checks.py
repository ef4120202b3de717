"""Reads the outputs that are not volumes, and holds them to NumPy on the volumes."""

import h5py
import numpy as np
import tifffile
import zarr
from run_scenes import relative_error

SINKS = ("projections", "summary", "traces")


def scattered_labels(shape, seed=0):
    """Boxes and lone voxels, with gaps in their numbers and one that float32 cannot hold."""
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random(shape) < 0.1, 7, 0).astype(np.uint32)
    labels[:2, 1:6, 2:] = 3
    labels[-1, -4:, :5] = 2**24 + 1
    labels[0, 0, 0] = 2**24
    return labels


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def read(path):
    if path.suffix == ".zarr":
        return zarr.open_array(path / "0", mode="r")[...]
    if path.suffix == ".csv":
        names = path.read_text().partition("\n")[0].split(",")
        table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)
        return table[:, [name.isdigit() for name in names]].astype(np.float32)
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["volume"][...]
    if path.suffix == ".npy":
        return np.load(path)
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        # ImageJ keeps channels inside depths.
        return series.asarray().swapaxes(0, 1) if series.axes == "ZCYX" else series.asarray()


def expected_from(volumes, labels):
    """A frame that failed is NaN in `volumes`."""
    volumes = volumes.astype(np.float64)
    good = volumes[np.isfinite(volumes).all(axis=(1, 2, 3))]
    numbers = np.unique(labels[labels > 0])
    return {
        "projections": volumes.max(axis=1),
        "summary": np.stack([good.mean(axis=0), good.std(axis=0), good.max(axis=0)]),
        "traces": np.stack([volumes[:, labels == n].mean(axis=1) for n in numbers], axis=1),
    }


def assert_match(actual, volumes, labels):
    """Each frame, statistic and label is compared by itself, so that none hides behind another."""
    for sink, expected in expected_from(volumes, labels).items():
        assert actual[sink].shape == expected.shape, sink
        np.testing.assert_array_equal(np.isnan(actual[sink]), np.isnan(expected), sink)
        if sink == "traces":
            np.testing.assert_allclose(actual[sink], expected, rtol=1e-5)
            continue
        for ours, theirs in zip(actual[sink], expected, strict=True):
            assert np.isnan(theirs).all() or relative_error(ours, theirs) < 1e-5, sink


class SinkFiles:
    """The three outputs of one run, in `folder`."""

    def __init__(self, folder, stem="", extension="npy", traces=None):
        self.paths = {sink: folder / f"{stem}{sink}.{extension}" for sink in SINKS}
        if traces:
            self.paths["traces"] = folder / f"{stem}traces.{traces}"
        self.flags = ["--labels", "labels.tif"]
        for sink, path in self.paths.items():
            self.flags += [f"--{sink}", path.name]

    def read(self):
        return {sink: read(path) for sink, path in self.paths.items()}

    def merge(self, rldecon, shards, **options):
        for sink, path in self.paths.items():
            parts = [shard.paths[sink] for shard in reversed(shards)]
            rldecon("merge", *parts, "-o", path, "--overwrite", **options)
