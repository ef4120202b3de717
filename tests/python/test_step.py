import numpy as np
import pytest
from run_scenes import relative_error

import rldecon
from rldecon import _step


def float64_step(data, image, psf):
    def convolved(left, right):
        return np.fft.ifft2(np.fft.fft2(left) * np.fft.fft2(right.astype(np.float64))).real

    ratio = image / convolved(data.astype(np.float64), psf).sum(axis=0)
    return data * convolved(ratio, psf[:, ::-1, ::-1])


@pytest.fixture(autouse=True)
def plans_made(monkeypatch):
    made = []

    def counted(*arguments, **options):
        made.append(options)
        return rldecon.Plan(*arguments, **options)

    monkeypatch.setattr(_step, "Plan", counted)
    yield made
    rldecon.clear_step_cache()


def test_a_loop_of_steps_plans_once_and_matches_float64(frame, psf, plans_made):
    data = np.full_like(psf, 0.5)
    expected = data.astype(np.float64)
    for _ in range(5):
        assert rldecon.rl_step(data, frame[None], psf.copy(), out=data) is data
        expected = float64_step(expected, frame, psf)
    assert relative_error(data, expected) < 1e-5
    assert len(plans_made) == 1
    rldecon.clear_step_cache()
    rldecon.rl_step(data, frame, psf)
    assert len(plans_made) == 2


def test_a_psf_that_changes_in_place_is_noticed(frame, psf):
    data = np.ones_like(psf)
    rldecon.rl_step(data, frame, psf)
    psf[2] = np.roll(psf[2], 1)
    assert relative_error(rldecon.rl_step(data, frame, psf), float64_step(data, frame, psf)) < 1e-5
    assert (data == 1).all()


def test_arguments_in_the_wrong_order_are_named(frame, psf):
    with pytest.raises(rldecon.InputError, match="data, image, psf"):
        rldecon.rl_step(frame, np.ones_like(psf), psf)
