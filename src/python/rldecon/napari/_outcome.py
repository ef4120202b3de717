"""The results of a run, placed in napari's world over the image that they came from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, warn
from ._layers import LayerInput


@dataclass(frozen=True)
class Axis:
    name: str
    size: int
    scale: float = 1
    translate: float = 0
    unit: Any = "pixel"


def placement(axes: list[Axis]) -> dict[str, Any]:
    """The keywords of a layer with these axes."""
    return {
        "axis_labels": [axis.name for axis in axes],
        "scale": [axis.scale for axis in axes],
        "translate": [axis.translate for axis in axes],
        "units": [axis.unit for axis in axes],
    }


def _along(image: LayerInput, axis: int, name: str, size: int, first: int, step: int = 1) -> Axis:
    scale = image.scale[axis]
    return Axis(name, size, scale * step, image.translate[axis] + first * scale, image.units[axis])


class Grid:
    """Where the voxels of a report's volumes lie."""

    def __init__(self, image: LayerInput, report: dict[str, Any]) -> None:
        plan = report["plans"][0]
        (depth, height, width), (front, top, left) = plan["volume"], plan["corner"]
        self.y = _along(image, -2, "Y", height, top)
        self.x = _along(image, -1, "X", width, left)
        if report["parameters"]["model"] == "volume" and image.z_axis is not None:
            self.z = _along(image, image.z_axis, "Z", depth, front)
            return
        z_step, _, pixel = report["voxel_size_um"]
        if depth > 1 and not (z_step and pixel):
            warn(["the pixel size or the z step is not known, so the voxels are drawn as cubes"])
        scale = abs(self.x.scale) * (z_step / pixel if z_step and pixel else 1)
        self.z = Axis("Z", depth, scale, front * scale, self.x.unit)

    @property
    def axes(self) -> list[Axis]:
        return [self.z, self.y, self.x] if self.z.size > 1 else [self.y, self.x]

    def fit(self, labels: LayerInput) -> NDArray[Any]:
        """The label that napari shows at each voxel. Flat labels go through every depth."""
        data = np.asarray(labels.data)
        # Labels that are painted over a recording's volumes lie at one time point.
        while data.ndim > len(self.axes):
            data = data.max(axis=0)
        shape = tuple(axis.size for axis in self.axes)
        # Those that another program found in an output come without a place of their own. The run
        # knows that from their size, which may be the frame's or that of another run's box.
        has_place = set(labels.scale) != {1} or any(labels.translate)
        if not has_place and data.shape[:-2] == shape[:-2]:
            return data.copy()
        for i in range(-data.ndim, 0):
            axis, size = self.axes[i], data.shape[i]
            world = axis.translate + axis.scale * np.arange(axis.size)
            if labels.units[i].is_compatible_with(axis.unit):
                world = (world * axis.unit).m_as(labels.units[i])
            nearest = np.rint((world - labels.translate[i]) / labels.scale[i]).astype(int)
            data = data.take(nearest, axis=i, mode="clip")
            np.moveaxis(data, i, 0)[(nearest < 0) | (nearest >= size)] = 0
        if not data.any():
            raise InputError(f"the layer {labels.name} has no label within the volume")
        return np.broadcast_to(data, shape).copy()


class Outcome:
    def __init__(
        self,
        image: LayerInput,
        report: dict[str, Any],
        arrays: dict[str, Any],
        labels: NDArray[Any] | None,
        interval: float,
    ) -> None:
        """`arrays` has the outputs by their options' names. A folder of volumes is None."""
        self.image, self.report, self.labels = image, report, labels
        self.interval = interval
        """The seconds from frame to frame, or 0 if they are not known."""
        self.arrays = {name: array for name, array in arrays.items() if array is not None}
        self.frames: list[int] = [frame["frame"] for frame in report["frames"]]
        self.grid = Grid(image, report)

    def _time(self) -> Axis:
        steps = set(np.diff(self.frames).tolist())
        step = steps.pop() if len(steps) == 1 else 1
        if self.image.t_axis is None:
            return Axis("T", len(self.frames), step, self.frames[0])
        return _along(self.image, self.image.t_axis, "T", len(self.frames), self.frames[0], step)

    def _layer(self, kind: str, data: Any, axes: list[Axis]) -> tuple[Any, dict[str, Any]]:
        kept = [axis for axis in axes[:-2] if axis.size > 1] + axes[-2:]
        keywords = {"name": f"{self.image.name} {kind}", "metadata": {"rldecon": self.report}}
        return data.reshape([axis.size for axis in kept]), keywords | placement(kept)

    def layers(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The data and keywords of each image layer."""
        time, space = self._time(), self.grid.axes
        shape = [axis.size for axis in space]
        if "projections" in self.arrays:
            movie = self.arrays["projections"].reshape(time.size, -1, *shape[-2:])
            yield self._layer("projections", movie, [time, Axis("C", movie.shape[1]), *space[-2:]])
        if "summary" in self.arrays:
            summary = self.arrays["summary"].reshape(-1, 3, *shape)
            for i, kind in enumerate(("mean", "deviation", "maximum")):
                yield self._layer(kind, summary[:, i], [Axis("C", len(summary)), *space])
        if "output" in self.arrays:
            volumes = self.arrays["output"].reshape(time.size, -1, *shape)
            yield self._layer("deconvolved", volumes, [time, Axis("C", volumes.shape[1]), *space])
