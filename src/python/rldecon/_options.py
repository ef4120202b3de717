"""Keywords, checked against the option table and turned into the text that the command takes."""

from __future__ import annotations

import difflib
import numbers
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from ._arrays import Source, as_tensor, is_file_name
from ._errors import InputError
from ._native import FileName, core


class PlanOptions(TypedDict, total=False):
    """Each is the flag of `rldecon run` with that name. None is the same as leaving one out.

    These are hints for editors and type checkers. The option table decides what is accepted.
    """

    model: Literal["light-field", "volume"] | None
    convention: Literal["centered", "tf", "flfm"] | None
    normalize: Literal["auto", "plane", "stack", "none"] | None
    boundary: Literal["auto", "wrap", "pad"] | None
    background: float | Literal["auto"] | Source | None
    """A level, an image, or as text the nine levels of a 3 x 3 grid."""
    mask: Source | None
    field_stop: Sequence[Sequence[float]] | Sequence[float] | Literal["auto", "none"] | None
    """Triples of (y, x, radius)."""
    field: tuple[float, float, float] | Literal["none"] | None
    ignore_zeros: bool | None
    saturation: float | Literal["none"] | None
    support: tuple[float, float, float] | Literal["auto", "none"] | Source | None
    """(y, x, radius), or a mask."""
    box: int | None
    crop: Sequence[int] | None
    """(y, x, height, width), or (z, y, x, depth, height, width)."""

    offset: float | Literal["auto"] | Source | None
    """A level, an image, or a stack of dark frames."""
    gain: float | None
    read_noise: float | None
    hot_pixels: Sequence[Sequence[int]] | Literal["auto", "none"] | None
    """Pairs of (y, x). These, `offset`, `field_stop` and `support` need a frame to be "auto"."""

    psf_background: float | Literal["auto", "none"] | None
    psf_trim: float | None
    psf_origin: Sequence[int] | Literal["auto"] | None
    planes: slice | Sequence[int] | None
    psf_channel: int | None
    psf_axes: str | None
    psf_roll: Sequence[int] | None
    cache: FileName | None

    method: Literal["plain", "momentum", "fast"] | None
    accelerate: bool | None
    tv: float | None
    track_divergence: bool | None
    """Measures the I-divergence at every iteration, which `stop` needs."""

    device: str | None
    threads: int | None
    simd: Literal["auto", "portable", "avx2", "avx512"] | None
    engine: Literal["auto", "cufft", "fused"] | None
    views: Literal["auto", "on", "off"] | None
    batch: int | None


OPTIONS = {option.name: option for option in core.option_table() if option.name != "json"}
# These take a list, with a value for each channel.
_OPTICS = ("microscope", "na", "index", "wavelength", "excitation", "pinhole", "thickness")
_CHOOSABLE = ("offset", "support", "hot_pixels", "field_stop", "stop")


def refuse_unknown(options: Mapping[str, Any], known: list[str], owner: str) -> None:
    for name in options.keys() - known:
        advice = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, known, 1))
        if owner == "a plan" and name in OPTIONS:
            advice = " It is one of rldecon.run."
        raise TypeError(f"{owner} has no option {name!r}.{advice}")


def given_options(options: Mapping[str, Any], *, for_plan: bool = True) -> dict[str, Any]:
    """Those that are set. Raises TypeError for a name that does not exist."""
    known = [name for name, option in OPTIONS.items() if option.for_plans or not for_plan]
    refuse_unknown(options, known, "a plan" if for_plan else "a run")
    return {name: value for name, value in options.items() if not _is_unset(name, value)}


def _is_unset(name: str, value: Any) -> bool:
    if value is False:
        return OPTIONS[name].type == "path" and not OPTIONS[name].takes_image
    if name in ("hot_pixels", "field_stop") and np.size(value) == 0:
        return True
    return value is None or (name.endswith("axes") and value == "")


