"""Fixtures for the end-to-end tests, which use the build whose program $RLDECON names."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("RLDECON", ROOT / "build/release/bin/rldecon")).resolve()
sys.path.insert(0, str(BINARY.parents[1] / "python"))
# Tests try the CUDA engines afresh, and leave the user's cache alone.
os.environ["RLDECON_NO_TRIAL_CACHE"] = "1"
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Program:
    """Runs rldecon in one folder. Arguments may be paths or numbers.

    `run` gets --no-auto unless it has --auto, so that a test of something else does not depend on
    what is chosen. `as_typed` adds nothing.
    """

    def __init__(self, binary, folder, adds_no_auto=True):
        self.binary = binary
        self.folder = folder
        self.adds_no_auto = adds_no_auto

    @property
    def as_typed(self):
        return Program(self.binary, self.folder, adds_no_auto=False)

    def command(self, *arguments):
        words = list(map(str, arguments))
        if self.adds_no_auto and words[:1] == ["run"] and "--auto" not in words:
            words.insert(1, "--no-auto")
        return [str(self.binary), *words]

    def __call__(self, *arguments, status=0, **options):
        """Runs it to the end, and checks its exit status unless `status` is None."""
        result = subprocess.run(
            self.command(*arguments),
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            check=False,
            **{"cwd": self.folder, "timeout": 300, **options},
        )
        assert status in (None, result.returncode), f"{result.returncode}: {result.stderr}"
        return result

    def json(self, *arguments, **options):
        """What it prints with --json."""
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **options):
        defaults = {"cwd": self.folder, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(self.command(*arguments), **{**defaults, **options})


@pytest.fixture(scope="session")
def binary():
    assert BINARY.is_file(), f"{BINARY} does not exist: build it, or set $RLDECON"
    return BINARY


@pytest.fixture
def rldecon(binary, tmp_path):
    """The program, run in the test's own tmp_path."""
    return Program(binary, tmp_path)


@pytest.fixture
def command(rldecon):
    """The same, for tests in which `rldecon` is the module."""
    return rldecon


@pytest.fixture
def auto(rldecon):
    """Runs arrays through the program, with the true default."""
    from auto_scenes import Runner

    return Runner(rldecon)


@pytest.fixture(scope="session")
def public_data():
    """The folder of other people's data sets, which the project does not hold."""
    if "RLDECON_TEST_DATA" not in os.environ:
        pytest.skip("$RLDECON_TEST_DATA is not set")
    return Path(os.environ["RLDECON_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def plain_build(binary):
    """Skips a test of memory use under AddressSanitizer, which holds on to what is freed."""
    if b"__asan_init" in binary.read_bytes():
        pytest.skip("the program was built with AddressSanitizer")
