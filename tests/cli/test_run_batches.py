"""`run` on recordings: names, bad frames, shards, reports and interrupts."""

import json
import os
import resource
import signal
import time

import h5py
import numpy as np
import pytest
import tifffile
from run_scenes import light_field_frame, relative_error, richardson_lucy, save, spotted_psf

PSF = spotted_psf((3, 32, 48))
MOVIE = np.stack([light_field_frame(PSF, seed) for seed in range(12)])
OUTPUTS = ["out/", "out.h5", "out.ome.tif"]


def read_volumes(path):
    """T, Z, Y, X from a folder or a single file."""
    if path.is_dir():
        return np.stack([tifffile.imread(file) for file in sorted(path.glob("[!.]*.tif"))])
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            (dataset,) = file.values()
            return dataset[...]
    return np.load(path) if path.suffix == ".npy" else tifffile.imread(path)


def statuses(report):
    return [frame["status"] for frame in report["frames"]]


@pytest.fixture
def run(rldecon, tmp_path):
    """Runs with these arguments, and returns the report or, for a refusal, the error."""
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "movie.tif", MOVIE)
    for number, frame in enumerate(MOVIE):
        save(tmp_path / "raw" / f"f{number}.tif", frame)

    def run(*arguments, status=0, **options):
        result = rldecon("run", "--psf", "psf.tif", "--json", *arguments, status=status, **options)
        return json.loads(result.stdout) if status < 2 else result.stderr

    return run


@pytest.fixture
def unbroken(run, tmp_path):
    run("movie.tif", "-o", "unbroken.npy")
    return np.load(tmp_path / "unbroken.npy")


def test_a_folder_gives_a_volume_a_frame_under_its_name(run, tmp_path):
    save(tmp_path / "raw" / "psf.tif", PSF)
    (tmp_path / "psf.tif").unlink()
    (tmp_path / "psf.tif").symlink_to("raw/psf.tif")
    report = run("raw", "-o", "deep/out/", "-n", 5)
    names = [f"f{number}.tif" for number in range(12)]
    assert [frame["output"] for frame in report["frames"]] == [f"deep/out/{n}" for n in names]
    assert sorted(os.listdir(tmp_path / "deep/out")) == sorted(names)
    for name, frame in zip(names, MOVIE, strict=True):
        volume = tifffile.imread(tmp_path / "deep/out" / name)
        assert relative_error(volume, richardson_lucy(frame, PSF, 5)) < 1e-5


@pytest.mark.parametrize("output", [*OUTPUTS, "out.tif"])
def test_every_kind_of_output_holds_the_same_volumes(run, unbroken, tmp_path, output):
    assert unbroken.shape == (12, 3, 32, 48)
    run("movie.tif", "-o", output)
    assert np.array_equal(read_volumes(tmp_path / output), unbroken)
    if output.endswith(".tif"):
        with tifffile.TiffFile(tmp_path / output) as file:
            assert file.series[0].axes == "TZYX"


def test_frames_count_through_all_inputs(run, unbroken, tmp_path):
    run("raw/f5.tif", "movie.tif", "--frames", "0,9::2", "-o", "out/", "--format", "npy")
    assert sorted(os.listdir(tmp_path / "out")) == ["f5.npy", "movie_0008.npy", "movie_0010.npy"]
    assert np.array_equal(np.load(tmp_path / "out/movie_0008.npy"), unbroken[8])


def test_inputs_that_would_share_a_name_are_refused_up_front(run, tmp_path):
    save(tmp_path / "other" / "f3.tif", MOVIE[0])
    error = run("raw", "other", "-o", "out/", "--shard", "0/13", status=2)
    assert "raw/f3.tif and other/f3.tif" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("output", OUTPUTS)
def test_bad_frames_fail_alone_and_resume_supplies_them(run, unbroken, tmp_path, output):
    save(tmp_path / "raw/f0.tif", MOVIE[0, :20])
    os.truncate(tmp_path / "raw/f4.tif", 1000)
    save(tmp_path / "raw/f7.tif", np.full(MOVIE[0].shape, np.nan, np.float32))
    report = run("raw", "-o", output, status=1)
    failed = {frame["frame"]: frame["error"] for frame in report["frames"] if "error" in frame}
    assert list(failed) == [0, 4, 7]
    assert all(f"f{number}.tif" in error for number, error in failed.items())
    assert report["counts"] == {"done": 9, "skipped": 0, "failed": 3, "pending": 0}

    for number in failed:
        save(tmp_path / f"raw/f{number}.tif", MOVIE[number])
    again = run("raw", "-o", output, "--resume")
    assert statuses(again) == ["done" if n in failed else "skipped" for n in range(12)]
    order = sorted(range(12), key=str) if output == "out/" else range(12)
    assert np.array_equal(read_volumes(tmp_path / output), unbroken[list(order)])


