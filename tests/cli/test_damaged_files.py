"""A file that is cut short, or whose header lies, is refused: never misread, and at little cost."""

import io
import json
import os
import re
import struct
import zlib

import h5py
import numpy as np
import pytest
import scipy.io
import tifffile
from image_files import (
    ASCII,
    LONG,
    RATIONAL,
    SHORT,
    HandMadeTiff,
    limit_time_and_memory,
    ome_xml,
    pattern,
    refusal,
    write_lsm,
    write_mat73,
    write_stk,
)

DATA = pattern((5, 16, 18))


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["data"] = DATA


def write_npy(path):
    with path.open("wb") as file:
        np.save(file, DATA)


WRITERS = {
    "pages": lambda path: tifffile.imwrite(path, DATA, metadata=None),
    "tiles": lambda path: tifffile.imwrite(path, DATA, tile=(16, 16), compression="zlib"),
    "bigtiff": lambda path: tifffile.imwrite(path, DATA, bigtiff=True, compression="lzw"),
    "imagej": lambda path: tifffile.imwrite(path, DATA, imagej=True),
    "one directory": lambda path: tifffile.imwrite(path, DATA, imagej=True, truncate=True),
    "ome": lambda path: tifffile.imwrite(path, DATA, ome=True),
    "stk": lambda path: write_stk(path, DATA),
    "lsm": lambda path: write_lsm(path, DATA[None, :, None]),
    "npy": write_npy,
    "hdf5": write_hdf5,
    "mat": lambda path: scipy.io.savemat(path, {"a": DATA}, appendmat=False),
    "packed mat": lambda path: scipy.io.savemat(path, {"a": DATA}, False, do_compression=True),
    "mat 7.3": lambda path: write_mat73(path, {"a": DATA}),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_file_is_refused_unless_it_lost_nothing_that_matters(rldecon, tmp_path, kind):
    path = tmp_path / "input"
    WRITERS[kind](path)
    whole, report = path.read_bytes(), rldecon.json("info", path)
    between_planes = [len(whole) - i * DATA[0].nbytes for i in range(1, 4)]
    for length in [*range(3, len(whole), len(whole) // 12), *between_planes, len(whole) - 1]:
        path.write_bytes(whole[:length])
        result = rldecon("info", path, "--json", status=None)
        if result.returncode == 0:
            # Only unused bytes at the very end may go.
            assert json.loads(result.stdout) == report
            assert length > len(whole) - 32
        else:
            assert result.returncode == 2
            assert re.fullmatch("error: .*input: .*(truncated|not a TIFF).*\n", result.stderr)


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind not in ("hdf5", "mat 7.3")])
def test_random_damage_never_crashes(rldecon, tmp_path, kind):
    path = tmp_path / "input"
    WRITERS[kind](path)
    whole = np.frombuffer(path.read_bytes(), "uint8")
    # Headers and directories lie at the two ends.
    places = np.r_[:300, len(whole) - 600 : len(whole)]
    random = np.random.default_rng(3)
    for _ in range(30):
        damaged = whole.copy()
        damaged[random.choice(places, 4)] = random.choice([0, 1, 127, 255], 4)
        path.write_bytes(damaged.tobytes())
        assert rldecon("info", path, status=None).returncode in (0, 2)


@pytest.mark.parametrize("description", ["ImageJ=1\nimages=5\nslices=5", '{"shape": [5, 16, 18]}'])
@pytest.mark.parametrize("kept", [1, 3])
def test_a_stack_that_ends_cleanly_between_planes(rldecon, tmp_path, description, kept):
    tiff = HandMadeTiff()
    for plane in DATA[:kept]:
        tiff.plane(plane, {270: (ASCII, description.encode())})
    tiff.save(tmp_path / "a.tif")
    message = refusal(rldecon, "a.tif")
    assert "truncated" in message
    assert "claims 5 planes" in message
    assert np.prod(rldecon.json("info", "a.tif:pages")["shape"]) == DATA[:kept].size


@pytest.mark.parametrize("kind", ["tiles", "packed mat"])
def test_damaged_compressed_data(rldecon, tmp_path, kind):
    path = tmp_path / "input"
    WRITERS[kind](path)
    data = bytearray(path.read_bytes())
    data[400:440] = bytes(40)
    path.write_bytes(data)
    assert "damaged" in rldecon("info", path, status=2).stderr


def test_what_is_no_image(rldecon, tmp_path):
    assert "No such file" in refusal(rldecon, "a.tif")
    (tmp_path / "a.tif").touch()
    assert "empty" in refusal(rldecon, "a.tif")
    for start in (b"GIF89a", b"MMX "):
        (tmp_path / "a.tif").write_bytes(start + bytes(100))
        assert "not a TIFF" in refusal(rldecon, "a.tif")
    os.mkfifo(tmp_path / "pipe.tif")
    assert "not a regular file" in refusal(rldecon, "pipe.tif")


def lying_tiff(height=4, width=4, data=bytes(32), sizes=None, tags=None, pages=1, loop=False):
    tiff = HandMadeTiff()
    start = tiff.add(data)
    for _ in range(pages):
        page = tiff.page(height, width, [start], sizes or [len(data)], tags)
    if loop:
        struct.pack_into("<I", tiff.data, tiff.link, page)
    return tiff.data


def described(text):
    return lying_tiff(tags={270: (ASCII, text.encode())})


def lying_npy(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue() + bytes(64)


def lying_hdf5(shape, **options):
    data = io.BytesIO()
    with h5py.File(data, "w") as file:
        file.create_dataset("data", shape, "float32", **options)
    return data.getvalue()


def lying_mat(shape, compress=False):
    file = io.BytesIO()
    scipy.io.savemat(file, {"a": np.ones((4, 4, 4))})
    header, variable = file.getvalue()[:128], file.getvalue()[128:]
    variable = variable.replace(struct.pack("<3i", 4, 4, 4), struct.pack("<3i", *shape))
    if compress:
        packed = zlib.compress(variable)
        variable = struct.pack("<II", 15, len(packed)) + packed
    rest = io.BytesIO()
    scipy.io.savemat(rest, {"b": np.ones(64)})
    return header + variable + rest.getvalue()[128:]


DEFLATE = {259: (SHORT, [8])}
LIES = {
    "sides over the limit": lying_tiff(1 << 31, 1 << 31),
    "a plane over the limit": lying_tiff(100000, 100000),
    "a plane larger than its strip": lying_tiff(30000, 30000),
    "a strip past the end": lying_tiff(30000, 30000, sizes=[1800000000]),
    "more than deflate can hold": lying_tiff(30000, 30000, zlib.compress(bytes(999)), tags=DEFLATE),
    "short deflate data": lying_tiff(30000, 30000, zlib.compress(bytes(9 << 20), 0), tags=DEFLATE),
    "a codec without a bound": lying_tiff(30000, 30000, tags={259: (SHORT, [34887])}),
    "huge tiles": lying_tiff(tags={322: (LONG, [1 << 30]), 323: (LONG, [1 << 30])}),
    "a billion strips": lying_tiff(1 << 20, 4, tags={278: (LONG, [1]), 273: (LONG, 1 << 30, 8)}),
    "many samples": lying_tiff(30000, 30000, tags={277: (SHORT, [65535])}),
    "a long description": lying_tiff(tags={270: (ASCII, 200 << 20, 8)}),
    "pages that share a strip": lying_tiff(100, 100, bytes(20000), pages=50),
    "pages in a loop": lying_tiff(loop=True),
    "ImageJ images": described("ImageJ=1\nimages=16000000"),
    "ImageJ axes": described("ImageJ=1\nslices=4000000\nframes=4000000\nchannels=4000000"),
    "tifffile shape": described('{"shape": [16000000, 4, 4], "truncated": true}'),
    "OME planes": described(ome_xml((16000000, 4, 4), '<TiffData PlaneCount="16000000"/>')),
    "OME sides": described(ome_xml((1, 30000, 30000), "<TiffData/>")),
    "STK planes": lying_tiff(tags={33629: (RATIONAL, 16000000, 8)}),
    "npy shape": lying_npy((1000, 30000, 30000)),
    "npy shape that overflows": lying_npy((1 << 62, 4, 4)),
    "npy header": b"\x93NUMPY\2\0\xff\xff\xff\xff{'descr':",
    "HDF5 shape": lying_hdf5((1000, 30000, 30000)),
    "HDF5 chunks": lying_hdf5((1000, 30000, 30000), chunks=(1, 64, 64), compression="gzip"),
    "HDF5 over the limit": lying_hdf5((1 << 40, 4, 4), chunks=(1, 4, 4)),
    "MATLAB shape": lying_mat((30000, 30000, 2)),
    "MATLAB shape, slightly": lying_mat((4, 4, 5)),
    "MATLAB compressed": lying_mat((30000, 30000, 2), compress=True),
    "MATLAB compressed, slightly": lying_mat((4, 4, 5), compress=True),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_header_is_refused_within_a_second_and_100_mb(rldecon, tmp_path, lie):
    (tmp_path / "input").write_bytes(LIES[lie])
    result = rldecon("info", "input", status=2, preexec_fn=limit_time_and_memory)
    assert re.fullmatch("error: input: .*(claims|damaged).*\n", result.stderr)
