"""Runs of the second release, commit a6366ab, that today's default would refuse or size otherwise.

    PYTHONPATH=tests/cli:scripts python tests/released/default_runs.py PROGRAM

has that release's program write default.tar.xz. Never run it with a later build. Each movie is one
frame twice, and the second held NaN during the run.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from auto_scenes import cells_in_field, cells_in_stack, expose, lenslets, spot
from changed_runs import anonymous

ARCHIVE = Path(__file__).resolve().parent / "default.tar.xz"
RUNS = {
    # Today the support's box, and not the whole frame.
    "whole.h5": "field.npy --psf lenslets.npy --planes 2",
    # Today another box, which these labels do not fit.
    "boxed.h5": "field.npy --psf lenslets.npy --auto --labels labels.npy --traces traces.csv",
    # Today one z-stack, and not two frames.
    "bare.h5": "stack.npy --psf spot.npy",
    "bare/": "stack.npy --psf spot.npy",
    # Today ambiguous.
    "thin.h5": "stack.npy --psf thin.npy",
    "plane.h5": "stack.npy --axes TYX --psf spot.npy",
}


def arguments(output):
    return ["run", *f"{RUNS[output]} -n 3 --device cpu --threads 1".split(), "-o"]


def make_inputs(spoiled):
    frames = {"field": cells_in_field(300)[1], "stack": cells_in_stack(300)[1][6, 16:32, 16:32]}
    for name, light in frames.items():
        movie = np.float32([expose(light)] * 2)
        if spoiled:
            movie[1, 3, 3] = np.nan
        np.save(f"{name}.npy", movie)
    np.save("lenslets.npy", lenslets())
    # The frame's size avoids padding, with which an old folder is always done again.
    np.save("spot.npy", spot((7, 16, 16), (1, 1, 1)))
    np.save("thin.npy", spot((3, 7, 7)))


def make_labels(program):
    dry = "run field.npy --psf lenslets.npy --auto -n 3 -o none.h5 --dry-run --json"
    report = json.loads(subprocess.check_output([program, *dry.split()]))
    labels = np.zeros(report["plans"][0]["volume"], np.uint8)
    labels[:, 12:-12, 12:-12] = 1
    np.save("labels.npy", labels)


if __name__ == "__main__":
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        make_inputs(spoiled=True)
        make_labels(program)
        for name in RUNS:
            assert subprocess.run([program, *arguments(name), name], check=False).returncode == 1
        make_inputs(spoiled=False)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(".", filter=anonymous)
