"""crosscheck on real SavedModels in real TensorFlow. Each run of it takes seconds to start."""

import os
import subprocess
from pathlib import Path

import pytest

PYTHON = os.environ.get("RLDECON_TENSORFLOW_PYTHON")
pytestmark = pytest.mark.skipif(PYTHON is None, reason="needs TensorFlow: scripts/test --all")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved models é")
    subprocess.run([PYTHON, Path(__file__).with_name("export_test_models.py"), folder], check=True)
    return folder


@pytest.fixture
def check(models):
    return lambda name: ("crosscheck", "--python", PYTHON, "--saved-model", models / name)


def test_the_usual_model_agrees_and_leaves_no_files(rldecon, tmp_path, check):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working folder')")
    environment = {**os.environ, "TMPDIR": str(tmp_path / "tmp")}
    report = rldecon.json(*check("usual"), "-n", 10, env=environment)
    assert report["agree"]
    assert report["shape"] == [3, 48, 60]
    assert len(report["comparisons"]) == 3
    assert all(0 < pair["relative_l2"] < 1e-5 for pair in report["comparisons"].values())
    for side in report["sides"].values():
        assert side["repeats"]
        assert side["warm_step_seconds"]["count"] == 19
    assert not list((tmp_path / "tmp").iterdir())


def test_a_model_of_spectra_and_open_sides_takes_the_users_files(rldecon, check):
    rldecon("simulate", "-o", ".", "--shape", "2,37,51", "--background", 100)
    report = rldecon.json(*check("spectra"), "--image", "frame.tif", "--psf", "psf.tif", "-n", 3)
    assert (report["agree"], report["shape"], report["seed"]) == (True, [2, 37, 51], None)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("unflipped", {"cause": "unflipped-psf", "factor": None}),
        ("shifted", {"cause": "shift", "shift": [2, -1], "factor": None}),
        ("scaled", {"cause": "constant-factor", "factor": pytest.approx(1.002, abs=1e-6)}),
    ],
)
def test_a_wrong_model_fails_with_its_diagnosis(rldecon, check, model, expected):
    report = rldecon.json(*check(model), "-n", 4, status=1)
    assert report["off"] == ["tensorflow"]
    assert {key: report["diagnoses"]["tensorflow"][key] for key in expected} == expected


def test_errors_lead_to_the_flags_that_another_signature_needs(rldecon, check):
    assert "--signature: step" in rldecon(*check("renamed"), status=2).stderr
    command = (*check("renamed"), "--signature", "step")
    error = rldecon(*command, status=2).stderr
    assert "--map" in error
    assert "x float32 (3, 48, 60)" in error
    mapping = ("--map", "data=x,image=y", "--map", "psf=h", "--map", "output=estimate")
    assert "AGREE" in rldecon(*command, *mapping).stdout.split()


def test_a_shape_that_contradicts_the_signature_names_both(rldecon, check):
    error = rldecon(*check("usual"), "--shape", "3,48,64", status=2).stderr
    assert "width of 60" in error
    assert "64" in error
