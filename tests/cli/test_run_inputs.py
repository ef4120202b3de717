"""Which files `run` takes as its input, and that it never mixes two recordings."""

import json
import os
import signal
import time

import numpy as np
import pytest
import tifffile
from run_scenes import (
    beads,
    blurred_stack,
    light_field_frame,
    save,
    save_hyperstack,
    skewed_blur,
    spotted_psf,
)
from sink_checks import read

PSF = spotted_psf((3, 32, 48))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(12)])
BLUR = skewed_blur((5, 5, 7), width=0.8)
STACK = blurred_stack(20 * beads((6, 20, 24), one_in=100), BLUR)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "blur.tif", BLUR)
    save(tmp_path / "movie.tif", MOVIE)
    save(tmp_path / "stack.tif", STACK)
    for number, frame in enumerate(MOVIE):
        save(tmp_path / f"raw/f{number}.tif", frame)
    for z, plane in enumerate(STACK):
        save(tmp_path / f"slices/z{z}_ch0.tif", plane)


@pytest.fixture
def volume(rldecon, tmp_path):
    def volume(*arguments):
        said = rldecon("run", *arguments, "-n", 2, "-o", "out.npy", "--overwrite").stderr
        return np.load(tmp_path / "out.npy"), said

    return volume


def test_other_files_among_the_slices_are_not_slices(rldecon, volume, tmp_path):
    save(tmp_path / "slices/a_psf.tif", BLUR)
    save(tmp_path / "slices/dark.tif", np.full(STACK.shape[1:], 3, np.uint16))
    save(tmp_path / "slices/mask.tif", (STACK[0] > 8).astype(np.uint8))
    flags = ["--model", "volume", "--psf", "slices/a_psf.tif"]
    flags += ["--background", "slices/dark.tif", "--mask", "slices/mask.tif"]
    rldecon("run", "slices", *flags, "-o", "slices/try.tif")
    rldecon("run", "stack.tif", *flags, "--projections", "slices/top.tif")
    rldecon("spectrum", "blur.tif", "--model", "volume", "-o", "slices/spectrum.h5")
    actual, said = volume("slices", *flags)
    np.testing.assert_array_equal(actual, volume("stack.tif", *flags)[0], strict=True)
    assert "top.tif, try.tif" in said
    assert "warning" not in said


def test_other_files_among_the_planes_of_a_psf_are_not_planes(volume, tmp_path):
    for z, plane in enumerate(PSF):
        save(tmp_path / f"planes/z{z}.tif", plane)
    frame = save(tmp_path / "planes/frame.tif", MOVIE[0].astype(np.float32))
    expected = volume(frame, "--psf", "psf.tif")[0]
    np.testing.assert_array_equal(volume(frame, "--psf", "planes")[0], expected, strict=True)


def test_earlier_results_are_not_frames_unless_there_is_nothing_else(rldecon, volume, tmp_path):
    expected = volume("movie.tif", "--psf", "psf.tif")[0]
    for _ in range(2):
        rldecon("run", "raw", "--psf", "psf.tif", "-n", 2, "-o", "raw/all.npy", "--resume")
    np.testing.assert_array_equal(np.load(tmp_path / "raw/all.npy"), expected)
    np.testing.assert_array_equal(volume("raw", "--psf", "psf.tif")[0], expected)
    rldecon("run", "raw/f0.tif", "--psf", "psf.tif", "-o", "results/")
    assert volume("results", "--psf", "blur.tif", "--model", "volume")[0].shape == PSF.shape


def test_a_wildcard_that_takes_in_the_psf_brings_a_warning(volume):
    said = volume("raw/f0.tif", "psf.tif", "raw/f1.tif", "--psf", "psf.tif")[1]
    assert "warning: psf.tif is named as a frame" in said


def test_slices_named_one_by_one_bring_a_warning(volume):
    names = [f"slices/z{z}_ch0.tif" for z in range(6)]
    assert "give their folder" in volume(*names, "--psf", "blur.tif", "--model", "volume")[1]


