"""What make_stored.py had the first release do, and what the tests ask of today's."""

import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import tifffile

HERE = Path(__file__).resolve().parent
STORED = HERE / "stored"

FRAMES = 4
# An interrupted run stopped after this many frames.
FINISHED = 2

REGION = {"crop": (3, 4, 10, 12), "planes": (0, 2, 4), "support": (8, 10, 7), "mask": "mask.tif"}
FITTED = {**REGION, "background": 7.3}
# Without normalising, the volumes are under 0.65 and fit this scale, which prints as 1e+05.
SCALED = {"normalize": "none", "dtype": "uint16", "scale": 100000}
DEFLATED = {"compression": "deflate"}
# The other options that resuming compares. No float32 is exactly 0.003 or 0.3.
TUNED = {"planes": (1, 3), "iterations": 6, "tv": 0.003, "init": 0.3, "saturation": 290.5}
PLACED = {"psf_origin": (7, 11), "boundary": "pad", "background": "dark.tif", "z_step": 0.7}

# Each output's name, and the keywords of rldecon.dask that stand for its flags.
COMMAND_RUNS = {
    "command-default/": {},
    "command-fitted/": FITTED,
    "command-tuned/": {**TUNED, **PLACED, "format": "npy"},
    "fitted.ome.tif": FITTED,
    "fitted.npy": FITTED,
    "scaled.tif": {**FITTED, **SCALED},
    "scaled.h5": {**FITTED, **SCALED, **DEFLATED},
}
DASK_RUNS = {
    "dask-default/": {},
    "dask-fitted/": {**FITTED, **SCALED, **DEFLATED, "init": "init.npy"},
    "dask-tuned/": {**TUNED, **PLACED, "format": "npy"},
}
ALL_RUNS = COMMAND_RUNS | DASK_RUNS
# It was published while frame 1 could not be read.
WITH_GAP = "gap.h5"

# Whole outputs of frame 0, in each format.
VOLUMES = {
    "plain.tif": FITTED,
    "plain.ome.tif": FITTED,
    "plain.h5": FITTED,
    "plain.npy": FITTED,
    "deflated.tif": {**FITTED, **DEFLATED},
    "deflated.h5": {**FITTED, **DEFLATED},
    "scaled.ome.tif": {**FITTED, **SCALED, **DEFLATED},
    "scaled.npy": {**FITTED, **SCALED},
}

SPECTRA = {
    "spectrum.h5": ("psf.tif", {}),
    "spectrum-offset.h5": ("raw-psf.tif", {"psf_background": 100000, "planes": (1, 3)}),
}

CONFIG = """\
image = ["raw/f0.tif"]
psf = "psf.tif"
output = "configured.npy"
crop = "3,4,10,12"
planes = "::2"
support = [8, 10, 7]
mask = "mask.tif"
background = 7.3
z_step = 1.5
warm-start = false
"""


def flags(options):
    return [
        text
        for name, value in options.items()
        for text in (
            "--" + name.replace("_", "-"),
            ",".join(map(str, value)) if isinstance(value, tuple) else str(value),
        )
    ]


def name_of(options):
    """Runs with the same options share their unbroken volumes, which keeps stored/ small."""
    return " ".join(["run", *flags(options)])


def run_arguments(output, options, image="raw/", psf="psf.tif"):
    return ["run", image, "--psf", psf, "-o", output, "--device", "cpu", *flags(options)]


# Commands whose JSON scripts may read, and the status that each exits with.
REPORTS = {
    "run": ([*run_arguments("out.h5", FITTED, "damaged/"), "--stop", "1e-9"], 1),
    "dry-run": ([*run_arguments("out/", FITTED), "--dry-run"], 0),
    "spectrum": (["spectrum", "psf.tif", "-o", "out-psf.h5"], 0),
    "simulate": (["simulate", "-o", "out-scene", "--shape", "2,32,32"], 0),
}


def dask_job(output, options):
    import rldecon.dask

    return rldecon.dask.deconvolve_files("raw/", "psf.tif", output, device="cpu", **options)


def read(path):
    """An output's samples, by other readers than rldecon's. A folder's files are stacked."""
    if path.is_dir():
        return np.stack([read(file) for file in sorted(path.glob("f*"))])
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["volume"][:]
    return np.load(path) if path.suffix == ".npy" else tifffile.imread(path)


def words_of_help(text):
    """Each flag, and each word that it offers, as in "--dtype uint16"."""
    words = []
    for names, value in re.findall(r"^  (-[\w,-]+)(?: (\S+))?", text, re.MULTILINE):
        words += names.split(",")
        choices = value.split("|") if "|" in value else []
        words += [f"{words[-1]} {choice}" for choice in choices if choice.islower()]
    return words


def run_program(name, build, include, folder, upgrade=""):
    """What a program of programs/ prints when it is given this build and these headers.

    `upgrade` is Python that runs before a Python program.
    """
    source = HERE / "programs" / name
    command = [sys.executable, "-c", f"{upgrade}\nimport runpy; runpy.run_path({str(source)!r})"]
    if source.suffix != ".py":
        compiler, standard, library = {
            ".c": (os.environ.get("CC", "cc"), "c99", "rldecon_c"),
            ".cpp": (os.environ.get("CXX", "c++"), "c++20", "rldecon"),
        }[source.suffix]
        command = [folder / "program"]
        compiling = [compiler, f"-std={standard}", "-O0", f"-I{include}", source, "-o", *command]
        linking = [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", f"-l{library}"]
        subprocess.run([*compiling, *linking], check=True)
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)
