"""The model that a run chooses, and how it corrects the PSF."""

import numpy as np
import pytest
from auto_scenes import (
    FIELD,
    MIDDLE,
    PITCH,
    STACK,
    Stated,
    as_recorded,
    cells_in_field,
    cells_in_stack,
    expose,
    lenslets,
    scene_of,
    spot,
)
from run_scenes import correlation, relative_error
from scipy import ndimage

TRUTH, LIGHT = cells_in_stack(1000)
IMAGE = expose(LIGHT)
FRAME = expose(cells_in_field(300)[1])
# Its end planes are nearly as bright as its middle one, so it does not tell the model.
THIN = spot((3, 13, 13))


@pytest.mark.parametrize(
    ("image", "psf"),
    [
        (IMAGE, spot()),
        (IMAGE, as_recorded(spot())),
        (Stated(IMAGE, "ZYX"), THIN),
        (Stated(IMAGE[None].repeat(2, 0), "TZYX", None), THIN),
    ],
    ids=["fading spot", "raw spot", "stated step", "T and Z"],
)
def test_a_z_stack_is_known(auto, image, psf):
    result = auto.solve(image, psf, "-n 1")
    assert result.options["model"] == "volume"
    assert result.volume.shape[-3:] == STACK


def test_a_psf_that_rldecon_made_tells_its_kind(rldecon, auto):
    sizes = ("--pixel-size", 0.1, "--z-step", 0.3)
    rldecon(
        "psf", "gaussian", "--fwhm", "3,0.3,0.3", *sizes, "--shape", "3,13,13", "-o", "made.tif"
    )
    run = ("run", auto.save("image", IMAGE), "--psf", "made.tif", "-o", "out.npy", "-n", 1)
    assert "PSF says" in auto.program.json(*run, "--dry-run")["auto"]["reasons"]["model"]


@pytest.mark.parametrize("psf", [lenslets(), lenslets(defocus=1)], ids=["sharp", "fading"])
@pytest.mark.parametrize("voxel", [None, (1, 0.1, 0.1)], ids=["bare Z", "Z with a step"])
def test_lenslets_make_a_recording_of_any_stack(auto, psf, voxel):
    result = auto.solve(Stated(np.array([FRAME] * 2), "ZYX", voxel), psf, "-n 1")
    assert result.whole.shape == (2, *FIELD)


@pytest.mark.parametrize("image", [IMAGE, Stated(IMAGE, "ZYX", None)], ids=["no axes", "bare Z"])
def test_a_stack_that_may_be_either_is_refused(auto, image):
    said = auto.refusal(image, THIN)
    assert "--model volume" in said
    assert "--model light-field" in said
    assert auto.solve(image, THIN, "-n 1 --model volume").volume.shape == STACK
    assert auto.solve(image, THIN, "-n 1 --model light-field").volume.shape[:2] == (STACK[0], 3)


def test_a_second_bead_in_a_3d_psf_does_not_make_a_recording_of_a_stack(auto):
    psf = spot((11, 33, 33)) + spot((11, 33, 33), shift=(0, 9, 9)) / 2
    done = auto.run(IMAGE, psf, "-n 1", status=None)
    assert "--model volume" in done.stderr


@pytest.mark.parametrize("image", [IMAGE[6], Stated(IMAGE, "TYX")], ids=["one", "movie"])
def test_single_planes_with_a_3d_psf_are_refused_and_its_focal_plane_is_named(auto, image):
    psf, remedy = spot((15, 13, 13), shift=(-2, 0, 0)), "--model light-field --planes 5"
    assert remedy in auto.refusal(image, psf)
    assert auto.solve(image, psf, f"-n 1 {remedy}").volume.shape[-3:] == (1, *STACK[1:])


def depths_last(psf):
    return np.moveaxis(psf, 0, 2)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "store",
    [depths_last, np.fft.ifftshift, lambda psf: np.fft.ifftshift(depths_last(psf))],
    ids=["depths last", "rolled", "both"],
)
def test_a_3d_psf_may_be_stored_another_way(auto, store, raw):
    psf = spot((11, 20, 20))
    psf = as_recorded(psf) if raw else psf
    result = auto.solve(IMAGE, store(psf), "-n 3")
    assert np.array_equal(result.volume, auto.solve(IMAGE, psf, "-n 3").volume)
    assert "warning" not in result.said


@pytest.mark.parametrize(
    "store", [depths_last, lambda psf: np.fft.ifftshift(psf, (1, 2))], ids=["depths last", "rolled"]
)
def test_a_light_fields_psf_may_be_stored_another_way(auto, store):
    stored, usual = (auto.solve(FRAME, psf, "-n 3") for psf in (store(lenslets()), lenslets()))
    assert np.array_equal(stored.volume, usual.volume)


@pytest.mark.parametrize("shift", [(3, 0, 0), (0, -2, 0), (-2, 2, 4)])
def test_a_psf_that_is_two_voxels_off_is_centred(auto, shift):
    result = auto.solve(IMAGE, spot((21, 23, 23), shift=shift), "-n 3")
    assert result.options["psf_origin"] == list(np.add((10, 11, 11), shift))
    assert (
        relative_error(result.volume, auto.solve(IMAGE, spot((21, 23, 23)), "-n 3").volume) < 1e-3
    )
    assert "warning" not in result.said


