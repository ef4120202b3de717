"""Keywords against the flags that they mirror."""

import re

import numpy as np
import pytest
import textbook
import tifffile
from run_scenes import (
    beads,
    blurred_stack,
    relative_error,
    richardson_lucy,
    save,
    skewed_blur,
)

import rldecon

SIDE = np.where(beads((40, 52), one_in=4) > 0, 0, 3).astype(np.uint8)
START = np.random.default_rng(1).uniform(1, 2, (3, 40, 52)).astype(np.float32)


def test_the_one_liner_matches_float64(frame, psf):
    volume = textbook.deconvolve(frame, psf)
    assert volume.dtype == np.float32
    assert relative_error(volume, richardson_lucy(frame, psf, 20)) < 1e-5


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--convention tf", {"convention": "tf"}),
        ("--normalize none", {"normalize": "none"}),
        ("--boundary pad", {"boundary": "pad"}),
        ("--background 7.3", {"background": 7.3}),
        ("--background auto", {"background": "auto"}),
        ("--background side.tif", {"background": SIDE}),
        ("--mask side.tif", {"mask": SIDE > 0}),
        ("--mask side.tif", {"mask": "side.tif"}),
        ("--saturation 200", {"saturation": np.uint16(200)}),
        ("--support 20,25.5,9", {"support": (20, 25.5, 9)}),
        ("--support side.tif", {"support": SIDE}),
        ("--crop 2,3,10,11", {"crop": (2, 3, 10, 11)}),
        ("--psf-background 0.01", {"psf_background": 0.01}),
        ("--psf-background auto", {"psf_background": "auto"}),
        ("--psf-origin 3,4", {"psf_origin": (3, 4)}),
        ("--psf-origin auto", {"psf_origin": "auto"}),
        ("--planes ::2", {"planes": slice(None, None, 2)}),
        ("--planes 2,0", {"planes": np.array([2, 0])}),
        ("--method fast", {"method": "fast"}),
        ("--accelerate", {"accelerate": True}),
        ("--tv 0.01", {"tv": 0.01}),
        ("--init 3 --background 9", {"init": 3, "background": 9}),
        ("--init start.tif", {"init": START}),
        ("--stop 0.05", {"stop": 0.05}),
    ],
)
@pytest.mark.filterwarnings("ignore::rldecon.InputWarning")
def test_a_keyword_gives_the_bits_of_its_flag(command, monkeypatch, frame, psf, flags, keywords):
    monkeypatch.chdir(command.folder)
    psf += 0.002  # a camera's offset
    for name, array in {"frame": frame, "psf": psf, "side": SIDE, "start": START}.items():
        save(command.folder / f"{name}.tif", array)
    command("run", "frame.tif", "--psf", "psf.tif", "-o", "out.npy", "-n", 40, *flags.split())
    volume = textbook.deconvolve(frame, psf, 40, **keywords)
    np.testing.assert_array_equal(volume, np.load("out.npy"), strict=True)
    assert not np.array_equal(volume, textbook.deconvolve(frame, psf, 40))

    pairs = (f"{flag} true".split()[:2] for flag in flags.split("--")[1:])
    texts = {name.replace("-", "_"): text for name, text in pairs}
    np.testing.assert_array_equal(textbook.deconvolve(frame, psf, "40", **texts), volume)
    results = rldecon.run(frame, psf, True, "40", auto="false", **texts)
    np.testing.assert_array_equal(results.volumes, volume)


def test_every_flag_is_a_keyword_and_every_hint_an_option(command):
    flags = re.findall(r"(?m)^ {2,10}(?:-\w, ?)? *--([a-z-]+)", command("run", "--help").stdout)
    names = {flag.replace("-", "_") for flag in flags} - {"help", "config", "json"}
    assert len(names) > 40
    with pytest.raises(rldecon.InputError, match="nothing to write"):
        textbook.run("f.tif", "p.tif", **dict.fromkeys(names - {"psf"}))
    rldecon.Plan(START, **dict.fromkeys(rldecon.PlanOptions.__annotations__)).close()


