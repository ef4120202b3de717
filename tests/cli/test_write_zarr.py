"""OME-Zarr outputs, checked with zarr-python and the validator of ome-zarr-models."""

import shutil

import numpy as np
import pytest
import zarr
from ome_zarr_models.v05.image import Image
from run_scenes import light_field_frame, save, save_hyperstack, spotted_psf
from sink_checks import contents

PSF = spotted_psf((3, 24, 28))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(6)])
RUN = ("run", "movie.tif", "--psf", "psf.tif", "-n", 2, "--threads", 1)
STORE = (*RUN, "-o", "out.ome.zarr")


def validated(path):
    group = zarr.open_group(path, mode="r")
    Image.from_zarr(group)
    return group


def remnants(folder):
    return list(folder.rglob(".*"))


@pytest.fixture
def expected(rldecon, tmp_path):
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "movie.tif", MOVIE)
    rldecon(*RUN, "-o", "expected.npy")
    return np.load(tmp_path / "expected.npy")


def test_a_recording_has_its_volumes_axes_and_scales(rldecon, expected, tmp_path):
    rldecon(*STORE, "--z-step", 3, "--pixel-size", "0.5,0.25", "--frame-interval", 0.01)
    group = validated(tmp_path / "out.ome.zarr")
    assert np.array_equal(group["0"][:], expected)
    (pyramid,) = group.attrs["ome"]["multiscales"]
    units = [(axis["name"], axis["unit"]) for axis in pyramid["axes"]]
    assert units == [("t", "second")] + [(name, "micrometer") for name in "zyx"]
    (level,) = pyramid["datasets"]
    assert level["coordinateTransformations"][0]["scale"] == [0.01, 3, 0.5, 0.25]
    info = rldecon.json("info", "out.ome.zarr")
    assert info["provenance"] == group.attrs["rldecon"]
    assert info["pixel_size_um"] == {"z": 3, "y": 0.5, "x": 0.25}
    assert not remnants(tmp_path)


