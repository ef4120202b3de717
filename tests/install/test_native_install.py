"""`cmake --install` and CPack, and the C++, C and Java programs that use what they deliver."""

import json
import os
import re
import shutil
import sys

import numpy as np
import pytest
from installing import JNA, PROMISED_ACCURACY, ROOT, UTF8, run, volume_from_imagej
from run_scenes import relative_error


@pytest.fixture(scope="module")
def outside(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    source = shutil.copytree(ROOT / "tests/install/outside", folder / "source")
    run("cmake", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder


@pytest.mark.parametrize("program", ["from_cpp", "from_c"])
def test_an_outside_project_gets_the_commands_bits_and_its_errors(prefix, outside, job, program):
    job.run_example(outside / program)
    assert relative_error(job.raw_volume(), job.expected) < PROMISED_ACCURACY
    np.testing.assert_array_equal(job.raw_volume(), job.with_command(prefix / "bin/rldecon"))
    assert "negative" in job.run_example(outside / program, iterations=-1, status=2).stderr


def test_an_outside_project_runs_a_whole_job_from_c(prefix, outside, job):
    arguments = ("psf.tif", "frame.raw", "lent.npy", *job.frame.shape, 20)
    done, report = run(outside / "run_job", *arguments, cwd=job.folder).stdout.split("\n", 1)
    assert (done, json.loads(report)["status"]) == ("1", "done")
    volume = np.load(job.folder / "lent.npy")
    np.testing.assert_array_equal(volume, job.with_command(prefix / "bin/rldecon"))


@pytest.mark.skipif(not (shutil.which("javac") and JNA.exists()), reason="needs a JDK and JNA")
def test_java_gets_the_commands_bits_and_its_callbacks(prefix, job):
    (library,) = prefix.glob("lib*/**/librldecon_c.so")
    example = prefix / "share/doc/rldecon/docs/examples/Deconvolve.java"
    run("javac", "-Xlint:all,-path", "-Werror", "-cp", JNA, "-d", job.folder, example, env=UTF8)
    java = ("java", f"-Djna.library.path={library.parent}", "-cp", f"{JNA}:.", "Deconvolve")
    assert "20 of 20" in job.run_example(*java, env=UTF8).stderr
    np.testing.assert_array_equal(job.raw_volume(), job.with_command(prefix / "bin/rldecon"))

    job.psf[1] = 0
    job.psf.tofile(job.folder / "psf.raw")
    complaints = job.run_example(*java, iterations=-1, status=1, env=UTF8).stderr
    assert re.search(r"(?s)warning: .*plane 1.*cannot be negative", complaints)


def test_the_c_library_shows_its_header_and_needs_no_file_library(prefix):
    (library,) = prefix.glob("lib*/**/librldecon_c.so.1")
    shown = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).stdout.split()
    header = (prefix / "include/rldecon/rldecon.h").read_text()
    assert sorted(shown) == sorted(re.findall(r"(rldecon_\w+)\(", header))
    assert not re.search("hdf5|tiff|libcu", run("ldd", library).stdout)


def test_closing_the_library_leaves_openmp_under_its_threads(prefix):
    (library,) = prefix.glob("lib*/**/librldecon_c.so.1")
    script = (
        "import _ctypes, sys; _ctypes.dlclose(_ctypes.dlopen(sys.argv[1]));"
        "print(open('/proc/self/maps').read())"
    )
    assert "omp." in run(sys.executable, "-c", script, library).stdout


def test_the_tarball_runs(build, job):
    run("cpack", "-G", "TGZ", "-B", job.folder, cwd=build)
    run("tar", "xf", *job.folder.glob("rldecon-*.tar.gz"), cwd=job.folder)
    (program,) = job.folder.glob("rldecon-*/bin/rldecon")
    assert relative_error(job.with_command(program), job.expected) < PROMISED_ACCURACY


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
@pytest.mark.skipif("CONDA_PREFIX" in os.environ, reason="conda's libraries are in no .deb")
def test_the_deb_runs_and_names_what_it_needs(build, job):
    run("cpack", "-G", "DEB", "-B", job.folder, cwd=build)
    (package,) = job.folder.glob("rldecon_*.deb")
    needs = run("dpkg-deb", "--field", package, "Depends").stdout
    for library in ("libgomp", "libhdf5", "libmatio", "libpng", "libpugixml", "libtiff"):
        assert library in needs
    assert "cuda" not in needs
    run("dpkg-deb", "--extract", package, job.folder / "root")
    assert list(job.folder.glob("root/usr/lib/**/librldecon_job.so.1"))
    volume = job.with_command(job.folder / "root/usr/bin/rldecon")
    assert relative_error(volume, job.expected) < PROMISED_ACCURACY
    np.testing.assert_array_equal(
        volume_from_imagej(job.folder / "root/usr/bin/rldecon", job), volume
    )


def test_the_plugin_goes_only_into_a_plugins_folder_and_replaces_itself(prefix, tmp_path):
    if not (prefix / "share/rldecon").exists():
        pytest.skip("the plugin was not built: scripts/setup fiji")
    fiji = (prefix / "bin/rldecon", "fiji")
    for wrong in (tmp_path, tmp_path / "absent"):
        assert "no plugins folder" in run(*fiji, wrong, status=2).stderr
    assert not list(tmp_path.iterdir())
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    (plugins / "librldecon_job.so.1").symlink_to("an install that is gone")
    (plugins / "rldecon_fiji.jar").write_text("an earlier release")
    for folder in (".", "..", f"{plugins}/"):
        run(*fiji, folder, cwd=plugins)
        assert {file.read_bytes()[:2] for file in plugins.iterdir()} == {b"PK", b"\x7fE"}


def test_configuring_names_every_missing_package(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("HDF5", "pugixml")]
    complaint = run("cmake", "-S", ROOT, "-B", tmp_path, *hidden, status=1).stderr
    assert "sudo apt install libhdf5-dev libpugixml-dev\n" in complaint
    assert "conda install -c conda-forge hdf5 pugixml\n" in complaint
