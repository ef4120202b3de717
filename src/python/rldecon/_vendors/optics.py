"""What holds of a channel whichever vendor describes it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .._lazy import Channel
from .._reading import files
from .image import positive


def exciting_line(lines: Iterable[Any], emission: float | None) -> float | None:
    """Of the lasers that were on, the nearest below the emission, or else the shortest."""
    known = [line for line in map(positive, lines) if line]
    below = [line for line in known if emission and line < emission]
    return max(below) if below else min(known, default=None)


def completed(channel: Channel, immersion: str = "") -> Channel:
    """With what follows from the file's other statements."""
    return Channel(**files.completed(channel, immersion))
