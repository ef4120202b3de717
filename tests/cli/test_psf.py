"""`rldecon psf`, against closed forms and an independent program."""

import h5py
import numpy as np
import pytest
import tifffile
from psf_scenes import (
    INDEX,
    NA,
    OPTICS,
    SIZES,
    VOXEL,
    WAVELENGTH,
    bead_field,
    independent_profile,
    over_pixels,
    point_image,
)
from run_scenes import blurred_stack, correlation, save, save_hyperstack
from scipy import interpolate, ndimage, signal, special, stats


@pytest.fixture
def make(rldecon):
    def made(*arguments):
        rldecon("psf", *arguments, "-o", "made.tif", "--overwrite")
        return tifffile.imread(rldecon.folder / "made.tif")

    return made


def worst_error(actual, expected):
    """As a share of the peak."""
    return abs(actual / actual.max() - expected / expected.max()).max()


def airy(radii, na=NA, wavelength=WAVELENGTH):
    v = np.maximum(2 * np.pi * na * radii / wavelength, 1e-9)
    return (2 * special.j1(v) / v) ** 2


@pytest.mark.parametrize("pixel", [0.01, 0.1, 0.65])
def test_the_focal_plane_is_the_airy_pattern_over_each_pixel(make, pixel):
    psf = make("widefield", *OPTICS, "--pixel-size", pixel, "--shape", "64,65")
    assert worst_error(psf, over_pixels(airy, (64, 65), pixel, points=14)) < 1e-3
    assert psf.sum() == pytest.approx(1)


@pytest.mark.parametrize(("na", "index"), [(0.3, 1), (NA, INDEX), (1.4, 1.518)])
def test_the_axial_profile_is_the_analytic_one(make, na, index):
    rim = np.sqrt(index**2 - na**2)
    step = WAVELENGTH / (index - rim) / 10
    optics = ("--na", na, "--index", index, "--wavelength", 520)
    axis = make("widefield", *optics, "--pixel-size", 0.002, "--z-step", step, "--shape", "81,1,1")
    phase = 2 * np.pi / WAVELENGTH * (step * np.arange(-40, 41) + 1e-5)
    # The integral of c exp(i phase c) over c = n cos(angle).
    ends = [np.exp(1j * phase * c) * (1 - 1j * phase * c) / phase**2 for c in (index, rim)]
    assert worst_error(axis.ravel(), abs(ends[0] - ends[1]) ** 2) < 1e-3
    if na < 1:
        assert worst_error(axis.ravel(), np.sinc(np.arange(-40, 41) / 10) ** 2) < 0.01


def integrated_profile(radii, focus, na, index, sample_index, depth):
    """Gibson and Lanni's integral by the midpoint rule, where MicroscPSF fits a series to it."""
    angle = np.pi / 2 * np.arange(0.5, 500) / 500
    k, u = 2 * np.pi / WAVELENGTH, min(na, sample_index) * np.sin(angle)
    path = depth * np.sqrt(sample_index**2 - u**2) - np.outer(focus, np.sqrt(index**2 - u**2))
    return abs(np.exp(1j * k * path) * u * np.cos(angle) @ special.j0(k * np.outer(u, radii))) ** 2


@pytest.mark.parametrize(
    ("na", "index", "sample_index", "depth"),
    [(NA, INDEX, INDEX, 0), (1.4, 1.518, 1.47, 15), (1.4, 1.518, 1.33, 4), (0.75, 1, 1.33, 30)],
)
def test_an_independent_program_gives_the_same_psf(make, na, index, sample_index, depth):
    lens = (na, index, sample_index, depth)
    flags = ["widefield", "--na", na, "--index", index, "--sample-index", sample_index]
    flags += ["--depth", depth, "--wavelength", 520, "--pixel-size", 0.08, "--z-step", 0.2]
    psf = make(*flags, "--shape", "33,48,48")
    best = depth * index / sample_index
    for step in (0.02, 0.0002):
        search = best + step * np.arange(-100, 100)
        best = search[integrated_profile([0], search, *lens).argmax()]

    def expected(profile):
        radii = np.arange(0, 3, 0.02)
        planes = profile(radii, best + 0.2 * np.arange(-16, 17), *lens)
        return over_pixels(interpolate.CubicSpline(radii, planes, axis=1), (48, 48), 0.08)

    assert correlation(psf, expected(independent_profile)) > 0.99
    assert worst_error(psf, expected(integrated_profile)) < 0.003
    np.testing.assert_allclose(make(*flags, "--shape", "33,48,48", "--flip-z"), psf[::-1], 1e-4)


