"""What a run finds of the camera: its offset and noise, empty margins, and faulty pixels."""

import numpy as np
import pytest
from auto_scenes import (
    FIELD,
    GAIN,
    MIDDLE,
    OFFSET,
    READ_NOISE,
    STACK,
    Stated,
    as_recorded,
    cells_in_field,
    cells_in_stack,
    expose,
    lenslets,
    scene_of,
    spot,
    tissue,
)
from raw_scenes import image_of, outside_wedges
from run_scenes import correlation
from scipy import ndimage

TRUTH, LIGHT = cells_in_stack(300)
DESKEWED = outside_wedges(STACK, 1.0)


def test_the_camera_is_measured(auto):
    scene = scene_of("dim")
    options, expert = auto.options(scene.frame, scene.raw_psf), scene.expert
    assert options["offset"] == pytest.approx(expert["offset"], abs=0.1 * expert["read_noise"])
    assert options["read_noise"] == pytest.approx(expert["read_noise"], rel=0.1)
    assert options["gain"] == pytest.approx(expert["gain"], rel=0.25)
    assert options["hot_pixels"] == sorted(scene.hot.tolist())


@pytest.mark.parametrize(
    ("offset", "gain", "read_noise"),
    [(100, 2, 3), (100, 2, 6), (8, 0.5, 1), (1600, 30, 50)],
    ids=["quiet sCMOS", "sCMOS", "8 bits", "high gain"],
)
def test_a_dark_region_gives_the_offset(auto, offset, gain, read_noise):
    image = expose(10 * LIGHT, offset=offset, gain=gain, read_noise=read_noise)
    assert auto.options(image, spot())["offset"] == pytest.approx(offset, abs=0.1 * read_noise)


@pytest.mark.parametrize("electrons", [7.5, 12])
def test_a_loud_ccds_offset_errs_low_unless_a_raw_psf_shows_it(auto, electrons):
    """Its dark region is the same image as an even glow on a quiet camera."""
    camera = {"offset": 400, "gain": 0.5, "read_noise": 0.5 * electrons}
    image, tolerance = expose(10 * LIGHT, **camera), 0.1 * camera["read_noise"]
    assert auto.options(image, spot()).get("offset", 0) < 400 + tolerance
    options = auto.options(image, as_recorded(spot((11, 31, 31)), **camera))
    assert options["offset"] == pytest.approx(400, abs=tolerance)


def test_the_unit_of_the_counts_does_not_matter(auto):
    image = expose(LIGHT)
    counts, scaled = (auto.solve(one, spot()) for one in (image, np.float32(image / 65535)))
    assert scaled.options["iterations"] == counts.options["iterations"]
    assert 65535 * scaled.volume.sum() == pytest.approx(counts.volume.sum(), rel=0.02)


@pytest.mark.parametrize(("raised", "margin"), [(32405, 0), (0, 12)])
def test_a_high_offset_and_one_beside_a_margin_of_zeros_are_found(auto, raised, margin):
    scene = scene_of("dim")
    frame = scene.frame.astype(float) + raised
    frame[:margin] = 0
    offset = auto.options(frame, scene.raw_psf, "--no-auto --offset auto")["offset"] - raised
    assert offset == pytest.approx(scene.expert["offset"], abs=0.1 * scene.expert["read_noise"])


@pytest.mark.parametrize("electrons", [20, 100, 1000])
def test_diffuse_light_is_no_offset(auto, electrons):
    offset = auto.options(expose(tissue(electrons)[1]), spot()).get("offset", 0)
    assert offset - OFFSET < 0.1 * GAIN * electrons


@pytest.mark.parametrize("electrons", [100, 1000])
def test_an_even_glow_under_sparse_cells_is_no_offset(auto, electrons):
    """It is as flat as a dark region, and only its shot noise tells."""
    offset = auto.options(expose(10 * LIGHT + electrons), spot()).get("offset", 0)
    assert offset - OFFSET < 0.1 * GAIN * electrons


@pytest.mark.parametrize("electrons", [5, 10, 15])
def test_a_faint_glow_is_told_from_a_loud_camera_by_the_skew_of_its_noise(auto, electrons):
    image = expose(10 * LIGHT + electrons, offset=400, gain=4, read_noise=5)
    assert 300 < auto.options(image, spot())["offset"] < 400 + 0.1 * 4 * electrons


