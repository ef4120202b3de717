"""Loads the solver, and lists the GPUs that it can use."""

import os
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from _rldecon_launcher.libraries import naming_missing_libraries

with naming_missing_libraries():
    from . import _core as core

__all__ = ["Card", "FileName", "Floats", "core", "usable_cards"]

FileName: TypeAlias = str | os.PathLike[str]
Floats: TypeAlias = NDArray[np.float32]

# A child of fork has none of OpenMP's threads, and would wait for them for ever.
os.register_at_fork(before=core.dismiss_threads)


class Card(NamedTuple):
    device: str
    """As the `device` option takes it: "cuda:0"."""
    name: str
    uuid: str
    """The same in every process, whichever GPUs are visible to it."""


def usable_cards() -> list[Card]:
    """The GPUs that a plan can be made on. Without a driver there are none."""
    return [Card(f"cuda:{index}", name, uuid) for index, name, uuid in core.usable_cards()]
