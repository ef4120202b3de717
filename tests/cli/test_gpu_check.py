"""What scripts/gpu-check makes of each outcome, with stand-ins for the tools that need a GPU."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/gpu-check"


@pytest.fixture
def gpu_check(tmp_path):
    def run(sanitizer="true", command=None, python="true", **tasks):
        tasks = {"gpu": "echo Some GPU", "bench": "echo 0.0015", **tasks}
        cases = " ".join(f"{task}) {body};;" for task, body in tasks.items())
        tools = {
            "cmake": "true",
            "python3": python,
            "compute-sanitizer": sanitizer,
            "rldecon_gpu_check": f"case $1 in {cases} esac",
        }
        if command:
            tools["rldecon"] = command
        (tmp_path / "bin").mkdir()
        for name, body in tools.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        result = subprocess.run(
            [SCRIPT, "--build", tmp_path],
            env={**os.environ, "RLDECON": "", "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout

    return run


@pytest.mark.parametrize(
    ("outcome", "status", "says"),
    [
        ({"command": "true"}, 0, "Everything that ran passed. Skipped: nothing."),
        ({}, 0, "Skipped: the command (set RLDECON"),
        ({"python": "false"}, 0, "built program); PyTorch and JAX"),
        ({"python": "test $1 = -c || exit 3"}, 0, "PyTorch or JAX (not installed"),
        ({"command": "test $1 != run"}, 1, "FAILED: the command. Skipped: nothing."),
        ({"command": "test $1 != bench"}, 1, "FAILED: the command"),
        ({"gpu": "exit 3"}, 3, "Skipped: every check and timing"),
        ({"gpu": "echo CUDA test double"}, 0, "Skipped: every timing"),
        ({"checks": "exit 1"}, 1, "FAILED: checks. Skipped: the command"),
        ({"recording": "exit 1", "bench": "exit 3"}, 1, "FAILED: the recording; the benchmark"),
        ({"recording": "exit 124"}, 1, "FAILED: the recording (out of time)"),
        ({"sanitizer": "exit 1"}, 1, "FAILED: memcheck"),
        ({"sanitizer": "echo Device not supported; exit 1"}, 0, "; memcheck (compute-sanitizer"),
        ({"sanitizer": "echo ok; exit 124"}, 0, "out of time after 1 clean checks"),
        ({"sanitizer": "echo '========= Invalid write'; exit 124"}, 1, "FAILED: memcheck"),
    ],
)
def test_the_last_line_has_the_outcome(gpu_check, outcome, status, says):
    returncode, output = gpu_check(**outcome)
    assert returncode == status, output
    assert says in output.splitlines()[-1]
