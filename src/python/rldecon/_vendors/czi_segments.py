"""The segments of a CZI file.

pylibCZIrw gives only compositions, with zeros for what is missing and one tile over the next, and
neither stage positions nor time stamps. So it serves here only to decompress.
"""

from __future__ import annotations

import struct
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .image import Malformed, read_bytes, read_window

# A segment begins with its name, the bytes set aside for it and the bytes in use.
_SEGMENT = struct.Struct("<16sqq")
# Versions, GUIDs, the part's number, and where the directory, metadata and attachments are.
_HEADER = struct.Struct("<ii8x32xiqq4xq")
# A subblock's pixel type, position, part, compression and number of dimensions.
_ENTRY = struct.Struct("<2xiqii6xi")
# A dimension's letter, start, size and stored size.
_DIMENSION = struct.Struct("<c3xii4xi")
_ATTACHMENT = struct.Struct("<12xqi24x80s")
# The type of a sample, and the number of them in a pixel.
_PIXEL_TYPES = {
    0: ("u1", 1),
    1: ("<u2", 1),
    2: ("<f4", 1),
    3: ("u1", 3),
    4: ("<u2", 3),
    8: ("<f4", 3),
}


class Subblock(NamedTuple):
    """One tile of one plane."""

    place: dict[str, int]
    """Along each dimension. Y and X count pixels."""
    shape: tuple[int, int]
    is_plane: bool
    pixel_type: int
    position: int
    compression: int

    def sample_type(self) -> tuple[np.dtype[Any], int]:
        if self.pixel_type not in _PIXEL_TYPES:
            raise Malformed(f"its pixel type {self.pixel_type} is not supported")
        dtype, colours = _PIXEL_TYPES[self.pixel_type]
        return np.dtype(dtype), colours


class Segments:
    def __init__(self, decoder: Any, path: str) -> None:
        self._decoder, self._path = decoder, path
        header = _HEADER.unpack_from(self._segment(0, b"ZISRAWFILE", _HEADER.size))
        major, minor, self._part, self._directory, self._metadata, self._attachments = header
        if major != 1:
            raise Malformed(f"it is of CZI version {major}.{minor}, and only 1 is known")

    def _segment(self, position: int, name: bytes, size: int | None = None) -> bytes:
        found, allocated, used = _SEGMENT.unpack(read_bytes(self._path, position, _SEGMENT.size))
        if found.rstrip(b"\0") != name:
            raise Malformed(
                f"it lacks a {name.decode()} segment: it is damaged, unfinished or no CZI"
            )
        return read_bytes(self._path, position + _SEGMENT.size, size or used or allocated)

    def metadata(self) -> bytes:
        if not self._metadata:
            return b""
        (size,) = struct.unpack("<i", self._segment(self._metadata, b"ZISRAWMETADATA", 4))
        return read_bytes(self._path, self._metadata + _SEGMENT.size + 256, size).rstrip(b"\0")

    def time_stamps(self) -> NDArray[np.float64]:
        """In seconds."""
        if self._attachments:
            (count,) = struct.unpack("<i", self._segment(self._attachments, b"ZISRAWATTDIR", 4))
            entries = read_bytes(self._path, self._attachments + 288, count * _ATTACHMENT.size)
            for position, part, name in _ATTACHMENT.iter_unpack(entries):
                if name.split(b"\0")[0] == b"TimeStamps" and part == self._part:
                    (count,) = struct.unpack("<4xi", read_bytes(self._path, position + 288, 8))
                    return np.frombuffer(read_bytes(self._path, position + 296, 8 * count), "<f8")
        return np.empty(0)

    def subblocks(self) -> Iterator[Subblock]:
        """Without a pyramid's coarser levels."""
        directory = self._segment(self._directory, b"ZISRAWDIRECTORY")
        end = 128
        for _ in range(*struct.unpack_from("<i", directory)):
            pixel_type, position, part, compression, count = _ENTRY.unpack_from(directory, end)
            start, end = end + _ENTRY.size, end + _ENTRY.size + count * _DIMENSION.size
            if part != self._part:
                raise Malformed("it is split over several files. Save it as one in ZEN")
            axes = {
                axis.decode(): rest for axis, *rest in _DIMENSION.iter_unpack(directory[start:end])
            }
            if all(axes[axis][1] == axes[axis][2] for axis in "YX"):
                place = {axis: first for axis, (first, _, _) in axes.items()}
                is_plane = all(
                    size <= 1 for axis, (_, size, _) in axes.items() if axis not in "MYX"
                )
                shape = axes["Y"][1], axes["X"][1]
                yield Subblock(place, shape, is_plane, pixel_type, position, compression)

    def _parts(self, block: Subblock) -> tuple[int, int, int]:
        """Where its tags and its samples begin, and the bytes of the samples."""
        head = self._segment(block.position, b"ZISRAWSUBBLOCK", 16 + _ENTRY.size)
        tags, size = struct.unpack_from("<i4xq", head)
        entry = _ENTRY.size + _ENTRY.unpack_from(head, 16)[-1] * _DIMENSION.size
        start = block.position + _SEGMENT.size + max(256, 16 + entry)
        return start, start + tags, size

    def tags(self, block: Subblock) -> bytes:
        start, end, _ = self._parts(block)
        return read_bytes(self._path, start, end - start)

    def read(self, block: Subblock, colour: int, rows: slice, columns: slice) -> NDArray[Any]:
        dtype, colours = block.sample_type()
        # Colours are stored as blue, green and red.
        sample = max(colours - 1 - colour, 0)
        _, start, size = self._parts(block)
        if block.compression:
            return self._decompress(block, read_bytes(self._path, start, size))[
                rows, columns, sample
            ]
        strides = block.shape[1] * colours * dtype.itemsize, colours * dtype.itemsize
        if size < block.shape[0] * strides[0]:
            raise Malformed("a plane has fewer samples than its size needs")
        return read_window(
            self._path, start + sample * dtype.itemsize, dtype, strides, rows, columns
        )

    def _decompress(self, block: Subblock, data: bytes) -> NDArray[Any]:
        """As the only subblock of a temporary file."""

        def segment(name: bytes, body: bytes) -> bytes:
            return _SEGMENT.pack(name, len(body), len(body)) + body

        height, width = block.shape
        first, second = 544, 1024
        entry = b"DV" + _ENTRY.pack(block.pixel_type, second, 0, block.compression, 3)[2:]
        for axis, size in (b"X", width), (b"Y", height), (b"C", 1):
            entry += _DIMENSION.pack(axis, 0, size, size)
        header = segment(b"ZISRAWFILE", _HEADER.pack(1, 0, 0, first, 0, 0).ljust(512, b"\0"))
        header += segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", 1) + entry)
        head = (struct.pack("<iiq", 0, 0, len(data)) + entry).ljust(256, b"\0")
        with tempfile.NamedTemporaryFile() as file:
            file.write(header.ljust(second, b"\0") + segment(b"ZISRAWSUBBLOCK", head + data))
            file.flush()
            with self._decoder.open_czi(file.name) as alone:
                return np.asarray(alone.read())
