#!/usr/bin/env python3
"""Makes the pictures and figures of the manual's task pages from simulated data.

scripts/setup lint && build/venv/bin/python scripts/draw_guide.py
"""

import argparse
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import tifffile
from numpy.typing import NDArray

Array = NDArray[np.float64]
TOP = Path(__file__).resolve().parent.parent


@dataclass
class Result:
    volume: Array
    report: dict[str, Any]

    @property
    def divergence(self) -> Array:
        """[frame, iteration], or as far as the shortest run went."""
        runs = [frame["channels"][0]["divergence"] for frame in self.report["frames"]]
        return np.array([run[-min(map(len, runs)) :] for run in runs])


class Simulation:
    """A simulated scene in a folder of its own, and the command that deconvolves it."""

    def __init__(self, binary: Path, folder: Path, flags: str) -> None:
        folder.mkdir()
        self.binary = binary
        self.folder = folder
        self.scene = self.call(f"simulate -o . {flags}")["scene"]
        self.truth = self.read("specimen.tif")
        self.support = "--support " + ",".join(map(str, self.scene["support"]))

    def call(self, arguments: str) -> Any:
        command = [str(self.binary), *arguments.split(), "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout)

    def read(self, name: str) -> Array:
        return np.asarray(tifffile.imread(self.folder / name), dtype=np.float64)

    def run(self, flags: str, psf: str = "psf.tif") -> Result:
        report = self.call(f"run frame.tif --psf {psf} -o out.ome.tif --overwrite {flags}")
        volume = self.read("out.ome.tif")
        _, top, left = report["plans"][0]["corner"]
        whole = np.zeros_like(self.truth)
        whole[..., top : top + volume.shape[-2], left : left + volume.shape[-1]] = volume
        return Result(whole, report)

    def in_disc_box(self, volume: Array) -> Array:
        """Crops a volume of the frame's size as --support does."""
        y, x, radius = map(int, self.scene["support"])
        return volume[..., y - radius : y + radius + 1, x - radius : x + radius + 1]

    def score(self, result: Result) -> float:
        return correlation(self.in_disc_box(result.volume), self.in_disc_box(self.truth))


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


def from_raw_files(beads: Simulation, pictures: Path) -> None:
    """Adds one option at a time to a run on a raw PSF and a frame with hot pixels."""
    frame = beads.read("frame.tif")
    frame.flat[np.random.default_rng(1).choice(frame.size, 30)] = 65535
    tifffile.imwrite(beads.folder / "frame.tif", frame.astype(np.float32))

    steps = ["", "--psf-background auto", "--hot-pixels auto", "--offset auto", "--support auto"]
    runs = {f"+ {s.split()[0]}" if s else "no options": steps[: i + 1] for i, s in enumerate(steps)}
    volumes = {}
    for title, flags in (runs | {"--auto": ["--auto"]}).items():
        result = beads.run(" ".join(flags), psf="raw-psf.tif")
        print(f"{title:34} correlation {beads.score(result):.3f}")
        volumes[title] = beads.in_disc_box(result.volume)
    draw_projections({**volumes, "truth": beads.in_disc_box(beads.truth)}, pictures / "options.png")
    beads.call("inspect frame.tif --psf raw-psf.tif")
    shutil.copy(beads.folder / "inspect.png", pictures)


def convergence(beads: Simulation, pictures: Path) -> None:
    flags = f"--background 100 {beads.support}"
    plain = beads.run(f"{flags} -n 100").divergence[0]
    fast = beads.run(f"{flags} -n 100 --accelerate").divergence[0]
    print(f"--accelerate fits as 100 plain iterations do after {np.argmax(fast <= plain[-1])}")
    stopped = beads.run(f"{flags} -n 500 --accelerate --stop 0.001")
    count = stopped.divergence.shape[1] - 1
    print(f"--stop 0.001 ends after {count}, at correlation {beads.score(stopped):.3f}")

    figure, axes = plt.subplots(figsize=(5, 3), layout="constrained")
    axes.semilogy(plain, label="plain")
    axes.semilogy(fast, label="--accelerate")
    axes.set(xlabel="iteration", ylabel="I-divergence")
    axes.legend()
    figure.savefig(pictures / "convergence.png", dpi=90)


def dim_data(cells: Simulation, pictures: Path) -> None:
    volumes = {}
    for weight in (0, 0.01):
        result = cells.run(f"--background 1 {cells.support} -n 150 --tv {weight}")
        print(f"--tv {weight:<29} correlation {cells.score(result):.3f}")
        volumes[f"--tv {weight}"] = cells.in_disc_box(result.volume)
    volumes["truth"] = cells.in_disc_box(cells.truth)
    draw_projections(volumes, pictures / "total-variation.png")


def recording(cells: Simulation) -> None:
    def traces(volumes: Array) -> list[Array]:
        """The light within a voxel of each cell, frame by frame."""
        return [
            volumes[:, max(z - 1, 0) : z + 2, y - 1 : y + 2, x - 1 : x + 2].sum(axis=(1, 2, 3))
            for z, y, x in cells.scene["beads"]
        ]

    runs = {
        flags: cells.run(f"--background 10 {flags}")
        for flags in ("-n 30", "-n 10", "-n 10 --warm-start", "-n 10 --warm-start --accelerate")
    }
    for flags, result in runs.items():
        # The first frame has nothing to start from.
        fit = result.divergence[1:, -1] / runs["-n 30"].divergence[1:, -1]
        scores = list(map(correlation, traces(result.volume), traces(cells.truth)))
        print(
            f"{flags:32} divergence x{fit.mean():.3f} (worst frame x{fit.max():.3f}),"
            f" traces {np.median(scores):.4f} (worst cell {min(scores):.3f})"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rldecon", type=Path, default=TOP / "build/release/bin/rldecon")
    parser.add_argument("--pictures", type=Path, default=TOP / "docs/pictures")
    arguments = parser.parse_args()
    arguments.pictures.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:

        def simulate(name: str, flags: str) -> Simulation:
            return Simulation(arguments.rldecon.resolve(), Path(folder, name), flags)

        beads = "--shape 15,256,256 --background 100 --photons 2e4"
        from_raw_files(simulate("raw", f"{beads} --raw-psf"), arguments.pictures)
        convergence(simulate("beads", beads), arguments.pictures)
        dim = "--shape 15,256,256 --background 1 --bead-sigma 2 --photons 1000"
        dim_data(simulate("dim", dim), arguments.pictures)
        recording(simulate("recording", "--shape 11,160,160 --photons 2e4 --frames 60"))


if __name__ == "__main__":
    main()