def test_a_pattern_picks_one_channel_and_a_dry_run_shows_its_files(rldecon, volume, tmp_path):
    for z, plane in enumerate(STACK):
        save(tmp_path / f"slices/z{z}_ch1.tif", plane[::-1])
    flags = ("--psf", "blur.tif", "--model", "volume")
    assert "--pattern '*_ch0.*'" in volume("slices", *flags)[1]
    actual, said = volume("slices", *flags, "--pattern", "*_ch0.*")
    np.testing.assert_array_equal(actual, volume("stack.tif", *flags)[0], strict=True)
    assert "warning" not in said

    dry = ("run", "slices", *flags, "-o", "o.tif", "--dry-run", "--pattern")
    names = [f"slices/z{z}_ch1.tif" for z in range(6)]
    assert rldecon.json(*dry, "*ch1*")["frames"][0]["planes"] == names
    lines = "".join(f"  plane {z}: {name}\n" for z, name in enumerate(names))
    assert lines in rldecon(*dry, "*ch1*").stdout
    assert "matches --pattern '*ch2*'" in rldecon(*dry, "*ch2*", status=2).stderr
    lone = ("run", "stack.tif", *flags, "-o", "o.tif", "--pattern", "*")
    assert "no input is a folder" in rldecon(*lone, status=2).stderr


def test_a_pixel_size_and_the_frame_interval_reach_every_output(rldecon, tmp_path):
    flags = ("--psf", "psf.tif", "-n", 1, "--frame-interval", 0.25, "--frames", "::2")
    for output in ["o.tif", "o.ome.tif", "o.h5", "o.npy", "folder/"]:
        rldecon("run", "movie.tif", *flags, "--pixel-size", "0.5,0.2", "-o", output)
        info = rldecon.json("info", output.replace("folder/", "folder/movie_0002.tif"))
        assert info["pixel_size_um"] == {"z": None, "y": 0.5, "x": 0.2}
        assert info["frame_interval_s"] == 0.5
    resume = ("run", "movie.tif", *flags, "-o", "o.h5", "--resume")
    assert "--pixel-size was [0.5,0.2] and is now unset" in rldecon(*resume, status=2).stderr
    save_hyperstack(tmp_path / "psf.tif", PSF, "ZYX", pixel=0.1)
    assert (
        "resample" in rldecon("run", "movie.tif", *flags, "-o", "p.tif", "--pixel-size", 2).stderr
    )


def test_coarse_rounding_is_warned_of_and_scale_auto_mends_it(rldecon, volume, tmp_path):
    save(tmp_path / "dim.tif", MOVIE / 200)
    dim = ("dim.tif", "--psf", "psf.tif")
    exact = volume(*dim)[0]
    assert volume(*dim, "--dtype", "uint16")[1].count("--scale auto") == 1
    assert "warning" not in volume("movie.tif", "--psf", "psf.tif", "--dtype", "uint16")[1]
    flags = (*dim, "--dtype", "uint16", "--scale", "auto")
    stored, said = volume(*flags)
    assert "warning" not in said
    scale = rldecon.json("info", "out.npy")["provenance"]["scale"]
    assert 65535 / 8 < stored.max() < 65535
    assert np.abs(stored - exact.astype(np.float64) * scale).max() <= 0.5
    np.testing.assert_array_equal(volume(*flags, "--shard", "2/3")[0], stored[8:])
    again = rldecon.json("run", *flags, "-n", 2, "-o", "out.npy", "--shard", "2/3", "--resume")
    assert again["counts"]["skipped"] == 4
    assert 65535 / 2 < volume(*flags, "--frames", 3)[0].max() <= 65535


