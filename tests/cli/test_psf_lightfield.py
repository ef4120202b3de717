"""`rldecon psf lightfield`, against closed forms and a direct sum over the pupil."""

import numpy as np
import pytest
import tifffile
from psf_scenes import over_pixels
from scipy import optimize, special

# The pupil's radius at the lenslets is 0.8 x 100 / 40 = 2 mm, and the sample is magnified 8 times.
SCOPE = {
    "na": 0.8,
    "index": 1.33,
    "wavelength": 520,
    "magnification": 40,
    "fourier-lens": 100,
    "lenslets": "hexagonal",
    "lenslet-pitch": 1,
    "lenslet-focal-length": 20,
    "camera-pixel": 6.5,
    "z-step": 5,
    "shape": "3,720,720",
}
# The diffraction's unit at the camera: wavelength x focal length / size, in micrometres.
WIDTH = 0.52 * 20


def flags(**changes):
    given = SCOPE | {name.replace("_", "-"): value for name, value in changes.items()}
    return [f"--{name}={value}" for name, value in given.items() if value is not None]


@pytest.fixture
def make(rldecon):
    def made(*more, **changes):
        rldecon("psf", "lightfield", *flags(**changes), *more, "-o", "p.npy", "--overwrite")
        return np.load(rldecon.folder / "p.npy").squeeze()

    return made


