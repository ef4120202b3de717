"""The choices are the default, and each way to turn them off does."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from run_scenes import relative_error, richardson_lucy

DATA = Path(__file__).resolve().parents[2] / "data"
RUN = ("run", DATA / "frame.tif", "--psf", DATA / "psf.tif", "-o", "out.npy", "-n", 2)


@pytest.fixture
def run(rldecon, tmp_path):
    def run(flags, config="", **options):
        (tmp_path / "run.toml").write_text(config)
        arguments = (*RUN, "--config", "run.toml", *flags.split())
        return (
            rldecon.as_typed(*arguments, **options)
            if options
            else rldecon.as_typed.json(*arguments)
        )

    return run


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        ("", ""),
        ("--auto", "auto = false"),
        ("--auto=true", "no_auto = true"),
        ("--no-auto --auto", ""),
        ("--no-auto=false", ""),
        ("", "auto = true"),
        ("", "no-auto = false"),
    ],
)
def test_a_run_chooses(run, flags, config):
    assert "--support" in run(f"{flags} --dry-run", config)["auto"]["flags"]


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        ("--no-auto", ""),
        ("--auto=false", ""),
        ("--auto --no-auto", ""),
        ("--no-auto", "auto = true"),
        ("", "auto = false"),
        ("", "no_auto = true"),
    ],
)
def test_without_the_choices_a_run_is_the_textbooks(run, tmp_path, flags, config):
    assert "auto" not in run(flags, config)
    expected = richardson_lucy(*(tifffile.imread(DATA / n) for n in ("frame.tif", "psf.tif")), 2)
    assert relative_error(np.load(tmp_path / "out.npy"), expected) < 1e-5


@pytest.mark.parametrize("convention", ["tf", "flfm"])
def test_another_programs_convention_chooses_nothing(run, convention):
    flags = f"--convention {convention} --dry-run"
    report = run(flags)
    assert "auto" not in report
    assert report["parameters"] == run(f"{flags} --no-auto")["parameters"]
    assert "has no --auto" in run(flags, "auto = true", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "config", "cause"),
    [
        ("--auto=maybe", "", "--auto: 'maybe' is not true or false"),
        ("", "auto = true\nno_auto = true", "sets --auto a second time"),
        ("", "no_resume = true", "not an option"),
    ],
)
def test_a_wrong_switch_is_named(run, flags, config, cause):
    assert cause in run(flags, config, status=2).stderr


def test_any_other_switch_that_is_false_is_off(run, rldecon, tmp_path):
    (tmp_path / "out.npy").touch()
    assert "exists" in run("--no-auto --overwrite=false", status=2).stderr
    psf = ("psf", "gaussian", "--fwhm", 1, "--pixel-size", 0.3, "-o", "out.npy")
    assert "exists" in rldecon(*psf, "--overwrite=false", status=2).stderr


def test_the_help_has_the_negation(rldecon):
    assert "--no-auto " in rldecon("run", "--help").stdout
