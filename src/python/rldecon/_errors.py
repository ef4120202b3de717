"""What rldecon raises and warns. Messages name an option by its flag: --psf-origin."""

import sys
import warnings
from collections.abc import Iterable


class Error(Exception):
    """The base of rldecon's own exceptions."""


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
    """The progress function returned False."""


class InputWarning(UserWarning):
    """An input is suspect, or was read in a way that had to be chosen."""


def warn(lines: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level, frame = level + 1, frame.f_back
    for line in lines:
        warnings.warn(line, InputWarning, stacklevel=level)