def test_a_psf_stays_if_it_is_one_voxel_off_or_has_a_given_origin(auto):
    assert "psf_origin" not in auto.options(IMAGE, spot(shift=(1, -1, 1)))
    off = spot((21, 23, 23), shift=(3, 0, 0))
    assert "psf_origin" not in auto.options(IMAGE, off, "-n 1 --psf-origin 10,11,11")


def test_a_hot_pixel_that_outshines_the_spot_does_not_move_a_psf(auto):
    psf = spot((21, 23, 23))
    psf[10, 2, 3] = 3 * psf.max()
    assert "psf_origin" not in auto.options(IMAGE, psf, "-n 1 --model volume")


def test_the_side_lobes_of_spherical_aberration_do_not_move_a_psf(auto):
    lobes = {0: 1, 4: 0.6, 8: 0.5}
    psf = sum(share * spot((31, 13, 13), shift=(z, 0, 0)) for z, share in lobes.items())
    assert "psf_origin" not in auto.options(IMAGE, psf)


def test_a_small_computed_psf_has_no_background(auto):
    assert "psf_background" not in auto.options(IMAGE, spot((7, 7, 7), (1, 1, 1)))


@pytest.mark.parametrize("common", [0, 3])
def test_centring_keeps_a_chromatic_shift(auto, common):
    """Each channel's image is displaced as its PSF is, so the volumes must coincide."""
    shifts = (-2, 2)
    image = np.array([expose(np.roll(LIGHT, by, 2)) for by in shifts])
    psfs = [spot((11, 23, 23), shift=(0, common, by)) for by in shifts]
    unshifted = correlation(auto.solve(IMAGE, spot(), "-n 20").volume, TRUTH)
    for volume in auto.solve(Stated(image, "CZYX"), psfs, "-n 20").volume.reshape(2, *STACK):
        found, true = (ndimage.center_of_mass(one**2) for one in (volume, TRUTH))
        assert found == pytest.approx(true, abs=0.5)
        assert correlation(volume, TRUTH) > unshifted - 0.01


@pytest.mark.parametrize("finer", [(3, 1, 1), (1, 2, 2)])
def test_a_psf_of_another_voxel_size_is_resampled(auto, finer):
    image = Stated(IMAGE, "ZYX")
    fine = spot(tuple(np.multiply((10, 12, 12), finer) + 1), np.multiply((1.6, 1.2, 1.2), finer))
    result = auto.solve(image, Stated(fine, "ZYX", tuple(np.divide(image.voxel, finer))), "-n 5")
    right = auto.solve(image, Stated(spot(), "ZYX"), "-n 5")
    # Averaging over the larger voxels widens the spot by up to 3%.
    assert relative_error(result.volume, right.volume) < 0.05
    assert "psf_resample" not in right.options
    assert "warning" not in result.said


@pytest.mark.parametrize("cut", [0, 8])
def test_a_light_fields_psf_may_state_the_specimens_pixels_and_the_frame_the_cameras(auto, cut):
    psf = lenslets()[:, cut : FIELD[1] - cut, cut : FIELD[2] - cut]
    frame = Stated(FRAME, "YX", (1, 6.5, 6.5))
    result = auto.solve(frame, Stated(psf, "ZYX", (2, 0.5, 0.5)), "-n 2")
    assert np.array_equal(result.volume, auto.solve(FRAME, psf, "-n 2").volume)


def test_a_raw_light_field_psf_is_cleaned_so_that_views_serve(auto):
    result = auto.solve(FRAME, as_recorded(lenslets()), "-n 5 --views on")
    assert result.report["plans"][0]["views"] == 9
    assert correlation(result.whole, auto.solve(FRAME, lenslets(), "-n 5").whole) > 0.999


def test_only_the_channel_whose_psf_is_raw_is_cleaned(auto):
    scene = scene_of("dim")
    image = Stated(np.array([scene.frame] * 2), "CYX")
    assert auto.options(image, [scene.psf, scene.raw_psf])["psf_background"] == "none/auto"


def test_a_hot_pixel_on_one_lenslets_spot_makes_no_z_stack_of_a_light_field(auto):
    psf, frame = as_recorded(lenslets()), FRAME.copy()
    psf[:, MIDDLE + PITCH, MIDDLE + PITCH] = frame[MIDDLE + PITCH, MIDDLE + PITCH] = 60000
    options = auto.options(frame, psf)
    assert "model" not in options
    assert options["support"][:2] == [MIDDLE, MIDDLE]


@pytest.mark.parametrize(("glow", "excess"), [(0, (20000, 60000)), (3000, (7000, 13000))])
def test_a_hot_pixel_beside_a_brighter_one_is_found(auto, glow, excess):
    y, x = np.indices(FRAME.shape)
    frame = FRAME + expose(glow / 2 * np.exp(-((y - 50) ** 2 + (x - 30) ** 2) / 50), 1, 0)
    frame[50:52, 30] += np.uint16(excess)
    assert auto.options(frame, lenslets())["hot_pixels"] == [[50, 30], [51, 30]]
