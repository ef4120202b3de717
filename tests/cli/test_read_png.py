"""PNG files, which are put together here so that they may have any form, or lie."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_files import assert_reads, limit_time_and_memory, pattern, refusal

# The first row and column of each pass of an interlaced image, and their steps.
ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6


def chunk(name, data=b""):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(image, bits=16, kind=GREY, interlaced=False, extra=b"", claims=None):
    rows = b""
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in image[top::down, left::across]:
            digits = (row.reshape(-1, 1) >> np.arange(bits)[::-1]) & 1
            rows += b"\0" + np.packbits(digits.astype("uint8")).tobytes()
    height, width = claims or image.shape[:2]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, bits, kind, 0, 0, interlaced))
    pixels = chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + header + extra + pixels + chunk(b"IEND")


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("kind", "samples", "bits"),
    [
        *[(GREY, (), bits) for bits in (1, 2, 4, 8, 16)],
        (GREY_ALPHA, (2,), 16),
        (RGB, (3,), 8),
        (RGB, (3,), 16),
        (RGBA, (4,), 8),
    ],
)
def test_stored_numbers_whatever_the_gamma(rldecon, tmp_path, kind, samples, bits, interlaced):
    data = (pattern((13, 19, *samples)) >> (16 - bits)).astype(
        {1: "bool", 16: "uint16"}.get(bits, "uint8")
    )
    gamma = chunk(b"gAMA", struct.pack(">I", 45455))
    (tmp_path / "a.png").write_bytes(png(data, bits, kind, interlaced, gamma))
    info = assert_reads(rldecon, "a.png", data, "YXS"[: data.ndim])
    assert (info["format"], info["bits"]) == ("png", bits)


def test_a_long_text_may_follow_the_pixels(rldecon, tmp_path):
    image = pattern((9, 11))
    whole, end = png(image), chunk(b"IEND")
    text = chunk(b"tEXt", b"Comment\0" + 5000 * b"x")
    (tmp_path / "a.png").write_bytes(whole.removesuffix(end) + text + end)
    assert_reads(rldecon, "a.png", image, "YX")


def test_palettes(rldecon, tmp_path):
    indices = pattern((9, 11), "uint8") >> 6
    greys = np.array([200, 0, 7, 90], "uint8")
    for colours, expected, notes in [
        (np.repeat(greys, 3), greys[indices], 1),
        (np.outer([0, 85, 170, 255], [0, 1, 0]), indices, 0),
        (pattern((4, 3), "uint8"), indices, 1),
    ]:
        palette = chunk(b"PLTE", colours.astype("uint8").tobytes())
        (tmp_path / "a.png").write_bytes(png(indices, 2, PALETTE, extra=palette))
        assert_reads(rldecon, "a.png", expected, "YX", notes)


def test_a_folder_of_planes_unless_they_lie_beside_another_image(rldecon, tmp_path):
    data = pattern((3, 9, 11))
    (tmp_path / "psf").mkdir()
    for depth, plane in zip(["-0.5", "-0.25", "0"], data, strict=True):
        (tmp_path / f"psf/z{depth}.png").write_bytes(imagecodecs.png_encode(plane))
    assert_reads(rldecon, "psf", data, "IYX", notes=1)
    tifffile.imwrite(tmp_path / "psf/a.tif", data[2])
    assert "for previews" in assert_reads(rldecon, "psf", data[2], "YX", notes=2)["notes"][1]
    for name in "b.tif", "c.tif":
        tifffile.imwrite(tmp_path / "psf" / name, data[2])
    assert_reads(rldecon, "psf", data[[2, 2, 2]], "IYX", notes=1)


def test_damage_and_animations_are_refused(rldecon, tmp_path):
    data = pattern((9, 11))
    whole = png(data)
    for content, cause in [
        *[(whole[:length], "truncated") for length in (6, 20, 60, len(whole) - 12)],
        (whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "damaged"),
        (png(data, claims=(8, 11)), "damaged"),
        (png(data, claims=(10, 11)), "damaged"),
        (png(data, extra=chunk(b"acTL", struct.pack(">II", 2, 0))), "animation"),
    ]:
        (tmp_path / "a.png").write_bytes(content)
        assert cause in refusal(rldecon, "a.png")


@pytest.mark.usefixtures("plain_build")
@pytest.mark.parametrize(
    ("claims", "extra"),
    [
        ((2**31 - 1, 2**31 - 1), b""),
        ((30000, 30000), b""),
        ((30000, 30000), chunk(b"tEXt", bytes(2_000_000))),
        (None, struct.pack(">I", 2**31 - 1) + b"iCCP"),
        (None, struct.pack(">I", 2**31 - 1) + b"acTL"),
    ],
    ids=["over the limits", "short", "padded", "profile", "animation"],
)
def test_a_lie_is_refused_within_a_second_and_100_mb(rldecon, tmp_path, claims, extra):
    (tmp_path / "a.png").write_bytes(png(pattern((9, 11)), extra=extra, claims=claims))
    said = rldecon("info", "a.png", status=2, preexec_fn=limit_time_and_memory).stderr
    assert "claims" in said or "damaged" in said
