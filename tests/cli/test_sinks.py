"""--projections, --summary and --traces. On the CUDA test double, they run on its GPU."""

import json
import os
import signal
import time

import numpy as np
import pytest
from run_scenes import (
    beads,
    blurred_stack,
    light_field_frame,
    save,
    save_hyperstack,
    skewed_blur,
    spotted_psf,
)
from sink_checks import SINKS, SinkFiles, assert_match, read, scattered_labels

PSF = spotted_psf((5, 16, 24))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(9)]).astype(np.float32)
LABELS = scattered_labels(PSF.shape)


@pytest.fixture
def run(rldecon, tmp_path):
    """Returns the report or, for a refusal, the error."""
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "movie.tif", MOVIE)
    save(tmp_path / "labels.tif", LABELS)

    def run(*flags, image="movie.tif", status=0):
        arguments = (image, "--psf", "psf.tif", "-n", 3, "--json", *flags)
        result = rldecon("run", *arguments, status=status)
        return json.loads(result.stdout) if status < 2 else result.stderr

    return run


@pytest.fixture
def volumes(run, tmp_path):
    def volumes(*flags, **options):
        run("-o", "volumes.npy", "--overwrite", *flags, **options)
        return np.load(tmp_path / "volumes.npy")

    return volumes


def statuses(report):
    return [frame["status"] for frame in report["frames"]]


def leftovers(folder):
    marks = (".state", ".lock", ".partial", ".journal")
    return sorted(n for n in os.listdir(folder) if n[0] == "." or any(m in n for m in marks))


@pytest.mark.parametrize(
    ("extension", "flags"),
    [
        ("npy", ()),
        ("tif", ()),
        ("h5", ("--compression", "deflate")),
        ("ome.tif", ("--compression", "deflate", "--accelerate", "--normalize", "none")),
    ],
)
def test_each_format_matches_numpy_and_resumes_as_finished(
    run, volumes, tmp_path, extension, flags
):
    files = SinkFiles(tmp_path, extension=extension)
    report = run(*files.flags, *flags)
    assert_match(files.read(), volumes(*flags[2:]), LABELS)
    assert report["outputs"]["traces"]["label_numbers"] == [3, 7, 2**24, 2**24 + 1]
    assert report["frames_per_second"] > 0
    assert report["device_busy"] > 0
    assert leftovers(tmp_path) == []
    assert set(statuses(run(*files.flags, *flags, "--resume"))) == {"skipped"}


@pytest.mark.parametrize("flags", ["--support 8,11,6", "--crop 2,3,9,12", "--warm-start"])
def test_they_follow_the_volumes_options(run, volumes, tmp_path, flags):
    expected = volumes(*flags.split())
    labels = save(tmp_path / "labels.tif", scattered_labels(expected.shape[1:]))
    files = SinkFiles(tmp_path)
    run(*files.flags, *flags.split(), "-o", "small/", "--dtype", "uint16", "--scale", 4)
    assert_match(files.read(), expected, read(labels))


def test_a_tight_memory_limit_changes_nothing(run, volumes, tmp_path):
    files = SinkFiles(tmp_path)
    needed = run(*files.flags, "--dry-run")["host_bytes"]
    assert leftovers(tmp_path) == []
    if run(*files.flags, "--dry-run")["card_bytes"] > needed:
        pytest.skip("the GPU needs more than the host, so one limit cannot be tight for the host")
    assert not run(*files.flags, "--memory", needed - 1)["plans"][0]["overlapped"]
    assert_match(files.read(), volumes(), LABELS)


def test_a_lone_frame_keeps_its_time_axis(run, volumes, tmp_path):
    files = SinkFiles(tmp_path)
    run(*files.flags, "--frames", 4)
    found, volume = files.read(), volumes("--frames", 4)
    np.testing.assert_array_equal(found["projections"], volume.max(axis=0)[None])
    np.testing.assert_array_equal(found["summary"], [volume, 0 * volume, volume])
    assert found["traces"].shape == (1, 4)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("confined", [False, True])
