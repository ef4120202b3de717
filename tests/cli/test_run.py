"""`run` on one frame: its numbers, its flags and its refusals."""

import json
import os
import pty
import re
import signal

import h5py
import numpy as np
import pytest
import tifffile
from imagecodecs import png_decode
from run_scenes import (
    light_field_frame,
    relative_error,
    richardson_lucy,
    save,
    save_hyperstack,
    spotted_psf,
)

PSF = spotted_psf((3, 31, 47))
FRAME = light_field_frame(PSF)
# The bar for float32 against float64; about 1e-6 is usual.
FLOAT32 = 1e-5


@pytest.fixture
def run(rldecon, tmp_path):
    save(tmp_path / "psf.tif", PSF)
    save(tmp_path / "frame.tif", FRAME)

    def run(*flags, image="frame.tif", psf="psf.tif", output="out.tif", **options):
        return rldecon("run", image, "--psf", psf, "-o", output, *flags, **options)

    return run


@pytest.fixture
def volume(run, tmp_path):
    def volume(*flags, **options):
        run("--overwrite", *flags, **options)
        return tifffile.imread(tmp_path / "out.tif")

    return volume


def test_defaults_are_twenty_centered_iterations_and_an_imagej_stack(run, tmp_path):
    result = run()
    assert result.stdout == ""
    assert re.search(r"device: (cpu|cuda:\d+) \(.+\): \S", result.stderr)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.is_imagej
        assert (file.series[0].axes, file.series[0].dtype) == ("ZYX", np.float32)
        assert relative_error(file.asarray(), richardson_lucy(FRAME, PSF, 20)) < FLOAT32
    assert sorted(os.listdir(tmp_path)) == ["frame.tif", "out.tif", "psf.tif"]


@pytest.mark.parametrize("convention", ["tf", "flfm"])
def test_other_conventions_follow_their_programs(volume, convention):
    spectrum = np.fft.fft2(PSF.astype(np.float64))
    model = np.fft.ifft2(spectrum * np.fft.fft2(np.full(PSF.shape, 0.5))).real.sum(axis=0)
    back = np.fft.ifft2(np.fft.fft2(FRAME / model) * np.fft.fft2(PSF[:, ::-1, ::-1])).real
    expected = 0.5 * (np.fft.fftshift(back, axes=(1, 2)) if convention == "flfm" else back)
    assert relative_error(volume("-n", 1, "--convention", convention, "--json"), expected) < FLOAT32


def test_init_from_a_file_carries_on_where_it_ended(run, volume):
    run("-n", 3, output="three.npy")
    carried_on = volume("-n", 4, "--init", "three.npy")
    assert relative_error(carried_on, richardson_lucy(FRAME, PSF, 7)) < FLOAT32
    assert np.all(volume("-n", 0, "--init", 2.5) == 2.5)


def test_normalize_none_leaves_the_psf_scale_in_the_volume(volume):
    expected = volume("-n", 1) / PSF.sum(axis=(1, 2), keepdims=True)
    unscaled = volume("-n", 1, "--normalize", "none")
    ratios = unscaled.sum(axis=(1, 2)) / expected.sum(axis=(1, 2))
    shares = PSF.sum(axis=(1, 2)) / PSF.sum(axis=(1, 2)).mean()
    np.testing.assert_allclose(ratios, shares, rtol=1e-4)


def test_a_smaller_psf_is_padded_unless_told_to_wrap(run, tmp_path):
    save(tmp_path / "small.tif", PSF[:, :15, :21])
    for flags, boundary in [((), "pad"), (("--boundary", "wrap"), "wrap")]:
        plan = json.loads(run("--json", "--overwrite", *flags, psf="small.tif").stdout)["plans"][0]
        assert (plan["boundary"], plan["volume"]) == (boundary, [3, 31, 47])


def test_a_dark_frame_gives_a_dark_volume(volume, tmp_path):
    save(tmp_path / "dark.tif", 0 * FRAME)
    assert np.all(volume("--preview", "dark.png", image="dark.tif") == 0)


