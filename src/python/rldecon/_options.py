"""The options of a plan, from keywords to the solver's own."""

from __future__ import annotations

import difflib
import numbers
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from ._arrays import FileName, Source, as_tensor
from ._errors import InputError
from ._native import core


class PlanOptions(TypedDict, total=False):
    """Each is the flag of `rldecon run` with that name. None is the same as leaving one out."""

    model: Literal["light-field", "volume"] | None
    convention: Literal["centered", "tf", "flfm"] | None
    normalize: Literal["auto", "plane", "stack", "none"] | None
    boundary: Literal["auto", "wrap", "pad"] | None
    background: float | Literal["auto"] | Source | None
    mask: Source | None
    saturation: float | None
    support: tuple[float, float, float] | Source | None
    """(y, x, radius), or a mask."""
    crop: Sequence[int] | None
    """(y, x, height, width), or (z, y, x, depth, height, width)."""

    psf_background: float | Literal["auto"] | None
    psf_origin: Sequence[int] | Literal["auto"] | None
    planes: slice | Sequence[int] | None
    psf_channel: int | None
    psf_axes: str | None
    cache: FileName | None

    accelerate: bool | None
    tv: float | None
    track_divergence: bool | None
    """Measures the I-divergence at every iteration, which `stop` needs."""

    device: str | None
    threads: int | None
    simd: Literal["auto", "portable", "avx2", "avx512"] | None
    engine: Literal["auto", "cufft", "fused"] | None


_WORDS = ("model", "convention", "normalize", "boundary", "device", "simd", "engine")
_ESTIMATED = ("background", "psf_background", "psf_origin")
_LEVELS = ("background", "psf_background", "saturation", "tv")
_IMAGES = ("background", "mask", "support")
_SWITCHES = ("accelerate", "track_divergence")
_ABOUT_THE_PSF_FILE = ("psf_channel", "psf_axes", "cache")


def given_options(options: PlanOptions) -> dict[str, Any]:
    """Those that are not None. Raises TypeError for a name that does not exist."""
    known = PlanOptions.__annotations__
    for name in options.keys() - known.keys():
        advice = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, known, 1))
        raise TypeError(f"a plan has no option {name!r}.{advice}")
    return {name: value for name, value in options.items() if value is not None}


def is_number(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def as_number(value: Any, name: str) -> float:
    if not is_number(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if abs(float(value)) > float(np.finfo(np.float32).max):
        raise InputError(f"{name} is beyond float32's range at {value}")
    return float(value)


def as_whole(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} takes whole numbers, not {value!r}")
    if abs(operator.index(value)) >= 2**31:
        raise InputError(f"{name} is too large at {value}")
    return operator.index(value)


def as_wholes(values: Any, name: str, counts: tuple[int, ...] = ()) -> list[int]:
    if isinstance(values, str) or not np.iterable(values):
        raise TypeError(f"{name} must be a sequence of whole numbers, not {values!r}")
    wholes = [as_whole(value, name) for value in values]
    if counts and len(wholes) not in counts:
        raise InputError(f"{name} takes {counts[0]} or {counts[1]} numbers, not {len(wholes)}")
    return wholes


def as_switch(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def start_from(init: object, warm_start: object = False) -> bool | float | core.Tensor:
    """A level, a volume, or else whether to start warm."""
    warm = as_switch(warm_start, "warm_start")
    if init is None:
        return warm
    if warm:
        raise InputError("init and warm_start both say where to start: give only one")
    return as_number(init, "init") if is_number(init) else as_tensor(init, "init")


def needed_to_stop(stop: object) -> dict[str, Any]:
    """The options that a plan needs for runs with this tolerance."""
    return {"track_divergence": True} if as_number(stop, "stop") > 0 else {}


def is_disc(name: str, value: Any) -> bool:
    flat = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return name == "support" and flat and all(map(is_number, value))


def is_image(name: str, value: object) -> bool:
    """Whether this option is given as an array or a file."""
    if name == "background" and (is_number(value) or _is_auto(value)):
        return False
    return name in _IMAGES and not is_disc(name, value)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _choose(settings: core.Settings, name: str, word: object) -> None:
    if not isinstance(word, str):
        raise TypeError(f"{name} must be a string, not {word!r}")
    try:
        settings.choose(name, word)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _planes_of(value: object, depth: int) -> list[int]:
    planes = list(range(depth)[value]) if isinstance(value, slice) else as_wholes(value, "planes")
    if not planes:
        raise InputError(f"planes={value!r} picks none of the PSF's {depth} planes")
    return planes


def settings_from(given: dict[str, Any], psf_depth: int, frame_depth: int) -> core.Settings:
    settings = core.Settings()
    for name, value in given.items():
        if name in _WORDS:
            _choose(settings, name, value)
        elif name in _ESTIMATED and _is_auto(value):
            settings.estimate(name)
        elif is_image(name, value):
            settings.set_image(name, as_tensor(value, name))
        elif name in _LEVELS:
            settings.set_level(name, as_number(value, name))
        elif name in _SWITCHES:
            settings.set_count(name, as_switch(value, name))
        elif name == "threads":
            settings.set_count(name, as_whole(value, name))
        elif name == "support":
            if len(value) != 3:
                raise InputError(f"support is (y, x, radius) or a mask, not {value!r}")
            settings.set_disc(*map(float, value))
        elif name == "psf_origin":
            settings.set_origin([0, *as_wholes(value, name, (2, 3))][-3:])
        elif name == "planes":
            settings.set_planes(_planes_of(value, psf_depth))
        elif name == "crop":
            box = as_wholes(value, name, (4, 6))
            corner, sides = box[: len(box) // 2], box[len(box) // 2 :]
            settings.set_crop([0, *corner][-3:], [frame_depth, *sides][-3:])
        else:
            assert name in _ABOUT_THE_PSF_FILE, name
    return settings