class Interrupted:
    """Runs on a long recording in `folder`, and acts once some of it is finished."""

    def __init__(self, rldecon, *flags):
        self.rldecon, self.flags = rldecon, ("--psf", "psf.tif", *flags)

    def save(self, folder, frames=MOVIE):
        save(self.rldecon.folder / folder / "long.tif", np.tile(frames, (25, 1, 1)))

    def finished(self, *flags):
        report = self.rldecon.json("run", *flags, *self.flags, "--resume", "--dry-run")
        return report["counts"]["skipped"]

    def start(self, *flags):
        """Returns with the process stopped, some frames in."""
        process = self.rldecon.start("run", *flags, *self.flags, "--report", "r.json")
        assert "device: " in process.stderr.readline()
        before = self.written()
        while len(self.written().items() - before.items()) < 6 and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGSTOP)
        return process

    def written(self):
        """Has an entry more for each frame: a folder's file, or a row of the traces' state."""
        state = self.rldecon.folder / "t.csv.partial"
        state = state if state.exists() else state.with_suffix(".state")
        rows = state.read_bytes()[-300 * 12 :] if state.exists() else b""
        files = {f: f.stat().st_mtime_ns for f in self.rldecon.folder.glob("out/[!.]*")}
        return files | {
            i: rows[i : i + 12] for i in range(0, len(rows), 12) if any(rows[i : i + 12])
        }

    def stop(self, *flags):
        with self.start(*flags) as process:
            process.terminate()
            process.send_signal(signal.SIGCONT)
            process.stderr.read()
        assert process.returncode == -signal.SIGTERM


@pytest.fixture
def interrupted(rldecon, tmp_path):
    """A trace of one label goes with each run, to show how far it is."""
    save(tmp_path / "labels.tif", np.ones(PSF.shape, np.uint8))
    return lambda *flags: Interrupted(
        rldecon, "--labels", "labels.tif", "--traces", "t.csv", *flags
    )


@pytest.mark.parametrize("output", ["-o out.npy", "--projections out.h5", "--summary out.tif"])
def test_resume_refuses_another_recording_that_begins_alike(rldecon, interrupted, output):
    batch = interrupted(*output.split())
    batch.save("day1")
    batch.save("day2", np.concatenate([MOVIE[:1], MOVIE[:0:-1]]))
    batch.stop("day1", "-n", 300)
    other = ("run", "day2", "--psf", "psf.tif", "-n", 300, *output.split(), "--resume")
    assert "other data than day2/long.tif, frame 1" in rldecon(*other, status=2).stderr
    assert batch.finished("day1", "-n", 300) >= 6


@pytest.mark.parametrize("output", ["-o out.h5", "-o out/", "--summary out.npy"])
def test_an_interrupted_overwrite_resumes(rldecon, interrupted, tmp_path, output):
    batch = interrupted(*output.split())
    batch.save("day")
    rldecon("run", "day", *batch.flags, "-n", 1)
    batch.stop("day", "-n", 40, "--overwrite")
    assert 0 < batch.finished("day", "-n", 40) < 300
    rldecon("run", "day", *batch.flags, "-n", 40, "--resume")
    rldecon("run", "movie.tif", "--psf", "psf.tif", "-n", 40, "-o", "expected.npy")
    expected, result = np.load(tmp_path / "expected.npy"), tmp_path / output.split()[1]
    if result.is_dir():
        actual = np.stack([tifffile.imread(file) for file in sorted(result.iterdir())])
    else:
        actual = read(result)
    if "summary" in output:
        np.testing.assert_allclose(actual[0], expected.mean(axis=0, dtype=float), rtol=1e-6)
    else:
        np.testing.assert_array_equal(actual, np.tile(expected, (25, 1, 1, 1)))


@pytest.mark.parametrize("change", ["shrinks", "is rewritten", "is replaced"])
def test_an_input_that_changes_fails_the_frames_still_to_come(interrupted, tmp_path, change):
    batch = interrupted()
    batch.save("day")
    file = tmp_path / "day/long.tif"
    with batch.start("day", "-n", 300) as process:
        if change == "shrinks":
            os.truncate(file, file.stat().st_size - 1)
        elif change == "is rewritten":
            with file.open("r+b") as opened:
                opened.seek(500_000)
                opened.write(b"other counts")
        else:
            batch.save("other", MOVIE[::-1])
            os.replace(tmp_path / "other/long.tif", file)
        process.send_signal(signal.SIGCONT)
        assert "changed since the run began" in process.stderr.read()
    assert process.returncode == 1
    statuses = [
        frame["status"] for frame in json.loads((tmp_path / "r.json").read_text())["frames"]
    ]
    assert statuses == sorted(statuses)
    assert (statuses[0], statuses[-1]) == ("done", "failed")
