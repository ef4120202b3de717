"""Arrays on a GPU. These run on the test double, or on real GPUs."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import textbook
from cluster import note_plans, noted_plans, two_workers
from dlpack_tensors import CUDA, UINT16, ForeignTensor, address_of
from run_scenes import save_hyperstack

import rldecon
import rldecon.dask

GPUS = rldecon.usable_cards()
LAST = len(GPUS) - 1
pytestmark = pytest.mark.skipif(not GPUS, reason="needs a GPU, or the test double")
needs_two = pytest.mark.skipif(len(GPUS) < 2, reason="needs two GPUs")


def test_data_on_a_gpu_stays_on_that_gpu(frame, psf):
    expected = textbook.deconvolve(frame, psf, 3, device="cuda", mask=frame > 12)
    image = rldecon.CardArray(frame, LAST)
    mask = rldecon.CardArray(frame > 12, LAST)
    foreign = ForeignTensor(image, frame.shape)
    volume = textbook.deconvolve(foreign, psf, 3, mask=mask)
    assert 1 in foreign.streams
    assert volume.__dlpack_device__() == (CUDA, LAST)
    np.testing.assert_array_equal(volume.numpy(), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(volume)), expected)
    assert address_of(rldecon.CardArray(ForeignTensor(image, (2, 2)), LAST)) == address_of(image)

    plan = rldecon.Plan(rldecon.CardArray(psf, LAST), mask=mask)
    assert plan.engine.device == f"cuda:{LAST}"
    out = rldecon.CardArray(psf, LAST)
    assert textbook.deconvolve(frame, psf, 3, mask=mask, out=out) is out
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(plan.run(image, 3, out=plan.empty_volume()), expected)


@pytest.mark.filterwarnings("ignore::rldecon.InputWarning")
def test_choosing_and_resampling_leave_the_result_on_the_gpu(frame, psf, tmp_path):
    volume = rldecon.deconvolve(rldecon.CardArray(frame, LAST), psf, 2)
    assert volume.card == LAST
    floats = frame.astype(np.float32)
    np.testing.assert_array_equal(volume, rldecon.deconvolve(floats, psf, 2, device="cuda"))

    image = save_hyperstack(tmp_path / "frame.tif", frame, "YX", pixel=0.2)
    finer = save_hyperstack(tmp_path / "psf.tif", psf, "ZYX", pixel=0.1)
    out = rldecon.CardArray(psf, LAST)
    textbook.deconvolve(image, finer, 2, psf_resample=True, out=out)
    expected = textbook.run(image, finer, True, 2, psf_resample=True, device="cuda").volumes
    np.testing.assert_array_equal(out, expected)


def test_a_gpu_tensor_of_another_type_and_order(frame, psf, monkeypatch):
    height, width = frame.shape
    memory = rldecon.CardArray(np.ascontiguousarray(frame.T).view(np.float32))
    counts = ForeignTensor(memory, (height, width), UINT16, (1, height))
    with monkeypatch.context() as patch:
        patch.setattr(rldecon._arrays, "to_numpy", lambda _: pytest.fail("it went to the host"))
        volume = textbook.deconvolve(counts, psf, 2)
    assert volume.card == 0
    np.testing.assert_array_equal(volume, textbook.deconvolve(frame, psf, 2, device="cuda"))


def test_an_owner_that_takes_no_stream_is_waited_for_whole(frame, monkeypatch):
    class Streamless(ForeignTensor):
        def __dlpack__(self):
            return super().__dlpack__()

    waited, wait = [], rldecon._core.finish_all_work
    monkeypatch.setattr(
        rldecon._core, "finish_all_work", lambda gpu: waited.append((gpu, wait(gpu)))
    )
    taken = rldecon.CardArray(Streamless(rldecon.CardArray(frame, LAST), frame.shape), LAST)
    np.testing.assert_array_equal(taken, frame)
    assert waited == [(LAST, None)]


def test_steps_on_a_gpu_give_the_bits_of_steps_from_the_host(frame, psf):
    on_host = np.full_like(psf, 0.5)
    data, image = rldecon.CardArray(on_host), rldecon.CardArray(frame)
    for kernels in (psf, psf, psf[::-1]):
        data = rldecon.rl_step(data, image, rldecon.CardArray(kernels))
    for kernels in (psf, psf, psf[::-1]):
        on_host = rldecon.rl_step(on_host, frame, kernels, device="cuda")
    rldecon.clear_step_cache()
    np.testing.assert_array_equal(data.numpy(), on_host)


def test_an_array_on_the_wrong_device_is_refused(frame, psf):
    with pytest.raises(rldecon.InputError, match="on cuda:0, but the plan is on cpu"):
        textbook.deconvolve(rldecon.CardArray(frame), psf, device="cpu")
    with pytest.raises(rldecon.InputError, match="out is on cuda:0, but the plan on cpu"):
        rldecon.Plan(psf, device="cpu").run(frame, out=rldecon.CardArray(psf), progress=pytest.fail)
    pretender = ForeignTensor(psf, psf.shape, device=(CUDA, 0))
    with pytest.raises(rldecon.InputError, match="not in the memory of cuda:0"):
        rldecon.Plan(pretender)


@needs_two
def test_each_worker_has_a_gpu_and_a_replacement_takes_the_free_one(frame, psf, tmp_path):
    def devices_used(client):
        client.run(note_plans)
        for worker in client.nthreads():
            lazy = textbook.lazy_deconvolve(frame[None], psf, 2)
            volumes = client.compute(lazy, workers=[worker]).result()
            np.testing.assert_array_equal(volumes[0], expected)
        return sorted(engine.device for made in client.run(noted_plans).values() for engine in made)

    expected = textbook.deconvolve(frame, psf, 2, device="cuda")
    with two_workers(tmp_path) as client:
        assert devices_used(client) == ["cuda:0", "cuda:1"]
        victim = min(client.nthreads())
        client.restart_workers([victim])
        client.wait_for_workers(2)
        assert victim not in client.nthreads()
        assert devices_used(client) == ["cuda:0", "cuda:1"]


@pytest.mark.skipif("RLDECON_DOUBLE_CARDS" not in os.environ, reason="needs the test double")
@pytest.mark.parametrize(("busy", "given"), [(1, "cuda:1"), (2, "None")])
def test_a_worker_passes_over_gpus_that_other_processes_have(tmp_path, busy, given):
    asking = "from rldecon.dask._gpus import gpu_of; print(gpu_of('worker'))"
    settings = {
        "RLDECON_DOUBLE_CARDS": "2",
        "RLDECON_DOUBLE_BUSY": str(busy),
        "TMPDIR": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    said = subprocess.check_output([sys.executable, "-c", asking], env=os.environ | settings)
    assert said.decode().strip() == given
