"""Puts a run's results into the viewer."""

from __future__ import annotations

from typing import Any

import dask.array
import numpy as np

from ._axes import placement
from ._outcome import Outcome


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
        levels = [
            _reshaped(level, len(axes))
            for level in (layer.data if layer.multiscale else [layer.data])
        ]
        layer.data = levels if layer.multiscale else levels[0]
        for name, value in placement(axes).items():
            setattr(layer, name, value)
    for axis, place in enumerate(places, -len(axes)):
        viewer.dims.set_point(axis, place)


def show(viewer: Any, outcome: Outcome) -> list[Any]:
    """Returns the new layers."""
    results = list(outcome.layers())
    _give_depth(viewer, outcome)
    if any(keywords["blending"] == "additive" for _, keywords in results):
        # Otherwise the raw channels would be added to a result's channel that is viewed alone.
        for layer in outcome.image.layers:
            layer.visible = False
    added = [viewer.add_image(data, **keywords) for data, keywords in results]
    z = outcome.grid.z
    if added and "Z" in added[-1].axis_labels:
        axis = added[-1].axis_labels.index("Z") - added[-1].ndim
        plane = round((viewer.dims.point[axis] - z.translate) / z.scale)
        if "Z" not in outcome.grid.roles or plane not in range(z.size):
            viewer.dims.set_point(axis, z.translate + z.scale * (z.size // 2))
    return added
