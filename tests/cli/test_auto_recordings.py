"""The count, and the choices for several channels, files and frames, and for a resumed run."""

import numpy as np
import pytest
from auto_scenes import (
    GAIN,
    OFFSET,
    READ_NOISE,
    STACK,
    Stated,
    cells_in_field,
    cells_in_stack,
    expose,
    lenslets,
    scene_of,
    spot,
    tissue,
)
from raw_scenes import image_of
from run_scenes import correlation, relative_error

TRUTH, LIGHT = cells_in_stack(300)


def count_for(auto, image, psf):
    return auto.options(image, psf, "")["iterations"]


@pytest.mark.parametrize(
    "specimen", [cells_in_stack(10), (TRUTH, LIGHT), tissue(2000)], ids=["dim", "bright", "smooth"]
)
def test_the_count_is_near_the_best(auto, specimen):
    truth, light = specimen

    def score(flags):
        return correlation(auto.solve(expose(light), spot(), flags).volume, truth)

    assert score("") > max(score(f"--method fast -n {n}") for n in (2, 4, 8, 16, 32)) - 0.02


def test_each_channel_has_its_own_camera_and_count(auto):
    channels = [expose(5 * LIGHT), expose(LIGHT / 20, offset=400, gain=4, read_noise=8)]
    both = auto.solve(Stated(np.array(channels), "CZYX"), [spot()] * 2)
    offsets, counts = (np.double(both.options[key].split("/")) for key in ("offset", "iterations"))
    assert offsets == pytest.approx([OFFSET, 400], abs=0.8)
    assert counts[0] > 2 * counts[1]
    for channel, volume in zip(channels, both.volume.reshape(2, *STACK), strict=True):
        assert relative_error(volume, auto.solve(channel, spot()).volume) < 1e-5


def test_a_channel_of_zeros_changes_nothing_for_the_other(auto):
    image = expose(LIGHT)
    both = auto.solve(Stated(np.array([0 * image, image]), "CZYX"), [spot()] * 2)
    assert (
        relative_error(both.volume.reshape(2, *STACK)[1], auto.solve(image, spot()).volume) < 1e-5
    )


@pytest.mark.parametrize("step", [1, -1], ids=["dim first", "dim last"])
@pytest.mark.parametrize(
    ("light", "psf", "ratio"),
    [
        (LIGHT / 20, spot(), 100),
        (cells_in_field(30)[1], lenslets(), 15),
        (cells_in_field(30)[1], lenslets(), 100),
    ],
    ids=["stacks", "light fields", "far brighter light field"],
)
def test_files_share_the_count_of_the_dimmer(auto, light, psf, ratio, step):
    files = [expose(light), expose(ratio * light)]
    dim, bright = (count_for(auto, file, psf) for file in files)
    # The counts that are tried lie a factor of up to 1.5 apart.
    assert dim / 1.5 <= count_for(auto, files[::step], psf) <= 1.5 * dim < bright


@pytest.mark.parametrize(
    ("light", "psf"),
    [(LIGHT, spot()), (cells_in_field(300)[1], lenslets())],
    ids=["stacks", "light fields"],
)
def test_a_blank_file_does_not_decide_the_count(auto, light, psf):
    alone = count_for(auto, expose(light), psf)
    assert alone / 1.5 <= count_for(auto, [expose(0 * light), expose(light)], psf) <= 1.5 * alone


def test_a_dark_stack_gives_the_offset_for_one_that_is_lit_all_over(auto):
    result = auto.solve([expose(LIGHT), expose(tissue(1000)[1])], spot(), "-n 3")
    assert result.options.get("offset") == pytest.approx(OFFSET, abs=0.1 * READ_NOISE)


def test_one_stacks_offset_does_not_take_the_light_of_another(auto):
    volumes = auto.solve([expose(LIGHT), expose(LIGHT, offset=500)], spot(), "-n 3").volume
    assert volumes[0].sum() > 0.9 * GAIN * LIGHT.sum()


def test_a_warm_start_begins_as_bright_as_it_goes_on(auto):
    truth, light = cells_in_field(1000)
    movie, cells = expose(np.array([light] * 16)), truth > truth.max() / 2

    def first_over_last(flags):
        volumes = auto.solve(movie, lenslets(), f"--warm-start -n 3 {flags}").whole
        return volumes[0][cells].mean() / volumes[-1][cells].mean()

    assert first_over_last("--lead-in 0") < 0.8
    assert first_over_last("") == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("lost", [np.s_[3], np.s_[3, 20:], np.s_[0:8:7, :48]])
def test_a_dropped_or_torn_frame_changes_no_measurement(auto, lost):
    scene = scene_of("dim")
    frames = np.array([scene.frame] * 8)
    expected = auto.options(frames, scene.raw_psf)
    frames[lost] = 0
    options = auto.options(frames, scene.raw_psf)
    options.pop("ignore_zeros", None)
    assert options == expected


def test_shards_and_a_resumed_run_make_the_same_choices(auto):
    scene = scene_of("dim")
    light = scene.frame - scene.expert["offset"]
    frames = np.array([scene.frame + light * step for step in range(5)], np.float32)
    frames[2, 9, 9] = np.nan
    files = auto.files(frames, scene.raw_psf)

    def run(*flags, status=0):
        return auto.program.json("run", *files, "-o", "out/", *flags, status=status)

    first = run("--shard", "0/3")
    assert run("--frames", "4")["auto"] == first["auto"]
    resumed = run("--resume", status=1)
    assert resumed["auto"] == first["auto"]
    assert resumed["counts"] == {"done": 2, "skipped": 2, "failed": 1, "pending": 0}
    assert first["auto"]["flags"] in auto.program("info", first["frames"][0]["output"]).stdout


@pytest.mark.parametrize("output", ["out/", "out.h5", "out.ome.zarr"])
def test_a_resumed_run_keeps_its_choices_when_a_frame_is_repaired(auto, output):
    scene, rldecon = scene_of("dim"), auto.program
    frames = np.array([scene.frame] * 3, np.float32)
    frames[1, 9, 9] = np.nan
    run = ("run", *auto.files(frames, scene.raw_psf), "-o", output, "--resume")
    first = rldecon.json(*run, status=1)
    frames[1] = scene.frame - 2
    frames[1, 9, 9] = 60000
    afresh = auto.options(frames, scene.raw_psf)
    assert all(afresh[key] != first["auto"]["options"][key] for key in ("offset", "hot_pixels"))
    resumed = rldecon.json(*run)
    assert resumed["auto"]["options"] == first["auto"]["options"]
    assert resumed["counts"] == {"done": 1, "skipped": 2, "failed": 0, "pending": 0}
    assert "--gain was" in rldecon(*run, "--gain", 9, status=2).stderr


@pytest.mark.parametrize("noisy_first", [False, True])
def test_a_folder_that_has_grown_keeps_its_camera(auto, tmp_path, noisy_first):
    scene = scene_of("dim")
    light = image_of(scene.truth, scene.psf, (1, 2))
    kinds = [np.random.default_rng(0).poisson(50 * light / light.max()), scene.frame]
    (tmp_path / "in").mkdir()
    auto.save("in/0", kinds[noisy_first])
    run = ("run", "in", "--psf", auto.save("psf", scene.raw_psf), "-o", "out/", "-n", 1)
    run += ("--threads", 1, "--resume")
    first = auto.program.json(*run)["auto"]["options"]
    assert ("gain" in first) == noisy_first
    for number in range(1, 12):
        auto.save(f"in/{number}", kinds[not noisy_first])
    assert auto.program.json(*run)["auto"]["options"] == first
