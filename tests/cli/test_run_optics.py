"""Runs without --psf, channels of transmitted light, and which PSF goes with which channel."""

import json
import shlex

import numpy as np
import pytest
import tifffile
from scipy.signal import fftconvolve

SIZES = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1, "PhysicalSizeZ": 0.3}
LENS = ("--na", 1.2, "--index", 1.33)
PLAIN = ("-n", 3, "--threads", 1)


def counts(*shape, seed=0):
    return np.random.default_rng(seed).poisson(200, shape).astype(np.uint16)


def metadata(emissions, modes=None, axes="CZYX", **sizes):
    channel = {
        "Name": [f"dye {each}" for each in emissions],
        "EmissionWavelength": [float(each) for each in emissions],
        "AcquisitionMode": modes or ["WideField"] * len(emissions),
    }
    return {"axes": axes, "Channel": channel} | SIZES | sizes


def save(path, samples, *about, **more):
    tifffile.imwrite(
        path, samples, ome=True, photometric="minisblack", metadata=metadata(*about, **more)
    )


def make_psf(rldecon, name, wavelength):
    sizes = ("--pixel-size", 0.1, "--z-step", 0.3, "--shape", "5,9,9")
    rldecon("psf", "widefield", *LENS, *sizes, "--wavelength", wavelength, "-o", name)


def test_the_printed_psfs_are_those_that_were_used(rldecon, tmp_path):
    save(tmp_path / "a.ome.tif", counts(2, 6, 20, 24), [460, 670])
    done = rldecon("run", "a.ome.tif", *LENS, *PLAIN, "-o", "own.npy", "--json")
    lines = [line for line in done.stderr.splitlines() if ": psf widefield" in line]
    assert len(lines) == 2 and "dye 670" in lines[1] and "--wavelength 670" in lines[1]
    for number, line in enumerate(lines):
        rldecon(*shlex.split(line[line.index("psf widefield") :]), "-o", f"{number}.tif")
    given = ("--psf", "0.tif", "--psf", "1.tif", "--model", "volume")
    rldecon("run", "a.ome.tif", *given, *PLAIN, "-o", "given.npy")
    assert np.array_equal(np.load(tmp_path / "own.npy"), np.load(tmp_path / "given.npy"))
    recorded = rldecon.json("info", "own.npy")["provenance"]["parameters"]["optics"]
    assert recorded == json.loads(done.stdout)["optics"]
    assert [each["wavelength"] for each in recorded] == [460, 670]


def test_with_no_flag_but_the_lens_beads_get_sharper(rldecon, tmp_path):
    truth = np.zeros((15, 48, 48))
    truth[7, 12::12, 12::12] = 2e5
    sizes = ("--pixel-size", 0.1, "--z-step", 0.3, "--shape", "15,41,41")
    rldecon("psf", "widefield", *LENS, *sizes, "--wavelength", 520, "-o", "p.npy")
    mean = fftconvolve(truth, np.load(tmp_path / "p.npy"), "same").clip(0) + 5
    raw = np.random.default_rng(0).poisson(mean).astype(np.uint16)
    save(tmp_path / "a.ome.tif", raw[None], [520])
    rldecon.as_typed("run", "a.ome.tif", *LENS, "-o", "v.npy")
    assert np.load(tmp_path / "v.npy")[truth > 0].min() > 5 * raw.max()


def test_what_the_file_lacks_is_asked_for(rldecon, tmp_path):
    np.save(tmp_path / "a.npy", counts(6, 20, 24))
    said = rldecon("run", "a.npy", "--na", 1.2, "-o", "v.npy", status=2).stderr
    for flag in ("--psf", "--microscope", "--index", "--wavelength", "--pixel-size", "--z-step"):
        assert flag in said
    assert "--na" not in said
    optics = (*LENS, "--wavelength", 520, "--pixel-size", 0.1, "--z-step", 0.3)
    said = rldecon("run", "a.npy", *optics, "--pinhole", 1, "-o", "v.npy", status=2).stderr
    assert "confocal PSF needs --excitation" in said
    report = rldecon.json("run", "a.npy", *optics, "--microscope", "widefield", "-o", "v.npy")
    assert report["parameters"]["model"] == "volume"
    said = rldecon("run", "a.npy", "--psf", "v.npy", *LENS, "-o", "w.npy", status=2).stderr
    assert "either that or --psf" in said


def test_a_method_without_a_model_is_refused_by_name(rldecon, tmp_path):
    save(tmp_path / "a.ome.tif", counts(2, 6, 20, 24), [460, 670], ["WideField", "STED"])
    run = ("run", "a.ome.tif", *LENS, *PLAIN, "-o", "v.npy")
    said = rldecon(*run, status=2).stderr
    assert "STED" in said and "dye 670" in said and not (tmp_path / "v.npy").exists()
    confocal = ("--microscope", "/confocal", "--pinhole", 1, "--excitation", "/640")
    kinds = [each["psf"] for each in rldecon.json(*run, *confocal)["optics"]]
    assert kinds == ["widefield", "confocal"]


