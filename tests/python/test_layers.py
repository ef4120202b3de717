"""Includes point down the layers of docs/architecture.md, and never up."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# From the bottom. A folder may include from itself and from the layers before its own. The folders
# of one layer may also include each other, as long as that makes no circle.
LAYERS = [
    ["include"],
    ["kernels"],
    ["src/base"],
    ["src/measure"],
    ["src/device"],
    ["src/convolve"],
    ["src/solver"],
    ["src/formats", "src/spectrum_file", "src/picture", "src/psf", "src/verify"],
    ["src/output"],
    ["src/options"],
    ["src/crosscheck", "src/job"],
    ["apps", "src/c_api", "src/c_job", "src/python"],
]
LEVELS = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}
SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh", ".h"}


def folder_of(path):
    top, second = Path(path).parts[:2]
    return {"src": f"src/{second}", "rldecon": "include"}.get(top, top)


def includes():
    """Each (file, its folder, the folder that it includes from), between two folders."""
    for top in ("include", "kernels", "src", "apps"):
        for path in (ROOT / top).rglob("*"):
            if path.suffix not in SUFFIXES:
                continue
            name = path.relative_to(ROOT)
            for header in re.findall(r'(?m)^#include "(\w+/[^"]+)"', path.read_text()):
                if folder_of(header) != folder_of(name):
                    yield str(name), folder_of(name), folder_of(header)


def circles_in(arrows):
    """Dropping the arrows into what has none of its own leaves only the circles."""
    for _ in range(len(arrows)):
        sources = {own for own, _ in arrows}
        arrows = {(own, used) for own, used in arrows if used in sources}
    return arrows


def test_no_include_points_up_or_out_of_the_product():
    found = list(includes())
    assert {own for _, own, _ in found} == LEVELS.keys() - {"include", "kernels"}
    wrong = [
        (name, used) for name, own, used in found if LEVELS.get(used, len(LAYERS)) > LEVELS[own]
    ]
    assert wrong == []


def test_the_python_modules_import_each_other_in_no_circle():
    arrows = {
        (path.stem, used)
        for path in (ROOT / "src/python/rldecon").glob("*.py")
        for used in re.findall(r"from \.(\w+) import", path.read_text())
    }
    assert ("_one_frame", "_plan") in arrows
    assert circles_in(arrows) == set()


def test_no_folders_include_each_other_in_a_circle():
    assert circles_in({(own, used) for _, own, used in includes()}) == set()
