"""What holds of a channel whichever vendor describes it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._lazy import Channel
from .image import positive

# As objectives and immersions are named. Oil's is that of ISO 8036.
_INDICES = {
    r"sil(icone?)?( ?oil)?": 1.406,
    r"oil": 1.518,
    r"glyc(erol|erine?)?": 1.46,
    r"water|wi|w": 1.333,
    r"air|dry": 1.0,
}
_TRANSMITTED = (
    r"bright[ _-]?field|bf|dic|phase[ _-]?contrast|transmi(ssion|tted)([ _-]?light)?"
    r"|t[ _-]?pmt|pmt[ _-]?trans|esid"
)
# These are also parts of the names of dyes and stains. DiA is a dye.
_TRANSMITTED_ALONE = r"bright|phase|ph[1-4]?|(?-i:DIA)|td|tl|trans"
# Lasers for two-photon excitation tune down to here.
_SHORTEST_INFRARED = 680


def _has_word(pattern: str, text: str) -> bool:
    return bool(re.search(rf"(?<![a-z])({pattern})(?![a-z])", text, re.IGNORECASE))


def exciting_line(lines: Iterable[Any], emission: float | None) -> float | None:
    """Of the lasers that were on, the nearest below the emission, or else the shortest."""
    known = [line for line in map(positive, lines) if line]
    below = [line for line in known if emission and line < emission]
    return max(below) if below else min(known, default=None)


def completed(channel: Channel, immersion: str = "") -> Channel:
    """With what follows from the file's other statements."""
    na, emission, excitation = channel.na or 0, channel.emission, channel.excitation
    words = f"{immersion} {channel.objective}"
    named = [index for pattern, index in _INDICES.items() if _has_word(pattern, words)]
    # An index of 1 beside a liquid's name, or one below the aperture, is a default that nobody set.
    indices = (*named, 1.0) if channel.index == 1 else (channel.index, *named)
    index = next((index for index in indices if index and index > na), None)
    channel = replace(channel, index=index)
    # Acquisition programs call any channel fluorescence unless they are told otherwise.
    if channel.modality != "transmitted" and (
        re.fullmatch(f"{_TRANSMITTED}|{_TRANSMITTED_ALONE}", channel.name.strip(), re.IGNORECASE)
        or (not emission and _has_word(_TRANSMITTED, channel.name))
    ):
        channel = replace(channel, modality="transmitted", method="")
    if channel.modality == "transmitted":
        return replace(channel, emission=None, excitation=None, pinhole=None, pinhole_airy=None)
    is_nonlinear = emission and excitation and excitation > max(emission, _SHORTEST_INFRARED)
    if is_nonlinear and channel.modality == "confocal":
        return replace(channel, modality="other", method="multiphoton")
    return channel
