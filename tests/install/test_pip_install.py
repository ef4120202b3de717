"""`pip` builds a wheel from a git URL, and a new environment far from the checkout installs it."""

import os
import shutil
import sys

import numpy as np
import pytest
from installing import PROMISED_ACCURACY, ROOT, run, volume_from_imagej
from run_scenes import relative_error

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
CLEAN = {"PATH": "/usr/bin:/bin", "OMP_WAIT_POLICY": "passive"}


@pytest.fixture(scope="module")
def wheel(build, tmp_path_factory):
    """Of the working tree, committed or not."""
    folder = tmp_path_factory.mktemp("git")
    git = ("git", f"--git-dir={folder / 'rldecon.git'}")
    run(*git, "init", "--bare")
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, f"--work-tree={ROOT}", *author, "commit", "--no-gpg-sign", "-m", "A snapshot")

    # With the checkout's relative paths and compiler, ccache has most of this from its build.
    layout = f"--config-settings=build-dir={build.relative_to(build.parents[1])}"
    environment = {**os.environ, "TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
    environment.setdefault("CXX", "c++")
    url = f"git+file://{folder / 'rldecon.git'}"
    run(*PIP, "wheel", "--no-deps", layout, "--wheel-dir", folder, url, env=environment)
    (built,) = folder.glob("rldecon-*.whl")
    return built


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("an environment é")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin/python", "install", "--no-compile", wheel)
    return folder


def test_the_module_and_the_command_run_the_main_job(venv, job):
    from_command = job.with_command(venv / "bin/rldecon", env=CLEAN)
    assert relative_error(from_command, job.expected) < PROMISED_ACCURACY
    script = """
import importlib.metadata, numpy, rldecon
numpy.save("module.npy", rldecon.deconvolve("frame.tif", "psf.tif", auto=False))
print("rldecon", rldecon.__version__)
assert importlib.metadata.version("rldecon") == rldecon.__version__
"""
    version = run(venv / "bin/python", "-c", script, cwd=job.folder, env=CLEAN).stdout
    np.testing.assert_array_equal(np.load(job.folder / "module.npy"), from_command)
    assert run(venv / "bin/rldecon", "--version", env=CLEAN).stdout == version
    assert "not a command" in run(venv / "bin/rldecon", "frob", env=CLEAN, status=2).stderr


def test_imagej_runs_the_plugin_that_the_command_gives_it(venv, job):
    volume = volume_from_imagej(venv / "bin/rldecon", job)
    assert relative_error(volume, job.expected) < PROMISED_ACCURACY


@pytest.fixture(scope="module")
def demo(venv, tmp_path_factory):
    """A folder with the sample, and the installed command's volume of it."""
    folder = shutil.copytree(ROOT / "data", tmp_path_factory.mktemp("demo") / "data")
    arguments = ("run", "frame.tif", "--psf", "psf.tif", "-o", "command.npy")
    run(venv / "bin/rldecon", *arguments, cwd=folder, env=CLEAN)
    return folder


def test_the_command_and_run_deconvolve_the_demo(venv, demo, binary):
    script = "import rldecon; rldecon.run('frame.tif', 'psf.tif', 'run.npy')"
    run(venv / "bin/python", "-c", script, cwd=demo, env=CLEAN)
    run(binary, "run", "frame.tif", "--psf", "psf.tif", "-o", "checkout.npy", cwd=demo)
    volume = np.load(demo / "command.npy")
    assert relative_error(volume, np.load(demo / "checkout.npy")) < PROMISED_ACCURACY
    np.testing.assert_array_equal(np.load(demo / "run.npy"), volume)


def test_the_widget_deconvolves_the_demo(venv, demo):
    if "RLDECON_NAPARI_PYTHON" not in os.environ:
        pytest.skip("$RLDECON_NAPARI_PYTHON is not set")
    # It borrows napari, which takes a minute to install.
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    borrowed = run(os.environ["RLDECON_NAPARI_PYTHON"], "-c", where).stdout.strip()
    script = shutil.copy(ROOT / "tests/install/outside/drive_widget.py", demo)
    environment = {**CLEAN, "PYTHONPATH": borrowed, "HOME": str(demo)}
    run("xvfb-run", "-a", venv / "bin/python", script, cwd=demo, env=environment, timeout=300)
    assert relative_error(np.load(demo / "widget.npy"), np.load(demo / "command.npy")) < 1e-6


def test_the_extras_are_named(venv):
    failure = run(venv / "bin/python", "-c", "import rldecon.napari", env=CLEAN, status=1)
    assert "pip install napari pyqtgraph" in failure.stderr
    failure = run(venv / "bin/python", "-c", "import rldecon.dask", env=CLEAN, status=1)
    assert "pip install 'dask[array,distributed]'" in failure.stderr


def test_a_type_checker_sees_the_keywords_and_the_result(venv, tmp_path):
    (tmp_path / "use.py").write_text(
        "import rldecon\n"
        "plan = rldecon.Plan([[1.0]], background='auto', planes=slice(2))\n"
        "print(plan.run([[1]], 5, stop=0.1).sum(), plan.engine.threads + 1)\n"
        "rldecon.deconvolve([[1]], [[1]], boundary='reflect')\n"
        "plan.run([[1]]).no_such_method()\n"
    )
    checker = (sys.executable, "-m", "mypy", "--strict", "--python-executable", venv / "bin/python")
    findings = run(*checker, "use.py", cwd=tmp_path, status=1).stdout.splitlines()
    assert [line.split(":")[1] for line in findings if ": error:" in line] == ["4", "5"]


def test_a_missing_library_is_named_with_its_package(venv, job):
    for package in venv.glob("lib/*/site-packages/*rldecon*"):
        shutil.copytree(package, job.folder / package.name)
    here = {"cwd": job.folder, "env": {**CLEAN, "PYTHONPATH": str(job.folder)}}

    def lose(library):
        for binary in (*job.folder.glob("*/bin/rldecon"), *job.folder.glob("rldecon/*.so")):
            binary.write_bytes(binary.read_bytes().replace(library + b".so.", library + b".no."))

    script = (
        "import rldecon; print(rldecon.deconvolve([[4]], [[1]], auto=False));"
        "rldecon.Plan('psf.tif')"
    )
    lose(b"libtiff")
    failure = run(venv / "bin/python", "-c", script, status=1, **here)
    assert failure.stdout == "[[4.]]\n"
    assert "sudo apt install libtiff-dev\n" in failure.stderr

    lose(b"libgomp")
    failure = run(venv / "bin/python", "-c", script, status=1, **here)
    assert "sudo apt install libgomp1\n" in failure.stderr
    failure = run(venv / "bin/rldecon", "--version", status=3, **here)
    assert failure.stderr.startswith("error: ")
    assert "sudo apt install libgomp1 libtiff-dev\n" in failure.stderr
