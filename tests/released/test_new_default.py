"""A run that was begun before the choices became the default goes on as it began."""

import tarfile

import default_runs as runs
import numpy as np
import pytest
from run_scenes import relative_error
from sink_checks import read


def volumes(path):
    return read(path) if path.suffix else np.stack([read(f) for f in sorted(path.glob("stack*"))])


@pytest.mark.parametrize("output", runs.RUNS)
def test_the_same_command_resumes_what_it_would_not_begin(command, tmp_path, output):
    with tarfile.open(runs.ARCHIVE) as archive:
        archive.extractall(tmp_path)
    first = volumes(tmp_path / output)[0]
    resume = (*runs.arguments(output), output, "--resume")
    counts = command.as_typed.json(*resume)["counts"]
    assert (counts["skipped"], counts["done"]) == (1, 1)
    kept, added = volumes(tmp_path / output)
    assert np.array_equal(kept, first)
    assert relative_error(added, first) < 1e-5
    assert command.as_typed.json(*resume)["counts"]["done"] == 0
    if "--traces" in resume:
        traces = np.loadtxt(tmp_path / "traces.csv", delimiter=",", skiprows=1)[:, -1]
        assert traces[1] == pytest.approx(traces[0], rel=1e-5)

    afresh = command.as_typed(*runs.arguments(output), "new.h5", "--overwrite", status=None)
    assert afresh.returncode == 2 or read(tmp_path / "new.h5").shape != (2, *first.shape)
