from collections.abc import Callable, Sequence
from typing import TypeAlias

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

class WriteOptions:
    def __init__(
        self,
        dtype: str,
        scale: float,
        compression: str,
        fingerprint: str,
        overwrite: bool,
        resume: bool,
    ) -> None: ...

class Survey:
    def __init__(
        self,
        names: Sequence[bytes],
        other_inputs: Sequence[bytes],
        volumes: bool,
        stack_planes: bool,
        channel: int | None,
        axes: str,
    ) -> None: ...
    @property
    def shape(self) -> _Triple: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def frames(self) -> list[tuple[str, int, str, list[float | None]]]: ...
    def mismatches_with(
        self, name: bytes, shape: Sequence[int], spacing: Sequence[float | None], volumes: bool
    ) -> list[str]: ...
    def prepare_outputs(
        self,
        folder: bytes,
        extension: str,
        volume: Sequence[int],
        write: WriteOptions,
        explain_change: Callable[[str], str],
        input_hash: Callable[[str], str],
    ) -> list[tuple[str, bool]]: ...

def open_image(
    name: bytes, volumes: bool | None, channel: int | None, axes: str | None
) -> Image: ...
def open_psf(
    name: bytes, channel: int | None, axes: str
) -> tuple[Psf, str, list[float | None], list[str]]: ...
def through_cache(folder: bytes, psf: Psf, frame: Sequence[int], settings: Settings) -> Psf: ...
def depth_spacing(z_step: float | None, planes: Sequence[int]) -> float | None: ...
def content_hash(stack: Tensor) -> str: ...
def recorded_parameters(name: bytes) -> str | None: ...
def write_volume(
    name: bytes,
    volume: Tensor,
    options: WriteOptions,
    spacing: Sequence[float | None],
    parameters: str,
) -> int: ...
