"""A light-field recording on its lenslet views, several frames at a time."""

import re
import signal
import time

import h5py
import numpy as np
import pytest
import tifffile
from run_scenes import WrappedModel, correlation, relative_error, save

SIDE, DEPTHS, FRAMES = 200, 5, 11
SUPPORT = ("--support", "100,100,22")
RUN = ("run", "frames.tif", "--psf", "psf.tif", *SUPPORT, "--background", 10, "--device", "cpu")


def lenslet_psf(side=SIDE, pitch=56):
    psf = np.zeros((DEPTHS, side, side), np.float32)
    y, x = np.ogrid[:side, :side]
    for depth, row, column in np.ndindex(DEPTHS, 3, 3):
        reach = pitch + 2 * (depth - DEPTHS // 2)
        square = (y - side // 2 - (row - 1) * reach) ** 2 + (
            x - side // 2 - (column - 1) * reach
        ) ** 2
        psf[depth] += (4 + row + 2 * column) * np.exp(-square / 3) * (square < 25)
    return psf / psf.sum(axis=(1, 2), keepdims=True)


@pytest.fixture
def recording(tmp_path):
    """Six cells that flicker. Gives their light in each frame."""
    rng = np.random.default_rng(0)
    labels = np.zeros((DEPTHS, SIDE, SIDE), np.uint16)
    for cell in range(6):
        y, x = 90 + 14 * (cell // 3), 86 + 12 * (cell % 3)
        labels[cell % DEPTHS, y : y + 3, x : x + 3] = cell + 1
    truth = rng.uniform(2000, 9000, (FRAMES, 6))
    model = WrappedModel(lenslet_psf())
    light = np.stack([model.project(np.append(0, own)[labels]) for own in truth])
    save(tmp_path / "frames.tif", rng.poisson(light + 10).astype(np.float32))
    save(tmp_path / "psf.tif", lenslet_psf())
    save(tmp_path / "labels.tif", labels)
    return truth


def plan_of(report):
    (plan,) = report["plans"]
    return plan["views"], plan["batch"]


def test_a_recording_runs_on_views_in_batches_and_agrees_with_the_full_grid(
    rldecon, recording, tmp_path
):
    # Eleven frames go as six and five.
    assert plan_of(rldecon.json(*RUN, "-o", "views.npy")) == (9, 6)
    assert plan_of(rldecon.json(*RUN, "-o", "full.npy", "--views", "off")) == (0, 1)
    assert relative_error(np.load(tmp_path / "views.npy"), np.load(tmp_path / "full.npy")) < 1e-5
    assert plan_of(rldecon.json(*RUN, "-o", "warm.npy", "--warm-start", "--batch", 4)) == (9, 1)


@pytest.mark.parametrize("method", ["plain", "fast"])
def test_every_sink_has_the_same_bits_in_any_batch(rldecon, recording, tmp_path, method):
    def outputs(name, *flags):
        sinks = {
            flag: f"{name}{flag}.npy" for flag in ("-o", "--projections", "--traces", "--summary")
        }
        words = [word for pair in sinks.items() for word in pair]
        report = rldecon.json(*RUN, "--method", method, "--labels", "labels.tif", *words, *flags)
        return report, [np.load(tmp_path / file) for file in sinks.values()]

    _, alone = outputs("alone", "--batch", 1)
    roomy, _ = outputs("three", "--batch", 3)
    for name, flags in {
        "four": ("--batch", 4),
        "all": ("--batch", 256),
        "tight": ("--batch", 3, "--memory", roomy["plans"][0]["host_bytes"] - 1),
    }.items():
        report, arrays = outputs(name, *flags)
        assert plan_of(report) == (9, min(flags[1], FRAMES))
        assert report["plans"][0]["overlapped"] == (name != "tight")
        assert 0 < report["device_busy"] <= 1
        for ours, expected in zip(arrays[:3], alone[:3], strict=True):
            np.testing.assert_array_equal(ours, expected)
        # A summary's moments are joined at checkpoints, whose times vary.
        np.testing.assert_allclose(arrays[3], alone[3], rtol=1e-6)


def test_a_frame_has_the_same_bits_alone_in_a_shard_and_after_a_resume(
    rldecon, recording, tmp_path
):
    job = (*RUN, "-n", 150)
    rldecon(*job, "-o", "whole.npy")
    whole = np.load(tmp_path / "whole.npy")

    rldecon(*job, "-o", "one.npy", "--frames", 7)
    np.testing.assert_array_equal(np.load(tmp_path / "one.npy").squeeze(), whole[7])
    for shard in range(3):
        rldecon(*job, "-o", f"shard{shard}.npy", "--shard", f"{shard}/3")
    rldecon("merge", "shard0.npy", "shard1.npy", "shard2.npy", "-o", "merged.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "merged.npy"), whole)

    folder = tmp_path / "resumed"
    with rldecon.start(*job, "-o", "resumed/", "--format", "npy", "--batch", 2) as process:
        while not any(folder.glob("*.npy")) and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(signal.SIGKILL)
    for late in sorted(folder.glob("*.npy"))[3:]:
        late.unlink()
    counts = rldecon.json(*job, "-o", "resumed/", "--format", "npy", "--resume")["counts"]
    assert counts["skipped"] > 0 and counts["done"] >= FRAMES - 3
    np.testing.assert_array_equal([np.load(file) for file in sorted(folder.glob("*.npy"))], whole)


@pytest.mark.parametrize("background", [10, "auto"])
def test_a_nan_frame_in_a_batch_fails_alone(rldecon, recording, tmp_path, background):
    job = [background if word == 10 else word for word in RUN]
    rldecon(*job, "-o", "good.npy")
    frames = tifffile.imread(tmp_path / "frames.tif")
    frames[3, 100, 100] = np.nan
    save(tmp_path / "frames.tif", frames)
    report = rldecon.json(*job, "-o", "bad/", "--format", "npy", status=1)
    assert [frame["frame"] for frame in report["frames"] if frame["status"] != "done"] == [3]
    assert "NaN at plane 0, row 100, column 100" in report["frames"][3]["error"]
    volumes = [np.load(file) for file in sorted(tmp_path.glob("bad/*.npy"))]
    np.testing.assert_array_equal(volumes, np.delete(np.load(tmp_path / "good.npy"), 3, axis=0))


def test_each_channel_of_a_batch_has_its_own_psf(rldecon, recording, tmp_path):
    frames = tifffile.imread(tmp_path / "frames.tif")
    save(
        tmp_path / "two.tif",
        np.stack([frames, frames[::-1]], 1),
        imagej=True,
        metadata={"axes": "TCYX"},
    )
    save(tmp_path / "other.tif", lenslet_psf()[::-1])
    job = ("run", "two.tif", *SUPPORT, "--device", "cpu", "-n", 3)
    assert plan_of(
        rldecon.json(*job, "--psf", "psf.tif", "--psf", "other.tif", "-o", "both.npy")
    ) == (9, 6)
    rldecon(*job, "--psf", "other.tif", "--channel", 1, "--batch", 1, "-o", "second.npy")
    np.testing.assert_array_equal(
        np.load(tmp_path / "both.npy")[:, 1], np.load(tmp_path / "second.npy")
    )


def test_labels_on_whole_frames_are_those_of_the_box_and_must_lie_in_it(
    rldecon, recording, tmp_path
):
    labels = tifffile.imread(tmp_path / "labels.tif")
    save(tmp_path / "box.tif", labels[:, 78:123, 78:123])
    for name in ("labels", "box"):
        rldecon(*RUN, "--labels", f"{name}.tif", "--traces", f"{name}.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "labels.npy"), np.load(tmp_path / "box.npy"))
    labels[2, 100, 121:124] = 9
    save(tmp_path / "labels.tif", labels)
    refusal = rldecon(*RUN, "--labels", "labels.tif", "--traces", "cut.npy", status=2)
    assert "label 9 reaches outside the output's box at plane 2, row 100" in refusal.stderr


def test_memory_decides_the_batch_and_a_dry_run_counts_it(rldecon, recording):
    def dry(*flags, **options):
        return rldecon.json(*RUN, "-o", "out.npy", "--dry-run", *flags, **options)

    needs = [dry("--batch", batch)["host_bytes"] for batch in (1, 2, 3, 6)]
    assert needs == sorted(set(needs))
    assert dry()["host_bytes"] == needs[-1]
    assert "on 9 views, 6 at a time" in rldecon(*RUN, "-o", "out.npy", "--dry-run").stdout
    views, batch = plan_of(dry("--memory", needs[1]))
    assert views == 9 and 2 <= batch < 6
    refusal = rldecon(*RUN, "-o", "out.npy", "--batch", 11, "--memory", needs[1], status=3)
    assert "smaller --batch" in refusal.stderr


def test_the_full_grid_serves_where_only_it_fits(rldecon, tmp_path):
    # The spectrum of many views at many depths is larger than that of the frame.
    psf = np.zeros((60, 400, 400), np.float32)
    psf[:, 40::80, 40::80] = 1
    save(tmp_path / "psf.tif", psf)
    save(tmp_path / "frame.tif", np.ones((400, 400), np.float32))
    job = ("run", "frame.tif", "--psf", "psf.tif", "--support", "200,200,47", "--device", "cpu")
    job += ("-o", "out.npy", "-n", 1)
    on_views, full = (
        rldecon.json(*job, "--dry-run", "--views", views) for views in ("auto", "off")
    )
    assert plan_of(on_views) == (25, 1)
    limit = ("--memory", (on_views["host_bytes"] + full["host_bytes"]) // 2)
    # It needs no more than if views had never been considered.
    assert plan_of(rldecon.json(*job, "--memory", full["host_bytes"])) == (0, 1)
    assert "views do not fit in memory" in rldecon(*job, *limit, "--overwrite").stderr
    rldecon(*job, *limit, "--views", "on", "--overwrite", status=3)


def test_a_run_on_views_keeps_to_the_memory_that_it_announces(rldecon, plain_build):
    rldecon("simulate", "-o", ".", "--shape", "12,900,900", "--frames", 10)
    job = ("run", "frame.tif", "--psf", "psf.tif", "--support", "450,450,100", "-o", "out.npy")
    report = rldecon.json(*job, "--method", "fast", "-n", 1, "--device", "cpu")
    assert plan_of(report) == (9, 5)
    assert 0.6 < report["peak_host_bytes"] / report["plans"][0]["host_bytes"] <= 1


def test_spectrum_files_and_the_cache_run_on_views(rldecon, recording, tmp_path):
    rldecon(*RUN, "-o", "direct.npy")
    direct = np.load(tmp_path / "direct.npy")
    rldecon("spectrum", "psf.tif", "-o", "psf.h5")
    from_file = ["psf.h5" if word == "psf.tif" else word for word in RUN]
    assert plan_of(rldecon.json(*from_file, "-o", "stored.npy")) == (9, 6)
    assert relative_error(np.load(tmp_path / "stored.npy"), direct) < 1e-5
    assert plan_of(rldecon.json(*RUN, "-o", "cached.npy", "--cache", "cache")) == (9, 6)
    np.testing.assert_array_equal(np.load(tmp_path / "cached.npy"), direct)


def test_a_trim_makes_views_and_is_recorded(rldecon, recording, tmp_path):
    rldecon(*RUN, "-o", "exact.npy")
    save(tmp_path / "psf.tif", lenslet_psf() + np.float32(0.005 / SIDE**2))
    assert plan_of(rldecon.json(*RUN, "-o", "unused.npy", "--dry-run")) == (0, 1)
    report = rldecon.json(*RUN, "-o", "trimmed.h5", "--psf-trim", 0.01)
    assert plan_of(report) == (9, 6)
    assert report["parameters"]["psf_trim"] == 0.01
    with h5py.File(tmp_path / "trimmed.h5") as file:
        trimmed = next(iter(file.values()))[...]
    assert correlation(trimmed, np.load(tmp_path / "exact.npy")) > 0.999
    changed = rldecon(*RUN, "-o", "trimmed.h5", "--psf-trim", 0.02, "--resume", status=2)
    assert "--psf-trim was 0.01 and is now 0.02" in changed.stderr

    rldecon("spectrum", "psf.tif", "--psf-trim", 0.01, "-o", "psf.h5")
    from_file = ["psf.h5" if word == "psf.tif" else word for word in RUN]
    stored = rldecon.json(*from_file, "-o", "stored.npy", "--psf-trim", 0.01)
    assert (plan_of(stored), stored["parameters"]["psf_trim"]) == ((9, 6), 0.01)
    contradicted = rldecon(*from_file, "-o", "other.npy", "--psf-trim", 0.02, status=2)
    assert "was made with --psf-trim 0.01" in contradicted.stderr


def test_raw_frames_and_a_raw_psf_with_specks_go_to_traces_on_views(rldecon, recording, tmp_path):
    rng = np.random.default_rng(1)
    bead = rng.poisson(lenslet_psf() * 2e6) + rng.normal(100, 2.5, (DEPTHS, SIDE, SIDE))
    # Among a camera's pixels, noise this far out turns up by itself.
    for depth, y, x in zip(
        range(DEPTHS), (8, 15, 72, 128, 190), (12, 180, 72, 20, 130), strict=True
    ):
        bead[depth, y : y + 3, x : x + 3] += 6
    save(tmp_path / "psf.tif", np.round(bead).astype(np.uint16))
    job = (*RUN, "--labels", "labels.tif", "--overwrite", "--traces", "traces.npy")
    assert plan_of(rldecon.json(*job, "--psf-background", "auto", "--dry-run"))[0] != 9
    report = rldecon.json(*job, "--auto")
    assert plan_of(report) == (9, 6)
    assert re.search(r"--psf-background auto .*--psf-trim 0\.002", report["auto"]["flags"])
    traces = np.load(tmp_path / "traces.npy")
    assert min(correlation(traces[:, cell], recording[:, cell]) for cell in range(6)) > 0.99
    assert (
        rldecon.json(*job, "--auto", "--views", "off")["auto"]["flags"] == report["auto"]["flags"]
    )


@pytest.mark.parametrize("chooses_more", [True, False])
def test_a_run_that_began_without_a_trim_resumes_without_one(
    rldecon, recording, tmp_path, chooses_more
):
    psf = lenslet_psf() * 2e6 + 100
    psf[2, 8:11, 12:15] += 6
    save(tmp_path / "psf.tif", psf)
    job = [*RUN, "-o", "out/", "--auto", "--psf-background", 100, "-n", 2]
    if not chooses_more:
        job += ["--offset", 1, "--read-noise", 1, "--gain", 1, "--method", "plain"]
        job += ["--boundary", "wrap", "--saturation", 60000, "--hot-pixels", "1,1"]
    assert "--psf-trim 0.002" in rldecon.json(*job, "--dry-run")["auto"]["flags"]
    rldecon(*job, "--psf-trim", 0, "--frames", ":4")
    report = rldecon.json(*job, "--resume")
    assert (report["counts"]["skipped"], report["counts"]["done"]) == (4, FRAMES - 4)
    assert "psf_trim" not in report["parameters"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--batch", 0), "--batch"),
        (("--batch", 257), "--batch"),
        (("--views", "yes"), "auto, on, off"),
        (("--psf-trim", 0.6), "--psf-trim"),
        (("--views", "on", "--engine", "fused"), "works on the full grid"),
    ],
)
def test_a_wrong_flag_is_named(rldecon, recording, flags, words):
    assert words in rldecon(*RUN, "-o", "out.npy", *flags, status=2).stderr


def test_bench_times_a_light_field_for_each_frame_of_a_batch(rldecon, recording):
    job = ("bench", "--shape", "5,200,200", "--support", "100,100,16", "-n", 2, "--device", "cpu")
    report = rldecon.json(*job, "--lenslets", 4)
    assert (report["views"], report["batch"]) == (16, 16)
    assert rldecon.json(*job, "--batch", 1)["batch"] == 1
    own = rldecon.json("bench", "--psf", "psf.tif", *SUPPORT, "-n", 1, "--device", "cpu")
    assert (own["views"], own["volume_shape"]) == (9, [DEPTHS, 45, 45])


def test_the_leech_runs_on_its_29_views(rldecon, public_data, tmp_path):
    frame, psf = (public_data / "leech" / name for name in ("frame.tif", "psf.tif"))
    job = ("run", frame, "--psf", psf, "--support", "375,540,76", "-n", 5, "--device", "cpu")
    assert plan_of(rldecon.json(*job, "-o", "views.npy")) == (29, 1)
    rldecon(*job, "-o", "full.npy", "--views", "off")
    assert relative_error(np.load(tmp_path / "views.npy"), np.load(tmp_path / "full.npy")) < 1e-5