@pytest.mark.parametrize("light", [LIGHT + 0.2, LIGHT + 30, tissue(500)[1]])
def test_photon_counts_have_no_offset(auto, light):
    assert "offset" not in auto.options(np.random.default_rng(0).poisson(light), spot())


def test_an_offset_that_is_gone_is_not_taken_again(auto):
    options = auto.options(expose(LIGHT).astype(np.int16) - OFFSET, spot())
    assert "offset" not in options
    assert options["read_noise"] == pytest.approx(READ_NOISE, rel=0.1)


def test_a_raw_psfs_floor_gives_the_offset_under_diffuse_light(auto):
    options = auto.options(expose(tissue(100)[1]), as_recorded(spot((11, 31, 31))))
    assert options["offset"] == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)


@pytest.mark.parametrize(("gain", "shares"), [(GAIN, True), (4 * GAIN, False)])
def test_a_dark_channel_gives_the_offset_of_a_bright_one_on_the_same_camera(
    rldecon, tmp_path, gain, shares
):
    bright = expose(30 * LIGHT + 2000, gain=gain, offset=OFFSET if shares else 0)
    np.save(tmp_path / "a.npy", [bright, expose(10 * LIGHT)])
    np.save(tmp_path / "p.npy", spot())
    psfs = ("--psf", "p.npy", "--psf", "p.npy")
    chosen = rldecon.json("inspect", "a.npy", "--axes", "CZYX", *psfs, "-o", "i.png")["options"]
    first = float(str(chosen["offset"]).split("/")[0])
    assert first == pytest.approx(OFFSET if shares else 0, abs=0.1 * READ_NOISE)


@pytest.mark.parametrize("other", [30, 400])
def test_the_floor_of_another_cameras_psf_is_not_the_offset(auto, other):
    options = auto.options(expose(LIGHT), as_recorded(spot((11, 31, 31)), offset=other))
    assert options["offset"] == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)


@pytest.mark.parametrize("closed", [0, -1])
def test_a_closed_shutter_gives_the_offset(auto, closed):
    light = cells_in_field(1000)[1] + 50
    movie = np.array([light] * 5)
    movie[closed] = 0
    options = auto.options(expose(movie), lenslets())
    assert options["offset"] == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)


@pytest.mark.parametrize("raw", [False, True])
def test_registered_frames_keep_their_offset_and_get_no_specks(auto, raw):
    """Interpolation has smoothed their noise."""
    truth, light = cells_in_field(20)
    frame, psf = expose(light), as_recorded(lenslets()) if raw else lenslets()
    moved = auto.solve(ndimage.shift(np.float32(frame), 0.4, order=1, mode="nearest"), psf)
    assert moved.options["offset"] == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)
    still = correlation(auto.solve(frame, psf).whole, truth)
    assert correlation(moved.whole, ndimage.shift(truth, (0, 0.4, 0.4), order=1)) > still - 0.05


@pytest.mark.parametrize(
    ("specimen", "record"),
    [
        ((TRUTH, LIGHT), expose),
        (tissue(300), expose),
        (tissue(30), lambda light: np.random.default_rng(0).poisson(light)),
    ],
    ids=["cells", "tissue", "photon counts"],
)
def test_wedges_are_left_out_and_written_as_zero(auto, specimen, record):
    truth, light = specimen
    image = record(light) * DESKEWED
    volume = auto.solve(image, spot()).volume
    masked = auto.solve(image, spot(), mask=DESKEWED).volume
    assert not volume[~DESKEWED].any()
    found, best = (correlation(one[DESKEWED], truth[DESKEWED]) for one in (volume, masked))
    assert found > best - 0.01 > 0.7


@pytest.mark.parametrize(
    "empty",
    [np.s_[:, :12, :12], np.s_[-3:], np.s_[8:, :, :12]],
    ids=["mosaic's corner", "last planes", "margin of the last planes"],
)
def test_an_unfilled_part_is_left_out(auto, empty):
    image = expose(LIGHT)
    image[empty] = 0
    options = auto.options(image, spot())
    assert options.get("ignore_zeros")
    assert options["offset"] == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)


