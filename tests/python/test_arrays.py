"""What is taken as an array, and what is copied."""

import os
import tracemalloc

import numpy as np
import pytest
import textbook
from dlpack_tensors import BFLOAT16, FLOAT8, PINNED, ROCM, UINT16, ForeignTensor
from run_scenes import save_hyperstack, spotted_psf

import rldecon


def assert_same_volume(given, meant, psf):
    expected = textbook.deconvolve(np.ascontiguousarray(meant, np.float32), psf, 3)
    np.testing.assert_array_equal(textbook.deconvolve(given, psf, 3), expected)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", "i2", ">u2", "i4", "u8", "f2", ">f4", "f8", "longdouble"]
)
def test_any_real_type(frame, psf, dtype):
    image = (frame % 100).astype(dtype)
    assert_same_volume(image, image, psf)


def misaligned(array):
    shifted = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda array: np.flip(np.flip(array).copy()),
        lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
        lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
        misaligned,
        np.ndarray.tolist,
        memoryview,
        np.ma.masked_array,
        lambda array: ForeignTensor(array, array.shape),
        lambda array: ForeignTensor(array, array.shape, device=(PINNED, 0)),
    ],
)
def test_any_order_and_holder(frame, psf, stored):
    volume = textbook.deconvolve(stored(frame.astype(np.float32)), stored(psf), 3)
    np.testing.assert_array_equal(volume, textbook.deconvolve(frame, psf, 3))


def test_dlpack_of_other_types_and_strides(frame, psf):
    height, width = frame.shape
    last = frame.nbytes - frame.itemsize
    assert_same_volume(ForeignTensor(frame, frame.shape, UINT16), frame, psf)
    assert_same_volume(
        ForeignTensor(frame, frame.shape, UINT16, (-width, -1), last), np.flip(frame), psf
    )
    assert_same_volume(ForeignTensor(frame, (width, height), UINT16, (1, width)), frame.T, psf)
    small = (frame % 100).astype(np.float32)
    upper_halves = (small.view(np.uint32) >> 16).astype(np.uint16)
    assert_same_volume(ForeignTensor(upper_halves, frame.shape, BFLOAT16), small, psf)


@pytest.mark.parametrize("wrap", [np.asarray, lambda array: ForeignTensor(array, array.shape)])
def test_float32_is_not_copied(wrap):
    psf = spotted_psf((2, 512, 512))
    frame, out = psf[0] + 1, np.zeros_like(psf)

    def peak_bytes(image):
        tracemalloc.start()
        textbook.deconvolve(image, wrap(psf), 1, out=wrap(out))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(wrap(frame)) < frame.nbytes / 10
    np.testing.assert_array_equal(out, textbook.deconvolve(frame, psf, 1))
    assert peak_bytes(frame.astype(np.float64)) > frame.nbytes


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (lambda frame: frame * 1j, TypeError, "real numbers, not complex"),
        (lambda frame: frame.astype(str), TypeError, "real numbers"),
        (lambda frame: None, TypeError, "real numbers"),
        (lambda frame: frame * 1e300, ValueError, "beyond float32"),
        (lambda frame: frame * np.nan, ValueError, "NaN at plane 0, row 0, column 0"),
        (lambda frame: np.ma.masked_greater(frame, 20), ValueError, "mask="),
        (np.ravel, ValueError, "an image or a stack"),
        (lambda frame: frame[:0], ValueError, "an image or a stack"),
        (lambda frame: np.stack([frame, frame]), ValueError, "one image"),
        (lambda frame: ForeignTensor(frame, frame.shape, FLOAT8), TypeError, "DLPack type"),
        (lambda frame: ForeignTensor(frame, (2, 2), device=(ROCM, 0)), ValueError, "Move it"),
    ],
)
def test_what_is_no_image_is_refused(frame, psf, spoil, error, words):
    with pytest.raises(error, match=words):
        textbook.deconvolve(spoil(frame), psf)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda out: out.astype(np.float64),
        np.asfortranarray,
        lambda out: out[:2],
        lambda out: np.broadcast_to(out, out.shape),
        np.ndarray.tolist,
    ],
)
def test_a_wrong_out_fails_before_the_work(frame, psf, spoil):
    with pytest.raises(rldecon.InputError, match=r"^out "):
        textbook.deconvolve(frame, psf, out=spoil(np.zeros_like(psf)), progress=pytest.fail)


