"""Vendors' files as a layer for each channel of each scene, and the sample."""

from __future__ import annotations

import math
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import dask.array
import numpy as np
from napari.utils.notifications import show_warning
from numpy.typing import NDArray

from .._errors import InputError
from .._lazy import Channel, LazyArray
from .._reading import read_stack
from .._vendors import images_in, open_vendor_file
from ._axes import Axis, exact, placement
from ._channels import CHANNEL, FILE, IS_SOLVING, PLANES

LayerData: TypeAlias = tuple[Any, dict[str, Any], str]

# For channels whose file gives them none.
_COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")


def sample_light_field() -> list[LayerData]:
    layers = []
    for name, axes in (("psf", "ZYX"), ("frame", "YX")):
        file = str(Path(__file__).with_name("sample") / f"{name}.tif")
        looks = {"name": name, "visible": name == "frame", "metadata": {FILE: file}}
        looks["axis_labels"] = list(axes)
        layers.append((read_stack(file, is_frame=False), looks, "image"))
    return layers


class _Planes:
    """Some planes of a scene, for Dask. `numbers` has each one's number in the file."""

    def __init__(self, scene: LazyArray, numbers: NDArray[np.intp]) -> None:
        self._scene, self._numbers = scene, numbers
        self.shape, self.dtype = numbers.shape + scene.shape[-2:], scene.dtype
        self.ndim = len(self.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        key += (slice(None),) * (self.ndim - len(key))
        numbers, (height, width) = np.asarray(self._numbers[key[:-2]]), self.shape[-2:]
        planes = np.zeros((*numbers.shape, height, width), self.dtype)
        for place, number in np.ndenumerate(numbers):
            try:
                plane = self._scene.read(int(number), 0, 0, height, width, 0)
                planes[place] = plane.view(self.dtype)
            except InputError:
                # The viewer shows it black, because an error would stop it from showing the rest.
                if IS_SOLVING.get():
                    raise
        return planes[(..., *key[-2:])]


def _axes_of(scene: LazyArray, front: float) -> list[Axis]:
    """The run's own axes, but for the channels'. `front` is the place of the first plane."""
    sizes = dict(zip(scene.labels, scene.shape, strict=True))
    (z, y, x), (_, top, left) = scene.voxel_size, scene.position
    steps = {
        "T": (exact(scene.frame_interval), 0, "s"),
        "Z": (exact(z), exact(front), "um"),
        "Y": (y, top or 0, "um"),
        "X": (x, left or 0, "um"),
    }
    return [
        Axis(name, sizes[name], *(step if step[0] else ()))
        for name, step in steps.items()
        if sizes.get(name, 1) > 1 or name in "YX"
    ]


def _colormap(channel: Channel, number: int, count: int) -> str:
    if channel.modality == "transmitted" or channel.colour == 0xFFFFFF:
        return "gray"
    if channel.colour:
        return f"#{channel.colour:06x}"
    return _COLOURS[number % len(_COLOURS)] if count > 1 else "gray"


def _channel_layers(name: str, scene: LazyArray, axes: list[Axis]) -> Iterator[LayerData]:
    colours = [i for i, label in enumerate(scene.labels) if label in ("C", "S")]
    numbers = np.arange(math.prod(scene.shape[:-2])).reshape(scene.shape[:-2])
    count = math.prod(scene.shape[i] for i in colours)
    numbers = np.moveaxis(numbers, colours, range(len(colours)))
    numbers = numbers.reshape(count, *(axis.size for axis in axes[:-2]))
    if dict(zip(scene.labels, scene.shape, strict=True)).get("S", 1) == count == 3:
        channels = [Channel(c, 0xFF0000 >> 8 * i) for i, c in enumerate(("red", "green", "blue"))]
    else:
        channels = scene.channels if len(scene.channels) == count else [Channel()] * count
    shown = [i for i, one in enumerate(channels) if one.modality != "transmitted"] or range(count)
    for i, channel in enumerate(channels):
        planes = _Planes(scene, numbers[i, ...])
        data = dask.array.from_array(
            planes,
            chunks=(1,) * (planes.ndim - 2) + planes.shape[-2:],
            name=PLANES + uuid.uuid4().hex,
            fancy=False,
            meta=np.empty((0,) * planes.ndim, planes.dtype),
        )
        middle = planes[tuple(size // 2 for size in planes.shape[:-2])]
        limits = float(middle.min()), float(middle.max())
        looks = {
            "name": (channel.name or f"channel {i}") if count > 1 else Path(name).stem,
            "colormap": _colormap(channel, i, count),
            "blending": "additive" if count > 1 else "translucent",
            # Added to the others, transmitted light would drown them.
            "visible": i in shown,
            # Otherwise the slider would span all of uint16, of which cameras fill little.
            "contrast_limits": limits if limits[0] < limits[1] < math.inf else None,
            "rgb": False,
            "metadata": {FILE: name, CHANNEL: i},
        }
        yield data, looks | placement(axes), "image"


def _scenes_in(path: str) -> dict[str, LazyArray]:
    """By the names that the command takes. One that cannot be read spoils no other."""
    count, scenes = len(images_in(path, path)), {}
    for name in [f"{path}:{i}" for i in range(count)] if count > 1 else [path]:
        try:
            scenes[name] = open_vendor_file(name)
        except InputError as error:
            if not scenes and name in (path, f"{path}:{count - 1}"):
                raise
            show_warning(str(error))
    if notes := dict.fromkeys(note for scene in scenes.values() for note in scene.notes):
        show_warning(f"{Path(path).name}: " + "\n".join(notes))
    return scenes


def _layers_in(path: str) -> Iterator[LayerData]:
    scenes, places = _scenes_in(path), set()
    # Scenes are focused one by one, and would each need their own part of the Z slider.
    front = next(iter(scenes.values())).position[0] or 0
    for name, scene in scenes.items():
        axes = _axes_of(scene, front)
        place = axes[-2].translate, axes[-1].translate
        for data, looks, kind in _channel_layers(name, scene, axes):
            if name != path:
                looks["name"] += f" (scene {name.rpartition(':')[2]})"
            looks["visible"] &= place not in places
            yield data, looks, kind
        places.add(place)


def _read(paths: str | list[str]) -> list[LayerData]:
    names = paths if isinstance(paths, list) else [paths]
    return [layer for name in names for layer in _layers_in(os.path.abspath(name))]


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]]:
    """napari asks this only of the files that napari.yaml lists."""
    return _read
