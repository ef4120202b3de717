#!/usr/bin/env python3
"""Makes the pictures and figures of the manual's task pages from simulated data.

scripts/setup lint && build/venv/bin/python scripts/draw_guide.py
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import tifffile
from numpy.typing import NDArray

Array = NDArray[np.float64]
TOP = Path(__file__).resolve().parent.parent


class Simulation:
    """A simulated scene in a folder of its own, and the command that deconvolves it."""

    def __init__(self, binary: Path, folder: Path, flags: str) -> None:
        folder.mkdir()
        self.binary = binary
        self.folder = folder
        self.scene = self.call(f"simulate -o . {flags}")["scene"]
        self.truth = self.read("specimen.tif")

    def call(self, arguments: str) -> Any:
        command = [str(self.binary), *arguments.split(), "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout)

    def read(self, name: str) -> Array:
        return np.asarray(tifffile.imread(self.folder / name), dtype=np.float64)

    def run(self, flags: str, psf: str = "psf.tif") -> Array:
        """The volumes, in their place in the frame."""
        report = self.call(f"run frame.tif --psf {psf} -o out.ome.tif --overwrite {flags}")
        volume = self.read("out.ome.tif")
        _, top, left = report["plans"][0]["corner"]
        whole = np.zeros_like(self.truth)
        whole[..., top : top + volume.shape[-2], left : left + volume.shape[-1]] = volume
        return whole

    def in_disc_box(self, volume: Array) -> Array:
        """Crops a volume of the frame's size to the box around the specimen's disc."""
        y, x, radius = map(int, self.scene["support"])
        return volume[..., y - radius : y + radius + 1, x - radius : x + radius + 1]


def correlation(a: Array, b: Array) -> float:
    return float(np.corrcoef(a.ravel(), b.ravel())[0, 1])


def draw_projections(volumes: dict[str, Array], path: Path) -> None:
    """Each volume from above and from the side, with a square-root scale that shows haze."""
    figure, axes = plt.subplots(
        2, len(volumes), figsize=(2 * len(volumes), 3.3), height_ratios=(2, 1), layout="constrained"
    )
    for column, (title, volume) in enumerate(volumes.items()):
        axes[0, column].set_title(title, fontsize=9)
        for row in (0, 1):
            axes[row, column].imshow(
                np.sqrt(volume.max(axis=row)), cmap="gray", aspect="auto", vmin=0
            )
            axes[row, column].axis("off")
    figure.savefig(path, dpi=90)


def field_stop(tissue: Simulation, pictures: Path) -> None:
    """What `inspect` makes of a raw PSF, and a frame with a field stop and hot pixels."""
    frame = tissue.read("frame.tif")
    frame.flat[np.random.default_rng(1).choice(frame.size, 12)] += 4000
    tifffile.imwrite(tissue.folder / "frame.tif", frame.astype(np.float32))
    tissue.call("inspect frame.tif --psf raw-psf.tif")
    shutil.copy(tissue.folder / "inspect.png", pictures)


def dim_data(cells: Simulation, pictures: Path) -> None:
    truth = cells.in_disc_box(cells.truth)
    volumes = {}
    for flags in ("-n 150", "", "-n 150 --tv 0.01"):
        title = flags or "no flags"
        volumes[title] = cells.in_disc_box(cells.run(flags))
        print(f"{title:32} correlation {correlation(volumes[title], truth):.3f}")
    draw_projections({**volumes, "truth": truth}, pictures / "total-variation.png")


def recording(cells: Simulation) -> None:
    def traces(volumes: Array) -> list[Array]:
        """The light within a voxel of each cell, frame by frame."""
        return [
            volumes[:, max(z - 1, 0) : z + 2, y - 1 : y + 2, x - 1 : x + 2].sum(axis=(1, 2, 3))
            for z, y, x in cells.scene["beads"]
        ]

    for flags in ("-n 30", "-n 10", "-n 10 --warm-start", "-n 10 --warm-start --accelerate"):
        scores = list(map(correlation, traces(cells.run(flags)), traces(cells.truth)))
        print(f"{flags:32} traces {np.median(scores):.4f} (worst cell {min(scores):.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rldecon", type=Path, default=TOP / "build/release/bin/rldecon")
    parser.add_argument("--pictures", type=Path, default=TOP / "docs/pictures")
    arguments = parser.parse_args()
    arguments.pictures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:

        def simulate(name: str, flags: str) -> Simulation:
            return Simulation(arguments.rldecon.resolve(), Path(folder, name), flags)

        tissue = "--shape 15,256,256 --fill-frame --diffuse 10 --photons 1e5 --field-stop 0.45"
        camera = "--background 0 --offset 100 --gain 2 --read-noise 3 --raw-psf"
        field_stop(simulate("tissue", f"{tissue} {camera}"), arguments.pictures)
        dim = "--shape 15,256,256 --background 1 --bead-sigma 2 --photons 1000"
        dim_data(simulate("dim", dim), arguments.pictures)
        recording(simulate("recording", "--shape 11,160,160 --photons 2e4 --frames 60"))


if __name__ == "__main__":
    main()
