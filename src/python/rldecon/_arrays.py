"""Turns whatever the caller holds into contiguous float32, where it already lies."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InputError
from ._native import FileName, Floats, core


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


Source: TypeAlias = ArrayLike | SupportsDLPack | FileName | core.Tensor

_DLPACK_CUDA = 2
_LEGACY_DEFAULT_STREAM = 1
_DLPACK_BFLOAT = 4
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", _DLPACK_BFLOAT: "u", 5: "c", 6: "b"}


class CardArray:
    """float32 samples on a CUDA GPU. `torch.from_dlpack` and its like take one without a copy.

    Results come as these when the input was on a GPU. `CardArray(array)` puts any array there.
    """

    def __init__(self, array: Source, card: int = 0) -> None:
        tensor = as_tensor(array, "the array")
        if tensor.gpu != card:
            tensor = core.on_gpu(card, tensor.shape, on_host(tensor))
        self._tensor = tensor

    @property
    def card(self) -> int:
        assert self._tensor.gpu is not None
        return self._tensor.gpu

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._tensor.shape)

    def numpy(self) -> Floats:
        """A copy on the host."""
        return to_numpy(self._tensor)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on a GPU cannot be seen from the host without a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **request: Any) -> Any:
        return self._tensor.exported().__dlpack__(**request)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.card

    def __reduce__(self) -> tuple[Any, ...]:
        return CardArray, (self.numpy(), self.card)

    def __repr__(self) -> str:
        return f"CardArray(shape={self.shape}, card={self.card})"


# NumPy unless the data is on a GPU or `out` is given, which types cannot tell.
Volume: TypeAlias = Floats | Any


def is_file_name(value: object) -> TypeGuard[FileName]:
    return isinstance(value, str | os.PathLike)


def _extent(shape: Sequence[int], strides: Sequence[int], itemsize: int, first: int = 0) -> range:
    """The bytes that an array's samples lie within, if the first is at `first`."""
    reaches = [stride * (side - 1) for stride, side in zip(strides, shape, strict=True)]
    start = first + sum(reach for reach in reaches if reach < 0)
    return range(start, start + sum(map(abs, reaches)) + itemsize)


def to_numpy(tensor: core.Tensor) -> NDArray[Any]:
    """A copy on the host, whatever the tensor's type, strides and device."""
    code, bits, lanes = tensor.dtype
    if code not in _DLPACK_KINDS or lanes != 1 or bits % 8:
        raise TypeError(f"samples of DLPack type {code} and {bits} bits are not supported")
    dtype = np.dtype(f"{_DLPACK_KINDS[code]}{bits // 8}")
    if 0 in tensor.shape:
        return np.empty(tensor.shape, dtype)
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    extent = _extent(tensor.shape, strides, dtype.itemsize)
    span = np.empty(len(extent), np.uint8)
    tensor.copy_span(extent.start, span)
    array: NDArray[Any] = np.ndarray(tensor.shape, dtype, span, -extent.start, strides)
    if code == _DLPACK_BFLOAT:  # the upper half of a float32
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array


def _borrowed(array: NDArray[Any]) -> core.Tensor:
    tensor = core.borrow(array, to_write=False)
    assert tensor is not None
    return tensor


def _as_floats(value: object, name: str) -> Floats:
    array = np.asarray(as_sliceable(value, name))
    try:
        with np.errstate(over="raise", under="ignore", invalid="ignore"):
            return np.require(array, np.float32, ["C_CONTIGUOUS", "ALIGNED"])
    except FloatingPointError:
        raise InputError(f"{name} has values beyond float32's range. Rescale it.") from None


def _borrow_foreign(value: Any, *, to_write: bool) -> core.Tensor | None:
    tensor = core.borrow(value, to_write)
    if tensor is not None and tensor.gpu is not None:
        try:
            # This has the owner put its pending work ahead of the default stream, which we await.
            value.__dlpack__(stream=_LEGACY_DEFAULT_STREAM)
        except (AttributeError, BufferError, RuntimeError, TypeError):
            core.finish_all_work(tensor.gpu)  # TensorFlow, for one, takes no stream.
    return tensor


def _foreign_tensor(value: object) -> core.Tensor | None:
    if isinstance(value, core.Tensor):
        return value
    if isinstance(value, CardArray):
        return value._tensor
    if isinstance(value, np.ndarray):
        return None
    if hasattr(value, "resolve_neg"):  # PyTorch lends a lazily negated tensor without its sign.
        value = value.resolve_neg()
    # Older TensorFlow has no __dlpack__, but the binding knows how to ask it.
    if hasattr(value, "__dlpack__") or type(value).__module__.startswith("tensorflow"):
        return _borrow_foreign(value, to_write=False)
    return None