@pytest.mark.parametrize("output", OUTPUTS)
def test_resume_refuses_another_psf_or_parameters(run, tmp_path, output):
    run("movie.tif", "-o", output)
    assert "--overwrite" in run("movie.tif", "-o", output, status=2)
    resume = ("movie.tif", "-o", output, "--resume")
    assert set(statuses(run(*resume, "--threads", 1))) == {"skipped"}
    assert "--iterations was 20 and is now 5" in run(*resume, "-n", 5, status=2)
    before = (tmp_path / "psf.tif").stat()
    save(tmp_path / "psf.tif", PSF[::-1])
    os.utime(tmp_path / "psf.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "PSF has changed" in run(*resume, status=2)


@pytest.mark.parametrize("output", OUTPUTS)
def test_resume_refuses_other_data_under_the_same_name(run, tmp_path, output):
    run("raw", "-o", output)
    save(tmp_path / "raw/f0.tif", MOVIE[0], compression="zlib")
    assert set(statuses(run("raw", "-o", output, "--resume"))) == {"skipped"}
    save(tmp_path / "raw/f0.tif", MOVIE[1])
    assert "other data than raw/f0.tif" in run("raw", "-o", output, "--resume", status=2)


def test_resume_does_not_take_one_frame_for_another(run):
    resume = ("movie.tif", "-o", "one.tif", "--resume", "--frames")
    run(*resume, 3)
    assert statuses(run(*resume, 3)) == ["skipped"]
    assert "other data" in run(*resume, 4, status=2)


@pytest.mark.parametrize("flags", ["--saturation 0.5", "--dtype uint16 --scale 1e-6"])
def test_blank_volumes_bring_one_warning(rldecon, run, tmp_path, flags):
    save(tmp_path / "movie.tif", MOVIE + 1)
    arguments = ("run", "movie.tif", "--psf", "psf.tif", "-o", "out.h5", "--overwrite")
    assert "warning" not in rldecon(*arguments).stderr
    assert rldecon(*arguments, *flags.split()).stderr.count("0 everywhere") == 1


def test_three_frames_saved_as_colours_point_to_axes(run, tmp_path):
    tifffile.imwrite(tmp_path / "short.tif", MOVIE[:3], photometric="rgb", planarconfig="separate")
    assert "--axes TYX" in run("short.tif", "-o", "out/", status=2)
    assert statuses(run("short.tif", "-o", "out/", "--axes", "TYX")) == ["done"] * 3


def test_a_transposed_frame_brings_a_warning(rldecon, run, tmp_path):
    save(tmp_path / "turned.tif", MOVIE[0].T.copy())
    assert "transposed" in rldecon("run", "turned.tif", "--psf", "psf.tif", "-o", "o.tif").stderr


def test_a_file_cannot_be_the_output_folder(run, tmp_path):
    (tmp_path / "taken").touch()
    assert "a file has this folder's name" in run("raw", "-o", "taken/", status=2)


def test_shards_share_out_the_frames_exactly_once(run, unbroken, tmp_path):
    reports = [run("movie.tif", "-o", "out/", "--shard", f"{i}/5") for i in range(5)]
    assert [frame["frame"] for r in reports for frame in r["frames"]] == list(range(12))
    assert np.array_equal(read_volumes(tmp_path / "out"), unbroken)
    assert run("movie.tif", "-o", "none/", "--shard", "0/13")["frames"] == []
    run("movie.tif", "-o", "part.h5", "--shard", "1/2")
    assert np.array_equal(read_volumes(tmp_path / "part.h5"), unbroken[6:])


def test_a_dry_run_predicts_and_writes_nothing(rldecon, run, tmp_path):
    before = sorted(os.listdir(tmp_path))
    arguments = ("raw", "-o", "out/", "--report", "out/r.json", "--cache", "cache")
    text = rldecon("run", "--psf", "psf.tif", *arguments, "--dry-run").stdout
    assert all(words in text for words in ["raw/f7.tif -> out/f7.tif", "memory: ", "disk: "])
    predicted = run(*arguments, "--dry-run")
    assert sorted(os.listdir(tmp_path)) == before
    run(*arguments)
    written = sum(file.stat().st_size for file in (tmp_path / "out").glob("*.tif"))
    # The allowance for headers is generous, and shows in files this small.
    assert written <= predicted["disk_bytes"] < written + len(MOVIE) * 10_000


def test_the_report_sums_up_each_stage(run, tmp_path):
    printed = run("movie.tif", "-o", "out/", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["frames"] == printed["frames"]
    for stage in ["read", "compute", "write"]:
        times = np.array([frame["seconds"][stage] for frame in report["frames"]])
        expected = [np.median(times), times.mean(), times.std(ddof=1), times.min(), times.max()]
        keys = ["median", "mean", "deviation", "minimum", "maximum"]
        assert [report["seconds"][stage][key] for key in keys] == pytest.approx(expected)


def test_a_warm_start_carries_on_across_shards(run, tmp_path):
    save(tmp_path / "still.tif", np.stack([MOVIE[0]] * 12))
    flags = ("still.tif", "--warm-start", "-n", 10)
    whole = run(*flags, "-o", "whole/")["frames"]
    assert [frame["warm_started"] for frame in whole] == [False] + [True] * 11
    fits = [frame["channels"][0]["divergence"][-1] for frame in whole]
    assert fits[3] < 0.8 * fits[0]
    # The second shard leads in with three frames, so it stands where frame 3 did.
    shard = run(*flags, "-o", "shard/", "--shard", "1/2")["frames"]
    assert shard[0]["warm_started"]
    assert np.array_equal(read_volumes(tmp_path / "shard")[0], read_volumes(tmp_path / "whole")[3])


def test_a_tight_memory_limit_gives_up_overlap_and_nothing_else(run, unbroken, tmp_path):
    needed = run("movie.tif", "-o", "out.npy", "--dry-run")["host_bytes"]
    report = run("movie.tif", "-o", "out.npy", "--memory", needed - 1)
    assert not report["plans"][0]["overlapped"]
    assert np.array_equal(np.load(tmp_path / "out.npy"), unbroken)


def test_a_thousand_frames_take_no_more_memory_than_a_hundred(run, tmp_path, plain_build):
    for number in range(1000):
        os.link(tmp_path / "raw/f0.tif", tmp_path / "raw" / f"g{number}.tif")

    def peak(frames):
        names = [f"raw/g{number}.tif" for number in range(frames)]
        flags = ["-o", f"{frames}/", "--overwrite", "-n", 2, "--device", "cpu"]
        return run(*names, *flags)["peak_host_bytes"]

    # How much of the libraries is resident varies by a megabyte with the state of the page cache.
    few, many = np.median([(peak(100), peak(1000)) for _ in range(5)], axis=0)
    assert many < 1.1 * few


def test_a_full_disk_loses_no_finished_frame(run, unbroken, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (unbroken.nbytes // 2,) * 2)

    for output in OUTPUTS[1:]:
        # Uncompressed, the file would take its whole length at once.
        arguments = ("movie.tif", "-o", output, "--compression", "deflate")
        error = run(*arguments, status=3, preexec_fn=limit_file_size)
        assert output in error
        assert not (tmp_path / output).exists()
        assert statuses(run(*arguments, "--resume"))[0] == "skipped"
        assert np.array_equal(read_volumes(tmp_path / output), unbroken)


@pytest.mark.parametrize(
    ("output", "number"), [("out/", signal.SIGINT), ("out.h5", signal.SIGTERM)]
)
def test_an_interrupt_stops_cleanly_and_reports(rldecon, run, tmp_path, output, number):
    save(tmp_path / "long.tif", np.tile(MOVIE, (200, 1, 1)))
    arguments = ("run", "long.tif", "--psf", "psf.tif", "-o", output, "--resume")

    def finished():
        return rldecon.json(*arguments, "--dry-run")["counts"]["skipped"]

    with rldecon.start(*arguments, "--report", "r.json") as process:
        assert "device: " in process.stderr.readline()
        # A stopped process cannot reach its end while its frames are counted.
        while process.send_signal(signal.SIGSTOP) or finished() == 0:
            process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
        process.send_signal(number)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        assert "left for --resume" in process.stderr.read()
    assert process.returncode == -number
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["status"] == "interrupted"
    assert report["counts"]["done"] == finished() > 0
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize(
    ("source", "readers"), [("large.tif", 3), ("large", 3), ("frames.h5", 3), ("blocks.h5", 1)]
)
def test_several_readers_keep_the_order_and_each_frames_background(run, tmp_path, source, readers):
    """Each warm start depends on all the frames before it."""
    movie = np.tile(MOVIE[:7] + 9 * np.arange(7, dtype=np.uint16)[:, None, None], (1, 16, 11))
    save(tmp_path / "large.tif", movie, compression="zlib")
    for number, frame in enumerate(movie):
        save(tmp_path / "large" / f"f{number}.tif", frame)
    for name, depth in (("frames.h5", 1), ("blocks.h5", 5)):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("data", data=movie, chunks=(depth, 99, 99), compression="gzip")
    flags = ["-n", 1, "--background", "auto", "--warm-start", "--boundary", "wrap", "-o"]
    many = run(source, *flags, "many.npy", "--threads", 3)
    assert many["plans"][0]["readers"] == readers
    # This leaves no room for reading ahead, so the plan estimates each background itself.
    tight = run("large.tif", *flags, "one.npy", "--threads", 1, "--dry-run")["host_bytes"] - 1
    one = run("large.tif", *flags, "one.npy", "--threads", 1, "--memory", tight)
    assert not one["plans"][0]["overlapped"]
    assert relative_error(np.load(tmp_path / "many.npy"), np.load(tmp_path / "one.npy")) < 1e-5
    ours, theirs = ([f["channels"][0]["background"] for f in r["frames"]] for r in (many, one))
    assert ours == theirs
    assert ours[-1] > 54
    limit = many["plans"][0]["host_bytes"] - 1
    (plan,) = run(source, *flags, "b.npy", "--threads", 3, "--memory", limit, "--dry-run")["plans"]
    assert readers == 1 or (plan["readers"], plan["overlapped"]) == (2, True)
