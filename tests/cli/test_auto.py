"""A run with no flags: its result, the rules that hold for every choice, and `inspect`."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from auto_scenes import (
    MIDDLE,
    RECIPES,
    Stated,
    as_recorded,
    cells_in_field,
    cells_in_stack,
    expose,
    from_middle,
    lenslets,
    scene_of,
    spot,
    tissue,
)
from raw_scenes import correlation
from run_scenes import relative_error

SUPPORT_COLOUR, VIEW_COLOUR = (70, 230, 90), (80, 150, 255)
HOT_COLOUR, LEFT_OUT_COLOUR = (255, 70, 70), (110, 60, 130)


def assert_flags_repeat(auto, image, psf, flags=""):
    result = auto.solve(image, psf, flags)
    again = auto.solve(image, psf, f"{flags} --no-auto {result.report['auto']['flags']}")
    assert np.array_equal(result.volume, again.volume)
    assert again.report["parameters"] == result.report["parameters"]
    return result


@pytest.mark.parametrize("name", RECIPES)
def test_raw_files_give_an_experts_result_and_so_do_the_printed_flags(auto, name):
    scene = scene_of(name)
    result = assert_flags_repeat(auto, scene.frame, scene.raw_psf)

    def score(result):
        return correlation(scene.truth, result.volume, result.report["plans"][0]["corner"])

    expert = "--no-auto --method fast " + " ".join(
        f"--{key.replace('_', '-')} {','.join(map(str, np.ravel(value)))}"
        for key, value in scene.expert.items()
    )
    best = max(
        score(auto.solve(scene.frame, scene.psf, f"{expert} -n {n}")) for n in (5, 10, 20, 40)
    )
    assert score(result) > best - 0.05 > 0.7


def test_the_printed_flags_find_the_same_hot_pixels_among_saturated_ones(auto):
    scene = scene_of("bright")
    frame = np.minimum(scene.frame, int(np.percentile(scene.frame, 99.5)))
    result = assert_flags_repeat(auto, frame, scene.raw_psf, "-n 2")
    assert {"saturation", "hot_pixels"} <= result.options.keys()


def test_the_printed_flags_repeat_each_channels_values_and_the_psfs_corrections(auto):
    light = cells_in_stack(300)[1]
    image = np.array([expose(light), expose(light / 10, offset=300)])
    image[..., :5] = 0
    fine = spot((33, 13, 13), (4.8, 1.2, 1.2))
    psfs = [Stated(np.fft.ifftshift(psf), "ZYX", (0.1,) * 3) for psf in (fine, as_recorded(fine))]
    result = assert_flags_repeat(auto, Stated(image, "CZYX"), psfs)
    assert {"psf_roll", "psf_resample", "ignore_zeros"} <= result.options.keys()


def test_the_printed_flags_repeat_the_haze_and_the_lead_in(auto):
    light = cells_in_field(500)[1] + 100 * np.exp(-((from_middle() / 70) ** 2))
    movie = expose(np.array([light] * 2))
    result = assert_flags_repeat(auto, movie, as_recorded(lenslets()), "-n 1 --warm-start")
    assert {"background", "lead_in"} <= result.options.keys()


def test_each_choice_is_one_line_and_none_is_warned_of(auto):
    scene = scene_of("dim")
    result = auto.solve(scene.frame, scene.raw_psf)
    lines = [line for line in result.said.splitlines() if line.startswith("chose ")]
    assert len(lines) == len(result.options)
    assert all(result.report["auto"]["reasons"][name] in result.said for name in result.options)
    assert "warning" not in result.said
    assert len(result.said.splitlines()) <= len(lines) + 3


def test_a_flag_that_is_given_wins(auto):
    scene = scene_of("dim")
    flags = "-n 3 --support 60,60,9 --accelerate --gain 2 --psf-trim 0"
    options = auto.options(scene.frame, scene.raw_psf, flags)
    assert options.keys() == {"psf_background", "hot_pixels", "offset", "read_noise"}
    flags = "-n 1 --support none --offset 50 --hot-pixels none --psf-background none"
    result = auto.solve(scene.frame, scene.psf, flags)
    assert not result.options.keys() & {"support", "box", "offset", "hot_pixels"}
    # What the given offset leaves is haze, and is counted once.
    assert result.options["background"] == pytest.approx(scene.expert["offset"] - 50, abs=1)
    assert result.volume.shape == scene.truth.shape


def test_a_given_background_is_not_counted_again_as_the_offset(auto):
    scene = scene_of("dim")
    offset = scene.expert["offset"]
    assert "offset" not in auto.options(scene.frame, scene.psf, f"-n 1 --background {offset}")
    shared = auto.options(scene.frame, scene.raw_psf, "--no-auto --offset auto --background 30")
    assert shared.keys() == {"offset", "read_noise", "gain"}
    assert shared["offset"] == pytest.approx(offset - 30, abs=1)


@pytest.mark.parametrize("count", ["-n 6", "--stop 1e-2", "--stop 1e-9 -n 6"])
def test_a_given_count_is_of_plain_iterations(auto, count):
    image = np.random.default_rng(0).poisson(cells_in_stack(300)[1])
    plain = auto.solve(image, spot(), f"{count} --no-auto --model volume --method plain")
    assert np.array_equal(auto.solve(image, spot(), count).volume, plain.volume)


def test_the_count_follows_the_method_and_a_cap(auto):
    scene = scene_of("dim")

    def options(flags):
        return auto.options(scene.frame, scene.raw_psf, flags)

    fast = options("")
    assert fast["method"] == "fast"
    assert options("--tv 0.01")["method"] == "momentum"
    assert options("--method plain")["iterations"] > 2 * fast["iterations"]
    assert options("--stop auto -n 2")["iterations"] == 2 < fast["iterations"]


@pytest.mark.parametrize("specimen", [cells_in_stack, tissue])
@pytest.mark.parametrize("photons", [False, True])
def test_a_clean_stack_is_left_alone(auto, specimen, photons):
    light = specimen(300)[1]
    image = np.random.default_rng(0).poisson(light) if photons else light
    result = auto.solve(image, spot(), "-n 4")
    assert result.options == {"model": "volume"}
    textbook = auto.solve(image, spot(), "-n 4 --no-auto --model volume")
    assert np.array_equal(result.volume, textbook.volume)


def test_the_faint_tails_of_a_noiseless_stack_hold_no_hot_pixels(auto):
    light = cells_in_stack(300)[1] + 1e-9
    light[:, 5, 5] = 1e-4
    assert "hot_pixels" not in auto.options(light, spot())


@pytest.mark.parametrize("photons", [False, True])
def test_a_clean_light_field_gets_only_a_support(auto, photons):
    light = cells_in_field(300)[1]
    frame = np.random.default_rng(0).poisson(light) if photons else light
    result = auto.solve(frame, lenslets(), "-n 4")
    assert result.options.keys() - {"psf_trim"} == {"support", "box"}
    support = ",".join(map(str, result.options["support"]))
    textbook = auto.solve(frame, lenslets(), f"-n 4 --no-auto --support {support}")
    # A trim may take 0.2% of the PSF's light.
    assert relative_error(result.whole, textbook.whole) < 0.004


def test_what_cannot_be_decided_is_said_to_whoever_asks(auto):
    scene = scene_of("lensless")
    asked = auto.solve(scene.frame, scene.raw_psf, "-n 1 --support auto")
    assert "cannot decide, so no --support" in asked.said
    assert asked.options["boundary"] == "pad"
    unasked = auto.solve(scene.frame, scene.raw_psf, "-n 1")
    assert "support" in unasked.report["auto"]["undecided"]
    assert "cannot decide" not in unasked.said


@pytest.mark.parametrize("part", [np.s_[:2, :3, :3], np.s_[:, :1], np.s_[..., :1], np.s_[:7, :33]])
def test_a_tiny_or_odd_stack_is_solved(auto, part):
    image = expose(cells_in_stack(300)[1])[part]
    volume = auto.solve(image, spot()).volume
    assert volume.shape == image.shape
    assert 0 < volume.sum() < 2 * image.sum()


@pytest.fixture
def drawn(auto, tmp_path):
    """Where the picture of a square frame has a colour, in the frame's pixels."""

    def drawn(colour, side):
        picture = imagecodecs.png_decode((tmp_path / "inspect.png").read_bytes())
        places = np.argwhere((picture[30:750, 10:730] == colour).all(axis=2))
        return (places + 0.5) * side / 720 - 0.5

    return drawn