@pytest.mark.parametrize(
    "more",
    [
        (),
        ("--auto",),
        ("--offset", 150, "--saturation", 210, "--hot-pixels", "3,4", "--method", "fast"),
        ("--batch", 2, "--tv", 0.01, "--warm-start"),
        ("--crop", "1,2,3,4,10,12"),
    ],
)
def test_transmitted_light_is_copied_exactly(rldecon, tmp_path, more):
    raw = counts(3, 2, 6, 20, 24)
    raw[1, 0] = 0
    save(tmp_path / "a.ome.tif", raw, [550, 520], ["BrightField", "WideField"], "TCZYX")
    said = rldecon("run", "a.ome.tif", *LENS, *PLAIN, *more, "-o", "v.npy").stderr
    assert "'dye 550' is transmitted light, so it is copied" in said
    kept = raw[..., 1:5, 2:12, 3:15] if "--crop" in more else raw
    result = np.load(tmp_path / "v.npy")
    assert np.array_equal(result[:, 0], kept[:, 0])
    assert np.abs(result[:, 1] - kept[:, 1]).mean() > 1


@pytest.mark.parametrize(
    ("name", "copied"),
    [("BF", True), ("TL DIC", True), ("Phase", True), ("tdTomato", False), ("Dicer", False)],
)
def test_a_channel_is_known_for_transmitted_light_by_its_name(rldecon, tmp_path, name, copied):
    about = SIZES | {"axes": "CZYX", "Channel": {"Name": ["GFP", name]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", counts(2, 5, 16, 16), ome=True, metadata=about)
    optics = ("--microscope", "widefield", *LENS, "--wavelength", 520)
    report = rldecon.json("run", "a.ome.tif", *optics, "-o", "v.npy", "--dry-run")
    assert report["optics"][1]["psf"] == ("transmitted" if copied else "widefield")


def test_transmitted_light_is_copied_in_tiles(rldecon, tmp_path):
    raw = counts(2, 24, 400, 400)
    save(tmp_path / "a.ome.tif", raw, [520, 550], ["WideField", "BrightField"])
    make_psf(rldecon, "p.tif", 520)
    given = ("--psf", "p.tif", "--psf-order", "0,copy", "--model", "volume", "--memory", "90M")
    report = rldecon.json("run", "a.ome.tif", *given, "-n", 1, "-o", "v.npy")
    assert report["plans"][0]["tiles"] > 1
    assert np.array_equal(np.load(tmp_path / "v.npy")[1], raw[1])


def test_psfs_are_matched_to_channels_by_wavelength(rldecon, tmp_path):
    modes = ["WideField", "BrightField", "WideField"]
    save(tmp_path / "a.ome.tif", counts(3, 6, 20, 24), [455, 550, 690], modes)
    make_psf(rldecon, "blue.tif", 461)
    make_psf(rldecon, "red.tif", 670)

    def run(*psfs, more=(), **status):
        given = [word for name in psfs for word in ("--psf", f"{name}.tif")]
        words = ("run", "a.ome.tif", *given, *PLAIN, *more, "-o", "v.npy", "--overwrite")
        return rldecon.as_typed(*words, **status).stderr, np.load(tmp_path / "v.npy")

    right = run("blue", "red", more=("--psf-order", "0,copy,1"))[1]
    said, matched = run("red", "blue")
    assert "chose --psf-order 1,copy,0" in said and np.array_equal(matched, right)
    assert not np.array_equal(run("red", "blue", more=("--psf-order", "0,copy,1"))[1], right)
    picked = run("red", "blue", more=("--channel", 0))[1]
    assert np.array_equal(picked, run("blue", more=("--channel", 0))[1])
    for choosing in ((), ("--no-auto", "--model", "volume")):
        said = run("red", more=("--channel", 0, *choosing), status=2)[0]
        assert "455 nm" in said and "670 nm" in said and "--psf-order 0" in said
    assert "no PSF 2" in run("red", "blue", more=("--psf-order", "0,copy,2"), status=2)[0]


def project(path, *images):
    with tifffile.TiffWriter(path, ome=True) as file:
        for samples, about in images:
            file.write(samples, photometric="minisblack", metadata=about)


def test_a_folder_gets_every_position(rldecon, tmp_path):
    stacks = counts(3, 1, 6, 20, 24)
    project(tmp_path / "a.ome.tif", *((stack, metadata([520])) for stack in stacks))
    rldecon("run", "a.ome.tif", *LENS, *PLAIN, "-o", "out/", "--format", "npy")
    for number, name in enumerate(["a", "a_1", "a_2"]):
        rldecon("run", f"a.ome.tif:{number}", *LENS, *PLAIN, "-o", f"{name}.npy")
        assert np.array_equal(*(np.load(tmp_path / at / f"{name}.npy") for at in ("out", ".")))
    before = {file.name: file.read_bytes() for file in (tmp_path / "out").glob("*.npy")}
    again = ("a.ome.tif:1", "a.ome.tif:2", *LENS, "-n", 1, "-o", "out/", "--format", "npy")
    rldecon("run", *again, "--overwrite")
    same = {name for name, data in before.items() if (tmp_path / "out" / name).read_bytes() == data}
    assert same == {"a.npy"}
    assert "-o DIR/" in rldecon("run", "a.ome.tif", *LENS, *PLAIN, "-o", "first.npy").stderr


def test_images_of_other_optics_get_their_own_psfs_and_a_refused_one_fails_alone(rldecon, tmp_path):
    project(
        tmp_path / "a.ome.tif",
        (counts(1, 6, 20, 24), metadata([520], ["STED"])),
        (counts(1, 6, 20, 24, seed=1), metadata([520])),
        (counts(2, 5, 16, 16), metadata([460, 600])),
        (counts(1, 6, 20, 24, seed=2), metadata([520], PhysicalSizeX=0.2, PhysicalSizeY=0.2)),
        (counts(1, 4, 20, 24, seed=3), metadata([520])),
    )
    run = ("run", "a.ome.tif", *LENS, *PLAIN, "-o", "out/", "--format", "npy")
    report = rldecon.json(*run, status=1)
    statuses = {frame["frame"]: frame["status"] for frame in report["frames"]}
    assert statuses == {0: "failed", 1: "done", 2: "done", 3: "done", 4: "done"}
    assert len(report["groups"]) == 4 and "STED" in report["groups"][0]["error"]
    for number in (1, 2, 3):
        rldecon("run", f"a.ome.tif:{number}", *LENS, *PLAIN, "-o", f"{number}.npy")
        own = np.load(tmp_path / f"{number}.npy")
        assert np.array_equal(own, np.load(tmp_path / f"out/a_{number}.npy"))
    (tmp_path / "out/a_2.npy").unlink()
    resumed = rldecon.json(*run, "--resume", status=1)["counts"]
    assert (resumed["done"], resumed["skipped"], resumed["failed"]) == (1, 3, 1)
    assert rldecon.json(*run, "--overwrite", status=1)["counts"]["done"] == 4
    assert len(list((tmp_path / "out").glob("*.npy"))) == 4


def test_one_output_takes_no_frame_of_other_optics(rldecon, tmp_path):
    for name, emission in (("a", 520), ("b", 670), ("c", 520)):
        save(tmp_path / f"{name}.ome.tif", counts(1, 6, 20, 24), [emission])
    names = [f"{name}.ome.tif" for name in "abc"]
    report = rldecon.json("run", *names, *LENS, *PLAIN, "-o", "v.npy", status=1)
    assert [frame["status"] for frame in report["frames"]] == ["done", "failed", "done"]
    assert "optics" in report["frames"][1]["error"]


def test_a_position_that_was_begun_without_a_suffix_resumes_so(rldecon, tmp_path):
    about = metadata([520], axes="TCZYX")
    project(tmp_path / "a.ome.tif", *((stack, about) for stack in counts(2, 2, 1, 5, 16, 16)))
    run = ("run", "a.ome.tif:1", *LENS, *PLAIN, "-o", "out/", "--format", "npy")
    rldecon(*run, "--frames", 0)
    (tmp_path / "out/a_1_0000.npy").rename(tmp_path / "out/a_0000.npy")
    assert rldecon.json(*run, "--resume")["counts"]["skipped"] == 1
    assert {file.name for file in (tmp_path / "out").glob("*.npy")} == {"a_0000.npy", "a_0001.npy"}


def test_shards_share_files_of_different_optics(rldecon, tmp_path):
    (tmp_path / "raw").mkdir()
    for emission in (460, 520, 600, 670):
        save(tmp_path / f"raw/{emission}.ome.tif", counts(1, 5, 16, 16), [emission])
    run = ("run", "raw", *LENS, *PLAIN, "-o", "out/", "--shard")
    assert [rldecon.json(*run, f"{i}/2")["counts"]["done"] for i in range(2)] == [2, 2]
    assert len(list((tmp_path / "out").glob("*.tif"))) == 4


def test_flags_that_would_do_nothing_are_refused(rldecon, tmp_path):
    save(tmp_path / "a.ome.tif", counts(2, 5, 16, 16), [460, 670])
    run = ("run", "a.ome.tif", *LENS, *PLAIN, "-o", "v.npy")
    assert "--microscope confocal" in rldecon(*run, "--pinhole", 1, status=2).stderr
    assert "there are none" in rldecon(*run, "--psf-order", "1,0", status=2).stderr
    rldecon(*run, "--psf-resample")


def test_one_psf_made_for_all_channels_serves_them_all(rldecon, tmp_path):
    save(tmp_path / "a.ome.tif", counts(2, 5, 16, 16), [460, 670])
    rldecon("psf", "gaussian", "--like", "a.ome.tif", "--fwhm", "0.6,0.2,0.2", "-o", "p.tif")
    said = rldecon.as_typed("run", "a.ome.tif", "--psf", "p.tif", *PLAIN, "-o", "v.npy").stderr
    assert "--psf-order 0,0" in said and np.load(tmp_path / "v.npy").shape == (2, 5, 16, 16)
