"""--auto, its single flags and `inspect`, on raw simulated files."""

import functools

import imagecodecs
import numpy as np
import pytest
import tifffile
from raw_scenes import Recipe, correlation, image_of, simulate
from scipy import ndimage

RECIPES = {
    "dim": Recipe("hex 7", "cells", 20, (5, 128, 128)),
    "bright": Recipe("ring 3", "beads", 2000, (5, 112, 128)),
    "lensless": Recipe("lensless", "beads", 1000, (2, 96, 96)),
    "stack": Recipe("confocal", "cells", 40, (12, 48, 48)),
}
FILES = ("frame.npy", "--psf", "psf.npy", "--threads", 1)


@functools.cache
def scene_of(name):
    return simulate(RECIPES[name], seed=5)


@pytest.fixture
def save(tmp_path):
    def save(name, **arrays):
        scene = scene_of(name)
        for file, array in ({"frame": scene.frame, "psf": scene.raw_psf} | arrays).items():
            np.save(tmp_path / f"{file}.npy", array)
        return scene

    return save


@pytest.fixture
def solve(rldecon, tmp_path):
    def solve(flags):
        report = rldecon.json("run", *FILES, "-o", "out.npy", "--overwrite", *flags.split())
        return np.load(tmp_path / "out.npy"), report

    return solve


@pytest.fixture
def chosen(rldecon):
    return lambda flags: rldecon.json("run", *FILES, "-o", "no.npy", "--dry-run", *flags.split())[
        "auto"
    ]


@pytest.mark.parametrize("name", RECIPES)
def test_raw_files_give_an_experts_result_and_so_do_the_printed_flags(save, solve, name):
    scene = save(name)
    model = f"--model {scene.expert.get('model', 'light-field')} "
    volume, report = solve(model + "--auto")
    again, repeated = solve(model + report["auto"]["flags"])
    assert np.array_equal(volume, again)
    assert repeated["parameters"] == report["parameters"]

    def score(volume, report):
        return correlation(scene.truth, volume, report["plans"][0]["corner"])

    save(name, psf=scene.psf)
    expert = " ".join(
        f"--{key.replace('_', '-')} {','.join(map(str, np.ravel(value)))}"
        for key, value in scene.expert.items()
    )
    best = max(score(*solve(f"{expert} --method fast -n {n}")) for n in (5, 10, 20, 40))
    assert score(volume, report) > best - 0.05 > 0.7


def test_the_camera_and_the_lenslets_are_measured(save, chosen):
    scene = save("dim")
    choices = chosen("--auto -n 3")
    options, expert = choices["options"], scene.expert
    assert options["offset"] == pytest.approx(expert["offset"], abs=0.1 * expert["read_noise"])
    assert options["read_noise"] == pytest.approx(expert["read_noise"], rel=0.1)
    assert options["gain"] == pytest.approx(expert["gain"], rel=0.25)
    assert options["support"][2] == pytest.approx(expert["support"][2], abs=1.5)
    assert options["hot_pixels"] == sorted(scene.hot.tolist())
    assert choices["reasons"]["support"].startswith("7 lenslets")


def test_a_flag_that_is_given_wins_and_a_single_auto_chooses_no_more(save, chosen):
    offset = save("dim").expert["offset"]
    options = chosen("--auto -n 3 --support 60,60,9 --accelerate --gain 2")["options"]
    assert options.keys() == {"psf_background", "hot_pixels", "offset", "read_noise"}
    assert chosen("--auto -n 3 --tv 0.01")["options"]["method"] == "momentum"
    shared = chosen("--offset auto --background 30")["options"]
    assert shared.keys() == {"offset", "read_noise", "gain"}
    assert shared["offset"] == pytest.approx(offset - 30, abs=1)
    fast = chosen("--auto")["options"]["iterations"]
    assert chosen("--auto --method plain")["options"]["iterations"] > 2 * fast
    assert chosen("--auto --stop 1e-4")["options"]["iterations"] == fast
    assert chosen("--auto --stop auto -n 2")["options"]["iterations"] == 2 < fast


