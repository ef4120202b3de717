"""The time from one frame to the next, as each format states it."""

import numpy as np
import pytest
import tifffile
from image_files import pattern, probe, write_lsm, write_micromanager, write_scanimage
from test_write_formats import OUTPUTS, load

FRAMES = pattern((6, 5, 7))


def interval(rldecon, path):
    seconds = rldecon.json("info", path)["frame_interval_s"]
    return seconds if seconds is None else pytest.approx(seconds, rel=1e-12)


@pytest.mark.parametrize(
    ("lines", "seconds"),
    [
        ("finterval=0.25", 0.25),
        ("finterval=40\ntunit=ms", 0.04),
        ("finterval=2\ntunit=min", 120),
        ("finterval=50\ntunit=\\u00B5s", 5e-5),
        ("finterval=2\ntunit=frame", None),
        ("finterval=0", None),
        ("finterval=-1", None),
        ("finterval=NaN", None),
        ("fps=7", None),
    ],
)
def test_imagej(rldecon, tmp_path, lines, seconds):
    description = f"ImageJ=1\nimages=6\nframes=6\n{lines}"
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, description=description, metadata=None)
    assert interval(rldecon, "a.tif") == seconds


@pytest.mark.parametrize(("unit", "seconds"), [(None, 3), ("ms", 3e-3), ("µs", 3e-6), ("h", 10800)])
def test_ome(rldecon, tmp_path, unit, seconds):
    metadata = {"axes": "TYX", "TimeIncrement": 3} | ({"TimeIncrementUnit": unit} if unit else {})
    tifffile.imwrite(tmp_path / "a.ome.tif", FRAMES, metadata=metadata)
    assert interval(rldecon, "a.ome.tif") == seconds


@pytest.mark.parametrize(("stated", "seconds"), [(50, 0.05), (12.5, 0.0125), (0, None)])
def test_micromanager(rldecon, tmp_path, stated, seconds):
    planes = {(0, 0, time, 0): frame for time, frame in enumerate(FRAMES)}
    write_micromanager(tmp_path / "a.tif", planes, {"Frames": 6, "Interval_ms": stated})
    assert interval(rldecon, "a.tif") == seconds


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({}, 0.1),
        ({"hScan2D.logAverageFactor": 4}, 0.4),
        ({"hStackManager.numSlices": 3, "hFastZ.enable": "true"}, 0.5),
        ({"hStackManager.numSlices": 3, "hStackManager.framesPerSlice": 2}, None),
    ],
)
def test_scanimage(rldecon, tmp_path, settings, seconds):
    timing = {"hRoiManager.scanFramePeriod": 0.1, "hRoiManager.scanVolumeRate": 2}
    write_scanimage(tmp_path / "a.tif", FRAMES, {"hChannels.channelSave": 1, **timing, **settings})
    assert interval(rldecon, "a.tif") == seconds


def test_zeiss_lsm(rldecon, tmp_path):
    with tifffile.TiffFile(write_lsm(tmp_path / "a.lsm", FRAMES.reshape(2, 3, 1, 5, 7))) as file:
        assert interval(rldecon, "a.lsm") == file.lsm_metadata["TimeIntervall"] == 1.5
    write_lsm(tmp_path / "still.lsm", FRAMES.reshape(1, 6, 1, 5, 7))
    assert interval(rldecon, "still.lsm") is None


@pytest.mark.parametrize("seconds", [0.0125, None])
@pytest.mark.parametrize(("name", "compression"), OUTPUTS)
def test_outputs_hold_it_if_it_is_known(rldecon, tmp_path, name, compression, seconds):
    metadata = {"axes": "TZYX", **{f"PhysicalSize{axis}": 1 for axis in "ZYX"}}
    metadata |= {"TimeIncrement": seconds} if seconds else {}
    data = FRAMES.reshape(2, 3, 5, 7).astype(np.float32)
    tifffile.imwrite(tmp_path / "a.ome.tif", data, photometric="minisblack", metadata=metadata)
    probe(rldecon, "copy", "a.ome.tif", name, f"compression={compression}")

    record = load(tmp_path / name)[-1]
    assert (record["format"], record.get("frame_interval_s", "absent")) == (1, seconds or "absent")
    assert interval(rldecon, name) == seconds
    assert ("interval    0.0125 s\n" in rldecon("info", name).stdout) == bool(seconds)
    if name.lower().endswith((".tif", ".tiff")):
        with tifffile.TiffFile(tmp_path / name) as file:
            if file.is_ome:
                pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
                assert pixels.get("TimeIncrement") == seconds
            else:
                assert file.imagej_metadata.get("finterval") == seconds
