"""crosscheck without TensorFlow: saved outputs made by NumPy, and children that misbehave."""

import signal
import sys
import time
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile

YX = (1, 2)


def convolve(kernels, images):
    return np.fft.irfft2(np.fft.rfft2(kernels) * np.fft.rfft2(images), kernels.shape[1:])


def step(data, image, psf, back=None, shift=(0, 0)):
    back = psf[:, ::-1, ::-1] if back is None else back
    return data * np.roll(convolve(back, image / convolve(psf, data).sum(0)), shift, YX)


def centered(data, image, psf):
    return step(data, image, np.fft.ifftshift(psf, YX), shift=(1, 1))


def normalised(psf):
    return psf / psf.sum(YX, keepdims=True)


@pytest.fixture
def save_result(rldecon, tmp_path):
    """Saves what a step makes of the generated inputs, and returns the flags that check it."""

    def save(one_step, steps=1, finish=lambda volume: volume, shape="5,48,48"):
        rldecon("crosscheck", "--shape", shape, "--save-inputs", ".")
        data, image, psf = (
            tifffile.imread(tmp_path / f"{name}.tif").astype(float)
            for name in ("data", "image", "psf")
        )
        for _ in range(steps):
            data = one_step(data, image, psf)
        np.save(tmp_path / "out.npy", np.ascontiguousarray(finish(data), np.float32))
        return "crosscheck", "--expected", "out.npy", "--shape", shape, "-n", steps

    return save


@pytest.mark.parametrize(("shape", "steps"), [("3,48,48", 1), ("2,61,97", 10), ("5,64,80", 100)])
def test_a_right_output_agrees(rldecon, save_result, shape, steps):
    report = rldecon.json(*save_result(step, steps, shape=shape))
    assert (report["agree"], report["off"], report["diagnoses"]) == (True, [], {})
    # NumPy's float64 and ours, each rounded to float32 once.
    assert report["comparisons"]["expected_vs_float64"]["relative_l2"] < 1e-7
    assert report["sides"]["native"]["repeats"]


FAULTY_STEPS = {
    "unflipped": (lambda x, y, h: step(x, y, h, back=h), "unflipped-psf", "not reversed"),
    "reversed": (lambda x, y, h: step(x, y, h[:, ::-1, ::-1]), "unflipped-psf", "going forward"),
    "psf moved": (lambda x, y, h: step(x, y, np.roll(h, (1, 0), YX)), "shift", "PSF is shifted"),
    "psf far": (lambda x, y, h: step(x, y, np.roll(h, (-7, 19), YX)), "shift", "(-7, 19)"),
    "adjoint": (lambda x, y, h: step(x, y, h, shift=(1, 1)), "shift", "back-projection"),
    "flfm": (lambda x, y, h: step(x, y, h, shift=(24, 24)), "convention", "flfm"),
    "centered": (lambda x, y, h: centered(x, y, normalised(h)), "convention", "centered"),
    "unguarded": (centered, "convention", "centered"),
    "normalised": (lambda x, y, h: step(x, y, normalised(h)), "normalization", "plane"),
    "psf turned": (lambda x, y, h: step(x, y, h.swapaxes(1, 2)), "swapped-axes", "PSF's rows"),
    "image turned": (lambda x, y, h: step(x, y.T, h), "swapped-axes", "image's rows"),
    "damped": (lambda x, y, h: np.sqrt(x * step(x, y, h)), "unknown", "none of the faults"),
}


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("fault", FAULTY_STEPS)
def test_a_faulty_step_is_diagnosed(rldecon, save_result, fault, steps):
    one_step, cause, words = FAULTY_STEPS[fault]
    report = rldecon.json(*save_result(one_step, steps), status=1)
    assert report["off"] == ["expected"]
    assert report["diagnoses"]["expected"]["cause"] == cause
    assert words in report["diagnoses"]["expected"]["explanation"]


@pytest.mark.parametrize(
    ("finish", "words"),
    [
        (lambda x: 1.002 * x, "constant factor of 1.002"),
        (lambda x: np.roll(x, (0, -3), YX), "result is shifted by (0, -3)"),
        (lambda x: x.swapaxes(1, 2), "order ZXY"),
        (lambda x: x.T, "order XYZ"),
        (lambda x: 2 * x[::-1], "reverse order. It has a constant factor of 2"),
        (lambda x: np.where(x == x.max(), np.nan, x), "1 not finite"),
    ],
)
def test_a_mishandled_output_is_diagnosed(rldecon, save_result, finish, words):
    assert words in rldecon(*save_result(step, 2, finish), status=1).stdout


def test_one_step_too_few_is_diagnosed(rldecon, save_result):
    assert "after 2 steps, not 3" in rldecon(*save_result(step, 2)[:-1], 3, status=1).stdout


def test_generated_inputs_show_an_unflipped_psf_plainly(rldecon, save_result):
    command = save_result(FAULTY_STEPS["unflipped"][0], shape="5,256,256")
    assert (
        rldecon.json(*command, status=1)["comparisons"]["expected_vs_native"]["relative_l2"] > 0.2
    )


def test_the_tolerance_decides(rldecon, save_result):
    command = save_result(step, finish=lambda x: 1.002 * x)
    rldecon(*command, "--tolerance", 0.0021)
    rldecon(*command, "--tolerance", 0.0019, status=1)


