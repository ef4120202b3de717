import os
import subprocess
import sys
from pathlib import Path

import pytest
from run_scenes import light_field_frame, spotted_psf

import rldecon


@pytest.fixture
def psf():
    return spotted_psf((3, 40, 52))


@pytest.fixture
def frame(psf):
    return light_field_frame(psf)


@pytest.fixture
def python(tmp_path):
    """Starts a script in an interpreter of its own, which finds the same package."""

    def start(script, interpreter=sys.executable, **environment):
        found_in = str(Path(rldecon.__file__).parents[1])
        return subprocess.Popen(
            [interpreter, "-c", script],
            env={**os.environ, "PYTHONPATH": found_in, **environment},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        )

    return start