@pytest.mark.parametrize("dtype", ["float32", "uint16"])
def test_large_planes_get_a_pyramid_whatever_the_threads(rldecon, tmp_path, dtype):
    stack = np.zeros((2, 1, 1027, 1031), np.uint16)
    stack[..., ::3, 500:] = np.random.default_rng(0).integers(0, 999, (2, 1, 343, 531))
    save_hyperstack(tmp_path / "a.tif", stack[:, 0], "CYX", pixel=0.5)
    np.save(tmp_path / "point.npy", np.ones((1, 1), np.float32))
    run = ("run", "a.tif", *["--psf", "point.npy"] * 2, "--model", "volume", "--dtype", dtype)
    for output, threads in (("a.zarr", 1), ("b.zarr", 3)):
        rldecon(*run, "-n", 0, "--init", "a.tif", "-o", output, "--threads", threads)
    assert contents(tmp_path / "a.zarr") == contents(tmp_path / "b.zarr")
    assert sum(map(len, contents(tmp_path / "a.zarr").values())) < stack.nbytes / 2
    group = validated(tmp_path / "a.zarr")
    assert group["0"].dtype == dtype
    assert np.array_equal(group["0"][:], stack)
    levels = group.attrs["ome"]["multiscales"][0]["datasets"]
    assert [level["path"] for level in levels] == ["0", "1", "2"]
    scale, translation = levels[2]["coordinateTransformations"]
    assert (scale["scale"][-1], translation["translation"][-1]) == (2, 0.75)
    padded = np.pad(stack.astype(float), [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    means = np.nanmean(padded.reshape(2, 1, 257, 4, 258, 4), axis=(3, 5))
    stored = np.floor(means + 0.5) if dtype == "uint16" else means.astype(np.float32)
    assert np.array_equal(group["2"][:], stored)
    assert rldecon.json("info", "a.zarr")["mean"] == pytest.approx(stack.mean(), rel=1e-12)


def test_every_kind_of_output_can_be_a_store(rldecon, expected, tmp_path):
    save(tmp_path / "labels.tif", np.arange(PSF.size, dtype=np.uint16).reshape(PSF.shape) % 5)
    kinds = ("projections", "summary", "traces")

    def run(suffix, *flags):
        outputs = [word for kind in kinds for word in (f"--{kind}", kind + suffix)]
        return rldecon.json(*RUN, "--labels", "labels.tif", *outputs, *flags)

    run(".npy")
    run(".zarr", "-o", "each/", "--format", "ome.zarr")
    for kind in kinds:
        store = validated(tmp_path / f"{kind}.zarr")
        np.testing.assert_array_equal(store["0"][:], np.load(tmp_path / f"{kind}.npy"))
    assert np.array_equal(validated(tmp_path / "each/movie_0004.ome.zarr")["0"][:], expected[4])
    shutil.rmtree(tmp_path / "each/movie_0002.ome.zarr")
    assert run(".zarr", "-o", "each/", "--format", "ome.zarr", "--resume")["counts"]["done"] == 1
    for shard in (0, 1):
        rldecon(*RUN, "--summary", f"part{shard}.zarr", "--shard", f"{shard}/2")
    rldecon("merge", "part0.zarr", "part1.zarr", "-o", "merged.zarr")
    summary = np.load(tmp_path / "summary.npy")
    assert np.allclose(validated(tmp_path / "merged.zarr")["0"][:], summary, rtol=1e-5)
    assert not remnants(tmp_path)


def test_shards_at_once_write_the_store_of_one_run(rldecon, expected, tmp_path):
    rldecon(*RUN, "-o", "whole.zarr", "--projections", "whole-movie.zarr")
    flags = (*STORE, "--projections", "movie.zarr", "--shard")
    for process in [rldecon.start(*flags, f"{shard}/4") for shard in (0, 1, 3)]:
        errors = process.communicate()[1]
        assert process.returncode == 0, errors
    assert "unfinished" in rldecon("info", "out.ome.zarr", status=2).stderr
    assert "unfinished" in rldecon("info", "out.ome.zarr/0", status=2).stderr
    assert not (tmp_path / "out.ome.zarr/zarr.json").exists()
    assert "--resume" in rldecon(*flags, "1/4", status=2).stderr
    assert "none may replace it" in rldecon(*flags, "2/4", "--overwrite", status=2).stderr
    assert "--tv was" in rldecon(*flags, "2/4", "--tv", 0.001, status=2).stderr
    save(tmp_path / "movie.tif", MOVIE[::-1])
    assert "other data" in rldecon(*flags, "2/4", status=2).stderr
    save(tmp_path / "movie.tif", MOVIE)
    rldecon(*flags, "2/4")
    assert contents(tmp_path / "out.ome.zarr") == contents(tmp_path / "whole.zarr")
    assert contents(tmp_path / "movie.zarr") == contents(tmp_path / "whole-movie.zarr")
    assert not remnants(tmp_path)


@pytest.mark.parametrize("shards", [1, 6])
def test_a_failed_frame_is_listed_until_it_is_resumed(rldecon, expected, tmp_path, shards):
    broken = MOVIE.astype(np.float32)
    broken[2, 0, 0] = np.nan
    save(tmp_path / "movie.tif", broken)
    flags = (*STORE, "--projections", "movie.zarr")
    for shard in range(shards):
        rldecon(*flags, "--shard", f"{shard}/{shards}", status=int(shard == 2 or shards == 1))
    group = validated(tmp_path / "out.ome.zarr")
    assert group.attrs["rldecon"]["missing"] == [[2, 0]]
    assert np.isnan(group["0"][2]).all()
    assert np.isnan(validated(tmp_path / "movie.zarr")["0"][2]).all()
    save(tmp_path / "movie.tif", MOVIE)
    assert rldecon.json(*flags, "--resume")["counts"]["done"] == 1
    assert rldecon.json(*RUN, "-o", "out.ome.zarr/", "--resume")["counts"]["skipped"] == 6
    group = validated(tmp_path / "out.ome.zarr")
    assert group.attrs["rldecon"]["missing"] == []
    assert np.array_equal(group["0"][:], expected)
    assert not remnants(tmp_path)


def test_memory_is_flat_in_the_number_of_frames(rldecon, plain_build, tmp_path):
    save(tmp_path / "psf.tif", spotted_psf((2, 96, 96)))
    frames = np.random.default_rng(0).integers(1, 99, (200, 96, 96), np.uint16)
    peaks = []
    for count in (20, 200):
        zarr.create_array(tmp_path / f"{count}.zarr", data=frames[:count], chunks=(10, 96, 96))
        run = ("run", f"{count}.zarr", "--psf", "psf.tif", "-n", 1, "--threads", 1)
        peaks.append(rldecon.json(*run, "-o", f"out{count}.zarr")["peak_host_bytes"])
    # The added frames are 3.3 MB, and their volumes 13 MB.
    assert peaks[1] - peaks[0] < 2e6


def test_only_a_store_that_holds_no_input_is_replaced(rldecon, expected, tmp_path):
    store = tmp_path / "out.ome.zarr"
    store.mkdir()
    rldecon(*STORE, "--frames", "0:3", "--resume")
    before = contents(store)
    assert "--overwrite" in rldecon(*STORE, status=2).stderr
    assert "list of frames" in rldecon(*STORE, "--resume", status=2).stderr
    inside = ("run", "out.ome.zarr/0", "--psf", "psf.tif", "--model", "volume")
    assert "holds an input" in rldecon(*inside, "-o", store, "--overwrite", status=2).stderr
    save(tmp_path / "movie.tif", np.full(MOVIE.shape, np.nan, np.float32))
    rldecon(*STORE, "--overwrite", status=1)
    assert contents(store) == before
    save(tmp_path / "movie.tif", MOVIE)
    rldecon(*STORE, "--overwrite", "--frames", 5)
    assert np.array_equal(validated(store)["0"][:], expected[5])
    save(tmp_path / "mine.zarr/keep.tif", PSF)
    refusal = rldecon(*RUN, "--projections", "mine.zarr", "--overwrite", status=2)
    assert "no Zarr store" in refusal.stderr
    assert not remnants(tmp_path)


def test_a_store_cannot_lead_a_write_outside_itself(rldecon, expected, tmp_path):
    rldecon(*STORE, "--shard", "0/2")
    save(tmp_path / "outside/keep.tif", PSF)
    before = contents(tmp_path / "outside")
    (tmp_path / "out.ome.zarr/0/c/4").symlink_to(tmp_path / "outside")
    assert "outside the store" in rldecon(*STORE, "--resume", status=2).stderr
    rldecon(*STORE, "--overwrite")
    assert contents(tmp_path / "outside") == before


def test_an_unfinished_store_among_the_inputs_is_no_frame(rldecon, expected, tmp_path):
    for number, frame in enumerate(MOVIE):
        zarr.create_array(tmp_path / f"raw/{number}.zarr", data=frame)
    for shard in ("0/2", "1/2"):
        rldecon("run", "raw", *RUN[2:], "-o", "raw/out.zarr", "--shard", shard)
    assert np.array_equal(validated(tmp_path / "raw/out.zarr")["0"][:], expected)


def test_one_changed_bit_or_a_lost_volume_is_noticed(rldecon, expected, tmp_path):
    rldecon(*STORE)
    shard = tmp_path / "out.ome.zarr/0/c/3/0/0/0"
    data = bytearray(shard.read_bytes())
    data[len(data) // 2] ^= 1
    shard.write_bytes(data)
    message = rldecon("info", "out.ome.zarr", status=2).stderr
    assert "'0/c/3/0/0/0' is truncated or damaged: its checksum" in message
    shard.unlink()
    assert "'0/c/3/0/0/0' is missing" in rldecon("info", "out.ome.zarr", status=2).stderr


def test_a_result_lies_over_an_input_that_has_no_units(rldecon, tmp_path):
    steps = [
        {"type": "scale", "scale": [0.5, 0.25, 0.125]},
        {"type": "translation", "translation": [1, 2, 3]},
    ]
    pyramid = {
        "axes": [{"name": name, "type": "space"} for name in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    group.create_array("0", data=np.ones((4, 16, 16), np.uint16))
    group.attrs["ome"] = {"version": "0.5", "multiscales": [pyramid]}
    save(tmp_path / "psf.tif", np.ones((1, 1, 1), np.float32))
    flags = ("--psf", "psf.tif", "--model", "volume", "-n", 1, "--crop", "1,2,2,2,8,8")
    rldecon("run", "a.zarr", *flags, "-o", "b.ome.zarr")
    (written,) = validated(tmp_path / "b.ome.zarr").attrs["ome"]["multiscales"]
    steps[1]["translation"] = [1.5, 2.5, 3.25]
    assert written["datasets"][0]["coordinateTransformations"] == steps
    assert not any("unit" in axis for axis in written["axes"])
    assert "pixel size  unknown" in rldecon("info", "b.ome.zarr").stdout
