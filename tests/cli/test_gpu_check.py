"""What scripts/gpu-check makes of each outcome, with stand-ins for the tools that need a GPU."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/gpu-check"


@pytest.fixture
def gpu_check(tmp_path):
    def run(gpu="echo Some GPU", checks="true", sanitizer="true", seconds=0.0015, command=None):
        tools = {
            "cmake": "true",
            "python3": "false",
            "compute-sanitizer": sanitizer,
            "rldecon_gpu_check": f"case $1 in gpu) {gpu};; bench) yes {seconds} | head -4;;"
            f" *) {checks};; esac",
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
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout + result.stderr

    return run


@pytest.mark.parametrize(
    ("outcome", "status", "says"),
    [
        ({}, 0, "Some GPU: 1.500 ms an iteration at 2048 x 2048; the target of 1.55 ms"),
        ({}, 0, "1.55 ms, set for an H200, is met on this GPU"),
        ({}, 0, "radius 230; the target of 0.7 ms, set for an H200, is missed"),
        ({"seconds": 0.0025}, 0, "2160 x 2560; the target of 2.4 ms, set for an H200, is missed"),
        ({}, 0, "skipped: whole runs, which stay unmeasured"),
        (
            {"command": """echo '"device_busy": 0.93'"""},
            0,
            "93.0% busy in a traces-only batch; the target of 90% is met",
        ),
        ({"command": """echo '"device_busy": 0.89'"""}, 0, "the target of 90% is missed"),
        ({"command": """echo '"device_busy": 1'"""}, 0, "Some GPU: one frame in"),
        ({"command": "test $1 != run"}, 1, "FAILED: whole runs"),
        ({"command": "true"}, 1, "FAILED: whole runs"),
        ({"gpu": "exit 3"}, 3, "nothing was checked or timed"),
        ({"gpu": "echo CUDA test double"}, 0, "skipped: the benchmark"),
        ({"checks": "exit 1"}, 1, "FAILED: checks"),
        ({"sanitizer": "exit 1"}, 1, "FAILED: memcheck"),
        ({"sanitizer": "echo Device not supported; exit 1"}, 0, "skipped: memcheck"),
        ({"sanitizer": "echo ok; exit 124"}, 0, "out of time after 1 clean checks"),
        ({"sanitizer": "echo '========= Invalid write'; exit 124"}, 1, "FAILED: memcheck"),
    ],
)
def test_the_outcome_is_reported(gpu_check, outcome, status, says):
    returncode, output = gpu_check(**outcome)
    assert returncode == status, output
    assert says in output
