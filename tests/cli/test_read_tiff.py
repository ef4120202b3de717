"""TIFF as a container: types, layouts and codecs, against tifffile."""

import numpy as np
import pytest
import tifffile
from image_files import (
    ASCII,
    LONG,
    SHORT,
    HandMadeTiff,
    assert_matches_tifffile,
    assert_reads,
    pattern,
    pixel_size,
    refusal,
)

SHAPE = (5, 37, 50)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "f2", "f4", "f8", "?"])
def test_sample_types(rldecon, tmp_path, dtype, compression, byteorder):
    data = pattern(SHAPE, dtype)
    tifffile.imwrite(tmp_path / "a.tif", data, byteorder=byteorder, compression=compression)
    assert_reads(rldecon, "a.tif", data, "QYX")


def test_every_finite_half(rldecon, tmp_path):
    halves = np.arange(65536, dtype="uint16").view("float16")
    data = halves[np.isfinite(halves)].reshape(-1, 256)
    tifffile.imwrite(tmp_path / "a.tif", data)
    assert_reads(rldecon, "a.tif", data, "YX")


@pytest.mark.parametrize(
    "options",
    [
        {"bigtiff": True},
        {"bigtiff": True, "byteorder": ">", "compression": "lzw"},
        {"rowsperstrip": 1},
        {"rowsperstrip": 8, "compression": "packbits"},
        {"tile": (16, 32)},
        {"tile": (64, 64), "byteorder": ">"},
        {"tile": (16, 16), "compression": "zstd", "predictor": True},
        {"compression": "lzw", "predictor": True, "byteorder": ">"},
        {"compression": "deflate", "predictor": True, "rowsperstrip": 5},
        {"compression": "lzma"},
        {"compression": "lerc"},
        {"metadata": None},
        {"truncate": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_layouts_and_codecs(rldecon, tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "a.tif", pattern(SHAPE, dtype), **options)
    assert_matches_tifffile(rldecon, "a.tif")


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}, {"compression": "zlib"}], ids=str)
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_colours(rldecon, tmp_path, layout, options):
    data = pattern((2, 37, 50, 3) if layout == "contig" else (2, 3, 37, 50))
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", planarconfig=layout, **options)
    assert_matches_tifffile(rldecon, "a.tif")


@pytest.mark.parametrize(("compression", "shape"), [("jpeg", (32, 48)), ("webp", (32, 48, 3))])
def test_picture_codecs(rldecon, tmp_path, compression, shape):
    tifffile.imwrite(tmp_path / "a.tif", pattern(shape, "uint8"), compression=compression)
    assert_matches_tifffile(rldecon, "a.tif")


def test_subsampled_jpeg_gives_rgb(rldecon, tmp_path):
    data = np.broadcast_to(np.array([200, 40, 90], "uint8"), (40, 48, 3))
    tifffile.imwrite(tmp_path / "a.tif", data, compression="jpeg", tile=(32, 32))
    assert_matches_tifffile(rldecon, "a.tif")


@pytest.mark.parametrize("bits", [4, 10, 12, 14])
def test_packed_integers(rldecon, tmp_path, bits):
    data = pattern((6, 37)) >> (16 - bits)
    digits = (data[..., None] >> np.arange(bits)[::-1]) & 1
    packed = np.packbits(digits.reshape(6, -1).astype("uint8"), axis=1).tobytes()
    tiff = HandMadeTiff()
    tiff.page(6, 37, [tiff.add(packed)], [len(packed)], {258: (SHORT, [bits])})
    path = tiff.save(tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(path), data)
    assert assert_matches_tifffile(rldecon, path)["bits"] == bits


def test_a_palette_gives_its_indices(rldecon, tmp_path):
    data = pattern((9, 11), "uint8")
    tifffile.imwrite(tmp_path / "a.tif", data, colormap=pattern((3, 256)))
    assert "palette" in assert_reads(rldecon, "a.tif", data, "YX", notes=1)["notes"][0]


def test_thumbnails_and_subdirectories_are_skipped(rldecon, tmp_path):
    data = pattern((2, 32, 40))
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(data[0, :8, :8], subfiletype=1, metadata=None)
        for plane in data:
            tiff.write(plane, subifds=1, metadata=None)
            tiff.write(plane[::2, ::2], subfiletype=1, metadata=None)
    assert_reads(rldecon, "a.tif", data, "IYX")

    tifffile.imwrite(tmp_path / "a.tif", pattern((8, 10, 3), "uint8"), append=True, metadata=None)
    assert "as thumbnails" in assert_reads(rldecon, "a.tif", data, "IYX", notes=1)["notes"][0]


def test_pages_of_different_sizes_need_a_choice(rldecon, tmp_path):
    first, second = pattern((20, 30)), pattern((10, 12))
    for plane in (first, second):
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True, metadata=None)
    message = refusal(rldecon, "a.tif")
    assert "20 x 30 uint16, 10 x 12 uint16" in message
    assert "a.tif:0" in message
    assert_reads(rldecon, "a.tif:1", second, "YX")
    assert "no image 2" in refusal(rldecon, "a.tif:2")


def test_frames_appended_one_by_one_are_all_read(rldecon, tmp_path):
    data = pattern(SHAPE)
    for plane in data:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert_reads(rldecon, "a.tif", data, "IYX")


def test_private_tags_print_nothing(rldecon, tmp_path):
    data = pattern((4, 6))
    tiff = HandMadeTiff()
    tiff.plane(data, {65000: (ASCII, b"no terminator"), 65001: (LONG, 99, 1 << 30)})
    assert_reads(rldecon, tiff.save(tmp_path / "a.tif"), data, "YX")
    tifffile.imwrite(tmp_path / "b.tif", data, compression="lzw", extratags=[(65000, "s", 0, "x")])
    assert_reads(rldecon, "b.tif", data, "YX")


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [(20000, "CENTIMETER", 0.5), (50800, "INCH", 0.5), (72, "INCH", None), (1, "NONE", None)],
)
def test_only_a_real_resolution_is_a_pixel_size(rldecon, tmp_path, resolution, unit, size):
    data = pattern((4, 6))
    tifffile.imwrite(tmp_path / "a.tif", data, resolution=(resolution,) * 2, resolutionunit=unit)
    assert pixel_size(rldecon.json("info", "a.tif")) == pytest.approx([None, size, size])


@pytest.mark.parametrize("name", ["A.TIF", "no extension", "细胞 Ω.TiFf", "a:b.tif", "\udcff.tif"])
def test_any_name(rldecon, tmp_path, name):
    data = pattern((4, 6))
    tifffile.imwrite(tmp_path / name, data)
    assert_reads(rldecon, name, data, "YX")
