from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Triple: TypeAlias = tuple[int, int, int]

version: str

class Tensor:
    gpu: Final[int | None]
    address: Final[int]
    plain: Final[bool]
    shape: Final[list[int]]
    strides: Final[list[int]]
    dtype: Final[_Triple]
    def copy_span(self, offset: int, target: NDArray[np.uint8]) -> None: ...
    def fill_from(self, source: Tensor) -> None: ...
    def integers_as_floats(self) -> Tensor | None: ...
    def fingerprint(self, threads: int) -> int: ...
    def exported(self) -> Any: ...

class Option:
    name: Final[str]
    type: Final[str]
    value_name: Final[str]
    help: Final[str]
    group: Final[str]
    takes_image: Final[bool]
    on_by_default: Final[bool]
    for_plans: Final[bool]
    def names_image(self, text: bytes) -> bool: ...

class Settings:
    keeps_going: Callable[[int, int], bool] | None
    def set(self, option: Option, text: bytes) -> None: ...
    def set_image(self, option: Option, input: bytes) -> None: ...
    default_iterations: Final[int]
    warnings: Final[list[str]]

class Psf:
    def __init__(self, stack: Tensor) -> None: ...
    hash: Final[str]
    shape: Final[_Triple]
    stored_model: Final[str | None]

class Plan:
    def __init__(
        self, psf: Psf, frame: Sequence[int], settings: Settings, images: dict[str, Tensor]
    ) -> None: ...
    volume_shape: Final[_Triple]
    corner: Final[_Triple]
    psf_origin: Final[_Triple]
    views: Final[int]
    batch: Final[int]
    engine: Final[tuple[str, str, str, str, str, int, int]]
    def run(
        self,
        frames: Sequence[Tensor],
        iterations: int,
        init: bool | float | Tensor,
        stop: float,
        progress: Callable[[int, int], bool] | None,
    ) -> list[tuple[int, list[float], float, int] | str]: ...
    def read_volume(self, target: Tensor, frame: int) -> None: ...
    def project(self, volume: Tensor) -> NDArray[np.float32]: ...
    def back_project(self, frame: Tensor) -> NDArray[np.float32]: ...
    def host_volume(self) -> NDArray[np.float32]: ...

def option_table() -> list[Option]: ...
def psf_option_table(kind: str) -> list[Option]: ...
def finish_all_work(gpu: int) -> None: ...
def borrow(array: object, to_write: bool) -> Tensor | None: ...
def on_gpu(gpu: int, shape: Sequence[int], source: Tensor | None) -> Tensor: ...
def check_run(
    psf: Psf,
    frame: Sequence[int],
    settings: Settings,
    images: dict[str, Tensor],
    iterations: int,
    init: bool | float | Tensor,
    stop: float,
) -> _Triple: ...
def usable_cards() -> list[tuple[int, str, str]]: ...
def claim_gpu(device: str) -> None: ...
def dismiss_threads() -> None: ...
