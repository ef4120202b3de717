import os
import pickle

import dask.array as da
import distributed
import numpy as np
import pytest
import textbook
import tifffile
from cluster import die_in_frame, die_in_shard, note_plans, noted_plans, two_workers
from dask.callbacks import Callback
from run_scenes import beads, light_field_frame, save, save_hyperstack, skewed_blur, spotted_psf
from sink_checks import SinkFiles, assert_match, scattered_labels

import rldecon
import rldecon.dask

PSF = spotted_psf((5, 96, 128))
FRAMES = np.stack([light_field_frame(PSF, seed) for seed in range(24)])
OPTIONS = {"background": 10, "support": (48, 60, 40), "device": "cpu"}


@pytest.fixture(scope="module")
def serial():
    plan = rldecon.Plan(PSF, threads=1, **OPTIONS)
    return np.stack([plan.run(frame, 100) for frame in FRAMES])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with two_workers(tmp_path_factory.mktemp("cluster")) as client:
        yield client


@pytest.fixture
def recording(tmp_path):
    """Four lone frames, and a stack with the rest."""
    for number, frame in enumerate(FRAMES[:4]):
        save(tmp_path / "raw é" / f"f{5 * number}.tif", frame)
    save_hyperstack(tmp_path / "raw é/movie.tif", FRAMES[4:], "TYX", pixel=0.25)
    return tmp_path / "raw é"


def test_each_worker_plans_once_and_gets_the_psf_once(client, serial):
    client.run(note_plans)
    lazy = textbook.lazy_deconvolve(da.from_array(FRAMES, (5, 40, 50)), PSF, 100, **OPTIONS)
    assert lazy.chunksize == (1, *serial.shape[1:])
    assert len(pickle.dumps(dict(lazy.dask))) < FRAMES.nbytes + 1.5 * PSF.nbytes
    np.testing.assert_array_equal(lazy.compute(), serial, strict=True)
    assert [len(made) for made in client.run(noted_plans).values()] == [1, 1]

    logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    moved = [key for log in logs.values() for entry in log for key in entry["keys"]]
    assert sum(str(key).startswith("worker-plan") for key in moved) == 1


@pytest.mark.parametrize("source", ["array", "files"])
def test_a_killed_worker_changes_no_frame(client, serial, recording, tmp_path, source):
    client.wait_for_workers(2)
    before = set(client.run(os.getpid).values())
    if source == "array":
        client.run(die_in_frame, 5, tmp_path / "grave")
        volumes = textbook.lazy_deconvolve(FRAMES, PSF, 100, **OPTIONS).compute()
    else:
        client.run(die_in_shard, tmp_path / "grave")
        files, labels = SinkFiles(tmp_path, traces="csv"), scattered_labels(serial.shape[1:])
        options = {"labels": labels, **files.paths, **OPTIONS}
        job = textbook.deconvolve_files(recording, PSF, tmp_path / "out", 100, **options)
        volumes = np.stack([tifffile.imread(frame.output) for frame in job.compute()])
        assert len(list((tmp_path / "out").iterdir())) == len(FRAMES)
        assert_match(files.read(), serial, labels)
        assert not list(tmp_path.glob("*.shards"))
    np.testing.assert_array_equal(volumes, serial, strict=True)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_files_come_out_as_the_command_writes_them(client, command, recording, monkeypatch):
    monkeypatch.chdir(command.folder)
    save_hyperstack(recording / "psf.tif", PSF, "ZYX", z_step=2)
    flags = ("--planes", "::2", "--format", "ome.tif", "--dtype", "uint16", "--scale", 3)
    command(
        "run", recording, "--psf", recording / "psf.tif", "-o", "theirs/", "--threads", 1, *flags
    )
    keywords = {"planes": slice(0, 5, 2), "format": "ome.tif", "dtype": "uint16", "scale": 3}
    with pytest.warns(rldecon.InputWarning, match="not taken as a frame"):
        job = textbook.deconvolve_files("raw é", "raw é/psf.tif", "ours", **keywords)
    job.compute()
    theirs = sorted(command.folder.glob("theirs/*"))
    assert [file.name for file in sorted(command.folder.glob("ours/*"))] == [f.name for f in theirs]
    for file in theirs:
        np.testing.assert_array_equal(tifffile.imread(f"ours/{file.name}"), tifffile.imread(file))
    ours, own = (command.json("info", f"{side}/movie_0003.ome.tif") for side in ("ours", "theirs"))
    assert ours["pixel_size_um"] == own["pixel_size_um"] == {"z": 4, "y": 0.25, "x": 0.25}


