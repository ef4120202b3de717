"""What a run finds in a light field's views: the haze, the field stop, the support and its box."""

import numpy as np
import pytest
from auto_scenes import (
    FIELD,
    GAIN,
    MIDDLE,
    OFFSET,
    PITCH,
    as_recorded,
    cells_in_field,
    expose,
    from_middle,
    lenslets,
    scene_of,
)
from raw_scenes import Recipe, simulate
from run_scenes import correlation

TRUTH, LIGHT = cells_in_field(500)
RAW_PSF = as_recorded(lenslets())
SMALL_ARRAY = lenslets(pitch=20)
HAZE = 150 * np.exp(-((from_middle(5, -10) / 70) ** 2))
ROWS, COLUMNS = np.indices(FIELD[1:]) - MIDDLE
WIDE_LIGHT = cells_in_field(500, (abs(ROWS) < 5) & (abs(COLUMNS) < 30))[1]


@pytest.mark.parametrize("haze", [HAZE, np.full(HAZE.shape, 60)], ids=["glow", "even"])
def test_haze_is_a_background(auto, haze):
    frame = expose(LIGHT + haze)
    found = auto.solve(frame, RAW_PSF, "-n 30").whole
    known = auto.solve(frame, RAW_PSF, f"-n 30 --offset {OFFSET}", background=GAIN * haze).whole
    assert correlation(found, TRUTH) > correlation(known, TRUTH) - 0.01 > 0.7
    assert found.sum() == pytest.approx(GAIN * TRUTH.sum(), rel=0.1)


def test_haze_that_bleaches_does_not_take_the_light_of_the_last_frames(auto):
    shares = np.array([1, 0.8, 0.65, 0.5])
    volumes = auto.solve(expose(shares[:, None, None] * (LIGHT + HAZE)), RAW_PSF, "-n 30").volume
    assert volumes[-1].sum() == pytest.approx(shares[-1] * GAIN * TRUTH.sum(), rel=0.1)


def test_views_that_are_dark_between_have_no_haze_and_no_field_stop(auto):
    assert not auto.options(expose(LIGHT), RAW_PSF).keys() & {"background", "field_stop"}


@pytest.mark.parametrize(("optics", "views"), [("hex 7", 7), ("square 9", 9)])
def test_the_gaps_of_a_field_stop_are_left_out(auto, optics, views):
    recipe = Recipe(optics, "cells", 500, (5, 160, 160), field_stop=0.46, extent=1.5, diffuse=0.4)
    scene = simulate(recipe, seed=11)
    result = auto.solve(scene.frame, scene.raw_psf, "-n 30")
    assert f"all {views} views" in result.report["auto"]["reasons"]["field_stop"]
    support = ",".join(map(str, scene.expert["support"]))
    flags = f"-n 30 --field-stop none --support {support} --boundary pad"
    expert = auto.solve(scene.frame, scene.raw_psf, flags, mask=scene.expert["mask"])
    found, best = (
        correlation(one.whole[scene.scored], scene.truth[scene.scored]) for one in (result, expert)
    )
    assert found > best - 0.02 > 0.7
    # Without the floor under the sensitivity, spikes reach 8 to 150 times the specimen's peak.
    scale = result.whole[scene.scored].sum() / scene.truth[scene.scored].sum()
    assert result.volume.max() < 2 * scale * scene.truth.max()


@pytest.mark.parametrize(
    "light",
    [LIGHT, LIGHT / 30, cells_in_field(500, from_middle(7, 7) < 2)[1], 0 * LIGHT],
    ids=["cells", "dim", "one to a side", "dark"],
)
def test_the_support_follows_the_lenslets_and_not_the_light(auto, light):
    choices = auto.choices(expose(light), RAW_PSF, "-n 1")
    assert choices["options"]["support"] == pytest.approx((MIDDLE, MIDDLE, PITCH / 2), abs=0.5)
    assert choices["reasons"]["support"].startswith(f"9 lenslets are {PITCH} pixels apart")


@pytest.mark.parametrize("reach", [24, 34])
def test_the_support_grows_to_hold_the_specimen(auto, reach):
    truth, light = cells_in_field(500, (abs(ROWS) < 5) & (COLUMNS > -10) & (reach > COLUMNS))
    radius = auto.options(expose(light), RAW_PSF)["support"][2]
    assert truth[:, from_middle() > radius].sum() < 0.01 * truth.sum()
    assert radius < reach + PITCH / 2


