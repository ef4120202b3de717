"""Runs each tool as a child process."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peers.measurement import OURS, Measurement
from peers.problem import Floats, Problem, Shape, sample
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
                if peer == OURS:
                    return self._bench(shape), self._deconvolve(shape, folder) if voxels else None
                worker = [sys.executable, "-m", "peers.worker"]
                _run(*worker, peer, self.device, self.warm_steps, *shape, folder)
                result = Measurement(**json.loads((folder / FIGURES).read_text()))
                return result, np.load(folder / VOXELS) if voxels and not result.absent else None
        except subprocess.CalledProcessError as error:
            last_line = error.stderr.strip().rpartition("\n")[2]
            why = f"failed with status {error.returncode}: {last_line}"
            return Measurement(peer, shape, absent=why, failed=True), None

    def _ours(self, command: str, steps: int, *arguments: object) -> str:
        common = ["--convention", "tf", "--device", self.device, "-n", steps]
        return _run(self.rldecon, command, *common, *arguments)

    def _bench(self, shape: Shape) -> Measurement:
        size = ",".join(map(str, shape))
        report = json.loads(self._ours("bench", self.warm_steps, "--json", "--shape", size))
        return Measurement(
            OURS,
            shape,
            version=f"{report['version']}, {report['engine']['engine']}",
            cold_seconds=sum(
                report[f"{part}_seconds"] for part in ("plan", "start", "first_iteration")
            ),
            warm_seconds=report["each_warm_iteration_seconds"],
            peak_bytes=report["peak_resident_bytes"],
        )

    def _deconvolve(self, shape: Shape, folder: Path) -> Floats:
        frame, psf, volume = (folder / f"{name}.npy" for name in ("frame", "psf", "volume"))
        np.save(frame, Problem(shape).frame())
        np.save(psf, Problem(shape).psf())
        self._ours("run", 1 + self.warm_steps, frame, "--psf", psf, "-o", volume)
        return sample(np.load(volume, mmap_mode="r").reshape(shape))
