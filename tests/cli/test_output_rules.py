"""What a run may replace, what its outputs know, and what a failed frame leaves in them."""

import json
import os
import shutil
import signal

import numpy as np
import pytest
import tifffile
import zarr
from run_scenes import light_field_frame, save, save_hyperstack, spotted_psf
from sink_checks import contents, read

PSF = spotted_psf((3, 16, 20))
MOVIE = np.float32([light_field_frame(PSF, seed) for seed in range(12)])
OUTPUTS = ["-o v.tif", "-o v.zarr", "-o v/", "--projections p.h5", "--summary s.npy"]
OUTPUTS += ["--labels labels.tif --traces t.csv", "--labels labels.tif --traces t.npy"]


@pytest.fixture
def run(rldecon, tmp_path):
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "movie.tif", MOVIE)
    save(tmp_path / "labels.tif", np.ones(PSF.shape, np.uint8))

    def run(flags, image="movie.tif", n=3, status=0):
        before = contents(tmp_path)
        result = rldecon("run", image, "--psf", "psf.tif", "-n", n, *flags.split(), status=status)
        assert status != 2 or contents(tmp_path) == before
        return result

    return run


def record_of(file):
    with tifffile.TiffFile(file) as opened:
        return json.loads(opened.imagej_metadata["Info"])


def iterations_in(folder):
    return {f.name: record_of(f)["parameters"]["iterations"] for f in folder.glob("[!.]*")}


@pytest.mark.parametrize("mode", ["", "--resume", "--overwrite"])
@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("-o v/", "v/movie_0003.tif"),
        ("-o v.tif", "v.tif.partial"),
        ("-o v.tif", "v.tif.journal"),
        ("-o v.zarr", "v.zarr.partial/mine.txt"),
        ("--summary s.npy", "s.npy.state"),
        ("--summary s.npy", "s.npy.partial"),
    ],
)
def test_a_name_that_rldecon_derived_is_never_taken_from_another(run, tmp_path, flags, name, mode):
    save(tmp_path / name, MOVIE[0])
    assert "did not write it" in run(f"{flags} {mode}", status=2).stderr


def test_simulated_frames_are_no_results_to_replace(rldecon, run, tmp_path):
    rldecon("simulate", "-o", "day", "--shape", "2,32,32")
    save(tmp_path / "frame.tif", MOVIE[0])
    assert "as a result" in run("-o day/ --overwrite", "frame.tif", status=2).stderr
    before = contents(tmp_path)
    rldecon("simulate", "-o", ".", "--shape", "2,32,32", "--overwrite", status=2)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("flag", ["-o", "--projections", "--summary"])
def test_a_store_is_replaced_only_if_all_of_it_is_ours(rldecon, run, tmp_path, flag):
    zarr.open_group(tmp_path / "theirs.zarr", mode="w")["0"] = MOVIE
    assert "did not write it" in run(f"{flag} theirs.zarr --overwrite", status=2).stderr
    gaussian = ("psf", "gaussian", "--fwhm", "1,1", "--pixel-size", 0.3, "--overwrite")
    assert "did not write it" in rldecon(*gaussian, "-o", "theirs.zarr", status=2).stderr
    run(f"{flag} ours.zarr")
    zarr.open_group(tmp_path / "ours.zarr/labels", mode="w")
    assert "its labels" in run(f"{flag} ours.zarr --overwrite", status=2).stderr
    run(f"{flag} ours.zarr --resume")
    assert (tmp_path / "ours.zarr/labels").exists()


@pytest.mark.parametrize("flag", ["-o", "--projections", "--summary"])
def test_a_frame_in_an_input_folder_is_no_output(run, tmp_path, flag):
    for number in range(3):
        save(tmp_path / f"raw/f{number}.tif", MOVIE[number])
    assert "also an input" in run(f"{flag} raw/f1.tif --overwrite", "raw", status=2).stderr


def test_resume_replaces_only_its_own_preview_and_report(run, tmp_path):
    for name in ("mine.png", "mine.json"):
        (tmp_path / name).write_text("{}")
    assert "mine.json" in run("-o v.tif --resume --report mine.json", status=2).stderr
    assert "mine.png is kept" in run("-o v.tif --resume --preview mine.png").stderr
    assert (tmp_path / "mine.png").read_text() == "{}"
    extras = "--resume --preview p.png --report r.json"
    run(f"-o a.tif {extras}")
    assert "is kept" not in run(f"-o a.tif --projections p.tif {extras}").stderr
    assert "--iterations was 3" in run(f"-o b.tif {extras}", n=4, status=2).stderr
    save(tmp_path / "other/movie.tif", MOVIE)
    assert "other inputs" in run(f"-o b.tif {extras}", "other/movie.tif", status=2).stderr