def test_one_channels_margin_does_not_take_the_zeros_of_anothers_photon_counts(auto):
    counts = np.random.default_rng(0).poisson(LIGHT / 30 + 0.1) * DESKEWED
    image = Stated(np.uint16([expose(LIGHT) * DESKEWED, counts]), "CZYX")
    volume = auto.solve(image, [spot()] * 2, "-n 5").volume.reshape(2, *STACK)[1]
    assert volume.sum() == pytest.approx(counts.sum(), rel=0.1)


def test_the_zeros_of_photon_counts_and_of_a_threshold_are_no_margin(auto):
    scene, rng = scene_of("dim"), np.random.default_rng(0)
    light = image_of(scene.truth, scene.psf, (1, 2))
    light /= light.max()
    flat_fielded = rng.poisson(3 * light) / rng.normal(1, 0.02, light.shape)
    for frame in flat_fielded, np.where(light > 0.2, 100 * light, 0):
        assert not auto.options(frame, scene.raw_psf).keys() & {"offset", "ignore_zeros"}


def test_saturation_a_mask_and_a_spectrum_file(rldecon, auto):
    scene = scene_of("bright")
    expected = auto.options(scene.frame, scene.raw_psf)
    assert "saturation" not in expected
    level = int(np.percentile(scene.frame, 99.5))
    frame = np.minimum(scene.frame, level).astype(float)
    frame[:3] = np.nan
    rldecon("spectrum", auto.save("psf", scene.psf), "-o", "psf.h5")
    flags = ("--psf", "psf.h5", "--mask", auto.save("mask", np.isfinite(frame)))
    options = rldecon.json("inspect", auto.save("frame", frame), *flags)["options"]
    assert options["saturation"] == level
    assert options["support"] == pytest.approx(expected["support"], abs=3)


def test_a_pixel_that_stays_put_is_hot_and_a_bead_sharper_than_the_psf_is_not(auto):
    beads = np.zeros(STACK)
    beads[tuple(np.random.default_rng(0).integers(3, np.subtract(STACK, 3), (12, 3)).T)] = 3000
    image = expose(image_of(beads, spot(sigma=(1, 0.4, 0.4)), (0, 1, 2)))
    image[:, 1, 30] += 500
    assert auto.options(image, spot())["hot_pixels"] == [[1, 30]]


@pytest.mark.parametrize("frames", [1, 3])
def test_a_pixel_is_hot_unless_other_views_confirm_it(auto, frames):
    beads, psf = np.zeros(FIELD), lenslets(sigma=0.4)
    beads[range(5), MIDDLE + np.array([-9, 4, 0, 11, -3]), MIDDLE + np.arange(-10, 15, 5)] = 5e4
    movie = expose(np.array([image_of(beads, psf, (1, 2))] * frames))
    movie[:, 30, 70] += 3000
    assert auto.options(movie, psf)["hot_pixels"] == [[30, 70]]


def test_a_hot_pixel_beside_a_spot_of_the_psf_is_not_taken_for_the_spot(auto):
    scene = scene_of("dim")
    y, x = np.unravel_index(scene.psf[2].argmax(), scene.frame.shape)
    frame, psf = scene.frame.copy(), scene.raw_psf.copy()
    frame[y + 1, x + 1] += 15000
    psf[:, y + 1, x + 1] += 15000
    assert auto.options(frame, psf)["hot_pixels"] == sorted([*scene.hot.tolist(), [y + 1, x + 1]])


def test_narrow_spots_that_move_little_are_no_hot_pixels(auto):
    z, y, x = np.ogrid[-1:2, -48:48, -48:48]
    places = np.exp(2j * np.pi * np.arange(6) / 6)
    psf = sum(np.exp(-(abs(y + 1j * x - place * (28 + 0.8 * z)) ** 2)) for place in places)
    rng = np.random.default_rng(0)
    raw = rng.poisson(3000 * psf) + rng.normal(100, 2, psf.shape)
    reasons = auto.choices(rng.normal(100, 2, (96, 96)), raw, "-n 1")["reasons"]
    assert reasons["hot_pixels"].startswith("0 pixels")
