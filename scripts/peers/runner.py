"""Runs each tool as a child process."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peers.measurement import OUR_WAYS, Measurement
from peers.problem import BACKGROUND, START, Floats, Problem, Shape, sample
from peers.worker import FIGURES, VOXELS

# What rldecon promises against float64. A few float32 steps differ by about 1e-6, and a shifted or
# unflipped PSF by more than 1e-2.
AGREEMENT = 1e-5


def relative_l2(actual: Floats, expected: Floats) -> float:
    wanted = expected.astype(np.float64)
    return float(np.linalg.norm(actual - wanted) / np.linalg.norm(wanted))


def _run(*command: object) -> str:
    return subprocess.run(
        [str(word) for word in command],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        errors="replace",
        check=True,
    ).stdout


@dataclass(frozen=True)
class Runner:
    device: str
    warm_steps: int
    rldecon: Path | None = None

    def measure(
        self, peer: str, shape: Shape, *, voxels: bool
    ) -> tuple[Measurement, Floats | None]:
        """With `voxels`, also a sample of the volume after the cold step and the warm ones."""
        try:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                if peer in OUR_WAYS:
                    # rldecon takes a PSF as a camera sees it, about its middle.
                    np.save(folder / "psf.npy", np.fft.fftshift(Problem(shape).psf(), axes=(1, 2)))
                    result = self._bench(peer, shape, folder)
                    return result, self._deconvolve(peer, shape, folder) if voxels else None
                worker = [sys.executable, "-m", "peers.worker"]
                _run(*worker, peer, self.device, self.warm_steps, *shape, folder)
                result = Measurement(**json.loads((folder / FIGURES).read_text()))
                return result, np.load(folder / VOXELS) if voxels and not result.absent else None
        except subprocess.CalledProcessError as error:
            last_line = error.stderr.strip().rpartition("\n")[2]
            why = f"failed with status {error.returncode}: {last_line}"
            return Measurement(peer, shape, absent=why, failed=True), None

    def _ours(self, peer: str, shape: Shape, folder: Path, *arguments: object) -> str:
        support = ",".join(map(str, Problem(shape).support))
        job = ["--psf", folder / "psf.npy", "--support", support, "--background", BACKGROUND]
        return _run(self.rldecon, *arguments, *job, "--device", self.device, *OUR_WAYS[peer][0])

    def _bench(self, peer: str, shape: Shape, folder: Path) -> Measurement:
        report = json.loads(
            self._ours(peer, shape, folder, "bench", "-n", self.warm_steps, "--json")
        )
        return Measurement(
            peer,
            shape,
            version=f"{report['version']}, {report['engine']['engine']}",
            cold_seconds=sum(
                report[f"{part}_seconds"] for part in ("plan", "start", "first_iteration")
            ),
            warm_seconds=report["each_warm_iteration_seconds"],
            peak_bytes=report["peak_resident_bytes"],
        )

    def _deconvolve(self, peer: str, shape: Shape, folder: Path) -> Floats:
        frame, volume = folder / "frame.npy", folder / "volume.npy"
        np.save(frame, Problem(shape).frame())
        self._ours(
            peer,
            shape,
            folder,
            "run",
            "--no-auto",
            frame,
            "-n",
            1 + self.warm_steps,
            "--init",
            START,
            "-o",
            volume,
        )
        return sample(np.array(np.load(volume), ndmin=3))