def test_what_cannot_be_decided_is_said(rldecon, save, chosen):
    save("lensless")
    done = rldecon("run", *FILES, "-o", "out.npy", "--auto", "-n", 1)
    assert "cannot decide, so no --support" in done.stderr
    assert "--boundary pad" in done.stderr
    save("dim", frame=np.full((128, 128), 100))
    assert "support" in chosen("--auto")["undecided"]
    scene = save("dim")
    save("dim", frame=scene.frame + np.roll(scene.frame, (20, 35), (0, 1)))
    assert "no disc" in chosen("--auto -n 1")["reasons"]["support"]


def test_resampled_noise_caps_the_iterations(save, chosen):
    frame = scene_of("bright").frame.astype(float)
    frame[tuple(scene_of("bright").hot.T)] = np.median(frame)
    save("bright", frame=ndimage.shift(frame, 0.5, order=1, mode="nearest"))
    choices = chosen("--auto")
    assert (choices["options"]["iterations"], choices["undecided"][-1]) == (15, "iterations")


def test_saturation_a_mask_and_a_spectrum_file(rldecon, save, chosen):
    scene = save("bright")
    expected = chosen("--auto -n 1")["options"]
    assert "saturation" not in expected
    level = int(np.percentile(scene.frame, 99.5))
    frame = np.minimum(scene.frame, level).astype(float)
    frame[:3] = np.nan
    save("bright", frame=frame, mask=np.isfinite(frame), psf=scene.psf)
    rldecon("spectrum", "psf.npy", "-o", "psf.h5")
    flags = ("--psf", "psf.h5", "--mask", "mask.npy")
    options = rldecon.json("inspect", "frame.npy", *flags)["options"]
    assert options["saturation"] == level
    assert options["support"] == pytest.approx(expected["support"], abs=3)


def test_shards_and_a_resumed_run_make_the_same_choices(rldecon, save, tmp_path):
    scene = scene_of("dim")
    light = scene.frame - scene.expert["offset"]
    frames = np.array([scene.frame + light * step for step in range(5)], np.float32)
    frames[2, 9, 9] = np.nan
    save("dim", frame=frames)

    def run(*flags, status=0):
        return rldecon.json("run", *FILES, "-o", "out/", "--auto", *flags, status=status)

    first = run("--shard", "0/3")
    assert run("--frames", "4")["auto"] == first["auto"]
    resumed = run("--resume", status=1)
    assert resumed["auto"] == first["auto"]
    assert resumed["counts"] == {"done": 2, "skipped": 2, "failed": 1, "pending": 0}
    recorded = rldecon("info", first["frames"][0]["output"]).stdout
    assert first["auto"]["flags"] in recorded


@pytest.mark.parametrize("output", ["out/", "out.h5", "out.ome.zarr"])
def test_a_resumed_run_keeps_its_choices_when_a_frame_is_repaired(rldecon, save, output):
    scene = scene_of("dim")
    frames = np.array([scene.frame] * 3, np.float32)
    frames[1, 9, 9] = np.nan
    save("dim", frame=frames)
    run = ("run", *FILES, "-o", output, "--auto", "--resume")
    first = rldecon.json(*run, status=1)
    frames[1] = scene.frame - 2
    frames[1, 9, 9] = 60000
    save("dim", frame=frames)
    afresh = rldecon.json("inspect", *FILES)["options"]
    assert all(afresh[key] != first["auto"]["options"][key] for key in ("offset", "hot_pixels"))
    resumed = rldecon.json(*run)
    assert resumed["auto"]["options"] == first["auto"]["options"]
    assert resumed["counts"] == {"done": 1, "skipped": 2, "failed": 0, "pending": 0}
    assert "--gain was" in rldecon(*run, "--gain", 9, status=2).stderr


