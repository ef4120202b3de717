"""The ways in which microscope software arranges a TIFF's pages."""

import itertools

import imagecodecs
import numpy as np
import pytest
import scipy.io
import tifffile
from image_files import (
    BYTE,
    HandMadeTiff,
    assert_matches_tifffile,
    assert_reads,
    lsm_info,
    ome_xml,
    pattern,
    pixel_size,
    refusal,
    write_lsm,
    write_micromanager,
    write_scanimage,
    write_stk,
)


def test_public_samples(rldecon, public_data):
    tiffs = sorted((public_data / "formats").glob("*.tif*"))
    assert tiffs
    for path in tiffs:
        # This one is a recording, with ImageJ's placeholder for a depth.
        assert_matches_tifffile(rldecon, path, notes=int(path.name == "imagejs_stack.tif"))
    path = public_data / "formats/psfModel_63_63_31.mat"
    assert_reads(rldecon, path, np.moveaxis(scipy.io.loadmat(path)["spsf"], 2, 0), "QYX", notes=1)


@pytest.mark.parametrize(
    "options", [{}, {"truncate": True, "byteorder": ">"}, {"compression": "zlib"}], ids=str
)
def test_imagej_hyperstack(rldecon, tmp_path, options):
    metadata = {"axes": "TZCYX", "unit": "nm", "spacing": 300}
    data = pattern((2, 3, 4, 9, 11))
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, data, imagej=True, metadata=metadata, resolution=(0.01, 0.02), **options)
    info = assert_reads(rldecon, path, data, "TZCYX")
    assert pixel_size(info) == pytest.approx([0.3, 0.05, 0.1])


@pytest.mark.parametrize(
    ("description", "shape", "axes"),
    [
        ("images=6", (6, 9, 11), "IYX"),
        ("images=10\nslices=5\nchannels=2\norder=zct", (2, 5, 9, 11), "CZYX"),
        ("images=2\nslices=2", (2, 9, 11, 3), "ZYXS"),
        ("images=2\nslices=2\nchannels=3", (2, 9, 11, 3), "ZYXS"),
        ("images=6\nslices=2\nchannels=3", (2, 9, 11, 3), "ZYXS"),
    ],
)
def test_imagej_variants(rldecon, tmp_path, description, shape, axes):
    data = pattern(shape, "uint8")
    tifffile.imwrite(
        tmp_path / "a.tif", data, description="ImageJ=1\n" + description, metadata=None
    )
    assert_reads(rldecon, "a.tif", data, axes)


