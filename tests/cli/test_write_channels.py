"""Outputs keep their input's channels, optics and position."""

import numpy as np
import ome_types
import pytest
import tifffile
import zarr
from ome_zarr_models.v05.image import Image
from run_scenes import save, save_hyperstack

FORMATS = ["tif", "ome.tif", "ome.zarr", "h5", "npy"]
NAMES = ["DAPI", 'α-tubulin "<&>" = \\n\t🔬 "frame_hashes":"']
OPTICS = {"objective": "Plan Apo 60x", "na": 1.4, "index": 1.518, "magnification": 60}
CHANNELS = [
    OPTICS
    | {"name": NAMES[0], "colour": "#0040FF", "emission_nm": 461, "excitation_nm": 405}
    | {"modality": "confocal", "method": "SpinningDiskConfocal", "pinhole_um": 50},
    OPTICS | {"name": NAMES[1], "colour": "#FF8000", "modality": "transmitted", "method": "DIC"},
]
DATA = np.random.default_rng(0).poisson(50, (4, 2, 6, 12, 14)).astype(np.uint16)
COMMON = ("-n", 1, "--threads", 1)
RUN = ("run", "a.ome.tif", "--psf", "psf.npy", "--psf", "psf.npy", "--model", "volume", *COMMON)
CROP = ("--crop", "2,4,6,3,5,7")
CROPPED = {"z": 11, "y": -199, "x": 301.5}


def write_input(path, data=DATA, x=300):
    frames, _, depth, height, width = data.shape
    model = ome_types.model
    channels = [
        model.Channel(
            name=NAMES[0],
            color="#0040FF",
            emission_wavelength=461,
            excitation_wavelength=405,
            acquisition_mode="SpinningDiskConfocal",
            pinhole_size=50,
        ),
        model.Channel(name=NAMES[1], color="#FF8000", contrast_method="DIC"),
    ]
    place = {"position_z": 10, "position_y": -200, "position_x": x}
    place |= {f"{key}_unit": "µm" for key in place}
    pixels = model.Pixels(
        dimension_order="XYZCT",
        type=str(data.dtype).removesuffix("32"),
        size_t=frames,
        size_c=2,
        size_z=depth,
        size_y=height,
        size_x=width,
        physical_size_z=0.5,
        physical_size_y=0.25,
        physical_size_x=0.25,
        channels=channels,
        planes=[
            model.Plane(the_t=t, the_c=0, the_z=0, delta_t=2.5 * t, **place) for t in range(frames)
        ],
    )
    lens = model.Objective(
        model="Plan Apo 60x", lens_na=1.4, nominal_magnification=60, immersion="Oil"
    )
    ome = model.OME(
        images=[model.Image(pixels=pixels)], instruments=[model.Instrument(objectives=[lens])]
    )
    save(path, data, description=ome.to_xml().encode(), metadata=None)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_input(tmp_path / "a.ome.tif")
    np.save(tmp_path / "psf.npy", np.pad(np.ones((1, 1, 1), np.float32), 1))


def translations(path):
    group = zarr.open_group(path, mode="r")
    Image.from_zarr(group)
    levels = group.attrs["ome"]["multiscales"][0]["datasets"]
    return [level["coordinateTransformations"][1]["translation"] for level in levels]


@pytest.mark.parametrize("extension", FORMATS)
def test_every_output_gives_them_back(rldecon, extension):
    volumes, projections, summary = (f"{name}.{extension}" for name in "vps")
    rldecon(*RUN, *CROP, "-o", volumes, "--projections", projections, "--summary", summary)
    info = rldecon.json("info", volumes)
    assert (info["channels"], info["position_um"]) == (CHANNELS, CROPPED)
    assert info["frame_interval_s"] == 2.5
    info = rldecon.json("info", projections)
    assert (info["channels"], info["position_um"]) == (CHANNELS, CROPPED | {"z": None})
    info = rldecon.json("info", summary)
    assert info["position_um"] == CROPPED
    assert info["channels"] == [
        channel | {"name": f"{channel['name']} {statistic}"}
        for channel in CHANNELS
        for statistic in ("mean", "deviation", "maximum")
    ]