def test_a_recording_whose_sampled_frames_show_one_cell_keeps_the_whole_field(save, chosen):
    scene = scene_of("bright")
    y, x, radius = scene.expert["support"]
    cell = np.zeros(scene.truth.shape)
    cell[2, round(y), round(x + 0.7 * radius)] = 1e5
    light = image_of(ndimage.gaussian_filter(cell, (0, 1.5, 1.5)), scene.psf, (1, 2))
    rng = np.random.default_rng(0)
    save("bright", frame=rng.poisson([light] * 20) + rng.normal(100, 2, (20, *light.shape)))
    choices = chosen("--auto -n 1")
    found_y, found_x, found_radius = choices["options"]["support"]
    assert np.hypot(found_y - y, found_x - x) + radius <= found_radius + 1
    assert "support" in choices["undecided"]


def test_a_hot_pixel_beside_a_spot_of_the_psf_is_not_taken_for_the_spot(save, chosen):
    scene = scene_of("dim")
    y, x = np.unravel_index(scene.psf[2].argmax(), scene.frame.shape)
    frame, psf = scene.frame.copy(), scene.raw_psf.copy()
    frame[y + 1, x + 1] += 15000
    psf[:, y + 1, x + 1] += 15000
    save("dim", frame=frame, psf=psf)
    expected = sorted([*scene.hot.tolist(), [y + 1, x + 1]])
    assert chosen("--auto -n 1")["options"]["hot_pixels"] == expected


def test_the_printed_flags_find_the_same_hot_pixels_among_saturated_ones(save, solve):
    scene = scene_of("bright")
    save("bright", frame=np.minimum(scene.frame, int(np.percentile(scene.frame, 99.5))))
    volume, report = solve("--auto -n 2")
    assert {"saturation", "hot_pixels"} <= report["auto"]["options"].keys()
    again, repeated = solve(report["auto"]["flags"] + " -n 2")
    assert repeated["parameters"] == report["parameters"]
    assert np.array_equal(volume, again)


@pytest.mark.parametrize(("raised", "margin"), [(32405, 0), (0, 12)])
def test_a_high_offset_and_one_beside_a_margin_of_zeros_are_found(save, chosen, raised, margin):
    scene = scene_of("dim")
    frame = scene.frame.astype(float) + raised
    frame[:margin] = 0
    save("dim", frame=frame)
    offset = chosen("--offset auto")["options"]["offset"] - raised
    assert offset == pytest.approx(scene.expert["offset"], abs=0.1 * scene.expert["read_noise"])


@pytest.mark.parametrize("lost", [np.s_[3], np.s_[3, 20:], np.s_[0:8:7, :48]])
def test_a_dropped_or_torn_frame_changes_no_choice(save, chosen, lost):
    frames = np.array([scene_of("dim").frame] * 8)
    save("dim", frame=frames)
    expected = chosen("--auto -n 1")["options"]
    frames[lost] = 0
    save("dim", frame=frames)
    assert chosen("--auto -n 1")["options"] == expected


def test_the_zeros_of_photon_counts_and_of_a_threshold_are_no_margin(save, chosen):
    scene, rng = scene_of("dim"), np.random.default_rng(0)
    light = image_of(scene.truth, scene.psf, (1, 2))
    light /= light.max()
    flat_fielded = rng.poisson(3 * light) / rng.normal(1, 0.02, light.shape)
    for frame in flat_fielded, np.where(light > 0.2, 100 * light, 0):
        save("dim", frame=frame)
        assert "offset" not in chosen("--offset auto")["options"]


def test_narrow_spots_that_move_little_are_no_hot_pixels(save, chosen):
    z, y, x = np.ogrid[-1:2, -48:48, -48:48]
    spots = np.exp(2j * np.pi * np.arange(6) / 6)
    psf = sum(np.exp(-(abs(y + 1j * x - spot * (28 + 0.8 * z)) ** 2)) for spot in spots)
    rng = np.random.default_rng(0)
    raw = rng.poisson(3000 * psf) + rng.normal(100, 2, psf.shape)
    save("dim", psf=raw, frame=rng.normal(100, 2, (96, 96)))
    assert chosen("--auto -n 1")["reasons"]["hot_pixels"].startswith("0 pixels")


