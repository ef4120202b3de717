"""`rldecon psf beads` on beads that bleach, lean, differ by channel, or lie behind lenslets."""

import numpy as np
import pytest
from run_scenes import correlation, save_hyperstack
from scipy import fft, ndimage

Z, Y, X = np.ogrid[-15:16, :140, :140]
CORNERS = [(y, x) for y in (35.2, 104.6) for x in (35.7, 105.3)]
SQUARE = [(y, x, 1) for y in (-1, 0, 1) for x in (-1, 0, 1)]


def cone(z, y, x):
    """Every plane has the same light, as in a widefield microscope."""
    spread = 2.25 * (1 + (z / 3) ** 2)
    return np.exp(-(y**2 + x**2) / 2 / spread) * 2.25 / spread


def blob(z, y, x):
    return np.exp(-(z**2) / 12 - (y**2 + x**2) / 3.5)


def field(spot, lean=(0, 0), places=CORNERS, focus=0.3):
    z = Z - focus
    return sum(spot(z, Y - y - lean[0] * z, X - x - lean[1] * z) for y, x in places)


def centred(spot, shape, lean=(0, 0)):
    z, y, x = np.ogrid[tuple(slice(-(side // 2), side - side // 2) for side in shape)]
    return spot(z, y - lean[0] * z, x - lean[1] * z)


def camera(light, hot=0):
    rng = np.random.default_rng(0)
    counts = rng.poisson(light) + rng.normal(100, 2.5, light.shape)
    counts[(..., *rng.integers(0, light.shape[-2:], (hot, 2)).T)] += rng.uniform(200, 3000, hot)
    return counts.round().astype(np.uint16)


@pytest.fixture
def measure(rldecon):
    def measured(counts, *flags):
        np.save(rldecon.folder / "beads.npy", counts)
        report = rldecon.json("psf", "beads", "beads.npy", *flags, "-o", "psf.npy", "--overwrite")
        return np.load(rldecon.folder / "psf.npy"), report

    return measured


FLICKER = np.random.default_rng(3).normal(1, 0.05, Z.shape)


@pytest.mark.parametrize(
    ("background", "beads"),
    [
        (1 - Z / 600, 1),
        (1 + Z / 100, 1),
        (FLICKER, 1),
        (np.exp(-Z / 40) * (0.8 + X / 350), 1),
        (1, np.exp(-Z / 40)),
        (np.exp(Z / 60), np.exp(Z / 60)),
    ],
    ids=["fades", "rises", "flickers", "uneven", "beads fade", "all rises"],
)
def test_a_changing_light_leaves_the_planes_their_own(measure, background, beads):
    psf, _ = measure(camera(4000 * beads * field(cone) + 500 * background))
    light = psf.sum((1, 2)) / psf[len(psf) // 2].sum()
    assert light.max() < 1.07
    assert light[len(psf) // 2 - 8 :][:17].min() > 0.85
    assert correlation(psf, centred(cone, psf.shape)) > 0.995


def test_dim_beads_that_bleach_with_their_background_light_every_plane_alike(measure):
    psf, report = measure(camera((1500 * field(cone) + 500) * np.exp(-Z / 100)))
    assert report["beads"]["bleaching"] == pytest.approx(0.01, abs=0.003)
    assert psf.sum((1, 2)).min() > 0.75 * psf[len(psf) // 2].sum()


def test_a_cone_that_fills_the_field_is_no_background(measure):
    psf, _ = measure((100 + 4000 * centred(cone, (41, 41, 41))).astype("f4"), "--shape", "35,41,41")
    expected = centred(cone, psf.shape)
    assert psf[0].sum() == pytest.approx(expected[0].sum() / expected.sum(), rel=0.02)


@pytest.mark.parametrize("lean", [(2.5, 0), (-2.5, 0), (0, 0.7), (0, -3.2), (1.5, -1.5)])
@pytest.mark.parametrize("spot", [blob, cone])
def test_a_psf_leans_as_its_beads_do(measure, spot, lean):
    psf, report = measure(camera(2000 * field(spot, lean)))
    assert report["beads"].items() >= {"found": 4, "kept": 4}.items()
    assert report["beads"]["lean_pixels"] == pytest.approx(lean, abs=0.05)
    assert correlation(psf, centred(spot, psf.shape, lean)) > 0.99


def test_channels_keep_their_chromatic_shift(rldecon, tmp_path):
    moved = [(y + 1.5, x - 0.6) for y, x in CORNERS]
    channels = np.stack([field(blob), field(blob, places=moved, focus=1.1)], axis=1)
    save_hyperstack(tmp_path / "beads.tif", camera(2000 * channels), "ZCYX", 0.1, 0.3)
    rldecon("psf", "beads", "beads.tif", "-o", "psf.npy")
    psf = np.load(tmp_path / "psf.npy")
    assert psf.sum((1, 2, 3)) == pytest.approx(1, rel=1e-4)
    centres = [ndimage.center_of_mass(one) for one in psf] - np.array(psf.shape[1:]) // 2
    assert centres == pytest.approx(np.array([(0, 0, 0), (0.8, 1.5, -0.6)]), abs=0.06)


def light_field(lenslets=SQUARE, parallax=1.2, lean=(0, 0), bead=(0, 0)):
    """Lenslets are y and x in pitches, and their share of light. Each spot has a halo."""
    z, y, x = np.ogrid[-5:6, -96:96, -96:96]
    psf = np.zeros((11, 192, 192))
    for row, column, share in lenslets:
        pitch = 54 + parallax * z
        squared = (y - row * pitch - lean[0] * z - bead[0]) ** 2
        squared = squared + (x - column * pitch - lean[1] * z - bead[1]) ** 2
        for part, spread in ((0.9, 1.2 + z**2 / 30), (0.1, 12)):
            psf += share * part * np.exp(-squared / 2 / spread) / spread
    return psf / psf.sum()


def scan(psf, background=0, hot=30):
    return camera(2000 * psf / psf.max() + background, hot)


DEPTH = np.arange(-5, 6)[:, None, None]
HEXAGON = [(0, 0, 1), *((np.sin(a), np.cos(a), 0.8) for a in 0.2 + np.arange(6) * np.pi / 3)]
RIM = [(y, x, 0.04 if y and x else 1) for y, x, _ in SQUARE]
DISCS = sum(
    np.hypot(np.arange(-96, 96)[:, None] - 54 * y, np.arange(-96, 96) - 54 * x) < 26
    for y, x, _ in SQUARE
)


@pytest.mark.parametrize(
    ("optics", "bleaching", "background"),
    [
        ({}, 1, 0),
        ({"lenslets": HEXAGON, "parallax": -1.5, "bead": (7, -11)}, 1, 0),
        ({"lenslets": RIM}, 1, 0),
        ({"lenslets": [(0, -0.6, 1), (0, 0.6, 1)]}, 1, 0),
        ({"lean": (2.5, 0)}, 1, 60 + 3 * DEPTH),
        ({"lean": (0, -2.5)}, np.exp(-DEPTH / 10), 60 * FLICKER[:11]),
        ({}, 1, 40 * DISCS),
        ({"parallax": 0.08}, 1, 0),
    ],
    ids=["square", "hexagonal", "faint rim", "two", "leans", "bleaches", "glows", "short"],
)
def test_a_scan_through_lenslets_keeps_every_spot_and_nothing_else(
    measure, optics, bleaching, background
):
    true = light_field(**optics)
    psf, report = measure(scan(true * bleaching, background))
    assert report["views"] == len(optics.get("lenslets", SQUARE))
    assert psf.sum((1, 2)) == pytest.approx(1 / 11, rel=1e-4)
    assert correlation(psf, true) > 0.995
    assert not psf[ndimage.maximum_filter(true, (1, 9, 9)) < 1e-4 * true.max()].any()


def test_spots_too_faint_for_one_plane_are_kept_and_specks_are_not(measure):
    true = light_field([(y, x, 0.02 if y and x else 1) for y, x, _ in SQUARE[:-1]])
    counts = camera(500 * true / true.max() + 30, hot=30)
    counts[4, 148:151, 148:151] += 300  # A cosmic ray, where the ninth spot would be.
    psf, report = measure(counts)
    assert report["views"] == 8
    assert not psf[:, 125:, 125:].any()
    corner = np.s_[:, :68, :68]
    # The core is kept in every plane. The skirt is below the noise even of their mean.
    share = psf[corner].sum((1, 2)) / true[corner].sum((1, 2))
    assert 0.5 < share.min() <= share.max() < 1.1
    assert correlation(psf[corner], true[corner]) > 0.8


def test_a_spot_at_the_edge_of_the_frame_is_kept(measure):
    true = light_field(RIM)[:, :, :150]
    true[:, 68:124, 124:] *= 0.04
    psf, report = measure(scan(true))
    assert report["views"] == 9
    assert psf[:, :, 124:].sum() == pytest.approx(true[:, :, 124:].sum() / true.sum(), rel=0.25)


def test_a_dim_scan_is_known_for_a_light_field(measure):
    true = light_field()
    psf, report = measure(camera(50 * true / true.max() + 100))
    assert report["views"] == 9
    assert not psf[true < 1e-4 * true.max()].any()


@pytest.mark.parametrize("lean", [(0, 0), (0, 1.2)])
@pytest.mark.parametrize("planes", [slice(None), slice(11, 20), slice(7, None)])
def test_beads_on_a_grid_are_no_light_field(measure, lean, planes):
    grid = [(70 + 40 * y, 70 + 40 * x) for y, x, _ in SQUARE]
    _, report = measure(camera(2000 * field(cone, lean, grid, focus=0)[planes]), "--saturation=9e9")
    assert report["beads"]["found"] == 9


def test_a_scan_that_cannot_serve_is_refused(rldecon, measure, tmp_path):
    for counts, cause in [
        (scan(light_field() + light_field(bead=(12, 9))), "several beads"),
        (np.minimum(scan(light_field()), 1023), "the bead is saturated at 1023"),
        (scan(light_field(parallax=0))[5:], "give --model light-field"),
    ]:
        np.save(tmp_path / "bad.npy", counts)
        assert cause in rldecon("psf", "beads", "bad.npy", "-o", "bad.tif", status=2).stderr
    # One plane cannot show what it is.
    assert measure(scan(light_field())[5], "--model", "light-field")[1]["views"] == 9
    assert measure(scan(light_field())[5])[1]["beads"]["found"] == 9


def test_a_scanned_psf_deconvolves_as_the_exact_one(rldecon, measure, tmp_path):
    exact = light_field()
    rng = np.random.default_rng(1)
    truth = np.zeros(exact.shape)
    truth[tuple(rng.integers((1, 80, 80), (10, 112, 112), (25, 3)).T)] = rng.uniform(0.4, 1, 25)
    truth = ndimage.gaussian_filter(truth, (0.6, 1.3, 1.3))
    frame = fft.irfft2((fft.rfft2(truth) * fft.rfft2(fft.ifftshift(exact, (1, 2)))).sum(0))
    np.save(tmp_path / "frame.npy", camera(1000 * np.maximum(frame, 0) / frame.max()))
    np.save(tmp_path / "exact.npy", exact.astype("f4"))
    measure(camera(500 * exact / exact.max() * np.exp(-DEPTH / 30) + 20, hot=30))
    scores = {}
    for name in ("exact", "psf"):
        flags = ("--offset", 100, "--support", "96,96,26", "--views", "on", "-n", 60)
        report = rldecon.json(
            "run", "frame.npy", "--psf", f"{name}.npy", "-o", f"{name}.v.npy", *flags
        )
        scores[name] = correlation(np.load(tmp_path / f"{name}.v.npy"), truth[:, 70:123, 70:123])
    print(scores)
    assert report["plans"][0]["views"] == 9
    assert scores["exact"] > 0.8
    assert scores["psf"] > scores["exact"] - 0.02