@pytest.mark.parametrize("axes", ["TCZYX", "ZTCYX", "CZTYX", "TZYXS"])
def test_ome_orders(rldecon, tmp_path, axes):
    data = pattern((2, 5, 9, 11, 3) if "S" in axes else (2, 3, 5, 9, 11))
    sizes = {"PhysicalSizeX": 65, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": axes, **sizes})
    info = assert_reads(rldecon, "a.ome.tif", data, axes)
    assert pixel_size(info) == pytest.approx([None, 0.5, 0.065])


def test_ome_with_several_images_says_which_it_reads(rldecon, tmp_path):
    first, second = pattern((2, 9, 11)), pattern((5, 6), "float32")
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(first, metadata={"axes": "ZYX"})
        tiff.write(second)
    assert "image 0 of its 2" in assert_reads(rldecon, "a.ome.tif", first, "ZYX", 1)["notes"][0]
    assert_reads(rldecon, "a.ome.tif:1", second, "YX")


@pytest.mark.parametrize("described_in", ["every file", "p0.ome.tif", "set.companion.ome"])
def test_ome_across_files(rldecon, tmp_path, described_in):
    data = pattern((6, 9, 11))
    runs = "".join(
        f'<TiffData FirstZ="{2 * i}" IFD="0" PlaneCount="2">'
        f'<UUID FileName="p{i}.ome.tif">urn:uuid:{i}</UUID></TiffData>'
        for i in (2, 0, 1)
    )
    (tmp_path / "set.companion.ome").write_text(ome_xml(data.shape, runs, "urn:uuid:9"))
    for i in range(3):
        name = f"p{i}.ome.tif"
        xml = f'<OME UUID="urn:uuid:{i}"><BinaryOnly MetadataFile="{described_in}"/></OME>'
        if described_in in ("every file", name):
            xml = ome_xml(data.shape, runs, f"urn:uuid:{i}")
        tifffile.imwrite(tmp_path / name, data[2 * i : 2 * i + 2], description=xml, metadata=None)
    assert_reads(rldecon, "p0.ome.tif", data, "ZYX")
    assert_reads(rldecon, tmp_path, data, "ZYX")

    (tmp_path / "p1.ome.tif").rename(tmp_path / "renamed.tif")
    assert_reads(rldecon, "renamed.tif", data, "ZYX")
    assert "'p1.ome.tif' is not beside it" in refusal(rldecon, "p2.ome.tif")
    assert_reads(rldecon, "p2.ome.tif:pages", data[4:], "IYX")


def test_an_ome_image_without_pages_is_not_given_anothers(rldecon, tmp_path):
    pixels = '<Pixels DimensionOrder="XYZCT" SizeX="6" SizeY="5">{}</Pixels>'
    images = "".join(
        f"<Image>{pixels.format(a)}</Image>" for a in ("<TiffData/>", "<MetadataOnly/>")
    )
    tifffile.imwrite(
        tmp_path / "a.tif", pattern((5, 6)), description=f"<OME>{images}</OME>", metadata=None
    )
    assert_reads(rldecon, "a.tif:0", pattern((5, 6)), "YX")
    assert "no pages for image 1" in rldecon("info", "a.tif:1", status=2).stderr


def test_ome_names_no_file_outside_its_folder(rldecon, tmp_path):
    data = pattern((2, 9, 11))
    (tmp_path / "set").mkdir()
    tifffile.imwrite(tmp_path / "other.tif", data[1])
    runs = '<TiffData IFD="0"/><TiffData FirstZ="1"><UUID FileName="../other.tif"/></TiffData>'
    xml = ome_xml(data.shape, runs)
    tifffile.imwrite(tmp_path / "set/a.ome.tif", data[0], description=xml, metadata=None)
    assert "not beside it" in refusal(rldecon, "set/a.ome.tif")


def test_micromanager_across_files(rldecon, tmp_path):
    data = pattern((3, 2, 4, 2, 5, 6))
    summary = {"Frames": 3, "Positions": 2, "Slices": 4, "Channels": 2}
    summary |= {"PixelSize_um": 0.2, "z-step_um": -1.5}
    for r in range(2):
        order = itertools.product(range(3), range(2), range(4))
        planes = {(c, z, t, r): data[t, r, z, c] for t, c, z in order}
        write_micromanager(tmp_path / f"a_MMStack_Pos{r}.ome.tif", planes, summary)
    info = assert_reads(rldecon, "a_MMStack_Pos1.ome.tif", data, "TRZCYX")
    assert pixel_size(info) == [1.5, 0.2, 0.2]
    assert_reads(rldecon, "a_MMStack_Pos0.ome.tif:1", data[:, 1], "TZCYX")

    (tmp_path / "a_MMStack_Pos0.ome.tif").unlink()
    info = assert_reads(rldecon, "a_MMStack_Pos1.ome.tif", data[:, 1], "TZCYX", notes=1)
    assert "24 of the 48 planned" in info["notes"][0]


def test_micromanager_stopped_early(rldecon, tmp_path):
    data = pattern((3, 2, 5, 6))
    planes = {(i % 2, 0, i // 2, 0): data[i // 2, i % 2] for i in range(5)}
    write_micromanager(tmp_path / "a.ome.tif", planes, {"Frames": 100, "Channels": 2})
    assert "incomplete" in assert_reads(rldecon, "a.ome.tif", data[:2], "TCYX", 2)["notes"][0]


@pytest.mark.parametrize(
    ("settings", "shape", "axes"),
    [
        ({"hChannels.channelSave": "[1;2]"}, (6, 2), "TC"),
        ({"hChannels.channelSave": "3", "hStackManager.framesPerSlice": "Inf"}, (12,), "T"),
        ({"hStackManager.numSlices": 3, "hStackManager.framesPerSlice": 4}, (3, 4), "ZT"),
        ({"hStackManager.numSlices": 3, "hFastZ.enable": "true"}, (4, 3), "TZ"),
    ],
)
def test_scanimage(rldecon, tmp_path, settings, shape, axes):
    pages = pattern((12, 5, 6), "int16")
    path = write_scanimage(tmp_path / "a.tif", pages, {"hChannels.channelSave": 1, **settings})
    assert_reads(rldecon, path, pages.reshape(*shape, 5, 6), axes + "YX")


@pytest.mark.parametrize(
    "description", ["state.acq.numberOfChannelsSave=2\r", "scanimage.SI4.channelsSave = [1 3]\n"]
)
def test_older_scanimage(rldecon, tmp_path, description):
    data = pattern((5, 2, 5, 6))
    tifffile.imwrite(tmp_path / "a.tif", data, description=description, metadata=None)
    assert_reads(rldecon, "a.tif", data, "TCYX")


@pytest.mark.parametrize(("z_step", "axes"), [(50, "ZYX"), (0, "TYX")])
def test_metamorph_stk(rldecon, tmp_path, z_step, axes):
    info = assert_matches_tifffile(
        rldecon, write_stk(tmp_path / "a.STK", pattern((4, 5, 6)), z_step)
    )
    assert (info["axes"], pixel_size(info)) == (axes, [z_step / 100 or None, 0.13, 0.13])


def test_metaxpress(rldecon, tmp_path):
    settings = {"state": "on", "x": 1.25, "y": 1.5, "units": "um"}
    lines = "".join(
        f'<prop id="spatial-calibration-{k}" value="{v}"/>' for k, v in settings.items()
    )
    description = f"<MetaData><PlaneInfo>{lines}</PlaneInfo></MetaData>"
    tifffile.imwrite(tmp_path / "a.tif", pattern((5, 6)), description=description, metadata=None)
    assert pixel_size(assert_matches_tifffile(rldecon, "a.tif")) == [None, 1.5, 1.25]


@pytest.mark.parametrize("compress", [None, imagecodecs.lzw_encode], ids=["raw", "lzw"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_zeiss_lsm(rldecon, tmp_path, channels, compress):
    data = pattern((2, 3, channels, 9, 11))
    path = write_lsm(tmp_path / "a.lsm", data, compress)
    np.testing.assert_array_equal(tifffile.imread(path), data.squeeze())
    info = assert_reads(rldecon, path, data.squeeze(), "TZCYX" if channels > 1 else "TZYX")
    assert pixel_size(info) == pytest.approx([2, 0.25, 0.5])


def test_zeiss_positions(rldecon, tmp_path):
    data = pattern((2, 1, 3, 1, 9, 11))
    write_lsm(tmp_path / "a.lsm", data, positions=2)
    assert_reads(rldecon, "a.lsm:1", data[1].squeeze(), "ZYX")


def test_zeiss_offsets_that_wrap_past_4_gb(rldecon, tmp_path):
    data = pattern((3, 9, 11))
    starts = [1 << 20, 3 << 30, (1 << 32) + (2 << 20)]
    tiff = HandMadeTiff()
    for start in starts:
        tags = {34412: (BYTE, lsm_info((1, 3, 1, 9, 11)))}
        tiff.page(9, 11, [start % (1 << 32)], [data[0].nbytes], tags)
    with tiff.save(tmp_path / "a.lsm").open("r+b") as file:
        for start, plane in zip(starts, data, strict=True):
            file.seek(start)
            file.write(plane.tobytes())
    assert_reads(rldecon, "a.lsm", data, "ZYX")