def test_inspect_tells_and_draws_what_a_run_chooses(rldecon, auto, drawn):
    scene = scene_of("dim")
    choices = auto.choices(scene.frame, scene.raw_psf)
    files = auto.files(scene.frame, scene.raw_psf)
    told = rldecon("inspect", *files).stdout
    assert all(words in told for words in (choices["flags"], *choices["reasons"].values()))
    *centre, radius = choices["options"]["support"]
    assert np.hypot(*(drawn(SUPPORT_COLOUR, 128) - centre).T) == pytest.approx(radius, abs=0.5)
    to_hot = np.linalg.norm(drawn(HOT_COLOUR, 128)[:, None] - scene.hot, axis=2)
    assert max(to_hot.min(axis=0).max(), to_hot.min(axis=1).max()) < 1
    assert not drawn(LEFT_OUT_COLOUR, 128).size
    assert "kept as it was" in rldecon("inspect", *files).stderr
    assert "exists" in rldecon("inspect", *files, "-o", "inspect.png", status=2).stderr


def test_inspect_draws_a_field_stop_and_hatches_what_it_leaves_out(rldecon, auto, drawn):
    files = auto.files(expose(cells_in_field(300)[1]), lenslets())
    rldecon("inspect", *files, "--field-stop", f"{MIDDLE},{MIDDLE},50")
    assert np.hypot(*(drawn(VIEW_COLOUR, 128) - MIDDLE).T) == pytest.approx(50, abs=0.5)
    hatched = np.hypot(*(drawn(LEFT_OUT_COLOUR, 128) - MIDDLE).T)
    assert (hatched.min(), hatched.max()) == pytest.approx((50, 90.5), abs=1.5)


