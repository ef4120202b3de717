"""ND2, CZI, LIF and DeltaVision files, read a plane at a time by their own Python packages."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._lazy import Channel, LazyArray

_MICROMETRES_A_METRE = 1e6


@contextlib.contextmanager
def _naming_errors(name: str) -> Iterator[None]:
    """Each package has exceptions of its own for a damaged file, and none promises which."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{name}: cannot read it: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class _Image:
    """Sliced as an array of T, C, S, Z, Y, X, with `fixed` places along any other axes."""

    sizes: dict[str, int]
    dtype: np.dtype[Any]
    plane: Callable[[dict[str, int]], NDArray[Any]]
    """Gives Y, X at a place along every other axis."""
    voxel_size: tuple[float, float, float]
    frame_interval: float = 0
    optics: list[Channel] = field(default_factory=list)
    """One for each channel, one for all, or none."""
    fixed: dict[str, int] = field(default_factory=dict)
    name: str = ""

    @property
    def dims(self) -> list[str]:
        return [axis for axis in "TCSZ" if axis in self.sizes] + ["Y", "X"]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.get(axis, 1) for axis in self.dims)

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        with _naming_errors(self.name):
            plane = self.plane(self.fixed | dict(zip(self.dims, key[:-2], strict=False)))
            return np.array(plane[key[-2:]])

    def each_position(self) -> Iterator[_Image]:
        """Positions, tiles, views and the like are images of their own."""
        others = [axis for axis in self.sizes if axis not in self.dims]
        for place in itertools.product(*(range(self.sizes[axis]) for axis in others)):
            yield replace(self, fixed=dict(zip(others, place, strict=True)))


def _plane_of(array: Any, axes: Any, place: dict[str, int]) -> NDArray[Any]:
    return np.asarray(array[tuple(place.get(axis, slice(None)) for axis in axes)])


def _optics(na: Any, index: Any, emission: Any = None, excitation: Any = None) -> Channel:
    """Files give 0, -1, nothing or any text for what they do not know."""

    def known(value: Any) -> float | None:
        try:
            return float(value) if float(value) > 0 else None
        except (TypeError, ValueError):
            return None

    return Channel(
        na=known(na), index=known(index), emission=known(emission), excitation=known(excitation)
    )


def _nd2_images(nd2: Any, path: str, stack: contextlib.ExitStack) -> Iterator[_Image]:
    file = stack.enter_context(nd2.ND2File(path))
    loops = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"}
    within = [axis for axis in file.sizes if axis not in loops]

    def plane(place: dict[str, int]) -> NDArray[Any]:
        number = 0
        for axis, size in loops.items():
            number = number * size + place[axis]
        # The package would give zeros.
        if number >= file.attributes.sequenceCount:
            raise InputError(f"{path}: the acquisition stopped before this frame")
        return _plane_of(file.read_frame(number), within, place)

    x, y, z = file.voxel_size()
    optics = []
    if not file.is_legacy:
        known = file.metadata.channels[0].volume.axesCalibrated
        x, y, z = np.where(known, (x, y, z), 0)
        for each in file.metadata.channels:
            lens, dye = each.microscope, each.channel
            objective = lens.objectiveNumericalAperture, lens.immersionRefractiveIndex
            optics.append(_optics(*objective, dye.emissionLambdaNm, dye.excitationLambdaNm))
    # An acquisition may have several phases, each with a period of its own.
    timing = [loop.parameters for loop in file.experiment if loop.type.endswith("TimeLoop")]
    periods = [phase.periodMs for loop in timing for phase in getattr(loop, "periods", [loop])]
    interval = periods[0] / 1e3 if len(periods) == 1 else 0
    yield _Image(dict(file.sizes), file.dtype, plane, (z, y, x), interval, optics)


def _czi_optics(metadata: ElementTree.Element) -> list[Channel]:
    lenses = metadata.findall(".//Information/Instrument/Objectives/Objective")
    lens = lenses[0] if len(lenses) == 1 else ElementTree.Element("Objective")
    index = metadata.findtext(".//Information/Image/ObjectiveSettings/RefractiveIndex")
    objective = lens.findtext("LensNA"), index or lens.findtext("ImmersionRefractiveIndex")
    return [
        _optics(
            *objective, dye.findtext("EmissionWavelength"), dye.findtext("ExcitationWavelength")
        )
        for dye in metadata.iterfind(".//Information/Image/Dimensions/Channels/Channel")
    ]


