"""rldecon.run against the command."""

import json
import os
import signal

import h5py
import numpy as np
import pytest
import textbook
from run_scenes import light_field_frame, save, spotted_psf
from sink_checks import SINKS, SinkFiles, assert_match, scattered_labels

import rldecon

PSF = spotted_psf((5, 16, 24))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(6)])
LABELS = scattered_labels(PSF.shape)
AS_ARRAYS = dict.fromkeys(SINKS, True)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"psf": PSF, "movie": MOVIE, "labels": LABELS}.items():
        save(tmp_path / f"{name}.tif", array)


def arrays_of(results):
    return {sink: getattr(results, sink) for sink in SINKS}


@pytest.mark.parametrize(("extension", "traces"), [("tif", "csv"), ("h5", None)])
def test_files_and_arrays_give_what_the_command_writes(command, tmp_path, extension, traces):
    theirs = SinkFiles(tmp_path, "theirs-")
    flags = ("-n", 4, "--background", 7.3, "--frames", "1:", "--planes", "4,3,2,1,0", *theirs.flags)
    report = command.json("run", "movie.tif", "--psf", "psf.tif", "-o", "v.npy", *flags)
    options = {"iterations": 4, "background": 7.3, "frames": slice(1, None), "planes": np.s_[::-1]}
    paths = SinkFiles(tmp_path, "ours-", extension, traces).paths
    from_files = textbook.run("movie.tif", "psf.tif", labels="labels.tif", **paths, **options)
    before = os.listdir()
    from_arrays = textbook.run(MOVIE, PSF, True, labels=LABELS, **AS_ARRAYS, **options)
    assert os.listdir() == before
    for results in (from_files, from_arrays):
        assert results.report["parameters"] == report["parameters"]
        assert (results.frames, results.labels) == ([1, 2, 3, 4, 5], [3, 7, 2**24, 2**24 + 1])
        for sink, expected in theirs.read().items():
            np.testing.assert_allclose(getattr(results, sink), expected, rtol=1e-6, strict=True)
    np.testing.assert_array_equal(from_arrays.volumes, np.load("v.npy"), strict=True)
    assert from_files.volumes is None


def test_lazy_and_oddly_stored_arrays_are_read_as_they_are():
    with h5py.File("movie.h5", "w") as file:
        frames = file.create_dataset("frames", data=MOVIE.astype(">u2"))
        results = textbook.run(frames, np.asfortranarray(PSF), True, mask=MOVIE[0] > 9)
    expected = textbook.deconvolve(MOVIE[3], PSF, mask=MOVIE[0] > 9)
    np.testing.assert_array_equal(results.volumes[3], expected)


def test_a_failed_frame_warns_and_is_nan():
    spoiled = np.where(np.arange(6)[:, None, None] == 2, np.nan, MOVIE)
    with pytest.warns(rldecon.InputWarning, match="frame 2: .*NaN"):
        results = textbook.run(spoiled, PSF, True, 2, labels=LABELS, **AS_ARRAYS)
    assert results.failed == [2]
    results.volumes[2] = np.nan
    assert_match(arrays_of(results), results.volumes, LABELS)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--scale 2", {"scale": 2}),
        ("--shard 2/2", {"shard": (2, 2)}),
        ("--frames 9", {"frames": 9}),
        ("--memory 1000", {"memory": 1000}),
        ("--memory lots", {"memory": "lots"}),
        ("--crop 1,2,3", {"crop": (1, 2, 3)}),
        ("--resume --overwrite", {"resume": True, "overwrite": True}),
        ("--labels psf.tif --traces t.csv", {"labels": "psf.tif", "traces": "t.csv"}),
    ],
)
def test_an_error_has_the_commands_words(command, flags, keywords):
    said = command(
        "run", "movie.tif", "--psf", "psf.tif", "-o", "o.h5", *flags.split(), status=None
    )
    with pytest.raises(rldecon.Error) as raised:
        textbook.run("movie.tif", "psf.tif", "o.h5", **keywords)
    assert said.stderr == f"error: {raised.value}\n"


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="Did you mean projections"):
        textbook.run(MOVIE, PSF, projection=True)


def raise_key_error():
    raise KeyError("from the callback")


@pytest.mark.parametrize(
    ("stop", "error"),
    [
        (lambda: False, rldecon.Cancelled),
        (raise_key_error, KeyError),
        (lambda: signal.raise_signal(signal.SIGINT), KeyboardInterrupt),
    ],
)
def test_stopping_keeps_the_finished_frames_for_the_command(command, tmp_path, stop, error):
    files = SinkFiles(tmp_path)
    options = {"labels": "labels.tif", "report": "r.json", **files.paths}
    with pytest.raises(error):
        textbook.run(
            "movie.tif", "psf.tif", "v.npy", progress=lambda n, _: n < 3 or stop(), **options
        )
    assert json.loads((tmp_path / "r.json").read_text())["status"] == "interrupted"
    flags = ("movie.tif", "--psf", "psf.tif", "-o", "v.npy", "--resume", *files.flags)
    assert command.json("run", *flags)["counts"]["skipped"] == 3
    assert_match(files.read(), np.load("v.npy"), LABELS)


def test_progress_counts_up_to_the_total():
    calls = []
    textbook.run(MOVIE, PSF, projections=True, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert {(frame, 6) for frame in range(7)} <= set(calls)


def test_shards_merge():
    for shard in range(2):
        textbook.run(MOVIE, PSF, projections=f"{shard}.npy", shard=(shard, 2))
    rldecon.merge(["1.npy", "0.npy"], "all.npy")
    whole = textbook.run(MOVIE, PSF, projections=True).projections
    np.testing.assert_array_equal(np.load("all.npy"), whole)
