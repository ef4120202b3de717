"""Nikon's ND2. A frame holds all channels of one step of the experiment's nested loops."""

from __future__ import annotations

import functools
import itertools
import math
import os
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._lazy import Channel, Modality
from .image import (
    OTHER_CHANNEL,
    Image,
    Malformed,
    Triple,
    median_step,
    number,
    plane_offsets,
    positive,
    read_bytes,
)
from .optics import completed, exciting_line

_NEWEST_VERSION = 3
_AXES = {"TimeLoop": "T", "NETimeLoop": "T", "ZStackLoop": "Z", "XYPosLoop": "P"}
# The first of these that is among a channel's flags decides.
_MODALITIES: dict[str, Modality] = {
    **dict.fromkeys(("brightfield", "phaseContrast", "diContrast"), "transmitted"),
    "transmitDetector": "transmitted",
    **dict.fromkeys(("multiphoton", "nonDescannedDetector", "TIRF", "SIM", "iSIM"), "other"),
    **dict.fromkeys(("sora", "liveSR", "RCM", "VCS", "dsdConfocal"), "other"),
    "sweptFieldConfocalSlit": "other",
    **dict.fromkeys(("laserScanConfocal", "spinningDiskConfocal"), "confocal"),
    "sweptFieldConfocalPinhole": "confocal",
    "fluorescence": "widefield",
}
# In micrometres, of Yokogawa's standard disc.
_CSU_PINHOLE = 50.0
_TIMES = b"CustomData|AcqTimesCache!"


def list_images(nd2: Any, path: str) -> list[Callable[[], Image]]:
    with nd2.ND2File(path) as file:
        if file.version[0] > _NEWEST_VERSION:
            version = ".".join(map(str, file.version))
            raise Malformed(f"it is of ND2 version {version}, and only 1 to 3 are known")
        tail = read_bytes(path, os.path.getsize(path) - 40, 32)
        if not file.is_legacy and tail != b"ND2 CHUNK MAP SIGNATURE 0000001!":
            raise Malformed(
                "it lacks its index: the acquisition crashed, or the file was cut short"
            )
        experiment = _Experiment(file)
    return [functools.partial(experiment.image, place) for place in experiment.places()]


