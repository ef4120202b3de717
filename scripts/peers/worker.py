"""Times one peer in a process of its own, so that its memory and threads are its own too.

python -m peers.worker PEER DEVICE WARM_STEPS K H W FOLDER
"""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from peers.machine import peak_resident_bytes
from peers.measurement import Measurement
from peers.problem import Problem, sample
from peers.steps import PEERS, UnavailableError

FIGURES = "figures.json"
VOXELS = "voxels.npy"


def measure(peer: str, device: str, warm_steps: int, problem: Problem, folder: Path) -> Measurement:
    try:
        version, prepare = PEERS[peer].load(device)
    except ModuleNotFoundError:
        return Measurement(peer, problem.shape, absent="not installed")
    except UnavailableError as error:
        return Measurement(peer, problem.shape, absent=str(error))

    clock = [time.perf_counter()]
    solver = prepare(problem)
    for _ in range(1 + warm_steps):
        solver.step()
        clock.append(time.perf_counter())
    cold, *warm = np.diff(clock).tolist()
    peak = peak_resident_bytes()
    np.save(folder / VOXELS, sample(problem.in_support(solver.volume())))
    return Measurement(
        peer, problem.shape, version=version, cold_seconds=cold, warm_seconds=warm, peak_bytes=peak
    )


def main() -> None:
    peer, device, *numbers, folder = sys.argv[1:]
    warm_steps, planes, height, width = map(int, numbers)
    result = measure(peer, device, warm_steps, Problem((planes, height, width)), Path(folder))
    Path(folder, FIGURES).write_text(json.dumps(asdict(result)))


if __name__ == "__main__":
    main()