@pytest.mark.parametrize("mistake", ["--preview no/p.png", "--report no/r.json", "--memory 1M"])
def test_a_late_refusal_has_touched_nothing(run, tmp_path, mistake):
    run("--summary s.tif --shard 0/2")
    before = contents(tmp_path)
    flags = "--summary s.tif --shard 0/2 -o new/v/ --overwrite --auto --cache cache"
    run(f"{flags} {mistake}", status=3 if "memory" in mistake else 2)
    run(f"{flags} --dry-run --dtype uint16 --scale auto")
    assert contents(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("flags", [*OUTPUTS, "-o one.tif --frames 0"])
def test_an_overwrite_stopped_at_once_keeps_the_old_output_and_resumes(
    rldecon, run, tmp_path, flags
):
    run(flags)
    before = contents(tmp_path)
    slow = ("run", "movie.tif", "--psf", "psf.tif", "-n", 10**8, *flags.split())
    with rldecon.start(*slow, "--overwrite") as process:
        assert "device: " in process.stderr.readline()
        process.terminate()
        process.stderr.read()
    assert process.returncode == -signal.SIGTERM
    assert before.items() <= contents(tmp_path).items()
    assert rldecon.json(*slow, "--resume", "--dry-run")["counts"]["skipped"] == 0
    assert "--iterations was 3" in run(f"{flags} --resume", n=4, status=2).stderr


def test_an_overwrite_leaves_no_volume_of_the_old_run_and_all_of_other_inputs(run, tmp_path):
    shutil.copy(tmp_path / "movie.tif", tmp_path / "movie_2.tif")
    run("-o v/ --frames 0:2", "movie_2.tif")
    others = iterations_in(tmp_path / "v")
    run("-o v/")
    run("-o v/ --overwrite --frames 3")
    assert len(iterations_in(tmp_path / "v")) == 14
    spoiled = MOVIE[:5].copy()
    spoiled[2, 0, 0] = np.nan
    save(tmp_path / "movie.tif", spoiled)
    run("-o v/ --overwrite --frames 0:4", n=9, status=1)
    ours = {f"movie_000{frame}.tif": 9 for frame in (0, 1, 3)}
    assert iterations_in(tmp_path / "v") == others | ours


def test_an_overwrite_removes_the_volumes_of_inputs_that_are_gone(run, tmp_path):
    for number in range(4):
        save(tmp_path / f"raw/f{number}.tif", MOVIE[number])
    run("-o v/", "raw")
    run("-o v/f1_10.tif", "raw/f1.tif", n=10)
    run("-o v/ --overwrite", "raw/f0.tif", n=5)
    (tmp_path / "raw/f3.tif").unlink()
    assert len(iterations_in(tmp_path / "v")) == 5
    run("-o v/ --overwrite", "raw", n=9)
    assert iterations_in(tmp_path / "v") == {f"f{n}.tif": 9 for n in range(3)} | {"f1_10.tif": 10}
    run("-o v/ --overwrite --format npy", "raw", n=4)
    assert sorted(os.listdir(tmp_path / "v")) == ["f0.npy", "f1.npy", "f1_10.tif", "f2.npy"]


@pytest.mark.parametrize("output", ["v/", "v.zarr"])
def test_a_running_shard_keeps_out_one_of_another_recording(rldecon, run, tmp_path, output):
    save(tmp_path / "day2/movie.tif", MOVIE + 1)
    flags = ("--psf", "psf.tif", "-n", 10**8, "--threads", 1, "-o", output, "--shard")
    with rldecon.start("run", "movie.tif", *flags, "0/2") as first:
        assert "device: " in first.stderr.readline()
        try:
            error = rldecon("run", "day2/movie.tif", *flags, "1/2", status=2, timeout=60).stderr
        finally:
            first.kill()
    assert "another process" in error


def test_a_psf_that_only_a_plan_refuses_costs_no_unfinished_work(run, tmp_path):
    save(tmp_path / "movie.tif", np.where(np.arange(12)[:, None, None] == 3, np.nan, MOVIE))
    flags = "-o v.zarr --summary s.npy --labels labels.tif --traces t.csv"
    run(flags, status=1)
    assert "zero" in run(f"{flags} --overwrite --psf-background 100", status=2).stderr


def test_merge_takes_no_state_that_another_output_left(rldecon, run, tmp_path):
    for shard in range(2):
        run(f"--summary {shard}.npy --shard {shard}/2")
        run(f"--projections {shard}.npy --shard {shard}/2 --overwrite")
    rldecon("merge", "0.npy", "1.npy", "-o", "all.npy")
    assert np.load(tmp_path / "all.npy").shape == MOVIE.shape


def test_a_file_of_an_input_store_is_no_output(run, tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=MOVIE)
    assert (
        "an input"
        in run("-o v.tif --report a.zarr/zarr.json --overwrite", "a.zarr", status=2).stderr
    )


def test_the_shards_of_a_folder_agree_and_carry_on_each_others_overwrite(run, tmp_path):
    run("-o v/ --shard 0/2")
    assert "--iterations was 3" in run("-o v/ --shard 1/2", n=4, status=2).stderr
    run("-o v/ --shard 1/2")
    run("-o v/ --shard 0/2 --overwrite", n=4)
    run("-o v/ --shard 1/2 --resume", n=4)
    assert list(iterations_in(tmp_path / "v").values()) == [4] * 12
    assert not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("flags", OUTPUTS)
def test_resume_knows_every_frame(run, tmp_path, flags):
    run(flags)
    for frame in (5, 7, 10):
        changed = MOVIE.copy()
        changed[frame, 9, 9] += 1
        save(tmp_path / "movie.tif", changed)
        assert (
            f"other data than movie.tif, frame {frame}" in run(f"{flags} --resume", status=2).stderr
        )


@pytest.mark.parametrize("flag", ["-o", "--summary"])
def test_merge_refuses_recordings_that_differ_in_one_frame(rldecon, run, tmp_path, flag):
    run(f"{flag} 0.npy --shard 0/2")
    save(tmp_path / "movie.tif", MOVIE + (np.arange(12) == 3)[:, None, None])
    run(f"{flag} 1.npy --shard 1/2")
    assert "frame 3" in rldecon("merge", "0.npy", "1.npy", "-o", "all.npy", status=2).stderr


@pytest.mark.parametrize("value", [np.nan, 3e38])
def test_a_shards_bad_frame_is_mended_without_the_others(rldecon, run, tmp_path, value):
    save(tmp_path / "movie.tif", np.where(np.arange(12)[:, None, None] == 3, value, MOVIE))
    run("-o 0.npy --shard 0/2", status=1)
    run("-o 1.npy --shard 1/2")
    save(tmp_path / "movie.tif", MOVIE)
    run("-o 0.npy --shard 0/2 --resume")
    rldecon("merge", "0.npy", "1.npy", "-o", "all.npy")
    assert np.isfinite(np.load(tmp_path / "all.npy")).all()


@pytest.mark.parametrize("frames", [(4, 4, 4), (1, 6, 1)])
def test_a_file_whose_frames_cannot_be_counted_stops_the_run(run, tmp_path, frames):
    for number, count in enumerate(frames):
        np.save(tmp_path / f"m{number}.npy", MOVIE[:count].squeeze())
    os.truncate(tmp_path / "m1.npy", 3 * MOVIE[0].nbytes)
    error = run("m1.npy m2.npy -o v.npy", "m0.npy", status=2).stderr
    assert "m1.npy" in error
    assert "cannot be counted" in error


@pytest.mark.parametrize("memory", ["roomy", "tight", "tighter"])
@pytest.mark.parametrize("volumes", ["v.npy", "v.zarr"])
def test_a_frame_fails_with_all_its_channels(run, tmp_path, volumes, memory):
    movie = np.stack([MOVIE[:6], MOVIE[6:]], axis=1)
    save_hyperstack(tmp_path / "good.tif", np.delete(movie, 3, 0), "TCYX")
    movie[3, 1] = 3e38
    save_hyperstack(tmp_path / "movie.tif", movie, "TCYX")
    common = "--psf psf.tif --device cpu"
    run(f"{common} --summary good.npy", "good.tif")
    flags = f"{common} -o {volumes} --projections p.npy --summary s.npy"
    limit = 10**12
    # First the overlap goes, and then the channels take turns in the room of one plan.
    for _ in range(["roomy", "tight", "tighter"].index(memory)):
        limit = (
            json.loads(run(f"{flags} --memory {limit} --dry-run --json").stdout)["host_bytes"] - 1
        )
    run(f"{flags} --memory {limit}", status=1)
    np.testing.assert_array_equal(read(tmp_path / "s.npy"), read(tmp_path / "good.npy"))
    for name in (volumes, "p.npy"):
        missing = np.isnan(read(tmp_path / name)).reshape(6, -1)
        assert list(missing.mean(axis=1)) == [0, 0, 0, 1, 0, 0]


@pytest.fixture
def flashing(run, tmp_path):
    """Frame 8 has neither the highest pixel nor the most light, but by far the brightest voxel."""
    movie = MOVIE.copy()
    movie[:2, 3, 3] = movie[2:6] = 31000
    movie[8] = 30000 * np.roll(PSF[0], (3, 2), (0, 1)) / PSF[0].max()
    save(tmp_path / "movie.tif", movie)
    run("-o floats.npy", n=30)
    return np.load(tmp_path / "floats.npy").astype(float)


@pytest.mark.parametrize("flags", ["-o v.tif", "-o v.tif --frames 8", "-o v/ --scale auto"])
def test_a_chosen_scale_is_lowered_until_nothing_clips(run, flashing, tmp_path, flags):
    flags += " --dtype uint16 --summary s.npy --report r.json"
    run(flags, n=30)
    files = sorted((tmp_path / "v").glob("*")) or [tmp_path / "v.tif"]
    (scale,) = {record_of(file)["scale"] for file in files}
    assert scale < 1
    assert 65535 / 8 < scale * flashing.max() <= 65535
    expected = flashing[8:9] if "--frames" in flags else flashing
    stored = np.stack([read(file) for file in files]).reshape(expected.shape)
    assert np.abs(stored - scale * expected).max() < 0.51
    np.testing.assert_array_equal(read(tmp_path / "s.npy")[2], expected.max(axis=0))
    assert json.loads(run(f"{flags} --resume --json", n=30).stdout)["counts"]["done"] == 0
    assert not list(tmp_path.rglob(".*"))


def test_the_default_scale_stays_1_for_data_that_just_fit(run, tmp_path):
    run("-o floats.npy")
    save(tmp_path / "movie.tif", MOVIE * 65000 / np.load(tmp_path / "floats.npy").max())
    run("-o v.tif --dtype uint16")
    assert record_of(tmp_path / "v.tif")["scale"] == 1


def test_a_given_scale_fails_the_frames_that_it_would_clip(run, flashing, tmp_path):
    for _ in range(2):
        flags = "-o v.tif --dtype uint16 --scale 1 --summary s.npy --resume"
        assert "frame 8: uint16 would clip" in run(flags, n=30, status=1).stderr
    assert record_of(tmp_path / "v.tif")["missing"] == [[8, 0]]
    np.testing.assert_array_equal(
        read(tmp_path / "s.npy")[2], np.delete(flashing, 8, 0).max(axis=0)
    )


def test_no_output_names_a_folder(rldecon, run, tmp_path):
    (private := tmp_path / "a_person").mkdir()
    for name in ("movie.tif", "psf.tif", "labels.tif"):
        shutil.copy(tmp_path / name, private)
    (tmp_path / "out").mkdir()
    inputs = [
        private / "movie.tif",
        "--psf",
        private / "psf.tif",
        "--labels",
        private / "labels.tif",
    ]
    outputs = "-o out/v/ --projections out/p.zarr --summary out/s.h5 --traces out/t.csv"
    rldecon("run", *inputs, *outputs.split(), "--init", private / "labels.tif", "--shard", "0/2")
    rldecon("spectrum", private / "psf.tif", "-o", "out/spectrum.h5")
    like = ("--like", private / "psf.tif", "--pixel-size", 1, "--z-step", 1)
    rldecon("psf", "gaussian", "--fwhm", 3, *like, "-o", "out/psf.npy")
    assert [name for name, data in contents(tmp_path / "out").items() if b"a_person" in data] == []
    assert (
        record_of(tmp_path / "out/v/movie_0000.tif")["parameters"]["files"]["image"] == "movie.tif"
    )


@pytest.mark.parametrize("name", ["a\x1b[2J.tif", "a\x9b2J\x7f.tif", "a\udc9b\r.tif"])
def test_control_characters_in_a_name_do_not_reach_the_terminal(rldecon, run, tmp_path, name):
    shutil.copy(tmp_path / "movie.tif", tmp_path / name)
    results = [run(f"-o v/ {flags}", name) for flags in ("--dry-run", "--json")]
    results += [run("-o v/", name, status=2), rldecon("info", name)]
    for result in results:
        assert not set(result.stdout + result.stderr) & set("\x1b\x9b\x7f\udc9b")
    listed = json.loads(results[1].stdout)["frames"][0]["input"]
    assert listed == name.replace("\udc9b", "\ufffd")


def test_a_summarys_state_grows_in_step_with_its_channels(run, tmp_path):
    def state_bytes(channels):
        np.save(tmp_path / "many.npy", np.broadcast_to(MOVIE[:2, None], (2, channels, 16, 20)))
        psfs = "--psf psf.tif " * (channels - 1)
        run(f"{psfs} --axes TCYX --summary s{channels}.npy --shard 0/2", "many.npy", n=1)
        return sum(file.stat().st_size for file in tmp_path.glob(f"s{channels}.npy.*"))

    assert state_bytes(100) < 10 * state_bytes(10)
