"""The channels, optics, position and time stamps that other programs' files state."""

import json
import struct

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from image_files import ASCII, BYTE, SHORT, HandMadeTiff, lsm_info, ome_xml, pattern
from run_scenes import save
from test_read_hdf5_layouts import MOVIE, characters, write_imaris
from test_read_ndtiff import FIRST, acquisition, write_set

NOWHERE = dict.fromkeys("zyx")


@pytest.fixture
def ome(rldecon, tmp_path):
    """What is read of a file with these elements in and before its Pixels."""

    def read(inside, frames=1, before="", attributes=""):
        xml = ome_xml((1, 5, 6), inside).replace('SizeT="1"', f'SizeT="{frames}" {attributes}')
        xml = xml.replace("<Pixels", before + "<Pixels")
        save(tmp_path / "a.tif", pattern((frames, 5, 6)), description=xml.encode(), metadata=None)
        return rldecon.json("info", "a.tif")

    return read


SCANNER = 'AcquisitionMode="LaserScanningConfocalMicroscopy"'


@pytest.mark.parametrize(
    ("stated", "modality", "method"),
    [
        ('AcquisitionMode="WideField" ContrastMethod="Fluorescence"', "widefield", "WideField"),
        (SCANNER, "confocal", "LaserScanningConfocalMicroscopy"),
        (f'{SCANNER} IlluminationType="Transmitted"', "transmitted", "Transmitted"),
        (f'{SCANNER} IlluminationType="NonLinear"', "other", "NonLinear"),
        ('AcquisitionMode="WideField" ContrastMethod="Phase"', "transmitted", "Phase"),
        ('AcquisitionMode="BrightField"', "transmitted", "BrightField"),
        ('AcquisitionMode="SPIM"', "lightsheet", "SPIM"),
        ('AcquisitionMode="STED"', "other", "STED"),
        ('AcquisitionMode="SlitScanConfocal"', "other", "SlitScanConfocal"),
        ('AcquisitionMode="Other" IlluminationType="Epifluorescence"', None, None),
    ],
)
def test_ome_methods(ome, stated, modality, method):
    (channel,) = ome(f'<Channel Fluor="GFP" Color="16711935" {stated}/>')["channels"]
    assert (channel.get("modality"), channel.get("method")) == (modality, method)
    assert (channel["name"], channel["colour"]) == ("GFP", "#00FF00")


def test_an_ome_position_needs_a_unit(ome):
    plane = '<Plane TheZ="0" TheC="0" TheT="0" PositionX="-1.5" PositionXUnit="mm" PositionY="7"'
    plane += ' PositionZ="3" PositionZUnit="reference frame"/>'
    assert ome(plane)["position_um"] == NOWHERE | {"x": -1500}
    label = '<StageLabel Name="A1" Y="0" YUnit="µm" Z="4"/>'
    assert ome(plane, before=label)["position_um"] == {"z": None, "y": 0, "x": -1500}


@pytest.mark.parametrize(
    ("stamps", "seconds"),
    [
        ([0, 130, 260, 900, 1030], 0.13),  # Slower than planned, with a pause
        ([0, 101, 200, 302, 400], 0.1),  # As planned, with jitter
        ([0, 0, 0, 0, 0], 0.1),
    ],
)
def test_ome_time_stamps_outrank_the_plan(ome, stamps, seconds):
    planes = "".join(
        f'<Plane TheZ="0" TheC="0" TheT="{t}" DeltaT="{stamp}" DeltaTUnit="ms"/>'
        for t, stamp in enumerate(stamps)
    )
    assert ome(planes, 5, attributes='TimeIncrement="0.1"')["frame_interval_s"] == seconds


def ramp(*colour):
    return np.outer(colour, np.arange(256) / 255).round().astype(np.uint8)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI\nmore", "Cy5 µ"] * 3, ["DAPI", "Cy5 µ"]),
        ([f"c:{c}/2 z:{z}/3 - cells.nd2" for z in "123" for c in "12"], [None, None]),
        ([f"plane{i}.tif" for i in range(6)], [None, None]),
        (["cells"] * 6, [None, None]),
    ],
)
def test_imagej(rldecon, tmp_path, byteorder, labels, names):
    inverted = 255 - ramp(255, 255, 255)
    stated = {"axes": "ZCYX", "Labels": labels, "LUTs": [ramp(0, 128, 255), inverted]}
    stated |= {"unit": "nm", "spacing": 500, "xorigin": -8, "zorigin": 2.5}
    options = {"imagej": True, "metadata": stated, "resolution": (1 / 250, 1 / 250)}
    save(tmp_path / "a.tif", pattern((3, 2, 5, 6)), byteorder=byteorder, **options)
    info = rldecon.json("info", "a.tif")
    assert [channel.get("name") for channel in info["channels"]] == names
    assert [channel.get("colour") for channel in info["channels"]] == ["#0080FF", None]
    assert info["position_um"] == {"z": -1.25, "y": None, "x": 2}


def test_imagej_keeps_one_channels_colour_in_a_palette(rldecon, tmp_path):
    palette = ramp(255, 0, 255).astype(np.uint16) * 256
    tifffile.imwrite(tmp_path / "a.tif", pattern((5, 6)), imagej=True, colormap=palette)
    assert rldecon.json("info", "a.tif")["channels"] == [{"colour": "#FF00FF"}]


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_omero(rldecon, tmp_path, version):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2 if version == "0.4" else 3)
    group["0"] = pattern((2, 5, 6))
    axes = [{"name": "c", "type": "channel"}, *({"name": n, "type": "space"} for n in "yx")]
    stated = {"multiscales": [{"version": version, "axes": axes, "datasets": [{"path": "0"}]}]}
    stated["omero"] = {"channels": [{"label": "GFP", "color": "00ff00"}, {"color": "red"}]}
    group.attrs.update(stated if version == "0.4" else {"ome": stated | {"version": version}})
    for name in "a.zarr", "a.zarr/0":
        assert rldecon.json("info", name)["channels"] == [{"name": "GFP", "colour": "#00FF00"}, {}]