def test_a_second_specimen_far_off_the_axis_is_not_cut(auto):
    scene = scene_of("dim")
    frame = scene.frame + np.roll(scene.frame, (20, 35), (0, 1))
    result = auto.solve(frame, scene.raw_psf, "-n 1")
    cells = np.roll(scene.truth.sum(axis=0), (20, 35), (0, 1))
    assert cells[result.whole.sum(axis=0) == 0].sum() < 0.01 * cells.sum()


def test_light_that_no_disc_explains_keeps_the_whole_frame(auto):
    light = cells_in_field(500, from_middle() % 12 < 1, psf=SMALL_ARRAY)[1]
    result = auto.solve(expose(light), SMALL_ARRAY, "-n 1")
    assert result.volume.shape == FIELD
    assert "beyond any disc" in result.report["auto"]["reasons"]["support"]


def test_light_on_the_rim_of_a_given_support_is_pointed_out(auto):
    def said(radius):
        return auto.solve(expose(LIGHT), RAW_PSF, f"-n 8 --support {MIDDLE},{MIDDLE},{radius}").said

    assert "support's rim" not in said(20)
    assert "support's rim" in said(8)


def test_every_box_is_about_the_frames_centre_and_a_multiple_of_a_quarter_pitch(auto):
    sides = []
    for light in LIGHT, WIDE_LIGHT, np.roll(LIGHT, 14, 0):
        result = auto.solve(expose(light), RAW_PSF, "-n 1")
        _, side, width = result.volume.shape
        assert side == width
        assert side % (PITCH // 4) == 0
        assert result.report["plans"][0]["corner"] == [0, *[MIDDLE - side // 2] * 2]
        sides.append(side)
    assert sides[0] == PITCH < min(sides[1:])


def box_of(volume, side):
    within = slice(MIDDLE - side // 2, MIDDLE + side // 2)
    return volume[:, within, within]


@pytest.mark.parametrize("side", [FIELD[1], 30, 40, 70])
def test_labels_may_have_the_size_of_the_frame_or_of_any_box(auto, tmp_path, side):
    labels = np.zeros(FIELD, np.uint16)
    labels[1, 55:60, 66:70], labels[3, 70:73, 52:61] = 1, 2
    flags = "-n 3 --traces traces.npy"
    volume = auto.solve(expose(LIGHT), RAW_PSF, flags, labels=box_of(labels, side)).whole
    expected = [volume[labels == number].mean() for number in (1, 2)]
    assert np.load(tmp_path / "traces.npy").ravel() == pytest.approx(expected, rel=1e-5)


def test_the_support_holds_a_labelled_cell_that_is_dark(auto):
    labels = np.zeros(FIELD, np.uint16)
    labels[2, MIDDLE, MIDDLE + 28] = 1
    flags = "-n 1 --traces traces.npy"
    assert 28 <= auto.options(expose(LIGHT), RAW_PSF, flags, labels=labels)["support"][2] < 34


def test_labels_of_no_such_box_are_refused(auto):
    labels = np.ones((FIELD[0], 33, 33), np.uint16)
    said = auto.refusal(expose(LIGHT), RAW_PSF, "-n 1 --traces traces.npy", labels=labels)
    assert f"a multiple of {PITCH // 4}" in said


@pytest.mark.parametrize("side", [FIELD[1], 30, 40, 70])
def test_a_start_may_have_the_size_of_the_frame_or_of_any_box(auto, side):
    start = np.float32(np.random.default_rng(0).uniform(1, 2, FIELD))
    volume = auto.solve(expose(LIGHT), RAW_PSF, "-n 0", init=box_of(start, side)).whole
    within = from_middle() < 14
    assert np.array_equal(volume[:, within], start[:, within])


def test_a_field_leaves_zeros_outside_it_and_changes_nothing_within(auto):
    frame, flags = expose(LIGHT), f"--no-auto -n 3 --support {MIDDLE},{MIDDLE},24"
    inside = from_middle() <= 15
    whole = auto.solve(frame, lenslets(), flags).whole
    cut = auto.solve(frame, lenslets(), f"{flags} --field {MIDDLE},{MIDDLE},15").whole
    assert whole[:, ~inside].any()
    assert np.array_equal(cut, whole * inside)
