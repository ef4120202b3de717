"""What rldecon raises and warns. Messages name an option by its flag: --psf-origin."""

import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A file's name must not be able to send commands to a terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


class Error(Exception):
    """The base of rldecon's own exceptions."""

    def __str__(self) -> str:
        return super().__str__().translate(_CONTROLS)


class InputError(Error, ValueError):
    """The data or the options are wrong. A plan stays usable."""


class DeviceError(Error, RuntimeError):
    """The device is missing or has failed."""


class OutOfMemory(DeviceError, MemoryError):
    """The job does not fit. `bytes_needed` says what would."""

    def __init__(self, message: str, bytes_needed: int = 0) -> None:
        super().__init__(message)
        self.bytes_needed = bytes_needed


class StorageError(Error, OSError):
    """Writing failed: a full disk, a quota, a failing drive."""


class Cancelled(Error):
    """The progress function returned False, or `cancel` was set."""


class InputWarning(UserWarning):
    """An input is suspect, or was read in a way that had to be chosen."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting_warnings(lines: list[str]) -> Iterator[None]:
    """Unlike warnings.catch_warnings, it leaves other threads alone."""
    token = _collected.set(lines)
    try:
        yield
    finally:
        _collected.reset(token)


def warn(lines: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    if (collected := _collected.get()) is not None:
        collected.extend(lines)
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level, frame = level + 1, frame.f_back
    for line in lines:
        warnings.warn(line.translate(_CONTROLS), InputWarning, stacklevel=level)