@pytest.mark.parametrize("noisy_first", [False, True])
def test_a_folder_that_has_grown_keeps_its_camera(rldecon, save, tmp_path, noisy_first):
    scene = save("dim")
    light = image_of(scene.truth, scene.psf, (1, 2))
    kinds = [np.random.default_rng(0).poisson(50 * light / light.max()), scene.frame]
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/0.npy", kinds[noisy_first])
    run = ("run", "in", *FILES[1:], "-o", "out/", "--auto", "-n", 1, "--resume")
    first = rldecon.json(*run)["auto"]["options"]
    assert ("gain" in first) == noisy_first
    for number in range(1, 12):
        np.save(tmp_path / f"in/{number}.npy", kinds[not noisy_first])
    assert rldecon.json(*run)["auto"]["options"] == first


def test_any_channels_psf_may_be_the_raw_one(save, chosen):
    scene = scene_of("dim")
    save("dim", frame=[scene.frame] * 2, psf=scene.psf, raw=scene.raw_psf)
    assert chosen("--psf raw.npy --axes CYX --auto -n 1")["options"]["psf_background"] == "auto"


def test_inspect_refuses_a_psf_without_light(rldecon, save):
    save("dim", psf=np.zeros((5, 128, 128)))
    assert "psf.npy: the PSF holds no light" in rldecon("inspect", *FILES, status=2).stderr


def test_raw_files_without_auto_get_one_hint(rldecon, save):
    def hints(*flags):
        done = rldecon("run", *FILES, "-o", "out.npy", "--overwrite", "-n", 1, *flags)
        return done.stderr.count("--auto")

    scene = save("dim")
    assert (hints(), hints("--offset", 90), hints("--auto")) == (1, 1, 0)
    save("dim", psf=scene.psf)
    assert (hints(), hints("--offset", 90)) == (1, 0)
    save("dim", psf=scene.psf, frame=scene.frame - scene.expert["offset"])
    assert hints() == 0


def test_light_on_a_supports_rim_is_pointed_out(rldecon, save):
    y, x, radius = save("dim").expert["support"]
    flags = ("run", *FILES, "-o", "out.npy", "--overwrite", "--auto", "-n", 8, "--support")
    assert "rim" not in rldecon(*flags, f"{y},{x},{radius}").stderr
    assert "support's rim" in rldecon(*flags, f"{y},{x},{radius / 2}").stderr


def test_inspect_tells_and_draws_what_auto_chooses(rldecon, save, chosen, tmp_path):
    save("dim")
    choices = chosen("--auto")
    told = rldecon("inspect", *FILES).stdout
    assert all(words in told for words in (choices["flags"], *choices["reasons"].values()))
    picture = imagecodecs.png_decode((tmp_path / "inspect.png").read_bytes())
    frame = picture[30:750, 10:730]
    disc = np.argwhere((frame == (70, 230, 90)).all(axis=2)) * 128 / 720
    assert disc.mean(axis=0) == pytest.approx(choices["options"]["support"][:2], abs=1)
    assert (frame == (255, 70, 70)).all(axis=2).any()
    assert "kept as it was" in rldecon("inspect", *FILES).stderr
    assert "exists" in rldecon("inspect", *FILES, "-o", "inspect.png", status=2).stderr


def test_the_leechs_disc_is_found(rldecon, public_data):
    files = (public_data / "leech/frame.tif", "--psf", public_data / "leech/psf.tif")
    report = rldecon.json("run", *files, "-o", "out.npy", "--support", "auto", "--dry-run")
    assert np.linalg.norm(np.subtract(report["parameters"]["support"], (375, 540, 76))) < 5


def test_the_bars_are_resolved(rldecon, public_data, tmp_path):
    bars = public_data / "bars3d"
    files = (bars / "stack.tif", "--psf", bars / "psf.tif", "-o", "out.npy")
    rldecon("run", *files, "--model", "volume", "--auto")
    truth = tifffile.imread(bars / "truth.tif")
    assert correlation(truth, np.load(tmp_path / "out.npy"), (0, 0, 0)) > 0.70
