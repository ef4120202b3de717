"""Shares a machine's GPUs out among the workers on it."""

import fcntl
import itertools
import os
import tempfile
import threading
from pathlib import Path

from .._errors import DeviceError
from .._native import core, usable_cards

_turn = threading.Lock()
_claimed: dict[str, str | None] = {}


def _take(seat: Path) -> bool:
    """Locks `seat` for as long as this process lives, if no other worker has it."""
    descriptor = os.open(seat, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    return True


def _least_used_gpu() -> str | None:
    gpus = usable_cards()
    folder = Path(tempfile.gettempdir())
    seats = itertools.count()
    while gpus:
        seat = next(seats)
        for gpu in list(gpus):
            lock = folder / f"rldecon-{os.getuid()}-{gpu.uuid}-{seat}.lock"
            if len(gpus) > 1 and not _take(lock):
                continue
            try:
                core.claim_gpu(gpu.device)
                return gpu.device
            except DeviceError:  # It serves one process at a time, and another has it.
                gpus.remove(gpu)
    return None


def gpu_of(worker_id: str) -> str | None:
    """The worker's own GPU, or None without any. GPUs are shared only once each has a worker.

    The system drops a dead worker's lock, so the one that replaces it gets the same GPU. Ranking
    the workers by name or address would not survive that.
    """
    with _turn:
        if worker_id not in _claimed:
            _claimed[worker_id] = _least_used_gpu()
        return _claimed[worker_id]
