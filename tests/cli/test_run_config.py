"""`run --config`: options from TOML, however an editor saved it."""

import numpy as np
import pytest
from run_scenes import save

CONFIG = """\
# Réglages
image = [
  "a #1, é😀.tif",  # the first
  'b\\.tif',
]
psf = "ps\\u0066.tif"
output = "out/"
iterations = 1_0
support = [8, 8, 4]
crop = "5,5,3,3"
z_step = 1.5e0
accelerate = true
warm-start = false
"""


@pytest.fixture
def dry_run(rldecon, tmp_path):
    for name in ["a #1, é😀.tif", "b\\.tif", "psf.tif"]:
        save(tmp_path / name, np.ones((16, 16), np.uint16))

    def dry_run(content, *flags, **options):
        (tmp_path / "run.toml").write_bytes(content)
        arguments = ("run", "--config", "run.toml", "--dry-run", *flags)
        return rldecon(*arguments, **options) if options else rldecon.json(*arguments)

    return dry_run


@pytest.mark.parametrize(
    "content",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        ("[run]\n" + CONFIG.replace(" = ", "\t=\t")).rstrip().encode(),
    ],
    ids=["plain", "notepad", "table"],
)
def test_every_encoding_gives_the_same_options(dry_run, content):
    report = dry_run(content)
    assert [frame["input"] for frame in report["frames"]] == ["a #1, é😀.tif", "b\\.tif"]
    expected = {
        "iterations": 10,
        "support": [8, 8, 4],
        "crop": {"corner": [5, 5], "shape": [3, 3]},
        "z_step": 1.5,
        "accelerate": True,
        "warm_start": False,
    }
    assert {key: report["parameters"][key] for key in expected} == expected


def test_the_command_line_wins(dry_run):
    report = dry_run(CONFIG.encode(), "-n", 3, "b\\.tif")
    assert (report["parameters"]["iterations"], len(report["frames"])) == (3, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("iteration = 5", "not an option"),
        ("iterations = 5", "redefine"),
        ("z_STEP = 5", "twice"),
        ('resume = "maybe"', "true or false"),
        ('mask = "C:\\temp\\mask.tif"', "backslash"),
        ('mask = "C:\\temp\\new.tif"', "backslash"),
        ("mask = “mask.tif”", "straight quotes"),
        ('mask = "mask.tif', "end-of-file"),
        ("mask = my mask.tif", "quotes"),
        ("mask: mask.tif", "KEY = VALUE"),
        ("planes = [1, 2", "array"),
        ("[bench]", "[run]"),
    ],
)
def test_a_mistake_is_named_with_its_line(dry_run, line, cause):
    error = dry_run((CONFIG + line).encode(), status=2).stderr
    assert "run.toml: line 14: " in error
    assert cause in error


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "latin-1"])
def test_another_encoding_is_refused_with_the_one_to_use(dry_run, encoding):
    assert "UTF-8" in dry_run(CONFIG.encode(encoding, "ignore"), status=2).stderr


def test_a_missing_file_is_refused(rldecon):
    assert "none.toml" in rldecon("run", "--config", "none.toml", status=2).stderr