def test_a_stack_and_a_single_image(command):
    psf = skewed_blur((7, 9, 9))
    stack = blurred_stack(beads((10, 24, 28)), psf)
    save(command.folder / "stack.tif", stack)
    save(command.folder / "psf.tif", psf)
    flags = ("--model", "volume", "--crop", "2,3,10,11")
    command("run", "stack.tif", "--psf", "psf.tif", "-o", "out.tif", *flags)
    volume = textbook.deconvolve(stack, psf, model="volume", crop=(2, 3, 10, 11))
    np.testing.assert_array_equal(volume, tifffile.imread(command.folder / "out.tif"))
    assert volume.shape == (10, 10, 11)
    assert textbook.deconvolve(stack[4], psf[3]).shape == (24, 28)
    assert textbook.deconvolve(stack[4], psf[3:4]).shape == (1, 24, 28)


def test_resources_reach_the_engine(psf):
    engine = rldecon.Plan(psf, device="cpu", threads=3, simd="portable", mask=None).engine
    assert (engine.device, engine.threads, engine.name) == ("cpu", 3, "portable")


def test_files_spectra_and_the_cache(command, frame, psf):
    folder = command.folder
    name = save(folder / "psf é\udcff.tif", psf)
    expected = textbook.deconvolve(frame, psf, planes=[0, 2])
    from_files = textbook.deconvolve(save(folder / "f.tif", frame), name, planes=[0, 2])
    np.testing.assert_array_equal(from_files, expected)

    command("spectrum", name, "-o", "spectrum.h5", "--planes", "0,2")
    stored = textbook.deconvolve(frame, folder / "spectrum.h5", planes=slice(0, 3, 2))
    assert relative_error(stored, expected) < 1e-5
    with pytest.raises(rldecon.InputError, match="made with --convention centered"):
        rldecon.Plan(folder / "spectrum.h5", convention="tf")

    for _ in ("miss", "hit"):
        cached = textbook.deconvolve(frame, psf, planes=[0, 2], cache=folder / "cache")
        assert relative_error(cached, expected) < 1e-5
        assert len(list((folder / "cache").glob("*.h5"))) == 1
    with pytest.raises(rldecon.InputError, match="gone \udcff"):
        rldecon.Plan(folder / "gone \udcff.tif")


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"backgruond": 1}, TypeError, "Did you mean background"),
        ({"boundary": "reflect"}, ValueError, "boundary: 'reflect' is not one of"),
        ({"device": 0}, TypeError, "device must be a string"),
        ({"device": "cuda:99"}, rldecon.DeviceError, "cuda:99"),
        ({"accelerate": "no"}, TypeError, "True or False"),
        ({"background": -1}, ValueError, "0 or more"),
        ({"background": 1e300}, ValueError, "beyond float32"),
        ({"tv": float("nan")}, ValueError, "total-variation"),
        ({"saturation": "high"}, ValueError, "saturation: 'high' is not a number"),
        ({"saturation": [1]}, TypeError, "saturation must be a number"),
        ({"support": (1, 2)}, ValueError, "radius"),
        ({"mask": np.ones((5, 5))}, ValueError, "mask.*its shape is"),
        ({"crop": (1, 2, 3)}, ValueError, "4 or 6"),
        ({"planes": slice(5, 9)}, ValueError, "picks none"),
        ({"planes": []}, ValueError, "picks none"),
        ({"planes": [True, False, True]}, TypeError, "whole numbers"),
        ({"planes": [3]}, ValueError, "no PSF plane 3"),
        ({"psf_origin": (1.5, 2)}, TypeError, "whole numbers"),
        ({"psf_channel": 0}, ValueError, "for a file"),
        ({"iterations": 2.5}, TypeError, "iterations"),
        ({"iterations": -1}, ValueError, "negative"),
        ({"iterations": 2**40}, ValueError, "too large"),
        ({"init": START * 0}, ValueError, "no voxel above 0"),
        ({"init": START * np.inf}, ValueError, "starting volume has Inf at plane 0"),
        ({"init": START[1:]}, ValueError, "the result will be"),
        ({"init": 0}, ValueError, "above 0"),
        ({"progress": True}, TypeError, "function"),
    ],
)
def test_a_wrong_option_is_an_ordinary_exception(frame, psf, keywords, error, words):
    with pytest.raises(error, match=words):
        textbook.deconvolve(frame, psf, **keywords)