def as_tensor(value: object, name: str, *, is_frame: bool = False) -> core.Tensor:
    """An image or a stack. It is copied only if its type or its order makes that necessary."""
    if is_file_name(value):
        from ._reading import read_stack

        value = read_stack(value, is_frame=is_frame)
    foreign = _foreign_tensor(value)
    if foreign is not None and foreign.plain:
        tensor = foreign
    elif foreign is not None and (on_its_gpu := foreign.integers_as_floats()) is not None:
        tensor = on_its_gpu
    else:
        tensor = _borrowed(_as_floats(value if foreign is None else to_numpy(foreign), name))
    if len(tensor.shape) not in (2, 3) or 0 in tensor.shape:
        raise InputError(f"{name} must be an image or a stack, but has shape {tuple(tensor.shape)}")
    if foreign is not None and foreign.gpu is not None and tensor.gpu is None:
        return core.on_gpu(foreign.gpu, tensor.shape, tensor)
    return tensor


def as_sliceable(value: Any, name: str) -> Any:
    """An array in its own type. One that reads lazily, as h5py's and Zarr's do, is left unread."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} is a masked array. Fill it, and give the mask as mask=.")
    if not isinstance(getattr(value, "dtype", None), np.dtype) or hasattr(value, "__dlpack__"):
        foreign = _foreign_tensor(value)
        value = np.asarray(value) if foreign is None else to_numpy(foreign)
    if value.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {value.dtype}")
    return value


def as_frame(value: object) -> core.Tensor:
    return as_tensor(value, "the image", is_frame=True)


def on_host(tensor: core.Tensor) -> core.Tensor:
    return tensor if tensor.gpu is None else _borrowed(to_numpy(tensor))


def as_writable(out: object) -> core.Tensor:
    # Their arrays share memory with others, but DLPack may not mark them as read-only.
    immutable = type(out).__module__.startswith(("tensorflow", "jax"))
    # Nor can older DLPack say so for anyone else, where these two protocols can.
    for protocol in ("__array_interface__", "__cuda_array_interface__"):
        with contextlib.suppress(AttributeError, RuntimeError, TypeError):
            immutable = immutable or bool(getattr(out, protocol)["data"][1])
    tensor = None if immutable else _borrow_foreign(out, to_write=True)
    if tensor is None or not tensor.plain:
        raise InputError("out must be a writable, C-contiguous float32 array")
    return tensor


def as_target(out: object, shape: Sequence[int]) -> core.Tensor:
    """`out`, to be filled in place with a volume of `shape`."""
    tensor = as_writable(out)
    if three_sides(tensor.shape) != three_sides(shape) or len(tensor.shape) < 2:
        raise InputError(f"out has shape {tuple(tensor.shape)}, but the result {tuple(shape)}")
    return tensor


def _addresses(value: object) -> range:
    """Those that an array's samples lie within. CUDA gives the host and each GPU their own."""
    if isinstance(value, np.ndarray):
        return _extent(value.shape, value.strides, value.itemsize, value.ctypes.data)
    if (tensor := _foreign_tensor(value)) is None:
        return range(0)
    size = tensor.dtype[1] // 8
    return _extent(tensor.shape, [stride * size for stride in tensor.strides], size, tensor.address)


def refuse_overlap(out: object, **inputs: object) -> None:
    """Only `init` may be `out` itself, to iterate in place. Any other input would be lost."""
    ours = _addresses(out)
    for name, value in inputs.items() if ours else ():
        theirs = _addresses(value)
        in_place = name == "init" and theirs == ours
        if max(ours.start, theirs.start) < min(ours.stop, theirs.stop) and not in_place:
            raise InputError(f"out shares memory with {name}, which it would overwrite")


def gpu_holding(out: object) -> int | None:
    tensor = None if out is None else _foreign_tensor(out)
    return None if tensor is None else tensor.gpu


def empty_volume(shape: Sequence[int], gpu: int | None) -> Volume:
    if gpu is None:
        return np.empty(shape, np.float32)
    volume = CardArray.__new__(CardArray)
    volume._tensor = core.on_gpu(gpu, shape, None)
    return volume


def three_sides(shape: Sequence[int]) -> tuple[int, ...]:
    """An image is a stack of depth 1."""
    return (1,) * (3 - len(shape)) + tuple(shape)
