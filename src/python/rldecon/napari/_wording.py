"""What the form calls each option, and messages that name its fields in place of flags."""

from __future__ import annotations

import re
from typing import Any

from .._options import OPTIONS

_LABELS = {"na": "NA", "index": "immersion index", "wavelength": "emission"}
_UNITS = {
    **dict.fromkeys(("pixel_size", "z_step", "thickness", "depth"), "µm"),
    **dict.fromkeys(("wavelength", "excitation"), "nm"),
    "pinhole": "Airy units",
    "frame_interval": "s",
}
_SHORT_FLAGS = {"-n": "iterations", "-o": "output"}
_FLAG = re.compile(r"(?<![^\s(])(--[a-z]+(?:-[a-z]+)*|-[no])(?![\w-]|\.\w)")
# A longer value, such as the discs of a field stop, says little and fills the screen.
_LONGEST_VALUE = 24


def label_of(option: str) -> str:
    return _LABELS.get(option, option.replace("_", " ").replace("psf", "PSF"))


def label_with_unit(option: str) -> str:
    return label_of(option) + (f" ({_UNITS[option]})" if option in _UNITS else "")


def _option_of(flag: str) -> str:
    return _SHORT_FLAGS.get(flag, flag[2:].removeprefix("no-").replace("-", "_"))


def options_in(message: str) -> list[str]:
    return [_option_of(flag) for flag in _FLAG.findall(message)]


def naming_fields(message: str) -> str:
    def field(flag: re.Match[str]) -> str:
        if (option := _option_of(flag[0])) not in OPTIONS:
            return flag[0]
        return f"“{label_of(option)}”" + " unticked" * flag[0].startswith("--no-")

    # The field says what it takes, as N or NANOMETRES does after a flag.
    for option in {*options_in(message)} & OPTIONS.keys():
        flag = "--" + option.replace("_", "-")
        usage = re.escape(f"{flag} {OPTIONS[option].value_name}")
        message = (
            re.sub(rf"{usage}(?![\w,]\w|\w)", flag, message)
            if OPTIONS[option].value_name
            else message
        )
    return _FLAG.sub(field, message)


def choices_in(report: dict[str, Any]) -> str:
    """Empty if the run was not to choose."""
    if "auto" not in report:
        return ""
    _, *words = _FLAG.split(report["auto"]["flags"])
    chosen = [
        label_of(_option_of(flag)) + value.rstrip() * (len(value) <= _LONGEST_VALUE)
        for flag, value in zip(words[::2], words[1::2], strict=True)
    ]
    return f"Chose {'; '.join(chosen) or 'nothing'}."