def is_number(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _from_text(value: Any, name: str, kind: type) -> Any:
    """Any keyword may be given as its flag's text."""
    try:
        return kind(value) if isinstance(value, str) else value
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{name}: {value!r} is not {wanted}") from None


def as_number(value: Any, name: str) -> float:
    value = _from_text(value, name, float)
    if not is_number(value):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if abs(float(value)) > float(np.finfo(np.float32).max):
        raise InputError(f"{name} is beyond float32's range at {value}")
    return float(value)


def as_whole(value: Any, name: str) -> int:
    value = _from_text(value, name, int)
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
    if isinstance(value, str) and value in ("true", "false"):
        return value == "true"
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
    return as_tensor(init, "init") if is_image("init", init) else as_number(init, "init")


def keeps_going(
    progress: Callable[[Any, int], object] | None,
) -> Callable[[float, int], bool] | None:
    """Only False cancels: a function that draws a bar may return None, or anything."""
    if progress is None:
        return None
    if not callable(progress):
        raise TypeError(f"progress must be a function, not {progress!r}")

    def ask(done: float, total: int) -> bool:
        answer = progress(done, total)
        return not isinstance(answer, bool | np.bool_) or bool(answer)

    return ask


def needed_to_stop(stop: object) -> dict[str, Any]:
    """The options that a plan needs for runs with this tolerance."""
    return {"track_divergence": True} if as_number(stop, "stop") > 0 else {}


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def has_auto_value(options: Mapping[str, Any]) -> bool:
    """Whether one of them is an "auto" that only a look at the frames can decide."""
    return any(is_auto(options.get(name)) for name in _CHOOSABLE)


def asks_to_choose(options: Mapping[str, Any]) -> bool:
    """Whether these options, all of them set, need the frames before a plan can be made."""
    by_default = options.get("convention") not in ("tf", "flfm")
    return as_switch(options.get("auto", by_default), "auto") or has_auto_value(options)


def with_choices(options: Mapping[str, Any], report: dict[str, Any]) -> dict[str, Any]:
    """Options that repeat the run of `report`, and leave nothing to choose."""
    kept = {k: v for k, v in options.items() if not (k in _CHOOSABLE and is_auto(v))}
    return {**kept, **report.get("auto", {}).get("options", {}), "auto": False}


def is_image(name: str, value: Any) -> bool:
    """Whether this option is given as an array or a file."""
    option = OPTIONS[name]
    if not option.takes_image or isinstance(value, str):
        return option.takes_image and option.names_image(os.fsencode(value))
    if option.type == "numbers":
        flat = isinstance(value, tuple | list) or getattr(value, "ndim", None) == 1
        return not (flat and all(map(is_number, value)))
    return option.type != "number" or not is_number(value)


def picked_planes(value: slice, depth: int) -> range:
    if not (planes := range(depth)[value]):
        raise InputError(f"planes={value!r} picks none of the PSF's {depth} planes")
    return planes


def text_of(name: str, value: Any, kind: str) -> str | os.PathLike[str]:
    if isinstance(value, str):
        return value
    if name in _OPTICS and np.ndim(value) == 1:
        return "/".join("" if own is None else str(text_of(name, own, kind)) for own in value)
    if name == "psf_order":
        return ",".join(map(str, value))
    if kind == "whole":
        return str(as_whole(value, name))
    if kind in ("number", "size"):
        return repr(as_number(value, name))
    if kind == "numbers":
        return ",".join(repr(float(number)) for number in np.ravel(value))
    if kind == "ranges" and isinstance(value, slice):
        ends = (value.start, value.stop, value.step)
        return ":".join("" if end is None else str(as_whole(end, name)) for end in ends)
    if name == "hot_pixels":
        value = np.ravel(value)
    if kind in ("wholes", "ranges"):
        if not (wholes := as_wholes([value] if is_number(value) else value, name)):
            raise InputError(f"{name}={value!r} picks none")
        return ",".join(map(str, wholes))
    if kind == "path" and is_file_name(value):
        return value
    raise TypeError(
        f"{name} must be a {'file name' if kind == 'path' else 'string'}, not {value!r}"
    )


def set_option(settings: core.Settings, option: core.Option, value: Any) -> None:
    """Any but an array."""
    if option.type == "toggle":
        settings.set(option, b"true" if as_switch(value, option.name) else b"false")
    elif option.takes_image and isinstance(value, os.PathLike):
        settings.set_image(option, os.fsencode(value))
    else:
        settings.set(option, os.fsencode(text_of(option.name, value, option.type)))