def test_a_recording_is_not_taken_for_a_stack(tmp_path, psf):
    movie = save_hyperstack(tmp_path / "movie.tif", psf, "TYX")
    with pytest.raises(rldecon.InputError, match="a recording of 3 frames"):
        textbook.deconvolve(movie, psf, model="volume")


TENSORFLOW_LOOP = """
import numpy as np, tensorflow as tf, rldecon
from export_saved_model import rl_step
random = np.random.default_rng(0)
psf = tf.constant(random.random((3, 40, 52)) ** 8, tf.float32)
image = tf.constant(random.uniform(10, 99, (1, 40, 52)), tf.float32)
theirs = ours = tf.fill(psf.shape, 0.5)
for _ in range(5):
    theirs = rl_step(theirs, image, psf)
    ours = rldecon.rl_step(tf.constant(ours), tf.Variable(image), psf)
try:
    rldecon.rl_step(theirs, image, psf, out=theirs)
    raise SystemExit("an immutable tensor was written to")
except rldecon.InputError:
    print(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
"""


@pytest.mark.skipif(
    "RLDECON_TENSORFLOW_PYTHON" not in os.environ, reason="needs TensorFlow: scripts/test --all"
)
def test_rl_step_stands_in_for_tensorflow_on_its_own_tensors(python, pytestconfig):
    scripts = str(pytestconfig.rootpath / "scripts")
    script = f"import sys; sys.path.append({scripts!r})\n{TENSORFLOW_LOOP}"
    child = python(script, os.environ["RLDECON_TENSORFLOW_PYTHON"])
    assert float(child.communicate()[0]) < 1e-5


def test_out_may_be_the_start_and_no_other_input(frame, psf):
    memory = np.ones((4, *frame.shape), np.float32)
    out, start = memory[:3], memory[1:]
    for name, arguments in {
        "image": {"image": memory[2]},
        "psf": {"psf": out[::-1]},
        "mask": {"mask": ForeignTensor(memory, frame.shape)},
        "init": {"init": start},
    }.items():
        with pytest.raises(rldecon.InputError, match=f"shares memory with {name}"):
            textbook.deconvolve(**{"image": frame, "psf": psf} | arguments, out=out)
    with pytest.raises(rldecon.InputError, match="shares memory with image"):
        rldecon.Plan(psf).run(memory[0], out=out)
    with pytest.raises(rldecon.InputError, match="shares memory with psf"):
        rldecon.rl_step(psf, frame[None], out, out=out)
    assert np.all(memory == 1)
    expected = textbook.deconvolve(memory[3].copy(), psf, 2, init=out.copy())
    np.testing.assert_array_equal(
        textbook.deconvolve(memory[3], psf, 2, init=out, out=out), expected
    )


def test_out_may_not_repeat_its_samples_or_be_read_only_behind_dlpack(frame, psf):
    memory = np.zeros_like(psf)
    repeating = ForeignTensor(memory, psf.shape, strides=(0, psf.shape[2], 1))
    locked = ForeignTensor(memory, psf.shape)
    locked.__array_interface__ = memory.__array_interface__ | {"data": (memory.ctypes.data, True)}
    for out in (repeating, locked, np.broadcast_to(memory[0], psf.shape)):
        with pytest.raises(rldecon.InputError, match="writable, C-contiguous"):
            textbook.deconvolve(frame, psf, out=out)
    assert not memory.any()
