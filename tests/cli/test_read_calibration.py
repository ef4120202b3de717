"""ImageJ's voxel size as ImageJ reads it, and TIFFs whose numbers are not amounts of light."""

import numpy as np
import pytest
import tifffile
from image_files import ASCII, RATIONAL, SHORT, HandMadeTiff, assert_reads, pattern, pixel_size


@pytest.mark.parametrize(
    ("lines", "resolution_unit", "expected"),
    [
        ("slices=2 unit=micron", 1, [1, 0.5, 0.25]),
        ("unit=micron", 1, [1, 0.5, 0.25]),
        ("frames=2 unit=micron", 1, [None, 0.5, 0.25]),
        ("slices=2 unit=micron spacing=0.0", 1, [1, 0.5, 0.25]),
        ("slices=2 unit=micron spacing=-0.3", 1, [0.3, 0.5, 0.25]),
        ("slices=2 unit=microns spacing=+3E-1", 1, [0.3, 0.5, 0.25]),
        ("slices=2 unit=mm yunit=nm zunit=\\u00B5m spacing=4", 1, [4, 0.0005, 250]),
        ("slices=2 unit=\\u00C5 zunit=nanometers spacing=1", 1, [0.001, 0.00005, 0.000025]),
        ("slices=2 unit=um spacing=2", 3, [2, 5000, 2500]),
        ("slices=2 unit=um zunit=pixel", 1, [None, 0.5, 0.25]),
        ("slices=2 unit=nm zunit=micron", 1, [None, 0.0005, 0.00025]),
        ("slices=2 unit=inch", 2, [None, None, None]),
        ("slices=2 unit=cm", 3, [None, None, None]),
        ("slices=2", 1, [None, None, None]),
    ],
)
def test_imagej_calibration(rldecon, tmp_path, lines, resolution_unit, expected):
    tiff = HandMadeTiff()
    tags = {
        270: (ASCII, "\n".join(["ImageJ=1.54f", "images=2", *lines.split(), ""]).encode()),
        282: (RATIONAL, 1, tiff.add(np.array([4, 1], "<u4").tobytes())),
        283: (RATIONAL, 1, tiff.add(np.array([2, 1], "<u4").tobytes())),
        296: (SHORT, [resolution_unit]),
    }
    for plane in pattern((2, 4, 6)):
        tiff.plane(plane, tags)
    info = rldecon.json("info", tiff.save(tmp_path / "a.tif"))
    assert pixel_size(info) == pytest.approx(expected)


def test_our_own_unknown_spacing_stays_unknown(rldecon, tmp_path):
    options = {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}
    tifffile.imwrite(tmp_path / "frame.tif", pattern((16, 16)), **options)
    np.save(tmp_path / "psf.npy", np.ones((5, 5, 5)))
    rldecon("run", "frame.tif", "--psf", "psf.npy", "-n", 1, "-o", "v.tif", "--device", "cpu")
    assert pixel_size(rldecon.json("info", "v.tif")) == [None, 0.25, 0.25]


@pytest.mark.parametrize(
    ("photometric", "shape", "axes", "word"),
    [
        ("miniswhite", (6, 7), "YX", "inverted"),
        ("separated", (6, 7, 4), "YXS", "CMYK"),
        ("cielab", (6, 7, 3), "YXS", "L*a*b*"),
        ("ycbcr", (6, 7, 3), "YXS", "YCbCr"),
    ],
)
def test_numbers_that_are_not_light_are_noted(rldecon, tmp_path, photometric, shape, axes, word):
    data = pattern(shape, "uint8")
    tifffile.imwrite(tmp_path / "a.tif", data, photometric=photometric)
    assert word in assert_reads(rldecon, "a.tif", data, axes, notes=1)["notes"][0]


@pytest.mark.parametrize(("tint", "step"), [([1, 1, 1], 257), ([0, 1, 0], 256), ([1, 0.4, 0], 1)])
def test_a_ramp_is_quiet_unless_it_is_inverted(rldecon, tmp_path, tint, step):
    data = pattern((6, 7), "uint8")
    ramp = np.outer(tint, np.arange(256)).astype("uint16") * step
    for palette, notes in (ramp, 0), (ramp[:, ::-1], 1):
        tifffile.imwrite(tmp_path / "a.tif", data, colormap=palette)
        assert_reads(rldecon, "a.tif", data, "YX", notes)


def test_an_inverted_plane_among_others_is_noted(rldecon, tmp_path):
    (tmp_path / "stack").mkdir()
    for z, photometric in enumerate(["minisblack", "miniswhite", "miniswhite"]):
        for path, append in (f"stack/{z}.tif", False), ("pages.tif", True):
            options = {"photometric": photometric, "metadata": None, "append": append}
            tifffile.imwrite(tmp_path / path, pattern((6, 7)), **options)
    for path in "stack", "pages.tif":
        assert rldecon("info", path).stderr.count("inverted") == 1
