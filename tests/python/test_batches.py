"""Plan.run_batch."""

import numpy as np
import pytest
import textbook
from run_scenes import light_field_frame
from test_views import lenslet_psf

import rldecon

PSF = lenslet_psf()
FRAMES = np.stack([light_field_frame(PSF, seed) for seed in range(5)]).astype(np.float32)
OPTIONS = {"support": (100, 100, 22), "background": 10, "device": "cpu"}

pytestmark = pytest.mark.filterwarnings("ignore:.*support:rldecon.InputWarning")


def test_any_number_of_frames_get_the_bits_of_run():
    with rldecon.Plan(PSF, batch=2, track_divergence=True, **OPTIONS) as plan:
        assert (plan.views, plan.batch) == (9, 2)
        alone = [(plan.run(frame, 3), plan.last_run) for frame in FRAMES]
        calls = []
        volumes = plan.run_batch(list(FRAMES), 3, progress=lambda *call: calls.append(call))
        np.testing.assert_array_equal(volumes, [volume for volume, _ in alone])
        assert plan.last_batch == [result for _, result in alone]
        assert calls == [(done, 9) for done in range(1, 10)]
        out = np.zeros_like(volumes)
        assert plan.run_batch(FRAMES.astype(np.uint16), 3, out=out) is out
        np.testing.assert_array_equal(out, volumes)
        assert plan.run_batch([], 3).shape == (0, *plan.volume_shape)


def test_a_bad_frame_is_nan_and_warned_of():
    frames = FRAMES.copy()
    frames[1, 5, 6] = np.inf
    with rldecon.Plan(PSF, **OPTIONS) as plan:
        good = plan.run_batch(FRAMES, 3)
        with pytest.warns(rldecon.InputWarning, match="frame 1 failed.*Inf at plane 0, row 5"):
            volumes = plan.run_batch(frames, 3)
        assert isinstance(plan.last_batch[1], rldecon.InputError)
    good[1] = np.nan
    np.testing.assert_array_equal(volumes, good)


def test_an_unreadable_frame_fails_alone_but_a_wrong_start_is_the_callers_error(tmp_path):
    with rldecon.Plan(PSF, **OPTIONS) as plan:
        with pytest.warns(rldecon.InputWarning, match="frame 0 failed.*missing.tif"):
            volumes = plan.run_batch([tmp_path / "missing.tif", FRAMES[1]], 3)
        assert np.isnan(volumes[0]).all()
        np.testing.assert_array_equal(volumes[1], plan.run(FRAMES[1], 3))
        with pytest.raises(rldecon.InputError, match="the starting volume is"):
            plan.run_batch(FRAMES, init=np.ones((2, 3, 4)))


def test_a_warm_start_carries_on_from_the_last_frame_of_a_batch():
    with rldecon.Plan(PSF, **OPTIONS) as plan:
        plan.run(FRAMES[2], 3)
        expected = plan.run(FRAMES[3], 3, warm_start=True)
        plan.run_batch(FRAMES[:3], 3)
        np.testing.assert_array_equal(plan.run(FRAMES[3], 3, warm_start=True), expected)


def test_a_wrong_out_is_refused_before_anything_is_written():
    with rldecon.Plan(PSF, **OPTIONS) as plan:
        out = np.ones((5, *plan.volume_shape), np.float32)
        with pytest.raises(rldecon.InputError, match="shape"):
            plan.run_batch(FRAMES[:4], out=out)
        with pytest.raises(rldecon.InputError, match="shares memory"):
            plan.run_batch(FRAMES, init=out[0], out=out)
        assert (out == 1).all()


def test_a_plan_and_a_run_agree_bit_for_bit_also_through_a_cache(tmp_path):
    options = OPTIONS | {"psf_trim": 0.01, "cache": tmp_path}
    results = textbook.run(FRAMES, PSF, output=True, iterations=3, **options)
    assert results.report["plans"][0]["views"] == 9
    with rldecon.Plan(PSF, **options) as plan:
        np.testing.assert_array_equal(plan.run_batch(FRAMES, 3), results.volumes)