def test_bad_frames_fail_alone_and_resume_does_what_is_missing(client, recording, tmp_path):
    def job(iterations=3, **keywords):
        return textbook.deconvolve_files(recording, PSF, tmp_path / "o", iterations, **keywords)

    (recording / "f5.tif").write_bytes(b"not an image")
    with pytest.raises(rldecon.InputError, match=r"(?s)f5\.tif.*cannot be counted"):
        job()
    save(recording / "f5.tif", FRAMES[1][1:])
    save(recording / "f10.tif", FRAMES[2] * np.nan)
    with pytest.raises(rldecon.InputError, match=r"(?s)2 of 24 .*f5\.tif.*f10\.tif.*NaN"):
        job().compute()
    with pytest.raises(rldecon.InputError, match="already exists"):
        job()
    with pytest.raises(rldecon.InputError, match="iterations was 3 and is now 4"):
        job(4, resume=True)
    save(recording / "f5.tif", FRAMES[1])
    save(recording / "f10.tif", FRAMES[2])
    written = job(
        resume=True, threads=2, background=0, normalize="plane", accelerate=False
    ).compute()
    assert [number for number, frame in enumerate(written) if not frame.skipped] == [1, 2]
    save(recording / "f0.tif", FRAMES[9])
    with pytest.raises(rldecon.InputError, match="other data"):
        job(resume=True)
    with pytest.raises(rldecon.InputError, match="also an input"):
        textbook.deconvolve_files(recording, PSF, recording, overwrite=True)


def test_sinks_need_no_volumes_and_resume_what_failed(client, serial, recording, tmp_path):
    files, labels = SinkFiles(tmp_path, extension="h5"), scattered_labels(serial.shape[1:])
    options = {"labels": labels, "resume": True, **files.paths, **OPTIONS}

    def skipped():
        written = textbook.deconvolve_files(recording, PSF, None, 100, **options).compute()
        return [frame.skipped for frame in written]

    save(recording / "f10.tif", FRAMES[2] * np.nan)
    with pytest.raises(rldecon.InputError, match="1 of 24"):
        skipped()
    assert_match(
        files.read(), np.where(np.arange(24)[:, None, None, None] == 2, np.nan, serial), labels
    )
    save(recording / "f10.tif", FRAMES[2])
    assert skipped() == [number != 2 for number in range(24)]
    assert_match(files.read(), serial, labels)
    assert all(skipped())


def test_what_changes_after_the_graph_is_built_is_not_lost(client, tmp_path):
    psf = save(tmp_path / "psf.tif", PSF)
    first, second, third = (
        textbook.deconvolve_files(save(tmp_path / name / "f.tif", frame), psf, tmp_path / "o", 1)
        for name, frame in zip("abc", FRAMES, strict=False)
    )
    (written,) = first.compute()
    before = tifffile.imread(written.output)
    assert first.compute() == [written]
    with pytest.raises(rldecon.InputError, match="other data"):
        second.compute()
    save(psf, PSF[::-1])
    with pytest.raises(rldecon.InputError, match="the PSF has changed"):
        third.compute()
    np.testing.assert_array_equal(tifffile.imread(written.output), before)


def test_a_psf_of_another_pixel_size_is_warned_of(tmp_path):
    psf = save_hyperstack(tmp_path / "psf.tif", PSF, "ZYX", pixel=0.5)
    movie = save_hyperstack(tmp_path / "movie.tif", FRAMES, "TYX", pixel=0.25)
    with pytest.warns(rldecon.InputWarning, match="resample"):
        textbook.deconvolve_files(movie, psf, tmp_path / "o")


