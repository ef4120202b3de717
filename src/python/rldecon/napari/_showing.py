"""Puts a run's results into the viewer."""

from __future__ import annotations

from typing import Any

import dask.array
import numpy as np
from napari.layers import Image

from ._axes import placement
from ._channels import FILE, file_of
from ._outcome import Outcome

_LOOKS = ("name", "visible", "colormap", "contrast_limits", "gamma", "blending", "opacity")


def _reshaped(array: Any, ndim: int) -> Any:
    """With an axis of size 1 before Y, if it has one too few. It is neither copied nor read."""
    if array.ndim == ndim:
        return array
    if not isinstance(array, np.ndarray | dask.array.Array):
        array = dask.array.from_array(array, (1,) * (array.ndim - 2) + (-1, -1), name=False)
    return array[..., None, :, :]


def _give_depth(viewer: Any, outcome: Outcome) -> None:
    if (axes := outcome.axes_for_image()) is None or outcome.image.is_rgb:
        return
    places = viewer.dims.point[-outcome.image.layers[0].ndim : -2][: len(axes) - 3]
    for layer in outcome.image.layers:
        if not layer.multiscale:
            layer.data = _reshaped(layer.data, len(axes))
            for name, value in placement(axes).items():
                setattr(layer, name, value)
        elif layer in viewer.layers:
            # napari cannot give a multiscale layer another axis, so a new one takes its place.
            looks = {name: getattr(layer, name) for name in _LOOKS}
            levels = [_reshaped(level, len(axes)) for level in layer.data]
            metadata = layer.metadata | {FILE: file_of(layer)}
            deeper = Image(levels, multiscale=True, metadata=metadata, **looks, **placement(axes))
            index = viewer.layers.index(layer)
            del viewer.layers[index]
            viewer.layers.insert(index, deeper)
    for axis, place in enumerate(places, -len(axes)):
        viewer.dims.set_point(axis, place)


def show(viewer: Any, outcome: Outcome) -> list[Any]:
    """Returns the new layers."""
    results = list(outcome.layers())
    _give_depth(viewer, outcome)
    has_channels, added = any(looks["blending"] == "additive" for _, looks in results), []
    for data, looks in results:
        if has_channels and looks["blending"] != "additive":
            # Otherwise the channels below would be added to one that is viewed alone.
            for layer in viewer.layers:
                if layer in outcome.image.layers or "rldecon" in layer.metadata:
                    layer.visible = False
        added.append(viewer.add_image(data, **looks))
    z = outcome.grid.z
    if added and "Z" in added[-1].axis_labels:
        axis = added[-1].axis_labels.index("Z") - added[-1].ndim
        plane = round((viewer.dims.point[axis] - z.translate) / z.scale)
        if "Z" not in outcome.grid.roles or plane not in range(z.size):
            viewer.dims.set_point(axis, z.translate + z.scale * (z.size // 2))
    return added