def around(plane, place, reach):
    """The pixels near a place from the middle, and their own places."""
    y, x = (np.arange(-reach, reach + 1) + round(at) for at in place)
    return plane[np.ix_(y + plane.shape[0] // 2, x + plane.shape[1] // 2)], y, x


def centroid(plane, place, reach=50):
    spot, y, x = around(plane, place, reach)
    return np.array([spot.sum(1) @ y, spot.sum(0) @ x]) / spot.sum()


@pytest.mark.parametrize(
    ("array", "millimetres"),
    [
        ({}, [(0, 0), (0, 1), (0.75**0.5, -0.5)]),
        ({"lenslets": "square", "lenslet_angle": 30}, [(0.5, 0.75**0.5), (-(0.75**0.5), 0.5)]),
        ({"lenslets": "square", "lenslet_offset": "0.5,-0.5"}, [(0.5, 0.5), (-0.5, 0.5)]),
        ({"lenslets": "0.9,-0.7,-1.1,0.2"}, [(0.9, -0.7), (-1.1, 0.2)]),
    ],
)
def test_a_spot_lies_behind_its_lenslet_and_moves_along_its_ray(make, array, millimetres):
    psf = make(**array)
    for lenslet in np.array(millimetres):
        place = lenslet * 1000 / 6.5
        assert centroid(psf[1], place) == pytest.approx(place, abs=0.02)
        # A point beyond the focus sends a converging wave, so its spots draw together.
        ray = lenslet * 40 / 100
        shift = -5 * ray / np.sqrt(1.33**2 - ray @ ray) * 8 / 6.5
        for plane, sign in ((2, 1), (0, -1)):
            moved = centroid(psf[plane], place) - place
            print(np.linalg.norm(moved), np.linalg.norm(shift))
            assert np.linalg.norm(moved - sign * shift) <= 0.02 * np.linalg.norm(shift) + 1e-4


@pytest.mark.parametrize(
    ("aperture", "fwhm"),
    [({}, 1.029), ({"lenslet_shape": "square"}, 0.8859), ({"lenslet_size": 0.5}, 2 * 1.029)],
)
def test_a_spot_in_focus_has_the_width_that_diffraction_gives(make, aperture, fwhm):
    psf = make(lenslets="0,0,0,1", camera_pixel=0.7, shape="41,3001", **aperture)
    for place in (0, 1000 / 0.7):
        row, _, x = around(psf, (0, place), 20)
        excess = lambda at: np.interp(at, x, row[20]) - row.max() / 2  # noqa: B023, E731
        width = optimize.brentq(excess, place, x[-1]) - optimize.brentq(excess, x[0], place)
        print(width * 0.7 / WIDTH, fwhm)
        assert width * 0.7 == pytest.approx(fwhm * WIDTH, rel=0.02)


@pytest.mark.parametrize("pixel", [3, 6.5, 20])
def test_light_is_integrated_over_each_pixel(make, pixel):
    spot, _, _ = around(make(lenslets="0,0,0,1", camera_pixel=pixel, shape="41,701"), (0, 0), 6)
    v = lambda radii: np.maximum(np.pi * radii / WIDTH, 1e-9)  # noqa: E731
    airy = over_pixels(lambda r: (special.j1(v(r)) / v(r)) ** 2, spot.shape, pixel, points=12)
    assert abs(spot / spot.max() - airy / airy.max()).max() < 0.002


@pytest.mark.parametrize("shape", ["round", "square", "hexagonal"])
def test_a_lenslet_on_the_rim_passes_only_its_part_of_the_pupil(make, shape):
    optics = {"na": 1.2, "sample_index": 1.4, "depth": 30, "lenslet_shape": shape}
    psf = make(lenslets="0,0,0,2.9", depths="6,6", shape="101,1001", **optics)
    y, x = np.meshgrid(*[np.arange(-299.5, 300) / 500] * 2, indexing="ij", sparse=True)
    inside = {
        "round": np.hypot(y, x) < 0.5,
        "square": np.maximum(abs(y), abs(x)) < 0.5,
        "hexagonal": np.maximum(abs(x), abs(x) / 2 + abs(y) * 0.75**0.5) < 0.5,
    }[shape]
    k, squared = 2 * np.pi / 0.52, np.minimum(0.4**2 * (y**2 + (x + 2.9) ** 2), 1.2**2)
    path = 36 * np.sqrt(1.4**2 - squared) - 30 * 1.33 / 1.4 * np.sqrt(1.33**2 - squared)
    pupil = inside * (squared < 1.2**2) * np.exp(1j * k * path)
    spot, rows, columns = around(psf, (0, 2900 / 6.5 + 3), 25)
    waves = [
        np.exp(-1j * k * 0.4 * 6.5 / 8 * np.outer(at[:, None] + np.arange(-3, 4) / 7, x))
        for at in (rows, columns - 2900 / 6.5)
    ]
    expected = (abs(waves[0] @ pupil @ waves[1].T) ** 2).reshape(51, 7, 51, 7).sum((1, 3))
    assert abs(spot / spot.max() - expected / expected.max()).max() < 0.01
    share = psf[:, 750:].sum() / psf[:, :750].sum()
    assert share == pytest.approx(abs(pupil).sum() / inside.sum(), rel=0.04)


def test_other_ways_to_say_the_same(rldecon, make, tmp_path):
    few = {"lenslets": "0,0,0,1", "shape": "3,64,400"}
    psf = make(**few)
    lenses = {"magnification": None, "objective_focal_length": 4.5, "tube_lens": 180}
    np.testing.assert_array_equal(make(**few, **lenses), psf)
    np.testing.assert_array_equal(make("--flip-z", **few), psf[::-1])
    np.save(tmp_path / "frames.npy", np.zeros((7, 64, 400), np.uint16))
    like = {"shape": None, "like": "frames.npy"}
    np.testing.assert_array_equal(make("--depths", "-5,5", **few | like), psf)


def test_a_run_takes_it_for_a_light_field_and_solves_views(rldecon, make, tmp_path):
    report = rldecon.json("psf", "lightfield", *flags(na=0.5, shape="5,512,512"), "-o", "p.tif")
    assert report["views"] == 7
    assert report["voxel_size_um"] == pytest.approx([5, 6.5 / 8, 6.5 / 8])
    psf = make(na=0.5, shape="5,512,512")
    assert psf.sum((1, 2)) == pytest.approx(0.2, rel=1e-4)
    assert (psf > 0).mean() < 0.15
    np.save(tmp_path / "frame.npy", 1e6 * psf[3])
    run = ("run", "frame.npy", "--psf", "p.tif", "-o", "v.npy", "-n", 20)
    assert rldecon.json(*run, "--support", "256,256,40")["plans"][0]["views"] == 7
    volume = np.load(tmp_path / "v.npy")
    assert rldecon.json("info", "v.npy")["pixel_size_um"]["x"] == pytest.approx(6.5 / 8)
    assert np.unravel_index(volume.argmax(), volume.shape) == (3, *np.array(volume.shape[1:]) // 2)

    # Two spots are no array, and only the record tells.
    rldecon("psf", "lightfield", *flags(lenslets="0,-0.5,0,0.5", shape="3,64,256"), "-o", "two.tif")
    np.save(tmp_path / "frame.npy", np.ones((64, 256), np.float32))
    rldecon.as_typed("run", "frame.npy", "--psf", "two.tif", "-o", "two.npy", "-n", 1)
    assert len(np.load(tmp_path / "two.npy")) == 3

    about = {"axes": "YX", "PhysicalSizeX": 6.5, "PhysicalSizeY": 6.5}
    tifffile.imwrite(tmp_path / "f.ome.tif", np.ones((64, 256), np.float32), metadata=about)
    report = rldecon.as_typed.json("run", "f.ome.tif", "--psf", "two.tif", "-o", "f.npy", "-n", 1)
    assert report["voxel_size_um"] == pytest.approx([5, 6.5 / 8, 6.5 / 8])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pixel_size": 6.5}, "takes --camera-pixel"),
        ({"magnification": None, "shape": None}, "--tube-lens), --shape Z,Y,X"),
        ({"objective_focal_length": 5, "tube_lens": 200}, "Give one"),
        ({"lenslet_pitch": 1000}, "covers 1 lenslet"),
        ({"fourier_lens": 0.1}, "covers 1 lenslet"),
        ({"lenslet_pitch": 0.001}, "in millimetres?"),
        ({"lenslet_size": 2}, "larger than --lenslet-pitch"),
        ({"lenslets": "0,0,0,0.5"}, "nearer to each other"),
        ({"lenslets": "0,0,1"}, "is not square, hexagonal, or Y,X"),
        ({"camera_pixel": 0.8}, "the camera's own"),
        ({"depths": "-5,5"}, "both count the planes"),
        ({"na": 1.4}, "must be below"),
    ],
)
def test_bad_optics_are_named(rldecon, changes, cause):
    assert cause in rldecon("psf", "lightfield", *flags(**changes), "-o", "p.tif", status=2).stderr