def test_a_recording_reads_lazily_and_an_error_names_its_frame(client, recording):
    frames = rldecon.dask.read_frames(recording)
    np.testing.assert_array_equal(frames.compute(), FRAMES)
    frames[7, 1, 2] = np.inf
    with pytest.raises(rldecon.InputError, match=r"frame 7: .*Inf"):
        textbook.lazy_deconvolve(frames, PSF, 1).compute()


@pytest.mark.filterwarnings("ignore::rldecon.InputWarning")
def test_the_choices_are_made_from_frames_that_the_workers_read(client, recording):
    frames = rldecon.dask.read_frames(recording)
    expected = rldecon.run(frames.compute(), PSF, True, 2, threads=1).volumes
    np.testing.assert_array_equal(rldecon.dask.deconvolve(frames, PSF, 2).compute(), expected)


def test_a_workers_warning_reaches_the_client(client):
    dark = PSF * np.arange(5)[:, None, None]
    with pytest.warns(rldecon.InputWarning, match="plane 0"):
        textbook.lazy_deconvolve(FRAMES[:1], dark, 1).compute()
        distributed.wait(client.submit(int, pure=False))


def test_stacks_and_single_images_on_the_local_scheduler(tmp_path):
    psf, stacks = skewed_blur((5, 7, 7)), beads((3, 8, 20, 24)).astype(np.float32)
    file = save_hyperstack(tmp_path / "stacks.tif", stacks, "TZYX")
    lazy = rldecon.dask.read_frames([file], model="volume")
    volumes = textbook.lazy_deconvolve(lazy, psf, model="volume").compute(scheduler="threads")
    np.testing.assert_array_equal(volumes[2], textbook.deconvolve(stacks[2], psf, model="volume"))
    images = textbook.lazy_deconvolve(stacks[0], psf[2], init=2).compute(scheduler="threads")
    np.testing.assert_array_equal(images[5], textbook.deconvolve(stacks[0, 5], psf[2], init=2))


@pytest.mark.parametrize(
    ("frames", "keywords", "words"),
    [
        (FRAMES[0], {}, "T, Y, X"),
        (FRAMES, {"warm_start": True}, "in order"),
        (FRAMES, {"iterations": -1}, "negative"),
        (FRAMES, {"init": PSF[:2]}, "init has shape"),
        (FRAMES, {"support": (900, 900, 2)}, "support"),
    ],
)
def test_a_mistake_is_found_before_any_task_runs(frames, keywords, words):
    with pytest.raises(rldecon.InputError, match=words):
        textbook.lazy_deconvolve(frames, PSF, **keywords)


@pytest.mark.parametrize("finished_shards", [0, 1, 3])
def test_an_interrupted_overwrite_resumes(recording, tmp_path, finished_shards):
    files = SinkFiles(tmp_path, traces="csv")
    options = {"labels": scattered_labels((len(PSF), *FRAMES[0].shape)), "shards": 3, **files.paths}

    def compute(iterations, **keywords):
        job = textbook.deconvolve_files(
            recording, PSF, tmp_path / "o", iterations, **options, **keywords
        )
        return job.compute(scheduler="synchronous")

    def interrupt(key, *_):
        ended.append(key)
        steps = [name.split("-")[0] for name in ended]
        if "begin" in steps and steps.count("run") == finished_shards:
            raise KeyboardInterrupt

    compute(2)
    ended = []
    mine = tmp_path / "summary.npy.shards/notes.txt"
    mine.parent.mkdir()
    mine.touch()
    with pytest.raises(KeyboardInterrupt), Callback(posttask=interrupt):
        compute(3, overwrite=True)
    written = compute(3, resume=True)
    volumes = np.stack([tifffile.imread(frame.output) for frame in written])
    expected = np.stack([textbook.deconvolve(frame, PSF, 3) for frame in FRAMES])
    np.testing.assert_array_equal(volumes, expected)
    assert_match(files.read(), expected, options["labels"])
    assert mine.exists()
    assert not list(tmp_path.rglob(".*"))
