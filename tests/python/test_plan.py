"""A plan over many frames, with threads, signals and forks about."""

import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import textbook
from run_scenes import WrappedModel, light_field_frame, relative_error

import rldecon


def test_a_plan_runs_many_frames_from_many_threads(psf):
    frames = [light_field_frame(psf, seed) for seed in range(8)]
    with rldecon.Plan(psf) as plan, ThreadPoolExecutor(4) as pool:
        volumes = list(pool.map(plan.run, frames))
    for frame, volume in zip(frames, volumes, strict=True):
        np.testing.assert_array_equal(volume, textbook.deconvolve(frame, psf))
    with pytest.raises(rldecon.InputError, match="closed"):
        plan.run(frames[0])


def test_what_a_plan_tells(frame, psf):
    plan = rldecon.Plan(psf, support=(20, 25, 5), saturation=200, track_divergence=True)
    out = plan.empty_volume()
    assert plan.run(frame, 4, out=out) is out
    assert (plan.volume_shape, plan.corner, plan.psf_origin) == (
        out.shape,
        (0, 15, 20),
        (0, 20, 26),
    )
    assert plan.last_run.iterations == 4
    assert plan.last_run.saturated_pixels == np.count_nonzero(frame >= 200) > 0
    cold = plan.last_run.divergence
    plan.run(frame, 4, warm_start=True)
    assert plan.last_run.divergence[-1] < cold[-1] < cold[0]
    with pytest.raises(rldecon.InputError, match="only one"):
        plan.run(frame, init=1, warm_start=True)


def test_the_operator_and_its_adjoint(frame, psf):
    plan, model = rldecon.Plan(psf, normalize="none"), WrappedModel(psf)
    assert relative_error(plan.project(psf), model.project(psf)) < 1e-5
    assert relative_error(plan.back_project(frame), model.back_project(frame)) < 1e-5


def test_progress_follows_cancels_and_raises(frame, psf):
    plan, seen = rldecon.Plan(psf, device="cpu"), []
    expected = plan.run(frame, 3, progress=lambda *counts: seen.append((*counts, plan.volume())))
    assert [call[:2] for call in seen] == [(1, 3), (2, 3), (3, 3)]
    np.testing.assert_array_equal(seen[-1][2], expected)
    with pytest.raises(rldecon.Cancelled):
        plan.run(frame, progress=lambda done, _: np.less(done, 2))
    with pytest.raises(ZeroDivisionError):
        plan.run(frame, progress=lambda *_: 1 / 0)
    with pytest.raises(rldecon.InputError, match="not change it"):
        plan.run(frame, progress=lambda *_: plan.run(frame))
    np.testing.assert_array_equal(plan.run(frame, 3), expected)


def test_a_warning_points_at_the_caller(frame, psf):
    psf[1] = 0
    with pytest.warns(rldecon.InputWarning, match="plane 1") as warnings:
        textbook.deconvolve(frame, psf)
    assert warnings[0].filename == __file__


def test_errors_cross_processes_and_plans_do_not(psf):
    with pytest.raises(MemoryError) as raised:
        rldecon.Plan(psf, (500_000, 500_000), device="cpu")
    assert pickle.loads(pickle.dumps(raised.value)).bytes_needed > 10**12
    with pytest.raises(TypeError, match=r"rldecon\.dask"):
        pickle.dumps(rldecon.Plan(psf))


def test_other_threads_run_while_a_plan_does(frame, psf):
    plan, image = rldecon.Plan(psf), frame.astype(np.float32)
    go, ticked, seen = threading.Lock(), [], []
    go.acquire()
    other = threading.Thread(target=lambda: ticked.append(go.acquire()))
    other.start()
    usual = sys.getswitchinterval()
    # The other thread can now get the GIL only if this one lets it go.
    sys.setswitchinterval(1000)
    try:
        go.release()
        plan.run(image, 3000, progress=lambda *_: seen.append(bool(ticked)))
    finally:
        sys.setswitchinterval(usual)
        other.join()
    assert seen[-1]


ENDLESS = """
import numpy as np, rldecon, sys
psf = np.random.default_rng(0).random((2, 64, 64), np.float32)
plan = rldecon.Plan(psf)
expected = plan.run(psf[0])
try:
    print("running", flush=True)
    plan.run(psf[0], 2_000_000_000)
except KeyboardInterrupt:
    print(np.array_equal(plan.run(psf[0]), expected))
"""


def test_ctrl_c_stops_a_run_and_the_plan_goes_on(python):
    child = python("import signal; signal.signal(2, signal.default_int_handler)" + ENDLESS)
    try:
        assert child.stdout.readline() == "running\n"
        threading.Timer(0.5, child.send_signal, [signal.SIGINT]).start()
        assert child.communicate(timeout=60)[0] == "True\n"
    finally:
        child.kill()


FORKING = """
import os, signal, numpy as np, rldecon
psf = np.random.default_rng(0).random((4, 256, 256), np.float32)
run = lambda: rldecon.deconvolve(psf[0], psf, 2, auto=False, device="cpu", threads=2)
expected = run()
rldecon._step._turn.acquire()  # as a thread in the middle of a step would
if os.fork() == 0:
    signal.alarm(30)
    rldecon.rl_step(psf, psf[0], psf, device="cpu")
    print(np.array_equal(run(), expected), flush=True)
    os._exit(0)
os.wait()
"""


def test_a_forked_child_computes_after_its_parent_has(python):
    assert python(FORKING).communicate()[0] == "True\n"


@pytest.mark.parametrize("arguments", ["5", "10**9", "10**9, progress=lambda *_: sum(range(9999))"])
def test_python_exits_cleanly_while_a_daemon_thread_computes(python, arguments):
    script = f"""
import threading, time, numpy as np, rldecon
psf = np.ones((2, 32, 32), np.float32)
plan = rldecon.Plan(psf)
def work():
    while True:
        plan.run(psf[0], {arguments})
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
time.slow_exit = SlowExit()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    assert python(script).wait(60) == 0


def test_a_held_traceback_does_not_hold_the_plan(frame, psf):
    with pytest.raises(rldecon.Cancelled) as raised:
        textbook.deconvolve(frame, psf, progress=lambda *_: False)
    held = [value for entry in raised.traceback for value in entry.locals.values()]
    assert any(isinstance(value, rldecon.Plan) for value in held)
    assert not any(isinstance(value, rldecon._core.Plan) for value in held)


def test_arrays_need_no_file_library_and_no_driver(python):
    script = """
import rldecon
rldecon.deconvolve([[1, 2]], [[1]], auto=False, device="cpu")
print(open("/proc/self/maps").read())
"""
    loaded = python(script).communicate()[0]
    assert "_core" in loaded
    assert not [name for name in ("libhdf5", "libtiff", "libcu") if name in loaded]


def test_a_frame_that_does_not_suit_the_plan_is_warned_of_once(frame, psf):
    spiked = frame.astype(np.float32)
    spiked[3, 4] = 2.0**32
    plan = rldecon.Plan(psf)
    with pytest.warns(rldecon.InputWarning, match="--saturation") as caught:
        for _ in range(2):
            plan.run(spiked, 1)
    assert len(caught) == len(plan.warnings) == 1
