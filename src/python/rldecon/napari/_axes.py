"""An axis of a layer, and its place in napari's world."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Axis:
    name: str
    size: int
    scale: float = 1
    translate: float = 0
    unit: Any = "pixel"

    def part(self, name: str, size: int, first: int, step: int = 1) -> Axis:
        return Axis(name, size, self.scale * step, self.translate + first * self.scale, self.unit)

    def collapsed(self) -> Axis:
        """One sample as thick as the whole axis, which napari shows wherever its slider is."""
        centre = self.translate + self.scale * (self.size - 1) / 2
        return replace(self, size=1, scale=self.scale * self.size, translate=centre)


def exact(length: float) -> float:
    """A multiple of 2^-36, so that sums of these have no rounding error.

    napari truncates a slider's range over its step, so a rounding error hides the last plane.
    """
    return round(length * 2**36) / 2**36


def placement(axes: list[Axis]) -> dict[str, Any]:
    """The keywords of a layer with these axes."""
    return {
        "axis_labels": [axis.name for axis in axes],
        "scale": [axis.scale for axis in axes],
        "translate": [axis.translate for axis in axes],
        "units": [axis.unit for axis in axes],
    }