def test_inspect_hatches_an_empty_margin(rldecon, auto, drawn):
    image = expose(cells_in_stack(300)[1])
    image[..., :6] = 0
    rldecon("inspect", *auto.files(image, spot()))
    assert drawn(LEFT_OUT_COLOUR, 48).max(axis=0) == pytest.approx((47.5, 5.5), abs=0.2)


def test_inspect_refuses_a_psf_without_light(rldecon, auto):
    files = auto.files(scene_of("dim").frame, np.zeros((5, 128, 128)))
    assert "psf.npy: the PSF holds no light" in rldecon("inspect", *files, status=2).stderr


def test_the_leechs_disc_is_held(rldecon, public_data):
    files = (public_data / "leech/frame.tif", "--psf", public_data / "leech/psf.tif")
    report = rldecon.as_typed.json("run", *files, "-o", "out.npy", "-n", 1, "--dry-run")
    y, x, radius = report["parameters"]["support"]
    # The specimen fills a disc of radius 76 about (375, 540).
    assert np.hypot(y - 375, x - 540) + 76 - 5 < radius < 1.5 * 76


def test_the_bars_are_resolved(rldecon, public_data, tmp_path):
    bars = public_data / "bars3d"
    rldecon.as_typed("run", bars / "stack.tif", "--psf", bars / "psf.tif", "-o", "out.npy")
    truth = tifffile.imread(bars / "truth.tif")
    assert correlation(truth, np.load(tmp_path / "out.npy"), (0, 0, 0)) > 0.70
