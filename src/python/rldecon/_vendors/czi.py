"""Zeiss's CZI. Its directory lists the planes and tiles there are; its XML, those planned."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from .._lazy import Channel
from .czi_channels import czi_channels
from .czi_segments import Segments, Subblock
from .image import Image, Malformed, Triple, median_step, number, plane_offsets, positive

_IMAGE = "Metadata/Information/Image"
# Scene, rotation, illumination, phase, view and block: each is an image of its own.
_SEPARATE = "SRIHVB"

Box: TypeAlias = tuple[int, int, int, int]
"""Top, left, bottom and right."""
Planes: TypeAlias = dict[tuple[int, ...], list[Subblock]]
"""The tiles at each T, C and Z."""


def _box(blocks: Iterable[Subblock]) -> Box:
    tops, lefts, bottoms, rights = zip(
        *(
            (b.place["Y"], b.place["X"], b.place["Y"] + b.shape[0], b.place["X"] + b.shape[1])
            for b in blocks
        ),
        strict=True,
    )
    return min(tops), min(lefts), max(bottoms), max(rights)


def _covers(tiles: Iterable[Box], whole: Box) -> bool:
    """Each band of rows between the tiles' edges is swept from left to right."""
    tops, lefts, bottoms, rights = np.array(sorted(tiles, key=lambda box: box[1])).T
    for row in {whole[0], *bottoms} - {whole[2]}:
        crossing = (tops <= row) & (row < bottoms)
        reached = np.maximum.accumulate([whole[1], *rights[crossing]])
        if (reached < [*lefts[crossing], whole[3]]).any():
            return False
    return True


def _grouped(blocks: Iterable[Subblock], axes: str) -> Planes:
    groups = defaultdict(list)
    for block in blocks:
        groups[tuple(block.place.get(axis, 0) for axis in axes)].append(block)
    return dict(sorted(groups.items()))


def list_images(decoder: Any, path: str) -> list[Callable[[], Image]]:
    segments = Segments(decoder, path)
    # Where tiles overlap, the one with the higher M is on top.
    blocks = sorted(segments.subblocks(), key=lambda block: block.place.get("M", 0))
    xml = ElementTree.fromstring(segments.metadata() or "<ImageDocument/>")
    channels = czi_channels(xml)
    if len({block.place.get("H", 0) for block in blocks}) > 1:
        # Each is one position of an ApoTome's or a SIM's grid, or one element of a detector.
        channels = [
            each
            if each.modality in ("other", "transmitted")
            else replace(each, modality="other", method="raw phases")
            for each in channels
        ]
    used = sorted({block.place.get("C", 0) for block in blocks})
    # A subset may keep its channels' numbers, and describe only those.
    numbered = dict(
        zip(used, channels, strict=True) if len(used) == len(channels) else enumerate(channels)
    )
    file = _File(segments, xml, {c: numbered.get(c, Channel()) for c in used})
    images: list[Callable[[], Image]] = []
    for (index, *_), scene in _grouped(blocks, _SEPARATE).items():
        whole, planes = _box(scene), _grouped(scene, "TCZ")
        most = max(map(len, planes.values()))
        full = {at: tiles for at, tiles in planes.items() if len(tiles) == most}
        layouts = {tuple(_box([tile]) for tile in tiles) for tiles in full.values()}
        # If it stopped within its first frame, the tiles that were finished are still of use.
        has_whole_frame = {at[0] for at in planes} - {at[0] for at in planes.keys() - full.keys()}
        if has_whole_frame and all(_covers(layout, whole) for layout in layouts):
            images.append(functools.partial(file.image, planes, whole, most, whole))
            continue
        parts = _grouped(scene, "M")
        if any(
            len(tiles) > 1 for part in parts.values() for tiles in _grouped(part, "TCZ").values()
        ):
            parts = _grouped(scene, "MYX")
        for i, part in enumerate(parts.values()):
            note = (
                f"scene {index} has gaps between its tiles or unfinished ones, so each is an "
                f"image. This is tile {i} of {len(parts)}"
            )
            notes = [note] if len(parts) > 1 else []
            images.append(
                functools.partial(file.image, _grouped(part, "TCZ"), None, 1, whole, notes)
            )
    return images


