"""An output of 0.1.0 is done again if today's numbers differ for its parameters, and only then."""

import json
import tarfile

import changed_runs as runs
import numpy as np
import pytest
from run_scenes import relative_error
from sink_checks import read


def volumes(path):
    is_folder = not path.suffix
    return np.stack([read(file) for file in sorted(path.glob("m*"))]) if is_folder else read(path)


@pytest.mark.parametrize("output", runs.RUNS)
def test_a_resumed_output_holds_todays_numbers(command, tmp_path, output):
    with tarfile.open(runs.ARCHIVE) as archive:
        archive.extractall(tmp_path)
    reason = runs.RUNS[output][1]
    before = volumes(tmp_path / output)
    resume = (*runs.arguments(output), output, "--resume", "--json")
    resumed = command.as_typed(*resume)
    assert json.loads(resumed.stdout)["counts"]["done"] == (2 if reason else 0)
    assert reason in resumed.stderr if reason else "done again" not in resumed.stderr

    command(*runs.arguments(output), f"today-{output}")
    today = volumes(tmp_path / f"today-{output}")
    assert relative_error(volumes(tmp_path / output), today) < 1e-5
    has_changed = before.shape != today.shape or relative_error(before, today) > 1e-5
    assert has_changed == bool(reason)
    assert json.loads(command.as_typed(*resume).stdout)["counts"]["done"] == 0