def test_one_wrong_voxel_is_located_and_drawn(rldecon, tmp_path, save_result):
    def spoil(volume):
        volume[2, 36, 12] += 50
        return volume

    report = rldecon.json(*save_result(step, finish=spoil), "--picture", "p.png", status=1)
    pair = report["comparisons"]["expected_vs_float64"]
    assert (pair["largest_error_at"], pair["worst_plane"]) == ([2, 36, 12], 2)
    assert pair["largest_error"] == pytest.approx(50, abs=1e-3)
    picture = imagecodecs.png_decode((tmp_path / "p.png").read_bytes())
    panel = picture[25 : 25 + 384, 408 : 408 + 384].min(axis=2)  # the second, 8 pixels a voxel
    assert {tuple(at) for at in np.argwhere(panel > 200) // 8} == {(36, 12)}


def test_the_users_files_start_where_run_does(rldecon):
    rldecon("simulate", "-o", ".", "--shape", "3,40,50")
    files = ("--psf", "psf.tif", "-n", 5)
    for flags in (["--convention", "centered"], ["--convention", "tf", "--init", "3"]):
        rldecon("run", "frame.tif", *files, *flags, "-o", "out.tif", "--overwrite")
        rldecon("crosscheck", "--image", "frame.tif", *files, *flags, "--expected", "out.tif")


def test_inputs_that_divide_by_zero_are_blamed(rldecon, tmp_path):
    np.save(tmp_path / "out.npy", np.ones((2, 16, 16), np.float32))
    np.save(tmp_path / "dark.npy", np.zeros((16, 16), np.float32))
    command = ("crosscheck", "--expected", "out.npy", "--image", "dark.npy", "-n", 2)
    report = rldecon.json(*command, status=1)
    assert report["sides"]["native"]["non_finite"] == 512
    assert "centered" in report["diagnoses"]["expected"]["explanation"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "nothing to check"),
        (["--saved-model", "absent"], "no such folder"),
        (["--saved-model", "."], "not a SavedModel"),
        (["--saved-model", "model", "--python", "./absent"], "cannot start ./absent"),
        (["--saved-model", "model", "--map", "frame=y"], "ROLE=NAME"),
        (["--expected", "out.npy", "--shape", "2,16,17"], "[2, 16, 16]"),
        (["--expected", "out.npy", "--image", "out.npy"], "one 2D frame"),
        (["--expected", "out.npy", "--psf", "nan.npy"], "NaN at plane 0, row 0, column 0"),
        (["--expected", "out.npy", "--picture", "out.npy", "--overwrite"], "also an input"),
    ],
)
def test_a_bad_request_names_its_cause(rldecon, tmp_path, model, flags, message):
    np.save(tmp_path / "out.npy", np.ones((2, 16, 16), np.float32))
    np.save(tmp_path / "nan.npy", np.full((2, 16, 16), np.nan, np.float32))
    assert message in rldecon("crosscheck", *flags, status=2).stderr


def test_the_help_warns_that_a_model_is_code(rldecon):
    assert "Loading a SavedModel runs its code" in rldecon("crosscheck", "--help").stdout


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/saved_model.pb").touch()


@pytest.fixture
def broken_tensorflow(tmp_path, model):
    """Runs the real helper in a Python where importing TensorFlow does what `code` does."""

    def arrange(code):
        (tmp_path / "modules").mkdir()
        (tmp_path / "tmp").mkdir()
        (tmp_path / "modules/tensorflow.py").write_text(f"import os, sys, time\n{code}\n")
        paths = {"PYTHONPATH": str(tmp_path / "modules"), "TMPDIR": str(tmp_path / "tmp")}
        return ("crosscheck", "--saved-model", "model", "--python", sys.executable), paths

    return arrange


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("raise ImportError('none here')", 2, "pip install tensorflow-cpu"),
        ("print('so long', flush=True); os.abort()", 2, "(Aborted). Its last message: so long"),
        ("os._exit(0)", 2, "without a result"),
        ("os.kill(os.getpid(), 9)", 3, "memory"),
        ("os.fork() or time.sleep(600); os._exit(7)", 2, "exit status 7"),
    ],
)
def test_a_child_that_dies_is_a_clear_error(
    rldecon, tmp_path, broken_tensorflow, code, status, message
):
    command, environment = broken_tensorflow(code)
    assert message in rldecon(*command, env=environment, status=status).stderr
    assert not list((tmp_path / "tmp").iterdir())


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


HANG = """
print(os.getpid(), file=open('pid.new', 'w'), flush=True)
os.rename('pid.new', 'pid')
while True:
    print('still here', flush=True)
    time.sleep(0.01)
"""


def test_a_child_that_hangs_is_stopped_though_it_prints(rldecon, tmp_path, broken_tensorflow):
    command, environment = broken_tensorflow(HANG)
    assert "--timeout" in rldecon(*command, "--timeout", 2, env=environment, status=2).stderr
    assert has_ended(int((tmp_path / "pid").read_text()))
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_child_does_not_outlive_rldecon(rldecon, tmp_path, broken_tensorflow, ending):
    command, environment = broken_tensorflow(HANG.replace("print('still here', flush=True)", ""))
    process = rldecon.start(*command, env=environment)
    assert eventually((tmp_path / "pid").exists)
    process.send_signal(ending)
    process.communicate()
    assert eventually(lambda: has_ended(int((tmp_path / "pid").read_text())))
