from collections.abc import Callable, Sequence
from typing import Final, TypeAlias

from ._core import Psf, Settings
from ._lazy import LazyArray
from ._native import Floats

_Triple: TypeAlias = tuple[int, int, int]

class Image:
    frames: Final[int]
    shape: Final[_Triple]
    notes: Final[list[str]]
    def read(self, frame: int, target: Floats) -> None: ...

def open_image(
    name: bytes,
    volumes: bool | None,
    channel: int | None,
    axes: str | None,
    planes: Sequence[bytes],
) -> Image: ...
def describe(
    name: bytes,
) -> tuple[str, list[int], tuple[float | None, float | None, float | None], float | None]: ...
def read_planes(name: bytes, target: Floats) -> None: ...
def list_frames(
    names: Sequence[bytes], volumes: bool, channel: int | None, axes: str, pattern: bytes
) -> tuple[list[tuple[str, int, str, list[str]]], _Triple, list[str]]: ...
def open_psf(name: bytes, settings: Settings) -> tuple[Psf, list[str]]: ...
def use_cache(settings: Settings) -> None: ...
def add_array(settings: Settings, name: bytes, array: LazyArray) -> None: ...
def convert(settings: Settings) -> None: ...
def run(
    settings: Settings,
    expected: str,
    only_marks: bool,
    progress: Callable[[float, int], bool] | None,
) -> tuple[str, list[tuple[str, str]]]: ...
def merge(shards: Sequence[bytes], settings: Settings) -> None: ...
def make_psf(kind: str, settings: Settings) -> tuple[bytearray, str]: ...
