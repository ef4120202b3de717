from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ._core import Psf, Settings, Tensor

_Triple: TypeAlias = tuple[int, int, int]

class Image:
    @property
    def frames(self) -> int: ...
    @property
    def shape(self) -> _Triple: ...
    @property
    def notes(self) -> list[str]: ...
    def read(self, frame: int, target: Tensor) -> None: ...

def open_image(
    name: bytes,
    volumes: bool | None,
    channel: int | None,
    axes: str | None,
    planes: Sequence[bytes],
) -> Image: ...
def read_planes(name: bytes, target: Tensor) -> None: ...
def list_frames(
    names: Sequence[bytes], volumes: bool, channel: int | None, axes: str, pattern: bytes
) -> tuple[list[tuple[str, int, str, list[str]]], _Triple, list[str]]: ...
def open_psf(name: bytes, settings: Settings) -> tuple[Psf, str, list[str]]: ...
def through_cache(psf: Psf, frame: Sequence[int], settings: Settings) -> Psf: ...
def add_array(
    settings: Settings,
    name: str,
    shape: Sequence[int],
    kind: str,
    bits: int,
    read: Callable[[int, int, int, int, int], Any],
) -> None: ...
def run(
    settings: Settings, expected: str, progress: Callable[[float, int], bool] | None
) -> tuple[str, list[tuple[str, str]]]: ...
def merge(shards: Sequence[bytes], settings: Settings) -> None: ...
