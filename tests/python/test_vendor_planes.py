"""Vendors' files give what the same samples in memory do, and no plane that they lack."""

import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import textbook
import zarr
from run_scenes import skewed_blur
from vendor_files import (
    EMISSIONS,
    INDEX,
    INTERVAL,
    NA,
    VOXEL,
    WRITERS,
    read_plane,
    read_whole,
    write_czi_tiles,
    write_dv,
    write_lif,
    write_nd2,
)

import rldecon
from rldecon._vendors import open_vendor_file

PSF = skewed_blur((5, 5, 7))
# Positions, T, C, Z, Y, X.
SAMPLES = np.random.default_rng(0).integers(1, 999, (2, 3, 2, 7, 12, 10), np.uint16)
STACKS = SAMPLES[1, :, 1]
OPTIONS = {"iterations": 2, "model": "volume", "threads": 1}


@pytest.fixture(scope="module")
def expected():
    return textbook.run(STACKS, PSF, True, axes="TZYX", **OPTIONS).volumes


@pytest.mark.parametrize("extension", WRITERS)
def test_a_vendors_file_has_its_axes_and_voxel_size(command, expected, tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    WRITERS[extension](path, SAMPLES)
    name = path if extension == "dv" else f"{path}:1"
    results = textbook.run(name, PSF, tmp_path / "out.ome.zarr", channel=1, **OPTIONS)
    assert np.array_equal(results.volumes, expected)
    info = command.json("info", "out.ome.zarr")
    assert info["pixel_size_um"] == pytest.approx(VOXEL)
    assert info["frame_interval_s"] == (INTERVAL if extension in ("nd2", "lif") else None)
    with pytest.raises(rldecon.InputError, match="there is no image '2'"):
        textbook.run(f"{path}:2", PSF, True)
    if extension != "dv":
        with pytest.warns(rldecon.InputWarning, match="images 0 to 1; reading the first"):
            textbook.run(path, PSF, True, channel=1, dry_run=True, **OPTIONS)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(rldecon.InputError, match=f"a.{extension}.*cannot read it"):
        textbook.run(name, PSF, True, channel=1, **OPTIONS)


@pytest.mark.parametrize("extension", WRITERS)
def test_a_psf_takes_the_optics_of_a_vendors_file(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    WRITERS[extension](path, SAMPLES[1:, :1])
    unstated = {"lif": {"wavelength": EMISSIONS[1]}, "dv": {"index": INDEX}}.get(extension, {})
    psf = rldecon.psf.widefield(like=path, channel=1, **unstated)
    assert psf.report.items() >= {"na": NA, "index": INDEX, "wavelength": EMISSIONS[1]}.items()
    assert psf.voxel_size == tuple(VOXEL.values())
    with pytest.raises(rldecon.InputError, match=f"a.{extension}: no bead stands out"):
        rldecon.psf.beads(path, channel=1)


def test_frames_after_an_acquisition_stopped_fail(expected, tmp_path):
    write_nd2(tmp_path / "a.nd2", SAMPLES[1:], frames_stored=2 * 7 + 3)
    with pytest.warns(rldecon.InputWarning, match="stopped before this frame"):
        results = textbook.run(tmp_path / "a.nd2", PSF, True, channel=1, **OPTIONS)
    assert results.failed == [2]
    assert np.array_equal(results.volumes[:2], expected[:2])


@pytest.mark.filterwarnings("ignore:the PSF seems")
def test_one_stack_in_a_vendors_file_serves_as_an_image_or_a_psf(tmp_path):
    path = tmp_path / "a.dv"
    write_dv(path, SAMPLES[1:, :1, 1:])
    same = textbook.deconvolve(STACKS[0], STACKS[0], **OPTIONS)
    assert np.array_equal(textbook.deconvolve(path, path, **OPTIONS), same)
    write_dv(path, SAMPLES[1:, :1])
    with pytest.raises(rldecon.InputError, match="channel"):
        textbook.deconvolve(path, PSF, **OPTIONS)


def test_a_missing_reader_is_named(tmp_path, monkeypatch):
    write_dv(tmp_path / "a.dv", SAMPLES)
    monkeypatch.setitem(sys.modules, "mrc.lenses", None)
    with pytest.raises(rldecon.InputError, match="pip install mrc"):
        textbook.run(tmp_path / "a.dv", PSF, True)


def test_what_the_command_says_to_run_works(command, tmp_path):
    WRITERS["lif"](tmp_path / "it's $mine.LIF", SAMPLES)
    lines = command("info", "it's $mine.LIF:1", status=2).stderr.splitlines()
    assert "python -m pip install" in lines[1]
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(Path(rldecon.__file__).parents[1]),
    }
    subprocess.run(lines[3], shell=True, check=True, cwd=tmp_path, env=os.environ | environment)
    store = tmp_path / "it's $mine_1.ome.zarr"
    assert np.array_equal(zarr.open(store / "0")[:], SAMPLES[1])
    info = command.json("info", store)
    assert (info["axes"], info["dtype"]) == ("TCZYX", "uint16")
    assert info["pixel_size_um"] == pytest.approx(VOXEL)


@pytest.mark.parametrize("extension", WRITERS)
def test_a_window_is_that_part_of_the_plane_and_no_file_stays_open(tmp_path, extension):
    WRITERS[extension](tmp_path / f"a.{extension}", SAMPLES[1:])
    lazy = open_vendor_file(str(tmp_path / f"a.{extension}"))
    assert np.array_equal(lazy.read(8, 2, 3, 4, 5, 0).view("u2"), SAMPLES[1, 0, 1, 1, 2:6, 3:8])
    assert not [fd for fd in Path("/proc/self/fd").iterdir() if fd.resolve().parent == tmp_path]


def test_a_file_is_indexed_once_for_all_its_positions_and_again_if_it_changes(
    tmp_path, monkeypatch
):
    import liffile

    opened, original = [], liffile.LifFile
    monkeypatch.setattr(liffile, "LifFile", lambda path: opened.append(path) or original(path))
    write_lif(tmp_path / "a.lif", SAMPLES)
    assert [open_vendor_file(f"{tmp_path}/a.lif:{i}").image_count for i in range(2)] == [2, 2]
    assert len(opened) == 1
    write_lif(tmp_path / "a.lif", SAMPLES[1:])
    assert np.array_equal(read_whole(tmp_path / "a.lif")[1], SAMPLES[1])


@pytest.mark.parametrize("kind", ["nd2", "dv", "dv with room", "lif", "lif with room"])
def test_a_series_that_stopped_ends_with_the_frame_that_was_begun(tmp_path, kind):
    path, samples = tmp_path / f"a.{kind.split()[0]}", SAMPLES[1:].copy()
    planes = 2 * (7 + 3)
    samples[0, 1, :, 3:] = samples[0, 2] = 0
    if kind == "nd2":
        write_nd2(path, samples, frames_stored=planes // 2)
    elif kind == "dv with room":
        write_dv(path, samples, records=np.outer(np.arange(42) < planes, np.ones(14)))
    elif kind == "lif with room":
        stamps = f"<TimeStampList>{'1a ' * planes}</TimeStampList></Image>"
        write_lif(path, samples, lambda xml: xml.replace("</Image>", stamps))
    else:
        WRITERS[kind](path, samples)
        path.write_bytes(path.read_bytes()[: -(42 - planes) * samples[0, 0, 0, 0].nbytes + 9])
    lazy = open_vendor_file(str(path))
    assert lazy.shape == (2, 2, 7, 12, 10)
    assert "it ends after 2 of its 3 frames" in lazy.notes[-1]
    assert np.array_equal(read_plane(lazy, 3 * 7 + 2), samples[0, 1, 1, 2])
    with pytest.raises(rldecon.InputError, match="plane 3 of channel 0 was never stored"):
        read_plane(lazy, 2 * 7 + 3)


@pytest.mark.parametrize("extension", WRITERS)
def test_planes_of_zeros_that_were_stored_are_read(tmp_path, extension):
    samples = SAMPLES[1:].copy()
    samples[0, :, 1, 4:] = samples[0, 2] = 0
    WRITERS[extension](tmp_path / f"a.{extension}", samples)
    assert np.array_equal(read_whole(tmp_path / f"a.{extension}")[1], samples[0])


def test_an_nd2_frame_that_was_skipped_fails_alone(tmp_path):
    write_nd2(tmp_path / "a.nd2", SAMPLES[1:], edit=lambda chunks: chunks.pop("ImageDataSeq|9!"))
    with pytest.warns(rldecon.InputWarning, match="channel 1 has only 6 of the stack's 7 planes"):
        assert textbook.run(tmp_path / "a.nd2", PSF, True, channel=1, **OPTIONS).failed == [1]


def test_an_nd2_channel_of_one_depth_is_no_stack(tmp_path):
    samples = SAMPLES[1:, :1].copy()
    samples[0, 0, 1, np.arange(7) != 3] = 0
    write_nd2(tmp_path / "a.nd2", samples)
    with pytest.raises(rldecon.InputError, match="channel 1 has only 1 of the stack's planes"):
        read_whole(tmp_path / "a.nd2")


def test_nd2_colours_are_red_green_and_blue(tmp_path):
    def as_one_channel(chunks):
        chunks["ImageMetadataSeq|0!"]["sPicturePlanes"] = {
            "uiCount": 1,
            "sPlane": {"a0": {"uiCompCount": 3, "pFluorescentProbe": {"m_sName": ""}}},
        }

    colours = SAMPLES[0, :, 0]
    write_nd2(tmp_path / "a.nd2", colours[None, None, ::-1], edit=as_one_channel)
    lazy, samples = read_whole(tmp_path / "a.nd2")
    assert lazy.labels == [*"SZYX"]
    assert np.array_equal(samples, colours)


@pytest.mark.parametrize(
    ("extension", "old", "new", "version"),
    [
        ("nd2", b"Ver2.1", b"Ver4.0", "ND2 version 4.0"),
        ("czi", struct.pack("<qii", 512, 1, 0), struct.pack("<qii", 512, 2, 1), "CZI version 2.1"),
        ("lif", 'n="2"'.encode("utf-16-le"), 'n="3"'.encode("utf-16-le"), "LIF version 3"),
        ("dv", struct.pack("<2h", 3, 1), struct.pack("<2h", 3, 15), "number 15, is not known"),
    ],
    ids=WRITERS,
)
def test_an_unknown_version_is_refused_by_its_number(tmp_path, extension, old, new, version):
    path = tmp_path / f"a.{extension}"
    WRITERS[extension](path, SAMPLES[1:])
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(rldecon.InputError, match=version):
        open_vendor_file(str(path))


@pytest.mark.parametrize("compression", [None, "zstd1:ExplicitLevel=1"])
def test_czi_scenes_have_their_own_sizes_wherever_their_indices_start(tmp_path, compression):
    scenes = {2: SAMPLES[0], 5: SAMPLES[1, :2, :, :3, :8]}
    tiles = [
        (samples[t, c, z], {"T": t + 4, "C": c + 1, "Z": z + scene}, (-20 * scene, 9), scene)
        for scene, samples in scenes.items()
        for t, c, z in np.ndindex(samples.shape[:3])
    ]
    write_czi_tiles(tmp_path / "a.czi", tiles, compression=compression)
    for number, samples in enumerate(scenes.values()):
        assert np.array_equal(read_whole(f"{tmp_path}/a.czi:{number}")[1], samples)


@pytest.mark.parametrize("compression", [None, "zstd1:ExplicitLevel=1"])
def test_czi_colours_are_red_green_and_blue(tmp_path, compression):
    colours = SAMPLES[0, :, 0, 0]
    stored = np.ascontiguousarray(np.moveaxis(colours[::-1], 0, -1))
    write_czi_tiles(tmp_path / "a.czi", [(stored, {}, (0, 0), 0)], compression=compression)
    assert np.array_equal(read_whole(tmp_path / "a.czi")[1], colours)


def test_a_czi_mosaic_is_one_image_and_a_plane_that_lacks_a_tile_fails(tmp_path):
    corners = [(0, 0), (4, 0), (0, 5), (4, 5)]
    tiles = [
        (STACKS[t, z, y : y + 7, x : x + 6].copy(), {"T": t, "Z": z}, (x, y), 0)
        for t, z in np.ndindex(2, 2)
        for x, y in corners
    ]
    write_czi_tiles(tmp_path / "a.czi", tiles[:-1])
    lazy = open_vendor_file(str(tmp_path / "a.czi"))
    assert lazy.image_count == 1
    assert np.array_equal(lazy.read(2, 1, 5, 9, 4, 0).view("u2"), STACKS[1, 0, 1:10, 5:9])
    with pytest.raises(rldecon.InputError, match="plane 1 of channel 0 was never stored"):
        read_plane(lazy, 3)


@pytest.mark.parametrize(
    ("corners", "planes"),
    [
        ([(0, 0), (8, 0), (0, 9)], 21),
        ([(0, 0), (8, 0), (19, 0)], 21),
        ([(0, 0), (8, 0), (16, 0)], 17),
    ],
    ids=["a corner is missing", "a column is missing", "stopped in the last tile"],
)
def test_the_tiles_of_a_czi_mosaic_with_gaps_are_images(tmp_path, corners, planes):
    tiles = [(STACKS[i, z], {"Z": z}, corners[i], 0) for i, z in np.ndindex(3, 7)]
    write_czi_tiles(tmp_path / "a.czi", tiles[:planes])
    for i in range(2):
        lazy, samples = read_whole(f"{tmp_path}/a.czi:{i}")
        assert np.array_equal(samples, STACKS[i])
        assert f"This is tile {i} of 3" in lazy.notes[0]


@pytest.mark.parametrize("contrast", ["Fluorescence", "DIC"])
def test_a_czi_channel_of_one_depth(tmp_path, contrast):
    tiles = [(STACKS[0, z], {"C": 0, "Z": z}, (0, 0), 0) for z in range(7)]
    tiles.append((STACKS[1, 3].astype("u1"), {"C": 1, "Z": 3}, (0, 0), 0))
    channels = f"<Channel/><Channel><ContrastMethod>{contrast}</ContrastMethod></Channel>"
    xml = f"<Image><Dimensions><Channels>{channels}</Channels></Dimensions></Image>"
    write_czi_tiles(tmp_path / "a.czi", tiles, xml)
    lazy = open_vendor_file(str(tmp_path / "a.czi"))
    assert np.array_equal(read_plane(lazy, 6), STACKS[0, 6])
    if contrast == "DIC":
        assert np.array_equal(read_plane(lazy, 7), tiles[-1][0])
        assert "repeated at each depth" in lazy.notes[0]
    else:
        with pytest.raises(rldecon.InputError, match=r"channel 1 has only 1 of .* --channel"):
            read_plane(lazy, 7)


@pytest.mark.parametrize(("number", "order"), [(0, "pctz"), (4, "tpcz"), (9, "tczp"), (13, "zpct")])
def test_deltavision_panels_are_images(tmp_path, number, order):
    sections = np.einsum(f"ptczyx->{order}yx", SAMPLES).reshape(1, 1, 1, -1, 12, 10)
    fields = [("<h", 160, 100), ("<2h", 180, 3, number), ("<h", 196, 2), ("<i", 880, 2)]
    write_dv(tmp_path / "a.dv", sections, fields)
    assert np.array_equal(read_whole(f"{tmp_path}/a.dv:1")[1], SAMPLES[1])


@pytest.mark.parametrize(("apart", "count"), [(500, 2), (0.1, 1)])
def test_the_points_that_a_deltavision_stage_visits_are_images(tmp_path, apart, count):
    visits = SAMPLES.swapaxes(0, 1).reshape(6, *SAMPLES.shape[2:])
    records = np.ones((6, 14, 14))
    records[1::2, :, 2] += apart
    write_dv(tmp_path / "a.dv", visits[None], records=records)
    lazy, samples = read_whole(f"{tmp_path}/a.dv:{count - 1}")
    assert lazy.image_count == count
    assert np.array_equal(samples, SAMPLES[1] if count == 2 else visits)


@pytest.mark.parametrize("order", ["ctzyx", "tyczx", "tzyxc"])
def test_a_lif_is_read_by_its_strides(tmp_path, order):
    write_lif(tmp_path / "a.lif", SAMPLES, order=order)
    assert np.array_equal(read_whole(f"{tmp_path}/a.lif:1")[1], SAMPLES[1])


@pytest.mark.parametrize(
    ("old", "new"),
    [('DataType="0"', 'DataType="7"'), ('ID="m0"', 'ID="lost"'), ('s="10"', 's="99999999"')],
)
def test_an_image_that_cannot_be_read_spoils_no_other_of_the_same_name(tmp_path, old, new):
    write_lif(tmp_path / "a.lif", SAMPLES, lambda xml: xml.replace(old, new, 1).replace("s1", "s0"))
    assert np.array_equal(read_whole(f"{tmp_path}/a.lif:1")[1], SAMPLES[1])
    with pytest.raises(rldecon.InputError, match=r"cannot read it.*Name another"):
        read_whole(tmp_path / "a.lif")
