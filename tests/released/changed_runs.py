"""Runs of the second release, commit a6366ab, whose numbers may have changed since.

    python tests/released/changed_runs.py PROGRAM

has that release's program write changed.tar.xz. Never run it with a later build.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tifffile

ARCHIVE = Path(__file__).resolve().parent / "changed.tar.xz"
COMMON = "run movie.tif --psf psf.tif -n 3 --device cpu --threads 1"
BLOCK = ",".join(f"{y},{x}" for y in range(5) for x in range(5))
SPIKES = "grow into spikes"
SHRANK = "shrank the crop"
# Each output, its flags, and why it must be done again.
RUNS = {
    "stop.h5": ("--mask stop.tif", SPIKES),
    "stop/": ("--mask stop.tif", SPIKES),
    "hot.h5": (f"--hot-pixels {BLOCK}", SPIKES),
    "dot.h5": ("--mask dot.tif", None),
    "dot-padded.h5": ("--mask dot.tif --boundary pad --saturation 9000", None),
    "saturated.h5": ("--saturation 900", None),
    "dot-saturated.h5": ("--mask dot.tif --saturation 900", SPIKES),
    "within.h5": ("--support 8,10,5 --crop 4,6,8,8", None),
    "beyond.h5": ("--support 8,10,5 --crop 1,6,14,12", SHRANK),
    "beyond.ome.zarr": ("--support 8,10,5 --crop 1,6,14,12", SHRANK),
    "beyond/": ("--support 8,10,5 --crop 1,6,14,12", SHRANK),
}


def arguments(output):
    return [*COMMON.split(), *RUNS[output][0].split(), "-o"]


def make_inputs():
    y, x = np.indices((16, 20))
    psf = [np.exp(-((y - 8) ** 2 + (x - 10) ** 2) / width) for width in (3, 4)]
    tifffile.imwrite("psf.tif", np.float32(psf))
    movie = np.random.default_rng(0).poisson(50, (2, 16, 20)).astype(np.uint16)
    # In one frame, a saturated ring leaves the masked dot most of what its voxel could light.
    ring = (abs(y - 8) <= 4) & (abs(x - 10) <= 4)
    movie[1, ring] = 1000
    tifffile.imwrite("movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite("dot.tif", np.uint8((y != 8) | (x != 10)))
    tifffile.imwrite("stop.tif", np.uint8(x > 6))


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        make_inputs()
        for name in RUNS:
            subprocess.run([program, *arguments(name), name], check=True)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(".", filter=anonymous)
