"""Richardson-Lucy deconvolution, on the CPU or a CUDA GPU.

`deconvolve` does one frame, a `Plan` does many, and `rl_step` stands in for the TensorFlow step.
`run` takes a recording to its outputs as the command does, and `rldecon.dask` spreads
one over a cluster. `rldecon.psf` makes PSFs.
"""

from . import psf
from ._arrays import CardArray
from ._errors import (
    Cancelled,
    DeviceError,
    Error,
    InputError,
    InputWarning,
    OutOfMemory,
    StorageError,
)
from ._native import Card, core, usable_cards
from ._one_frame import deconvolve
from ._options import PlanOptions
from ._plan import EngineInfo, Plan, RunResult
from ._run import Results, auto_options, merge, run
from ._step import clear_step_cache, rl_step

__version__: str = core.version
del core

__all__ = [
    "Cancelled",
    "Card",
    "CardArray",
    "DeviceError",
    "EngineInfo",
    "Error",
    "InputError",
    "InputWarning",
    "OutOfMemory",
    "Plan",
    "PlanOptions",
    "Results",
    "RunResult",
    "StorageError",
    "auto_options",
    "clear_step_cache",
    "deconvolve",
    "merge",
    "psf",
    "rl_step",
    "run",
    "usable_cards",
]
