"""Programs and scripts that were written against the first release work as they did, once they
have taken the changelog's upgrade step."""

import pytest
import released_runs as runs
from corrected import CORRECT_FLOOR, RELEASED_FLOOR, padded_sums

# The values of these keys depend on the machine, the moment or the version, or are prose.
MAY_DIFFER = {"seconds", "version", "error", "notes", "overlapped", "devices", "device"}
# The changelog's step: each of these calls gets auto=False, as the command here gets --no-auto.
UPGRADE = """
import functools, rldecon.dask
for module, name in ((rldecon, "deconvolve"), (rldecon.dask, "deconvolve"),
                     (rldecon.dask, "deconvolve_files")):
    setattr(module, name, functools.partial(getattr(module, name), auto=False))
"""


def assert_says_the_same(now, then, path="", values=True):
    """Keys may have been added, but each old one keeps its type and its value."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), path
        for key, value in then.items():
            fixed = values and key not in MAY_DIFFER and not key.endswith("bytes")
            assert_says_the_same(now[key], value, f"{path}/{key}", fixed)
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for index, value in enumerate(then):
            assert_says_the_same(now[index], value, f"{path}/{index}", values)
    elif not values:
        assert type(now) is type(then), path
    else:
        assert now == (pytest.approx(then, rel=1e-5) if isinstance(then, float) else then), path


@pytest.mark.parametrize("name", runs.REPORTS)
def test_a_report_keeps_its_keys_and_their_meaning(command, stored, printed, name):
    arguments, status = runs.REPORTS[name]
    assert_says_the_same(command.json(*arguments, status=status), printed["reports"][name])


@pytest.mark.parametrize("name", runs.VOLUMES)
def test_info_says_the_same_of_a_stored_volume(command, stored, printed, name):
    assert_says_the_same(command.json("info", f"volumes/{name}"), printed["info"][name])


def test_every_command_keeps_its_flags_and_their_words(command, printed):
    assert len(printed["help"]) == 7
    for name, words in printed["help"].items():
        today = runs.words_of_help(command(name, "--help").stdout)
        assert not set(words.split(" | ")) - set(today), name


def parsed(text):
    """Each line is a name, a colon, and words or numbers."""

    def value(word):
        try:
            return float(word) if "." in word else word
        except ValueError:
            return word

    lines = (line.split(": ", 1) for line in text.splitlines())
    return {name: [value(word) for word in rest.split()] for name, rest in lines}


@pytest.mark.parametrize(
    ("name", "include"),
    [
        ("program.c", runs.HERE.parents[1] / "include"),
        # The C library also keeps its binary interface.
        ("program.c", runs.STORED / "include"),
        ("program.cpp", runs.HERE.parents[1] / "include"),
        ("program.py", None),
    ],
    ids=["c", "c-with-the-old-header", "c++", "python"],
)
def test_a_program_prints_what_it_did(binary, tmp_path, name, include):
    now = runs.run_program(name, binary.parents[1], include, tmp_path, UPGRADE)
    then = parsed((runs.STORED / f"{name}.txt").read_text())
    # The floor is all that sets the old numbers apart from the right ones.
    assert then["padded"][-3:] == pytest.approx(padded_sums(name, RELEASED_FLOOR), rel=1e-5)
    then["padded"][-3:] = padded_sums(name, CORRECT_FLOOR)
    assert_says_the_same(parsed(now), then)