def test_background_mask_and_saturation_reach_the_fit(volume, tmp_path):
    background = np.linspace(2, 9, FRAME.size, dtype=np.float32).reshape(FRAME.shape)
    mask = np.random.default_rng(1).random(FRAME.shape) > 0.1
    level = np.sort(FRAME, axis=None)[-20]
    save(tmp_path / "background.tif", background)
    save(tmp_path / "mask.tif", mask.astype(np.uint8))
    for flags, expected in [
        (("--background", 8), {"background": 8}),
        (("--background", "background.tif"), {"background": background}),
        (("--mask", "mask.tif"), {"mask": mask}),
        (("--saturation", level), {"mask": level > FRAME}),
    ]:
        actual = volume("-n", 5, *flags)
        assert relative_error(actual, richardson_lucy(FRAME, PSF, 5, **expected)) < FLOAT32, flags


def test_support_crop_and_planes_set_the_outputs_shape(volume, tmp_path):
    assert np.array_equal(volume("--crop", "4,6,10,20"), volume()[:, 4:14, 6:26])
    chosen = volume("--planes", "::2", "-n", 5)
    assert relative_error(chosen, richardson_lucy(FRAME, PSF[::2], 5)) < FLOAT32
    y, x = np.indices(FRAME.shape)
    save(tmp_path / "disc.tif", ((y - 15) ** 2 + (x - 20) ** 2 <= 64).astype(np.uint8))
    disc = volume("--support", "15,20,8")
    assert disc.shape == (3, 17, 17)
    assert np.array_equal(disc, volume("--support", "disc.tif"))
    wider = volume("--support", "15,20,8", "--crop", "4,10,24,15")
    assert np.array_equal(wider, np.pad(disc, ((0, 0), (3, 4), (2, 0)))[..., :15])


def test_psf_origin_moves_the_volume(volume):
    moved = volume("--psf-origin", "17,20")
    assert relative_error(moved, np.roll(volume(), (2, -3), axis=(1, 2))) < FLOAT32


def test_psf_background_takes_off_the_offset(volume, tmp_path):
    save(tmp_path / "raw.tif", 1000 * PSF + 100)
    exact = volume()
    cleaned = relative_error(volume("--psf-background", 100, psf="raw.tif"), exact)
    assert cleaned < 0.1 * relative_error(volume(psf="raw.tif"), exact)


def test_the_report_shows_what_acceleration_stopping_and_tv_do(run):
    def fit(*flags):
        report = json.loads(run("--overwrite", "--json", *flags).stdout)
        return report["frames"][0]["channels"][0]

    plain = fit("-n", 30)
    assert len(plain["divergence"]) >= 30
    assert np.all(np.diff(plain["divergence"]) < 0)
    assert fit("-n", 30, "--accelerate")["divergence"][-1] < plain["divergence"][-1]
    assert fit("--method", "momentum") == fit("--accelerate")
    fast = fit("--method", "fast")
    assert (fast["iterations"], len(fast["divergence"])) == (8, 9)
    assert fast["divergence"][-1] < plain["divergence"][20]
    assert fit("-n", 3, "--method", "fast")["iterations"] == 3
    assert fit("-n", 30, "--tv", 0.05)["divergence"][-1] > plain["divergence"][-1]
    assert 1 < fit("-n", 5000, "--stop", 0.01)["iterations"] < 5000
    assert fit("--background", "auto")["background"] > 0