def test_ome_xml_has_its_own_fields_which_outrank_the_record(rldecon, tmp_path):
    rldecon(*RUN, *CROP, "-o", "v.ome.tif")
    xml = tifffile.tiffcomment(tmp_path / "v.ome.tif")
    ome = ome_types.from_xml(xml)
    first, second = ome.images[0].pixels.channels
    assert [first.name, second.name] == NAMES
    assert [first.color.as_rgb_tuple(), second.color.as_rgb_tuple()] == [
        (0, 64, 255),
        (255, 128, 0),
    ]
    assert (first.emission_wavelength, first.pinhole_size) == (461, 50)
    assert first.acquisition_mode.value == "SpinningDiskConfocal"
    assert (second.illumination_type.value, second.contrast_method.value) == ("Transmitted", "DIC")
    settings = ome.images[0].objective_settings
    assert (settings.ref.lens_na, settings.refractive_index) == (1.4, 1.518)
    (plane,) = ome.images[0].pixels.planes
    assert (plane.position_z, plane.position_y, plane.position_x) == tuple(CROPPED.values())
    assert plane.position_x_unit.value == "µm"

    tifffile.tiffcomment(tmp_path / "v.ome.tif", xml.replace('Name="DAPI"', 'Name="Hoechst"'))
    assert rldecon.json("info", "v.ome.tif")["channels"][0] == CHANNELS[0] | {"name": "Hoechst"}


def test_imagej_has_labels_luts_and_an_origin(rldecon, tmp_path):
    rldecon(*RUN, *CROP, "-o", "v.tif")
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        stated = file.imagej_metadata
    assert stated["Labels"] == NAMES * 4 * 3
    assert [list(lut[:, -1]) for lut in stated["LUTs"]] == [[0, 64, 255], [255, 128, 0]]
    assert [stated[f"{axis}origin"] for axis in "zyx"] == [-22, 796, -1206]


def test_ome_zarr_has_omero_and_places_every_level(rldecon, tmp_path):
    data = np.random.default_rng(0).poisson(50, (1, 2, 1, 530, 530)).astype(np.uint16)
    data[:, 1] *= 10
    write_input(tmp_path / "a.ome.tif", data)
    rldecon(*RUN, "--crop", "4,6,520,520", "-o", "v.ome.zarr")
    assert translations(tmp_path / "v.ome.zarr") == [
        [0, 10, -199, 301.5],
        [0, 10, -198.875, 301.625],
    ]
    group = zarr.open_group(tmp_path / "v.ome.zarr", mode="r")
    shown = group.attrs["ome"]["omero"]["channels"]
    assert [(one["label"], one["color"]) for one in shown] == [
        (NAMES[0], "0040FF"),
        (NAMES[1], "FF8000"),
    ]
    assert [one["window"]["end"] for one in shown] == list(group["1"][:].max(axis=(1, 2, 3)))


@pytest.mark.parametrize("output", ["v.tif", "v.ome.zarr"])
def test_a_picked_channel_keeps_its_own(rldecon, output):
    picked = ("--channel", 1, "--model", "volume", "--compression", "deflate")
    rldecon("run", "a.ome.tif", "--psf", "psf.npy", *picked, *COMMON, "-o", output)
    assert rldecon.json("info", output)["channels"] == CHANNELS[1:]


@pytest.mark.parametrize(("pixel", "expected"), [(0.25, [2, 1, 1.5]), (None, [2, 4, 6])])
def test_a_crop_has_its_offset_without_a_position(rldecon, tmp_path, pixel, expected):
    """An axis with no voxel size counts voxels."""
    np.save(tmp_path / "b.npy", DATA[0, 0])
    sizes = ("--pixel-size", pixel) if pixel else ()
    for output in "v.ome.zarr", "v.tif":
        rldecon("run", "b.npy", *RUN[4:], *CROP, *sizes, "-o", output)
    assert translations(tmp_path / "v.ome.zarr") == [expected]
    with tifffile.TiffFile(tmp_path / "v.tif") as file:
        assert [file.imagej_metadata[f"{axis}origin"] for axis in "zyx"] == [-2, -4, -6]
    assert rldecon.json("info", "v.tif")["position_um"]["z"] is None


