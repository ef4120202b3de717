"""What is known of one tool at one size, and the file that collects it."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from peers.problem import Shape

OURS = "rldecon"
# What each of rldecon's rows adds to its flags, and its title.
OUR_WAYS = {
    OURS: ((), "rldecon, each frame of a batch"),
    "rldecon-one": (("--batch", "1"), "rldecon, one frame alone"),
    "rldecon-full": (("--views", "off"), "rldecon, --views off"),
}
RECORD_VERSION = 2


@dataclass
class Measurement:
    peer: str
    shape: Shape
    absent: str = ""
    """Why there are no figures, if there are none."""
    failed: bool = False
    version: str = ""
    cold_seconds: float = 0
    """Drawing or reading and transforming the PSF, planning or compiling, and the first step."""
    warm_seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    """Resident on the host, for the whole process."""
    difference: float | None = None
    """Relative L2 against the volume of the first tool that ran."""

    def __post_init__(self) -> None:
        planes, height, width = self.shape  # JSON gives a list
        self.shape = (planes, height, width)

    @property
    def warm(self) -> float:
        return statistics.median(self.warm_seconds)


@dataclass
class Record:
    shape: Shape
    hardware: str
    measurements: list[Measurement] = field(default_factory=list)

    def find(self, peer: str, shape: Shape) -> Measurement | None:
        return next((m for m in self.measurements if (m.peer, m.shape) == (peer, shape)), None)

    def put(self, new: Measurement) -> None:
        old = self.find(new.peer, new.shape)
        self.measurements = [m for m in self.measurements if m is not old] + [new]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": RECORD_VERSION, **asdict(self)}, indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Record":
        stored = json.loads(path.read_text())
        if stored["version"] != RECORD_VERSION:
            raise ValueError(f"{path} is in another format: delete it")
        planes, height, width = stored["shape"]
        measurements = [Measurement(**entry) for entry in stored["measurements"]]
        return Record((planes, height, width), stored["hardware"], measurements)