@dataclass(frozen=True)
class _File:
    segments: Segments
    xml: ElementTree.Element
    channels: dict[int, Channel]

    def image(
        self, planes: Planes, area: Box | None, tiles: int, scene: Box, notes: Iterable[str] = ()
    ) -> Image:
        """A whole plane has `tiles` within `area`. Without one, each plane is its only tile."""
        notes = list(notes)
        blocks = [block for plane in planes.values() for block in plane]
        if not all(block.is_plane for block in blocks):
            raise Malformed("it is not stored as planes of y and x, as with a line scan")
        if area is None and len({block.shape for block in blocks}) > 1:
            raise Malformed("its planes are of different sizes")
        top, left, bottom, right = box = area or _box(blocks[:1])
        types = {block.pixel_type: block for block in blocks}.values()
        dtypes, colours = zip(*(block.sample_type() for block in types), strict=True)
        dtype = np.result_type(*dtypes)
        ts, cs, zs = (sorted(set(along)) for along in zip(*planes, strict=True))
        if len(cs) < len(self.channels):
            notes.append(f"this image has only the file's channels {cs}")
        channels = [self.channels[c] for c in cs]
        sizes = ts[-1] - ts[0] + 1, len(cs), zs[-1] - zs[0] + 1
        # The place in `found` of each plane's tiles.
        numbers = plane_offsets(-1, *((size, 0) for size in sizes))
        found = list(planes.values())
        for i, (t, c, z) in enumerate(planes):
            if len(found[i]) == tiles or _covers((_box([tile]) for tile in found[i]), box):
                numbers[t - ts[0], cs.index(c), z - zs[0]] = i
        for c, channel in enumerate(channels):
            if (
                channel.modality == "transmitted"
                and sizes[2] > 1 == (numbers[:, c] >= 0).sum(1).max()
            ):
                numbers[:, c] = numbers[:, c].max(axis=1, keepdims=True)
                notes.append(
                    f"channel {c} is one plane of transmitted light, repeated at each depth"
                )

        def read(t: int, c: int, s: int, z: int, rows: slice, columns: slice) -> NDArray[Any]:
            window = np.empty((rows.stop - rows.start, columns.stop - columns.start), dtype)
            for tile in found[numbers[t, c, z]]:
                corner = (tile.place["Y"] - top, tile.place["X"] - left) if area else (0, 0)
                source, target = [], []
                for wanted, at, size in zip((rows, columns), corner, tile.shape, strict=True):
                    start, stop = max(wanted.start, at), min(wanted.stop, at + size)
                    source.append(slice(start - at, stop - at))
                    target.append(slice(start - wanted.start, stop - wanted.start))
                if all(part.start < part.stop for part in source):
                    window[tuple(target)] = self.segments.read(tile, s, *source)
            return window

        voxel_size = [
            positive(self.xml.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value"), 1e6)
            for axis in "ZYX"
        ]
        return Image(
            stored=numbers >= 0,
            shape=(bottom - top, right - left),
            colours=max(colours),
            dtype=dtype,
            read=read,
            voxel_size=voxel_size,
            centre=self.centre(blocks[0], box, scene, voxel_size),
            frame_interval=self.interval() if len(ts) > 1 else None,
            bits=int(positive(self.xml.findtext(f"{_IMAGE}/ComponentBitCount")) or 0),
            channels=channels,
            notes=notes,
        )

    def interval(self) -> float | None:
        positions = f"{_IMAGE}/Dimensions/T/Positions"
        offsets = self.xml.findtext(f"{positions}/List/Offsets", "").split()
        return (
            median_step(np.array([number(offset) for offset in offsets], float))
            or median_step(self.segments.time_stamps())
            or positive(self.xml.findtext(f"{positions}/Interval/Increment"))
        )

    def centre(self, first: Subblock, box: Box, scene: Box, voxel_size: Triple) -> Triple:
        """From the middle of its first tile, or else from that of its scene."""
        tags = dict(re.findall(rb"<(\w+)Position>([^<]*)", self.segments.tags(first)))
        z, y, x = (number(tags.get(name)) for name in (b"Focus", b"StageY", b"StageX"))
        around = _box([first])
        stated = self.xml.find(
            f"{_IMAGE}/Dimensions/S/Scenes/Scene[@Index='{first.place.get('S', 0)}']"
        )
        if (x is None or y is None) and stated is not None:
            around = scene
            if (point := stated.find("Positions/Position")) is not None:
                z, y, x = (number(point.get(axis)) for axis in "ZYX")
            else:
                x, y = map(number, stated.findtext("CenterPosition", "").partition(",")[::2])
        y, x = (
            at + (box[i] + box[i + 2] - around[i] - around[i + 2]) / 2 * step
            if at is not None and step
            else None
            for i, (at, step) in enumerate(zip((y, x), voxel_size[1:], strict=True))
        )
        return z, y, x