def test_z_stacks_whole_and_in_tiles(run, tmp_path, tiled, confined):
    psf = skewed_blur((3, 5, 5), width=0.6)
    stacks = [
        blurred_stack(20 * beads((6, 40, 44), seed, 100), psf, seed=seed) for seed in range(3)
    ]
    save(tmp_path / "psf.tif", psf)
    save_hyperstack(tmp_path / "movie.tif", np.stack(stacks), "TZYX")
    flags = ["--model", "volume", "-o", "all.npy"]
    if confined:
        # Two corners, so that some tiles reach past the support and some lie wholly outside it.
        support = np.zeros((40, 44), np.uint8)
        support[1:9, 2:9] = support[-8:, -9:] = 1
        flags += ["--support", save(tmp_path / "support.tif", support)]
    shape = run(*flags, "--dry-run")["plans"][0]["volume"]
    labels = save(tmp_path / "labels.tif", scattered_labels(shape))
    files = SinkFiles(tmp_path)
    flags += files.flags
    while tiled and (plan := run(*flags, "--dry-run"))["plans"][0]["tiles"] < 6:
        flags = [*flags[: flags.index("--labels")], *files.flags, "--memory"]
        flags.append(max(plan["host_bytes"], plan["card_bytes"]) - 1)
    assert (run(*flags)["plans"][0]["tiles"] > 0) == tiled
    assert_match(files.read(), np.load(tmp_path / "all.npy"), read(labels))


def test_each_channel_has_its_own(run, volumes, tmp_path):
    save_hyperstack(tmp_path / "two.tif", np.stack([MOVIE, MOVIE[::-1]], axis=1), "TCYX")
    files = SinkFiles(tmp_path)
    run(*files.flags, "--psf", "psf.tif", image="two.tif")
    run("--labels", "labels.tif", "--traces", "t.csv", "--psf", "psf.tif", image="two.tif")
    found, expected = files.read(), volumes()
    for channel, own in enumerate([expected, expected[::-1]]):
        parts = [
            found["projections"][:, channel],
            found["summary"][3 * channel : 3 * channel + 3],
            found["traces"][channel],
        ]
        assert_match(dict(zip(SINKS, parts, strict=True)), own, LABELS)
        np.testing.assert_array_equal(read(tmp_path / "t.csv")[channel::2], parts[2])
    assert (tmp_path / "t.csv").read_text().startswith("frame,channel,3,")


def test_a_csv_has_frames_seconds_and_label_numbers(run, tmp_path):
    def first_columns(*flags, **options):
        run("--labels", "labels.tif", "--traces", "t.csv", "--overwrite", *flags, **options)
        return [line.split(",")[:3] for line in (tmp_path / "t.csv").read_text().splitlines()]

    assert first_columns()[0] == ["frame", "3", "7"]
    save(tmp_path / "timed.tif", MOVIE, imagej=True, metadata={"axes": "TYX", "finterval": 0.1})
    rows = first_columns("--frames", "::3", "--projections", "p.tif", image="timed.tif")
    assert [row[:2] for row in rows] == [
        ["frame", "seconds"],
        ["0", "0"],
        ["3", "0.3"],
        ["6", "0.6"],
    ]
    assert b"finterval=0.3" in (tmp_path / "p.tif").read_bytes()
    assert first_columns("--frame-interval", 2, image="timed.tif")[2][:2] == ["1", "2"]


@pytest.mark.parametrize("flags", [(), ("--warm-start",)])
def test_a_failed_frame_is_missing_and_resume_supplies_it(run, volumes, tmp_path, flags):
    spoiled = MOVIE.copy()
    spoiled[0, 3, 3] = np.nan
    # This one is found out only on the device, after its volume has been made.
    spoiled[5] = 3e38
    save(tmp_path / "movie.tif", spoiled)
    files = SinkFiles(tmp_path, extension="h5", traces="csv")
    assert run(*files.flags, *flags, status=1)["counts"]["failed"] == 2
    expected = volumes(*flags, status=1)
    expected[[0, 5]] = np.nan
    assert_match(files.read(), expected, LABELS)
    if flags:
        return
    save(tmp_path / "movie.tif", MOVIE)
    assert statuses(run(*files.flags, "--resume")).count("done") == 2
    assert_match(files.read(), volumes(), LABELS)
    assert leftovers(tmp_path) == ["traces.csv.state"]
    assert set(statuses(run(*files.flags, "--resume"))) == {"skipped"}