class _Experiment:
    def __init__(self, file: Any) -> None:
        self.file, self.lock = file, threading.Lock()
        self.attributes, self.metadata = file.attributes, file.metadata
        self.loops = {_AXES.get(loop.type, f"{i}"): loop for i, loop in enumerate(file.experiment)}
        counts = {axis: loop.count for axis, loop in self.loops.items()}
        counts = counts or {"T": self.attributes.sequenceCount}
        sizes = list(counts.values())
        self.axes = {axis: (sizes[i], math.prod(sizes[i + 1 :])) for i, axis in enumerate(counts)}
        self.others = [axis for axis in counts if axis not in "TZ"]
        self.description = file.text_info.get("description", "")
        self.written = np.arange(self.attributes.sequenceCount if file.is_legacy else 0)
        self.times: NDArray[Any] = np.empty(0)
        self.stage: list[float | None] = [None, None, None]
        if not file.is_legacy:
            # The package gives zeros for a frame that has no chunk, and tells only here.
            reader = file._rdr
            self.written = np.array(sorted(reader._frame_offsets))
            if _TIMES in reader.chunkmap:
                self.times = np.frombuffer(reader._load_chunk(_TIMES), "<f8") / 1e3
            self.stage = [number(reader._cached_raw_metadata().get(f"d{a}Pos")) for a in "ZYX"]
        if not len(self.written):
            raise Malformed("it holds no frame")

    def places(self) -> list[dict[str, int]]:
        ranges = (range(self.axes[axis][0]) for axis in self.others)
        return [dict(zip(self.others, at, strict=True)) for at in itertools.product(*ranges)]

    def image(self, place: dict[str, int]) -> Image:
        attributes = self.attributes
        first = sum(self.axes[axis][1] * i for axis, i in place.items())
        frames = plane_offsets(first, *(self.axes.get(axis, (1, 0)) for axis in "TZ"))
        stored = self.written.take(np.searchsorted(self.written, frames), mode="clip") == frames
        shape = attributes.heightPx, attributes.widthPx
        group = attributes.componentCount // (attributes.channelCount or 1)
        colours = 3 if group == 3 else 1

        channels, notes = self.channels(is_stack=frames.shape[1] > 1)

        def read(t: int, c: int, s: int, z: int, rows: slice, columns: slice) -> NDArray[Any]:
            # Colours are stored as blue, green and red.
            channel, component = divmod(c * colours + colours - 1 - s, group)
            with self.lock, self.file as file:

                def plane(frame: int) -> NDArray[Any]:
                    samples = file.read_frame(frame).reshape(-1, *shape, group)
                    return np.array(samples[channel, rows, columns, component])

                window = plane(frames[t, z])
                if len(channels) > 1 and channels[c].modality != "transmitted" and not window.any():
                    _refuse_one_plane(map(plane, frames[t, stored[t]]), c)
            return window

        volume = self.metadata.channels[0].volume
        x, y = (
            positive(volume.axesCalibration[i])
            if volume.axesCalibrated[i] and volume.axesInterpretation[i] == "distance"
            else None
            for i in range(2)
        )
        step = positive(abs(self.loops["Z"].parameters.stepUm)) if "Z" in self.loops else None
        return Image(
            stored=np.repeat(stored[:, None], attributes.componentCount // colours, axis=1),
            shape=shape,
            colours=colours,
            dtype=self.file.dtype,
            read=read,
            voxel_size=(step, y, x),
            centre=self.centre(place.get("P")),
            frame_interval=self.interval(frames[stored[:, 0], 0]),
            bits=attributes.bitsPerComponentSignificant,
            channels=[
                channel
                for channel, stated in zip(channels, self.metadata.channels, strict=True)
                for _ in range(stated.volume.componentCount // colours)
            ],
            notes=notes,
        )

    def interval(self, frames: NDArray[Any]) -> float | None:
        if measured := median_step(self.times[frames[frames < len(self.times)]]):
            return measured
        if "T" not in self.loops:
            return None
        # An acquisition may have several phases, each with a period of its own.
        timing = self.loops["T"].parameters
        phases = getattr(timing, "periods", [timing])
        periods = {positive(phase.periodDiff.avg) or phase.periodMs for phase in phases}
        return positive(periods.pop(), 1e-3) if len(periods) == 1 else None

    def centre(self, position: int | None) -> Triple:
        if position is None or position >= len(self.loops["P"].parameters.points):
            return self.stage
        points = self.loops["P"].parameters
        x, y, z = map(number, points.points[position].stagePositionUm)
        start, origin = self.stage[0], points.points[0].stagePositionUm.z
        # Each stack begins as far from its point as the first one does.
        if points.isSettingZ and z is not None:
            return z + (start - origin if start else 0), y, x
        return start, y, x

    def channels(self, is_stack: bool) -> tuple[list[Channel], list[str]]:
        """The description lists each channel's devices, and is often truer than its flags."""
        stated = self.metadata.channels
        texts = re.split(r"Plane #\d+:", self.description)[-len(stated) :]
        if len(texts) != len(stated):
            texts = [""] * len(stated)
        has_dyes = any(each.channel.emissionLambdaNm for each in stated)
        # NIS leaves the mode blank where it lists several ports.
        modes = [
            "Observation Mode: Confocal" in text
            or ("Observation Mode: Confocal" in self.description and "Mode:\r\n" in text)
            for text in texts
        ]
        channels, notes = [], []
        for each, text, is_disc in zip(stated, texts, modes, strict=True):
            # In the focal plane, a disc's wide pinholes leave the widefield PSF as it is.
            channels.append(channel := _channel(each, text, has_dyes, is_disc and is_stack))
            if channel.pinhole and not each.microscope.pinholeDiameterUm:
                notes = [
                    "its spinning disc was in use, and is taken to have the standard pinholes of "
                    f"{_CSU_PINHOLE:g} micrometres"
                ]
        return channels, notes


def _refuse_one_plane(stack: Iterator[NDArray[Any]], channel: int) -> None:
    """A channel that is taken at only one depth has zeros in the other frames."""
    recorded = list(itertools.islice(filter(np.any, stack), 2))
    # A detector's offset and noise leave few zeros in what it did record.
    if len(recorded) == 1 and np.median(recorded[0]) > 0:
        raise Malformed(f"channel {channel} has only 1 of the stack's planes. {OTHER_CHANNEL}")


def _channel(stated: Any, devices: str, has_dyes: bool, is_disc: bool) -> Channel:
    lens, dye = stated.microscope, stated.channel
    method = next((flag for flag in _MODALITIES if flag in lens.modalityFlags), "")
    # For a colour camera, the package makes up wavelengths.
    is_grey = stated.volume.componentCount == 1
    emission = positive(dye.emissionLambdaNm) if is_grey else None
    lines = re.findall(r"ExW: *([\d.]+); Power: *[\d.]*[1-9][\d.]*; On", devices)
    excitation = exciting_line(lines, emission) if emission else None
    if is_grey and not (excitation and emission and excitation < emission):
        excitation = positive(dye.excitationLambdaNm)
    colour = dye.color.r << 16 | dye.color.g << 8 | dye.color.b
    pinhole = positive(lens.pinholeDiameterUm)
    if method == "fluorescence":
        lamp = re.search(r"Shutter\((Lida|DIA[^)]*)\): (Active|Open)", devices, re.IGNORECASE)
        if not emission and (lamp or (has_dyes and colour == 0xFFFFFF and not excitation)):
            method = "brightfield"
        elif is_disc:
            method, pinhole = "spinningDiskConfocal", pinhole or _CSU_PINHOLE
    na = positive(lens.objectiveNumericalAperture)
    magnification = positive(lens.objectiveMagnification)
    airy = None
    modality = _MODALITIES.get(method, "unknown")
    if modality == "confocal" and pinhole and na and magnification and emission:
        # Nikon states a pinhole's size in the image plane. With a camera, the zoom is the stand's
        # magnification changer, which comes before it; with a scanner, it is the scan's.
        zoom = 1 if method == "laserScanConfocal" else positive(lens.zoomMagnification) or 1
        airy = pinhole / (magnification * zoom) / (1.22e-3 * emission / na)
    return completed(
        Channel(
            name=dye.name or "",
            colour=colour or None,
            modality=modality,
            method=method,
            objective=lens.objectiveName or "",
            na=na,
            index=positive(lens.immersionRefractiveIndex),
            magnification=magnification,
            emission=emission,
            excitation=excitation,
            pinhole=pinhole if modality != "widefield" else None,
            pinhole_airy=airy,
        )
    )