def test_outputs_record_voxel_size_and_parameters(run, tmp_path):
    save_hyperstack(tmp_path / "sized.tif", FRAME, "YX", pixel=0.25)
    run("--z-step", 1.5, image="sized.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.imagej_metadata["spacing"] == 1.5
        assert file.pages[0].get_resolution() == pytest.approx((4, 4))
    run("-n", 7, "--tv", 0.1, output="out.h5")
    with h5py.File(tmp_path / "out.h5") as file:
        (dataset,) = file.values()
        parameters = json.loads(dataset.attrs["rldecon"])["parameters"]
    assert (parameters["iterations"], parameters["tv"]) == (7, 0.1)
    assert parameters["files"] == {"psf": ["psf.tif"], "image": "frame.tif"}


def test_uint16_is_scaled_and_never_clipped(run, volume, tmp_path):
    floats = volume().astype(np.float64)
    scale = 65535 / floats.max()
    flags = ("--dtype", "uint16", "--compression", "deflate", "--scale")
    run(*flags, scale, output="small.tif")
    stored = tifffile.imread(tmp_path / "small.tif")
    assert (stored.dtype, stored.max()) == (np.uint16, 65535)
    assert np.abs(stored - scale * floats).max() < 0.51
    assert "would clip" in run(*flags, 1.001 * scale, output="none.tif", status=2).stderr
    assert not list(tmp_path.glob("*none*"))


def test_a_channel_must_be_picked(run, volume, tmp_path):
    save_hyperstack(tmp_path / "two.tif", np.stack([0 * FRAME, FRAME]), "CYX")
    refusal = run(image="two.tif", status=2).stderr
    assert "2 channels" in refusal
    assert "--channel" in refusal
    assert np.array_equal(volume("--channel", 1, image="two.tif"), volume())


def test_a_spectrum_file_and_the_cache_stand_in_for_the_psf(rldecon, run, volume, tmp_path):
    expected = volume("--normalize", "stack")
    rldecon("spectrum", "psf.tif", "-o", "psf.h5", "--normalize", "stack")
    assert relative_error(volume(psf="psf.h5"), expected) < FLOAT32
    assert relative_error(volume("--normalize", "stack", psf="psf.h5"), expected) < FLOAT32
    refusal = run("--normalize", "plane", psf="psf.h5", output="other.tif", status=2).stderr
    assert re.search("--normalize stack.* plane", refusal)
    for _ in range(2):
        assert relative_error(volume("--normalize", "stack", "--cache", "c"), expected) < FLOAT32
        assert len(list((tmp_path / "c").glob("*.h5"))) == 1


def test_any_bytes_may_name_a_file(run, tmp_path):
    name = os.fsdecode('细胞 "$x" '.encode() + b"\xff")
    (tmp_path / "frame.tif").rename(tmp_path / f"{name}.TIF")
    report = json.loads(run("--json", image=f"{name}.TIF", output=f"{name}/").stdout)
    assert report["frames"][0]["input"] == '细胞 "$x" \ufffd.TIF'
    assert (tmp_path / name / f"{name}.TIF").is_file()


def test_the_preview_is_a_coloured_png(run, tmp_path):
    run("--preview", "p.png")
    picture = png_decode((tmp_path / "p.png").read_bytes()).astype(int)
    assert min(picture.shape[:2]) > 400
    assert np.mean(np.ptp(picture, axis=2) > 30) > 0.05


def test_a_terminal_gets_a_progress_bar_and_a_log_does_not(rldecon, run):
    assert "left" not in run().stderr
    ours, theirs = pty.openpty()
    process = rldecon.start("run", "frame.tif", "--psf", "psf.tif", "-o", "bar.tif", stderr=theirs)
    assert process.wait() == 0
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert re.search(r"\[[#.]+\] \d+%, \d+ s left", shown)


def test_ctrl_c_leaves_nothing_behind(rldecon, run, tmp_path):
    arguments = ("frame.tif", "--psf", "psf.tif", "-o", "out.tif", "-n", 2_000_000_000)
    with rldecon.start("run", *arguments) as process:
        assert "device: " in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.stderr.read() == "interrupted\n"
    assert process.returncode == -signal.SIGINT
    assert sorted(os.listdir(tmp_path)) == ["frame.tif", "psf.tif"]


def with_value(array, value):
    changed = array.astype(np.float32)
    changed[..., 5, 7] = value
    return changed


BAD_FILES = {
    "missing": (lambda path, good: None, "o such file"),
    "empty": (lambda path, good: path.touch(), "empty"),
    "text": (lambda path, good: path.write_text("not a picture\n" * 20), "not a"),
    "truncated": (lambda path, good: os.truncate(save(path, good), 2000), "truncated"),
    "nan": (lambda path, good: save(path, with_value(good, np.nan)), "NaN"),
    "inf": (lambda path, good: save(path, with_value(good, np.inf)), "Inf"),
}


@pytest.fixture
def refused(run, tmp_path):
    """The error of a run that must leave an earlier output, and everything else, as it was."""

    def refused(*flags, **options):
        (tmp_path / "out.tif").write_text("earlier")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        stderr = run(*flags, status=2, **options).stderr
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        error = stderr[stderr.index("error: ") :]
        assert len(error.splitlines()) <= 2
        return error

    return refused


@pytest.mark.parametrize("role", ["image", "psf"])
@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(refused, tmp_path, role, kind):
    make, cause = BAD_FILES[kind]
    make(tmp_path / "bad.tif", FRAME if role == "image" else PSF)
    error = refused("--overwrite", "--report", "r.json", **{role: "bad.tif"})
    assert "bad.tif" in error
    assert cause in error


def test_an_all_zero_psf_is_refused(refused, tmp_path):
    save(tmp_path / "zero.tif", 0 * PSF)
    assert re.search("zero.tif.*(zero|no light)", refused("--overwrite", psf="zero.tif"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--convention", "tf"), "31"),
        (("--boundary", "wrap"), "pad"),
        (("--init", "frame.tif"), "[1, 31, 47]"),
        (("--mask", "frame.tif"), "[1, 31, 47]"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(refused, tmp_path, flags, cause):
    save(tmp_path / "small.tif", FRAME[:20, :20])
    assert cause in refused("--overwrite", *flags, image="small.tif")


@pytest.mark.parametrize(
    "flags",
    [
        "--sharpen",
        "--iterations -1",
        "--iterations 2.5",
        "--convention matlab",
        "--device gpu",
        "--device cpu,cuda:0",
        "--threads many",
        "--init nan",
        "--background -3",
        "--support 1,2",
        "--crop 1,2,3",
        "--planes 3",
        "--frames 1",
        "--shard 2/2",
        "--scale 2",
        "--z-step 0",
        "--memory lots",
        "--format h5",
        "--preview p.jpg",
        "--resume",
    ],
)
def test_a_bad_flag_is_named(refused, flags):
    assert flags.split()[0] in refused("--overwrite", *flags.split())


def test_outputs_never_replace_what_they_should_not(refused, tmp_path):
    assert "--overwrite" in refused()
    os.link(tmp_path / "psf.tif", tmp_path / "link.tif")
    for output in ["frame.tif", "./psf.tif", "link.tif", "./"]:
        assert "also an input" in refused("--overwrite", output=output)
    assert "also an input" in refused("--overwrite", "--report", "psf.tif")
    assert "two outputs" in refused("--overwrite", "--report", "out.tif")


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        ("nowhere/v.tif", ()),
        ("v.xyz", ()),
        ("frame.tif/v/", ()),
        ("v.tif", ("--preview", "nowhere/p.png")),
        ("v.tif", ("--report", "nowhere/r.json")),
    ],
)
def test_an_unwritable_output_is_found_before_computing(refused, output, flags):
    error = refused("-n", 2_000_000_000, *flags, output=output, timeout=30)
    assert (flags[-1] if flags else output) in error


def test_a_missing_gpu_is_an_error_and_not_a_fallback(run, tmp_path):
    assert "cuda:99" in run("--device", "cuda:99", status=3).stderr
    assert not (tmp_path / "out.tif").exists()


def test_too_little_memory_says_how_much_is_needed(run):
    assert re.search(r"needs .*\d+ bytes", run("--memory", "1M", status=3).stderr)
