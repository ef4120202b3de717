"""What users stored with the first release opens whole, and its unfinished runs can be finished."""

import numpy as np
import pytest
import released_runs as runs
import textbook
from corrected import is_corrected
from released_runs import ALL_RUNS, name_of, read, run_arguments
from run_scenes import relative_error

import rldecon

pytestmark = [pytest.mark.usefixtures("stored"), pytest.mark.filterwarnings("ignore:.*done again")]

COMMAND_FOLDERS = [output for output in runs.COMMAND_RUNS if output.endswith("/")]
CHANGES = [{"iterations": 7}, {"background": 7.4}, {"mask": "dark.tif"}]


def assert_same_volumes(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype == np.uint16:
        # A sample near a half may round either way on another instruction set.
        assert np.abs(actual.astype(int) - expected).max() <= 1
        return
    volumes = (-1, *expected.shape[-3:])
    for one, other in zip(actual.reshape(volumes), expected.reshape(volumes), strict=True):
        assert relative_error(one, other) < 1e-5


def contents(folder, pattern="**/*"):
    return {file: file.read_bytes() for file in folder.glob(pattern) if file.is_file()}


@pytest.mark.parametrize("name", runs.VOLUMES)
def test_a_volume_is_read_sample_for_sample(command, stored, name):
    """With no iterations, the result is the start."""
    start = stored / "volumes" / name
    options = {**runs.FITTED, "init": start, "iterations": 0}
    command(*run_arguments("same.npy", options, "raw/f0.tif"))
    expected = read(start).astype(np.float32)
    assert_same_volumes(read(stored / "same.npy"), expected)
    in_python = textbook.deconvolve("raw/f0.tif", "psf.tif", device="cpu", **options)
    assert_same_volumes(in_python, expected)


@pytest.mark.parametrize("name", runs.SPECTRA)
def test_a_spectrum_gives_the_same_volume(command, stored, unbroken, name):
    # Repeating the flags is an error unless they are understood as what the file records.
    for options in ({}, runs.SPECTRA[name][1]):
        command(*run_arguments("volume.npy", options, "raw/f0.tif", name), "--overwrite")
        assert_same_volumes(read(stored / "volume.npy"), unbroken[name])
        volume = textbook.deconvolve("raw/f0.tif", name, device="cpu", **options)
        assert_same_volumes(volume, unbroken[name])


def test_a_config_file_gives_the_same_volume(command, stored):
    command("run", "--config", "run.toml")
    assert_same_volumes(read(stored / "configured.npy"), read(stored / "volumes/plain.npy"))


@pytest.fixture
def resume(command):
    """Resumes a run, and says of each frame whether it was skipped."""

    def resume(resumer, output, options):
        if resumer == "dask":
            job = runs.dask_job(output, {**options, "resume": True})
            return [frame.skipped for frame in job.compute(scheduler="synchronous")]
        report = command.as_typed.json(*run_arguments(output, options), "--resume")
        return [{"skipped": True, "done": False}[frame["status"]] for frame in report["frames"]]

    return resume


@pytest.fixture
def check_folder_resumes(command, resume, stored, unbroken):
    def check(resumer, output):
        folder = stored / output
        finished = contents(folder, "f*")
        assert len(finished) == runs.FINISHED
        skipped = resume(resumer, output, ALL_RUNS[output])
        expected = unbroken[name_of(ALL_RUNS[output])]
        if is_corrected(ALL_RUNS[output]):
            # No frame with the first release's numbers may stay beside today's.
            assert not any(skipped)
            command(*run_arguments("today/", ALL_RUNS[output]))
            expected = read(stored / "today")
        else:
            assert skipped == [file in finished for file in sorted(folder.glob("f*"))]
            assert finished.items() <= contents(folder).items()
        assert_same_volumes(read(folder), expected)
        assert all(resume(resumer, output, ALL_RUNS[output]))

    return check


@pytest.mark.parametrize("output", COMMAND_FOLDERS)
def test_the_command_resumes_its_folder(check_folder_resumes, output):
    check_folder_resumes("command", output)


@pytest.mark.parametrize("output", runs.DASK_RUNS)
def test_dask_resumes_its_folder(check_folder_resumes, output):
    check_folder_resumes("dask", output)


@pytest.mark.parametrize("output", [*COMMAND_FOLDERS, *runs.DASK_RUNS])
def test_the_command_and_dask_resume_each_other(check_folder_resumes, output):
    check_folder_resumes("command" if output in runs.DASK_RUNS else "dask", output)


@pytest.mark.parametrize("output", [name for name in runs.COMMAND_RUNS if "." in name])
def test_the_command_resumes_a_partial_file(resume, stored, unbroken, output):
    skipped = resume("command", output, ALL_RUNS[output])
    assert skipped == [frame < runs.FINISHED for frame in range(runs.FRAMES)]
    volumes, expected = read(stored / output), unbroken[name_of(ALL_RUNS[output])]
    assert np.array_equal(volumes[: runs.FINISHED], expected[: runs.FINISHED])
    assert_same_volumes(volumes, expected)
    assert not list(stored.glob(f"{output}.*"))
    assert all(resume("command", output, ALL_RUNS[output]))


def test_the_command_fills_the_gap_in_a_published_file(resume, stored, unbroken):
    before = read(stored / runs.WITH_GAP)
    assert not before[1].any()
    assert resume("command", runs.WITH_GAP, runs.FITTED) == [True, False, True, True]
    after = read(stored / runs.WITH_GAP)
    assert np.array_equal(after[[0, 2, 3]], before[[0, 2, 3]])
    assert_same_volumes(after, unbroken[name_of(runs.FITTED)])


@pytest.mark.parametrize("output", [*runs.COMMAND_RUNS, runs.WITH_GAP])
def test_the_command_refuses_to_resume_with_other_parameters(command, stored, output):
    before = contents(stored)
    for change in CHANGES:
        options = ALL_RUNS.get(output, runs.FITTED) | change
        refused = command.as_typed(*run_arguments(output, options), "--resume", status=2)
        assert "resume" in refused.stderr
    assert contents(stored) == before


@pytest.mark.parametrize("output", runs.DASK_RUNS)
def test_dask_refuses_to_resume_with_other_parameters(resume, stored, output):
    before = contents(stored)
    for change in CHANGES:
        with pytest.raises(rldecon.InputError, match="resume"):
            resume("dask", output, ALL_RUNS[output] | change)
    assert contents(stored) == before