def _czi_images(czi: Any, path: str, stack: contextlib.ExitStack) -> Iterator[_Image]:
    file = stack.enter_context(czi.open_czi(path))
    metadata = ElementTree.fromstring(file.raw_metadata)
    z, y, x = (
        _MICROMETRES_A_METRE * float(metadata.findtext(f".//Distance[@Id='{axis}']/Value") or 0)
        for axis in "ZYX"
    )
    interval = float(metadata.findtext(".//Dimensions/T/Positions/Interval/Increment") or 0)
    types = set(file.pixel_types.values())
    if len(types) > 1:
        raise InputError(f"{path}: its channels are of different types: {', '.join(sorted(types))}")
    whole = {None: file.total_bounding_rectangle_no_pyramid}
    for scene, area in (file.scenes_bounding_rectangle_no_pyramid or whole).items():

        def plane(place: dict[str, int], scene: Any = scene, area: Any = area) -> NDArray[Any]:
            # Colours are stored as blue, green and red.
            return np.asarray(file.read(area, place, scene)[..., -1 - place.get("S", 0)])

        pixel = file.read((area.x, area.y, 1, 1), scene=scene)
        sizes = {axis: end - start for axis, (start, end) in file.total_bounding_box.items()}
        sizes |= {"S": pixel.shape[-1], "Y": area.h, "X": area.w}
        yield _Image(sizes, pixel.dtype, plane, (z, y, x), interval, _czi_optics(metadata))


def _lif_images(liffile: Any, path: str, stack: contextlib.ExitStack) -> Iterator[_Image]:
    for image in stack.enter_context(liffile.LifFile(path)).images:
        # Lifetime data and scans of a line or of x and z are no images to deconvolve.
        if not isinstance(image, liffile.LifImage) or not {"Y", "X"} <= image.sizes.keys():
            continue

        def plane(place: dict[str, int], image: Any = image) -> NDArray[Any]:
            within = image.frames.frame_dims
            frame = image.frame(**{axis: i for axis, i in place.items() if axis not in within})
            if not {"Y", "X"} <= set(within):
                raise InputError(f"{path}: {image.name} is not stored as planes of y and x")
            return _plane_of(frame, within, place)

        steps = {axis: abs(at[1] - at[0]) for axis, at in image.coords.items()}
        z, y, x = (_MICROMETRES_A_METRE * steps.get(axis, 0) for axis in "ZYX")
        settings = image.xml_element.findall("Data/Image/Attachment//*[@NumericalAperture]")[:1]
        optics = [_optics(s.get("NumericalAperture"), s.get("RefractionIndex")) for s in settings]
        yield _Image(dict(image.sizes), image.dtype, plane, (z, y, x), steps.get("T", 0), optics)


def _deltavision_images(mrc: Any, path: str, stack: contextlib.ExitStack) -> Iterator[_Image]:
    file = stack.enter_context(mrc.DVFile(path))
    # The header has them as float32, in which 0.2 is 0.20000000298.
    x, y, z = (float(f"{size:.7g}") for size in file.voxel_size)
    na = importlib.import_module("mrc.lenses").D.get(file.hdr.lens_num, {}).get("lensNA")
    waves = (getattr(file.hdr, f"wave{c + 1}", None) for c in range(file.sizes["C"]))
    optics = [_optics(na, None, wave) for wave in waves]
    yield _Image(
        file.sizes, file.dtype, lambda at: _plane_of(file.data, file.axes, at), (z, y, x), 0, optics
    )


# src/formats/vendor_files.cpp has these extensions too.
_READERS = {
    ".nd2": ("nd2", _nd2_images),
    ".czi": ("pylibCZIrw.czi", _czi_images),
    ".lif": ("liffile", _lif_images),
    ".dv": ("mrc", _deltavision_images),
    ".r3d": ("mrc", _deltavision_images),
}


def _split(name: str) -> tuple[str, str]:
    """The file, and what follows its colon. A name that exists as it stands is never split."""
    path, colon, number = name.rpartition(":")
    return (path, number) if colon and not os.path.exists(name) else (name, "")


def open_vendor_file(name: str, stack: contextlib.ExitStack) -> LazyArray:
    """`a.nd2`, or `a.nd2:2` for one of its positions or scenes. It is open until `stack` ends."""
    path, number = _split(name)
    module, images_in = _READERS[os.path.splitext(path)[1].lower()]
    try:
        package = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{name}: {error}. Reading it needs: pip install {module.partition('.')[0]}"
        ) from None
    with _naming_errors(name):
        images = [one for image in images_in(package, path, stack) for one in image.each_position()]
    if not images:
        raise InputError(f"{name}: it holds no image with a y and an x axis")
    choices = f"it holds the images 0 to {len(images) - 1}"
    if number and not (number.isdecimal() and int(number) < len(images)):
        raise InputError(f"{name}: there is no image {number!r}; {choices}")
    image = replace(images[int(number or 0)], name=name)
    if image.dtype.kind not in "biuf":
        raise InputError(f"{name}: it must hold real numbers, not {image.dtype}")
    lazy = LazyArray(image, name, image.voxel_size, image.frame_interval, image.optics)
    lazy.files, lazy.has_unknown_file = [os.fsencode(path)], False
    lazy.image_count = len(images)
    if len(images) > 1 and not number:
        lazy.notes.append(f"{choices}; reading the first. Name another as in {path}:1")
    return lazy
