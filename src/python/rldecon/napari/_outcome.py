"""The results of a run, placed in napari's world over the image that they came from."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, warn
from ._axes import Axis, exact, placement
from ._layers import LayerInput


class Grid:
    """Where the voxels of a report's volumes lie."""

    def __init__(self, image: LayerInput, report: dict[str, Any]) -> None:
        plan = report["plans"][0]
        (depth, height, width), (front, top, left) = plan["volume"], plan["corner"]
        self._image = image
        self.roles = image.roles(is_stack=report["parameters"]["model"] == "volume")
        self.y = image.axes[-2].part("Y", height, top)
        self.x = image.axes[-1].part("X", width, left)
        if "Z" in self.roles:
            self.z = image.axes[self.roles["Z"]].part("Z", depth, front)
            return
        z_step, _, pixel = report["voxel_size_um"]
        if depth > 1 and not (z_step and pixel):
            warn(["the pixel size or the z step is not known, so the voxels are drawn as cubes"])
        scale = exact(abs(self.x.scale) * (z_step / pixel if z_step and pixel else 1))
        self.z = Axis("Z", depth, scale, front * scale, self.x.unit)

    @property
    def axes(self) -> list[Axis]:
        return [self.z, self.y, self.x] if self.z.size > 1 else [self.y, self.x]

    def fit(self, labels: LayerInput) -> NDArray[Any]:
        """The label that napari shows at each voxel. Flat labels go through every depth."""
        data, shape = np.asarray(labels.data), tuple(axis.size for axis in self.axes)
        on_frames = (
            "Z" not in self.roles and data.shape == self._image.data.shape[self._image.is_stacked :]
        )
        # Labels that are painted over a recording or its volumes lie at one time point.
        while data.ndim > (2 if on_frames and data.shape[0] != shape[0] else len(shape)):
            data = data.max(axis=0)
        # Those that another program found in an output come without a place of their own. The run
        # knows that from their size, which may be the frame's or that of another run's box.
        has_place = any(axis.scale != 1 or axis.translate for axis in labels.axes)
        if not has_place and data.shape[:-2] == shape[:-2]:
            return data.copy()
        for i in range(-data.ndim, 0):
            axis, own = self.axes[i], labels.axes[i]
            world = axis.translate + axis.scale * np.arange(axis.size)
            if own.unit.is_compatible_with(axis.unit):
                world = (world * axis.unit).m_as(own.unit)
            nearest = np.rint((world - own.translate) / own.scale).astype(int)
            data = data.take(nearest, axis=i, mode="clip")
            np.moveaxis(data, i, 0)[(nearest < 0) | (nearest >= own.size)] = 0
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
        self._is_split = image.is_stacked
        self._outer = self._outer_axes()

    def _outer_axes(self) -> dict[str | int, Axis]:
        """The sliders that the image and its results share, by their roles or else by number."""
        roles = {axis: letter for letter, axis in self.grid.roles.items()}
        outer: dict[str | int, Axis] = {
            roles.get(i, i): replace(axis, name=roles.get(i, axis.name))
            for i, axis in list(enumerate(self.image.axes))[self._is_split : -2]
        }
        if "Z" not in outer and self.grid.z.size > 1:
            if outer and outer[last := list(outer)[-1]].size == 1:
                del outer[last]
            outer["Z"] = self.grid.z.collapsed()
        return outer

    def axes_for_image(self) -> list[Axis] | None:
        """napari lines layers up by their last axes, so a light field's T needs a Z after it."""
        own = self.image.axes[self._is_split :]
        if "Z" in self.grid.roles or "Z" not in self._outer or len(own) == 2:
            return None
        return [*self._outer.values(), replace(own[-2], name="Y"), replace(own[-1], name="X")]

    def _placed(self, data: Any, own: dict[str, Axis]) -> tuple[Any, list[Axis]]:
        """`data` has the axes `own`, then Y and X. It is seen all along any other slider."""
        own = {k: axis for k, axis in own.items() if k in self._outer or axis.size > 1}
        order = [*(letter for letter in own if letter not in self._outer), *self._outer]
        # Where a layer has no axis, napari shows it all along that slider too.
        order = list(itertools.dropwhile(lambda k: isinstance(k, str) and k not in own, order))
        axes = [own.get(str(k)) or self._outer[k].collapsed() for k in order]
        axes += [self.grid.y, self.grid.x]
        data = data.reshape(*(axis.size for axis in own.values()), *data.shape[-2:])
        data = data.transpose(*(list(own).index(str(k)) for k in order if k in own), -2, -1)
        return data.reshape([axis.size for axis in axes]), axes

    def _layers(self, kind: str, data: Any, **own: Axis) -> Iterator[tuple[Any, dict[str, Any]]]:
        """`data` has its channels first. They get a layer each, unless the image has their axis."""
        first = self.report["parameters"].get("channel") or 0
        if "C" in self._outer:
            own, data = {"C": self._outer["C"].part("C", len(data), first), **own}, data[None]
        for i, channel in enumerate(data):
            placed, axes = self._placed(channel, own)
            name, colormap = self._name_and_colormap(first + i, len(data))
            is_copy = len(data) > 1 and self._is_transmitted(i)
            yield (
                placed,
                placement(axes)
                | {
                    "name": f"{name} {'copied' if is_copy and kind == 'deconvolved' else kind}",
                    "colormap": colormap,
                    "blending": "additive" if i else "translucent_no_depth",
                    "visible": not is_copy,
                    "rgb": False,
                    "metadata": {"rldecon": self.report},
                },
            )

    def _is_transmitted(self, channel: int) -> bool:
        if "optics" in self.report:
            return bool(self.report["optics"][channel]["psf"] == "transmitted")
        return any(
            one.modality == "transmitted" for one in self.image.header.channels[channel:][:1]
        )

    def _name_and_colormap(self, channel: int, count: int) -> tuple[str, Any]:
        source = self.image.layers[channel % len(self.image.layers)]
        if self.image.is_rgb:
            colour = ("red", "green", "blue", "gray")[channel]
            return f"{source.name} {colour}", colour
        name = source.name + f" channel {channel}" * (count > len(self.image.layers))
        return name, "magma" if count == 1 and source.colormap.name == "gray" else source.colormap

    def layers(self) -> Iterator[tuple[Any, dict[str, Any]]]:
        """The data and keywords of each image layer."""
        steps = set(np.diff(self.frames).tolist())
        step = steps.pop() if len(steps) == 1 else 1
        time = self._outer.get("T", Axis("T", 1)).part("T", len(self.frames), self.frames[0], step)
        z, plane = self.grid.z, (self.grid.y.size, self.grid.x.size)
        if "projections" in self.arrays:
            movie = self.arrays["projections"].reshape(time.size, -1, *plane)
            yield from self._layers("projections", movie.swapaxes(0, 1), T=time)
        if "summary" in self.arrays:
            summary = self.arrays["summary"].reshape(-1, 3, z.size, *plane)
            for i, kind in enumerate(("mean", "deviation", "maximum")):
                yield from self._layers(kind, summary[:, i], Z=z)
        if "output" in self.arrays:
            volumes = self.arrays["output"].reshape(time.size, -1, z.size, *plane)
            yield from self._layers("deconvolved", volumes.swapaxes(0, 1), T=time, Z=z)