@pytest.mark.parametrize("flag", ["-o", "--projections", "--summary", "--traces"])
def test_a_mended_frame_does_not_refuse_later_resumes(run, tmp_path, flag):
    flags = [flag, "result.h5", "--resume", *["--labels", "labels.tif"] * (flag == "--traces")]
    spoiled = MOVIE.copy()
    spoiled[[1, 2, 4], 3, 3] = np.nan
    for mended in (1, 2, 4):
        save(tmp_path / "movie.tif", spoiled)
        assert run(*flags, status=1)["counts"]["failed"] == np.isnan(spoiled).sum()
        spoiled[mended] = MOVIE[mended]
    save(tmp_path / "movie.tif", MOVIE)
    assert statuses(run(*flags)).count("done") == 1
    assert set(statuses(run(*flags))) == {"skipped"}
    save(tmp_path / "movie.tif", MOVIE + (np.arange(len(MOVIE)) == 2)[:, None, None])
    assert "other data" in run(*flags, status=2)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (LABELS[1:], "its shape is [4, 16, 24], but the output's is [5, 16, 24]"),
        (LABELS[0, 1:], "its shape is [1, 15, 24]"),
        (np.full(LABELS.shape, 1.5, np.float32), "1.5 at plane 0, row 0, column 0"),
        (np.full(LABELS.shape, np.nan, np.float32), "nan at plane 0, row 0, column 0"),
        (-LABELS.astype(np.int32), "-16777216 at plane 0, row 0, column 0"),
        (0 * LABELS, "0 everywhere"),
    ],
)
def test_wrong_labels_are_refused_before_any_solving(run, tmp_path, labels, cause):
    save(tmp_path / "labels.tif", labels)
    error = run(*SinkFiles(tmp_path).flags, status=2)
    assert "--labels labels.tif" in error
    assert cause in error
    assert "device:" not in error
    assert sorted(os.listdir(tmp_path)) == ["labels.tif", "movie.tif", "psf.tif"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "nothing to write"),
        ("--traces t.csv", "--labels"),
        ("--labels labels.tif -o v.tif", "--traces"),
        ("--projections p.csv", "p.csv"),
        ("--summary s.txt", "s.txt"),
        ("--labels labels.tif --traces t.txt", ".csv"),
        ("--labels labels.tif --traces labels.tif --overwrite", "also an input"),
        ("--projections a.h5 --summary a.h5", "two outputs"),
        ("--projections p.tif --dtype uint16", "float32"),
        ("--summary nowhere/s.tif", "nowhere/s.tif"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(run, tmp_path, flags, cause):
    assert cause in run(*flags.split(), status=2)
    assert sorted(os.listdir(tmp_path)) == ["labels.tif", "movie.tif", "psf.tif"]


@pytest.mark.parametrize(
    "output", ["projections p.h5", "summary s.tif", "traces t.csv", "traces t.npy"]
)
def test_an_earlier_output_is_kept_from_another_run(run, tmp_path, output):
    flags = [*f"--{output}".split(), *(["--labels", "labels.tif"] if "traces" in output else [])]
    run(*flags)
    before = (tmp_path / flags[1]).read_bytes()
    assert "--overwrite" in run(*flags, status=2)
    assert "--tv was 0.0 and is now 0.01" in run(*flags, "--resume", "--tv", 0.01, status=2)
    if "traces" in output:
        save(tmp_path / "labels.tif", LABELS[::-1])
        assert "--labels has changed" in run(*flags, "--resume", status=2)
        save(tmp_path / "labels.tif", LABELS.astype(np.int64))
    save(tmp_path / "movie.tif", MOVIE[::-1])
    assert "other data" in run(*flags, "--resume", status=2)
    assert (tmp_path / flags[1]).read_bytes() == before


def test_a_sink_can_be_added_to_finished_volumes(run, volumes, tmp_path):
    expected = volumes()
    files = SinkFiles(tmp_path)
    assert set(statuses(run("-o", "volumes.npy", *files.flags, "--resume"))) == {"done"}
    assert_match(files.read(), expected, LABELS)
    np.testing.assert_array_equal(np.load(tmp_path / "volumes.npy"), expected)


def test_a_torn_row_is_done_again_and_a_damaged_state_is_named(run, tmp_path):
    flags = ("--labels", "labels.tif", "--traces", "t.csv", "--resume")
    run(*flags)
    whole, state = (tmp_path / "t.csv").read_text(), tmp_path / "t.csv.state"
    stored = state.read_bytes()
    state.write_bytes(stored[:-12] + b"torn" + stored[-8:])
    assert statuses(run(*flags)) == ["skipped"] * 8 + ["done"]
    assert (tmp_path / "t.csv").read_text() == whole
    for damaged in (
        stored[:-1],
        stored[:40],
        stored.replace(b'"frame_count":9', b'"frame_count":-9'),
    ):
        state.write_bytes(damaged)
        assert "t.csv.state" in run(*flags, status=2)
    state.unlink()
    assert "without t.csv.state" in run(*flags, status=2)


@pytest.fixture
def shards(run, tmp_path):
    def shards(*flags, statuses=(0, 0, 0)):
        parts = [SinkFiles(tmp_path, f"{i}-", "h5", "csv") for i in range(3)]
        for i, part in enumerate(parts):
            run(*part.flags, "--shard", f"{i}/3", "-o", f"{i}.npy", *flags, status=statuses[i])
        return parts

    return shards


def test_three_shards_merge_into_what_one_run_writes(rldecon, run, volumes, shards, tmp_path):
    whole = SinkFiles(tmp_path, extension="ome.tif", traces="csv")
    flags = ("--dtype", "uint16", "--scale", 3.7)
    whole.merge(rldecon, shards(*flags))
    assert_match(whole.read(), volumes(), LABELS)
    rldecon("merge", "0.npy", "2.npy", "1.npy", "-o", "all.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "all.npy"), volumes(*flags), strict=True)
    assert set(statuses(run(*whole.flags, "-o", "all.npy", *flags, "--resume"))) == {"skipped"}


def test_a_shards_failed_frame_stays_missing(rldecon, volumes, shards, tmp_path):
    expected = volumes()
    expected[4] = np.nan
    save(tmp_path / "movie.tif", np.where(np.arange(9)[:, None, None] == 4, np.inf, MOVIE))
    whole = SinkFiles(tmp_path)
    whole.merge(rldecon, shards(statuses=(0, 1, 0)), status=1)
    assert_match(whole.read(), expected, LABELS)


def test_shards_that_do_not_belong_together_are_refused(rldecon, run, shards, tmp_path):
    def refusal(*names, output="m.h5"):
        error = rldecon("merge", *names, "-o", output, status=2).stderr
        assert not (tmp_path / "m.h5").exists()
        return error

    shards()
    run("--summary", "other.h5", "--shard", "2/3", "--tv", 0.01)
    run("--projections", "whole.h5")
    first, second, third = (f"{i}-summary.h5" for i in range(3))
    assert "frames 3 to 5 of the 9" in refusal(first, third)
    assert "frames 6 to 8 of the 9" in refusal(first, second)
    assert "another shard has its frames" in refusal(first, second, second, third)
    assert "other.h5" in refusal(first, second, "other.h5")
    assert "2-projections.h5" in refusal(first, second, "2-projections.h5")
    assert "that it is a shard" in refusal("whole.h5")
    assert "that it is a shard" in refusal("psf.tif")
    assert "also an input" in refusal(first, second, third, output=first)
    assert "--overwrite" in refusal(first, second, third, output="whole.h5")
    (tmp_path / "1-summary.h5.state").unlink()
    assert "1-summary.h5.state" in refusal(first, second, third)


def test_an_interrupt_keeps_every_finished_frame(rldecon, run, tmp_path):
    save(tmp_path / "long.tif", np.tile(MOVIE, (3000, 1, 1)))
    flags = ("long.tif", "--psf", "psf.tif", "--resume", *SinkFiles(tmp_path).flags)
    with rldecon.start("run", *flags, "--report", "r.json") as process:
        assert "device: " in process.stderr.readline()
        assert "another process" in rldecon("run", *flags[:4], *flags[-4:-2], status=2).stderr
        while not (tmp_path / "summary.npy.state").exists():
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        assert "left for --resume" in process.stderr.read()
    done = json.loads((tmp_path / "r.json").read_text())["counts"]["done"]
    assert rldecon.json("run", *flags, "--dry-run")["counts"]["skipped"] == done > 0
    assert not (tmp_path / "summary.npy").exists()


def test_sums_over_100_000_frames_keep_float64s_accuracy(rldecon, tmp_path, plain_build):
    # One iteration with a point for a PSF gives back the frame, to float32's rounding.
    frames = np.random.default_rng(0).normal(3e4, 3, (100_000, 1, 6)).astype(np.float32)
    np.save(tmp_path / "frames.npy", np.repeat(frames, 2, axis=1))
    np.save(tmp_path / "psf.npy", np.ones((1, 1), np.float32))
    np.save(tmp_path / "labels.npy", np.arange(1, 13).reshape(2, 6))
    flags = ("--labels", "labels.npy", "--traces", "t.npy", "--summary", "s.npy", "--threads", 1)
    rldecon("run", "frames.npy", "--psf", "psf.npy", "-n", 1, *flags)
    # With a label for each voxel, the traces are the volumes.
    volumes = np.load(tmp_path / "t.npy").astype(np.float64)
    np.testing.assert_allclose(volumes[:, :6], frames[:, 0], rtol=1e-5)
    expected = [volumes.mean(axis=0), volumes.std(axis=0), volumes.max(axis=0)]
    # Only the rounding to float32 is left, though the deviation is 1e-4 of the mean.
    np.testing.assert_allclose(np.load(tmp_path / "s.npy").reshape(3, 12), expected, rtol=1e-7)


def test_memory_is_flat_with_every_sink_on(rldecon, tmp_path, plain_build):
    psf = spotted_psf((5, 64, 64))
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "labels.tif", scattered_labels(psf.shape))
    np.save(tmp_path / "movie.npy", np.tile(light_field_frame(psf), (1000, 1, 1)))

    def peak(frames):
        flags = [*SinkFiles(tmp_path, traces="csv").flags, "-o", "v.npy", "--preview", "p.png"]
        flags += ["--frames", f":{frames}", "-n", 1, "--overwrite", "--device", "cpu"]
        return rldecon.json("run", "movie.npy", "--psf", "psf.tif", *flags)["peak_host_bytes"]

    # The 900 more projections alone would be 15 MB.
    few, many = np.median([(peak(100), peak(1000)) for _ in range(3)], axis=0)
    assert many < 1.1 * few


def test_bench_times_a_recording_and_leaves_no_file(rldecon, tmp_path):
    flags = ("--shape", "3,48,48", "--frames", 6, "-n", 2, "--support", "24,24,9", "--scratch", ".")
    result = rldecon.json("bench", *flags)
    working = result["total_seconds"] - result["setup_seconds"]
    assert result["frames_per_second"] == pytest.approx(6 / working)
    assert result["device_busy"] > 0
    assert os.listdir(tmp_path) == []


def test_simulated_cells_give_back_their_traces(rldecon, tmp_path, plain_build):
    rldecon("simulate", "-o", ".", "--shape", "7,96,96", "--frames", 24, "--labels")
    flags = ("--background", 10, "--labels", "labels.tif", "--traces", "t.csv")
    rldecon("run", "frame.tif", "--psf", "psf.tif", *flags)
    ours, truth = read(tmp_path / "t.csv"), read(tmp_path / "truth.csv")
    assert np.median([np.corrcoef(a, b)[0, 1] for a, b in zip(ours.T, truth.T, strict=True)]) > 0.95


def test_shards_of_two_recordings_with_one_name_are_refused(rldecon, run, tmp_path):
    run("--projections", "0.h5", "--shard", "0/2")
    save(tmp_path / "movie.tif", 2 * MOVIE)
    run("--projections", "1.h5", "--shard", "1/2")
    assert "different recordings" in rldecon("merge", "0.h5", "1.h5", "-o", "m.h5", status=2).stderr


def test_automatic_scale_does_not_take_labels_for_frames(run, tmp_path):
    (tmp_path / "raw").mkdir()
    save(tmp_path / "raw/frame.tif", MOVIE[0])
    scales = []
    for labels in ("labels.tif", "raw/a.tif"):
        save(tmp_path / labels, (LABELS > 0).astype(np.uint8))
        flags = ("-o", "v.npy", "--dtype", "uint16", "--scale", "auto", "--dry-run")
        report = run(*flags, "--labels", labels, "--traces", "t.csv", image="raw")
        scales.append(report["parameters"]["scale"])
    assert scales[0] == scales[1]


def test_a_bad_channel_keeps_its_frame_out_of_the_summary_and_the_preview(run, tmp_path):
    movie = np.stack([MOVIE[:4], MOVIE[4:8]], axis=1)
    movie[0, 0] = 3e38
    save_hyperstack(tmp_path / "movie.tif", movie, "TCYX")
    assert (
        run("--psf", "psf.tif", "-o", "v/", "--preview", "p.png", status=1)["counts"]["done"] == 3
    )
    assert (tmp_path / "p.png").exists()

    movie[0] = MOVIE[0]
    movie[0, 1, 3, 3] = np.nan
    save_hyperstack(tmp_path / "movie.tif", movie, "TCYX")
    flags = ("--psf", "psf.tif", "--device", "cpu", "--summary")
    run(*flags, "good.npy", "--frames", "1:4")
    tight = run(*flags, "all.npy", "--dry-run")["host_bytes"] - 1
    assert not run(*flags, "all.npy", "--memory", tight, status=1)["plans"][0]["overlapped"]
    found, expected = np.load(tmp_path / "all.npy"), np.load(tmp_path / "good.npy")
    np.testing.assert_allclose(found, expected, rtol=1e-6)