@pytest.mark.parametrize("pinhole", [0.2, 1, 3])
def test_a_confocal_psf_is_the_excitation_times_what_passes_the_pinhole(make, pinhole):
    flags = ("--pixel-size", 0.02, "--z-step", 0.6, "--shape")
    psf = make("confocal", *OPTICS, "--excitation", 488, "--pinhole", pinhole, *flags, "7,61,61")
    emission = make("widefield", *OPTICS, *flags, "7,171,171")
    excitation = make("widefield", *OPTICS[:-1], 488, *flags, "7,61,61")
    radius = pinhole * 0.61 * WAVELENGTH / NA
    disc = over_pixels(lambda r: r < radius, (111, 111), 0.02, points=10)
    assert worst_error(psf, excitation * signal.fftconvolve(emission, disc[None], "valid")) < 0.005


def test_a_light_sheet_weighs_each_plane(make):
    flags = (*OPTICS, *SIZES, "--shape", "11,32,32")
    sheet = 0.5 ** (VOXEL[0] * np.arange(-5, 6) / 0.75)[:, None, None] ** 2
    psf = make("lightsheet", *flags, "--thickness", 1.5)
    assert worst_error(psf, make("widefield", *flags) * sheet) < 1e-5


def test_a_gaussian_has_the_widths_asked_for(make):
    psf = make("gaussian", "--fwhm", "1.2,0.5,0.3", "--z-step", 0.4, "--pixel-size", "0.2,0.1")
    z, y, x = (np.arange(side) - side // 2 for side in psf.shape)
    y, x = (
        stats.norm.cdf(at + 0.5, scale=sigma) - stats.norm.cdf(at - 0.5, scale=sigma)
        for at, sigma in [(y, 2.5 / 2.35482), (x, 3 / 2.35482)]
    )
    assert worst_error(psf, np.einsum("z,y,x->zyx", 0.5 ** (z / 1.5) ** 2, y, x)) < 1e-5
    assert y.sum() * x.sum() > 0.999
    assert make("gaussian", "--fwhm", "0.3,0.3", "--pixel-size", 0.1).shape == (9, 9)


@pytest.mark.parametrize(
    "kind",
    [
        ["widefield"],
        ["confocal", "--excitation", 488, "--pinhole", 1],
        ["lightsheet", "--thickness", 2],
    ],
)
def test_the_default_size_holds_the_light(rldecon, make, kind):
    flags = (*kind, *OPTICS, "--z-step", 1, "--pixel-size", 0.25)
    report = rldecon.json("psf", *flags, "-o", "psf.tif")
    depth, side, _ = report["shape"]
    large = make(*flags, "--shape", f"{depth + 4},401,401")
    inside = large[2:-2, 200 - side // 2 : 201 + side // 2, 200 - side // 2 : 201 + side // 2]
    assert worst_error(tifffile.imread(rldecon.folder / "psf.tif"), inside) < 1e-4
    assert report["light_held"] >= 0.99
    assert inside.sum() / large[2:-2].sum() == pytest.approx(report["light_held"], abs=0.004)
    assert large[[0, 1, -2, -1]].max() < 1e-3 * large.max()


@pytest.mark.parametrize("name", ["psf.tif", "psf.ome.tif", "psf.h5", "psf.npy", "psf.ome.zarr"])
def test_a_psf_carries_its_voxel_size_and_how_it_was_made(rldecon, name):
    rldecon("psf", "lightsheet", *OPTICS, *SIZES, "--thickness", 1, "-o", name)
    info = rldecon.json("info", name)
    assert info["pixel_size_um"] == pytest.approx({"z": 0.4, "y": 0.1, "x": 0.1})
    made = {"psf": "lightsheet", "na": NA, "index": INDEX, "wavelength": 520, "thickness": 1}
    assert info["provenance"]["parameters"].items() >= made.items()


def test_a_psf_has_a_preview(rldecon):
    rldecon("psf", "gaussian", "--fwhm", 0.5, *SIZES, "-o", "psf.tif", "--preview", "p.png")
    assert rldecon.json("info", "p.png")["max"] == 255


def save_ome(path, settings='ID="Objective:1"', first='EmissionWavelength="450"'):
    description = f"""<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">
      <Instrument ID="Instrument:0"><Objective ID="Objective:0" LensNA="0.3" Immersion="Air"/>
        <Objective ID="Objective:1" LensNA="1.4" Immersion="Oil" NominalMagnification="100"/>
      </Instrument>
      <Image ID="Image:0"><ObjectiveSettings {settings}/>
        <Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="9" SizeY="8" SizeZ="3"
          SizeC="2" SizeT="1" PhysicalSizeX="65" PhysicalSizeXUnit="nm" PhysicalSizeY="0.065"
          PhysicalSizeZ="0.2">
          <Channel ID="Channel:0" {first}/>
          <Channel ID="Channel:1" EmissionWavelength="0.574" EmissionWavelengthUnit="um"
            ExcitationWavelength="561" PinholeSize="50"/><TiffData/></Pixels></Image></OME>"""
    save(path, np.zeros((6, 8, 9), np.uint8), description=description, metadata=None)


def test_like_takes_the_optics_of_ome_and_flags_win(rldecon, tmp_path):
    like = ("--like", "s.ome.tif", "-o", "psf.tif", "--overwrite")
    save_ome(tmp_path / "s.ome.tif")
    report = rldecon.json("psf", "confocal", *like, "--channel", 1)
    stated = {"na": 1.4, "index": 1.518, "wavelength": 574, "excitation": 561, "pinhole": 1}
    assert report.items() >= (stated | {"voxel_size_um": [0.2, 0.065, 0.065]}).items()
    assert "give --pinhole" in rldecon("psf", "confocal", *like, "--channel", 1).stderr
    error = rldecon("psf", "confocal", *like, status=2).stderr
    assert "AIRY_UNITS, which s.ome.tif does not state for channel 0" in error
    assert "--channel" in error

    save_ome(tmp_path / "s.ome.tif", 'ID="Objective:1" RefractiveIndex="1.51"')
    report = rldecon.json("psf", "widefield", *like, "--channel", 0, "--na", 1.2, "--z-step", 0.1)
    stated = {"na": 1.2, "index": 1.51, "wavelength": 450, "z_step": 0.1, "shape": [5, 15, 17]}
    assert report.items() >= stated.items()
    save_ome(tmp_path / "s.ome.tif", "", 'EmissionWavelength="0.45"')
    assert (
        "Give --wavelength" in rldecon("psf", "widefield", *like, "--channel", 0, status=2).stderr
    )
    error = rldecon("psf", "widefield", *like, "--wavelength", 450, status=2).stderr
    assert "needs --na NA, --index N," in error


def test_like_writes_each_channel_from_its_own_optics(rldecon, make, tmp_path):
    save_ome(tmp_path / "s.ome.tif")
    like = ("widefield", "--like", "s.ome.tif", "--pixel-size", 0.5, "--na", 0.5)
    report = rldecon.json("psf", *like, "-o", "both.ome.tif")
    assert [channel["wavelength"] for channel in report["channels"]] == [450, 574]
    both = tifffile.imread(tmp_path / "both.ome.tif")
    assert list(both.shape) == report["shape"] == [2, 5, 15, 17]
    for channel in (0, 1):
        np.testing.assert_array_equal(both[channel], make(*like, "--channel", channel))
    swapped = (*like, "--wavelength", "574/450")
    np.testing.assert_array_equal(make(*swapped, "--channel", 0), both[1])
    np.testing.assert_array_equal(make(*like, "--wavelength", 450), both[0])
    error = rldecon("psf", *like, "--wavelength", "450/520/600", "-o", "a.tif", status=2).stderr
    assert "--wavelength has 3 values, for 2 channels" in error


def test_transmitted_light_gets_a_point_and_each_channel_is_described(rldecon, tmp_path):
    save_ome(tmp_path / "s.ome.tif", first='Name="DIC" ContrastMethod="DIC"')
    result = rldecon("psf", "widefield", "--like", "s.ome.tif", "-o", "psf.ome.tif")
    assert "channel 0: transmitted light, so its PSF is a single point" in result.stderr
    point = tifffile.imread(tmp_path / "psf.ome.tif")[0]
    assert point[2, 7, 8] == point.sum() == 1
    described = tifffile.xml2dict(tifffile.tiffcomment(tmp_path / "psf.ome.tif"))
    first, second = described["OME"]["Image"]["Pixels"]["Channel"]
    assert (first["Name"], second["EmissionWavelength"]) == ("DIC", 574)


def test_a_pinhole_in_airy_units_is_taken_as_it_is(rldecon):
    optics = (*OPTICS, *SIZES, "--excitation", 488, "--pinhole", 1.5, "--shape", "3,21,21")
    rldecon("psf", "confocal", *optics, "-o", "a.ome.tif")
    stderr = rldecon("psf", "confocal", "--like", "a.ome.tif", "-o", "b.tif").stderr
    assert "--pinhole 1.5" in stderr
    assert "scan head" not in stderr


def test_channels_of_unlike_sizes_share_their_middle(rldecon, make, tmp_path):
    rldecon("psf", "gaussian", "--fwhm", "0.3/0.9", *SIZES, "-o", "both.npy")
    narrow, wide = np.load(tmp_path / "both.npy")
    np.testing.assert_array_equal(wide, make("gaussian", "--fwhm", 0.9, *SIZES))
    alone = make("gaussian", "--fwhm", 0.3, *SIZES)
    margins = (np.array(wide.shape) - alone.shape) // 2
    np.testing.assert_array_equal(narrow, np.pad(alone, margins[:, None]))


def test_like_takes_the_optics_that_bioformats2raw_keeps(rldecon, tmp_path):
    save_ome(tmp_path / "s.ome.tif")
    (tmp_path / "s.zarr/OME").mkdir(parents=True)
    (tmp_path / "s.zarr/.zgroup").write_text('{"zarr_format": 2}')
    xml = tmp_path / "s.zarr/OME/METADATA.ome.xml"
    xml.write_text(tifffile.tiffcomment(tmp_path / "s.ome.tif"))
    rldecon("psf", "gaussian", "--fwhm", 0.5, *SIZES, "-o", "image.zarr")
    (tmp_path / "image.zarr").rename(tmp_path / "s.zarr/0")
    flags = ("psf", "widefield", "--channel", 0, "-o", "psf.tif", "--overwrite", "--like")
    stated = {"na": 1.4, "index": 1.518, "wavelength": 450, "voxel_size_um": list(VOXEL)}
    for name in ("s.zarr", "s.zarr/0/", "s.zarr/0/0"):
        assert rldecon.json(*flags, name).items() >= stated.items()
    xml.write_text(xml.read_text()[:200])
    assert "needs --na" in rldecon(*flags, "s.zarr", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "suspects"),
    [
        (["widefield", *OPTICS, "--pixel-size", 1.6, "--z-step", 5], []),
        (["widefield", *OPTICS, "--pixel-size", 6.5, "--z-step", 0.2], ["--pixel-size"]),
        (["widefield", *OPTICS, "--pixel-size", 0.1, "--z-step", 200], ["--z-step"]),
        (["gaussian", "--fwhm", "900,300,300", *SIZES], ["--z-step", "--pixel-size"]),
    ],
)
def test_a_length_in_the_wrong_unit_is_warned_of(rldecon, flags, suspects):
    lines = rldecon("psf", *flags, "--shape", "3,5,5", "-o", "psf.tif").stderr.splitlines()
    assert [line.split()[1] for line in lines if "in micrometres" in line] == suspects


def test_like_takes_the_optics_of_metaseries_and_imaris(rldecon, tmp_path):
    stated = {"_MagNA_": 0.95, "_MagRI_": 1, "wavelength": 452}
    rows = "".join(f'<prop id="{key}" value="{value}"/>' for key, value in stated.items())
    description = f"<MetaData><PlaneInfo>{rows}</PlaneInfo></MetaData>"
    save(tmp_path / "m.tif", np.zeros((8, 8), np.uint8), description=description, metadata=None)
    report = rldecon.json("psf", "widefield", "--like", "m.tif", *SIZES, "-o", "a.tif")
    assert (
        report.items() >= {"na": 0.95, "index": 1, "wavelength": 452, "shape": [1, 15, 15]}.items()
    )
    with h5py.File(tmp_path / "i.ims", "w") as file:
        file["DataSet/ResolutionLevel 0/TimePoint 0/Channel 0/Data"] = np.zeros((3, 8, 8), np.uint8)
        for group, key, text in [
            ("Image", "NumericalAperture", b"0.8"),
            ("Channel 0", "LSMEmissionWavelength", b"525 nm"),
        ]:
            file.create_group(f"DataSetInfo/{group}").attrs[key] = np.frombuffer(text, "S1")
    report = rldecon.json(
        "psf", "widefield", "--like", "i.ims", "--index", 1, *SIZES, "-o", "b.tif"
    )
    assert (report["na"], report["wavelength"]) == (0.8, 525)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (
            ["widefield", "--na", 1],
            "--index N, --wavelength NANOMETRES, --pixel-size [Y,]X, --z-step",
        ),
        (["confocal", *OPTICS, *SIZES], "needs --excitation NANOMETRES, --pinhole"),
        (["confocal", *OPTICS, *SIZES, "--excitation", 900, "--pinhole", 1], "swapped"),
        (["widefield", *OPTICS[:-1], 0.52, *SIZES], "not a wavelength in nanometres"),
        (["widefield", "--na", 1.4, *OPTICS[2:], *SIZES], "must be below"),
        (["widefield", *OPTICS, *SIZES, "--pinhole", 1], "--pinhole is not for 'psf widefield'"),
        (["widefield", *OPTICS, "--pixel-size", 100, "--shape", "256,256"], "too many wavelengths"),
        (["gaussian", "--fwhm", "1,0.3", *SIZES], "Give Z,Y,X"),
        (["gaussian", "--fwhm", "nan", *SIZES], "--fwhm: 'nan'"),
        (["gaussian", "--fwhm", 1, *SIZES, "--preview", "p.jpg"], "must end in .png"),
        (["beads"], "needs a file of beads"),
        (["beads", "dark.tif"], "no bead stands out"),
        (["beads", "nan.tif"], "NaN"),
        (["beads", "edge.tif"], "kept 0 of 1 bead (0 clumped, 0 saturated, 1 cut"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(rldecon, tmp_path, flags, cause):
    dark = np.random.default_rng(0).poisson(100, (12, 40, 40)).astype(np.float32)
    save(tmp_path / "dark.tif", dark)
    save(tmp_path / "nan.tif", np.where(dark > 130, np.nan, dark))
    dark[:2, 18:23, 18:23] += 1000
    save(tmp_path / "edge.tif", dark)
    assert cause in rldecon("psf", *flags, "-o", "psf.tif", status=2).stderr
    assert not (tmp_path / "psf.tif").exists()


def test_no_input_or_earlier_psf_is_replaced(rldecon, tmp_path):
    before = save_hyperstack(tmp_path / "s.tif", np.ones((8, 8), np.uint8), "YX", 0.1).read_bytes()
    flags = ("psf", "gaussian", "--fwhm", 0.3, "-o", "s.tif")
    assert "exists" in rldecon(*flags, *SIZES, status=2).stderr
    assert "leave out the slash" in rldecon(*flags[:-1], "a.zarr/", *SIZES, status=2).stderr
    assert "input" in rldecon(*flags, "--like", "./s.tif", "--overwrite", status=2).stderr
    assert (tmp_path / "s.tif").read_bytes() == before


def test_beads_are_sorted_and_both_psfs_deconvolve_as_the_true_one(rldecon, tmp_path):
    field, good = bead_field()
    save_hyperstack(tmp_path / "beads.tif", field, "ZYX", VOXEL[2], VOXEL[0])
    report = rldecon.json("psf", "beads", "beads.tif", "-o", "measured.tif")["beads"]
    assert report.items() >= {"kept": 10, "clumped": 3, "saturated": 1, "cut": 2}.items()
    found = np.array([bead["position"] for bead in report["list"] if bead["status"] == "kept"])
    assert abs(found[:, None] - good).max(axis=2).min(axis=0).max() < 0.1
    # Those of the Airy pattern and of the axial profile, which the pixels widen by 3%.
    assert report["mean_fwhm_um"] == pytest.approx([1.31, 0.297, 0.297], rel=0.07)

    true = point_image((47, 127, 127), (23, 63, 63))
    rng = np.random.default_rng(1)
    truth = np.zeros((24, 64, 64))
    for start, end in rng.uniform(0.1, 0.9, (12, 2, 3)) * truth.shape:
        truth[tuple(np.linspace(start, end, 200).astype(int).T)] = rng.uniform(2e4, 6e4)
    truth = ndimage.gaussian_filter(truth, 0.8)
    stack = blurred_stack(truth, true / true.sum())
    save_hyperstack(tmp_path / "stack.tif", stack, "ZYX", VOXEL[2], VOXEL[0])
    save(tmp_path / "true.tif", true.astype(np.float32))
    rldecon("psf", "widefield", *OPTICS, "--like", "stack.tif", "-o", "optics.tif")
    scores = {"raw": correlation(stack, truth)}
    for name in ("true", "optics", "measured"):
        flags = ("--model", "volume", "--background", 10, "-n", 30, "--accelerate")
        result = rldecon("run", "stack.tif", "--psf", f"{name}.tif", "-o", f"{name}.npy", *flags)
        assert "warning" not in result.stderr
        scores[name] = correlation(np.load(tmp_path / f"{name}.npy"), truth)
    print(scores)
    assert scores["true"] > scores["raw"] + 0.2
    assert scores["optics"] == pytest.approx(scores["true"], abs=0.03)
    assert scores["measured"] == pytest.approx(scores["true"], abs=0.03)


def test_beads_in_one_plane_without_a_pixel_size(rldecon, tmp_path):
    places = [(0, 20.5, 20.5), (0, 24.3, 70.8), (0, 71, 40.4)]
    image = sum(point_image((1, 96, 96), place) for place in places)[0]
    save(tmp_path / "beads.tif", (7 + 500 * image).astype(np.float32))
    result = rldecon("psf", "beads", "beads.tif", "-o", "psf.tif", "--shape", "16,17")
    assert "kept 3 of 3 beads" in result.stderr
    assert "--pixel-size" in result.stderr
    expected = over_pixels(airy, (16, 17), VOXEL[2])
    assert worst_error(tifffile.imread(tmp_path / "psf.tif"), expected) < 0.02


def test_stray_photons_on_a_dark_background_are_not_beads(rldecon, tmp_path):
    places = [(8, 20, 20), (8, 24, 70), (8, 71, 40)]
    light = 0.3 + 60 * sum(point_image((16, 96, 96), place) for place in places)
    save(tmp_path / "beads.tif", np.random.default_rng(0).poisson(light).astype(np.uint8))
    assert "kept 3 of 3 beads" in rldecon("psf", "beads", "beads.tif", "-o", "psf.tif").stderr


def test_the_lobes_of_aberrated_beads_are_not_beads(rldecon, make, tmp_path):
    true = make(
        "widefield", *OPTICS, *SIZES, "--sample-index", 1.5, "--depth", 150, "--shape", "41,81,81"
    )
    points = np.zeros((41, 140, 140))
    points[20, [30, 36, 106], [30, 108, 66]] = 2000 / true.max()
    save(tmp_path / "beads.tif", blurred_stack(points, true))
    assert rldecon.json("psf", "beads", "beads.tif", "-o", "a.tif")["beads"]["found"] == 3
    assert (
        correlation(make("beads", "beads.tif", "--shape", "21,31,31"), true[10:31, 25:56, 25:56])
        > 0.99
    )
