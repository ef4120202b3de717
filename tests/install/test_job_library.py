"""job.h as a caller may misuse it, and the parts that the Fiji plugin does not reach."""

import ctypes as c
import json
import re
from pathlib import Path

import numpy as np
import pytest
from installing import ROOT, run
from run_scenes import beads, blurred_stack, save, skewed_blur

OK, INPUT_ERROR = 0, 2
Read = c.CFUNCTYPE(c.c_int32, *[c.c_int64] * 5, c.c_void_p, c.c_void_p)


class Array(c.Structure):
    _fields_ = (
        ("version", c.c_int32),
        ("rank", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
        ("axes", c.c_char_p),
        ("type", c.c_char_p),
        ("name", c.c_char_p),
        ("calibration", c.c_int64 * 8),
        ("data", c.c_void_p),
        ("read", Read),
        ("user", c.c_void_p),
    )


class Job:
    """Each call returns its status and the last error."""

    def __init__(self, library):
        self.library = library
        self.handle = c.c_void_p()
        assert library.rldecon_job_create(c.byref(self.handle)) == OK

    def __call__(self, function, *arguments):
        arguments = [one.encode() if isinstance(one, str) else one for one in arguments]
        status = getattr(self.library, f"rldecon_job_{function}")(self.handle, *arguments)
        return status, self.library.rldecon_job_last_error().decode()

    def lend(self, option, array, **changes):
        members = {"version": 2, "rank": array.ndim, "shape": array.ctypes.shape_as(c.c_int64)}
        members |= {"type": array.dtype.name.encode(), "data": array.ctypes.data} | changes
        return self("lend", option, c.byref(Array(**members)))


@pytest.fixture(scope="module")
def file(prefix):
    (found,) = prefix.glob("lib*/**/librldecon_job.so.1")
    return found


@pytest.fixture
def job(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = c.CDLL(file)
    library.rldecon_job_last_error.restype = c.c_char_p
    made = Job(library)
    yield made
    made("destroy")


def test_it_shows_its_header_and_nothing_else(prefix, file):
    shown = run("nm", "--dynamic", "--defined-only", "--just-symbols", file).stdout.split()
    header = (prefix / "include/rldecon/job.h").read_text()
    assert sorted(shown) == sorted(re.findall(r"(rldecon_\w+)\(", header))


def test_arrays_are_not_taken_for_the_files_or_levels_that_they_are_named_as(
    job, rldecon, tmp_path
):
    psf = skewed_blur((5, 7, 7))
    stack = blurred_stack(beads((8, 160, 200)), psf).astype(np.int32)
    background = np.full(stack.shape, 4.0)
    for name, array in {"psf": psf, "stack": stack, "background": background}.items():
        save(tmp_path / f"{name}.tif", array)
    # This is too little memory for the whole stack, so windows of the arrays are read.
    options = {"psf": "psf.tif", "model": "volume", "iterations": "2", "memory": "46M"}
    for option, value in (options | {"output": "lent.npy", "auto": "false"}).items():
        assert job("set", option, value) == (OK, "")
    assert job.lend("image", stack, name=b"psf.tif") == (OK, "")
    assert job.lend("background", background, name=b"10") == (OK, "")
    assert job("run", None, None) == (OK, "")
    flags = [f"--{option}={value}" for option, value in options.items()]
    told = rldecon("run", "stack.tif", *flags, "--background=background.tif", "-o", "files.npy")
    assert "tiles" in told.stderr
    np.testing.assert_array_equal(np.load("lent.npy"), np.load("files.npy"))


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({}, "--auto"),
        ({"no_auto": "false"}, "--auto"),
        ({"auto": "false"}, "--no-auto"),
        ({"no_auto": "true"}, "--no-auto"),
    ],
)
def test_a_job_chooses_unless_it_is_told_not_to(job, rldecon, options, flag):
    frame, psf = str(ROOT / "data/frame.tif"), str(ROOT / "data/psf.tif")
    files = {"image": frame, "psf": psf, "output": "job.npy", "report": "job.json"}
    for option, value in (files | options | {"iterations": "2"}).items():
        assert job("set", option, value) == (OK, "")
    assert job("run", None, None) == (OK, "")
    assert ("auto" in json.loads(Path("job.json").read_text())) == (flag == "--auto")
    rldecon.as_typed("run", frame, "--psf", psf, "-o", "command.npy", "-n", 2, flag)
    np.testing.assert_array_equal(np.load("job.npy"), np.load("command.npy"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 0}, "version is not set"),
        ({"version": 99}, "Install a newer one"),
        ({"rank": 1}, "has 1 axes"),
        ({"rank": -1}, "no shape"),
        ({"shape": None}, "no shape"),
        ({"shape": (c.c_int64 * 2)(-4, 4)}, "-4"),
        ({"axes": b"XY"}, "the axes 'XY'"),
        ({"type": None}, "not one of uint8"),
        ({"data": None}, "one of data and read"),
    ],
)
def test_a_bad_array_is_refused_and_leaves_the_job_as_it_was(job, changes, cause):
    status, error = job.lend("mask", np.ones((4, 4)), **changes)
    assert status == INPUT_ERROR
    assert cause in error
    assert job("set", "mask", "mask.tif") == (OK, "")


def test_misuse_is_named(job):
    ones = np.ones((8, 8))
    assert job("set", None, "1") == (INPUT_ERROR, "the option's name is null")
    assert job("set", "tv", None) == (INPUT_ERROR, "--tv: the value is null")
    assert job("set", "colour", "red") == (INPUT_ERROR, "there is no option colour")
    assert job("set", "auto", "no") == (INPUT_ERROR, "--auto: 'no' is not true or false")
    assert job.lend("tv", ones) == (INPUT_ERROR, "--tv: it takes no image")
    assert job("set", "output", "v.npy") == (OK, "")
    assert job("set", "output", "w.npy") == (INPUT_ERROR, "--output: it is given twice")
    refuse = Read(lambda *_: 1)
    assert job.lend("psf", ones) == job.lend("image", ones, data=None, read=refuse) == (OK, "")
    assert job("set", "no_tv", "true") == (INPUT_ERROR, "there is no option no_tv")
    assert job("set", "no_auto", "true") == (OK, "")
    assert job("set", "auto", "true") == (INPUT_ERROR, "--auto: it is given twice")
    assert job("run", None, None) == (INPUT_ERROR, "image: plane 0 could not be read")