def test_a_light_field_has_its_box_and_no_stage_depth(rldecon, tmp_path):
    write_input(tmp_path / "a.ome.tif", DATA[:, :, :1])
    run = (*RUN[:6], "--model", "light-field", *COMMON, "--z-step", 2)
    rldecon(*run, "--crop", "4,6,5,7", "-o", "v.h5")
    assert rldecon.json("info", "v.h5")["position_um"] == CROPPED | {"z": None}


def test_each_file_of_a_folder_has_its_own_place(rldecon, tmp_path):
    write_input(tmp_path / "in/a.ome.tif", DATA[:1])
    write_input(tmp_path / "in/b.ome.tif", DATA[:1, :, :5], x=700)
    rldecon("run", "in", *RUN[2:], *CROP, "-o", "out/")
    places = [rldecon.json("info", file)["position_um"] for file in sorted(tmp_path.glob("out/*"))]
    assert places == [CROPPED, CROPPED | {"x": 701.5}]


def test_shards_merge_to_what_one_run_writes(rldecon, tmp_path):
    def run(prefix, *more):
        sinks = ("--summary", f"{prefix}s.ome.tif", "--projections", f"{prefix}p.ome.zarr")
        rldecon(*RUN, *CROP, "-o", f"{prefix}v.tif", *sinks, *more)

    run("whole-")
    for shard in 0, 1:
        run(shard, "--shard", f"{shard}/2")
    for name in "v.tif", "s.ome.tif":
        rldecon("merge", f"0{name}", f"1{name}", "-o", name)
        merged, whole = (rldecon.json("info", file) for file in (name, f"whole-{name}"))
        assert (merged["channels"], merged["position_um"]) == (whole["channels"], CROPPED)


@pytest.mark.parametrize("extension", ["tif", "ome.zarr"])
def test_a_failed_frame_resumes_whatever_the_names(rldecon, tmp_path, extension):
    data = DATA.astype(np.float32)
    data[0] = np.nan
    write_input(tmp_path / "a.ome.tif", data)
    save_hyperstack(tmp_path / "labels.tif", np.ones(DATA.shape[2:], np.uint8), "ZYX")
    sinks = ("--labels", "labels.tif", "--traces", "t.h5", "--summary", "s.npy")
    run = (*RUN, "-o", f"v.{extension}", *sinks)
    assert rldecon(*run, status=None).returncode != 0
    assert rldecon.json("info", f"v.{extension}")["channels"] == CHANNELS
    write_input(tmp_path / "a.ome.tif", DATA.astype(np.float32))
    assert rldecon.json(*run, "--resume")["counts"]["done"] == 1
    traces = rldecon.json("info", "t.h5")
    assert (traces["channels"], traces["non_finite"]) == (CHANNELS, 0)
    assert traces["position_um"] == dict.fromkeys("zyx")


@pytest.mark.parametrize("extension", ["tif", "ome.tif", "ome.zarr"])
def test_a_name_that_is_not_text_does_not_spoil_the_file(rldecon, tmp_path, extension):
    source = tmp_path / "a.ome.tif"
    source.write_bytes(source.read_bytes().replace(b"DAPI", b"\xb5\x01PI"))
    rldecon(*RUN, "-o", f"v.{extension}")
    name = rldecon.json("info", f"v.{extension}")["channels"][0]["name"]
    assert name == ("\ufffd\ufffdPI" if extension == "ome.tif" else "\ufffd\x01PI")
    if extension == "ome.tif":
        assert ome_types.from_tiff(tmp_path / "v.ome.tif").images[0].pixels.channels[0].name == name
