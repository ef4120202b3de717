"""Shared by the tests of file formats: sample arrays, checks, and TIFFs as vendors write them."""

import json
import resource
import struct
import subprocess

import h5py
import numpy as np
import pytest
import tifffile


def pattern(shape, dtype="uint16"):
    """Random samples over the type's whole range, so that no mix-up of order or bytes hides."""
    random = np.random.default_rng(7)
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return random.normal(0, 100, shape).astype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    limits = np.iinfo(dtype)
    native = dtype.newbyteorder("=")
    return random.integers(limits.min, limits.max, shape, native, endpoint=True).astype(dtype)


def probe(rldecon, *arguments):
    """Runs tests/formats/probe, which is built beside the program."""
    program = rldecon.binary.with_name("rldecon_io_probe")
    result = subprocess.run(
        [program, *map(str, arguments)], capture_output=True, check=False, cwd=rldecon.folder
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_reads(rldecon, path, expected, axes, notes=0):
    """Checks `info`, and every sample when read whole and in windows. Returns the report."""
    result = rldecon("info", path, "--json")
    info = json.loads(result.stdout)
    assert (info["shape"], info["axes"]) == (list(expected.shape), axes)
    assert info["dtype"] == expected.dtype.name
    assert len(result.stderr.splitlines()) == len(info["notes"]) == notes
    values = expected.astype(np.float64)
    assert (info["min"], info["max"]) == (values.min(), values.max())
    # The two sums differ only in their order.
    assert info["mean"] == pytest.approx(values.mean(), abs=1e-12 * np.abs(values).max())

    planes = np.moveaxis(values, [axes.index("Y"), axes.index("X")], [-2, -1])
    for side in (1 << 20, max(planes.shape[-2:]) // 3 + 2):
        read = np.frombuffer(probe(rldecon, "read", path, side, 0)).reshape(planes.shape)
        np.testing.assert_array_equal(read, planes)
    return info


def assert_matches_tifffile(rldecon, path, notes=0):
    with tifffile.TiffFile(rldecon.folder / path) as file:
        series = file.series[0]
        return assert_reads(rldecon, path, series.asarray(), series.axes, notes)


def refusal(rldecon, path):
    """The one line with which `info` refuses `path`."""
    result = rldecon("info", path, status=2)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


def limit_time_and_memory():
    """One second of processor time and 100 MB to write to, which a busy machine does not change."""
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    resource.setrlimit(resource.RLIMIT_DATA, (100_000_000, 100_000_000))


def pixel_size(info):
    return [info["pixel_size_um"][axis] for axis in "zyx"]


BYTE, ASCII, SHORT, LONG, RATIONAL = 1, 2, 3, 4, 5


class HandMadeTiff:
    """A little-endian classic TIFF, put together piece by piece so that it may break the rules."""

    def __init__(self, after_header=b""):
        self.data = bytearray(b"II*\0\0\0\0\0" + after_header)
        self.link = 4

    def add(self, data):
        """Appends bytes and returns their offset."""
        self.data += bytes(len(self.data) % 2)
        self.data += data
        return len(self.data) - len(data)

    def page(self, height, width, offsets, sizes, tags=None):
        """Appends the directory of a 16-bit page and returns its offset.

        A tag is (type, values), (type, bytes), or (type, count, offset)."""
        tags = {
            256: (LONG, [width]),
            257: (LONG, [height]),
            258: (SHORT, [16]),
            262: (SHORT, [1]),
            273: (LONG, offsets),
            279: (LONG, sizes),
            **(tags or {}),
        }
        table = struct.pack("<H", len(tags))
        for code, (kind, *value) in sorted(tags.items()):
            if len(value) == 2:
                table += struct.pack("<HHII", code, kind, *value)
                continue
            data = value[0]
            if not isinstance(data, bytes):
                data = np.array(data, "<u2" if kind == SHORT else "<u4").tobytes()
            field = data.ljust(4, b"\0") if len(data) <= 4 else struct.pack("<I", self.add(data))
            table += struct.pack("<HHI", code, kind, len(value[0])) + field
        offset = self.add(table + bytes(4))
        struct.pack_into("<I", self.data, self.link, offset)
        self.link = offset + len(table)
        return offset

    def plane(self, plane, tags=None):
        return self.page(*plane.shape, [self.add(plane.tobytes())], [plane.nbytes], tags)

    def save(self, path):
        path.write_bytes(self.data)
        return path


def write_stk(path, stack, z_step=0):
    """One directory, with the planes after the first one's strip."""
    tiff = HandMadeTiff()
    start = tiff.add(stack.tobytes())
    times = [[z_step, 100, 2459000, 1000 * i, 2459000, 1000 * i] for i in range(len(stack))]
    size = tiff.add(struct.pack("<II", 13, 100))
    unit = tiff.add(struct.pack("<I", 3) + b"um\0")
    tags = {
        33628: (LONG, 4, tiff.add(struct.pack("<8I", 3, 1, 4, size, 5, size, 6, unit))),
        33629: (RATIONAL, len(stack), tiff.add(np.array(times, "<u4").tobytes())),
    }
    tiff.page(*stack.shape[1:], [start], [stack[0].nbytes], tags)
    return tiff.save(path)


def lsm_info(shape, positions=0):
    """Zeiss's structure for a T, Z, C, Y, X scan with voxels of 2 x 0.25 x 0.5 micrometres, and
    1.5 seconds between time points."""
    times, depth, channels, height, width = shape
    info = bytearray(512)
    struct.pack_into("<7I", info, 0, 0x0400494C, 512, width, height, depth, channels, times)
    struct.pack_into("<3d", info, 40, 0.5e-6, 0.25e-6, 2e-6)
    struct.pack_into("<H", info, 88, 6)
    struct.pack_into("<d", info, 112, 1.5)
    struct.pack_into("<I", info, 264, positions)
    return bytes(info)


def write_lsm(path, data, compress=None, positions=0):
    """T, Z, C, Y, X with a thumbnail after each page, and both of Zeiss's departures from TIFF:
    strip sizes from before compression, and bits per sample that are always out of line."""
    channels, height, width = data.shape[-3:]
    tiff = HandMadeTiff()
    bits = tiff.add(struct.pack("<3H", 16, 16, 16))
    info = {34412: (BYTE, lsm_info(data.shape[-5:], positions))}
    for page in data.reshape(-1, channels, height, width):
        strips = [tiff.add((compress or bytes)(plane.tobytes())) for plane in page]
        tags = {
            258: (SHORT, channels, bits) if channels > 1 else (SHORT, [16]),
            259: (SHORT, [5 if compress else 1]),
            277: (SHORT, [channels]),
            284: (SHORT, [2]),
        }
        tiff.page(height, width, strips, [page[0].nbytes] * channels, {**tags, **info})
        tiff.plane(np.zeros((2, 2), "uint16"), {254: (LONG, [1])})
        info = {}
    return tiff.save(path)


def write_micromanager(path, planes, summary):
    """`planes` maps (channel, slice, frame, position) to an image."""
    text = json.dumps({"MicroManagerVersion": "2.0", **summary}).encode()
    header = struct.pack("<8I", 54773648, 0, 483765892, 0, 99384722, 0, 2355492, len(text))
    tiff = HandMadeTiff(header + text)
    entries = [[*indices, tiff.plane(plane)] for indices, plane in planes.items()]
    index = struct.pack("<II", 3453623, len(entries)) + np.array(entries, "<u4").tobytes()
    struct.pack_into("<I", tiff.data, 12, tiff.add(index))
    return tiff.save(path)


def write_scanimage(path, pages, settings):
    """A BigTIFF with ScanImage's settings right after its header."""
    text = "".join(f"SI.{key} = {value}\n" for key, value in settings.items()).encode() + b"\0"
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        tiff.filehandle.write(struct.pack("<4I", 117637889, 4, len(text), 0) + text)
        for page in pages:
            tiff.write(page, description="frameNumbers = 1", software="SI.", metadata=None)
    return path


def ome_xml(shape, tiff_data, uuid="urn:uuid:0"):
    """The description of a uint16 Z, Y, X image."""
    depth, height, width = shape
    return (
        '<?xml version="1.0" encoding="UTF-8"?>'
        f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{uuid}">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" '
        f'SizeX="{width}" SizeY="{height}" SizeZ="{depth}" SizeC="1" SizeT="1">'
        f"{tiff_data}</Pixels></Image></OME>"
    )


def write_mat73(path, variables):
    """As MATLAB's `save -v7.3`: HDF5 with reversed axes, after a header of its own."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in variables.items():
            dataset = file.create_dataset(name, data=array.T, compression="gzip")
            kind = {"float64": "double", "float32": "single"}.get(array.dtype.name)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind or array.dtype.name)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(116) + bytes(8) + b"\0\2IM")
    return path
