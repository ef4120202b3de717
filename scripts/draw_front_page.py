#!/usr/bin/env python3
"""Makes the README's picture: a simulated recording, taken with no flags to volumes and traces.

scripts/setup lint && build/venv/bin/python scripts/draw_front_page.py
"""

import argparse
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from draw_guide import TOP, Array, Simulation, correlation
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

SCENE = "--shape 15,256,256 --frames 80 --beads 16 --photons 5e4 --raw-psf --labels"
CELLS_DRAWN = 6


def draw_volume(axes: Axes, volume: Array) -> None:
    """From above, with the depth of each pixel's brightest voxel as its hue."""
    depths = ScalarMappable(Normalize(0, len(volume) - 1), "rainbow")
    brightness = np.sqrt(volume.max(axis=0) / volume.max())
    axes.imshow(depths.to_rgba(volume.argmax(axis=0))[..., :3] * brightness[..., None])
    plt.colorbar(depths, ax=axes, label="depth, in planes", shrink=0.7, ticks=[0, len(volume) - 1])


def draw_traces(axes: Axes, traces: Array, truth: Array) -> None:
    """One cell above another, each scaled to its own peak."""
    for cell in range(CELLS_DRAWN):
        true, found = (1.15 * cell + t[:, cell] / t[:, cell].max() for t in (truth, traces))
        axes.plot(true, color="0.75", linewidth=3.5)
        axes.plot(found, color="tab:blue", linewidth=1)
    axes.set(xlabel="frame", yticks=[])
    axes.spines[["left", "top", "right"]].set_visible(False)


def draw(cells: Simulation, path: Path) -> None:
    cells.call("run frame.tif --psf raw-psf.tif --labels labels.tif --traces traces.csv")
    traces, truth = (
        np.loadtxt(cells.folder / name, delimiter=",", skiprows=1)[:, 1:]
        for name in ("traces.csv", "truth.csv")
    )
    scores = list(map(correlation, traces.T, truth.T))
    print(f"Traces against the truth: median {np.median(scores):.3f}, worst {min(scores):.3f}")

    frames = cells.read("frame.tif")
    brightest = int(frames.sum(axis=(1, 2)).argmax())
    volume = cells.run(f"--frames {brightest}", psf="raw-psf.tif")[brightest]

    figure, axes = plt.subplots(
        1, 3, figsize=(11, 3.4), width_ratios=(1, 1, 1.3), layout="constrained"
    )
    axes[0].imshow(np.sqrt(frames[brightest]), cmap="gray")
    draw_volume(axes[1], cells.in_disc_box(volume))
    draw_traces(axes[2], traces, truth)
    axes[0].axis("off")
    axes[1].axis("off")
    titles = ("One camera frame", "Its volume, from above", "Traces (blue) and the truth (grey)")
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rldecon", type=Path, default=TOP / "build/release/bin/rldecon")
    parser.add_argument("--picture", type=Path, default=TOP / "docs/pictures/front-page.png")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cells = Simulation(arguments.rldecon.resolve(), Path(folder, "cells"), SCENE)
        draw(cells, arguments.picture)


if __name__ == "__main__":
    main()
