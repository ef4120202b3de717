"""`rldecon.psf` against the command."""

import pickle
import threading
import time

import numpy as np
import pytest
import textbook
import tifffile
from run_scenes import beads, blurred_stack, save_hyperstack

import rldecon

LENS = {"na": 0.9, "index": 1.33, "wavelength": 520, "shape": (9, 20, 21)}


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        ("widefield", LENS | {"sample_index": 1.45, "depth": 20, "flip_z": True}),
        ("confocal", LENS | {"excitation": 488, "pinhole": 1}),
        ("lightsheet", LENS | {"thickness": 2}),
        ("gaussian", {"fwhm": (1, 0.4, 0.3)}),
    ],
)
def test_keywords_give_the_bits_of_their_flags(command, kind, keywords):
    keywords |= {"pixel_size": 0.1, "z_step": 0.4}
    flags = []
    for name, value in keywords.items():
        flags.append("--" + name.replace("_", "-"))
        flags += [] if value is True else [",".join(map(str, np.atleast_1d(value)))]
    report = command.json("psf", kind, *flags, "-o", "a.tif")
    psf = getattr(rldecon.psf, kind)(**keywords, output=command.folder / "b.tif")
    np.testing.assert_array_equal(psf, tifffile.imread(command.folder / "a.tif"), strict=True)
    assert (command.folder / "a.tif").read_bytes() == (command.folder / "b.tif").read_bytes()
    assert (psf.report, psf.voxel_size) == (report, (0.4, 0.1, 0.1))


def test_beads_may_be_an_array_in_its_own_type():
    true = rldecon.psf.gaussian(fwhm=(1.2, 0.3, 0.3), pixel_size=0.1, z_step=0.4)
    points = np.zeros((20, 90, 90))
    points[10, [20, 20, 70, 70], [20, 70, 20, 70]] = [6e3, 7e3, 8e3, 2e4]
    field = np.minimum(blurred_stack(points, true), 255).astype(np.uint8)
    psf = rldecon.psf.beads(field, pixel_size=0.1, z_step=0.4, shape=true.shape)
    assert psf.report["beads"].items() >= {"found": 4, "kept": 3, "saturated": 1}.items()
    assert abs(psf - true).max() < 0.1 * true.max()


def test_a_run_knows_the_voxel_size_of_a_psf_but_not_of_its_slices(tmp_path):
    psf = rldecon.psf.gaussian(fwhm=0.4, pixel_size=0.05, z_step=0.1, output=tmp_path / "psf.tif")
    stack = save_hyperstack(tmp_path / "s.tif", beads((8, 20, 20)).astype("f4"), "ZYX", 0.1, 0.2)
    options = {"output": True, "iterations": 2, "model": "volume"}
    with pytest.warns(rldecon.InputWarning, match="--psf-resample"):
        textbook.run(stack, psf, **options)
    np.testing.assert_array_equal(
        textbook.run(stack, psf, psf_resample=True, **options).volumes,
        textbook.run(stack, tmp_path / "psf.tif", psf_resample=True, **options).volumes,
    )
    assert pickle.loads(pickle.dumps(psf)).voxel_size == psf.voxel_size
    assert psf[::2].voxel_size is None
    assert isinstance(psf.sum(), np.float32)
    assert rldecon.psf.gaussian(fwhm=0.4, like=stack).voxel_size == (0.2, 0.1, 0.1)


def test_a_psf_of_two_channels_serves_a_run_as_its_file_does(tmp_path):
    sizes = {"pixel_size": 0.1, "z_step": 0.2, "output": tmp_path / "psf.ome.tif"}
    psf = rldecon.psf.widefield(**LENS | {"wavelength": (460, 670)}, **sizes)
    assert psf.shape == (2, *LENS["shape"])
    channels = np.stack([beads((8, 20, 20))] * 2, axis=1).astype("f4")
    stack = save_hyperstack(tmp_path / "s.tif", channels, "ZCYX", 0.1, 0.2)
    options = {"output": True, "iterations": 2, "model": "volume"}
    np.testing.assert_array_equal(
        textbook.run(stack, psf, **options).volumes,
        textbook.run(stack, sizes["output"], **options).volumes,
    )


def test_a_light_field_takes_its_lenslets_as_pairs():
    optics = LENS | {"shape": (3, 64, 400), "magnification": 40, "fourier_lens": 100, "z_step": 2}
    array = {"lenslets": [(0, -0.5), (0, 1)], "lenslet_pitch": 1, "lenslet_focal_length": 20}
    psf = rldecon.psf.lightfield(**optics, **array, camera_pixel=10)
    assert (psf[1, 32, :200].argmax(), psf[1, 32, 200:].argmax()) == (150, 100)
    assert psf.voxel_size == pytest.approx((2, 1.25, 1.25))


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="Did you mean wavelength"):
        rldecon.psf.widefield(wavelenght=520)
    with pytest.raises(rldecon.InputError, match="--na: 'auto' is not a number"):
        rldecon.psf.widefield(na="auto")
    with pytest.raises(rldecon.InputError, match="needs --pixel-size"):
        rldecon.psf.widefield(**LENS, like=np.zeros((5, 8, 8)))


def test_a_psf_that_takes_long_is_cancelled_while_it_is_computed():
    cancel = threading.Event()
    threading.Timer(0.2, cancel.set).start()
    large = LENS | {"shape": (255, 511, 511), "pixel_size": 1, "z_step": 4, "threads": 1}
    begun = time.process_time()
    with pytest.raises(rldecon.Cancelled):
        rldecon.psf.widefield(cancel=cancel, **large)
    # All of it takes many times as long.
    assert time.process_time() - begun < 1


@pytest.mark.filterwarnings("ignore:the PSF's sides hold")
def test_a_run_takes_a_list_of_psfs_as_one_for_each_channel():
    optics = {"na": 1.2, "index": 1.33, "pixel_size": 0.1, "z_step": 0.3, "shape": (5, 9, 9)}
    image = np.random.default_rng(0).poisson(50, (2, 6, 16, 16)).astype(np.uint16)
    run = {"iterations": 2, "axes": "CZYX", "model": "volume", "auto": False}
    each = [rldecon.psf.widefield(wavelength=own, **optics) for own in (460, 670)]
    both = rldecon.psf.widefield(wavelength=[460, 670], **optics)
    volumes = [rldecon.run(image, psf, True, **run).volumes for psf in (each, both)]
    assert np.array_equal(*volumes)