def test_imaris(rldecon, tmp_path):
    write_imaris(tmp_path / "a.ims", MOVIE[:1])
    with h5py.File(tmp_path / "a.ims", "a") as file:
        characters(file["DataSetInfo/Image"], MicroscopeMode="Spinning Disk", LensPower="63x")
        characters(file.create_group("DataSetInfo/Channel 0"), Name="RFP", Color="1.000 0.5 0")
        characters(file.create_group("DataSetInfo/Channel 1"), Name="(name not specified)")
    info = rldecon.json("info", "a.ims")
    optics = {"modality": "confocal", "method": "Spinning Disk", "magnification": 63}
    assert info["channels"] == [optics | {"name": "RFP", "colour": "#FF8000"}, optics]
    assert info["position_um"] == pytest.approx({"z": 1.5, "y": 0.25, "x": -0.875})


def test_micromanager(rldecon, tmp_path):
    summary = {"Frames": 3, "Channels": 2, "Positions": 2, "Interval_ms": 100}
    summary |= {"ChNames": ["GFP", "Cy5"], "ChColors": [-16711936, -65536]}
    text = json.dumps(summary).encode()
    header = struct.pack("<8I", 54773648, 0, 483765892, 0, 99384722, 0, 2355492, len(text))
    tiff = HandMadeTiff(header + text)
    entries = []
    for t, place, c in np.ndindex(3, 2, 2):
        page = {"ElapsedTime-ms": 400 * t + 150 * place + 20 * c, "XPositionUm": f"{-90 * place}"}
        tags = {51123: (ASCII, json.dumps(page | {"YPositionUm": 12.5}).encode())}
        entries.append([c, 0, t, place, tiff.plane(pattern((5, 6)), tags)])
    index = struct.pack("<II", 3453623, len(entries)) + np.array(entries, "<u4").tobytes()
    struct.pack_into("<I", tiff.data, 12, tiff.add(index))
    tiff.save(tmp_path / "a.tif")
    info = rldecon.json("info", "a.tif:1")
    assert info["channels"] == [
        {"name": "GFP", "colour": "#00FF00"},
        {"name": "Cy5", "colour": "#FF0000"},
    ]
    assert info["position_um"] == {"z": None, "y": 12.5, "x": -90}
    assert info["frame_interval_s"] == 0.4


def test_ndtiff(rldecon, tmp_path):
    write_set(tmp_path, acquisition())
    assert rldecon.json("info", FIRST)["channels"] == [{"name": "GFP"}, {"name": "DAPI"}]


@pytest.mark.parametrize(("laser", "modality"), [(488, "confocal"), (920, "other")])
def test_lsm(rldecon, tmp_path, laser, modality):
    objective = "Plan-Apochromat 63x/1.40 Oil DIC M27"
    tiff = HandMadeTiff()
    names = b"".join(struct.pack("<I", 7) + name for name in (b"Ch1-T1\0", b"ChD-T1\0"))
    colours = struct.pack("<6I", 32 + len(names), 2, 2, 24, 32, 0) + b"\xff\x80\0\0\xff\xff\xff\0"
    entries = [
        (0x10000000, 0, b""),
        (0x90000000, 0, b""),
        (0x90000003, 5, struct.pack("<d", laser)),
        (0xFFFFFFFF, 0, b""),
        (0x10000004, 2, objective.encode() + b"\0"),
        (0xFFFFFFFF, 0, b""),
    ]
    scan = b"".join(struct.pack("<3I", key, kind, len(data)) + data for key, kind, data in entries)
    info = bytearray(lsm_info((1, 1, 2, 5, 6)))
    struct.pack_into("<I", info, 108, tiff.add(colours + names))
    struct.pack_into("<I", info, 124, tiff.add(scan))
    tags = {258: (SHORT, 2, tiff.add(struct.pack("<3H", 16, 16, 16))), 34412: (BYTE, bytes(info))}
    strips = [tiff.add(plane.tobytes()) for plane in pattern((2, 5, 6))]
    tiff.page(5, 6, strips, [60, 60], tags | {277: (SHORT, [2]), 284: (SHORT, [2])})
    first, second = rldecon.json("info", tiff.save(tmp_path / "a.lsm"))["channels"]
    assert (first["name"], first["colour"], first["modality"]) == ("Ch1-T1", "#FF8000", modality)
    assert (second["name"], second["modality"]) == ("ChD-T1", "transmitted")
    optics = {"objective": objective, "magnification": 63, "na": 1.4, "index": 1.518}
    assert optics.items() <= first.items()


def test_metaseries_and_the_text_of_info(rldecon, tmp_path):
    stated = {"_IllumSetting_": "DAPI", "_MagSetting_": "40X Plan Apo", "_MagNA_": 0.95}
    properties = "".join(f'<prop id="{key}" value="{value}"/>' for key, value in stated.items())
    xml = f"<MetaData><PlaneInfo>{properties}</PlaneInfo></MetaData>"
    save(tmp_path / "a.tif", pattern((5, 6)), description=xml, metadata=None)
    line = "channel 0   'DAPI', objective '40X Plan Apo', NA 0.95"
    assert line in rldecon("info", "a.tif").stdout.splitlines()
