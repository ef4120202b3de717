"""Micro-Manager's NDTiff sets."""

import itertools
import json
import struct

import numpy as np
import pytest
from image_files import (
    ASCII,
    HandMadeTiff,
    assert_matches_tifffile,
    assert_reads,
    limit_time_and_memory,
    pattern,
    pixel_size,
    refusal,
)

DATA = pattern((3, 2, 4, 5, 6))
FIRST, SECOND = "cells_NDTiffStack.tif", "cells_NDTiffStack_1.tif"


def acquisition(depths=(-2, -1, 0, 1)):
    """The axes and the pixels of each image of DATA. The channels are not in alphabetical order."""
    places = itertools.product(range(3), ["GFP", "DAPI"], depths)
    axes = [{"z": z, "time": time, "channel": channel} for time, channel, z in places]
    return list(zip(axes, DATA.reshape(-1, 5, 6), strict=True))


def write_set(folder, images, version=(3, 3), in_first=99, axes_in_pages=False):
    """Returns the index, which ends in unused room."""
    summary = json.dumps({"z-step_um": -0.5, "Interval_ms": 250}).encode()
    words = [483729, *version, 2355492, len(summary)]
    index = b""
    for name, part in (FIRST, images[:in_first]), (SECOND, images[in_first:]):
        tiff = HandMadeTiff(struct.pack(f"<{len(words)}I", *words) + summary)
        for axes, plane in part:
            text = json.dumps({"PixelSizeUm": 0.1, **({"Axes": axes} if axes_in_pages else {})})
            pixels = tiff.add(plane.tobytes())
            tiff.page(5, 6, [pixels], [plane.nbytes], {51123: (ASCII, text.encode())})
            for field in json.dumps(axes).encode(), name.encode():
                index += len(field).to_bytes(4, "little") + field
            index += np.array([pixels, 6, 5, 1, 0, 0, 0, 0], "<u4").tobytes()
        if part:
            tiff.save(folder / name)
    (folder / "NDTiff.index").write_bytes(index + bytes(100))
    return index


@pytest.mark.parametrize("version", [(2,), (3, 3)])
def test_any_file_of_a_set_gives_its_axes_and_calibration(rldecon, tmp_path, version):
    folder = tmp_path / "set" / ("Full resolution" if version == (2,) else "")
    folder.mkdir(parents=True)
    write_set(folder, acquisition(), version, in_first=11)
    assert_matches_tifffile(rldecon, folder / FIRST)
    for path in folder / SECOND, "set":
        info = assert_reads(rldecon, path, DATA, "TCZYX")
        assert (pixel_size(info), info["frame_interval_s"]) == ([0.5, 0.1, 0.1], 0.25)


def test_the_order_of_pages_does_not_move_a_plane(rldecon, tmp_path):
    write_set(tmp_path, sorted(acquisition(), key=lambda image: -image[0]["z"]))
    assert_reads(rldecon, FIRST, DATA.transpose(2, 0, 1, 3, 4), "ZTCYX")


def test_depths_with_gaps_have_no_spacing(rldecon, tmp_path):
    write_set(tmp_path, acquisition(depths=(0, 1, 2, 10)))
    assert pixel_size(assert_reads(rldecon, FIRST, DATA, "TCZYX", notes=1))[0] is None


@pytest.mark.parametrize("closed", [True, False])
def test_a_stopped_acquisition_is_read_to_its_last_whole_time_point(rldecon, tmp_path, closed):
    write_set(tmp_path, acquisition()[:-3])
    if not closed:
        whole = (tmp_path / FIRST).read_bytes()
        (tmp_path / FIRST).write_bytes(whole[:-4] + struct.pack("<I", len(whole)) + bytes(500))
    assert "incomplete" in assert_reads(rldecon, FIRST, DATA[:2], "TCZYX", notes=1)["notes"][0]


@pytest.mark.parametrize("axes_in_pages", [False, True])
def test_pages_stand_in_for_an_index_that_is_cut_or_lost(rldecon, tmp_path, axes_in_pages):
    index = write_set(tmp_path, acquisition(), in_first=16, axes_in_pages=axes_in_pages)
    (tmp_path / "NDTiff.index").write_bytes(index[:-10])
    expected = (DATA, "TCZYX", 0) if axes_in_pages else (DATA[:2], "TCZYX", 2)
    assert_reads(rldecon, FIRST, *expected)
    (tmp_path / "NDTiff.index").unlink()
    expected = expected if axes_in_pages else (DATA[:2].reshape(-1, 5, 6), "IYX", 1)
    assert_reads(rldecon, FIRST, *expected)


def test_the_strips_length_tells_8_bits_from_the_16_that_python_claims(rldecon, tmp_path):
    small = DATA.astype(np.uint8)
    write_set(tmp_path, [(axes, plane.astype(np.uint8)) for axes, plane in acquisition()])
    assert_reads(rldecon, FIRST, small, "TCZYX")


@pytest.mark.parametrize("has_z", [True, False])
def test_a_channel_without_a_stack_leaves_the_others_usable(rldecon, tmp_path, has_z):
    images = [one for one in acquisition() if one[0]["channel"] == "DAPI" or one[0]["z"] == 0]
    for axes, _ in images:
        if axes["channel"] == "GFP" and not has_z:
            del axes["z"]
    write_set(tmp_path, images)
    assert "9 of its 24 planes were never recorded" in rldecon("info", FIRST).stderr
    np.save(tmp_path / "point.npy", np.ones((1, 1, 1)))
    flags = (FIRST, "--psf", "point.npy", "--model", "volume", "-n", 1, "--channel")
    rldecon("run", *flags, 1, "-o", "a.npy")
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), DATA[:, 1], rtol=1e-4, atol=0.1)
    assert "never stored" in rldecon("run", *flags, 0, "-o", "b.npy", status=1).stderr


def test_a_later_version_or_a_missing_file_is_refused(rldecon, tmp_path):
    write_set(tmp_path, acquisition(), version=(4, 0))
    assert "version 4 of NDTiff" in refusal(rldecon, FIRST)
    write_set(tmp_path, acquisition(), in_first=11)
    (tmp_path / SECOND).unlink()
    assert f"'{SECOND}', which is missing" in refusal(rldecon, FIRST)


@pytest.mark.usefixtures("plain_build")
@pytest.mark.parametrize("lie", ["summary", "axes", "offset", "planes"])
def test_a_lie_is_refused_within_a_second_and_100_mb(rldecon, tmp_path, lie):
    diagonal = [(dict.fromkeys("abcdef", i), DATA[0, 0, 0]) for i in range(90)]
    index = write_set(tmp_path, diagonal if lie == "planes" else acquisition())
    if lie != "planes":
        offset = {"summary": 24, "axes": 0, "offset": len(index) - 32}[lie]
        with (tmp_path / (FIRST if lie == "summary" else "NDTiff.index")).open("r+b") as file:
            file.seek(offset)
            file.write(struct.pack("<I", 200_000_000))
    said = rldecon("info", FIRST, status=2, preexec_fn=limit_time_and_memory).stderr
    assert "claims" in said or "truncated" in said
